// Lays ragged values out in a box. Values are opaque bytes, so one loop serves every dtype.
#pragma once

#include <algorithm>

#include "avx2.h"

namespace tabcollate {

inline constexpr int kMaxLevels = 64;
inline constexpr int64_t kPatternBytes = 2048;
inline constexpr int64_t kShortRowBytes = 1024;

struct BoxLevel {
  const int64_t* offsets;
  int64_t items;   // in the level below
  int64_t width;   // of this axis in the box
  int64_t stride;  // bytes of one item in the box

  bool holds(int64_t from, int64_t to) const {
    return from >= 0 && from <= to && to <= items && to - from <= width;
  }
};

// All ones, then all zeros: a window on it masks the first bytes of a row.
struct OnesThenZeros {
  char bytes[2 * kShortRowBytes] = {};

  constexpr OnesThenZeros() {
    for (int64_t i = 0; i < kShortRowBytes; ++i) bytes[i] = char(-1);
  }
};
inline constexpr OnesThenZeros kOnesThenZeros;

struct Box {
  BoxLevel levels[kMaxLevels];
  int last;
  bool left;
  bool is_mask;  // then every value is True, and there is no buffer of them
  const char *values, *values_end, *out_end;
  int64_t first_item = 0;       // the one at `values`
  char pattern[kPatternBytes];  // the pad value, repeated

  void pad_with(const char* value, int64_t size) {
    std::memcpy(pattern, value, size_t(size));
    for (; size < kPatternBytes; size *= 2) std::memcpy(pattern + size, pattern, size_t(size));
  }

  void fill(char* out, int64_t bytes) const {
    for (; bytes > 0; out += kPatternBytes, bytes -= kPatternBytes) {
      std::memcpy(out, pattern, size_t(std::min(bytes, kPatternBytes)));
    }
  }

#if TC_HAS_AVX2
  // Writes innermost lists in whole vectors, so that no branch depends on a list's length. What
  // spills past one list is overwritten by the next. Returns the first list that is left.
  TC_AVX2 int64_t write_short(const BoxLevel level, int64_t first, int64_t stop, char* out) const {
    using namespace avx2;
    const int64_t row_bytes = level.width * level.stride, reach = (row_bytes + 31) / 32 * 32;
    const Vector padding = load32(pattern);
    for (; first < stop && out_end - out >= reach; ++first, out += row_bytes) {
      const int64_t from = level.offsets[first], to = level.offsets[first + 1];
      if (!level.holds(from, to)) break;
      const char* mask = kOnesThenZeros.bytes + kShortRowBytes - (to - from) * level.stride;
      if (is_mask) {
        for (int64_t at = 0; at < reach; at += 32)
          store32(out + at, load32(mask + at) & bytes_of(1));
        continue;
      }
      const char* source = values + (from - first_item) * level.stride;
      if (values_end - source < reach) break;
      for (int64_t at = 0; at < reach; at += 32) {
        store32(out + at, _mm256_blendv_epi8(padding, load32(source + at), load32(mask + at)));
      }
    }
    return first;
  }
#endif

  // Writes the lists `first` to `stop` of a level, side by side. False if offsets are corrupt.
  bool write(int depth, int64_t first, int64_t stop, char* out) const {
    const BoxLevel level = levels[depth];
    const int64_t row_bytes = level.width * level.stride;
    int64_t i = first;
#if TC_HAS_AVX2
    if (use_avx2 && depth == last && !left && row_bytes <= kShortRowBytes) {
      i = write_short(level, first, stop, out);
    }
#endif
    for (out += (i - first) * row_bytes; i < stop; ++i, out += row_bytes) {
      const int64_t from = level.offsets[i], to = level.offsets[i + 1];
      if (!level.holds(from, to)) return false;
      const int64_t used = (to - from) * level.stride;
      char* data = left ? out + row_bytes - used : out;
      if (depth < last) {
        if (!write(depth + 1, from, to, data)) return false;
      } else if (is_mask) {
        std::memset(data, 1, size_t(used));
      } else if (used > 0) {
        std::memcpy(data, values + (from - first_item) * level.stride, size_t(used));
      }
      fill(left ? out : out + used, row_bytes - used);
    }
    return true;
  }
};

}  // namespace tabcollate

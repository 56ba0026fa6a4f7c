// Finds where each number of a run starts and ends, 64 bytes at a time.
#pragma once

#include <algorithm>

#include "avx2.h"

#if TC_HAS_AVX2
namespace tabcollate::avx2 {

inline constexpr int64_t kWindow = 64;
inline constexpr int64_t kReach = kWindow + 32;  // bytes that may be read from a window's start
inline constexpr int64_t kBlock = 4096;          // of text, at most, in one run

// For each byte, the places of its set bits.
struct BitPlaces {
  alignas(16) uint16_t of[256][8] = {};

  constexpr BitPlaces() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0, count = 0; bit < 8; ++bit) {
        if (byte >> bit & 1) of[byte][count++] = uint16_t(bit);
      }
    }
  }
};
inline constexpr BitPlaces kBitPlaces;

struct Run {
  uint16_t edges[kBlock + 32];  // the start and the end of each number
  int64_t count;
  bool exponents;  // some number may have one
};

// The run stops at the first byte that is no part of a number, a space or a well-placed separator.
// The cell has `size` bytes, and memory may be read for `readable`.
TC_VECTOR void find_numbers(const char* text, int64_t size, int64_t readable, char separator,
                            Run& run) {
  const uint64_t punctuated = separator == ' ' ? 0 : ~uint64_t{0};
  const int64_t last = std::min(readable - kReach, kBlock - kWindow);
  uint16_t* out = run.edges;
  uint64_t in_number = 0, in_spaces = 0;  // at the end of the window before
  Vector letters = bytes_of(0);
  __m128i base = _mm_setzero_si128();
  for (int64_t at = 0; at <= last; at += kWindow) {
    uint64_t number = 0, space = 0, mark = 0;
    for (int half = 0; half < 64; half += 32) {
      const Vector bytes = load32(text + at + half);
      const Vector letter_e = equal(bytes | bytes_of(32), 'e');
      letters |= letter_e;
      number |= byte_bits(between(bytes, '+', '9') | letter_e) << half;
      space |= byte_bits(between(bytes, '\t', '\r') | equal(bytes, ' ')) << half;
      mark |= byte_bits(equal(bytes, separator)) << half;
    }
    const uint64_t inside = _bzhi_u64(~uint64_t{0}, unsigned(std::min(size - at, kWindow)));
    number &= ~mark & inside;
    uint64_t changes = number ^ (number << 1 | in_number);
    in_number = number >> 63;
    // A separator follows each number, and stands nowhere else. The sum carries each number's end
    // across the spaces after it.
    const uint64_t sum = space + ((changes & ~number) | in_spaces);
    in_spaces = sum < space;
    const uint64_t misplaced = ((sum & ~space) ^ mark) & punctuated;
    const uint64_t stops = ~((number | space | mark) & inside) | misplaced;
    changes &= _blsmsk_u64(stops);

    for (int byte = 0; byte < 8; ++byte, changes >>= 8) {
      const auto* places = reinterpret_cast<const __m128i*>(kBitPlaces.of[changes & 255]);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm_add_epi16(*places, base));
      base = _mm_add_epi16(base, _mm_set1_epi16(8));
      out += _mm_popcnt_u32(changes & 255);
    }
    if (stops) break;
  }
  run.count = (out - run.edges) / 2;
  run.exponents = byte_bits(letters) != 0;
  store32(run.edges + 2 * run.count, bytes_of(0));  // so that the last eight are whole
}

}  // namespace tabcollate::avx2
#endif

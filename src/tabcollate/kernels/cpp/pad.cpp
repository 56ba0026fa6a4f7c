// Lays ragged values out in a box. Values are opaque bytes, so one loop serves every dtype.
#include <algorithm>
#include <vector>

#include "avx2.h"
#include "binding.h"

namespace tabcollate {
namespace {

constexpr int kMaxLevels = 64;
constexpr int64_t kPatternBytes = 2048;
constexpr int64_t kShortRowBytes = 1024;

struct Level {
  const int64_t* offsets;
  int64_t items;   // in the level below
  int64_t width;   // of this axis in the box
  int64_t stride;  // bytes of one item in the box

  bool holds(int64_t from, int64_t to) const {
    return from >= 0 && from <= to && to <= items && to - from <= width;
  }
};

// All ones, then all zeros: a window on it masks the first bytes of a row.
struct Step {
  char bytes[2 * kShortRowBytes] = {};

  constexpr Step() {
    for (int64_t i = 0; i < kShortRowBytes; ++i) bytes[i] = char(-1);
  }
};
[[maybe_unused]] constexpr Step kStep;

struct Box {
  Level levels[kMaxLevels];
  int last;
  bool left;
  bool is_mask;  // then every value is True, and there is no buffer of them
  const char *values, *values_end, *out_end;
  char pattern[kPatternBytes];  // the pad value, repeated

  void fill(char* out, int64_t bytes) const {
    for (; bytes > 0; out += kPatternBytes, bytes -= kPatternBytes) {
      std::memcpy(out, pattern, size_t(std::min(bytes, kPatternBytes)));
    }
  }

#if TC_HAS_AVX2
  // Writes innermost lists in whole vectors, so that no branch depends on a list's length. What
  // spills past one list is overwritten by the next. Returns the first list that is left.
  TC_AVX2 int64_t write_short(const Level level, int64_t first, int64_t stop, char* out) const {
    using namespace avx2;
    const int64_t row_bytes = level.width * level.stride, reach = (row_bytes + 31) / 32 * 32;
    const Vector padding = load32(pattern);
    for (; first < stop && out_end - out >= reach; ++first, out += row_bytes) {
      const int64_t from = level.offsets[first], to = level.offsets[first + 1];
      if (!level.holds(from, to)) break;
      const char* mask = kStep.bytes + kShortRowBytes - (to - from) * level.stride;
      if (is_mask) {
        for (int64_t at = 0; at < reach; at += 32)
          store32(out + at, load32(mask + at) & bytes_of(1));
        continue;
      }
      const char* source = values + from * level.stride;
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
    const Level level = levels[depth];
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
        std::memcpy(data, values + from * level.stride, size_t(used));
      }
      fill(left ? out : out + used, row_bytes - used);
    }
    return true;
  }
};

}  // namespace

PyObject* pad(PyObject* args) {
  PyObject *values_object, *offsets, *value, *out_objects;
  int left;
  checked(PyArg_ParseTuple(args, "OO!SpO!", &values_object, &PyTuple_Type, &offsets, &value, &left,
                           &PyList_Type, &out_objects));
  const Buffer values(values_object);
  const int depth = int(std::min<Py_ssize_t>(PyTuple_Size(offsets), kMaxLevels + 1));
  const int64_t value_size = PyBytes_Size(value);
  require(depth > 0 && depth <= kMaxLevels, "levels differ");
  require(value_size > 0 && kPatternBytes % value_size == 0, "unknown item size");

  Box box;
  box.last = depth - 1;
  box.left = left;
  box.is_mask = values_object == Py_None;
  box.values = values.data();
  box.values_end = values.data() + values.bytes();
  std::memcpy(box.pattern, PyBytes_AsString(value), size_t(value_size));
  for (int64_t filled = value_size; filled < kPatternBytes; filled *= 2) {
    std::memcpy(box.pattern + filled, box.pattern, size_t(filled));
  }
  std::vector<Buffer> levels, outs;
  for (int i = 0; i < depth; ++i) {
    box.levels[i].offsets = levels.emplace_back(PyTuple_GetItem(offsets, i)).aligned<int64_t>();
  }
  int64_t rows = 0, bytes = 0;
  for (Py_ssize_t i = 0; i < PyList_Size(out_objects); ++i) {
    const Buffer& out = outs.emplace_back(PyList_GetItem(out_objects, i), PyBUF_CONTIG);
    require(out.axes() > depth, "the output has another shape");
    rows += out.size(0), bytes += out.bytes();
  }
  require(rows == levels[0].count<int64_t>() - 1, "the output has another shape");

  bool sound = true;
  {
    const WithoutGil unlocked(bytes > WithoutGil::kCopiedBytes);
    int64_t first = 0;
    for (const Buffer& out : outs) {
      const int64_t stop = first + out.size(0);
      if (sound && out.bytes() > 0) {
        int64_t stride = out.bytes() / out.size(0);
        for (int i = 0; i < depth; ++i) {
          Level& level = box.levels[i];
          level.width = out.size(i + 1);
          level.stride = stride /= level.width;
          level.items = i < box.last  ? levels[size_t(i) + 1].count<int64_t>() - 1
                        : box.is_mask ? INT64_MAX
                                      : values.bytes() / stride;
        }
        box.out_end = out.data() + out.bytes();
        sound = box.write(0, first, stop, out.data());
      }
      first = stop;
    }
  }
  require(sound, "corrupt offsets");
  Py_RETURN_NONE;
}

}  // namespace tabcollate

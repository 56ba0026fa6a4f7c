// Lays ragged values out in a box. Values are opaque bytes, so one loop serves every dtype.
#include <algorithm>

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
      const char* source = values + from * level.stride;
      if (values_end - source < reach) break;
      const char* mask = kStep.bytes + kShortRowBytes - (to - from) * level.stride;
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
  PyObject *values_object, *offsets, *widths, *out_object;
  const char* value;
  Py_ssize_t value_size;
  int left;
  checked(PyArg_ParseTuple(args, "OO!O!y#pO", &values_object, &PyTuple_Type, &offsets, &PyList_Type,
                           &widths, &value, &value_size, &left, &out_object));
  const Buffer values(values_object), out(out_object, Buffer::kWritable);
  const Py_ssize_t count = PyTuple_Size(offsets);
  require(count > 0 && count <= kMaxLevels && count == PyList_Size(widths), "levels differ");
  require(value_size > 0 && kPatternBytes % value_size == 0, "unknown item size");
  if (out.bytes() == 0) Py_RETURN_NONE;

  Box box;
  box.last = int(count) - 1;
  box.left = left;
  box.values = values.data();
  box.values_end = values.data() + values.bytes();
  box.out_end = out.data() + out.bytes();
  std::memcpy(box.pattern, value, size_t(value_size));
  for (int64_t filled = value_size; filled < kPatternBytes; filled *= 2) {
    std::memcpy(box.pattern + filled, box.pattern, size_t(filled));
  }
  Buffer buffers[kMaxLevels];
  for (int i = 0; i < count; ++i) buffers[i].open(PyTuple_GetItem(offsets, i));
  int64_t stride = out.bytes();
  const auto divide = [&stride](int64_t parts) {
    require(parts > 0 && stride % parts == 0, "the output has another shape");
    stride /= parts;
  };
  const int64_t rows = buffers[0].count<int64_t>() - 1;
  divide(rows);
  for (int i = 0; i < count; ++i) {
    const int64_t width = as_integer(PyList_GetItem(widths, i));
    divide(width);
    const int64_t items =
        i < box.last ? buffers[i + 1].count<int64_t>() - 1 : values.bytes() / stride;
    box.levels[i] = {buffers[i].aligned<int64_t>(), items, width, stride};
  }

  bool sound;
  {
    const WithoutGil unlocked(out.bytes() > WithoutGil::kCopiedBytes);
    sound = box.write(0, 0, rows, out.data());
  }
  require(sound, "corrupt offsets");
  Py_RETURN_NONE;
}

}  // namespace tabcollate

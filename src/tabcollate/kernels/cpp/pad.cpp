// Lays ragged values out in a box. Values are opaque bytes, so one loop serves every dtype.
#include <algorithm>

#include "binding.h"
#include "platform.h"

namespace tabcollate {
namespace {

constexpr int kMaxLevels = 64;
constexpr int64_t kPatternBytes = 2048;

struct Level {
  const int64_t* offsets;
  int64_t items;   // in the level below
  int64_t width;   // of this axis in the box
  int64_t stride;  // bytes of one item in the box
};

struct Box {
  Level levels[kMaxLevels];
  int last;
  bool left;
  const char* values;
  char pattern[kPatternBytes];  // the pad value, repeated

  void fill(char* out, int64_t bytes) const {
    for (; bytes > 0; out += kPatternBytes, bytes -= kPatternBytes) {
      std::memcpy(out, pattern, size_t(std::min(bytes, kPatternBytes)));
    }
  }

  // Writes the lists `first` to `stop` of a level, side by side. False if offsets are corrupt.
  bool write(int depth, int64_t first, int64_t stop, char* out) const {
    const Level level = levels[depth];
    const int64_t row_bytes = level.width * level.stride;
    for (int64_t i = first; i < stop; ++i, out += row_bytes) {
      const int64_t from = level.offsets[i], to = level.offsets[i + 1];
      if (from < 0 || to < from || to > level.items || to - from > level.width) return false;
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
    const int64_t items = i < box.last ? buffers[i + 1].count<int64_t>() - 1 : values.bytes() / stride;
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

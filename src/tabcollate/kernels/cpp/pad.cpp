// Pads values that Python holds.
#include <vector>

#include "binding.h"
#include "box.h"

namespace tabcollate {

PyObject* pad(PyObject* args) {
  PyObject *values_object, *offsets, *value, *out_object;
  int left;
  checked(PyArg_ParseTuple(args, "OO!SpO", &values_object, &PyTuple_Type, &offsets, &value, &left,
                           &out_object));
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
  box.pad_with(PyBytes_AsString(value), value_size);
  std::vector<Buffer> levels;
  for (int i = 0; i < depth; ++i) {
    box.levels[i].offsets = levels.emplace_back(PyTuple_GetItem(offsets, i)).aligned<int64_t>();
  }
  const Buffer out(out_object, PyBUF_CONTIG);
  require(out.axes() > depth && out.size(0) == levels[0].count<int64_t>() - 1,
          "the output has another shape");

  bool sound = true;
  if (out.bytes() > 0) {
    const WithoutGil unlocked(out.bytes() > WithoutGil::kCopiedBytes);
    int64_t stride = out.bytes() / out.size(0);
    for (int i = 0; i < depth; ++i) {
      BoxLevel& level = box.levels[i];
      level.width = out.size(i + 1);
      level.stride = stride /= level.width;
      level.items = i < box.last  ? levels[size_t(i) + 1].count<int64_t>() - 1
                    : box.is_mask ? INT64_MAX
                                  : values.bytes() / stride;
    }
    box.out_end = out.data() + out.bytes();
    sound = box.write(0, 0, out.size(0), out.data());
  }
  require(sound, "corrupt offsets");
  Py_RETURN_NONE;
}

}  // namespace tabcollate

// Checks, measures and follows offsets.
#include <algorithm>
#include <vector>

#include "binding.h"
#include "platform.h"

namespace tabcollate {

namespace {

// With several maxima, so that no step waits for the one before.
uint64_t longest_list(const uint64_t* offsets, int64_t count) {
  uint64_t longest[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int k = 0; k < 4; ++k)
      longest[k] = std::max(longest[k], offsets[i + k + 1] - offsets[i + k]);
  }
  for (; i < count; ++i) longest[0] = std::max(longest[0], offsets[i + 1] - offsets[i]);
  return *std::max_element(longest, longest + 4);
}

}  // namespace

PyObject* rebase(PyObject* args) {
  PyObject *source_object, *out_object;
  long long width, first, limit;
  checked(PyArg_ParseTuple(args, "OLLLO", &source_object, &width, &first, &limit, &out_object));
  const Buffer source(source_object), target(out_object, Buffer::kWritable);
  int64_t* out = target.aligned<int64_t>();
  const int64_t count = target.count<int64_t>();
  require((width == 4 || width == 8) && first >= 0 && count > 0, "malformed offsets");
  if (count > source.bytes() / width - first) return Py_BuildValue("ii", 0, 0);
  const int64_t start = load_offset(source.data(), first, width);
  int64_t previous = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t offset = load_offset(source.data(), first + i, width);
    if (offset < previous || offset > limit) {
      return Py_BuildValue("Li", static_cast<long long>(std::max<int64_t>(i - 1, 0)), 0);
    }
    out[i] = offset - start;
    previous = offset;
  }
  return Py_BuildValue("iL", -1, static_cast<long long>(start));
}

PyObject* longest_lists(PyObject* args) {
  PyObject* levels;
  checked(PyArg_ParseTuple(args, "O!", &PyTuple_Type, &levels));
  Object result(PyList_New(PyTuple_Size(levels)));
  for (Py_ssize_t i = 0; i < PyTuple_Size(levels); ++i) {
    const Buffer offsets(PyTuple_GetItem(levels, i));
    require(offsets.count<int64_t>() > 0, "corrupt offsets");
    const uint64_t longest =
        longest_list(offsets.aligned<uint64_t>(), offsets.count<int64_t>() - 1);
    PyList_SetItem(result.get(), i, checked(PyLong_FromUnsignedLongLong(longest)));
  }
  return result.release();
}

PyObject* gather(PyObject* args) {
  PyObject* objects[4];
  long long size;
  checked(PyArg_ParseTuple(args, "OLOOO", objects, &size, objects + 1, objects + 2, objects + 3));
  const Buffer values(objects[0]), start_buffer(objects[1]), offset_buffer(objects[2]);
  const Buffer out(objects[3], Buffer::kWritable);
  const int64_t* starts = start_buffer.aligned<int64_t>();
  const int64_t* offsets = offset_buffer.aligned<int64_t>();
  const int64_t count = start_buffer.count<int64_t>();
  require(size > 0 && offset_buffer.count<int64_t>() == count + 1, "sizes differ");
  const int64_t available = values.bytes() / size, room = out.bytes() / size;
  bool sound = offsets[0] == 0 && offsets[count] == room;
  {
    const WithoutGil unlocked(out.bytes() > WithoutGil::kCopiedBytes);
    for (int64_t i = 0; sound && i < count; ++i) {
      const int64_t start = starts[i], from = offsets[i], to = offsets[i + 1];
      sound = from >= 0 && from <= to && to <= room && start >= 0 && to - from <= available - start;
      if (sound && to > from) {
        std::memcpy(out.data() + from * size, values.data() + start * size,
                    size_t((to - from) * size));
      }
    }
  }
  require(sound, "corrupt offsets");
  Py_RETURN_NONE;
}

}  // namespace tabcollate

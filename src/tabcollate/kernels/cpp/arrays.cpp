// Casts and transforms an array that Python holds.
#include "steps.h"

namespace tabcollate {

// Gives the flags as a bytearray, or None. Without an output it only checks.
PyObject* cast(PyObject* args) {
  PyObject *values_object, *format_object, *out_object;
  int code;
  checked(PyArg_ParseTuple(args, "OiO!O", &values_object, &code, &PyTuple_Type, &format_object,
                           &out_object));
  const Format format(format_object);
  const Buffer values(values_object), out(out_object, Buffer::kWritable);
  const Numbers numbers{source_type(code), values.data(), kTypeBytes[code], nullptr, 0};
  require(numbers.stride > 0, "unknown source");
  const int64_t count = values.bytes() / numbers.stride, size = format.bytes();
  require(out_object == Py_None || out.bytes() == count * size, "the output has another size");
  require(reinterpret_cast<uintptr_t>(out.data()) % uintptr_t(size) == 0, "unaligned");
  std::vector<uint8_t> flags;
  {
    const WithoutGil unlocked(count * size > WithoutGil::kCopiedBytes);
    alignas(32) char scratch[Caster::kBlock * 8];
    for (int64_t first = 0; first < count; first += Caster::kBlock) {
      const int64_t block = std::min(Caster::kBlock, count - first);
      Caster caster(format, out.data() ? out.data() + first * size : scratch, block);
      caster.put(numbers, first, block);
      if (!caster.seen()) continue;
      flags.resize(size_t(count));
      std::copy_n(caster.flags(), block, flags.begin() + first);
    }
  }
  if (flags.empty()) Py_RETURN_NONE;
  return PyByteArray_FromStringAndSize(reinterpret_cast<const char*>(flags.data()), count);
}

// In place.
PyObject* signed_log1p(PyObject* args) {
  PyObject* object;
  checked(PyArg_ParseTuple(args, "O", &object));
  const Buffer buffer(object, Buffer::kWritable);
  double* values = buffer.aligned<double>();
  {
    const WithoutGil unlocked(buffer.bytes() > WithoutGil::kCopiedBytes / 4);
    Log1p().apply(values, buffer.count<double>(), {});
  }
  Py_RETURN_NONE;
}

}  // namespace tabcollate

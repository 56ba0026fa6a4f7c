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

// Takes a step's instruction, its values in whole rows, and room for what it makes of them.
PyObject* apply_step(PyObject* args) {
  Arguments given(args);
  const std::unique_ptr<Step> step = make_step(given.tuple());
  const Buffer values(given.object()), out(given.object(), Buffer::kWritable);
  const int64_t count = values.count<double>(), most = Caster::kBlock / step->spread;
  require(out.count<double>() == count * step->spread, "the output has another size");
  double* const results = out.aligned<double>();
  {
    const WithoutGil unlocked(values.bytes() > WithoutGil::kCopiedBytes / 4);
    for (int64_t first = 0; first < count; first += most) {
      const int64_t size = std::min(most, count - first);
      std::memcpy(results + first * step->spread, values.data() + 8 * first, size_t(8 * size));
      step->apply(results + first * step->spread, size, first);
    }
  }
  Py_RETURN_NONE;
}

// Adds up finite doubles and their squares, exactly. Gives the least exponent, and a `Sums` of
// the significands for each from there on. Their words go from low to high.
PyObject* exact_sums(PyObject* args) {
  const Buffer values(Arguments(args).object());
  struct Sums {
    uint64_t by_sign[2][2], squares[3];
  };
  const int64_t count = values.count<double>();
  const auto exponent_of = [](uint64_t bits) { return std::max<uint64_t>(bits << 1 >> 53, 1); };
  uint64_t least = 2047, most = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bits = load<uint64_t>(values.data(), i);
    if (bits << 1)
      least = std::min(least, exponent_of(bits)), most = std::max(most, exponent_of(bits));
  }
  std::vector<Sums> all(most ? most - least + 1 : 0);
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bits = load<uint64_t>(values.data(), i);
    if (!(bits << 1)) continue;
    const uint64_t exponent = exponent_of(bits);
    const uint64_t m = (bits << 1 >> 1) - ((exponent - 1) << 52), low = m & 0xFFFFFFFF,
                   high = m >> 32;
    Sums& sums = all[exponent - least];
    uint64_t* sum = sums.by_sign[bits >> 63];
    sum[1] += (sum[0] += m) < m;
    const uint64_t square = m * m, above = high * high + ((low * high + (low * low >> 33)) >> 31);
    const uint64_t carried = above + ((sums.squares[0] += square) < square);
    sums.squares[2] += (sums.squares[1] += carried) < carried;
  }
  return Py_BuildValue("KN", static_cast<unsigned long long>(least),
                       PyBytes_FromStringAndSize(reinterpret_cast<const char*>(all.data()),
                                                 Py_ssize_t(all.size() * sizeof(Sums))));
}

namespace {

constexpr int64_t kInfinity = int64_t{0x7FF} << 52;  // its bits

TC_INLINE void find_range(const char* values, int64_t count, int64_t* range) {
  int64_t least = kInfinity, most = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t size = load<int64_t>(values, i) & INT64_MAX;
    least = std::min(least, size ? size : kInfinity);
    most = std::max(most, size < kInfinity ? size : 0);
  }
  range[0] = least, range[1] = most;
}

}  // namespace

// reference/arrays.py defines this and the next.
PyObject* magnitude_range(PyObject* args) {
  const Buffer values(Arguments(args).object());
  int64_t range[2];
  vectorised<find_range>(values.data(), values.count<double>(), +range);
  return Py_BuildValue("LL", static_cast<long long>(range[0]), static_cast<long long>(range[1]));
}

PyObject* count_magnitudes(PyObject* args) {
  Arguments given(args);
  const Buffer values(given.object());
  const int64_t shift = given.integer(), first = given.integer();
  const Buffer out(given.object(), Buffer::kWritable);
  int64_t* const counts = out.aligned<int64_t>();
  const int64_t bins = (out.count<int64_t>() - 1) / 2, count = values.count<double>();
  require(shift >= 0 && shift < 63 && first >= -1 && first < kInfinity && bins > 0, "bad bins");
  const char* const data = values.data();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t bits = load<int64_t>(data, i), size = bits & INT64_MAX;
    if (size >= kInfinity) continue;
    const int64_t bin = size ? std::clamp<int64_t>((size >> shift) - first, 0, bins - 1) + 1 : 0;
    ++counts[bits < 0 ? bins - bin : bins + bin];
  }
  Py_RETURN_NONE;
}

}  // namespace tabcollate

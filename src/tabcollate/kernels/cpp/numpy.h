// The little of NumPy that the readers need, without its headers.
#pragma once

#include <string>

#include "array.h"

namespace tabcollate {

// The module is told these when it is imported. They are never released.
struct Classes {
  PyTypeObject *array, *scalar, *double_scalar, *text_scalar, *chunked_array, *datetime, *date;
  PyObject *epoch, *utc_epoch, *first_day;
  PyObject *tzinfo, *days, *seconds, *microseconds;  // the names of attributes
  PyObject* can_export_views;
};
inline Classes classes;

// The start of every ndarray, which NumPy's ABI fixes. Asking for a buffer instead would cost
// more than reading a short row does.
struct NumpyArray {
  PyObject_HEAD char* data;
  int axes;
  Py_ssize_t* shape;
  Py_ssize_t* strides;
  PyObject* base;
  PyObject* dtype;

  static const NumpyArray* of(PyObject* object) {
    return Py_TYPE(object) == classes.array ? reinterpret_cast<const NumpyArray*>(object) : nullptr;
  }

  PyObject* object(int64_t i) const {
    PyObject* item = load<PyObject*>(data + i * strides[0]);
    return item ? item : Py_None;  // as NumPy reads one that was never set
  }

  // Of one item of the first axis, or -1 if its values are not contiguous.
  int64_t inner_size(int64_t value_bytes) const {
    int64_t size = 1;
    for (int axis = axes - 1; axis > 0; size *= shape[axis--]) {
      if (shape[axis] != 1 && strides[axis] != size * value_bytes) return -1;
    }
    return size;
  }
};

struct NumpyType {
  enum Form { kUnknown, kNumbers, kTimes, kObjects, kTexts };
  Form form = kUnknown;
  Type type = Type::kInt64;
  int64_t tick = 0;
  char letter = 0;

  int64_t bytes() const { return kTypeBytes[int(type)]; }
  bool has_values() const { return form == kNumbers || form == kTimes; }
  bool operator==(const NumpyType& other) const {
    return letter == other.letter && type == other.type && tick == other.tick;
  }

  // A few are remembered, since most columns have one of NumPy's own dtype objects.
  static NumpyType of(PyObject* dtype) {
    constexpr size_t kKept = 16;
    static std::pair<PyObject*, NumpyType> known[kKept];
    static size_t count = 0;
    for (size_t i = 0; i < std::min(count, kKept); ++i) {
      if (known[i].first == dtype) return known[i].second;
    }
    const Object name(PyObject_GetAttrString(dtype, "str"));
    const NumpyType parsed = parse(checked(PyUnicode_AsUTF8AndSize(name.get(), nullptr)));
    auto& slot = known[count++ % kKept];
    slot.second = parsed;
    PyObject* oldest = std::exchange(slot.first, Py_NewRef(dtype));
    Py_XDECREF(oldest);
    return parsed;
  }

 private:
  // Such as "<f8" or "<M8[ns]".
  static NumpyType parse(std::string_view name) {
    constexpr std::string_view kNumberNames[] = {"i1", "i2", "i4", "i8", "u1", "u2",
                                                 "u4", "u8", "f4", "f8", "b1"};  // as in Type
    if (name.substr(0, 11) == "StringDType") return {kTexts};
    const char native = bit_cast<uint8_t>(uint16_t{1}) ? '<' : '>';
    if (name.size() < 2 || (name[0] != native && name[0] != '|')) return {};
    name.remove_prefix(1);
    if (name[0] == 'O') return {kObjects};
    if (name[0] == 'U' || name[0] == 'T') return {kTexts};
    for (size_t code = 0; code < std::size(kNumberNames); ++code) {
      if (name == kNumberNames[code]) return {kNumbers, Type(code), 0, name[0]};
    }
    if ((name[0] | 32) != 'm' || name.size() < 5) return {};
    const int64_t tick = tick_of(name.substr(3, name.size() - 4));
    return {tick ? kTimes : kUnknown, Type::kInt64, tick, name[0]};
  }
};

}  // namespace tabcollate

// Turns Python's numbers, text and times into an array.
#pragma once

#include "numpy.h"

namespace tabcollate {

// References that keep what a run reads alive while it has released the GIL.
using Kept = std::vector<Object>;

// pandas marks a missing cell of any type with NaN.
TC_INLINE bool is_missing(PyObject* item) {
  const bool is_float = Py_TYPE(item) == &PyFloat_Type || Py_TYPE(item) == classes.double_scalar;
  return item == Py_None || (is_float && std::isnan(PyFloat_AsDouble(item)));
}

// Each `put` gives false for an item that it does not know, or that is unlike the others.
class LeafWriter {
 public:
  bool has_nulls = false;

  LeafWriter(Arena& arena, Kept& kept, int64_t size)
      : arena_(arena), kept_(kept), array_(*arena.make<Array>()), validity_(arena, 0, size) {
    array_.length = size;
  }

  // For the built-in types, whose reading runs no Python code.
  TC_INLINE bool put_plain(PyObject* item) {
    const PyTypeObject* type = Py_TYPE(item);
    if (type == &PyLong_Type) {
      int overflow;
      const int64_t value = PyLong_AsLongLongAndOverflow(item, &overflow);
      return !overflow && put_integer(value);
    }
    if (type == &PyFloat_Type || type == classes.double_scalar) {
      return put_double(PyFloat_AsDouble(item));
    }
    if (type == &PyUnicode_Type || type == classes.text_scalar) return put_text(item);
    if (item == Py_None) return put_null();
    return type == &PyBool_Type && put(kBools, int64_t{item == Py_True});
  }

  bool put_other(PyObject* item) {
    const Object kept(Py_NewRef(item));
    if (Py_TYPE(item) == classes.date) return put_span(item, classes.first_day, true);
    if (Py_TYPE(item) == classes.datetime) {
      return put_span(item, note_zone(item) ? classes.utc_epoch : classes.epoch, false);
    }
    if (PyObject_TypeCheck(item, classes.scalar)) return put_numpy(item);
    // pandas' times have a unit of their own.
    if (!PyObject_TypeCheck(item, classes.datetime) || !PyObject_HasAttrString(item, "asm8"))
      return false;
    note_zone(item);
    const Object time(PyObject_GetAttrString(item, "asm8"));
    return PyObject_TypeCheck(time.get(), classes.scalar) && put_numpy(time.get());
  }

  const Array* finish() {
    if (form_ == kTexts) {
      array_.kind = Array::kTexts, array_.index = Array::kPointers, array_.offsets = cells_;
    } else if (form_ != kNone) {
      array_.kind = form_ == kTimes || form_ == kDurations ? Array::kTimes : Array::kNumbers;
      const Type type = form_ == kDoubles ? Type::kDouble
                        : form_ == kBools ? Type::kBool
                                          : Type::kInt64;
      array_.numbers = {type, reinterpret_cast<const char*>(values_), 8, validity_.bits(), 0};
      if (form_ == kBools) narrow_bools();
    }
    return &array_;
  }

 private:
  enum Form { kNone, kIntegers, kDoubles, kBools, kTimes, kDurations, kTexts };

  Arena& arena_;
  Kept& kept_;
  Array& array_;
  Validity validity_;
  Form form_ = kNone;
  bool has_zone_ = false;  // the time that is being put
  int64_t count_ = 0;
  int64_t* values_ = nullptr;  // or the bits of doubles
  Cell* cells_ = nullptr;

  TC_INLINE bool put(Form form, int64_t bits) {
    if (TC_UNLIKELY(form_ != form)) {
      if (form_ != kNone) return false;
      std::fill_n(values_ = arena_.allocate<int64_t>(array_.length), count_, 0);
      form_ = form;
    }
    values_[count_++] = bits;
    return true;
  }

  bool put_null() {
    if (values_) values_[count_] = 0;
    if (cells_) cells_[count_] = Cell();
    validity_.set_null(count_++);
    return has_nulls = true;
  }

  TC_INLINE bool put_integer(int64_t value) {
    if (form_ != kDoubles) return put(kIntegers, value);
    return note_integer(value) && put(kDoubles, bit_cast<int64_t>(double(value)));
  }

  TC_INLINE bool put_double(double value) {
    if (TC_UNLIKELY(std::isnan(value))) return put_null();
    if (TC_UNLIKELY(form_ == kIntegers)) {
      for (int64_t i = 0; i < count_; ++i) {
        if (!note_integer(values_[i])) return false;
        values_[i] = bit_cast<int64_t>(double(values_[i]));
      }
      form_ = kDoubles;
    }
    return put(kDoubles, bit_cast<int64_t>(value));
  }

  bool note_integer(int64_t value) {
    const uint64_t size = value < 0 ? 0 - uint64_t(value) : uint64_t(value);
    array_.greatest_integer = std::max(array_.greatest_integer, size);
    return size >> 53 == 0;
  }

  bool put_text(PyObject* item) {
    if (form_ == kNone) {
      std::fill_n(cells_ = arena_.allocate<Cell>(array_.length), count_, Cell());
      form_ = kTexts;
    }
    if (form_ != kTexts) return false;
    Py_ssize_t size;
    const char* text = PyUnicode_AsUTF8AndSize(item, &size);
    if (!text) return PyErr_Clear(), false;  // a lone surrogate
    kept_.emplace_back(Py_NewRef(item));
    cells_[count_++] = {text, text + size, text + size, false};
    return true;
  }

  // Whether the time has one.
  bool note_zone(PyObject* time) {
    has_zone_ = Object(PyObject_GetAttr(time, classes.tzinfo)).get() != Py_None;
    if (!has_zone_) return false;
    if (!array_.zone) array_.zone = Zone::unknown();
    return true;
  }

  bool put_time(Form form, int64_t count, int64_t tick) {
    if (count == INT64_MIN) return put_null();
    if (array_.tick && array_.tick != tick) return false;
    array_.tick = tick;
    array_.time_kinds |= form == kDurations ? int{kDuration} : has_zone_ ? kUtc | kZoned : kNaive;
    has_zone_ = false;
    return put(form, count);
  }

  bool put_span(PyObject* time, PyObject* epoch, bool in_days) {
    PyObject* difference = PyNumber_Subtract(time, epoch);
    if (!difference) return PyErr_Clear(), false;
    const Object span(difference);
    const auto part = [&](PyObject* name) {
      return as_integer(Object(PyObject_GetAttr(difference, name)).get());
    };
    if (in_days) return put_time(kTimes, part(classes.days), tick_of("D"));
    const int64_t seconds = part(classes.days) * 86400 + part(classes.seconds);
    return put_time(kTimes, seconds * 1000000 + part(classes.microseconds), tick_of("us"));
  }

  bool put_numpy(PyObject* item) {
    const NumpyType type = NumpyType::of(Object(PyObject_GetAttrString(item, "dtype")).get());
    if (!type.has_values()) return false;
    const Buffer buffer(item);
    if (buffer.bytes() != type.bytes()) return false;
    if (type.form == NumpyType::kTimes) {
      return put_time(type.letter == 'M' ? kTimes : kDurations, load<int64_t>(buffer.data()),
                      type.tick);
    }
    if (type.type == Type::kFloat) {  // a large one would not show that it may have been rounded
      const float value = load<float>(buffer.data());
      return !(std::fabs(value) >= 0x1p24f) && put_double(value);
    }
    if (type.type == Type::kDouble) return put_double(load<double>(buffer.data()));
    int64_t value;
    Caster caster(kInt64Format, reinterpret_cast<char*>(&value), 1);
    caster.put({type.type, buffer.data(), type.bytes(), nullptr, 0}, 0, 1);
    return !caster.seen() && (type.type == Type::kBool ? put(kBools, value) : put_integer(value));
  }

  void narrow_bools() {
    char* bytes = arena_.allocate<char>(count_);
    for (int64_t i = 0; i < count_; ++i) bytes[i] = char(values_[i]);
    array_.numbers.data = bytes, array_.numbers.stride = 1;
  }
};

}  // namespace tabcollate

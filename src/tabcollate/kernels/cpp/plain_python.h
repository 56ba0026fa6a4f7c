// Columns of plain numbers, or of flat lists of them, in Python's lists and NumPy's arrays.
//
// Only exact types are read, so no Python code runs, and nothing changes while the GIL is held.
#pragma once

#include "cast.h"
#include "window.h"

namespace tabcollate {

// NumPy's classes, which the module is told since it has no NumPy headers.
inline PyTypeObject *array_class = nullptr, *scalar_class = nullptr;

// A NumPy array of one axis, or a NumPy scalar.
class ArrayView {
 public:
  Numbers numbers;
  int64_t length = 0;
  bool has_numbers = false, has_objects = false;

  ArrayView() = default;
  ArrayView(PyObject* object, int axes) {
    if (PyObject_GetBuffer(object, &view_, PyBUF_RECORDS_RO) != 0) {
      PyErr_Clear();  // such as times, which have no buffer format
      view_.obj = nullptr;
      return;
    }
    if (view_.ndim != axes || !view_.format[0] || view_.format[1]) return;
    length = axes ? view_.shape[0] : 1;
    numbers.data = static_cast<const char*>(view_.buf);
    numbers.stride = axes ? view_.strides[0] : view_.itemsize;
    const char letter = view_.format[0];
    const int size = (view_.itemsize > 1) + (view_.itemsize > 2) + (view_.itemsize > 4);
    has_objects = letter == 'O';
    has_numbers = true;
    if (std::strchr("bhilq", letter)) numbers.type = Type(int(Type::kInt8) + size);
    else if (std::strchr("BHILQ", letter)) numbers.type = Type(int(Type::kUInt8) + size);
    else if (letter == 'f') numbers.type = Type::kFloat;
    else if (letter == 'd') numbers.type = Type::kDouble;
    else if (letter == '?') numbers.type = Type::kBool;
    else has_numbers = false;
  }
  ArrayView(ArrayView&& other) noexcept = default;
  PyObject* object(int64_t i) const { return load<PyObject*>(numbers.data + i * numbers.stride); }

 private:
  struct View : Py_buffer {
    View() : Py_buffer{} {}
    View(View&& other) noexcept : Py_buffer(other) { other.obj = nullptr; }
    ~View() {
      if (obj) PyBuffer_Release(this);
    }
  } view_;
};

// Gathers Python's numbers into runs of one type, which the caster takes a block at a time.
class ObjectReader {
 public:
  const bool takes_bools;

  ObjectReader(Caster& out, bool bools) : takes_bools(bools), out_(out) {}

  // False if it is no plain number.
  TC_INLINE bool put(PyObject* item) {
    if (Py_TYPE(item) == &PyLong_Type) {
      int overflow;
      const int64_t value = PyLong_AsLongLongAndOverflow(item, &overflow);
      stage(Type::kInt64, value);
      return !overflow;
    }
    if (Py_TYPE(item) != &PyFloat_Type) return put_other(item);
    stage(Type::kDouble, PyFloat_AsDouble(item));
    return true;
  }

  bool put(const ArrayView& array, int64_t first, int64_t count) {
    if (!array.has_numbers || (array.numbers.type == Type::kBool && !takes_bools)) return false;
    flush();
    out_.put(array.numbers, first, count);
    return true;
  }

  void flush() {
    out_.put({type_, staged_, 8, nullptr, 0}, 0, count_);
    count_ = 0;
  }

 private:
  Caster& out_;
  Type type_ = Type::kInt64;
  int64_t count_ = 0;
  char staged_[Caster::kBlock * 8];

  template <class T>
  TC_INLINE void stage(Type type, T value) {
    if (TC_UNLIKELY(type != type_ || count_ == Caster::kBlock)) flush(), type_ = type;
    std::memcpy(staged_ + 8 * count_++, &value, 8);
  }

  bool put_other(PyObject* item) {
    if (item == Py_None) {
      flush();
      out_.put_missing();
      return true;
    }
    if (PyBool_Check(item)) {
      stage(Type::kInt64, int64_t{item == Py_True});
      return takes_bools;
    }
    return PyObject_TypeCheck(item, scalar_class) && put(ArrayView(item, 0), 0, 1);
  }
};

class PythonColumn {
 public:
  static constexpr int kOther = 255;  // as NOT_PLAIN in contract.py

  explicit PythonColumn(PyObject* column)
      : list_(PyList_CheckExact(column) ? column : nullptr),
        array_(Py_TYPE(column) == array_class ? ArrayView(column, 1) : ArrayView()) {}

  int64_t rows() const { return list_ ? PyList_Size(list_) : array_.length; }

  // 0 for numbers and 1 for lists, going by the first cell that is not missing.
  int rank() const {
    if (!has_cells()) return array_.has_numbers ? 0 : kOther;
    for (int64_t row = 0, count = rows(); row < count; ++row) {
      PyObject* item = cell(row);
      if (is_missing(item)) continue;
      if (is_number(item)) return 0;
      if (Py_TYPE(item) == array_class) return ArrayView(item, 1).has_numbers ? 1 : kOther;
      const int64_t size = length_of(item);
      if (size <= 0) return size == 0 ? 1 : kOther;
      item = PyList_CheckExact(item) ? PyList_GetItem(item, 0) : PyTuple_GetItem(item, 0);
      return item == Py_None || is_number(item) ? 1 : kOther;
    }
    return 0;
  }

  // Each call goes on where the last one stopped.
  bool read_scalars(int64_t count, ObjectReader& out) {
    const int64_t first = row_;
    row_ += count;
    if (!has_cells()) return out.put(array_, first, count);
    for (int64_t row = first; row < row_; ++row) {
      if (!out.put(cell(row))) return false;
    }
    out.flush();
    return true;
  }

  bool measure_lists(Lengths& lengths) const {
    for (int64_t row = 0, count = has_cells() ? rows() : 0; row < count; ++row) {
      const int64_t length = length_of(cell(row));
      if (length < 0 && !is_missing(cell(row))) return false;
      lengths.put(std::max<int64_t>(length, 0), length < 0);
    }
    return has_cells();
  }

  bool read_lists(Windows& windows, ObjectReader& out) const {
    for (int64_t row = 0, count = has_cells() ? rows() : 0; row < count; ++row) {
      if (!read_list(cell(row), windows, out)) return false;
    }
    out.flush();
    return has_cells();
  }

 private:
  PyObject* const list_;
  ArrayView array_;
  int64_t row_ = 0;

  bool has_cells() const { return list_ || array_.has_objects; }

  PyObject* cell(int64_t row) const {
    PyObject* item = list_ ? PyList_GetItem(list_, row) : array_.object(row);
    return item ? item : Py_None;  // NumPy reads an unset object as None
  }

  static bool is_number(PyObject* item) {
    return PyLong_Check(item) || PyFloat_Check(item) ||
           (PyObject_TypeCheck(item, scalar_class) && ArrayView(item, 0).has_numbers);
  }

  static bool is_missing(PyObject* item) {
    return item == Py_None || (PyFloat_Check(item) && std::isnan(PyFloat_AsDouble(item)));
  }

  // Negative if it is no list.
  static int64_t length_of(PyObject* item) {
    if (PyList_CheckExact(item) || PyTuple_CheckExact(item)) return Py_SIZE(item);
    if (Py_TYPE(item) != array_class) return -1;
    const int64_t length = PyObject_Size(item);
    if (length < 0) PyErr_Clear();
    return length;
  }

  static bool read_list(PyObject* list, Windows& windows, ObjectReader& out) {
    if (Py_TYPE(list) == array_class) {
      const ArrayView array(list, 1);
      int64_t from = 0, to = array.length;
      return windows.narrow(from, to) && out.put(array, from, to - from);
    }
    const int64_t length = std::max<int64_t>(length_of(list), 0);
    int64_t from = 0, to = length;
    if (!windows.narrow(from, to)) return false;
    const bool is_cut = to - from < length;
    const auto item_at = PyList_CheckExact(list) ? PyList_GetItem : PyTuple_GetItem;
    for (int64_t i = from; i < to; ++i) {
      PyObject* item = item_at(list, i);
      // What is missing may be a list, and then only the part that is cut off shows it.
      if ((is_cut && is_missing(item)) || !out.put(item)) return false;
    }
    return true;
  }
};

}  // namespace tabcollate

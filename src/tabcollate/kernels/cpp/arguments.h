// Takes an instruction apart.
#pragma once

#include <string>
#include <vector>

#include "cast.h"

namespace tabcollate {

// The members of a tuple, one after another.
class Arguments {
 public:
  explicit Arguments(PyObject* tuple) : tuple_(tuple) {
    require(PyTuple_Check(tuple), "expected a tuple");
  }

  bool empty() const { return next_ == PyTuple_Size(tuple_); }
  PyObject* object() { return checked(PyTuple_GetItem(tuple_, next_++)); }
  Arguments tuple() { return Arguments(object()); }
  int64_t integer() { return as_integer(object()); }
  double real() {
    PyObject* given = object();
    require(PyFloat_Check(given), "expected a float");
    return PyFloat_AsDouble(given);
  }
  bool flag() { return integer() != 0; }
  Format format() { return Format(object()); }
  std::string name() { return checked(PyUnicode_AsUTF8AndSize(object(), nullptr)); }

  // Passes over the next member if it is None.
  bool takes_none() {
    const bool is_none = checked(PyTuple_GetItem(tuple_, next_)) == Py_None;
    next_ += is_none;
    return is_none;
  }

  int64_t integer_or(int64_t otherwise) { return takes_none() ? otherwise : integer(); }

  std::string bytes() {
    PyObject* given = object();
    const char* data = checked(PyBytes_AsString(given));
    return {data, size_t(PyBytes_Size(given))};
  }

  // With `otherwise` for None.
  std::vector<int64_t> integers(int64_t otherwise = -1) {
    std::vector<int64_t> numbers;
    for (Arguments each = tuple(); !each.empty();) numbers.push_back(each.integer_or(otherwise));
    return numbers;
  }

  // From the bytes of an array.
  std::vector<double> doubles() {
    const std::string given = bytes();
    std::vector<double> numbers(given.size() / 8);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = load<double>(given.data(), int64_t(i));
    return numbers;
  }

 private:
  PyObject* tuple_;
  Py_ssize_t next_ = 0;
};

}  // namespace tabcollate

// Parses a column of times.
#include <algorithm>

#include "cells.h"
#include "time_parser.h"
#include "words.h"

namespace tabcollate {
namespace {

constexpr int64_t kNoTime = INT64_MIN;  // NumPy's NaT

bool has_year(const char* p, const char* end) {
  for (int digits = 0; p < end; digits = is_digit(*p++) ? std::min(digits + 1, 4) : 0) {
    if (*p == '-' && digits == 4) return true;
  }
  return false;
}

}  // namespace

// Gives whether some time has nanoseconds, and the rows that are no time and not blank. Gives None
// if a row is corrupt, or may be a time in a rarer form.
PyObject* parse_times(PyObject* args) {
  constexpr int64_t kMostMicroseconds = INT64_MAX / 1000 - 1;
  PyObject *source, *out_object;
  int in_nanoseconds;
  checked(PyArg_ParseTuple(args, "OpO", &source, &in_nanoseconds, &out_object));
  const Cells cells(source);
  if (cells.corrupt_row >= 0) Py_RETURN_NONE;
  const Buffer buffer(out_object, Buffer::kWritable);
  require(buffer.count<int64_t>() == cells.rows, "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  const Object others(PyList_New(0));
  bool has_nanoseconds = false;
  for (int64_t row = 0; row < cells.rows; ++row) {
    Cell cell = cells[row];
    strip(cell.begin, cell.end);
    TimeParser time(cell.begin, cell.end);
    out[row] = kNoTime;
    const bool is_time = time.parse(), is_near = std::abs(time.microseconds) <= kMostMicroseconds;
    if (is_time && (is_near || !(in_nanoseconds || time.nanoseconds))) {
      has_nanoseconds |= time.nanoseconds != 0;
      out[row] = in_nanoseconds ? time.microseconds * 1000 + time.nanoseconds : time.microseconds;
    } else if (has_year(cell.begin, cell.end)) {
      Py_RETURN_NONE;
    } else if (cell.begin != cell.end) {
      checked(PyList_Append(others.get(), Object(PyLong_FromLongLong(row)).get()) == 0);
    }
  }
  return Py_BuildValue("iO", has_nanoseconds, others.get());
}

}  // namespace tabcollate

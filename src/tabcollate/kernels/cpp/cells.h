// The cells of a text column, wherever they lie. No text is copied.
#pragma once

#include <vector>

#include "binding.h"
#include "platform.h"

namespace tabcollate {

struct Cell {
  const char* begin = nullptr;
  const char* end = nullptr;
  const char* limit = nullptr;  // of the memory that may be read
  bool null = true;
};

// Made from a list of str, bytes and None, or from an Arrow array given as
// (rows, offset, width, buffers). The width is that of an offset, or 16 for views.
class Cells {
 public:
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t corrupt_row = -1;  // the first that points outside its buffer

  // Unless all rows are checked here, each must be got from `locate`.
  explicit Cells(PyObject* source, bool check_rows = true) {
    if (PyList_Check(source)) open_objects(source);
    else open_arrow(source, check_rows);
  }

  // A null cell is blank. Only for use when no row is corrupt.
  TC_INLINE Cell operator[](int64_t row) const {
    if (width_ == 0) return objects_[size_t(row)];
    Cell cell;
    if (width_ == 16) locate(row, cell);
    else if (!validity_ || bit_is_set(validity_, offset_ + row)) {
      cell = {text_ + load_offset(index_, offset_ + row, width_),
              text_ + load_offset(index_, offset_ + row + 1, width_), text_end_, false};
    }
    return cell;
  }

  // For an Arrow array. False if the row points outside its buffer.
  bool locate(int64_t row, Cell& cell) const {
    row += offset_;
    const bool null = buffers_[0].data() && !bit_is_set(buffers_[0].data(), row);
    const char* index = buffers_[1].data();
    int64_t start, stop, buffer = 2;
    if (width_ == 16) {
      if (null) return true;
      const int64_t size = load<int32_t>(index, row * 4);
      const bool inlined = size <= 12;
      buffer = inlined ? 1 : 2 + int64_t{load<uint32_t>(index, row * 4 + 2)};
      start = inlined ? row * 16 + 4 : load<int32_t>(index, row * 4 + 3);
      stop = start + size;
    } else {
      start = load_offset(index, row, width_);
      stop = load_offset(index, row + 1, width_);
    }
    if (buffer >= int64_t(buffers_.size())) return false;
    const Buffer& text = buffers_[size_t(buffer)];
    if (start < 0 || stop < start || stop > text.bytes()) return false;
    if (!null) cell = {text.data() + start, text.data() + stop, text.data() + text.bytes(), false};
    return true;
  }

 private:
  int64_t offset_ = 0, width_ = 0;
  const char *validity_ = nullptr, *index_ = nullptr, *text_ = nullptr, *text_end_ = nullptr;
  std::vector<Buffer> buffers_;  // validity, offsets or views, text
  std::vector<Cell> objects_;
  std::vector<Object> keep_;

  void open_objects(PyObject* list) {
    // Another thread could change the list while the GIL is released.
    PyObject* items = keep_.emplace_back(PyList_AsTuple(list)).get();
    rows = PyTuple_Size(items);
    objects_.resize(size_t(rows));
    for (int64_t row = 0; row < rows; ++row) {
      PyObject* item = PyTuple_GetItem(items, row);
      if (item == Py_None) continue;
      Py_ssize_t size = 0;
      const char* text = nullptr;
      if (PyUnicode_Check(item) && !(text = PyUnicode_AsUTF8AndSize(item, &size))) {
        PyErr_Clear();
        item = keep_.emplace_back(PyUnicode_AsEncodedString(item, "utf-8", "surrogatepass")).get();
      }
      if (!text) {
        text = checked(PyBytes_AsString(item));
        size = PyBytes_Size(item);
      }
      objects_[size_t(row)] = {text, text + size, text + size, false};
      bytes += size;
    }
  }

  void open_arrow(PyObject* source, bool check_rows) {
    long long length, offset, width;
    PyObject* buffers;
    checked(PyArg_ParseTuple(source, "LLLO!", &length, &offset, &width, &PyList_Type, &buffers));
    rows = length, offset_ = offset, width_ = width;
    const Py_ssize_t count = PyList_Size(buffers);
    require(width == 4 || width == 8 || width == 16, "unknown width");
    require(rows >= 0 && offset >= 0 && count >= (width == 16 ? 2 : 3), "malformed array");
    buffers_.reserve(size_t(count));
    for (Py_ssize_t i = 0; i < count; ++i) buffers_.emplace_back(PyList_GetItem(buffers, i));
    if (rows == 0) return;
    const int64_t entries = buffers_[1].bytes() / width - (width != 16);
    if (rows > entries - offset ||
        (buffers_[0].data() && offset + rows > 8 * buffers_[0].bytes())) {
      corrupt_row = 0;
      return;
    }
    validity_ = buffers_[0].data(), index_ = buffers_[1].data();
    if (width != 16) text_ = buffers_[2].data(), text_end_ = text_ + buffers_[2].bytes();
    if (!check_rows || (width == 4 && ascend<int32_t>()) || (width == 8 && ascend<int64_t>()))
      return;
    for (int64_t row = 0; row < rows && corrupt_row < 0; ++row) {
      Cell cell;
      if (!locate(row, cell)) corrupt_row = row;
      bytes += cell.end - cell.begin;
    }
  }

  // The quick check of offsets, which does not find the row.
  template <class Offset>
  bool ascend() {
    const int64_t first = load<Offset>(index_, offset_),
                  last = load<Offset>(index_, offset_ + rows);
    Offset descents = 0;
    for (int64_t row = offset_; row < offset_ + rows; ++row) {
      descents |= load<Offset>(index_, row + 1) < load<Offset>(index_, row);
    }
    if (descents || first < 0 || last > text_end_ - text_) return false;
    bytes = last - first;
    return true;
  }
};

}  // namespace tabcollate

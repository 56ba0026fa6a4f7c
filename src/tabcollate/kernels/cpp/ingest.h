// Opens the columns of a batch for a program's reads. This is all that needs the GIL.
#pragma once

#include <deque>

#include "read_arrow.h"
#include "source.h"

namespace tabcollate {

// A group of columns is a list of them, a NumPy matrix, or an Arrow table with its type.
class Ingest {
 public:
  Ingest(PyObject* groups, Arena& arena) : groups_(groups), arena_(arena) {
    tables_.resize(size_t(PyTuple_Size(groups)));
    kept_.reserve(256);
  }

  Column open(const Read& read) {
    PyObject* group = checked(PyTuple_GetItem(groups_, read.group));
    if (const NumpyArray* matrix = NumpyArray::of(group)) return open_in_matrix(*matrix, read);
    if (!PyList_Check(group)) return open_in_table(group, read);
    PyObject* column = checked(PyList_GetItem(group, read.index));
    if (PyList_CheckExact(column) || NumpyArray::of(column)) {
      return read.path.size() == 1 ? PythonReader(arena_, kept_, read.window).read(column)
                                   : Column{};
    }
    if (Py_TYPE(column) != classes.chunked_array) return {};
    const Object kept(Py_NewRef(column));
    ArrowChunks& data = chunks_.emplace_back();
    if (!data.open(column, nullptr)) return {};
    return ArrowReader(arena_, {read.path.begin() + 1, read.path.end()},
                       read.decoder.gives_floats())
        .read(data);
  }

 private:
  struct Table {
    const ArrowType* type = nullptr;
    const ArrowChunks* data = nullptr;  // null if it could not be exported
  };

  PyObject* const groups_;
  Arena& arena_;
  Kept kept_;
  std::deque<ArrowChunks> chunks_;
  std::vector<Table> tables_;

  Column open_in_matrix(const NumpyArray& matrix, const Read& read) {
    const NumpyType type = NumpyType::of(matrix.dtype);
    require(matrix.axes == 2 && read.index < matrix.shape[1] && type.form == NumpyType::kNumbers,
            "no such column");
    if (!matrix.shape[0] || read.path.size() > 1) return {};
    Array* array = arena_.make<Array>();
    array->kind = Array::kNumbers, array->length = matrix.shape[0];
    array->numbers = {type.type, matrix.data + read.index * matrix.strides[1], matrix.strides[0],
                      nullptr, 0};
    return {arena_.make<Span>({array, 0, array->length, 0}), 1};
  }

  Column open_in_table(PyObject* group, const Read& read) {
    Table& table = tables_[size_t(read.group)];
    if (!table.type) {
      Arguments given(group);
      PyObject* source = given.object();
      table.type = &in_capsule<ArrowType>(given.object());
      ArrowChunks& data = chunks_.emplace_back();
      if (data.open(source, table.type)) table.data = &data;
    }
    return table.data
               ? ArrowReader(arena_, read.path, read.decoder.gives_floats()).read(*table.data)
               : Column{};
  }
};

}  // namespace tabcollate

// Splits a column of text into items.
#include "nested_lists.h"
#include "separated.h"

namespace tabcollate {

// Fills each row's offset, and gives the items.
PyObject* split_at(PyObject* args) {
  PyObject *source, *mark, *offset_object;
  checked(PyArg_ParseTuple(args, "OSO", &source, &mark, &offset_object));
  const std::string_view separator(PyBytes_AsString(mark), size_t(PyBytes_Size(mark)));
  const Cells cells(source);
  const Buffer buffer(offset_object, Buffer::kWritable);
  require(buffer.count<int64_t>() == cells.rows + 1, "sizes differ");
  int64_t* offsets = buffer.aligned<int64_t>();
  Items items(cells.corrupt_row < 0 ? cells.bytes : 0);
  if (cells.corrupt_row < 0) {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    items.offsets.reserve(size_t(cells.rows + cells.bytes / 4));
    offsets[0] = 0;
    for (int64_t row = 0; row < cells.rows; ++row) {
      split_cell(cells[row], separator, items);
      offsets[row + 1] = items.count();
    }
  }
  return items.for_python(cells.corrupt_row);
}

// Fills each row's state: 0 for a blank cell, 1 for a list of this rank, and 2 for a cell that is
// left. Gives the offsets of each level, and the items.
PyObject* split_lists(PyObject* args) {
  PyObject *source, *state_object;
  int rank;
  checked(PyArg_ParseTuple(args, "OiO", &source, &rank, &state_object));
  const Cells cells(source);
  const Buffer states(state_object, Buffer::kWritable);
  require(states.bytes() == cells.rows && rank > 0 && rank < 100, "sizes differ");
  Items items(cells.corrupt_row < 0 ? cells.bytes : 0);
  NestedSplitter lists(items, size_t(rank));
  if (cells.corrupt_row < 0) {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    for (int64_t row = 0; row < cells.rows; ++row) {
      const Cell cell = cells[row];
      const char *begin = cell.begin, *end = cell.end;
      strip(begin, end);
      states.data()[row] = char(lists.add_row(cell, begin, end) ? begin < end : 2);
    }
  }
  const Object levels(PyList_New(0));
  for (const auto& offsets : lists.levels) {
    checked(PyList_Append(levels.get(), as_bytes(offsets).get()) == 0);
  }
  return PyTuple_Pack(2, levels.get(), Object(items.for_python(cells.corrupt_row)).get());
}

}  // namespace tabcollate

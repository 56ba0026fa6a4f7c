// Parses a column of dicts that were written as text.
#include "dict_parser.h"
#include "items.h"

namespace tabcollate {
namespace {

constexpr int64_t kSampleRows = 100, kSampleBytes = 1000;  // enough to guess the sizes from

Object text_of(const std::string& text) {
  return Object(PyBytes_FromStringAndSize(text.data(), Py_ssize_t(text.size())));
}

Object for_python(const ParsedColumn& column) {
  const Object children(PyList_New(0));
  for (const auto& child : column.children)
    checked(PyList_Append(children.get(), for_python(*child).get()) == 0);
  return Object(Py_BuildValue("iOOOOO", int{column.kind}, text_of(column.name).get(),
                              as_bytes(column.entries).get(), as_bytes(column.nulls).get(),
                              text_of(column.text).get(), children.get()));
}

}  // namespace

// Gives the members of a `ParsedColumn`, or None.
PyObject* parse_dicts(PyObject* args) {
  PyObject* source;
  int precision;
  checked(PyArg_ParseTuple(args, "Oi", &source, &precision));
  require(precision > 0 && precision < 64, "precision out of range");
  const Cells cells(source);
  DictParser parser(cells.bytes, precision);
  bool is_parsed = cells.corrupt_row < 0 && cells.bytes <= INT32_MAX;  // as Arrow's offsets are
  {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    for (int64_t row = 0, bytes = 0; is_parsed && row < cells.rows; ++row) {
      const Cell cell = cells[row];
      is_parsed = parser.put(cell), bytes += cell.end - cell.begin;
      if (row == kSampleRows && bytes > kSampleBytes)
        parser.rows.reserve(1.1 * double(cells.bytes) / double(bytes));
    }
    is_parsed = is_parsed && parser.finish(parser.rows);
  }
  return is_parsed ? for_python(parser.rows).release() : Py_NewRef(Py_None);
}

}  // namespace tabcollate

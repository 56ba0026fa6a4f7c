// Builds the table of a Vocabulary or a Hash, and codes labels that Python holds.
#include "code_table.h"

namespace tabcollate {

// Gives the table, or the place of a label that is repeated.
PyObject* make_code_table(PyObject* args) {
  constexpr int64_t kAhead = 16;
  PyObject* source;
  long long buckets, seed;
  checked(PyArg_ParseTuple(args, "OLL", &source, &buckets, &seed));
  const Cells cells(source);
  require(cells.corrupt_row < 0 && cells.rows < INT32_MAX && buckets > 0, "bad labels");
  auto table = std::make_unique<CodeTable>(buckets, uint32_t(seed));
  table->texts.reserve(size_t(cells.rows));
  std::vector<IntegerMap::Entry> entries;
  for (int64_t row = 0; row < cells.rows; ++row) {
    const Cell cell = cells[row], later = cells[std::min(row + kAhead, cells.rows - 1)];
    require(cell.end - cell.begin < INT32_MAX, "a label is too long");
    table->texts.prefetch(TextKey(later.begin, later.end, later.limit).hash());
    const TextKey key(cell.begin, cell.end, cell.limit);
    if (table->texts.find(key, key.hash()) >= 0) return PyLong_FromLongLong(row);
    table->texts.insert(key, row);
    int64_t integer;
    const auto [stop, error] = std::from_chars(cell.begin, cell.end, integer);
    if (error == std::errc{} && stop == cell.end && is_printed(cell.begin, cell.end)) {
      entries.push_back({integer, row + 1});
    }
  }
  table->integers.build(entries);
  return into_capsule(std::move(table));
}

// Gives the first corrupt row or -1, whether some cell is missing, and whether some is left.
PyObject* code_texts(PyObject* args) {
  PyObject *capsule, *source, *out_object;
  int role;
  checked(PyArg_ParseTuple(args, "OOiO", &capsule, &source, &role, &out_object));
  const CodeTable& table = in_capsule<CodeTable>(capsule);
  const Cells cells(source);
  const Buffer buffer(out_object, Buffer::kWritable);
  require(buffer.count<int64_t>() == cells.rows && role >= kItems && role <= kLabels, "bad call");
  int64_t* out = buffer.aligned<int64_t>();
  CodeTable::Seen seen;
  if (cells.corrupt_row < 0) {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kCopiedBytes / 4);
    seen = table.code_texts(cells, cells.rows, Role(role), out);
  }
  return Py_BuildValue("Lii", (long long)cells.corrupt_row, seen.missing, seen.undecided);
}

PyObject* code_integers(PyObject* args) {
  PyObject *capsule, *keys_object, *out_object;
  checked(PyArg_ParseTuple(args, "OOO", &capsule, &keys_object, &out_object));
  const CodeTable& table = in_capsule<CodeTable>(capsule);
  const Buffer keys(keys_object), buffer(out_object, Buffer::kWritable);
  require(keys.bytes() == buffer.bytes(), "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  {
    const WithoutGil unlocked(keys.bytes() > WithoutGil::kCopiedBytes / 4);
    table.code_integers(keys.data(), buffer.count<int64_t>(), out);
  }
  Py_RETURN_NONE;
}

PyObject* rewritten_labels(PyObject* args) {
  PyObject* source;
  checked(PyArg_ParseTuple(args, "O", &source));
  const Cells cells(source);
  require(cells.corrupt_row < 0, "bad labels");
  Object rows(PyList_New(0));
  for (int64_t row = 0; row < cells.rows; ++row) {
    Cell cell = cells[row];
    const char* end = cell.end;
    if (!as_label(cell) || cell.end != end) {
      checked(PyList_Append(rows.get(), Object(PyLong_FromLongLong(row)).get()) == 0);
    }
  }
  return rows.release();
}

}  // namespace tabcollate

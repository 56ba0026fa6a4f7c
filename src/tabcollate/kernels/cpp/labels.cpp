// Builds a vocabulary's look-up table, and finds labels in it. reference/labels.py defines it.
#include <memory>

#include "label_rows.h"

namespace tabcollate {

// Takes the labels that are text and those that are integers, each with None for the others.
PyObject* make_label_table(PyObject* args) {
  PyObject *text_list, *integer_list;
  int has_spellings;
  checked(PyArg_ParseTuple(args, "O!O!p", &PyList_Type, &text_list, &PyList_Type, &integer_list,
                           &has_spellings));
  const Cells cells(text_list);
  require(std::max<int64_t>(cells.rows, PyList_Size(integer_list)) < INT32_MAX, "too many labels");
  auto table = std::make_unique<LabelTable>();
  table->has_spellings = has_spellings;
  table->texts.reserve(size_t(cells.rows));
  std::vector<IntegerMap::Entry> entries, preferred;
  for (int64_t row = 0; row < cells.rows; ++row) {
    const Cell cell = cells[row];
    if (cell.null) continue;
    require(cell.end - cell.begin < INT32_MAX, "a label is too long");
    table->texts.insert(TextKey(cell.begin, cell.end, cell.limit), row);
    int64_t integer;
    if (read_integer(cell.begin, cell.end, integer) && is_printed(cell.begin, cell.end)) {
      const bool has_point = end_of_whole(cell.begin, cell.end) != cell.end;
      (has_point ? entries : preferred).push_back({integer, row + 1});
    }
  }
  entries.insert(entries.end(), preferred.begin(), preferred.end());  // the later entry counts
  table->printed.build(entries);
  entries.clear();
  for (Py_ssize_t i = 0; i < PyList_Size(integer_list); ++i) {
    PyObject* item = PyList_GetItem(integer_list, i);
    if (!PyLong_Check(item)) continue;
    int overflow;
    const int64_t integer = PyLong_AsLongLongAndOverflow(item, &overflow);
    if (!overflow) entries.push_back({integer, i + 1});
  }
  table->numbers.build(entries);
  return into_capsule(std::move(table));
}

// This and the next two give a bit for each thing that they wrote in place of a position.
PyObject* find_integers(PyObject* args) {
  constexpr int64_t kAhead = 32;
  PyObject *capsule, *keys_object, *out_object;
  long long unknown;
  checked(PyArg_ParseTuple(args, "OOLO", &capsule, &keys_object, &unknown, &out_object));
  const LabelTable& table = in_capsule<LabelTable>(capsule);
  const Buffer keys(keys_object), buffer(out_object, Buffer::kWritable);
  require(keys.bytes() == buffer.bytes() && unknown >= kUnknownLabel, "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  const int64_t count = buffer.count<int64_t>();
  const IntegerMap& first = table.numbers.empty() ? table.printed : table.numbers;
  const bool has_second = !table.numbers.empty() && !table.printed.empty();
  int outcomes = 0;
  {
    const WithoutGil unlocked(keys.bytes() > WithoutGil::kCopiedBytes / 4);
    for (int64_t i = 0; i < count; ++i) {
      first.prefetch(load<int64_t>(keys.data(), std::min(i + kAhead, count - 1)));
      const int64_t key = load<int64_t>(keys.data(), i);
      int64_t position = first.find(key);
      if (has_second && position < 0) position = table.printed.find(key);
      // The least int64 is the one integer whose text `printed` never holds.
      out[i] = position >= 0 ? position : key == INT64_MIN ? kUndecided : unknown;
      if (TC_UNLIKELY(out[i] < 0)) outcomes |= 1 << -out[i];
    }
  }
  return PyLong_FromLong(outcomes);
}

PyObject* find_texts(PyObject* args) {
  PyObject *capsule, *source, *out_object;
  long long unknown;
  int may_be_lists;
  checked(PyArg_ParseTuple(args, "OOLpO", &capsule, &source, &unknown, &may_be_lists, &out_object));
  const LabelTable& table = in_capsule<LabelTable>(capsule);
  const Cells cells(source);
  if (cells.corrupt_row >= 0) return Py_BuildValue("Li", (long long)cells.corrupt_row, 0);
  const Buffer buffer(out_object, Buffer::kWritable);
  require(buffer.count<int64_t>() == cells.rows && unknown >= kUnknownLabel, "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  LabelFinder finder(table, kUnknownLabel, out, cells.rows);
  {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kCopiedBytes / 4);
    for (int64_t row = 0; row < cells.rows; ++row) {
      const Cell cell = cells[row];
      if (cell.null) finder.put(kMissingLabel);
      else finder.put(cell.begin, cell.end, cell.limit);
    }
    finder.flush();
    if (finder.outcomes & 1 << -kUnknownLabel) {
      finder.outcomes = 0;
      for (int64_t row = 0; row < cells.rows; ++row) {
        if (out[row] == kUnknownLabel) {
          const Cell cell = cells[row];
          out[row] = may_be_lists && may_open_list(cell.begin, cell.end) ? kUndecided : unknown;
        }
        if (out[row] < 0) finder.outcomes |= 1 << -out[row];
      }
    }
  }
  return Py_BuildValue("ii", -1, finder.outcomes);
}

// The most labels that the cells can spell: one more each than they have marks between items.
PyObject* most_labels(PyObject* args) {
  PyObject* source;
  checked(PyArg_ParseTuple(args, "O", &source));
  const Cells cells(source);
  long long count = cells.rows;
  for (int64_t row = 0; row < cells.rows && cells.corrupt_row < 0; ++row) {
    const Cell cell = cells[row];
    for (const char* p = cell.begin; p < cell.end;) {
      uint8_t marks = 0;  // summed as bytes, which the compiler vectorises well
      for (const char* stop = p + std::min<int64_t>(cell.end - p, 240); p < stop; ++p) {
        marks += (uint8_t(*p) <= ' ') | (*p == ',') | (*p == '|') | (*p == ';');
      }
      count += marks;
    }
  }
  return Py_BuildValue("LL", (long long)cells.corrupt_row, count);
}

PyObject* find_label_lists(PyObject* args) {
  PyObject *capsule, *source, *objects[3];
  long long unknown;
  checked(PyArg_ParseTuple(args, "OOLOOO", &capsule, &source, &unknown, objects, objects + 1,
                           objects + 2));
  const LabelTable& table = in_capsule<LabelTable>(capsule);
  const Cells cells(source);
  const Buffer out(objects[0], Buffer::kWritable), offset_buffer(objects[1], Buffer::kWritable),
      ranks(objects[2], Buffer::kWritable);
  require(cells.corrupt_row < 0 && offset_buffer.count<int64_t>() == cells.rows + 1 &&
              ranks.bytes() == cells.rows && unknown >= kUnknownLabel,
          "sizes differ");
  int64_t* offsets = offset_buffer.aligned<int64_t>();
  LabelFinder finder(table, unknown, out.aligned<int64_t>(), out.count<int64_t>());
  {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    LabelSplitter splitter(table, finder);
    offsets[0] = 0;
    for (int64_t row = 0; row < cells.rows; ++row) {
      ranks.data()[row] = char(splitter.row(cells[row]));
      offsets[row + 1] = finder.count;
    }
    finder.flush();
  }
  require(finder.count <= out.count<int64_t>(), "no room for the labels");
  return PyLong_FromLong(finder.outcomes);
}

}  // namespace tabcollate

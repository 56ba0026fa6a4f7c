// Builds the table of a Vocabulary or a Hash, and codes labels that Python holds.
#include "code_table.h"

namespace tabcollate {
namespace {

// An integer that comes twice gets no position.
void build_spellings(std::vector<IntegerMap::Entry>& entries, IntegerMap& map) {
  std::sort(entries.begin(), entries.end(), [](auto a, auto b) { return a.key < b.key; });
  for (size_t i = 1; i < entries.size(); ++i) {
    if (entries[i].key == entries[i - 1].key) entries[i].rank = kSeveralLabels + 1;
  }
  map.build(entries);  // in which the later entry counts
}

// Gives the place of a label that is repeated, or -1.
int64_t add_labels(const Cells& cells, CodeTable& table) {
  constexpr int64_t kAhead = 16;
  std::vector<IntegerMap::Entry> printed, others;
  for (int64_t row = 0; row < cells.rows; ++row) {
    const Cell cell = cells[row], later = cells[std::min(row + kAhead, cells.rows - 1)];
    require(cell.end - cell.begin < INT32_MAX, "a label is too long");
    table.texts.prefetch(TextKey(later.begin, later.end, later.limit).hash());
    const TextKey key(cell.begin, cell.end, cell.limit);
    if (table.texts.find(key, key.hash()) >= 0) return row;
    table.texts.insert(key, row);
    const Cell inner = trimmed(cell);
    table.has_empty |= !key.size;
    table.has_characters |= inner.end - inner.begin <= (key.size && *cell.begin & 0x80 ? 4 : 1);
    int64_t integer;
    const Spelled kind = spelled(inner, integer);
    table.has_fractions |= kind == Spelled::kOtherNumber;
    if (kind != Spelled::kInteger) continue;
    char text[24];
    const char* stop = std::to_chars(text, text + sizeof text, integer).ptr;
    const bool is_printed = std::equal(cell.begin, cell.end, +std::as_const(text), stop);
    (is_printed ? printed : others).push_back({integer, row + 1});
  }
  table.integers.build(printed);
  build_spellings(others, table.spellings);
  return -1;
}

}  // namespace

// Gives the table, or the place of a label that is repeated.
PyObject* make_code_table(PyObject* args) {
  PyObject *label_source, *alias_source, *target_object;
  long long buckets, seed;
  int is_hash, from_numbers;
  checked(PyArg_ParseTuple(args, "OOOLLpp", &label_source, &alias_source, &target_object, &buckets,
                           &seed, &is_hash, &from_numbers));
  const Cells labels(label_source), aliases(alias_source);
  const Buffer targets(target_object);
  require(labels.corrupt_row < 0 && labels.rows < INT32_MAX && buckets > 0, "bad labels");
  require(aliases.corrupt_row < 0 && targets.count<int64_t>() == aliases.rows, "bad aliases");
  auto table = std::make_unique<CodeTable>(buckets, uint32_t(seed));
  table->is_hash = is_hash, table->from_numbers = from_numbers;
  table->texts.reserve(size_t(labels.rows + aliases.rows));
  if (const int64_t row = add_labels(labels, *table); row >= 0) return PyLong_FromLongLong(row);
  for (int64_t row = 0; row < aliases.rows; ++row) {
    const Cell cell = aliases[row];
    const int64_t target = load<int64_t>(targets.data(), row);
    require(target < labels.rows, "bad aliases");
    table->texts.insert(TextKey(cell.begin, cell.end, cell.limit),
                        target < 0 ? kSeveralLabels : target);
  }
  return into_capsule(std::move(table));
}

// Gives the first corrupt row, or -1.
PyObject* code_texts(PyObject* args) {
  PyObject *capsule, *source, *out_object;
  int role, has_missing_words;
  checked(
      PyArg_ParseTuple(args, "OOipO", &capsule, &source, &role, &has_missing_words, &out_object));
  const CodeTable& table = in_capsule<CodeTable>(capsule);
  const Cells cells(source);
  const Buffer buffer(out_object, Buffer::kWritable);
  require(buffer.count<int64_t>() == cells.rows && role >= kItems && role <= kLabels, "bad call");
  int64_t* out = buffer.aligned<int64_t>();
  if (cells.corrupt_row < 0) {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kCopiedBytes / 4);
    table.code_texts(cells, cells.rows, Role(role), has_missing_words, out);
  }
  return PyLong_FromLongLong(cells.corrupt_row);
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
    const int64_t count = buffer.count<int64_t>();
    for (int64_t i = 0; i < count; i += CodeTable::kPart) {
      table.code_integers(keys.data() + 8 * i, std::min(CodeTable::kPart, count - i), out + i);
    }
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
    const Cell given = cell;
    if (!normalise(cell) || cell.begin != given.begin || cell.end != given.end) {
      checked(PyList_Append(rows.get(), Object(PyLong_FromLongLong(row)).get()) == 0);
    }
  }
  return rows.release();
}

}  // namespace tabcollate

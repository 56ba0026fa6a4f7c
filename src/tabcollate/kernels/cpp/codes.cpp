// The codes of Vocabulary and Hash. reference/codes.py defines them.
#include "cells.h"
#include "label_table.h"

namespace tabcollate {
namespace {

// As in contract.py.
constexpr int64_t kMissingCode = 1, kFirstBucket = 2;
enum Role { kItems, kCells, kLabels };

TC_INLINE uint32_t rotate(uint32_t bits, int by) { return bits << by | bits >> (32 - by); }
TC_INLINE uint32_t scramble(uint32_t block) { return rotate(block * 0xCC9E2D51, 15) * 0x1B873593; }

// The absolute value of the signed MurmurHash3 x86_32.
TC_INLINE uint32_t murmur(const char* text, size_t size, uint32_t state) {
  const uint8_t* p = reinterpret_cast<const uint8_t*>(text);
  for (size_t blocks = size / 4; blocks > 0; --blocks, p += 4) {
    const uint32_t block = p[0] | p[1] << 8 | p[2] << 16 | uint32_t{p[3]} << 24;
    state = rotate(state ^ scramble(block), 13) * 5 + 0xE6546B64;
  }
  uint32_t tail = 0;
  for (size_t i = size % 4; i > 0; --i) tail = tail << 8 | p[i - 1];
  state ^= scramble(tail) ^ uint32_t(size);
  state = (state ^ state >> 16) * 0x85EBCA6B;
  state = (state ^ state >> 13) * 0xC2B2AE35;
  state ^= state >> 16;
  return state >> 31 ? 0 - state : state;
}

struct CodeTable {
  static constexpr const char* kName = "tabcollate.codes";

  TextMap texts;
  IntegerMap integers;  // the labels that are the text of an integer
  int64_t buckets = 1;
  uint32_t seed = 0;

  TC_INLINE int64_t code(int64_t position, const char* text, size_t size) const {
    if (position >= 0) return kFirstBucket + buckets + position;
    if (buckets == 1) return kFirstBucket;
    return kFirstBucket +
           murmur(text, size, seed) % uint32_t(std::min<int64_t>(buckets, UINT32_MAX));
  }
};

// Makes text the label that it stands for. False if that is left to the caller.
TC_INLINE bool as_label(Cell& cell) {
  const size_t size = size_t(cell.end - cell.begin);
  if (size < 3) return true;
  // The tests come in an order that ordinary labels fail without a mispredicted branch.
  const char* p = cell.begin;
  if (size == 4 || size == 5) {
    const uint32_t start = load<uint32_t>(p) | 0x20202020;
    const char* word = size == 4 ? "true" : "false";
    if (TC_UNLIKELY(start == load<uint32_t>(word)) && (cell.end[-1] | 32) == 'e') {
      cell = {word, word + size, word + size, false};
      return true;
    }
  }
  if (TC_UNLIKELY((cell.end[-1] == '0') & ((cell.end[-2] == '.') | (cell.end[-2] == '0')))) {
    const char* point = end_of_whole(p, cell.end);
    cell.begin += point != cell.end && p[0] == '-' && p[1] == '0';
    cell.end = point;
  }
  return !(size > 15 && p[4] == '-' && p[7] == '-' && p[13] == ':');
}

}  // namespace

// Gives the table, or the place of a label that is repeated.
PyObject* make_code_table(PyObject* args) {
  constexpr int64_t kAhead = 16;
  PyObject* source;
  long long buckets, seed;
  checked(PyArg_ParseTuple(args, "OLL", &source, &buckets, &seed));
  const Cells cells(source);
  require(cells.corrupt_row < 0 && cells.rows < INT32_MAX && buckets > 0, "bad labels");
  auto table = std::make_unique<CodeTable>();
  table->buckets = buckets, table->seed = uint32_t(seed);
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
  constexpr int kBlock = 64;
  PyObject *capsule, *source, *out_object;
  int role;
  checked(PyArg_ParseTuple(args, "OOiO", &capsule, &source, &role, &out_object));
  const bool are_cells = role == kCells;
  const CodeTable& table = in_capsule<CodeTable>(capsule);
  const Cells cells(source);
  const Buffer buffer(out_object, Buffer::kWritable);
  require(buffer.count<int64_t>() == cells.rows, "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  int missing = 0, left = 0;
  if (cells.corrupt_row < 0) {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kCopiedBytes / 4);
    struct {
      TextKey key;
      uint64_t hash;
      int64_t row;
    } waiting[kBlock];
    for (int64_t row = 0; row < cells.rows;) {
      int count = 0;
      for (; row < cells.rows && count < kBlock; ++row) {
        Cell cell = cells[row];
        const char* first =
            are_cells ? std::find_if_not(cell.begin, cell.end, is_space) : cell.begin;
        if (first == cell.end) {
          out[row] = kMissingCode, missing = 1;
        } else if ((are_cells && (*first | 32) == '{') ||
                   (role != kLabels && !as_label(cell))) {  // either bracket
          out[row] = kUndecided, left = 1;
        } else if (table.texts.empty()) {
          out[row] = table.code(kUnknownLabel, cell.begin, size_t(cell.end - cell.begin));
        } else {
          auto& next = waiting[count++];
          next.key = TextKey(cell.begin, cell.end, cell.limit);
          next.hash = next.key.hash(), next.row = row;
          table.texts.prefetch(next.hash);
        }
      }
      for (int i = 0; i < count; ++i) {
        const auto& [key, hash, place] = waiting[i];
        out[place] = table.code(table.texts.find(key, hash), key.text, key.size);
      }
    }
  }
  return Py_BuildValue("Lii", (long long)cells.corrupt_row, missing, left);
}

PyObject* code_integers(PyObject* args) {
  constexpr int64_t kAhead = 32;
  PyObject *capsule, *keys_object, *out_object;
  checked(PyArg_ParseTuple(args, "OOO", &capsule, &keys_object, &out_object));
  const CodeTable& table = in_capsule<CodeTable>(capsule);
  const Buffer keys(keys_object), buffer(out_object, Buffer::kWritable);
  require(keys.bytes() == buffer.bytes(), "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  const int64_t count = buffer.count<int64_t>();
  {
    const WithoutGil unlocked(keys.bytes() > WithoutGil::kCopiedBytes / 4);
    for (int64_t i = 0; i < count; ++i) {
      table.integers.prefetch(load<int64_t>(keys.data(), std::min(i + kAhead, count - 1)));
      const int64_t key = load<int64_t>(keys.data(), i), position = table.integers.find(key);
      char text[24], *end = text;
      if (position < 0 && table.buckets > 1) end = std::to_chars(text, text + sizeof text, key).ptr;
      out[i] = table.code(position, text, size_t(end - text));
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
    const char* end = cell.end;
    if (!as_label(cell) || cell.end != end) {
      checked(PyList_Append(rows.get(), Object(PyLong_FromLongLong(row)).get()) == 0);
    }
  }
  return rows.release();
}

}  // namespace tabcollate

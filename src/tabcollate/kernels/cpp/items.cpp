// Splits text into items without a vocabulary. reference/label_grammar.py defines it.
#include "label_lists.h"

namespace tabcollate {
namespace {

// A null item is an empty one.
struct Items {
  std::string text;
  std::vector<int64_t> offsets{0};

  void put(const char* begin, const char* end, const char* = nullptr) {
    text.append(begin, end);
    put_null();
  }
  void put_now(const char* begin, const char* end) { put(begin, end); }
  void put_null() { offsets.push_back(int64_t(text.size())); }
  bool knows(const char*, const char*) const { return false; }
  bool tells_none() const { return true; }
};

int split_bare(const Cell& cell, Items& out) {
  const auto put = [&](const char* begin, const char* end) { return out.put(begin, end), true; };
  if (has_rare_space(cell.begin, cell.end)) return kGiveUp;
  if (const char separator = separator_in(cell.begin, cell.end)) {
    return all_pieces(cell.begin, cell.end, separator, put);
  }
  if (std::none_of(cell.begin, cell.end, is_space)) return put(cell.begin, cell.end);
  if (is_space(*cell.begin) || is_space(cell.end[-1])) return kGiveUp;
  if (!all_words(cell.begin, cell.end, is_space, is_integer)) return kGiveUp;
  return all_words(cell.begin, cell.end, is_space, put);
}

}  // namespace

// Fills each row's offset and state, and gives the first corrupt row or -1, and the items' offsets
// and text. The states are 0 for a blank cell, 1 for a list, and 2 for a cell that is left.
PyObject* split_lists(PyObject* args) {
  PyObject *source, *offset_object, *state_object;
  checked(PyArg_ParseTuple(args, "OOO", &source, &offset_object, &state_object));
  const Cells cells(source);
  const Buffer offset_buffer(offset_object, Buffer::kWritable),
      states(state_object, Buffer::kWritable);
  require(offset_buffer.count<int64_t>() == cells.rows + 1 && states.bytes() == cells.rows,
          "sizes differ");
  int64_t* offsets = offset_buffer.aligned<int64_t>();
  Items items;
  if (cells.corrupt_row < 0) {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    ListSplitter<Items> lists(items);
    items.text.reserve(size_t(cells.bytes));
    offsets[0] = 0;
    for (int64_t row = 0; row < cells.rows; ++row) {
      const Cell cell = cells[row];
      const char *begin = cell.begin, *end = cell.end;
      strip(begin, end);
      const int rank = begin == end                ? 0
                       : may_open_list(begin, end) ? lists.split(begin, end, end)
                                                   : split_bare(cell, items);
      if (rank == kGiveUp) {
        items.offsets.resize(size_t(offsets[row]) + 1);
        items.text.resize(size_t(items.offsets.back()));
      }
      states.data()[row] = char(rank == kGiveUp ? 2 : rank);
      offsets[row + 1] = int64_t(items.offsets.size()) - 1;
    }
  }
  const Object item_offsets(PyBytes_FromStringAndSize(
      reinterpret_cast<const char*>(items.offsets.data()), Py_ssize_t(items.offsets.size() * 8)));
  const Object text(PyBytes_FromStringAndSize(items.text.data(), Py_ssize_t(items.text.size())));
  return Py_BuildValue("LOO", (long long)cells.corrupt_row, item_offsets.get(), text.get());
}

}  // namespace tabcollate

// Columns of plain numbers, or of flat lists of them, in a table that Arrow has exported.
#pragma once

#include "arrow_abi.h"
#include "cast.h"
#include "window.h"

namespace tabcollate {

// All record batches of a table, exported once.
struct Export {
  static constexpr const char* kName = "tabcollate.export";
  std::vector<ArrowArray> batches;

  ~Export() {
    for (ArrowArray& batch : batches) batch.release(&batch);
  }
};

// Exporting the schema would cost more than reading the columns, so the caller names the types.
class ArrowColumn {
 public:
  ArrowColumn(const Export& table, int64_t index, int code)
      : table_(table), index_(index), type_(source_type(code % 16)), width_(code / 16 * 4) {
    for (const ArrowArray& batch : table.batches) {
      require(index >= 0 && index < batch.n_children, "no such column");
      const ArrowArray& array = *batch.children[index];
      require(array.n_buffers == 2 && array.n_children == (width_ > 0) && !array.dictionary &&
                  array.length >= batch.offset + batch.length &&
                  (array.buffers[1] || !batch.length),
              "not a plain column");
      const ArrowArray& leaf = width_ ? *array.children[0] : array;
      require(leaf.n_buffers == 2 && !leaf.n_children && (leaf.buffers[1] || !leaf.length),
              "not a plain column");
      rows_ += batch.length;
    }
  }

  int64_t rows() const { return rows_; }
  bool has_bools() const { return type_ == Type::kBits; }

  // Each call goes on where the last one stopped.
  bool read_scalars(int64_t count, Caster& out) {
    if (width_) return false;
    while (count > 0) {
      const ArrowArray& batch = table_.batches[batch_];
      const int64_t taken = std::min(count, batch.length - row_);
      const Numbers values = numbers(*batch.children[index_]);
      out.put(values, batch.offset + row_, taken);
      // Side by side, there are more columns than the processor follows by itself.
      const int64_t ahead = std::min(taken, batch.length - row_ - taken) * values.stride;
      const int64_t next = (values.offset + batch.offset + row_ + taken) * values.stride;
      for (int64_t at = 0; at < ahead; at += 64) TC_PREFETCH(values.data + next + at);
      count -= taken, row_ += taken;
      if (row_ == batch.length) ++batch_, row_ = 0;
    }
    return true;
  }

  // False if offsets are corrupt. A null list is empty, though it may span values.
  bool measure_lists(Lengths& lengths) const {
    if (!width_) return false;
    for (const ArrowArray& batch : table_.batches) {
      const Lists lists = lists_in(batch);
      if (!(width_ == 4 ? measure<int32_t>(lists, lengths) : measure<int64_t>(lists, lengths))) {
        return false;
      }
    }
    return true;
  }

  bool read_lists(Windows& windows, Caster& out) const {
    if (!width_) return false;
    for (const ArrowArray& batch : table_.batches) {
      const Lists lists = lists_in(batch);
      const Numbers items = numbers(*batch.children[index_]->children[0]);
      // If all that the lists span is kept, it is one stretch.
      const auto span = [&](int64_t row) { return load_offset(lists.offsets, row, width_); };
      const bool is_whole =
          lists.rows > 0 && windows.kept(lists.rows) + span(0) == span(lists.rows);
      const int64_t step = is_whole ? lists.rows : 1;
      for (int64_t row = 0; row < lists.rows; row += step) {
        int64_t from = span(row), to = span(row + step);
        if (from < 0 || to < from || to > lists.items || !windows.narrow(from, to, step)) {
          return false;
        }
        out.put(items, from, to - from);
      }
    }
    return true;
  }

 private:
  const Export& table_;
  const int64_t index_;
  const Type type_;
  const int64_t width_;  // of an offset, or 0 for scalars
  int64_t rows_ = 0, row_ = 0;
  size_t batch_ = 0;

  Numbers numbers(const ArrowArray& array) const {
    return {type_, static_cast<const char*>(array.buffers[1]), kTypeBytes[int(type_)],
            array.null_count ? array.buffers[0] : nullptr, array.offset};
  }

  struct Lists {
    const char* offsets;
    const void* validity;
    int64_t first, rows, items;
  };

  Lists lists_in(const ArrowArray& batch) const {
    const ArrowArray& array = *batch.children[index_];
    const int64_t first = array.offset + batch.offset;
    const char* offsets = static_cast<const char*>(array.buffers[1]);
    return {batch.length ? offsets + first * width_ : nullptr,
            array.null_count ? array.buffers[0] : nullptr, first, batch.length,
            array.children[0]->length};
  }

  template <class Offset>
  static bool measure(const Lists& lists, Lengths& result) {
    if (lists.rows == 0) return true;
    Lengths lengths = result;  // a copy, which stays in registers
    int64_t from = load<Offset>(lists.offsets);
    if (from < 0) return false;
    if (!lists.validity && lengths.limit >= lists.items) {  // the usual case, which is vectorised
      return result.put_all<Offset>(lists.offsets, lists.rows) &&
             load<Offset>(lists.offsets, lists.rows) <= lists.items;
    }
    for (int64_t row = 0; row < lists.rows; ++row) {
      const int64_t to = load<Offset>(lists.offsets, row + 1);
      if (to < from) return false;
      const bool null = lists.validity && !bit_is_set(lists.validity, lists.first + row);
      lengths.put(null ? 0 : to - from, null);
      from = to;
    }
    result = lengths;
    return from <= lists.items;
  }
};

}  // namespace tabcollate

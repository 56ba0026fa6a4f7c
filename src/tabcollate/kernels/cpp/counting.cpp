// Tells texts apart and ranks them, for `fit`. reference/counting.py defines both.
#include "cells.h"
#include "items.h"
#include "label_table.h"

namespace tabcollate {
namespace {

// Numbers texts in the order in which it meets them. Unlike TextMap it grows, and keeps the keys
// outside its slots: the common ones come early, and so lie together in the cache.
class Numbering {
 public:
  Items distinct;

  TC_INLINE void prefetch(uint32_t hash) const { TC_PREFETCH(&slots_[hash & mask_]); }

  TC_INLINE int64_t number(const TextKey& key, uint32_t hash) {
    for (size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const Slot slot = slots_[at];
      if (!slot.rank) return add(key, hash, at);
      if (slot.hash == hash && equals(key, slot.rank - 1)) return slot.rank - 1;
    }
  }

 private:
  struct Slot {
    uint32_t hash, rank;  // the number plus 1, so that 0 marks an empty slot
  };
  struct Key {
    uint64_t head, tail, size;
  };
  size_t mask_ = 255;
  std::vector<Slot> slots_ = std::vector<Slot>(mask_ + 1);
  std::vector<Key> keys_;

  TC_INLINE bool equals(const TextKey& key, size_t number) const {
    const Key& known = keys_[number];
    return known.head == key.head && known.tail == key.tail && known.size == key.size &&
           (key.size <= 16 ||
            !std::memcmp(distinct.text() + distinct.offsets[number], key.text, key.size));
  }

  int64_t add(const TextKey& key, uint32_t hash, size_t at) {
    keys_.push_back({key.head, key.tail, key.size});
    distinct.put(key.text, key.text + key.size);
    slots_[at] = {hash, uint32_t(keys_.size())};
    if (2 * keys_.size() > mask_) grow();
    return distinct.count() - 1;
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(4 * slots_.size()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (!slot.rank) continue;
      size_t at = slot.hash & mask_;
      while (slots_[at].rank) at = (at + 1) & mask_;
      slots_[at] = slot;
    }
  }
};

}  // namespace

// Fills each row's place among the distinct texts, and gives those.
PyObject* distinct_texts(PyObject* args) {
  constexpr int kBlock = 32;
  PyObject *source, *out_object;
  checked(PyArg_ParseTuple(args, "OO", &source, &out_object));
  const Cells cells(source);
  const Buffer buffer(out_object, Buffer::kWritable);
  require(buffer.count<int64_t>() == cells.rows && cells.rows < INT32_MAX, "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  Numbering numbering;
  if (cells.corrupt_row < 0) {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    TextKey keys[kBlock];
    uint32_t hashes[kBlock];
    for (int64_t first = 0; first < cells.rows; first += kBlock) {
      const int64_t count = std::min<int64_t>(kBlock, cells.rows - first);
      for (int64_t i = 0; i < count; ++i) {
        const Cell cell = cells[first + i];
        keys[i] = TextKey(cell.begin, cell.end, cell.limit);
        numbering.prefetch(hashes[i] = uint32_t(keys[i].hash()));
      }
      for (int64_t i = 0; i < count; ++i) out[first + i] = numbering.number(keys[i], hashes[i]);
    }
  }
  return numbering.distinct.for_python(cells.corrupt_row);
}

PyObject* rank_texts(PyObject* args) {
  PyObject *source, *count_object, *out_object;
  checked(PyArg_ParseTuple(args, "OOO", &source, &count_object, &out_object));
  const Cells cells(source);
  const Buffer counts(count_object), buffer(out_object, Buffer::kWritable);
  require(cells.corrupt_row < 0, "bad labels");
  require(counts.count<int64_t>() == cells.rows && buffer.bytes() == counts.bytes(),
          "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    const auto text = [&](int64_t row) {
      const Cell cell = cells[row];
      return std::string_view(cell.begin, size_t(cell.end - cell.begin));
    };
    // Most comparisons end at the eight bytes after the prefix that all texts share.
    std::string_view shared = cells.rows ? text(0) : "";
    for (int64_t row = 1; row < cells.rows && !shared.empty(); ++row) {
      const std::string_view own = text(row);
      const auto stop = std::mismatch(shared.begin(), shared.end(), own.begin(), own.end()).first;
      shared = shared.substr(0, size_t(stop - shared.begin()));
    }
    struct Entry {
      int64_t count;
      uint64_t start;
      int64_t row;
    };
    std::vector<Entry> entries(size_t(cells.rows));
    for (int64_t row = 0; row < cells.rows; ++row) {
      const std::string_view own = text(row).substr(shared.size());
      uint64_t start = 0;
      for (size_t i = 0; i < 8; ++i) start = start << 8 | (i < own.size() ? uint8_t(own[i]) : 0);
      entries[size_t(row)] = {load<int64_t>(counts.data(), row), start, row};
    }
    std::sort(entries.begin(), entries.end(), [&](const Entry& a, const Entry& b) {
      if (a.count != b.count) return a.count > b.count;
      return a.start != b.start ? a.start < b.start : text(a.row) < text(b.row);
    });
    for (const Entry& entry : entries) *out++ = entry.row;
  }
  Py_RETURN_NONE;
}

}  // namespace tabcollate

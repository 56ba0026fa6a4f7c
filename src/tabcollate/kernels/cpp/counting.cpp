// Tells texts apart and ranks them, for `fit`. reference/counting.py defines both.
#include <numeric>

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

  // Once the slot has arrived.
  TC_INLINE void prefetch_key(uint32_t hash) const {
    TC_PREFETCH(keys_.data() + std::max<uint32_t>(slots_[hash & mask_].rank, 1) - 1);
  }

  std::vector<int64_t> counts() const {
    std::vector<int64_t> each(keys_.size());
    for (size_t i = 0; i < each.size(); ++i) each[i] = keys_[i].count;
    return each;
  }

  TC_INLINE int64_t number(const TextKey& key, uint32_t hash) {
    for (size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const Slot slot = slots_[at];
      if (!slot.rank) return add(key, hash, at);
      if (slot.hash == hash && equals(key, slot.rank - 1)) {
        ++keys_[slot.rank - 1].count;
        return slot.rank - 1;
      }
    }
  }

 private:
  struct Slot {
    uint32_t hash, rank;  // the number plus 1, so that 0 marks an empty slot
  };
  struct Key {
    uint64_t head, tail;
    uint32_t size, count;
  };
  size_t mask_ = 255;
  std::vector<Slot> slots_ = std::vector<Slot>(mask_ + 1);
  std::vector<Key> keys_;

  TC_INLINE bool equals(const TextKey& key, size_t number) const {
    const Key& known = keys_[number];
    return known.head == key.head && known.tail == key.tail && known.size == uint32_t(key.size) &&
           (key.size <= 16 || std::string_view(key.text, key.size) == text_at(number));
  }

  std::string_view text_at(size_t number) const {
    const int64_t* offsets = &distinct.offsets[number];
    return {distinct.text() + offsets[0], size_t(offsets[1] - offsets[0])};
  }

  TC_NOINLINE int64_t add(const TextKey& key, uint32_t hash, size_t at) {
    keys_.push_back({key.head, key.tail, uint32_t(key.size), 1});
    const uint64_t held[] = {key.head, key.tail};
    const char* text = key.size <= 16 ? reinterpret_cast<const char*>(held) : key.text;
    distinct.put(text, text + key.size, text + std::max<size_t>(key.size, 16));
    slots_[at] = {hash, uint32_t(keys_.size())};
    if (3 * keys_.size() > mask_) grow();
    return distinct.count() - 1;
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(4 * slots_.size()));
    mask_ = slots_.size() - 1;
    keys_.reserve(mask_ / 3 + 1), distinct.offsets.reserve(mask_ / 3 + 2);
    for (const Slot& slot : old) {
      if (!slot.rank) continue;
      size_t at = slot.hash & mask_;
      while (slots_[at].rank) at = (at + 1) & mask_;
      slots_[at] = slot;
    }
  }
};

struct Ranked {
  uint64_t start;  // the first eight bytes after the prefix that all texts share
  uint32_t row;
  uint32_t rarity;  // 16 bits, and 0 for all that are more frequent than those can tell
};

// A stable radix sort by a digit of 16 bits.
template <class Digit>
void sort_by(Digit digit, std::vector<Ranked>& entries, std::vector<Ranked>& spare) {
  std::vector<uint32_t> starts((1 << 16) + 1);
  for (const Ranked& entry : entries) ++starts[digit(entry) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const Ranked& entry : entries) spare[starts[digit(entry)]++] = entry;
  entries.swap(spare);
}

// Comparisons are hard to predict, so digits part many entries into short runs first.
template <class Less>
void sort_ranked(std::vector<Ranked>& entries, Less less) {
  if (entries.size() < 1 << 12) return std::sort(entries.begin(), entries.end(), less);
  std::vector<Ranked> spare(entries.size());
  sort_by([](const Ranked& each) { return each.start >> 32 & 0xFFFF; }, entries, spare);
  sort_by([](const Ranked& each) { return each.start >> 48; }, entries, spare);
  sort_by([](const Ranked& each) { return each.rarity; }, entries, spare);
  for (auto first = entries.begin(), stop = first; first != entries.end(); first = stop) {
    stop = std::find_if(first + 1, entries.end(), [&](const Ranked& each) {
      return each.rarity != first->rarity || (each.rarity && (each.start ^ first->start) >> 32);
    });
    if (stop - first > 1) std::sort(first, stop, less);
  }
}

}  // namespace

// Gives how often each distinct text comes, and those texts. It may fill each row's place too.
PyObject* distinct_texts(PyObject* args) {
  constexpr int kBlock = 64;
  PyObject *source, *out_object;
  checked(PyArg_ParseTuple(args, "OO", &source, &out_object));
  const Cells cells(source);
  const Buffer buffer(out_object, Buffer::kWritable);
  require((!buffer.data() || buffer.count<int64_t>() == cells.rows) && cells.rows < INT32_MAX,
          "sizes differ");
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
      for (int64_t i = 0; i < count; ++i) numbering.prefetch_key(hashes[i]);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t number = numbering.number(keys[i], hashes[i]);
        if (out) out[first + i] = number;
      }
    }
  }
  const Object texts(numbering.distinct.for_python(cells.corrupt_row));
  return PyTuple_Pack(2, as_bytes(numbering.counts()).get(), texts.get());
}

PyObject* rank_texts(PyObject* args) {
  PyObject *source, *count_object, *out_object;
  checked(PyArg_ParseTuple(args, "OOO", &source, &count_object, &out_object));
  const Cells cells(source);
  const Buffer counts(count_object), buffer(out_object, Buffer::kWritable);
  require(cells.corrupt_row < 0 && cells.rows < INT32_MAX, "bad labels");
  require(counts.count<int64_t>() == cells.rows && buffer.bytes() == counts.bytes(),
          "sizes differ");
  int64_t* out = buffer.aligned<int64_t>();
  {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    const auto text = [&](int64_t row) {
      const Cell cell = cells[row];
      return std::string_view(cell.begin, size_t(cell.end - cell.begin));
    };
    std::string_view shared = cells.rows ? text(0) : "";
    for (int64_t row = 1; row < cells.rows && !shared.empty(); ++row) {
      const std::string_view own = text(row);
      const auto stop = std::mismatch(shared.begin(), shared.end(), own.begin(), own.end()).first;
      shared = shared.substr(0, size_t(stop - shared.begin()));
    }
    const auto count = [&](int64_t row) { return load<int64_t>(counts.data(), row); };
    std::vector<Ranked> entries(size_t(cells.rows));
    for (int64_t row = 0; row < cells.rows; ++row) {
      const std::string_view own = text(row).substr(shared.size());
      uint64_t start = 0;
      for (size_t i = 0; i < 8; ++i) start = start << 8 | (i < own.size() ? uint8_t(own[i]) : 0);
      const int64_t rarity = 0xFFFF - std::clamp<int64_t>(count(row), 0, 0xFFFF);
      entries[size_t(row)] = {start, uint32_t(row), uint32_t(rarity)};
    }
    sort_ranked(entries, [&](const Ranked& a, const Ranked& b) {
      if (a.rarity != b.rarity) return a.rarity < b.rarity;
      if (!a.rarity && count(a.row) != count(b.row)) return count(a.row) > count(b.row);
      return a.start != b.start ? a.start < b.start : text(a.row) < text(b.row);
    });
    for (const Ranked& entry : entries) *out++ = entry.row;
  }
  Py_RETURN_NONE;
}

}  // namespace tabcollate

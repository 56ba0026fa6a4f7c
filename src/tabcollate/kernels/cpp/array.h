// The one form in which readers hand a column to the ops. It is close to Arrow's.
#pragma once

#include <string_view>

#include "arena.h"
#include "cast.h"
#include "cells.h"
#include "time_parser.h"
#include "zone.h"

namespace tabcollate {

inline constexpr int kMaxRank = 6;  // deeper columns are left to Python

struct Array {
  enum Kind { kNulls, kNumbers, kTimes, kTexts, kLists };
  // Where text or lists start. The first three are the bytes of an entry of `offsets`.
  enum Index { kSmall = 4, kLarge = 8, kViews = 16, kPointers, kDictionary, kRegular };

  Kind kind = kNulls;
  Index index = kLarge;
  int64_t first = 0, length = 0;  // only the items between them may be read
  Numbers numbers;  // also times and a dictionary's indices; its validity and offset serve all

  const uint8_t* flags = nullptr;  // per number, from the parser
  uint64_t greatest_integer = 0;   // among numbers that Python had as int, but are doubles here
  int64_t tick = 0;                // the nanoseconds that a time counts
  Zone* zone = nullptr;            // of times, unless they have none or are in UTC
  uint8_t time_kinds = 0;          // each `TimeKind` that its times may be of

  const void* offsets = nullptr;
  const Array* items = nullptr;  // of lists, or a dictionary's entries
  int64_t width = 0;             // of regular lists
  bool keeps_width = false;      // even where no list shows it

  const char* text = nullptr;
  int64_t text_size = 0;                 // for views, the number of buffers
  const void* const* buffers = nullptr;  // of views, and then their sizes

  bool is_null(int64_t i) const {
    return numbers.validity && !bit_is_set(numbers.validity, numbers.offset + i);
  }

  // Where list `i` starts. It is not checked.
  TC_INLINE int64_t start(int64_t i) const {
    i += numbers.offset;
    return index == kRegular ? i * width : load_offset(offsets, i, index);
  }

  int rank() const { return kind == kLists ? 1 + items->rank() : 0; }

  // A dictionary's index. It is not checked.
  int64_t entry(int64_t i) const {
    i += numbers.offset;
    switch (numbers.type) {
      case Type::kInt8: return load<int8_t>(numbers.data, i);
      case Type::kUInt8: return load<uint8_t>(numbers.data, i);
      case Type::kInt16: return load<int16_t>(numbers.data, i);
      case Type::kUInt16: return load<uint16_t>(numbers.data, i);
      case Type::kInt32: return load<int32_t>(numbers.data, i);
      case Type::kUInt32: return load<uint32_t>(numbers.data, i);
      default: return load<int64_t>(numbers.data, i);
    }
  }

  // A null is blank. False if the array is corrupt.
  TC_INLINE bool cell(int64_t i, Cell& out) const {
    if (index == kPointers) return out = static_cast<const Cell*>(offsets)[i], true;
    if (is_null(i)) return out = Cell(), true;
    if (index > kLarge) return indirect_cell(i, out);
    i += numbers.offset;
    return stretch(text, text_size, load_offset(offsets, i, index),
                   load_offset(offsets, i + 1, index), out);
  }

  // Of some cells. It is only a guess if the array is corrupt.
  int64_t text_bytes(int64_t first, int64_t count) const {
    if (index <= kLarge) {
      const auto at = [&](int64_t i) { return std::clamp<int64_t>(start(i), 0, text_size); };
      return std::max<int64_t>(at(first + count) - at(first), 0);
    }
    int64_t bytes = 0;
    Cell each;
    for (int64_t i = first; i < first + count && cell(i, each); ++i) bytes += each.end - each.begin;
    return bytes;
  }

 private:
  TC_INLINE static bool stretch(const char* data, int64_t size, int64_t from, int64_t to,
                                Cell& out) {
    if (TC_UNLIKELY(from < 0 || to < from || to > size)) return false;
    return out = {data + from, data + to, data + size, false}, true;
  }

  bool indirect_cell(int64_t i, Cell& out) const {
    if (index == kDictionary) {
      const int64_t place = entry(i);
      return place >= 0 && place < items->length && items->cell(place, out);
    }
    const char* view = static_cast<const char*>(offsets) + 16 * (numbers.offset + i);
    const int64_t size = load<int32_t>(view);
    if (size <= 12) return stretch(view, 16, 4, 4 + size, out);
    const int64_t buffer = load<uint32_t>(view, 2), from = load<int32_t>(view, 3);
    return buffer < text_size &&
           stretch(static_cast<const char*>(buffers[buffer]),
                   load<int64_t>(buffers[text_size], buffer), from, from + size, out);
  }
};

// Some items of an array, and how many come before them in the column.
struct Span {
  const Array* array;
  int64_t first, count, position;

  // Of the number that has this position in the column.
  const char* address_of(int64_t at) const {
    const Numbers& numbers = array->numbers;
    return numbers.data + (numbers.offset + first + at - position) * numbers.stride;
  }
};

// A column is its chunks, none of them empty. It has none if the reader left it to Python.
using Column = Slice<Span>;

inline int64_t length_of(const Column& column) {
  return column.size ? column.back().position + column.back().count : 0;
}

TC_INLINE void append(Column& column, const Array* array, int64_t first, int64_t count) {
  if (!count) return;
  if (column.size && column.back().array == array &&
      column.back().first + column.back().count == first) {
    column.back().count += count;
  } else {
    column.push({array, first, count, length_of(column)});
  }
}

inline Array* lists_of(Arena& arena, const Array* items, const int64_t* offsets, int64_t length) {
  Array* lists = arena.make<Array>();
  lists->kind = Array::kLists, lists->length = length;
  lists->offsets = offsets, lists->items = items;
  return lists;
}

inline Array* regular_lists(Arena& arena, const Array* items, int64_t width, int64_t length) {
  Array* lists = lists_of(arena, items, nullptr, length);
  lists->index = Array::kRegular, lists->width = width, lists->keeps_width = true;
  return lists;
}

// Validity bits for the items `first` to `stop`, which are allocated once one of them is null.
class Validity {
 public:
  Validity(Arena& arena, int64_t first, int64_t stop) : arena_(arena), first_(first), stop_(stop) {}

  void set_null(int64_t i) {
    if (!bytes_) {
      const int64_t size = stop_ / 8 - first_ / 8 + 1;
      std::memset(bytes_ = arena_.allocate<uint8_t>(size), 0xFF, size_t(size));
    }
    bytes_[i / 8 - first_ / 8] &= uint8_t(~(1 << i % 8));
  }

  // Where the bit of item 0 would be, or null.
  const void* bits() const {
    const uintptr_t start = reinterpret_cast<uintptr_t>(bytes_) - uintptr_t(first_ / 8);
    return bytes_ ? reinterpret_cast<const void*>(start) : nullptr;
  }

 private:
  Arena& arena_;
  const int64_t first_, stop_;
  uint8_t* bytes_ = nullptr;
};

// The units of time, as NumPy names them, and their nanoseconds.
inline constexpr std::pair<std::string_view, int64_t> kTicks[] = {
    {"D", 86400000000000}, {"s", 1000000000}, {"ms", 1000000}, {"us", 1000}, {"ns", 1}};

// 0 for any other unit.
inline int64_t tick_of(std::string_view unit) {
  for (const auto& [name, tick] : kTicks) {
    if (unit == name) return tick;
  }
  return 0;
}

inline const char* unit_of(int64_t given) {
  for (const auto& [name, tick] : kTicks) {
    if (tick == given) return name.data();
  }
  return nullptr;
}

}  // namespace tabcollate

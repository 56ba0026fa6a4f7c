// Collects parsed cells as flat values and offsets of a given rank.
#pragma once

#include <algorithm>

#include "number.h"

namespace tabcollate {

inline constexpr int kMaxDepth = 32;

// What does not fit the buffers is counted but not written, so that the caller can try again
// with the right sizes.
template <class T>
struct Writer {
  int rank = 0;
  int precision = std::numeric_limits<T>::digits;
  T* values = nullptr;
  uint8_t* flags = nullptr;  // they mean something only once `flagged`
  int64_t value_room = 0;
  int64_t* offsets[kMaxDepth] = {};
  int64_t offset_room[kMaxDepth] = {};

  int64_t count[kMaxDepth + 1] = {};  // items at each depth; the last are the values
  int64_t lists = 0;
  bool flagged = false;

  void close_list(int depth) {
    ++lists;
    if (depth >= rank) return;
    const int64_t index = ++count[depth];
    if (index < offset_room[depth]) offsets[depth][index] = count[depth + 1];
  }

  TC_INLINE void set(int64_t index, Value<T> item) {
    if (index >= value_room) return;
    values[index] = item.value;
    if (TC_UNLIKELY(item.flag)) {
      if (!flagged) std::fill_n(flags, value_room, 0);
      flags[index] = item.flag;
      flagged = true;
    }
  }

  // A number beside lists is a list of one.
  TC_INLINE void put(int depth, Value<T> item) {
    set(count[rank]++, item);
    for (int level = rank - 1; level >= depth; --level) close_list(level);
  }

  // A missing value beside lists is an empty list.
  void put_missing(int depth) {
    if (depth < rank) close_list(depth);
    else put(depth, missing_value<T>());
  }

  void begin_row() { std::copy_n(count, rank + 1, row_start_); }

  void undo_row() {
    const int64_t written = std::min(count[rank], value_room);
    if (flagged && written > row_start_[rank])
      std::fill(flags + row_start_[rank], flags + written, 0);
    std::copy_n(row_start_, rank + 1, count);
  }

 private:
  int64_t row_start_[kMaxDepth + 1] = {};
};

}  // namespace tabcollate

// A source's rows in one batch, at their rank and cut. No value has been read yet.
#pragma once

#include <atomic>

#include "source.h"

namespace tabcollate {

// One axis of the rows.
struct Level {
  const int64_t* offsets = nullptr;  // null if every list has `width` items
  int64_t width = 0;                 // otherwise the least that they are padded to
  int64_t count = 0, shortest = INT64_MAX, longest = 0;

  TC_INLINE int64_t start(int64_t i) const { return offsets ? offsets[i] : i * width; }
  int64_t length(int64_t i) const { return start(i + 1) - start(i); }
  int64_t items() const { return start(count); }
  int64_t padded() const { return std::max(longest, width); }
  bool is_even() const { return !count || shortest == padded(); }
};

struct Rows {
  const Source* source = nullptr;
  bool is_read = false;  // otherwise it is left to Python
  int64_t count = 0;
  int rank = 0;
  int given_rank = 0;  // how many lists the leaves lay in
  Level levels[kMaxRank];
  Column values;
  const int64_t* lengths = nullptr;      // before the cut, if it is aligned
  int64_t tick = 0;                      // of times that are counted in the unit that they came in
  mutable std::atomic<uint8_t> seen{0};  // the flags to report

  // If there are any, each of its innermost lists has an item of each of these, and no `values`.
  Slice<const Rows*> zipped;

  int64_t size() const { return position(count); }

  // How many values come before a row.
  TC_INLINE int64_t position(int64_t row) const {
    for (int level = 0; level < rank; ++level) row = levels[level].start(row);
    return row;
  }

  // The end of some rows that have at most so many values, or else of one row.
  int64_t block_end(int64_t row, int64_t stop, int64_t most) const {
    const int64_t limit = position(row) + most;
    if (position(stop) <= limit) return stop;
    for (++row; position(row + 1) <= limit;) ++row;
    return row;
  }

  const Span* span_at(int64_t position) const {
    const auto is_before = [](int64_t at, const Span& span) { return at < span.position; };
    return std::upper_bound(values.begin() + 1, values.end(), position, is_before) - 1;
  }
};

}  // namespace tabcollate

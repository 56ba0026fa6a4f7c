// Binary search without branches.
#pragma once

#include "arguments.h"

namespace tabcollate {

template <int kLanes, class Result>
TC_INLINE void search_together(const double* edges, int64_t size, double* values, Result& result) {
  int64_t places[kLanes] = {};
  for (int64_t half; (half = size / 2); size -= half) {
    TC_UNROLL
    for (int k = 0; k < kLanes; ++k) {
      places[k] += half & -int64_t{values[k] >= edges[places[k] + half]};
    }
  }
  TC_UNROLL
  for (int k = 0; k < kLanes; ++k) values[k] = result(values[k], places[k]);
}

// The same place as in `search`, among few edges. No load waits for another.
TC_INLINE int64_t scan(const double* edges, int64_t size, double value) {
  int64_t place = 0;
  for (int64_t i = 1; i < size; ++i) place += value >= edges[i];
  return place;
}

// Replaces each value by `result(value, place)`, with the place of the last edge that is no
// greater, or 0. There is at least one edge. Searches go side by side, so that their loads overlap.
template <class Result>
TC_INLINE void search(const double* edges, int64_t size, double* values, int64_t count,
                      Result result) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) search_together<8>(edges, size, values + i, result);
  for (; i < count; ++i) search_together<1>(edges, size, values + i, result);
}

}  // namespace tabcollate

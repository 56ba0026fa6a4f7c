// Which items of each list are kept: measured in one pass, and followed in the next.
#pragma once

#include <algorithm>

#include "platform.h"

namespace tabcollate {

// Writes the offsets of cut lists, and a rank for each row: 1, or 0 where it is missing.
struct Lengths {
  int64_t* offsets;
  uint8_t* ranks;
  int64_t limit;
  int64_t total = 0;
  bool any_missing = false;

  void put(int64_t length, bool missing) {
    total += std::min(length, limit);
    *++offsets = total;
    *ranks++ = !missing;
    any_missing |= missing;
  }

  // For lists that are all there, and all kept whole. False if their offsets descend.
  template <class Offset>
  bool put_all(const char* __restrict source, int64_t count) {
    int64_t* __restrict out = offsets + 1;
    const uint64_t shift = uint64_t(total) - uint64_t(load<Offset>(source));
    Offset descents = 0;
    for (int64_t i = 0; i < count; ++i) {
      descents |= load<Offset>(source, i + 1) < load<Offset>(source, i);
      out[i] = int64_t(uint64_t(load<Offset>(source, i + 1)) + shift);
    }
    ranks = std::fill_n(ranks, count, 1);
    offsets += count;
    total = *offsets;
    return !descents;
  }
};

struct Windows {
  const int64_t* offsets;  // checked to ascend
  bool last;

  // The items that the next lists keep.
  int64_t kept(int64_t lists) const { return offsets[lists] - offsets[0]; }

  // Narrows the next list to its kept items. False if it has shrunk since it was measured.
  bool narrow(int64_t& from, int64_t& to, int64_t lists = 1) {
    const int64_t count = kept(lists);
    offsets += lists;
    if (count > to - from) return false;
    if (last) from = to - count;
    else to = from + count;
    return true;
  }
};

}  // namespace tabcollate

// The lane of the parser for a few short numbers in square brackets, where vectors don't pay.
#pragma once

#include "cells.h"
#include "writer.h"

namespace tabcollate {

// Reads a number that ends within eight bytes of its sign, with no loop over its digits.
TC_INLINE bool scan_short(const char* p, Number& n) {
  constexpr uint64_t kEach = 0x0101010101010101;
  n.negative = *p == '-';
  n.begin = p += n.negative;
  uint64_t bytes = load<uint64_t>(p) ^ '0' * kEach;
  const uint64_t others = (bytes | ((bytes & 0x7F * kEach) + 0x76 * kEach)) & 0x80 * kEach;
  if (!others) return false;
  const int whole = trailing_zeros(others) / 8;
  int digits = whole;
  if (!(n.integer = p[whole] != '.')) {
    if (!(others & (others - 1))) return false;
    digits = trailing_zeros(others & (others - 1)) / 8 - 1;
    const uint64_t before = (uint64_t{1} << 8 * whole) - 1;
    bytes = (bytes & before) | (bytes >> 8 & ~before);
  }
  if (!digits) return false;
  n.end = p + digits + !n.integer, n.fits = true, n.exponent = whole - digits;
  n.digits = value_of_eight(bytes << 8 * (8 - digits));
  return true;
}

// Writes one row of rank 1. False, with nothing written, for any other cell.
template <class T>
TC_INLINE bool put_short_list(const Cell& cell, Writer<T>& writer) {
  constexpr int64_t kLongest = 40;  // bytes
  const int64_t size = cell.end - cell.begin;
  int64_t count = writer.count[1];
  if (!TC_READS_EIGHT || size < 3 || size > kLongest || cell.limit - cell.end < 10) return false;
  const char *p = cell.begin, *last = cell.end - 1;
  if (*p++ != '[' || *last != ']' || count + size / 2 > writer.value_room) return false;
  for (Number number; scan_short(p, number); p = number.end + 1 + (number.end[1] == ' ')) {
    const Value<T> item = convert<T>(number, writer.precision);
    if (item.flag) break;
    writer.values[count++] = item.value;
    if (number.end == last) return writer.count[1] = count, writer.close_list(0), true;
    if (*number.end != ',') break;
  }
  return false;
}

}  // namespace tabcollate

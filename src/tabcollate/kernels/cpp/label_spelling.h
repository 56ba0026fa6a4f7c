// What the text of a label may stand for. label_spelling.py defines it.
#pragma once

#include <algorithm>

#include "cells.h"
#include "words.h"

namespace tabcollate {

// The bytes of the white space character at `p`, as Python's str knows them, or 0.
TC_INLINE int space_at(const char* p, const char* end) {
  const uint8_t first = uint8_t(*p);
  if (first > ' ' && first < 0xC2) return 0;
  if (first <= ' ') return first >= 0x1C || is_space(*p);
  if (end - p < 2) return 0;
  if (first == 0xC2) return uint8_t(p[1]) == 0x85 || uint8_t(p[1]) == 0xA0 ? 2 : 0;
  if (end - p < 3) return 0;
  const uint32_t three = uint32_t(first << 16 | uint8_t(p[1]) << 8 | uint8_t(p[2]));
  const bool is_wide = (three >= 0xE28080 && three <= 0xE2808A) || three == 0xE19A80 ||
                       three == 0xE280A8 || three == 0xE280A9 || three == 0xE280AF ||
                       three == 0xE2819F || three == 0xE38080;
  return is_wide ? 3 : 0;
}

TC_INLINE const char* after_space(const char* p, const char* end) {
  for (int size; p < end && (size = space_at(p, end));) p += size;
  return p;
}

TC_INLINE const char* before_space(const char* begin, const char* end) {
  while (begin < end && uint8_t(end[-1] - '!') > 0x7F - '!') {
    int size = 1;
    while (size <= 3 && size <= end - begin && space_at(end - size, end) != size) ++size;
    if (size > 3 || size > end - begin) break;
    end -= size;
  }
  return end;
}

// Digits with an optional sign. pandas writes an id beside a blank as 7.0, which counts too.
TC_INLINE bool read_integer(const char* p, const char* end, int64_t& out) {
  if (p == end) return false;
  const bool negative = *p == '-';
  const char* first = p += negative;
  uint64_t digits = 0;
  p = scan_digits(p, end, digits);
  const int64_t count = p - first;
  out = int64_t(negative ? 0 - digits : digits);
  if (p == end) return count > 0 && (count < 19 || (count == 19 && digits >> 63 == 0));
  return count > 0 && count <= 15 && end - p == 2 && p[0] == '.' && p[1] == '0';
}

// Whether an integer that `read_integer` took is written without a leading zero or the sign of -0.
inline bool is_printed(const char* p, const char* end) {
  const char* digits = p + (*p == '-');
  return *digits != '0' || (digits == p && (end - p == 1 || p[1] == '.'));
}

// Where the zeros after the point of a whole number begin, as in "7.00". Otherwise `end`.
inline const char* end_of_whole(const char* begin, const char* end) {
  if (end - begin < 3 || end[-1] != '0') return end;
  const char* first = begin + (*begin == '-');
  const char* point = std::find_if_not(first, end, is_digit);
  const bool is_whole = point > first && end - point > 1 && *point == '.' &&
                        (*first != '0' || point == first + 1) &&
                        std::all_of(point + 1, end, [](char c) { return c == '0'; });
  return is_whole ? point : end;
}

// Whether Python might strip or split the text where ASCII's white space does not.
inline bool has_rare_space(const char* p, const char* end) {
  for (; p < end; ++p) {
    const uint8_t byte = uint8_t(*p), next = p + 1 < end ? uint8_t(p[1]) : 0;
    if (byte >= 0x20 && byte < 0xC2) continue;
    if ((byte >= 0x1C && byte < 0x20) || (byte == 0xC2 && (next == 0x85 || next == 0xA0)) ||
        (byte == 0xE1 && next == 0x9A) || (byte == 0xE2 && (next | 1) == 0x81) ||
        (byte == 0xE3 && next == 0x80) || (byte == 0xEF && next == 0xBB)) {
      return true;
    }
  }
  return false;
}

// Makes text the label that it stands for. False if that is left to the caller.
TC_INLINE bool as_label(Cell& cell) {
  const size_t size = size_t(cell.end - cell.begin);
  if (size < 3) return true;
  // The tests come in an order that ordinary labels fail without a mispredicted branch.
  const char* p = cell.begin;
  if (size == 4 || size == 5) {
    const uint32_t start = load<uint32_t>(p) | 0x20202020;
    const char* word = size == 4 ? "true" : "false";
    if (TC_UNLIKELY(start == load<uint32_t>(word)) && (cell.end[-1] | 32) == 'e') {
      cell = {word, word + size, word + size, false};
      return true;
    }
  }
  if (TC_UNLIKELY((cell.end[-1] == '0') & ((cell.end[-2] == '.') | (cell.end[-2] == '0')))) {
    const char* point = end_of_whole(p, cell.end);
    cell.begin += point != cell.end && p[0] == '-' && p[1] == '0';
    cell.end = point;
  }
  return !(size > 15 && p[4] == '-' && p[7] == '-' && p[13] == ':');
}

// Code points that NFC leaves as they are, beside any others of them.
inline constexpr std::pair<uint32_t, uint32_t> kComposed[] = {
    {0x80, 0x2FF},    {0x388, 0x482},   {0x48A, 0x590},    {0x5D0, 0x5F4},   {0x61B, 0x64A},
    {0x660, 0x66F},   {0x671, 0x6D5},   {0x900, 0x93B},    {0x93D, 0x950},   {0xE01, 0xE37},
    {0xE40, 0xE47},   {0x1E00, 0x1EFF}, {0x2002, 0x20CF},  {0x2100, 0x2125}, {0x2190, 0x2328},
    {0x2460, 0x27FF}, {0x3000, 0x3029}, {0x3041, 0x3096},  {0x309B, 0xA66E}, {0xAC00, 0xD7A3},
    {0xFE0F, 0xFE0F}, {0xFF01, 0xFFEF}, {0x1F000, 0x1FAFF}};

// Whether the text is surely in NFC.
inline bool is_composed(const char* p, const char* end) {
  while ((p = std::find_if(p, end, [](char c) { return c & 0x80; })) < end) {
    const uint8_t lead = uint8_t(*p++);
    const int more = 1 + (lead >= 0xE0) + (lead >= 0xF0);
    if (lead < 0xC2 || end - p < more) return false;
    uint32_t point = lead & 0x3Fu >> more;
    for (int i = 0; i < more; ++i, ++p) {
      if ((*p & 0xC0) != 0x80) return false;
      point = point << 6 | (*p & 0x3F);
    }
    const auto holds = [=](auto range) { return point >= range.first && point <= range.second; };
    if (std::none_of(std::begin(kComposed), std::end(kComposed), holds)) return false;
  }
  return true;
}

inline Cell trimmed(Cell cell) {
  cell.begin = after_space(cell.begin, cell.end);
  cell.end = before_space(cell.begin, cell.end);
  return cell;
}

// Gives text that is not blank its normal form. False if that is left to the caller.
inline bool normalise(Cell& cell) {
  if (const Cell inner = trimmed(cell); inner.begin < inner.end) cell = inner;
  return is_composed(cell.begin, cell.end) && as_label(cell);
}

inline bool says_missing(const Cell& cell) {
  return cell.end - cell.begin <= 6 && classify(cell.begin, cell.end) == Word::kMissing;
}

enum class Spelled { kNoNumber, kInteger, kOtherNumber };

// What trimmed text spells. A bool is 0 or 1.
inline Spelled spelled(Cell cell, int64_t& integer) {
  Number number;
  if (scan_whole(cell.begin, cell.end, cell.limit, number)) {
    const Value<int64_t> read = convert<int64_t>(number, 53);
    integer = read.value;
    return read.flag & ~kRounded ? Spelled::kOtherNumber : Spelled::kInteger;
  }
  as_label(cell);
  const std::string_view word(cell.begin, size_t(cell.end - cell.begin));
  integer = word == "true";
  return is_one_of(word, "true", "false") ? Spelled::kInteger : Spelled::kNoNumber;
}

}  // namespace tabcollate

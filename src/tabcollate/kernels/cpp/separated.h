// Splits text at a given separator. reference/separated.py defines it.
#pragma once

#include <algorithm>
#include <string_view>

#include "cells.h"
#include "items.h"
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

// Items are short, and a loop over their bytes would mispredict the end of each.
TC_INLINE const char* find_byte(const char* p, const char* end, char byte) {
#if TC_HAS_AVX2  // SSE is enough here, and every such processor has it
  for (; end - p >= 16; p += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(p));
    const int found = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)));
    if (found) return p + __builtin_ctz(unsigned(found));
  }
#endif
  return std::find(p, end, byte);
}

inline void put_characters(const char* p, const char* end, const char* limit, Items& out) {
  while (p < end) {
    const char* first = p;
    p = std::find_if(p + 1, end, [](char c) { return (c & 0xC0) != 0x80; });
    out.put(first, p, limit);
  }
}

inline void put_words(const char* p, const char* end, const char* limit, Items& out) {
  while ((p = after_space(p, end)) < end) {
    const char* first = p;
    while (p < end && !space_at(p, end)) ++p;
    out.put(first, p, limit);
  }
}

inline void put_pieces(const char* p, const char* end, const char* limit,
                       std::string_view separator, Items& out) {
  for (;; p += separator.size()) {
    const char* first = p;
    p = separator.size() == 1 ? find_byte(p, end, separator[0])
                              : std::search(p, end, separator.begin(), separator.end());
    first = after_space(first, p);
    out.put(first, before_space(first, p), limit);
    if (p == end) return;
  }
}

// A blank cell has no items.
TC_INLINE void split_cell(const Cell& cell, std::string_view separator, Items& out) {
  const char *p = cell.begin, *end = cell.end;
  if (end - p >= 3 && std::string_view(p, 3) == "\xEF\xBB\xBF") p += 3;
  if (after_space(p, end) == end) return;
  if (separator.empty()) put_characters(p, end, cell.limit, out);
  else if (separator == " ") put_words(p, end, cell.limit, out);
  else put_pieces(p, end, cell.limit, separator, out);
}

}  // namespace tabcollate

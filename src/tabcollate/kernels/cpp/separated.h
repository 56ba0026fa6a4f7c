// Splits text at a given separator. reference/separated.py defines it.
#pragma once

#include <algorithm>
#include <string_view>

#include "cells.h"
#include "items.h"
#include "label_spelling.h"

namespace tabcollate {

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

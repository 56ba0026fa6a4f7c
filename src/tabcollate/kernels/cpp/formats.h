// Rewrites a number or a time that is in a stated format. codecs/formats.py defines it.
#pragma once

#include <algorithm>
#include <string>

#include "arguments.h"
#include "cells.h"
#include "words.h"

namespace tabcollate {

class TextFormat {
 public:
  static constexpr int kRoom = 32;  // for one cell

  bool is_time;

  explicit TextFormat(Arguments given) : is_time(given.name() == "time"), format_(given.bytes()) {
    if (!is_time) thousands_ = given.bytes();
  }

  // The end of what was written from `out` on. Null leaves the cell to Python.
  char* rewrite(const char* p, const char* end, char* out) const {
    return is_time ? time(p, end, out) : number(p, end, out);
  }

 private:
  std::string format_;  // of a number, its decimal mark
  std::string thousands_;

  static int copy_digits(const char*& p, const char* end, char*& out) {
    const char* first = p;
    while (p < end && is_digit(*p)) *out++ = *p++;
    return int(p - first);
  }

  char* number(const char* p, const char* end, char* out) const {
    if (end - p > kRoom) return nullptr;
    if (std::none_of(p, end, [](char c) { return is_digit(c); })) return std::copy(p, end, out);
    if (*p == '-' || *p == '+') *out++ = *p++;
    const bool has_zero_first = *p == '0';
    const int digits = copy_digits(p, end, out);
    while (p < end && !thousands_.empty() && *p == thousands_[0]) {
      if (!digits || digits > 3 || has_zero_first || copy_digits(++p, end, out) != 3)
        return nullptr;
    }
    if (p < end && *p == format_[0]) *out++ = '.', copy_digits(++p, end, out);
    return p == end ? out : nullptr;
  }

  // ISO 8601, whose parser then judges the parts.
  char* time(const char* p, const char* end, char* out) const {
    std::copy_n("1900-01-01T00:00:00.000000", 26, out);
    int length = 10;
    const char* const first = p;
    for (const char* f = format_.c_str(); f < format_.c_str() + format_.size(); ++f) {
      if (*f != '%') {
        if (p == end || *p++ != *f) return nullptr;
        continue;
      }
      const char part = *++f;
      const size_t index = std::string_view("YymdHMSf").find(part);
      if (index == std::string_view::npos) return nullptr;
      constexpr int kEnds[] = {4, 4, 7, 10, 13, 16, 19, 26}, kWidths[] = {4, 2, 2, 2, 2, 2, 2, 6};
      const int width = kWidths[index];
      int count = 0;
      while (count < width && p + count < end && is_digit(p[count])) ++count;
      if (count < (index < 2 ? width : 1)) return nullptr;
      // Digits alone may have lost their leading zeros.
      if (count < width && count < end - first && part != 'f' &&
          std::all_of(first, end, [](char c) { return is_digit(c); }))
        return nullptr;
      std::copy_n(p, count, out + kEnds[index] - (part == 'f' ? width : count));
      if (part == 'y') std::copy_n((p[0] - '0') * 10 + p[1] - '0' < 69 ? "20" : "19", 2, out);
      if (index > 3) length = std::max({length, 19, kEnds[index]});
      p += count;
    }
    return p == end ? out + length : nullptr;
  }
};

}  // namespace tabcollate

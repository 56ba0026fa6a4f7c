// One decimal number, converted as Python's int() or float() and then a NumPy cast would.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>

#include "platform.h"

namespace tabcollate {

// As in contract.py.
enum Flag : uint8_t {
  kMissing = 1,
  kInexact = 2,
  kOverflow = 4,
  kFraction = 8,
  kRange = 16,
  kRounded = 128
};

template <class T>
struct Value {
  T value;
  uint8_t flag;
};

struct Number {
  const char* begin;  // after the sign
  const char* end;
  uint64_t digits;   // valid if `fits`
  int64_t exponent;  // of ten
  bool fits, negative, integer;
};

inline constexpr double kPowersOfTen[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

// Wider than the error of a few double operations, and far narrower than a float's spacing.
inline constexpr double kMargin = 0x1p-49;

TC_INLINE bool is_digit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

#if !defined(__BYTE_ORDER__) || __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define TC_READS_EIGHT 1
#else
#define TC_READS_EIGHT 0
#endif

// From a digit's value in each byte, the first in the lowest.
TC_INLINE uint64_t value_of_eight(uint64_t eight) {
  eight = (eight * 10 + (eight >> 8)) & 0x00FF00FF00FF00FF;
  eight = (eight * 100 + (eight >> 16)) & 0x0000FFFF0000FFFF;
  return (eight * 10000 + (eight >> 32)) & 0xFFFFFFFF;
}

// The value of the first `count` of eight bytes, from 1 to all. False unless they are digits.
TC_INLINE bool read_digits(const char* p, int64_t count, uint64_t& value) {
  uint64_t eight = (load<uint64_t>(p) ^ 0x3030303030303030) << 8 * (8 - count);
  if ((eight | (eight + 0x0606060606060606)) & 0xF0F0F0F0F0F0F0F0) return false;
  value = value_of_eight(eight);
  return true;
}

TC_INLINE const char* scan_digits(const char* p, const char* end, uint64_t& digits) {
  for (uint64_t eight; TC_READS_EIGHT && end - p >= 8 && read_digits(p, 8, eight); p += 8) {
    digits = digits * 100000000 + eight;
  }
  for (; p < end && is_digit(*p); ++p) digits = digits * 10 + uint64_t(*p - '0');
  return p;
}

// Reads the longest number at p, which is before `end`. False if there is none.
TC_INLINE bool scan_number(const char* p, const char* end, Number& n) {
  n.negative = *p == '-';
  p += n.negative | (*p == '+');
  n.begin = p;
  n.digits = 0;
  n.exponent = 0;
  n.integer = true;
  p = scan_digits(p, end, n.digits);
  int64_t count = p - n.begin;
  if (p < end && *p == '.') {
    const char* fraction = p + 1;
    p = scan_digits(fraction, end, n.digits);
    n.exponent = fraction - p;
    count += p - fraction;
    n.integer = false;
  }
  if (count == 0) return false;
  n.fits = count <= 19;
  if (end - p >= 2 && (*p | 32) == 'e') {
    const char* q = p + 1 + (p[1] == '-' || p[1] == '+');
    if (q < end && is_digit(*q)) {
      int64_t written = 0;
      for (; q < end && is_digit(*q); ++q) {
        if (written < (int64_t{1} << 50)) written = written * 10 + (*q - '0');
      }
      n.exponent += p[1] == '-' ? -written : written;
      n.integer = false;
      p = q;
    }
  }
  n.end = p;
  return true;
}

// Whether the text is one number and nothing else. Memory may be read up to `limit`.
TC_INLINE bool scan_whole(const char* p, const char* end, const char* limit, Number& n) {
  if (p == end) return false;
  if (TC_READS_EIGHT && end - p <= 8 && limit - p >= 8 && read_digits(p, end - p, n.digits)) {
    n = {p, end, n.digits, 0, true, false, true};
    return true;
  }
  return scan_number(p, end, n) && n.end == end;
}

// The correctly rounded magnitude, by the standard library.
TC_NOINLINE inline double exact_magnitude(const Number& n) {
#if defined(__cpp_lib_to_chars)  // floating-point from_chars is missing on most macOS targets
  double value;
  if (std::from_chars(n.begin, n.end, value).ec == std::errc{}) return value;
#endif
  std::string text;  // without a decimal point, so that the locale has no say
  for (const char* p = n.begin; p < n.end && (*p | 32) != 'e'; ++p) {
    if (*p != '.') text += *p;
  }
  text += 'e' + std::to_string(n.exponent);
  return std::strtod(text.c_str(), nullptr);
}

template <class T>
TC_INLINE T magnitude(const Number& n) {
  if (n.fits && n.exponent >= -22 && n.exponent <= 22) {
    const double digits = static_cast<double>(n.digits);
    const double near =
        n.exponent < 0 ? digits / kPowersOfTen[-n.exponent] : digits * kPowersOfTen[n.exponent];
    // Both operands are exact, so the one operation rounds correctly.
    if (n.digits <= uint64_t{1} << 53) return static_cast<T>(near);
    if constexpr (std::is_same_v<T, float>) {
      const float low = static_cast<float>(near * (1 - kMargin));
      if (low == static_cast<float>(near * (1 + kMargin))) return low;
    }
  }
  return static_cast<T>(exact_magnitude(n));
}

// An integer's magnitude. False if it takes over 64 bits.
TC_INLINE bool integer_magnitude(const Number& n, uint64_t& out) {
  out = n.digits;
  return n.fits || std::from_chars(n.begin, n.end, out).ec == std::errc{};
}

// Whether a float with this many significant bits holds the integer.
TC_INLINE bool holds(uint64_t integer, int precision) {
  return integer == 0 || (integer >> precision) < (integer & (0 - integer));
}

TC_NOINLINE inline bool holds_vast(const Number& n, int precision) {
  const double value = exact_magnitude(n);
  int exponent;
  const double scaled = std::ldexp(std::frexp(value, &exponent), precision);
  char printed[320];
  std::snprintf(printed, sizeof printed, "%.0f", value);
  const std::string_view written(n.begin, size_t(n.end - n.begin));
  return scaled == std::trunc(scaled) && written.substr(written.find_first_not_of('0')) == printed;
}

template <class T>
TC_INLINE Value<T> as_integer(const Number& n, uint64_t magnitude, uint8_t flag) {
  using Limits = std::numeric_limits<T>;
  const uint64_t most = n.negative ? 0 - uint64_t(Limits::min()) : uint64_t(Limits::max());
  if (magnitude > most) return {0, kRange};
  return {static_cast<T>(n.negative ? 0 - magnitude : magnitude), flag};
}

// Digits with a point, too many for a double. The part before the point is taken exactly.
template <class T>
TC_NOINLINE Value<T> long_decimal(const Number& n) {
  uint64_t whole;
  const auto [point, error] = std::from_chars(n.begin, n.end, whole);
  if (error != std::errc{}) return {0, kRange};
  const std::string_view fraction(point, size_t(n.end - point));
  return as_integer<T>(n, whole, fraction.find_first_not_of(".0") == fraction.npos ? 0 : kFraction);
}

template <class T>
TC_INLINE Value<T> convert(const Number& n, int precision) {
  using Limits = std::numeric_limits<T>;
  uint64_t integer;
  if constexpr (std::is_floating_point_v<T>) {
    const T value = magnitude<T>(n);
    uint8_t flag = 0;
    if (TC_UNLIKELY(value > Limits::max())) {
      flag = kOverflow;
    } else if (n.integer) {
      if (value == 0) return {0, 0};  // the integer -0 has no sign
      const bool exact =
          integer_magnitude(n, integer) ? holds(integer, precision) : holds_vast(n, precision);
      flag = exact ? 0 : kInexact;
    }
    return {value * T(1 - 2 * n.negative), flag};
  } else if (n.integer) {
    return integer_magnitude(n, integer) ? as_integer<T>(n, integer, 0) : Value<T>{0, kRange};
  } else {
    const double size = magnitude<double>(n), value = size * (1 - 2 * n.negative);
    const std::string_view written(n.begin, size_t(n.end - n.begin));
    if (TC_UNLIKELY(size >= 0x1p52) && written.find_first_of("eE") == written.npos) {
      return long_decimal<T>(n);
    }
    const double whole = std::trunc(value);
    // The greatest T rounds up to a power of two, which is itself out of range.
    if (!(whole >= double(Limits::min()) && whole < double(Limits::max()))) return {0, kRange};
    if (size >= 0x1p53) return {static_cast<T>(whole), kRounded};
    return {static_cast<T>(whole), whole == value ? uint8_t{0} : uint8_t{kFraction}};
  }
}

template <class T>
Value<T> missing_value() {
  if constexpr (std::is_floating_point_v<T>) return {std::numeric_limits<T>::quiet_NaN(), 0};
  else return {0, kMissing};
}

template <class T>
Value<T> infinite_value(bool negative) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  if constexpr (std::is_floating_point_v<T>) return {negative ? -infinity : infinity, 0};
  else return {0, kRange};
}

}  // namespace tabcollate

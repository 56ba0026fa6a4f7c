// Reads the common forms of ISO 8601. iso_times.py defines it, and knows the rarer ones.
#pragma once

#include <array>

#include "number.h"

namespace tabcollate {

// As in codecs/time_kinds.py.
enum TimeKind : uint8_t { kCount = 1, kDuration = 2, kNaive = 4, kUtc = 8, kZoned = 16 };

class TimeParser {
 public:
  int64_t microseconds = 0, nanoseconds = 0;  // the second is below 1,000
  int64_t offset = 0;                         // the seconds that the text is ahead of UTC
  bool has_clock = false;
  TimeKind kind = kNaive;

  TimeParser(const char* begin, const char* end) : p_(begin), end_(end) {}

  TC_INLINE bool parse() {
    int century;
    Triple date, clock;
    if (!number(2, 99, century) || !read_triple('-', date)) return false;
    const int year = century * 100 + date[0], month = date[1], day = date[2];
    if (!year || !month || month > 12 || !day || (day > 28 && day > days_in(year, month)))
      return false;
    int64_t seconds = days_since_epoch(year, month, day) * 86400, fraction = 0;
    if ((has_clock = p_ < end_)) {
      if (!take('T') && !take(' ')) return false;
      if (read_triple(':', clock)) {
        if (clock[0] > 23 || clock[1] > 59 || clock[2] > 59 || !read_fraction(fraction))
          return false;
      } else if (!(number(2, 23, clock[0]) && take(':') && number(2, 59, clock[1]))) {
        return false;
      }
      seconds += clock[0] * 3600 + clock[1] * 60 + clock[2];
      if (!read_zone(seconds)) return false;
    }
    microseconds = seconds * 1000000 + fraction / 1000, nanoseconds = fraction % 1000;
    return p_ == end_;
  }

 private:
  using Triple = std::array<int, 3>;

  const char *p_, *end_;

  // Such as 10:15:00, all eight bytes at once. If it is not there, the numbers are 0.
  TC_INLINE bool read_triple(char mark, Triple& numbers) {
    constexpr uint64_t kDigits = 0x0101000101000101, kMarks = 0x0000010000010000;
    numbers = {};
    if (end_ - p_ < 8) return false;
    uint64_t eight = load<uint64_t>(p_);
    for (int i = 0; !TC_READS_EIGHT && i < 8; ++i) eight = eight << 8 | uint8_t(p_[7 - i]);
    eight ^= '0' * kDigits + uint64_t(mark) * kMarks;
    if ((eight | (eight + 6 * kDigits + 15 * kMarks)) & 0xF0F0F0F0F0F0F0F0) return false;
    eight = eight * 10 + (eight >> 8);
    numbers = {uint8_t(eight), uint8_t(eight >> 24), uint8_t(eight >> 48)};
    return p_ += 8, true;
  }

  TC_INLINE bool take(char c) {
    const bool found = p_ < end_ && *p_ == c;
    p_ += found;
    return found;
  }

  TC_INLINE bool number(int digits, int greatest, int& out) {
    if (end_ - p_ < digits) return false;
    bool sound = true;
    for (out = 0; digits > 0; --digits, ++p_) {
      sound &= is_digit(*p_);
      out = out * 10 + (*p_ - '0');
    }
    return sound && out <= greatest;
  }

  // In nanoseconds.
  TC_INLINE bool read_fraction(int64_t& fraction) {
    if (!take('.')) return true;
    int digits = 0;
    for (; digits < 9 && p_ < end_ && is_digit(*p_); ++digits)
      fraction = fraction * 10 + (*p_++ - '0');
    fraction *= int64_t(kPowersOfTen[9 - digits]);
    return digits > 0;
  }

  TC_INLINE bool read_zone(int64_t& seconds) {
    if (p_ == end_) return true;
    kind = kUtc;
    if (take('Z')) return true;
    if (take(' ') && take('U')) return take('T') && take('C');
    const int sign = take('+') ? 1 : take('-') ? -1 : 0;
    int hours, minutes = 0;
    if (!sign || !number(2, 23, hours)) return false;
    if ((take(':') || p_ < end_) && !number(2, 59, minutes)) return false;
    seconds -= offset = sign * (hours * 3600 + minutes * 60);
    if (offset) kind = kZoned;
    return true;
  }

  static bool is_leap(int year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

  static constexpr int kDaysBefore[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};

  static int days_in(int year, int month) {
    return kDaysBefore[month] - kDaysBefore[month - 1] + (month == 2 && is_leap(year));
  }

  static int64_t days_since_epoch(int year, int month, int day) {
    constexpr int kEpoch = 719163;                        // counting the first day of year 1 as 1
    const unsigned past = unsigned(year - (month <= 2));  // the years whose leap day has gone by
    const int leap_days = int(past / 4 - past / 100 + past / 400);
    return (year - 1) * 365 + leap_days + kDaysBefore[month - 1] + day - kEpoch;
  }
};

}  // namespace tabcollate

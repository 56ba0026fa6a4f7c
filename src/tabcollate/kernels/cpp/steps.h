// The steps of `transform`, on a block of doubles. The classes of these names in codecs/ define
// them.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "search.h"

namespace tabcollate {

class Step {
 public:
  int64_t width = 0;   // how many columns it has statistics for, or 0 if it treats all alike
  int64_t spread = 1;  // how many values it makes of each, for which the block has room

  virtual ~Step() = default;
  // Value `i` is in column `(first + i) % width`. NaN is missing, and stays so.
  virtual void apply(double* values, int64_t count, int64_t first) const = 0;
};

class Log1p final : public Step {
 public:
  void apply(double* values, int64_t count, int64_t) const override {
    vectorised<loop>(values, count);
  }

 private:
  static constexpr int64_t kBlock = 64;

  // 1 + |x| as 2^k (1 + f), with f near 0, and s = f / (2 + f).
  struct Reduced {
    double k[kBlock], f[kBlock], s[kBlock];

    TC_INLINE void set(int64_t i, double size) {
      constexpr uint64_t kRootOfHalf = 0x3FE6A09E667F3BCD, kExponent = 0x7FF0000000000000;
      const uint64_t exponent = (bit_cast<uint64_t>(1 + size) - kRootOfHalf) & kExponent;
      const double factor = bit_cast<double>(bit_cast<uint64_t>(1.0) - exponent);
      k[i] = bit_cast<double>(exponent >> 52 | bit_cast<uint64_t>(0x1p52)) - 0x1p52;
      f[i] = size * factor + (factor - 1);  // which is exact
      s[i] = f[i] / (2 + f[i]);
    }

    // k ln 2 + 2 atanh(s), within 2 ulp. The series is a Chebyshev fit.
    TC_INLINE double logarithm(int64_t i) const {
      constexpr double kLn2High = 0x1.62E42FEEp-1, kLn2Low = 0x1.A39EF35793C76p-33;
      constexpr double c[] = {0x1.5555555555558p-1, 0x1.99999999952D7p-2, 0x1.2492492DF281Ap-2,
                              0x1.C71C62E3F11E6p-3, 0x1.7462B51CB66B1p-3, 0x1.39FE51A7C18F9p-3,
                              0x1.2B5900DE53B32p-3};
      const double z = s[i] * s[i], w = z * z;
      const double series =
          z * (c[0] + w * (c[2] + w * (c[4] + w * c[6]))) + w * (c[1] + w * (c[3] + w * c[5]));
      return k[i] * kLn2High + (f[i] - (s[i] * (f[i] - series) - k[i] * kLn2Low));
    }
  };

  // Two short loops are quicker than one, whose rounds the processor could not overlap.
  TC_INLINE static void loop(double* all, int64_t count) {
    constexpr double kVast = 0x1p1000;  // near here 2^-k is no normal number
    for (int64_t first = 0; first < count; first += kBlock) {
      const int64_t size = std::min(count - first, kBlock);
      double* values = all + first;
      Reduced block;
      uint64_t has_vast = 0;
      for (int64_t i = 0; i < size; ++i) {
        block.set(i, std::fabs(values[i]));
        has_vast |= std::fabs(values[i]) >= kVast;
      }
      for (int64_t i = 0; has_vast && i < size; ++i) {
        if (std::isinf(values[i])) block.set(i, 0), block.k[i] = HUGE_VAL;
        else if (std::fabs(values[i]) >= kVast)
          block.set(i, std::fabs(values[i]) * 0x1p-64), block.k[i] += 64;
      }
      for (int64_t i = 0; i < size; ++i) values[i] = std::copysign(block.logarithm(i), values[i]);
    }
  }
};

// A step with two numbers for each column.
template <double (*of)(double, double, double)>
class PairStep final : public Step {
 public:
  explicit PairStep(Arguments& given) {
    width = given.integer(), a_ = given.doubles(), b_ = given.doubles();
    const size_t size = size_t(std::max<int64_t>(width, 1));
    require(width >= 0 && a_.size() == size && b_.size() == size, "statistics differ in length");
  }

  void apply(double* values, int64_t count, int64_t first) const override {
    if (width <= 1) return vectorised<alike>(values, count, a_[0], b_[0]);
    for (int64_t done = 0, size; done < count; done += size) {
      const size_t at = size_t((first + done) % width);
      size = std::min(width - int64_t(at), count - done);
      const double *a = &a_[at], *b = &b_[at];
      for (int64_t i = 0; i < size; ++i) values[done + i] = of(values[done + i], a[i], b[i]);
    }
  }

 private:
  std::vector<double> a_, b_;

  TC_INLINE static void alike(double* values, int64_t count, double a, double b) {
    for (int64_t i = 0; i < count; ++i) values[i] = of(values[i], a, b);
  }
};

TC_INLINE double scaled(double value, double origin, double unit) {
  return (value - origin) / unit;
}

TC_INLINE double clipped(double value, double least, double most) {
  value = value < least ? least : value;
  return value > most ? most : value;
}

// A step with a table for each column.
class TableStep : public Step {
 public:
  explicit TableStep(Arguments& given) {
    width = given.integer();
    for (Arguments each = given.tuple(); !each.empty();) {
      require(!tables_.emplace_back(each.doubles()).empty(), "a table is empty");
    }
    require(width >= 0 && int64_t(tables_.size()) == std::max<int64_t>(width, 1), "a table lacks");
  }

  void apply(double* values, int64_t count, int64_t first) const override {
    if (width <= 1) return look_up(tables_[0], values, count);
    double column[Caster::kBlock];
    for (int64_t start = 0; start < std::min(width, count); ++start) {
      int64_t size = 0;
      for (int64_t i = start; i < count; i += width) column[size++] = values[i];
      look_up(tables_[size_t((first + start) % width)], column, size);
      while (size--) values[start + size * width] = column[size];
    }
  }

 protected:
  std::vector<std::vector<double>> tables_;

  virtual void look_up(const std::vector<double>& table, double* values, int64_t count) const = 0;
};

class Bucketize final : public TableStep {
 public:
  using TableStep::TableStep;

 private:
  void look_up(const std::vector<double>& edges, double* values, int64_t count) const override {
    search(edges.data(), int64_t(edges.size()), values, count, [&](double value, int64_t place) {
      return value == value ? double(2 + place + (edges[size_t(place)] <= value)) : value;
    });
  }
};

class Quantile final : public TableStep {
 public:
  explicit Quantile(Arguments& given) : TableStep(given), is_normal_(given.flag()) {
    for (std::vector<double>& table : tables_) {
      require(table.size() % 4 == 0, "a table has its knots, and then three numbers for each");
      std::vector<double> head{double(table.size() / 4)};
      for (size_t i = 0; i < table.size() / 4; i += kStride) head.push_back(table[i]);
      table.insert(table.begin(), head.begin(), head.end());
    }
  }

  void apply(double* values, int64_t count, int64_t first) const override {
    TableStep::apply(values, count, first);
    if (is_normal_) to_normal(values, count);
  }

 private:
  static constexpr int64_t kStride = 32;  // of the knots in the index

  const bool is_normal_;

  void look_up(const std::vector<double>& table, double* values, int64_t count) const override {
    const int64_t size = int64_t(table[0]), strides = (size + kStride - 1) / kStride;
    const double *index = &table[1], *knots = index + strides, *segments = knots + size;
    const auto rank = [&](double value, int64_t i) {
      if (TC_UNLIKELY(!i && value < knots[0])) return 0.0;
      if (TC_UNLIKELY(i == size - 1 && value > knots[i])) return 1.0;
      const double at = segments[3 * i], after = segments[3 * i + 1], slope = segments[3 * i + 2];
      const double ranks[] = {after + (value - knots[i]) * slope, at};
      return ranks[value == knots[i]];  // a branch would be mispredicted among ties
    };
    if (count > 1) return search(knots, size, values, count, rank);
    // A request finds the table outside the cache, so it looks at the index first.
    const int64_t first = kStride * vectorised<scan>(index, strides, *values);
    const int64_t few = std::min(kStride, size - first);
    *values = rank(*values, first + vectorised<scan>(knots + first, few, *values));
  }

  // With w = -log(4 p (1 - p)), the result is (2 p - 1) times a smooth function of sqrt(w + 4).
  static void to_normal(double* values, int64_t count) {
    double w[Caster::kBlock];
    vectorised<odds>(values, w, count);
    Log1p().apply(w, count, 0);
    for (int64_t i = 0; i < count; ++i) w[i] = std::sqrt(w[i] + 4);
    vectorised<series>(values, w, count);
  }

  TC_INLINE static void odds(double* values, double* w, int64_t count) {
    for (int64_t i = 0; i < count; ++i) values[i] = clipped(values[i], 1e-7, 1 - 1e-7);
    for (int64_t i = 0; i < count; ++i) {
      const double p = values[i];
      w[i] = (2 * p - 1) * (2 * p - 1) / (4 * p * (1 - p));
    }
  }

  // A Chebyshev fit, within 1e-11.
  TC_INLINE static void series(double* values, const double* roots, int64_t count) {
    constexpr double c[] = {3.238468424547265,      2.0807004039922377,     -0.12727841085797129,
                            -0.04223263854548712,   0.12039494306553651,    -0.10250632765958982,
                            0.026370538511713452,   0.03696706063993934,    -0.04540232483407418,
                            0.014479467742527655,   0.014405860524808155,   -0.018945734796678455,
                            0.006589501052379395,   0.005680239109096873,   -0.008767040568272932,
                            0.002974878815924361,   0.004032288051045423,   -0.003908346884903343,
                            -0.0007949946496713291, 0.0019549321926509346,  -3.201087626318136e-05,
                            -0.0005224506991604964, 3.0549243092536926e-05, 6.170198321342468e-05};
    for (int64_t i = 0; i < count; ++i) {
      const double t = (roots[i] - 3.165063509461097) * 0.8583223076504667, square = t * t;
      double sum = 0;
      TC_UNROLL
      for (int k = 20; k >= 0; k -= 4) {
        sum =
            sum * (square * square) + ((c[k] + c[k + 1] * t) + square * (c[k + 2] + c[k + 3] * t));
      }
      values[i] = (2 * values[i] - 1) * sum;
    }
    for (int64_t i = 0; i < count; ++i) values[i] = clipped(values[i], -5.19933758, 5.19933758);
  }
};

// Takes the whole seconds that a clock shows, from 1970 on.
class TimePart final : public Step {
 public:
  explicit TimePart(Arguments& given) {
    constexpr decltype(loop_) kLoops[] = {loop<kYear>,    loop<kMonth>,    loop<kDay>,
                                          loop<kWeekday>, loop<kHour>,     loop<kMinute>,
                                          loop<kSecond>,  loop<kDayOfYear>};
    const int64_t part = given.integer();
    require(part >= 0 && part <= kDayOfYear, "unknown part");
    loop_ = kLoops[part];
  }

  void apply(double* values, int64_t count, int64_t) const override { loop_(values, count); }

 private:
  enum Part { kYear, kMonth, kDay, kWeekday, kHour, kMinute, kSecond, kDayOfYear };
  void (*loop_)(double*, int64_t);

  template <Part kPart>
  static void loop(double* values, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      values[i] = std::fabs(values[i]) < 0x1p52 ? double(of<kPart>(int64_t(values[i]))) : NAN;
    }
  }

  // The calendar repeats after 400 years, which are whole weeks. Years start in March here, so that
  // a leap day comes last, and are counted from so long ago that nothing is negative.
  template <Part kPart>
  TC_INLINE static int64_t of(int64_t time) {
    constexpr uint64_t kCycle = 146097, kCycles = 1 << 20, kDaysTo1970 = 719468;
    const uint64_t seconds = uint64_t(time) + (kCycles * kCycle + kDaysTo1970) * 86400;
    if (kPart == kSecond) return int64_t(seconds % 60);
    if (kPart == kMinute) return int64_t(seconds / 60 % 60);
    if (kPart == kHour) return int64_t(seconds / 3600 % 24);
    const uint64_t days = seconds / 86400;
    if (kPart == kWeekday) return int64_t((days + 2) % 7);
    const uint64_t century = (4 * days + 3) / kCycle;
    const uint32_t quarters = uint32_t((4 * days + 3) % kCycle) | 3;
    const uint32_t year = quarters / 1461, day = quarters % 1461 / 4, month = (5 * day + 2) / 153;
    const uint32_t is_next = month >= 10;
    if (kPart == kYear) return int64_t(100 * century + year + is_next - 400 * kCycles);
    if (kPart == kMonth) return month + 3 - 12 * is_next;
    if (kPart == kDay) return day - (153 * month + 2) / 5 + 1;
    const uint32_t is_leap = (year ? year : century) % 4 == 0;
    return day + 60 + is_leap - is_next * (365 + is_leap);
  }
};

class Cyclic final : public Step {
 public:
  explicit Cyclic(Arguments& given) : period_(given.real()) { spread = 2; }

  void apply(double* values, int64_t count, int64_t) const override {
    vectorised<loop>(values, count, period_);
  }

 private:
  const double period_;

  TC_INLINE static void loop(double* values, int64_t count, double period) {
    double turns[Caster::kBlock];
    for (int64_t i = 0; i < count; ++i) {
      const double turn = (values[i] - std::rint(values[i] / period) * period) / period;
      turns[i] = turn - std::rint(turn);
    }
    for (int64_t i = 0; i < count; ++i) {
      const double size = std::fabs(turns[i]);
      values[2 * i] = sine(std::copysign(std::min(size, 0.5 - size), turns[i]));
      values[2 * i + 1] = sine(0.25 - size);
    }
  }

  // Taylor's series, for at most a quarter of a turn.
  TC_INLINE static double sine(double turn) {
    const double angle = turn * 6.283185307179586, square = angle * angle;
    double sum = 1;
    TC_UNROLL
    for (int k = 20; k > 0; k -= 2) sum = 1 - sum * (square * (1.0 / (k * (k + 1))));
    return angle * sum;
  }
};

inline std::unique_ptr<Step> make_step(Arguments given) {
  const std::string name = given.name();
  if (name == "log1p") return std::make_unique<Log1p>();
  if (name == "scale") return std::make_unique<PairStep<scaled>>(given);
  if (name == "clip") return std::make_unique<PairStep<clipped>>(given);
  if (name == "bucketize") return std::make_unique<Bucketize>(given);
  if (name == "quantile") return std::make_unique<Quantile>(given);
  if (name == "time_part") return std::make_unique<TimePart>(given);
  require(name == "cyclic", "unknown step");
  return std::make_unique<Cyclic>(given);
}

}  // namespace tabcollate

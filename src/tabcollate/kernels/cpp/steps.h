// The steps of `transform`, on a block of doubles. codecs/transforms.py defines them.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "arguments.h"

namespace tabcollate {

// Which statistic each value of a block has: value `i` has that at `base + (first + i) % period`.
struct Place {
  int64_t first = 0, period = 1, base = 0;
};

class Step {
 public:
  virtual ~Step() = default;
  // NaN is missing, and stays so.
  virtual void apply(double* values, int64_t count, Place place) const = 0;
  // How many columns it has statistics for, or 0 if it treats all alike.
  virtual int64_t width() const { return 0; }
};

class Log1p final : public Step {
 public:
  void apply(double* values, int64_t count, Place) const override {
    vectorised<loop>(values, count);
  }

 private:
  // Within 2 ulp. With 1 + |x| = 2^k (1 + f) and s = f / (2 + f), it is k ln 2 + 2 atanh(s).
  TC_INLINE static double of(double value) {
    constexpr uint64_t kOne = 0x3FF0000000000000, kRootOfHalf = 0x3FE6A09E667F3BCD;
    constexpr double kLn2High = 0x1.62E42FEEp-1, kLn2Low = 0x1.A39EF35793C76p-33;
    const double x = std::fabs(value);
    const uint64_t k = (bit_cast<uint64_t>(1 + x) - kRootOfHalf) >> 52;
    // It is 2^-k, in two factors since that may be subnormal.
    const double factor = bit_cast<double>(kOne + (uint64_t{64} << 52) - (k << 52));
    const double f = x * factor * 0x1p-64 + (factor * 0x1p-64 - 1);  // which is exact
    const double s = f / (2 + f), z = s * s, z2 = z * z, z4 = z2 * z2;
    const double low = (2. / 3 + 2. / 5 * z) + z2 * (2. / 7 + 2. / 9 * z);
    const double high = (2. / 11 + 2. / 13 * z) + z2 * (2. / 15 + 2. / 17 * z);
    const double series = z * (low + z4 * (high + z4 * (2. / 19 + 2. / 21 * z)));
    const double power = bit_cast<double>(k | bit_cast<uint64_t>(0x1p52)) - 0x1p52;
    const double result = power * kLn2High + (f - (s * (f - series) - power * kLn2Low));
    // Infinity and NaN stay. As bits, since a choice between doubles is not vectorised.
    const uint64_t bits = bit_cast<uint64_t>(value), kSign = uint64_t{1} << 63;
    const uint64_t is_finite = 0 - (((bits & ~kSign) - bit_cast<uint64_t>(HUGE_VAL)) >> 63);
    return bit_cast<double>((bit_cast<uint64_t>(result) & is_finite) |
                            (bits & (~is_finite | kSign)));
  }

  TC_INLINE static void loop(double* values, int64_t count) {
    for (int64_t i = 0; i < count; ++i) values[i] = of(values[i]);
  }
};

class Standardize final : public Step {
 public:
  explicit Standardize(Arguments& given)
      : width_(given.integer()), means_(given.doubles()), deviations_(given.doubles()) {
    const size_t size = size_t(std::max<int64_t>(width_, 1));
    require(means_.size() == size && deviations_.size() == size, "statistics differ in length");
  }

  int64_t width() const override { return width_; }

  void apply(double* values, int64_t count, Place place) const override {
    const double *means = means_.data(), *deviations = deviations_.data();
    if (width_) means += place.base, deviations += place.base;
    if (!width_ || place.period == 1) return vectorised<alike>(values, count, *means, *deviations);
    for (int64_t done = 0; done < count;) {
      const int64_t at = (place.first + done) % place.period;
      const int64_t size = std::min(place.period - at, count - done);
      for (int64_t i = 0; i < size; ++i, ++done) {
        values[done] = (values[done] - means[at + i]) / deviations[at + i];
      }
    }
  }

 private:
  const int64_t width_;
  const std::vector<double> means_, deviations_;

  TC_INLINE static void alike(double* values, int64_t count, double mean, double deviation) {
    for (int64_t i = 0; i < count; ++i) values[i] = (values[i] - mean) / deviation;
  }
};

// Null if no step has this name.
inline std::unique_ptr<Step> make_step(std::string_view name, Arguments& given) {
  if (name == "log1p") return std::make_unique<Log1p>();
  if (name == "standardize") return std::make_unique<Standardize>(given);
  return nullptr;
}

}  // namespace tabcollate

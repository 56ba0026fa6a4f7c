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

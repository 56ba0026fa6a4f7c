// float16 and bfloat16, which C++17 lacks.
#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <type_traits>

#include "platform.h"

namespace tabcollate {

struct Half {
  uint16_t bits;

  Half() = default;

  // Rounds once, to even, as NumPy does.
  explicit Half(double value) {
    const uint64_t all = load<uint64_t>(&value), size = all & ~(uint64_t{1} << 63);
    bits = uint16_t(all >> 48 & 0x8000);
    if (std::isnan(value)) {
      bits |= 0x7E00;
    } else if (std::fabs(value) >= 65520) {
      bits |= 0x7C00;
    } else if (std::fabs(value) < 0x1p-14) {  // adding 2^28 leaves just the subnormal's bits
      const double shifted = std::fabs(value) + 0x1p28;
      bits |= uint16_t(load<uint64_t>(&shifted) & 0x7FF);
    } else {
      const uint64_t rounded = size + (uint64_t{1} << 41) - 1 + (size >> 42 & 1);
      bits |= uint16_t((rounded >> 42) - ((1023 - 15) << 10));
    }
  }

  // All that a cast asks of the result is whether it is infinite.
  explicit operator double() const {
    return (bits & 0x7FFF) == 0x7C00 ? std::numeric_limits<double>::infinity() : 0;
  }
};

// Rounds floats to even, as torch does.
TC_INLINE void to_bfloats(const char* __restrict floats, int64_t count, uint16_t* __restrict out) {
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t bits = load<uint32_t>(floats, i);
    const bool is_nan = int32_t(bits & 0x7FFFFFFF) > 0x7F800000;
    out[i] = uint16_t((is_nan ? 0x7FC00000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }
}

// The bytes of a float, or none, as those of a bfloat16.
inline std::string as_bfloat(const std::string& value) {
  uint16_t bits = 0;
  to_bfloats(value.data(), value.size() == 4, &bits);
  return {reinterpret_cast<const char*>(&bits), value.size() == 4 ? sizeof bits : 0};
}

// False if some value became infinite.
template <class From>
bool to_halves(const char* data, int64_t count, Half* out);

#if TC_HAS_AVX2
// Folds the bits that a float lacks into its last one, so that rounding twice equals rounding once.
TC_AVX2 TC_INLINE __m128 to_odd_floats(const char* doubles) {
  const __m256i bits = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(doubles));
  const __m256i lost = _mm256_set1_epi64x((1 << 29) - 1);
  return _mm256_cvtpd_ps(_mm256_castsi256_pd((bits | ((bits & lost) + lost)) & ~lost));
}

template <class From>
TC_AVX2 bool to_halves_avx2(const char* data, int64_t count, Half* out) {
  __m128i infinite = _mm_setzero_si128();
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const char* eight = data + i * int64_t{sizeof(From)};
    const __m256 floats = std::is_same_v<From, float>
                              ? _mm256_loadu_ps(reinterpret_cast<const float*>(eight))
                              : _mm256_set_m128(to_odd_floats(eight + 32), to_odd_floats(eight));
    const __m128i halves = _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i), halves);
    infinite |= _mm_cmpeq_epi16(halves & _mm_set1_epi16(0x7FFF), _mm_set1_epi16(0x7C00));
  }
  bool finite = _mm_testz_si128(infinite, infinite);
  for (; i < count; ++i) {
    out[i] = Half(double{load<From>(data, i)});
    finite &= !std::isinf(static_cast<double>(out[i]));
  }
  return finite;
}

template <class From>
bool to_halves(const char* data, int64_t count, Half* out) {
  return to_halves_avx2<From>(data, count, out);
}
#endif

}  // namespace tabcollate

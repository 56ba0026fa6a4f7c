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

  // Its bits in a float's places are the number, but for the exponent's bias.
  explicit operator float() const {
    const uint32_t size = uint32_t{bits & 0x7FFFu} << 13, sign = uint32_t{bits & 0x8000u} << 16;
    const uint32_t finite = bit_cast<uint32_t>(bit_cast<float>(size) * 0x1p112f);
    return bit_cast<float>(sign | finite | (size >= 0x7C00u << 13 ? 0x7F800000u : 0));
  }
  explicit operator double() const { return static_cast<float>(*this); }
};

struct BFloat {
  uint16_t bits;

  BFloat() = default;

  // By way of a float, and to even, as torch rounds.
  explicit BFloat(double value) {
    const uint32_t all = bit_cast<uint32_t>(static_cast<float>(value));
    bits = std::isnan(value) ? 0x7FC0 : uint16_t((all + 0x7FFF + (all >> 16 & 1)) >> 16);
  }

  explicit operator double() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

template <class T>
inline constexpr bool kIsShortFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat>;

// The bytes of a float, or none, as those of a bfloat16.
inline std::string as_bfloat(const std::string& value) {
  if (value.size() != 4) return {};
  const BFloat rounded(load<float>(value.data()));
  return {reinterpret_cast<const char*>(&rounded), sizeof rounded};
}

// False if some value became infinite. It needs AVX2.
template <class From, class To>
bool to_short_floats(const char* data, int64_t count, To* out);

#if TC_HAS_AVX2
// Folds the bits that a float lacks into its last one, so that rounding twice equals rounding once.
TC_AVX2 TC_INLINE __m256d rounded_to_odd(__m256d doubles) {
  const __m256i bits = _mm256_castpd_si256(doubles), lost = _mm256_set1_epi64x((1 << 29) - 1);
  return _mm256_castsi256_pd((bits | ((bits & lost) + lost)) & ~lost);
}

template <class From, bool kToOdd = false>
TC_AVX2 TC_INLINE __m256 eight_floats(const char* data) {
  if constexpr (std::is_same_v<From, float>) {
    return _mm256_loadu_ps(reinterpret_cast<const float*>(data));
  } else {
    __m256d low = _mm256_loadu_pd(reinterpret_cast<const double*>(data));
    __m256d high = _mm256_loadu_pd(reinterpret_cast<const double*>(data + 32));
    if constexpr (kToOdd) low = rounded_to_odd(low), high = rounded_to_odd(high);
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
  }
}

TC_AVX2 TC_INLINE __m256i as_bfloats(__m256 floats) {
  const __m256i bits = _mm256_castps_si256(floats);
  const __m256i odd = _mm256_srli_epi32(bits, 16) & _mm256_set1_epi32(1);
  const __m256i sum = _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7FFF)), odd);
  const __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(floats, floats, _CMP_UNORD_Q));
  return _mm256_blendv_epi8(_mm256_srli_epi32(sum, 16), _mm256_set1_epi32(0x7FC0), is_nan);
}

template <class From, class To>
TC_AVX2 bool to_short_floats_avx2(const char* data, int64_t count, To* out) {
  constexpr bool kIsHalf = std::is_same_v<To, Half>;
  constexpr int64_t kBytes = sizeof(From), kAhead = 4096;  // the next block is read meanwhile
  const __m256i infinity = _mm256_set1_epi16(kIsHalf ? 0x7C00 : 0x7F80);
  __m256i infinite = _mm256_setzero_si256();
  int64_t i = 0;
  for (; i + 16 <= count; i += 16) {
    prefetch(data, i * kBytes + kAhead);
    const __m256 low = eight_floats<From, kIsHalf>(data + i * kBytes);
    const __m256 high = eight_floats<From, kIsHalf>(data + (i + 8) * kBytes);
    __m256i shorts;
    if constexpr (kIsHalf) {
      shorts = _mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT));
    } else {
      shorts =
          _mm256_permute4x64_epi64(_mm256_packus_epi32(as_bfloats(low), as_bfloats(high)), 0xD8);
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i), shorts);
    infinite |= _mm256_cmpeq_epi16(shorts & _mm256_set1_epi16(0x7FFF), infinity);
  }
  bool finite = _mm256_testz_si256(infinite, infinite);
  for (; i < count; ++i) {
    out[i] = To(double{load<From>(data, i)});
    finite &= !std::isinf(static_cast<double>(out[i]));
  }
  return finite;
}

template <class From, class To>
bool to_short_floats(const char* data, int64_t count, To* out) {
  return to_short_floats_avx2<From>(data, count, out);
}
#endif

}  // namespace tabcollate

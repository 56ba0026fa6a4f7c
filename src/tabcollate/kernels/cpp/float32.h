// Casts one column of plain numbers to float32, and notices when that may damage them.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "platform.h"

namespace tabcollate {

// As FLOAT32_SOURCES in contract.py.
enum class Source {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat,
  kDouble
};
inline constexpr int kSourceCount = 10;
inline constexpr int64_t kSourceBytes[kSourceCount] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 8};

// The checks are sums of bits, not branches, so that the loop is vectorised.
template <class T>
TC_INLINE bool cast_loop(const char* __restrict data, int64_t count, float* __restrict out) {
  using Bits = std::conditional_t<std::is_integral_v<T> && sizeof(T) == 8, uint64_t, uint32_t>;
  Bits doubt = 0;
  for (int64_t i = 0; i < count; ++i) {
    const T value = load<T>(data, i);
    if constexpr (std::is_floating_point_v<T>) {
      out[i] = static_cast<float>(value);
      if (sizeof(T) == 8) doubt |= std::fabs(out[i]) > std::numeric_limits<float>::max();
    } else {
      out[i] = static_cast<float>(static_cast<int32_t>(value));
      doubt |= std::is_signed_v<T> ? (Bits(value) + (1 << 24)) >> 25 : Bits(value) >> 24;
    }
  }
  return doubt == 0;
}

TC_INLINE bool cast_any(Source source, const char* data, int64_t count, float* out) {
  switch (source) {
    case Source::kInt8: return cast_loop<int8_t>(data, count, out);
    case Source::kInt16: return cast_loop<int16_t>(data, count, out);
    case Source::kInt32: return cast_loop<int32_t>(data, count, out);
    case Source::kInt64: return cast_loop<int64_t>(data, count, out);
    case Source::kUInt8: return cast_loop<uint8_t>(data, count, out);
    case Source::kUInt16: return cast_loop<uint16_t>(data, count, out);
    case Source::kUInt32: return cast_loop<uint32_t>(data, count, out);
    case Source::kUInt64: return cast_loop<uint64_t>(data, count, out);
    case Source::kFloat: return cast_loop<float>(data, count, out);
    case Source::kDouble: return cast_loop<double>(data, count, out);
  }
  return false;
}

#if TC_HAS_AVX2
TC_AVX2 inline bool cast_avx2(Source source, const char* data, int64_t count, float* out) {
  return cast_any(source, data, count, out);
}
#endif

// False if the column needs a closer look, and then `out` means nothing.
inline bool cast_to_float32(Source source, const char* data, int64_t count, float* out) {
#if TC_HAS_AVX2
  if (use_avx2) return cast_avx2(source, data, count, out);
#endif
  return cast_any(source, data, count, out);
}

}  // namespace tabcollate

// What differs between compilers and processors.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>
#define TC_HAS_AVX2 1
#define TC_AVX2 __attribute__((target("avx2,bmi,bmi2,f16c,fma,popcnt")))
#else
#define TC_HAS_AVX2 0
#endif

#if defined(__GNUC__)
#define TC_INLINE inline __attribute__((always_inline))
#define TC_NOINLINE __attribute__((noinline))
#define TC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TC_PREFETCH(address) __builtin_prefetch(address)
#else
#define TC_INLINE inline
#define TC_NOINLINE
#define TC_UNLIKELY(condition) (condition)
#define TC_PREFETCH(address) (void)(address)
#endif

namespace tabcollate {

// Set when the module loads. Tests turn it off to reach the portable code.
inline bool use_avx2 = false;

inline bool processor_has_avx2() {
#if TC_HAS_AVX2
  // Every processor with these has F16C, which older compilers can't ask about.
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

// Arrow and NumPy buffers need not be aligned.
template <class T>
TC_INLINE T load(const void* base, int64_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(base) + index * int64_t{sizeof(T)}, sizeof(T));
  return value;
}

inline int64_t load_offset(const void* base, int64_t index, int64_t width) {
  return width == 4 ? load<int32_t>(base, index) : load<int64_t>(base, index);
}

inline bool bit_is_set(const void* bits, int64_t index) {
  return (load<uint8_t>(bits, index >> 3) >> (index & 7)) & 1;
}

}  // namespace tabcollate

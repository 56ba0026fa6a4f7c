// What differs between compilers and processors.
#pragma once

#include <algorithm>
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
#define TC_UNROLL _Pragma("GCC unroll 16")
#else
#define TC_INLINE inline
#define TC_NOINLINE
#define TC_UNLIKELY(condition) (condition)
#define TC_PREFETCH(address) (void)(address)
#define TC_UNROLL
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

#if TC_HAS_AVX2
template <auto loop, class... Arguments>
TC_AVX2 auto with_avx2(Arguments... arguments) {
  return loop(arguments...);
}
#endif

// Runs an inlined loop, compiled for AVX2 if the processor has that. The results are the same.
template <auto loop, class... Arguments>
auto vectorised(Arguments... arguments) {
#if TC_HAS_AVX2
  if (use_avx2) return with_avx2<loop>(arguments...);
#endif
  return loop(arguments...);
}

// The address may lie beyond the memory, where a pointer may not.
TC_INLINE void prefetch(const void* base, int64_t offset) {
  TC_PREFETCH(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + uintptr_t(offset)));
}

// Of a number that is not 0.
TC_INLINE int trailing_zeros(uint64_t number) {
#if defined(__GNUC__)
  return __builtin_ctzll(number);
#else
  int count = 0;
  for (; !(number & 1); number >>= 1) ++count;
  return count;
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

template <class To, class From>
TC_INLINE To bit_cast(From value) {
  return load<To>(&value);
}

inline bool bit_is_set(const void* bits, int64_t index) {
  return (load<uint8_t>(bits, index >> 3) >> (index & 7)) & 1;
}

// Calls `visit` with each of `count` bits from `first` on that is not set, counted from there.
template <class Visit>
TC_INLINE void for_each_null(const void* bits, int64_t first, int64_t count, Visit visit) {
  for (int64_t done = 0; done < count;) {
    const int64_t at = first + done, size = std::min<int64_t>(count - done, 56);
    uint64_t word = 0;
    for (int64_t byte = (at + size - 1) >> 3; byte >= at >> 3; --byte) {
      word = word << 8 | load<uint8_t>(bits, byte);
    }
    word = ~word >> (at & 7) & ((uint64_t{1} << size) - 1);
    for (; word; word &= word - 1) visit(done + trailing_zeros(word));
    done += size;
  }
}

}  // namespace tabcollate

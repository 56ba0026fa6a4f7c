// Short names for the AVX2 operations that the kernels share.
#pragma once

#include "platform.h"

#if TC_HAS_AVX2
namespace tabcollate::avx2 {

using Vector = __m256i;  // &, |, ^ and ~ work on it bitwise

#define TC_VECTOR TC_AVX2 TC_INLINE

TC_VECTOR Vector load32(const void* p) { return _mm256_loadu_si256(static_cast<const Vector*>(p)); }
TC_VECTOR __m128i load16(const void* p) { return _mm_loadu_si128(static_cast<const __m128i*>(p)); }
TC_VECTOR void store32(void* p, Vector v) { _mm256_storeu_si256(static_cast<Vector*>(p), v); }
TC_VECTOR Vector bytes_of(int value) { return _mm256_set1_epi8(char(value)); }
TC_VECTOR Vector ints_of(int value) { return _mm256_set1_epi32(value); }

// Per byte: all ones where true.
TC_VECTOR Vector equal(Vector bytes, char c) { return _mm256_cmpeq_epi8(bytes, bytes_of(c)); }
TC_VECTOR Vector between(Vector bytes, char least, char greatest) {
  const Vector shifted = _mm256_add_epi8(bytes, bytes_of(127 - greatest));
  return _mm256_cmpgt_epi8(shifted, bytes_of(126 - greatest + least));
}
TC_VECTOR uint64_t byte_bits(Vector mask) { return uint32_t(_mm256_movemask_epi8(mask)); }

// Per 32-bit integer.
TC_VECTOR Vector plus(Vector a, Vector b) { return _mm256_add_epi32(a, b); }
TC_VECTOR Vector minus(Vector a, Vector b) { return _mm256_sub_epi32(a, b); }
TC_VECTOR Vector over(Vector a, int b) { return _mm256_cmpgt_epi32(a, ints_of(b)); }
TC_VECTOR Vector is(Vector a, int b) { return _mm256_cmpeq_epi32(a, ints_of(b)); }
TC_VECTOR Vector at_most(Vector a, int b) { return _mm256_min_epi32(a, ints_of(b)); }
TC_VECTOR unsigned int_bits(Vector mask) {
  return unsigned(_mm256_movemask_ps(_mm256_castsi256_ps(mask)));
}
TC_VECTOR __m128i half_of(Vector v, int half) {
  return half ? _mm256_extracti128_si256(v, 1) : _mm256_castsi256_si128(v);
}

}  // namespace tabcollate::avx2
#endif

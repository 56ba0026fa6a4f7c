// MurmurHash3, of text and of integers as their digits.
#pragma once

#include <algorithm>
#include <charconv>

#include "avx2.h"

namespace tabcollate {

TC_INLINE uint32_t rotate(uint32_t bits, int by) { return bits << by | bits >> (32 - by); }
TC_INLINE uint32_t scramble(uint32_t block) { return rotate(block * 0xCC9E2D51, 15) * 0x1B873593; }

// The absolute value of the signed MurmurHash3 x86_32.
TC_INLINE uint32_t murmur(const char* text, size_t size, uint32_t state) {
  const uint8_t* p = reinterpret_cast<const uint8_t*>(text);
  for (size_t blocks = size / 4; blocks > 0; --blocks, p += 4) {
    const uint32_t block = p[0] | p[1] << 8 | p[2] << 16 | uint32_t{p[3]} << 24;
    state = rotate(state ^ scramble(block), 13) * 5 + 0xE6546B64;
  }
  uint32_t tail = 0;
  for (size_t i = size % 4; i > 0; --i) tail = tail << 8 | p[i - 1];
  state ^= scramble(tail) ^ uint32_t(size);
  state = (state ^ state >> 16) * 0x85EBCA6B;
  state = (state ^ state >> 13) * 0xC2B2AE35;
  state ^= state >> 16;
  return state >> 31 ? 0 - state : state;
}

// Takes a hash modulo a fixed number without dividing.
struct Buckets {
  uint32_t count, reciprocal;

  explicit Buckets(int64_t buckets)
      : count(uint32_t(std::min<int64_t>(buckets, UINT32_MAX))), reciprocal(UINT32_MAX / count) {}

  // A hash is at most 2^31, so the quotient falls short by 1 at most.
  TC_INLINE uint32_t of(uint32_t hash) const {
    const uint32_t rest = hash - uint32_t(uint64_t{hash} * reciprocal >> 32) * count;
    return std::min(rest, rest - count);
  }
};

#if TC_HAS_AVX2
// Hashes eight integers at a time. Each is written as a field of four or five words of four
// digits, with zeros before it, and the words are shifted so that its first character starts one.
namespace avx2::hashing {

inline constexpr int kBlock = 256;

struct Digits {
  uint32_t sign[kBlock], top[kBlock];  // only of five words
  uint32_t high[kBlock], low[kBlock];  // eight digits each
};

TC_VECTOR Vector times(Vector a, uint32_t b) { return _mm256_mullo_epi32(a, ints_of(int(b))); }
TC_VECTOR Vector folded(Vector a, int by) { return a ^ _mm256_srli_epi32(a, by); }

TC_VECTOR Vector rotated(Vector a, int by) {
  return _mm256_slli_epi32(a, by) | _mm256_srli_epi32(a, 32 - by);
}

// The upper halves of the products.
TC_VECTOR Vector upper(Vector a, uint32_t b) {
  const Vector even = _mm256_mul_epu32(a, ints_of(int(b)));
  const Vector odd = _mm256_mul_epu32(_mm256_srli_epi64(a, 32), ints_of(int(b)));
  return _mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xAA);
}

TC_VECTOR void split(Vector eight_digits, Vector* groups) {
  groups[0] = _mm256_srli_epi32(upper(eight_digits, 0xD1B71759), 13);  // over 10,000
  groups[1] = minus(eight_digits, _mm256_madd_epi16(groups[0], ints_of(10000)));
}

// Numbers below 10,000 as four characters, the first in the lowest byte.
TC_VECTOR Vector characters(Vector numbers) {
  const Vector hundreds = _mm256_srli_epi16(_mm256_mulhi_epu16(numbers, ints_of(5243)), 3);
  const Vector rest = minus(numbers, _mm256_mullo_epi16(hundreds, ints_of(100)));
  const Vector pairs = hundreds | _mm256_slli_epi32(rest, 16);
  const Vector tens = _mm256_mulhi_epu16(pairs, _mm256_set1_epi16(6554));
  const Vector ones = minus(pairs, _mm256_mullo_epi16(tens, _mm256_set1_epi16(10)));
  return tens | _mm256_slli_epi16(ones, 8) | bytes_of('0');
}

// Writes the blocks of eight texts, scrambled, and then the zeros before each text.
template <int kWords>
TC_VECTOR void write_blocks(const Digits& digits, int i, Vector* out) {
  Vector groups[kWords], zeros = ints_of(0), first = ints_of(0);
  if constexpr (kWords == 5) groups[0] = load32(digits.top + i);
  split(load32(digits.high + i), groups + kWords - 4);
  split(load32(digits.low + i), groups + kWords - 2);
  TC_UNROLL
  for (int word = 0; word < kWords; ++word) {
    const Vector is_leading = is(first, 0);
    if (word) zeros = plus(zeros, is_leading & ints_of(4));
    first |= groups[word] & is_leading;
  }
  // A comparison that holds is -1, and so is the sign.
  const Vector sign = kWords == 5 ? load32(digits.sign + i) : ints_of(0);
  zeros = plus(plus(zeros, plus(sign, ints_of(3))), over(first, 9));
  out[kWords] = zeros = plus(zeros, plus(over(first, 99), over(first, 999)));
  const Vector shift = _mm256_slli_epi32(zeros & ints_of(3), 3);
  Vector next = ints_of(0);
  TC_UNROLL
  for (int word = kWords - 1; word >= 0; --word) {
    const Vector own = characters(groups[word]);
    Vector block =
        _mm256_srlv_epi32(own, shift) | _mm256_sllv_epi32(next, minus(ints_of(32), shift));
    if constexpr (kWords == 5) {
      block = minus(block, sign & is(_mm256_srli_epi32(zeros, 2), word) & ints_of('0' - '-'));
    }
    out[word] = times(rotated(times(block, 0xCC9E2D51), 15), 0x1B873593), next = own;
  }
}

template <int kWords>
TC_VECTOR Vector hash_of(const Vector* blocks, uint32_t seed) {
  const Vector zeros = blocks[kWords];
  Vector state = ints_of(int(seed));
  TC_UNROLL
  for (int word = 0; word < kWords; ++word) {
    const Vector added = state ^ blocks[word], turned = rotated(added, 13);
    const Vector mixed = plus(plus(turned, ints_of(int(0xE6546B64))), _mm256_slli_epi32(turned, 2));
    // The last word is the tail, unless it is whole. The others may lie before the text.
    state = word + 1 == kWords ? _mm256_blendv_epi8(added, mixed, is(zeros & ints_of(3), 0))
                               : _mm256_blendv_epi8(mixed, state, over(zeros, 4 * word + 3));
  }
  state ^= minus(ints_of(4 * kWords), zeros);
  state = times(folded(times(folded(state, 16), 0x85EBCA6B), 13), 0xC2B2AE35);
  return _mm256_abs_epi32(folded(state, 16));
}

// `count` is a multiple of 8. Short loops let the processor overlap their rounds.
template <int kWords>
TC_AVX2 void hash_block(const char* keys, int count, uint32_t seed, Buckets buckets,
                        int64_t first_code, int64_t* out) {
  constexpr uint64_t kEight = 100000000;
  Digits digits;
  for (int i = 0; i < count; ++i) {
    uint64_t number = load<uint64_t>(keys, i);
    if constexpr (kWords == 5) {
      digits.sign[i] = 0 - uint32_t(number >> 63);
      number = number >> 63 ? 0 - number : number;
      digits.top[i] = uint32_t(number / (kEight * kEight)), number %= kEight * kEight;
    }
    digits.high[i] = uint32_t(number / kEight), digits.low[i] = uint32_t(number % kEight);
  }
  Vector blocks[kBlock / 8][kWords + 1];
  for (int i = 0; i < count; i += 8) write_blocks<kWords>(digits, i, blocks[i / 8]);
  for (int i = 0; i < count; i += 8) {
    const Vector hash = hash_of<kWords>(blocks[i / 8], seed);
    Vector rest = minus(hash, times(upper(hash, buckets.reciprocal), buckets.count));
    rest = _mm256_min_epu32(rest, minus(rest, ints_of(int(buckets.count))));
    for (int half = 0; half < 2; ++half) {
      const Vector wide = _mm256_cvtepu32_epi64(half_of(rest, half));
      store32(out + i + 4 * half, _mm256_add_epi64(wide, _mm256_set1_epi64x(first_code)));
    }
  }
}

// Gives how many it took.
TC_AVX2 inline int64_t hash_most(const char* keys, int64_t count, uint32_t seed, Buckets buckets,
                                 int64_t first_code, int64_t* out) {
  count -= count % 8;
  for (int64_t first = 0; first < count; first += kBlock) {
    const int size = int(std::min<int64_t>(count - first, kBlock));
    uint64_t bits = 0;
    for (int i = 0; i < size; ++i) bits |= load<uint64_t>(keys, first + i);
    const auto hash = bits >> 53 ? hash_block<5> : hash_block<4>;
    hash(keys + 8 * first, size, seed, buckets, first_code, out + first);
  }
  return count;
}

}  // namespace avx2::hashing
#endif

// Writes `first_code` plus the bucket of each int64's decimal text. `out` may be `keys`.
inline void hash_integers(const char* keys, int64_t count, uint32_t seed, Buckets buckets,
                          int64_t first_code, int64_t* out) {
  int64_t i = 0;
#if TC_HAS_AVX2
  if (use_avx2) i = avx2::hashing::hash_most(keys, count, seed, buckets, first_code, out);
#endif
  for (char text[24]; i < count; ++i) {
    const char* end = std::to_chars(text, text + sizeof text, load<int64_t>(keys, i)).ptr;
    out[i] = first_code + buckets.of(murmur(text, size_t(end - text), seed));
  }
}

}  // namespace tabcollate

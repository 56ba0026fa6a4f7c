// MurmurHash3, of text and of integers as their digits.
#pragma once

#include <algorithm>
#include <charconv>

#include "platform.h"

namespace tabcollate {

TC_INLINE uint32_t rotate(uint32_t bits, int by) { return bits << by | bits >> (32 - by); }
TC_INLINE uint32_t scramble(uint32_t block) { return rotate(block * 0xCC9E2D51, 15) * 0x1B873593; }

TC_INLINE uint32_t with_block(uint32_t state, uint32_t block) {
  return rotate(state ^ scramble(block), 13) * 5 + 0xE6546B64;
}

TC_INLINE uint32_t with_tail(uint32_t state, uint32_t tail, uint32_t size) {
  state ^= scramble(tail) ^ size;
  state = (state ^ state >> 16) * 0x85EBCA6B;
  state = (state ^ state >> 13) * 0xC2B2AE35;
  state ^= state >> 16;
  return state >> 31 ? 0 - state : state;
}

// The absolute value of the signed MurmurHash3 x86_32.
TC_INLINE uint32_t murmur(const char* text, size_t size, uint32_t state) {
  const uint8_t* p = reinterpret_cast<const uint8_t*>(text);
  for (size_t blocks = size / 4; blocks > 0; --blocks, p += 4) {
    state = with_block(state, p[0] | p[1] << 8 | p[2] << 16 | uint32_t{p[3]} << 24);
  }
  uint32_t tail = 0;
  for (size_t i = size % 4; i > 0; --i) tail = tail << 8 | p[i - 1];
  return with_tail(state, tail, uint32_t(size));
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

namespace hashing {

inline constexpr int kBlock = 256;

struct Powers {
  uint64_t of_ten[20] = {1};

  constexpr Powers() {
    for (int i = 1; i < 20; ++i) of_ten[i] = of_ten[i - 1] * 10;
  }
};
inline constexpr Powers kPowers;

TC_INLINE int digits_in(uint64_t number) {
  const int guess = bit_width(number | 1) * 1233 >> 12;  // times log10(2)
  return guess + ((number | 1) >= kPowers.of_ten[guess]);
}

// A number below 10,000 as four characters, the first in the lowest byte.
TC_INLINE uint32_t characters(uint32_t number) {
  const uint32_t hundreds = number * 5243 >> 19;
  const uint32_t pairs = hundreds | (number - hundreds * 100) << 16;
  const uint32_t tens = pairs * 103 >> 10 & 0x000F000F;
  return tens | (pairs - tens * 10) << 8 | 0x30303030;
}

// Integers as up to 16 digits that are still to be hashed, with zeros after them.
struct Digits {
  uint32_t high[kBlock], low[kBlock];  // eight digits each
  uint32_t size[kBlock];               // of the whole text
  uint32_t left[kBlock];               // of these digits
  uint32_t state[kBlock];

  TC_INLINE void set(int i, uint64_t number, int digits) {
    number *= kPowers.of_ten[16 - digits];
    high[i] = uint32_t(number / 100000000), low[i] = uint32_t(number % 100000000);
    left[i] = uint32_t(digits);
  }

  // A sign or more than 16 digits: the first four characters are hashed here.
  void set_long(int i, int64_t key, uint32_t seed) {
    const uint64_t number = key < 0 ? 0 - uint64_t(key) : uint64_t(key);
    const int length = digits_in(number) + (key < 0);
    size[i] = uint32_t(length);
    if (length < 4) {  // all is tail, which `finish` takes for none
      char text[4] = {};
      std::to_chars(text, text + 4, key);
      state[i] = seed ^ scramble(uint32_t(text[0] | text[1] << 8 | text[2] << 16));
      return set(i, 0, 0);
    }
    const uint64_t unit = kPowers.of_ten[length - 4];
    state[i] = with_block(seed, characters(uint32_t(number / unit)) - (key < 0) * ('0' - '-'));
    set(i, number % unit, length - 4);
  }

  // Without branches, so that it is vectorised.
  TC_INLINE uint32_t finish(int i) const {
    const uint32_t blocks[] = {characters(high[i] / 10000), characters(high[i] % 10000),
                               characters(low[i] / 10000), characters(low[i] % 10000)};
    const uint32_t whole = left[i] / 4;
    uint32_t hash = state[i], tail = 0;
    TC_UNROLL
    for (uint32_t block = 0; block < 4; ++block) {
      const uint32_t is_whole = 0 - uint32_t(int32_t(block) < int32_t(whole));
      hash ^= (hash ^ with_block(hash, blocks[block])) & is_whole;
      tail |= blocks[block] & (0 - uint32_t(block == whole));
    }
    return with_tail(hash, tail & ((uint32_t{1} << left[i] % 4 * 8) - 1), size[i]);
  }
};

TC_INLINE void hash_block(const char* keys, int count, uint32_t seed, Buckets buckets,
                          int64_t first_code, int64_t* out) {
  Digits digits;
  for (int i = 0; i < count; ++i) {
    const uint64_t number = load<uint64_t>(keys, i);
    if (TC_UNLIKELY(number >= kPowers.of_ten[16])) {
      digits.set_long(i, int64_t(number), seed);
    } else {
      digits.set(i, number, digits_in(number));
      digits.size[i] = digits.left[i], digits.state[i] = seed;
    }
  }
  for (int i = 0; i < count; ++i) out[i] = first_code + buckets.of(digits.finish(i));
}

}  // namespace hashing

// Writes `first_code` plus the bucket of each int64's decimal text. `out` may be `keys`.
inline void hash_integers(const char* keys, int64_t count, uint32_t seed, Buckets buckets,
                          int64_t first_code, int64_t* out) {
  for (int64_t first = 0; first < count; first += hashing::kBlock) {
    const int size = int(std::min<int64_t>(count - first, hashing::kBlock));
    vectorised<hashing::hash_block>(keys + 8 * first, size, seed, buckets, first_code, out + first);
  }
}

}  // namespace tabcollate

// The fast lane of the parser: a run of plain numbers with one separator, by AVX2.
//
// It finds where all numbers start and end, and then converts each, so that neither step waits
// for the number before or branches on its length. It stops at anything else, and the grammar
// goes on from there.
#pragma once

#include "writer.h"

#if TC_HAS_AVX2
namespace tabcollate::avx2 {

inline constexpr int64_t kWindow = 64;
inline constexpr int64_t kReach = kWindow + 32;  // bytes read from the start of a window
inline constexpr int64_t kBlock = 4096;
inline constexpr int kLeastExponent = -99 - 15;
inline constexpr int kGreatestExponent = 20;  // 16 digits times this still fit a float

struct Tables {
  // By place of the point and length: moves the digits, without the point, to the right.
  alignas(16) int8_t align[17][17][16];
  // Just under and just over each power of ten.
  alignas(16) double powers[kGreatestExponent - kLeastExponent + 1][2];

  Tables() {
    std::memset(align, -1, sizeof align);
    for (int point = 0; point <= 16; ++point) {
      for (int length = 0; length <= 16; ++length) {
        for (int from = length - 1, to = 15; from >= 0; --from) {
          if (from != point) align[point][length][to--] = int8_t(from);
        }
      }
    }
    for (int exponent = kLeastExponent; exponent <= kGreatestExponent; ++exponent) {
      powers[exponent - kLeastExponent][0] = std::pow(10.0, exponent) * (1 - kMargin);
      powers[exponent - kLeastExponent][1] = std::pow(10.0, exponent) * (1 + kMargin);
    }
  }
};
inline const Tables tables;

TC_AVX2 TC_INLINE __m256i equal(__m256i bytes, char c) {
  return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(c));
}

TC_AVX2 TC_INLINE __m256i between(__m256i bytes, char least, char greatest) {
  const __m256i shifted = _mm256_add_epi8(bytes, _mm256_set1_epi8(char(127 - greatest)));
  return _mm256_cmpgt_epi8(shifted, _mm256_set1_epi8(char(126 - greatest + least)));
}

TC_AVX2 TC_INLINE uint64_t bits(__m256i mask) { return uint32_t(_mm256_movemask_epi8(mask)); }

// Writes where each number of the run starts and ends. Returns how many numbers there are.
TC_AVX2 inline int64_t find_numbers(const char* text, int64_t size, int64_t readable,
                                    char separator, uint32_t* edges) {
  const uint64_t punctuated = separator == ' ' ? 0 : ~uint64_t{0};
  const int64_t last = std::min(readable - kReach, kBlock - kWindow);
  uint32_t* out = edges;
  uint64_t carry = 0;
  for (int64_t at = 0; at <= last; at += kWindow) {
    uint64_t number = 0, space = 0, mark = 0;
    for (int half = 0; half < 64; half += 32) {
      const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + at + half));
      const __m256i letter_e = equal(_mm256_or_si256(bytes, _mm256_set1_epi8(32)), 'e');
      number |= bits(_mm256_or_si256(between(bytes, '+', '9'), letter_e)) << half;
      space |= bits(_mm256_or_si256(between(bytes, '\t', '\r'), equal(bytes, ' '))) << half;
      mark |= bits(equal(bytes, separator)) << half;
    }
    const uint64_t inside = _bzhi_u64(~uint64_t{0}, unsigned(std::min(size - at, kWindow)));
    number &= ~mark & inside;
    uint64_t changes = number ^ (number << 1 | carry);
    carry = number >> 63;
    // A separator stands right after each number, and nowhere else.
    const uint64_t misplaced = ((changes & ~number) ^ mark) & punctuated;
    const uint64_t stops = ~((number | space | mark) & inside) | misplaced;
    changes &= _blsmsk_u64(stops);

    uint32_t* next = out + _mm_popcnt_u64(changes);
    do {  // eight at a time, some in vain, so that the branch is predictable
      for (int i = 0; i < 8; ++i) {
        out[i] = uint32_t(at) + uint32_t(_tzcnt_u64(changes));
        changes = _blsr_u64(changes);
      }
      out += 8;
    } while (changes);
    out = next;
    if (stops) break;
  }
  return (out - edges) / 2;
}

// Converts a number of a common form, whose result is sure and has no flag. False otherwise.
template <class T>
TC_AVX2 TC_INLINE bool convert_common(const char* p, const char* end, uint64_t greatest_exact,
                                      T& out) {
  const uint64_t negative = *p == '-';
  p += negative;
  uint64_t length = uint64_t(end - p);
  if (TC_UNLIKELY(length - 1 >= 32)) return false;
  const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(p));
  const uint64_t others = _bzhi_u64(~bits(between(bytes, '0', '9')), unsigned(length));

  uint64_t point = length;
  int64_t exponent = 0;
  if constexpr (std::is_integral_v<T>) {
    if (TC_UNLIKELY(others || length > 16 || (std::is_unsigned_v<T> && negative))) return false;
  } else {
    const uint64_t points = bits(equal(bytes, '.')) & others;
    if (others != points) {  // only e+dd or e-dd may follow
      if (length < 5) return false;
      length -= 4;
      const char sign = p[length + 1];
      if ((others ^ points) != uint64_t{3} << length || points >> length ||
          (p[length] | 32) != 'e' || (sign != '+' && sign != '-')) {
        return false;
      }
      exponent = ((p[length + 2] - '0') * 10 + p[length + 3] - '0') * (',' - sign);
      if (exponent > kGreatestExponent) return false;
    }
    point = _tzcnt_u64(points | uint64_t{1} << length);
    if (TC_UNLIKELY(_blsr_u64(points) || point > 15 || (length == 1 && points))) return false;
  }

  const uint64_t used = std::min<uint64_t>(length, 16);
  __m128i lanes = _mm_sub_epi8(_mm256_castsi256_si128(bytes), _mm_set1_epi8('0'));
  lanes = _mm_shuffle_epi8(lanes, *reinterpret_cast<const __m128i*>(tables.align[point][used]));
  lanes = _mm_maddubs_epi16(lanes, _mm_set1_epi16(0x010A));   // pairs of digits
  lanes = _mm_madd_epi16(lanes, _mm_set1_epi32(0x00010064));  // fours
  lanes = _mm_madd_epi16(_mm_packus_epi32(lanes, lanes), _mm_set1_epi32(0x00012710));  // eights
  const uint64_t halves = uint64_t(_mm_cvtsi128_si64(lanes));
  const uint64_t digits = uint64_t(uint32_t(halves)) * 100000000 + (halves >> 32);

  if constexpr (std::is_integral_v<T>) {
    out = static_cast<T>((digits ^ (0 - negative)) + negative);
  } else {
    // A large integer may need a flag, and the integer -0 has no sign.
    const uint64_t if_integer = 0 - uint64_t(others == 0);
    if (TC_UNLIKELY(((digits - negative) & if_integer) >= greatest_exact)) return false;
    exponent -= int64_t(used - point - (point < used));
    if constexpr (std::is_same_v<T, float>) {
      // The first 15 digits bound the number. If both bounds round alike, so does it.
      __m128d bounds = _mm_set_pd(double(int64_t(digits + (length > 16))), double(int64_t(digits)));
      bounds = _mm_mul_pd(bounds, _mm_load_pd(tables.powers[exponent - kLeastExponent]));
      const uint64_t both = uint64_t(_mm_cvtsi128_si64(_mm_castps_si128(_mm_cvtpd_ps(bounds))));
      if (TC_UNLIKELY(uint32_t(both) != both >> 32)) return false;
      const uint32_t result = uint32_t(both | negative << 31);
      std::memcpy(&out, &result, sizeof out);
    } else {
      if (length > 16 || exponent < -22) return false;
      const double whole = double(int64_t(digits)) * double(1 - 2 * int(negative));
      out = exponent > 0 ? whole * kPowersOfTen[exponent] : whole / kPowersOfTen[-exponent];
    }
  }
  return true;
}

template <class T>
TC_NOINLINE bool convert_rare(const char* p, const char* end, Writer<T>& writer, int64_t index) {
  Number number;
  if (!scan_number(p, end, number) || number.end != end) return false;
  const Value<T> item = convert<T>(number, writer.precision);
  writer.values[index] = item.value;
  writer.flags[index] = item.flag;
  writer.flagged |= item.flag != 0;
  return true;
}

// Reads numbers from `p`, which moves to the end of the last. Returns how many. The cell ends at
// `end`, and memory may be read up to `limit`.
template <class T>
TC_AVX2 int64_t read_run(const char*& p, const char* end, const char* limit, char separator,
                         Writer<T>& writer) {
  const char* text = p;
  int64_t readable = limit - p;
  char copy[kWindow + kReach];
  if (readable < kReach) {
    std::memset(copy, 0, sizeof copy);
    std::memcpy(copy, p, size_t(readable));
    text = copy;
    readable = sizeof copy;
  }
  uint32_t edges[kBlock + 16];
  const int64_t found = find_numbers(text, end - p, readable, separator, edges);
  const int64_t first = writer.count[writer.rank];
  if (found > writer.value_room - first) return 0;

  const uint64_t greatest_exact = uint64_t{1} << std::min(writer.precision, 63);
  T* out = writer.values + first;
  int64_t done = 0;
  for (; done < found; ++done) {
    const char *from = text + edges[2 * done], *to = text + edges[2 * done + 1];
    if (TC_UNLIKELY(!convert_common(from, to, greatest_exact, out[done])) &&
        !convert_rare(from, to, writer, first + done)) {
      break;
    }
  }
  if (done) p += edges[2 * done - 1];
  writer.count[writer.rank] += done;
  return done;
}

}  // namespace tabcollate::avx2
#endif

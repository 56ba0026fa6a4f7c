// Turns a tile, which is some rows of a few columns, into rows of a matrix.
#pragma once

#include "values.h"

namespace tabcollate {

inline constexpr int64_t kTileRows = 256, kTileColumns = 8;  // they stay in the first cache

#if TC_HAS_AVX2
template <class From>
TC_AVX2 TC_INLINE __m128 four_floats(const char* column, int64_t row) {
  const From* values = reinterpret_cast<const From*>(column) + row;
  if constexpr (std::is_same_v<From, float>) return _mm_loadu_ps(values);
  else return _mm256_cvtpd_ps(_mm256_loadu_pd(values));
}

// Of a multiple of four rows. With `fills`, one for each column, it is false if some value is or
// becomes infinite.
template <class From, bool kChecks>
TC_AVX2 bool transpose_floats(const char* const* columns, int64_t height, const float* fills,
                              float* out, int64_t width) {
  const __m256 sign = _mm256_set1_ps(-0.0f), fill = kChecks ? _mm256_loadu_ps(fills) : sign;
  const __m256 has_fill = _mm256_cmp_ps(fill, fill, _CMP_ORD_Q);
  __m256 largest[4] = {};
  for (int64_t row = 0; row < height; row += 4) {
    __m256 in[4];  // a column in each half
    for (int k = 0; k < 4; ++k) {
      in[k] = _mm256_set_m128(four_floats<From>(columns[k + 4], row),
                              four_floats<From>(columns[k], row));
    }
    const __m256 a = _mm256_unpacklo_ps(in[0], in[1]), b = _mm256_unpacklo_ps(in[2], in[3]);
    const __m256 c = _mm256_unpackhi_ps(in[0], in[1]), d = _mm256_unpackhi_ps(in[2], in[3]);
    __m256 rows[] = {_mm256_shuffle_ps(a, b, 0x44), _mm256_shuffle_ps(a, b, 0xEE),
                     _mm256_shuffle_ps(c, d, 0x44), _mm256_shuffle_ps(c, d, 0xEE)};
    for (int k = 0; k < 4; ++k) {
      if constexpr (kChecks) {
        // Of a NaN and a number, this gives its second argument.
        largest[k] = _mm256_max_ps(_mm256_andnot_ps(sign, rows[k]), largest[k]);
        const __m256 is_nan = _mm256_cmp_ps(rows[k], rows[k], _CMP_UNORD_Q);
        rows[k] = _mm256_blendv_ps(rows[k], fill, _mm256_and_ps(is_nan, has_fill));
      }
      _mm256_storeu_ps(out + (row + k) * width, rows[k]);
    }
  }
  const __m256 all =
      _mm256_max_ps(_mm256_max_ps(largest[0], largest[1]), _mm256_max_ps(largest[2], largest[3]));
  return !_mm256_movemask_ps(_mm256_cmp_ps(all, _mm256_set1_ps(HUGE_VALF), _CMP_EQ_OQ));
}
#endif

// Each column of `tile` has room for `kTileRows`.
template <class T>
void transpose(const char* tile, int64_t height, int64_t breadth, char* matrix, int64_t width) {
  const T* in = reinterpret_cast<const T*>(tile);
  T* out = reinterpret_cast<T*>(matrix);
  int64_t row = 0;
#if TC_HAS_AVX2
  if constexpr (std::is_same_v<T, float>) {
    if (use_avx2 && breadth == kTileColumns) {
      const char* columns[kTileColumns];
      for (int64_t i = 0; i < kTileColumns; ++i) columns[i] = tile + i * kTileRows * 4;
      transpose_floats<float, false>(columns, row = height / 4 * 4, nullptr, out, width);
    }
  }
#endif
  for (; row < height; ++row) {
    for (int64_t i = 0; i < breadth; ++i) {
      std::memcpy(out + row * width + i, in + i * kTileRows + row, sizeof(T));
    }
  }
}

// Casts, checks, fills and turns `kTileColumns` sources of one float type in one pass, from where
// they lie. False if they must go through their ops instead.
inline bool put_bare_floats([[maybe_unused]] const Rows* const* sources,
                            [[maybe_unused]] int64_t row, [[maybe_unused]] int64_t height,
                            [[maybe_unused]] char* matrix, [[maybe_unused]] int64_t width) {
#if TC_HAS_AVX2
  const Format& format = sources[0]->source->format();
  if (!use_avx2 || height < 4 || format.type != Type::kFloat || format.is_narrow()) return false;
  const char* columns[kTileColumns];
  float fills[kTileColumns];
  Type type = Type::kFloat;
  for (int64_t i = 0; i < kTileColumns; ++i) {
    const Span* span = bare_span(*sources[i], row);
    if (!span || span->position + span->count < row + height) return false;
    const Numbers& numbers = span->array->numbers;
    if (!i && numbers.type == Type::kDouble) type = Type::kDouble;
    if (numbers.type != type || span->array->greatest_integer) return false;
    columns[i] = span->address_of(row);
    const std::string& fill = sources[i]->source->finish.fill;
    fills[i] = fill.empty() ? NAN : load<float>(fill.data());
  }
  const auto turn =
      type == Type::kFloat ? transpose_floats<float, true> : transpose_floats<double, true>;
  float* out = reinterpret_cast<float*>(matrix);
  if (!turn(columns, height / 4 * 4, fills, out, width)) return false;
  // The last rows, along with some that are done.
  for (const char*& column : columns) column += (height - 4) * kTypeBytes[int(type)];
  return height % 4 == 0 || turn(columns, 4, fills, out + (height - 4) * width, width);
#else
  return false;
#endif
}

}  // namespace tabcollate

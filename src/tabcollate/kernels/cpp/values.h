// Takes values through their ops a block at a time, from where they lie to where a layout wants
// them.
#pragma once

#include "decode.h"
#include "rows.h"

namespace tabcollate {

// For where the processor does not follow by itself, as with many columns side by side.
inline void prefetch_values(const Rows& rows, int64_t first, int64_t count) {
  if (first >= rows.count) return;
  const Span& span = *rows.span_at(first);
  const Numbers& numbers = span.array->numbers;
  if (span.array->kind != Array::kNumbers || numbers.stride > 8) return;
  count = std::min(count, span.position + span.count - first);
  for (int64_t at = 0; at < count * numbers.stride; at += 64) {
    TC_PREFETCH(span.address_of(first) + at);
  }
}

// The span that holds the value at `first`, if its numbers lie together, none is null, and no op
// but the cast and the fill changes them. Otherwise null.
TC_INLINE const Span* bare_span(const Rows& rows, int64_t first) {
  const Decoder& decoder = *rows.source->decoder;
  if (first == rows.size() || rows.zipped.size || decoder.kind != Decoder::kNumbers ||
      decoder.missing || rows.source->finish.changes(decoder.format)) {
    return nullptr;
  }
  const Span* span = rows.span_at(first);
  const Array& array = *span->array;
  const Numbers& numbers = array.numbers;
  const bool is_bare = array.kind == Array::kNumbers && !array.flags && !numbers.validity &&
                       numbers.stride == kTypeBytes[int(numbers.type)] &&
                       (rows.given_rank || !decoder.splits_numbers());
  return is_bare ? span : nullptr;
}

namespace values {

template <class T>
TC_INLINE bool is_nan(T value) {
  if constexpr (std::is_same_v<T, Half>) return (value.bits & 0x7FFF) > 0x7C00;
  else if constexpr (std::is_same_v<T, BFloat>) return (value.bits & 0x7FFF) > 0x7F80;
  else return value != value;
}

template <class T>
TC_INLINE void fill_nans(T* values, int64_t count, T fill) {
  for (int64_t i = 0; i < count; ++i) values[i] = is_nan(values[i]) ? fill : values[i];
}

template <class T>
void fill_floats(char* given, int64_t count, const std::string& fill, uint8_t* missing) {
  T* values = reinterpret_cast<T*>(given);
  for (int64_t i = 0; missing && i < count; ++i) missing[i] = is_nan(values[i]);
  if (!fill.empty()) vectorised<fill_nans<T>>(values, count, load<T>(fill.data()));
}

// Also notes in `missing`, if that is given, which values were.
inline void fill_missing(const Caster& block, const std::string& fill, uint8_t* missing) {
  if (fill.empty() && !missing) return;
  const int64_t count = block.count();
  switch (block.format().type) {
    case Type::kFloat: return fill_floats<float>(block.values(), count, fill, missing);
    case Type::kDouble: return fill_floats<double>(block.values(), count, fill, missing);
    case Type::kHalf: return fill_floats<Half>(block.values(), count, fill, missing);
    case Type::kBFloat: return fill_floats<BFloat>(block.values(), count, fill, missing);
    default:
      for (int64_t i = 0; missing && i < count; ++i) missing[i] = block.flag(i) & kMissing;
      for (int64_t i = 0; block.seen() & kMissing && i < count; ++i) {
        if (block.flag(i) & kMissing)
          std::copy(fill.begin(), fill.end(), block.values() + size_t(i) * fill.size());
      }
  }
}

// The check and the fill. `earlier` are the flags from before a cast.
TC_INLINE bool accept(const Rows& rows, const Finish& finish, const Caster& block, uint8_t earlier,
                      uint8_t* missing) {
  const uint8_t seen = block.seen() | earlier;
  if (seen & finish.refused) return false;
  if (seen & finish.reported) rows.seen |= seen & finish.reported;
  fill_missing(block, finish.fill, missing);
  return true;
}

TC_INLINE bool run_ops(const Rows& rows, int64_t first, int64_t count, char* out,
                       uint8_t* missing) {
  const Decoder& decoder = *rows.source->decoder;
  const Finish& finish = rows.source->finish;
  const bool is_changed = finish.changes(decoder.format);
  int64_t given = count;
  if (finish.spread > 1) first /= finish.spread, given /= finish.spread;
  alignas(32) double values[Caster::kBlock];
  const Format& format = rows.source->format();
  Caster block(is_changed ? decoder.format : format,
               is_changed ? reinterpret_cast<char*>(values) : out, given);
  LeafDecoder leaves(decoder, !rows.given_rank, uint8_t(~(finish.refused | finish.reported)),
                     block);
  if (!leaves.put(rows.span_at(first), first, given)) return false;
  if (!is_changed) return accept(rows, finish, block, 0, missing);
  for (const auto& step : finish.steps) step->apply(values, given, first);
  Caster cast(format, out, count);
  cast.put({Type::kDouble, reinterpret_cast<char*>(values), 8, nullptr, 0}, 0, count);
  return accept(rows, finish, cast, block.seen(), missing);
}

// Copies `count` runs of `size` items, to places that are `stride` items apart.
template <class T>
void scatter(const char* from, int64_t count, int64_t size, char* to, int64_t stride) {
  for (int64_t k = 0; k < size; ++k) {
    for (int64_t i = 0; i < count; ++i) {
      reinterpret_cast<T*>(to)[i * stride + k] = load<T>(from, i * size + k);
    }
  }
}

TC_NOINLINE inline bool read_zipped(const Rows& rows, int64_t first, int64_t count, char* out,
                                    uint8_t* missing) {
  const int64_t width = rows.levels[1].width, bytes = rows.source->format().bytes();
  const auto copy = bytes == 1   ? scatter<uint8_t>
                    : bytes == 2 ? scatter<uint16_t>
                    : bytes == 4 ? scatter<uint32_t>
                                 : scatter<uint64_t>;
  constexpr int64_t kItems = 256;
  alignas(32) char values[Caster::kBlock * 8], gaps[Caster::kBlock];
  for (int64_t done = 0; done < count; done += kItems * width) {
    const int64_t item = (first + done) / width, items = std::min(kItems, (count - done) / width);
    int64_t at = done;
    for (const Rows* part : rows.zipped) {
      const int64_t size = part->source->finish.spread;
      if (!run_ops(*part, item * size, items * size, values,
                   missing ? reinterpret_cast<uint8_t*>(gaps) : nullptr))
        return false;
      copy(values, items, size, out + at * bytes, width);
      if (missing)
        scatter<uint8_t>(gaps, items, size, reinterpret_cast<char*>(missing + at), width);
      at += size;
    }
  }
  return true;
}

// Rounds floats that lie together in one loop, beside which setting up each block would cost a
// tenth. False if they need more than that.
TC_NOINLINE inline bool shorten_bare_floats([[maybe_unused]] const Rows& rows,
                                            [[maybe_unused]] int64_t first,
                                            [[maybe_unused]] int64_t count,
                                            [[maybe_unused]] char* out) {
#if TC_HAS_AVX2
  const Span* span = bare_span(rows, first);
  if (!use_avx2 || !span || span->array->numbers.type != Type::kFloat ||
      span->position + span->count < first + count || !rows.source->finish.fill.empty())
    return false;
  const char* data = span->address_of(first);
  const Type type = rows.source->format().type;
  if (type == Type::kHalf) return to_short_floats<float>(data, count, reinterpret_cast<Half*>(out));
  if (type == Type::kBFloat)
    return to_short_floats<float>(data, count, reinterpret_cast<BFloat*>(out));
#endif
  return false;
}

}  // namespace values

// Writes the values from `first` on, and which were missing if that is asked for. False if one is
// bad or rare, so that Python must look at the column.
inline bool read_values(const Rows& rows, int64_t first, int64_t count, char* out,
                        uint8_t* missing = nullptr) {
  if (rows.zipped.size) return values::read_zipped(rows, first, count, out, missing);
  const int64_t bytes = rows.source->format().bytes();
  if (bytes == 2 && !missing && values::shorten_bare_floats(rows, first, count, out)) return true;
  for (int64_t done = 0; done < count; done += Caster::kBlock) {
    const int64_t size = std::min(Caster::kBlock, count - done);
    if (!values::run_ops(rows, first + done, size, out + done * bytes,
                         missing ? missing + done : nullptr)) {
      return false;
    }
  }
  return true;
}

// A bare span whose values no op changes at all, or null.
inline const Span* unchanged_span(const Rows& rows, int64_t first) {
  const Format& format = rows.source->format();
  const Span* span = bare_span(rows, first);
  const bool may_be_filled = format.is_float() && !rows.source->finish.fill.empty();
  return span && span->array->numbers.type == format.type && format.type != Type::kBool &&
                 !may_be_filled && !format.is_narrow()
             ? span
             : nullptr;
}

}  // namespace tabcollate

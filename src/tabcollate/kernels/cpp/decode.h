// Decodes a block of leaves. The codecs define it, and take whatever gives false here.
#pragma once

#include "decoder.h"
#include "grammar.h"
#include "label_cells.h"
#include "time_parser.h"

namespace tabcollate {

class LeafDecoder {
 public:
  // Cells are read more warily than the items of lists. `harmless` flags need not be found.
  LeafDecoder(const Decoder& decoder, bool are_cells, uint8_t harmless, Caster& out)
      : decoder_(decoder), are_cells_(are_cells), harmless_(harmless), out_(out) {}

  // The values from `position` on, where `span` holds the first.
  bool put(const Span* span, int64_t position, int64_t count) {
    for (const int64_t stop = position + count; position < stop;) {
      const Array& array = *span->array;
      const int64_t skipped = position - span->position;
      const int64_t size = std::min(span->count - skipped, stop - position);
      int64_t taken = size;
      if (size < kShort && size < stop - position && is_gathered(array)) {
        if (!put_gathered(span, skipped, stop - position, taken)) return false;
      } else if (!put(array, (span++)->first + skipped, size)) {
        return false;
      }
      position += taken;
    }
    return true;
  }

 private:
  static constexpr int64_t kBlock = Caster::kBlock, kShort = 128;
  static constexpr double kMostSeconds = 1e12;  // as in codecs/clock.py

  const Decoder& decoder_;
  const bool are_cells_;
  const uint8_t harmless_;
  Caster& out_;

  static bool is_gathered(const Array& array) {
    const Numbers& numbers = array.numbers;
    return array.kind == Array::kTexts ||
           (array.kind != Array::kNulls && numbers.stride && !numbers.validity && !array.flags &&
            numbers.stride == kTypeBytes[int(numbers.type)]);
  }

  // Cut rows are many short spans of one array, which are decoded quicker as one.
  TC_NOINLINE bool put_gathered(const Span*& span, int64_t skipped, int64_t most, int64_t& taken) {
    const Array& array = *span->array;
    const int64_t stride = array.numbers.stride;
    alignas(32) char memory[kBlock * sizeof(Cell)];
    for (taken = 0; taken < most && span->array == &array; ++span, skipped = 0) {
      const int64_t first = span->first + skipped,
                    size = std::min(span->count - skipped, most - taken);
      if (array.kind != Array::kTexts) {
        std::memcpy(memory + taken * stride,
                    array.numbers.data + (array.numbers.offset + first) * stride,
                    size_t(size * stride));
      } else {
        for (int64_t i = 0; i < size; ++i) {
          if (!array.cell(first + i, *new (memory + size_t(taken + i) * sizeof(Cell)) Cell))
            return false;
        }
      }
      taken += size;
    }
    Array gathered = array;
    gathered.index = Array::kPointers, gathered.offsets = gathered.numbers.data = memory;
    gathered.numbers.offset = 0;
    return put(gathered, 0, taken);
  }

  TC_INLINE bool put(const Array& array, int64_t first, int64_t count) {
    return decoder_.text_format ? put_formatted(array, first, count)
                                : put_plain(array, first, count);
  }

  TC_NOINLINE bool put_formatted(const Array& array, int64_t first, int64_t count) {
    const TextFormat& format = *decoder_.text_format;
    if (array.kind == Array::kNumbers && format.is_time) return false;
    if (array.kind != Array::kTexts) return put_plain(array, first, count);
    constexpr int64_t kCells = 128;
    char text[kCells * TextFormat::kRoom] = {};
    Cell cells[kCells];
    Array plain = array;
    plain.index = Array::kPointers, plain.offsets = cells;
    for (int64_t done = 0; done < count; done += kCells) {
      const int64_t size = std::min(kCells, count - done);
      for (int64_t i = 0; i < size; ++i) {
        Cell& cell = cells[i];
        if (!decoder_.cell(array, first + done + i, cell)) return false;
        strip(cell.begin, cell.end);
        if (cell.begin == cell.end) continue;
        char* out = text + i * TextFormat::kRoom;
        cell = {out, format.rewrite(cell.begin, cell.end, out), std::end(text), false};
        if (!cell.end) return false;
      }
      if (!put_plain(plain, 0, size)) return false;
    }
    return true;
  }

  TC_INLINE bool put_plain(const Array& array, int64_t first, int64_t count) {
    if (decoder_.refused & (array.kind == Array::kNumbers ? int{kCount} : array.time_kinds))
      return false;
    if (decoder_.kind == Decoder::kClock && array.kind != Array::kNulls)
      return !decoder_.missing && put_clock(array, first, count);
    switch (array.kind) {
      case Array::kNulls:
        for (int64_t i = 0; i < count; ++i) out_.set_missing(i);
        return out_.advance(count), true;
      case Array::kNumbers:
        if (are_cells_ && decoder_.splits_numbers()) return false;
        if (decoder_.kind == Decoder::kLabels) return code_numbers(array, first, count);
        if (decoder_.kind == Decoder::kTimes && may_be_dates(array, first, count)) return false;
        return put_numbers(array, first, count);
      case Array::kTimes:
        if (decoder_.missing) return false;
        if (decoder_.kind == Decoder::kTimes) return put_times(array, first, count);
        return decoder_.kind == Decoder::kNumbers && !decoder_.is_fitted &&
               put_numbers(array, first, count);
      case Array::kTexts:
        if (decoder_.kind == Decoder::kLabels) return code_texts(array, first, count);
        if (decoder_.kind == Decoder::kTimes)
          return !decoder_.missing && parse_times(array, first, count);
        return with_parsed_type(decoder_.parsed, [&](auto type) {
          return parse_numbers<decltype(type)>(array, first, count);
        });
      default: return false;
    }
  }

  TC_INLINE bool put_numbers(const Array& array, int64_t first, int64_t count) {
    const Format& format = out_.format();
    if (array.greatest_integer >> format.precision && !(harmless_ & kInexact)) return false;
    if (decoder_.missing && decoder_.missing->has_numbers())
      return put_unlisted(array, first, count);
    return put_flagged(array, first, count);
  }

  // What `missing` lists is a null before the cast can judge it.
  TC_NOINLINE bool put_unlisted(const Array& array, int64_t first, int64_t count) {
    const Numbers& given = array.numbers;
    if (!given.stride || given.type == Type::kBits || given.type == Type::kBool) return false;
    uint8_t validity[kBlock / 8];
    std::memset(validity, 0xFF, sizeof validity);
    const auto clear = [&](int64_t i) { validity[i / 8] &= uint8_t(~(1 << i % 8)); };
    for (int64_t i = 0; (given.validity || array.flags) && i < count; ++i) {
      if (array.flags && array.flags[first + i] & ~kMissing) return false;
      if (array.is_null(first + i)) clear(i);
    }
    decoder_.missing->find(given, first, count, clear);
    Array rest;
    rest.numbers = {given.type, given.data + (given.offset + first) * given.stride, given.stride,
                    validity, 0};
    rest.flags = array.flags ? array.flags + first : nullptr;
    return put_flagged(rest, 0, count);
  }

  TC_INLINE bool put_flagged(const Array& array, int64_t first, int64_t count) {
    const Format& format = out_.format();
    out_.put(array.numbers, first, count);
    for (int64_t i = 0; array.flags && i < count; ++i) {
      const uint8_t flag = array.flags[first + i];
      if (flag & kFraction && format.type == Type::kBool) return false;
      if (flag) out_.set_flag(i - count, flag);
    }
    return true;
  }

  template <class T>
  TC_NOINLINE bool parse_numbers(const Array& array, int64_t first, int64_t count) {
    T values[kBlock];
    uint8_t flags[kBlock];
    Writer<T> writer;
    writer.precision = decoder_.format.precision;
    writer.values = values, writer.flags = flags, writer.value_room = count;
    Parser<T> parser(writer);
    for (int64_t i = first; i < first + count; ++i) {
      Cell cell;
      Number number;
      if (!decoder_.cell(array, i, cell)) return false;
      if (scan_whole(cell.begin, cell.end, cell.limit, number)) {
        writer.set(writer.count[0]++, convert<T>(number, writer.precision));
      } else if (!parser.cell(cell.begin, cell.end, cell.limit) || parser.depth) {
        return false;
      }
    }
    Array parsed;
    parsed.numbers = {decoder_.parsed, reinterpret_cast<char*>(values), sizeof(T), nullptr, 0};
    parsed.flags = writer.flagged ? flags : nullptr;
    return put_numbers(parsed, 0, count);
  }

  // Where the table's codes are written: in their place if that holds them.
  int64_t* room_for_codes(int64_t* spare) const {
    const bool is_final = out_.format().type == Type::kInt64 && !decoder_.recode;
    return is_final ? reinterpret_cast<int64_t*>(out_.next()) : spare;
  }

  // The recipe has checked that the dtype holds every code.
  TC_NOINLINE bool put_codes(const int64_t* codes, int64_t count, bool has_missing) {
    int64_t own[kBlock];
    const char* given = reinterpret_cast<const char*>(codes);
    const Type type = decoder_.recode ? decoder_.recode->type : Type::kInt64;
    if (decoder_.recode) {
      int64_t* room = type == Type::kInt64 && out_.format().type == type
                          ? reinterpret_cast<int64_t*>(out_.next())
                          : own;
      if (!decoder_.recode->apply(codes, count, room)) return false;
      given = reinterpret_cast<const char*>(room);
    }
    if (given == out_.next()) out_.advance(count);
    else out_.put({type, given, 8, nullptr, 0}, 0, count);
    for (int64_t i = 0; has_missing && i < count; ++i) {
      if (codes[i] == kMissingCode) out_.set_missing(i - count);
    }
    return true;
  }

  TC_NOINLINE bool code_numbers(const Array& array, int64_t first, int64_t count) {
    static_assert(kBlock <= CodeTable::kPart);
    int64_t spare[kBlock], *codes = room_for_codes(spare);
    const Numbers& numbers = array.numbers;
    const CodeTable& table = *decoder_.table;
    const std::optional<Missing>& missing = decoder_.missing;
    if (decoder_.is_fitted && table.lacks_integers()) return false;  // `fit` may refuse numbers
    if (numbers.type == Type::kInt64 && numbers.stride == 8 && !numbers.validity && !missing) {
      return table.code_integers(numbers.data + 8 * (numbers.offset + first), count, codes) &&
             put_codes(codes, count, false);
    }
    Caster integers(kInt64Format, reinterpret_cast<char*>(codes), count);
    integers.put(numbers, first, count);
    if (integers.seen() & ~kMissing) return false;
    if (numbers.type == Type::kBool || numbers.type == Type::kBits) {
      const int64_t both[] = {table.code_bool(false), table.code_bool(true)};
      if (both[0] == kUndecided || both[1] == kUndecided || missing) return false;
      for (int64_t i = 0; i < count; ++i) codes[i] = both[codes[i] != 0];
    } else {
      const Numbers whole{Type::kInt64, integers.values(), 8, nullptr, 0};
      if (missing)
        missing->find(whole, 0, count, [&](int64_t i) { integers.set_flag(i - count, kMissing); });
      if (!table.code_integers(integers.values(), count, codes)) return false;
    }
    for (int64_t i = 0; integers.seen() && i < count; ++i) {
      if (integers.flag(i)) codes[i] = kMissingCode;
    }
    return put_codes(codes, count, integers.seen());
  }

  struct CellsFrom {
    const Array& array;
    int64_t first;
    bool& is_sound;

    TC_INLINE Cell operator[](int64_t i) const {
      Cell cell;
      if (TC_UNLIKELY(!array.cell(first + i, cell))) is_sound = false;
      return cell;
    }
  };

  TC_NOINLINE bool code_texts(const Array& array, int64_t first, int64_t count) {
    int64_t spare[kBlock], *codes = room_for_codes(spare);
    bool is_sound = true;
    CodeTable::Seen seen =
        decoder_.table->code_texts(CellsFrom{array, first, is_sound}, count,
                                   are_cells_ ? kCells : kItems, decoder_.has_missing_words, codes);
    if (!is_sound || seen.undecided) return false;
    for (int64_t i = 0; decoder_.keeps_known && i < count; ++i) {
      Cell cell;
      if (codes[i] != kFirstBucket || !array.cell(first + i, cell)) continue;
      if (are_cells_ && may_open_list(cell)) return false;
      if (std::all_of(cell.begin, cell.end, is_space)) codes[i] = seen(kMissingCode);
    }
    for (int64_t i = 0; decoder_.missing && i < count; ++i) {
      Cell cell;
      if (!decoder_.cell(array, first + i, cell)) return false;
      if (cell.null) codes[i] = seen(kMissingCode);
    }
    return put_codes(codes, count, seen.missing);
  }

  // Such as 20240105, also with a time of day after it.
  TC_NOINLINE static bool may_be_dates(const Array& array, int64_t first, int64_t count) {
    double values[kBlock];
    Caster(kDoubleFormat, reinterpret_cast<char*>(values), count).put(array.numbers, first, count);
    return std::any_of(values, values + count, [](double value) {
      return (value >= 19e6 && value <= 21e6) || (value >= 19e12 && value <= 21e12);
    });
  }

  TC_NOINLINE bool parse_times(const Array& array, int64_t first, int64_t count) {
    int64_t counts[kBlock];
    uint8_t validity[kBlock / 8];
    Array times;
    times.tick = tick_of("us");
    times.numbers = {Type::kInt64, reinterpret_cast<char*>(counts), 8, nullptr, 0};
    for (int64_t i = 0; i < count; ++i) {
      Cell cell;
      if (!array.cell(first + i, cell)) return false;
      strip(cell.begin, cell.end);
      TimeParser time(cell.begin, cell.end);
      if (cell.begin == cell.end) {
        if (!times.numbers.validity)
          times.numbers.validity = std::memset(validity, 0xFF, sizeof validity);
        validity[i / 8] &= uint8_t(~(1 << i % 8));
      } else if (!time.parse() || time.nanoseconds || time.kind & decoder_.refused) {
        return false;
      }
      counts[i] = time.microseconds;
    }
    return put_times(times, 0, count);
  }

  TC_NOINLINE bool put_times(const Array& array, int64_t first, int64_t count) {
    if (array.tick == decoder_.tick) return put_numbers(array, first, count);
    int64_t counts[kBlock];
    Caster given(kInt64Format, reinterpret_cast<char*>(counts), count);
    given.put(array.numbers, first, count);
    const int64_t divisor = decoder_.tick / array.tick;
    // Dividing by a constant is several times quicker.
    const bool is_put = !divisor ? put_multiplied(counts, count, array.tick / decoder_.tick)
                        : divisor == 1000       ? put_divided<1000>(counts, count)
                        : divisor == 1000000    ? put_divided<1000000>(counts, count)
                        : divisor == 1000000000 ? put_divided<1000000000>(counts, count)
                                                : put_divided<0>(counts, count, divisor);
    for (int64_t i = 0; is_put && given.seen() && i < count; ++i) {
      if (given.flag(i)) out_.set_missing(i - count);
    }
    return is_put;
  }

  // The whole seconds that a clock shows.
  TC_NOINLINE bool put_clock(const Array& array, int64_t first, int64_t count) {
    constexpr int64_t kSecond = 1000000000;
    double* seconds = reinterpret_cast<double*>(out_.next());
    const Zone* zone = decoder_.zone ? decoder_.zone : array.zone;
    if (array.kind == Array::kTexts) {
      for (int64_t i = 0; i < count; ++i) {
        Cell cell;
        if (!array.cell(first + i, cell)) return false;
        strip(cell.begin, cell.end);
        TimeParser time(cell.begin, cell.end);
        if (cell.begin != cell.end && (!time.parse() || time.kind & decoder_.refused)) return false;
        seconds[i] = cell.begin == cell.end ? NAN : double(floored<1000000>(time.microseconds));
        if (!zone) seconds[i] += double(time.offset);
        else if (time.has_clock && !zone->shift(seconds + i, 1)) return false;
      }
      return out_.advance(count), true;
    }
    if (array.kind == Array::kNumbers) {
      if (!decoder_.tick || decoder_.splits_numbers() || may_be_dates(array, first, count))
        return false;
      if (!put_numbers(array, first, count)) return false;
      const double factor = double(std::max<int64_t>(decoder_.tick / kSecond, 1));
      const double divisor = double(std::max<int64_t>(kSecond / decoder_.tick, 1));
      for (int64_t i = 0; i < count; ++i) {
        seconds[i] = std::floor(seconds[i] * factor / divisor);
        if (std::fabs(seconds[i]) > kMostSeconds) return false;
      }
      return !zone || decoder_.tick > kSecond || zone->shift(seconds, count);
    }
    if (array.kind != Array::kTimes || array.time_kinds & kDuration) return false;
    int64_t counts[kBlock];
    Caster given(kInt64Format, reinterpret_cast<char*>(counts), count);
    given.put(array.numbers, first, count);
    const bool is_near = array.tick == 1      ? to_seconds<kSecond>(counts, count, 1, seconds)
                         : array.tick == 1000 ? to_seconds<1000000>(counts, count, 1, seconds)
                         : array.tick == 1000000
                             ? to_seconds<1000>(counts, count, 1, seconds)
                             : to_seconds<1>(counts, count, double(array.tick / kSecond), seconds);
    for (int64_t i = 0; given.seen() && i < count; ++i) {
      if (given.flag(i)) seconds[i] = NAN;
    }
    out_.advance(count);
    return is_near && (!zone || array.tick > kSecond || zone->shift(seconds, count));
  }

  template <int64_t kDivisor>
  TC_INLINE static int64_t floored(int64_t count) {
    const int64_t sign = count >> 63;
    return int64_t(uint64_t(count ^ sign) / kDivisor) ^ sign;
  }

  template <int64_t kDivisor>
  static bool to_seconds(const int64_t* counts, int64_t count, double factor, double* seconds) {
    bool is_near = true;
    for (int64_t i = 0; i < count; ++i) {
      seconds[i] = double(floored<kDivisor>(counts[i])) * factor;
      is_near &= std::fabs(seconds[i]) <= kMostSeconds;
    }
    return is_near;
  }

  bool put_multiplied(int64_t* counts, int64_t count, int64_t factor) {
    const int64_t limit = INT64_MAX / factor;
    for (int64_t i = 0; i < count; ++i) {
      if (counts[i] > limit || counts[i] < -limit) return false;
      counts[i] *= factor;
    }
    return out_.put({Type::kInt64, reinterpret_cast<char*>(counts), 8, nullptr, 0}, 0, count), true;
  }

  template <int64_t kDivisor>
  bool put_divided(int64_t* counts, int64_t count, int64_t given = 0) {
    const int64_t divisor = kDivisor ? kDivisor : given;
    const Format& format = out_.format();
    const bool is_float = format.is_float();
    for (int64_t i = 0; i < count; ++i) {
      int64_t whole = counts[i] / divisor, part = counts[i] % divisor;
      if (part < 0) --whole, part += divisor;
      if (!is_float) {
        if (part) out_.set_flag(i, kFraction);
        counts[i] = whole;
        continue;
      }
      if (!holds(uint64_t(std::abs(whole)), format.precision)) out_.set_flag(i, kInexact);
      // One division rounds correctly, if a double holds the count.
      const bool is_exact = counts[i] > -(int64_t{1} << 53) && counts[i] < int64_t{1} << 53;
      counts[i] = bit_cast<int64_t>(is_exact ? double(counts[i]) / double(divisor)
                                             : double(whole) + double(part) / double(divisor));
    }
    const Type type = is_float ? Type::kDouble : Type::kInt64;
    return out_.put({type, reinterpret_cast<char*>(counts), 8, nullptr, 0}, 0, count), true;
  }
};

}  // namespace tabcollate

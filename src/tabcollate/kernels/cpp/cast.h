// Casts numbers to a tensor's dtype, and flags what that damages. casts.py defines it.
#pragma once

#include <algorithm>

#include "binding.h"
#include "half.h"
#include "number.h"

namespace tabcollate {

// As TYPE_CODES in contract.py. kBits, which is Arrow's bool, is no target.
enum class Type {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat,
  kDouble,
  kBool,
  kHalf,
  kBits,
  kBFloat  // Python has float32 in its place
};
inline constexpr int64_t kTypeBytes[] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 1, 2, 0, 2};

inline bool is_float(Type type) {
  return type == Type::kFloat || type == Type::kDouble || type == Type::kHalf ||
         type == Type::kBFloat;
}

inline Type source_type(int code) {
  require(code >= 0 && code <= int(Type::kBits) && code != int(Type::kHalf), "unknown source");
  return Type(code);
}

// As Format in contract.py.
struct Format {
  Type type;
  int precision;
  double too_large;
  int has_infinity;

  constexpr Format(Type stored, int bits)
      : type(stored), precision(bits), too_large(HUGE_VAL), has_infinity(1) {}

  explicit Format(PyObject* tuple) {
    int code;
    PyObject* storage;
    checked(
        PyArg_ParseTuple(tuple, "Oiidp", &storage, &code, &precision, &too_large, &has_infinity));
    require(code >= 0 && code < int(Type::kBits) && precision > 0 && precision < 64, "bad format");
    type = Type(code);
  }
  int64_t bytes() const { return kTypeBytes[int(type)]; }
  bool is_float() const { return tabcollate::is_float(type); }
  // Whether its type also stands in for a narrower one, as float32 does for bfloat16.
  bool is_narrow() const { return too_large < HUGE_VAL; }
};
inline constexpr Format kInt64Format(Type::kInt64, 53), kDoubleFormat(Type::kDouble, 53);

// Numbers of one type, somewhere in memory.
struct Numbers {
  Type type = Type::kDouble;
  const char* data = nullptr;
  int64_t stride = 0;
  const void* validity = nullptr;
  int64_t offset = 0;
};

inline constexpr int64_t kCastBlock = 1024;  // values, which stay in the first cache

namespace casting {

template <class T>
inline constexpr bool kIsFloat = std::is_floating_point_v<T> || kIsShortFloat<T>;

template <class From, class To>
Value<To> one(From value, const Format& format) {
  using Limits = std::numeric_limits<To>;
  if constexpr (kIsFloat<To>) {
    const To out = static_cast<To>(static_cast<double>(value));
    if (std::fabs(static_cast<double>(out)) >= format.too_large) {
      const bool was_infinite = std::isinf(static_cast<double>(value));
      return {out, was_infinite && format.has_infinity ? uint8_t{0} : uint8_t{kOverflow}};
    }
    if constexpr (std::is_integral_v<From>) {
      const uint64_t size = value > 0 ? uint64_t(value) : 0 - uint64_t(value);
      if (!holds(size, format.precision)) return {out, kInexact};
    }
    return {out, 0};
  } else if constexpr (std::is_integral_v<From>) {
    const bool inside = value > 0 ? uint64_t(value) <= uint64_t(Limits::max())
                                  : int64_t(value) >= int64_t(Limits::min());
    return {static_cast<To>(value), inside ? uint8_t{0} : uint8_t{kRange}};
  } else {
    if (std::isnan(value)) return {0, kMissing};
    const double whole = std::trunc(double{value});
    // For 64 bits the greatest value rounds up to the bound, which adding 1 leaves as it is.
    if (!(whole >= double(Limits::min()) && whole < double(Limits::max()) + 1)) return {0, kRange};
    // NumPy makes any fraction True.
    const To out = std::is_same_v<To, bool> ? To(value != 0) : static_cast<To>(whole);
    constexpr double kFirstGap = double(uint64_t{1} << std::numeric_limits<From>::digits);
    if (std::fabs(whole) >= kFirstGap) return {out, kRounded};
    return {out, whole == value ? uint8_t{0} : uint8_t{kFraction}};
  }
}

// False if some value needs `one`. The checks are sums of bits, so that the loops are vectorised.
template <class From, class To, bool kVectors>
TC_INLINE bool many(const char* __restrict data, int64_t count, To* __restrict out,
                    const Format& format) {
  using Bits = std::conditional_t<sizeof(From) == 8, uint64_t, uint32_t>;
  if constexpr (std::is_integral_v<From> && !kIsShortFloat<To>) {
    using Limits = std::numeric_limits<To>;
    constexpr bool both_signed = std::is_signed_v<From> && std::is_signed_v<To>;
    const int wanted = kIsFloat<To> ? std::min(format.precision, 31) : Limits::digits;
    const int bits = std::min(wanted, std::numeric_limits<From>::digits);
    const Bits bias = both_signed ? Bits{1} << bits : 0;
    Bits seen = 0;
    for (int64_t i = 0; i < count; ++i) {
      const From value = load<From>(data, i);
      if constexpr (kIsFloat<To>) out[i] = static_cast<To>(static_cast<int32_t>(value));
      else out[i] = static_cast<To>(value);
      seen |= Bits(value) + bias;
    }
    return (seen >> (bits - 1) >> 1 >> both_signed) == 0;  // in steps, as it may be every bit
  } else if constexpr (std::is_floating_point_v<To>) {
    const To too_large = static_cast<To>(format.too_large);
    std::conditional_t<sizeof(To) == 8, uint64_t, uint32_t> beyond = 0;
    for (int64_t i = 0; i < count; ++i) {
      out[i] = static_cast<To>(load<From>(data, i));
      beyond |= std::fabs(out[i]) >= too_large;
    }
    return beyond == 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_same_v<To, int64_t>) {
    // Ids come as floats from pandas. Adding 1.5 * 2^52 leaves a whole number in the low bits.
    constexpr double kShift = 0x1.8p52, kBound = sizeof(From) == 4 ? 0x1p24 : 0x1p51;
    uint64_t odd = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double value = load<From>(data, i), shifted = value + kShift;
      out[i] = int64_t(bit_cast<uint64_t>(shifted) - bit_cast<uint64_t>(kShift));
      odd |= uint64_t(shifted - kShift != value) | uint64_t(std::fabs(value) >= kBound);
    }
    return odd == 0;
  } else if constexpr (kVectors && kIsShortFloat<To> && std::is_floating_point_v<From>) {
    return to_short_floats<From>(data, count, out);
  } else if constexpr (kVectors && kIsShortFloat<To>) {
    float floats[kCastBlock];
    return many<From, float, true>(data, count, floats, format) &&
           to_short_floats<float>(reinterpret_cast<char*>(floats), count, out);
  } else {
    return false;
  }
}

#if TC_HAS_AVX2
template <class From, class To>
TC_AVX2 bool many_avx2(const char* data, int64_t count, To* out, const Format& format) {
  return many<From, To, true>(data, count, out, format);
}
#endif

template <class From, class To>
void widen(const Numbers& from, int64_t first, int64_t count, char* out) {
  const char* data = from.data + first * from.stride;
  const auto copy = [&](int64_t stride) {
    for (int64_t i = 0; i < count; ++i) {
      const To value = static_cast<To>(load<From>(data + i * stride));
      std::memcpy(out + i * int64_t{sizeof(To)}, &value, sizeof value);
    }
  };
  if (from.stride == sizeof(From)) copy(sizeof(From));  // a constant stride is vectorised
  else copy(from.stride);
}

}  // namespace casting

// Writes one block of values, and keeps a flag for each once any needs one.
class Caster {
 public:
  static constexpr int64_t kBlock = kCastBlock;

  Caster(const Format& format, char* out, int64_t size)
      : format_(format), first_(out), out_(out), size_(size) {}

  const Format& format() const { return format_; }
  char* values() const { return first_; }
  char* next() const { return out_; }
  int64_t count() const { return index_; }
  uint8_t seen() const { return seen_; }  // of all flags
  uint8_t flag(int64_t index) const { return seen_ ? flags_[index] : 0; }
  const uint8_t* flags() const { return flags_; }  // if any was seen

  void put(const Numbers& from, int64_t first, int64_t count) {
    put_block(from, first + from.offset, count);
  }

  // Counts values that were written at `next`.
  void advance(int64_t count) { out_ += count * format_.bytes(), index_ += count; }

  // These two count from the next value, so those that were just put are below 0.
  void set_flag(int64_t i, uint8_t flag) {
    if (!seen_) std::memset(flags_, 0, size_t(size_));
    seen_ |= flag, flags_[index_ + i] |= flag;
  }

  void set_missing(int64_t i) {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    char* out = out_ + i * format_.bytes();
    switch (format_.type) {
      case Type::kFloat: *reinterpret_cast<float*>(out) = float(nan); break;
      case Type::kDouble: *reinterpret_cast<double*>(out) = nan; break;
      case Type::kHalf: *reinterpret_cast<Half*>(out) = Half(nan); break;
      case Type::kBFloat: *reinterpret_cast<BFloat*>(out) = BFloat(nan); break;
      default: std::memset(out, 0, size_t(format_.bytes())), set_flag(i, kMissing);
    }
  }

 private:
  const Format& format_;
  char *const first_, *out_;
  const int64_t size_;
  int64_t index_ = 0;
  uint8_t seen_ = 0, flags_[kBlock];

  // Small and strided types are first copied to one of five wide ones, which keeps the loops few.
  void put_block(const Numbers& from, int64_t first, int64_t count) {
    switch (from.type) {
      case Type::kInt8: put_as<int8_t, int32_t>(from, first, count); break;
      case Type::kInt16: put_as<int16_t, int32_t>(from, first, count); break;
      case Type::kInt32: put_as<int32_t, int32_t>(from, first, count); break;
      case Type::kInt64: put_as<int64_t, int64_t>(from, first, count); break;
      case Type::kBool:
      case Type::kUInt8: put_as<uint8_t, int32_t>(from, first, count); break;
      case Type::kUInt16: put_as<uint16_t, int32_t>(from, first, count); break;
      case Type::kUInt32: put_as<uint32_t, int64_t>(from, first, count); break;
      case Type::kUInt64: put_as<uint64_t, uint64_t>(from, first, count); break;
      case Type::kHalf: put_as<Half, float>(from, first, count); break;
      case Type::kFloat: put_as<float, float>(from, first, count); break;
      case Type::kDouble: put_as<double, double>(from, first, count); break;
      default: {
        int32_t bits[kBlock];
        for (int64_t i = 0; i < count; ++i) bits[i] = bit_is_set(from.data, first + i);
        put_wide<int32_t>(reinterpret_cast<char*>(bits), from.validity, first, count);
      }
    }
    if (from.validity)
      for_each_null(from.validity, first, count, [&](int64_t i) { set_missing(i); });
    advance(count);
  }

  template <class From, class Wide>
  void put_as(const Numbers& from, int64_t first, int64_t count) {
    char wide[kBlock * sizeof(Wide)];
    const bool ready = std::is_same_v<From, Wide> && from.stride == sizeof(Wide);
    if (!ready) casting::widen<From, Wide>(from, first, count, wide);
    put_wide<Wide>(ready ? from.data + first * from.stride : wide, from.validity, first, count);
  }

  template <class From>
  TC_NOINLINE void put_wide(const char* data, const void* validity, int64_t first, int64_t count) {
    switch (format_.type) {
      case Type::kInt8: return cast<From, int8_t>(data, validity, first, count);
      case Type::kInt16: return cast<From, int16_t>(data, validity, first, count);
      case Type::kInt32: return cast<From, int32_t>(data, validity, first, count);
      case Type::kInt64: return cast<From, int64_t>(data, validity, first, count);
      case Type::kUInt8: return cast<From, uint8_t>(data, validity, first, count);
      case Type::kUInt16: return cast<From, uint16_t>(data, validity, first, count);
      case Type::kUInt32: return cast<From, uint32_t>(data, validity, first, count);
      case Type::kUInt64: return cast<From, uint64_t>(data, validity, first, count);
      case Type::kFloat: return cast<From, float>(data, validity, first, count);
      case Type::kDouble: return cast<From, double>(data, validity, first, count);
      case Type::kBool: return cast<From, bool>(data, validity, first, count);
      case Type::kBFloat: return cast<From, BFloat>(data, validity, first, count);
      default: return cast<From, Half>(data, validity, first, count);
    }
  }

  template <class From, class To>
  void cast(const char* data, const void* validity, int64_t first, int64_t count) {
    To* out = reinterpret_cast<To*>(out_);
    auto many = &casting::many<From, To, false>;
#if TC_HAS_AVX2
    if (use_avx2) many = &casting::many_avx2<From, To>;
#endif
    if (many(data, count, out, format_)) return;
    for (int64_t i = 0; i < count; ++i) {
      if (validity && !bit_is_set(validity, first + i)) continue;
      const Value<To> item = casting::one<From, To>(load<From>(data, i), format_);
      out[i] = item.value;
      if (item.flag) set_flag(i, item.flag);
    }
  }
};

}  // namespace tabcollate

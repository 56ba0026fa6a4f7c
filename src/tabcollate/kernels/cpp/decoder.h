// How a column's leaves become numbers. Each codec's `instruction` gives these members.
#pragma once

#include <optional>

#include "arguments.h"
#include "array.h"
#include "formats.h"
#include "missing.h"

namespace tabcollate {

// Gives the labels of a plain list, a mapping or a closed vocabulary their own codes.
class Recode {
 public:
  const Type type;  // of the codes, which take eight bytes

  explicit Recode(Arguments given) : type(source_type(int(given.integer()))) {
    require(kTypeBytes[int(type)] == 8, "bad codes");
    if (!given.takes_none()) {
      PyObject* bytes = owner_.emplace(Py_NewRef(given.object())).get();
      codes_ = checked(PyBytes_AsString(bytes)), count_ = PyBytes_Size(bytes) / 8;
    }
    if (!given.takes_none()) unknown_ = given.integer();
  }

  // From the table's codes. A missing label gets any. False if one is unknown and has none.
  bool apply(const int64_t* codes, int64_t count, int64_t* out) const {
    constexpr int64_t kFirst = kFirstBucket + 1;
    const int64_t other = unknown_.value_or(0);
    if (!unknown_ && std::find(codes, codes + count, kFirstBucket) != codes + count) return false;
    if (!codes_) return vectorised<shift>(codes, count, other, out), true;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t position = codes[i] - kFirst;
      out[i] = position >= 0 && position < count_ ? load<int64_t>(codes_, position) : other;
    }
    return true;
  }

 private:
  const char* codes_ = nullptr;  // by position, unless that is the code
  int64_t count_ = 0;
  std::optional<Object> owner_;
  std::optional<int64_t> unknown_;  // its bits

  TC_INLINE static void shift(const int64_t* codes, int64_t count, int64_t other, int64_t* out) {
    for (int64_t i = 0; i < count; ++i) {
      out[i] = codes[i] > kFirstBucket ? codes[i] - kFirstBucket - 1 : other;
    }
  }
};

struct Decoder {
  enum Kind { kNumbers, kLabels, kTimes, kClock };

  Kind kind;
  Format format;
  Type parsed;  // what number text is parsed as, before its cast
  std::optional<std::string> separator;
  bool parses_lists, expects_lists, is_fitted;
  std::optional<TextFormat> text_format;
  std::optional<Missing> missing;

  int64_t refused = 0;               // the kinds of times that `fit` has ruled out
  int64_t tick = 0;                  // of times, in nanoseconds
  const CodeTable* table = nullptr;  // of labels
  std::optional<Object> table_owner;
  std::optional<Object> zone_tables;  // of a clock, for `Zone::load`
  Zone* zone = nullptr;               // likewise; null for each time's own
  std::optional<Recode> recode;
  bool has_missing_words = false;    // an unknown label such as NA is missing
  bool keeps_known = false;          // a cell that is a known label is not split
  bool checks_guesses = false;       // the known labels may speak against a guessed split
  bool is_separator_learnt = false;  // so a cell in brackets is still a list

  explicit Decoder(Arguments given) : kind(kind_of(given.name())), format(given.format()) {
    parsed = source_type(int(given.integer()));
    if (!given.takes_none()) separator = given.bytes();
    parses_lists = given.flag(), expects_lists = given.flag(), is_fitted = given.flag();
    if (!given.takes_none()) text_format.emplace(given.tuple());
    if (!given.takes_none()) missing.emplace(given.tuple());
    if (kind == kTimes || kind == kClock) refused = given.integer();
    if (kind == kTimes) {
      require((tick = tick_of(given.name())) > 0, "unknown unit");
    } else if (kind == kClock) {
      require(format.type == Type::kDouble, "a clock gives doubles");
      tick = tick_of(given.name()), zone_tables.emplace(Py_NewRef(given.object()));
      if (!given.takes_none()) (zone = Zone::named(given.name()))->load(zone_tables->get());
    } else if (kind == kLabels) {
      table = &in_capsule<CodeTable>(table_owner.emplace(Py_NewRef(given.object())).get());
      if (!given.takes_none()) recode.emplace(given.tuple());
      has_missing_words = given.flag(), keeps_known = given.flag();
      checks_guesses = given.flag(), is_separator_learnt = given.flag();
    }
  }

  // The cell, or a null if `missing` lists it. False if that is left to Python.
  TC_INLINE bool cell(const Array& array, int64_t i, Cell& out) const {
    return array.cell(i, out) && (!missing || missing->blank_out(out));
  }

  // Whether it only casts numbers to a float type.
  bool gives_floats() const { return kind == kNumbers && format.is_float() && !missing; }

  // Whether a cell that a reader took for one number may hold the separator.
  bool splits_numbers() const {
    return separator && (separator->empty() || separator == "." || separator == "-");
  }

  // Whether a cell of text may be a list, so that all must be read before their shape is known.
  bool opens_text() const {
    if (text_format) return bool(separator);
    return separator || kind == kNumbers || (kind == kLabels && parses_lists && expects_lists);
  }

 private:
  static Kind kind_of(const std::string& name) {
    if (name == "clock") return kClock;
    require(name == "numbers" || name == "labels" || name == "times", "unknown decoder");
    return name == "numbers" ? kNumbers : name == "labels" ? kLabels : kTimes;
  }
};

// Calls `work` with a value of the type that text is parsed as.
template <class Work>
auto with_parsed_type(Type type, Work work) {
  switch (type) {
    case Type::kFloat: return work(float{});
    case Type::kDouble: return work(double{});
    case Type::kUInt64: return work(uint64_t{});
    default: return work(int64_t{});
  }
}

}  // namespace tabcollate

// How a column's leaves become numbers. Each codec's `instruction` gives these members.
#pragma once

#include <optional>

#include "arguments.h"
#include "array.h"
#include "code_table.h"
#include "formats.h"

namespace tabcollate {

struct Decoder {
  enum Kind { kNumbers, kLabels, kTimes, kClock };

  Kind kind;
  Format format;
  Type parsed;  // what number text is parsed as, before its cast
  std::optional<std::string> separator;
  bool parses_lists, expects_lists, is_fitted;
  std::optional<TextFormat> text_format;

  int64_t tick = 0;                  // of times, in nanoseconds
  const CodeTable* table = nullptr;  // of labels
  std::optional<Object> table_owner;
  std::optional<Object> zone_tables;  // of a clock, for `Zone::load`
  Zone* zone = nullptr;               // likewise; null for each time's own

  explicit Decoder(Arguments given) : kind(kind_of(given.name())), format(given.format()) {
    parsed = source_type(int(given.integer()));
    if (!given.takes_none()) separator = given.bytes();
    parses_lists = given.flag(), expects_lists = given.flag(), is_fitted = given.flag();
    if (!given.takes_none()) text_format.emplace(given.tuple());
    if (kind == kTimes) {
      require((tick = tick_of(given.name())) > 0, "unknown unit");
    } else if (kind == kClock) {
      require(format.type == Type::kDouble, "a clock gives doubles");
      tick = tick_of(given.name()), zone_tables.emplace(Py_NewRef(given.object()));
      if (!given.takes_none()) (zone = Zone::named(given.name()))->load(zone_tables->get());
    } else if (kind == kLabels) {
      table = &in_capsule<CodeTable>(table_owner.emplace(Py_NewRef(given.object())).get());
    }
  }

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

// The values that a recipe's `missing` lists. codecs/missing.py defines what matches them.
#pragma once

#include <optional>

#include "arguments.h"
#include "array.h"
#include "code_table.h"

namespace tabcollate {

class Missing {
 public:
  explicit Missing(Arguments given) {
    if (!given.takes_none()) {
      words_ = &in_capsule<CodeTable>(owner_.emplace(Py_NewRef(given.object())).get());
    }
    integers_ = given.integers(), singles_ = given.doubles(), doubles_ = given.doubles();
  }

  bool has_numbers() const { return !doubles_.empty(); }

  // Makes a listed cell null. False if that is left to Python.
  bool blank_out(Cell& cell) const {
    const int64_t code = words_ ? words_->code(cell) : kMissingCode;
    if (words_ && code >= words_->first_label) cell = Cell();
    return code != kUndecided;
  }

  // Calls `visit` with the place of each of a block's numbers that is listed.
  template <class Visit>
  void find(const Numbers& numbers, int64_t first, int64_t count, Visit visit) const {
    if (!is_float(numbers.type)) return find(kInt64Format, integers_, numbers, first, count, visit);
    const auto& listed = numbers.type == Type::kFloat ? singles_ : doubles_;
    find(kDoubleFormat, listed, numbers, first, count, visit);
  }

 private:
  const CodeTable* words_ = nullptr;
  std::optional<Object> owner_;
  std::vector<int64_t> integers_;
  std::vector<double> singles_, doubles_;  // what float32 and float64 values are compared with

  template <class T, class Visit>
  static void find(const Format& format, const std::vector<T>& listed, const Numbers& numbers,
                   int64_t first, int64_t count, Visit visit) {
    T values[Caster::kBlock];
    Caster block(format, reinterpret_cast<char*>(values), count);
    block.put(numbers, first, count);
    for (const T each : listed) {
      for (int64_t i = 0; i < count; ++i) {
        if (values[i] == each && !block.flag(i)) visit(i);
      }
    }
  }
};

}  // namespace tabcollate

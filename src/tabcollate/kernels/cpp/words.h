// The words of the grammar, in any case. words.py has the same table.
#pragma once

#include <string_view>

#include "number.h"

namespace tabcollate {

enum class Word {
  kUnknown,
  kMissing,
  kTrue,
  kFalse,
  kBraceTrue,
  kBraceFalse,
  kInfinity,
  kMinusInfinity,
  kWrapper,  // name(item, keyword=...) stands for the item
  kList,     // name(item, item, ...)
  kKeyword,  // says nothing about the values
};

inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

inline void strip(const char*& begin, const char*& end) {
  while (begin < end && is_space(*begin)) ++begin;
  while (begin < end && is_space(end[-1])) --end;
}

inline bool is_word_character(char c) {
  return static_cast<unsigned char>((c | 32) - 'a') < 26 || is_digit(c) ||
         std::string_view("_.+-/<>\\#").find(c) != std::string_view::npos;
}

template <class... Words>
TC_INLINE bool is_one_of(std::string_view word, Words... words) {
  return ((word == std::string_view(words)) || ...);
}

inline Word classify(const char* begin, const char* end) {
  char lower[24];
  const size_t size = size_t(end - begin);
  if (size > sizeof lower) return Word::kUnknown;
  for (size_t i = 0; i < size; ++i) {
    lower[i] = begin[i] >= 'A' && begin[i] <= 'Z' ? char(begin[i] | 32) : begin[i];
  }
  const std::string_view word(lower, size);
  if (is_one_of(word, "nan", "none", "null", "na", "n/a", "#n/a", "<na>", "\\n", "nat", "--",
                "masked", "-nan", "+nan", "np.nan")) {
    return Word::kMissing;
  }
  if (is_one_of(word, "true", "np.true_")) return Word::kTrue;
  if (is_one_of(word, "false", "np.false_")) return Word::kFalse;
  if (word == "t") return Word::kBraceTrue;
  if (word == "f") return Word::kBraceFalse;
  if (is_one_of(word, "inf", "+inf", "infinity", "+infinity", "np.inf")) return Word::kInfinity;
  if (is_one_of(word, "-inf", "-infinity", "-np.inf")) return Word::kMinusInfinity;
  if (is_one_of(word, "array", "np.array", "numpy.array", "matrix", "masked_array", "list",
                "tensor", "torch.tensor", "torch.size", "densevector", "deque", "decimal",
                "np.float16", "np.float32", "np.float64", "np.longdouble", "np.str_", "np.int8",
                "np.int16", "np.int32", "np.int64", "np.longlong", "np.uint8", "np.uint16",
                "np.uint32", "np.uint64", "np.ulonglong", "np.bytes_", "rec.array")) {
    // Scala's List(1, 2) and Array(1, 2) differ from Python's list([1, 2]) only by case.
    return is_one_of(std::string_view(begin, size), "List", "Array") ? Word::kList : Word::kWrapper;
  }
  if (is_one_of(word, "wrappedarray", "arrayseq", "arraybuffer", "vector")) return Word::kList;
  if (is_one_of(word, "dtype", "device", "requires_grad", "grad_fn", "maxlen", "mask",
                "fill_value")) {
    return Word::kKeyword;
  }
  return Word::kUnknown;
}

}  // namespace tabcollate

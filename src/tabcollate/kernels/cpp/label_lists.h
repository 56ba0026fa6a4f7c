// Splits the common spellings of a flat list of labels. label_grammar.py defines the
// result, and takes every cell that this leaves undecided.
#pragma once

#include "items.h"
#include "label_spelling.h"

namespace tabcollate {

// Whether text may be a list in brackets or quotes.
inline bool may_open_list(const char* p, const char* end) {
  strip(p, end);
  if (p < end && std::string_view("[{('\"").find(*p) != std::string_view::npos) return true;
  const char* word_end = std::find_if(p, end, is_space);
  return std::find(p, word_end, '(') != word_end;
}

inline constexpr int kGiveUp = -1;  // in place of a rank

// Calls `visit` with each word until that gives false.
template <class IsGap, class Visit>
bool all_words(const char* p, const char* end, IsGap is_gap, Visit visit) {
  while ((p = std::find_if_not(p, end, is_gap)) != end) {
    const char* word = p;
    p = std::find_if(p, end, is_gap);
    if (!visit(word, p)) return false;
  }
  return true;
}

// The same for the stripped pieces between separators, empty ones too.
template <class Visit>
bool all_pieces(const char* p, const char* end, char separator, Visit visit) {
  for (;; ++p) {
    const char *first = p, *last = p = std::find(p, end, separator);
    strip(first, last);
    if (!visit(first, last)) return false;
    if (p == end) return true;
  }
}

// The mark that splits text without brackets, or 0.
inline char separator_in(const char* begin, const char* end) {
  for (const char separator : {',', '|', ';', '\t'}) {
    if (std::find(begin, end, separator) != end) return separator;
  }
  return 0;
}

inline bool is_integer(const char* p, const char* end) {
  int64_t integer;
  return read_integer(p, end, integer);
}

inline bool is_no_number(const char* p, const char* end) {
  return std::string_view(p, size_t(end - p)).find_first_not_of("0123456789+-.eE") !=
         std::string_view::npos;
}

// Gives the items of a list in brackets to `out`.
class ListSplitter {
 public:
  explicit ListSplitter(Items& out) : out_(out) {}

  // Gives 1 or kGiveUp. Memory may be read up to `limit`.
  int split(const char* p, const char* end, const char* limit) {
    limit_ = limit, has_quotes_ = false;
    const char opener = *p++;
    const char closer = opener == '[' ? ']' : opener == '{' ? '}' : opener == '(' ? ')' : 0;
    if (!closer || p == end || *--end != closer) return kGiveUp;
    char separator = 0;
    p = std::find_if_not(p, end, is_space);
    while (p < end) {
      p = *p == '\'' || *p == '"' ? quoted(p, end) : unquoted(p, end);
      if (!p) return kGiveUp;
      const char* next = std::find_if_not(p, end, is_space);
      if (next == end) return opener == '(' && !separator ? kGiveUp : 1;
      const char found = *next == ',' ? ',' : next > p && *next != ';' && *next != '|' ? ' ' : 0;
      if (!found || (separator && found != separator)) return kGiveUp;
      separator = found;
      for (p = next + (found == ','); p < end && is_space(*p);) ++p;
    }
    return 1;
  }

 private:
  Items& out_;
  const char* limit_ = nullptr;
  bool has_quotes_ = false;
  std::string unescaped_;

  // A label without quotes may be a null. False if the rest of the list decides that.
  TC_INLINE bool put_bare(const char* begin, const char* end) {
    const std::string_view word(begin, size_t(end - begin));
    if (TC_UNLIKELY((*begin | 32) == 'n' || *begin == '<')) {
      if (word == "None" && !has_quotes_) return false;
      if (is_one_of(word, "None", "null", "NULL", "nan", "NaN", "<NA>", "NaT")) {
        out_.put_null();
        return true;
      }
    }
    out_.put(begin, end, limit_);
    return true;
  }

  // This and the next give the end of the item, or null to give up.
  const char* quoted(const char* p, const char* end) {
    const char quote = *p++;
    has_quotes_ = true;
    const char* stop = p;
    while (stop < end && *stop != quote && *stop != '\\') ++stop;
    if (stop == end) return nullptr;
    if (*stop == '\\') return quote == '"' ? json_string(p, end) : nullptr;
    out_.put(p, stop, limit_);
    return stop + 1;
  }

  const char* unquoted(const char* begin, const char* end) {
    const char* p = begin;
    while (p < end && is_simple(*p)) ++p;
    if (p > begin && (p == end || *p == ',')) return put_bare(begin, p) ? p : nullptr;
    const char* stop = std::find(p, end, ',');
    strip(begin, stop);
    const std::string_view label(begin, size_t(stop - begin));
    if (label.empty() || label.find_first_of("[]{}()'\"") != label.npos ||
        label.find("...") != label.npos || has_rare_space(begin, stop)) {
      return nullptr;
    }
    // Spark prints [New York, Oslo], and NumPy [1 2 3].
    const auto is_gap = [](char c) { return is_space(c) || c == '|' || c == ';'; };
    const auto may_be_item = [](const char* word, const char* after) {
      return classify(word, after) != Word::kUnknown || !is_no_number(word, after);
    };
    const auto is_item = [](const char* word, const char* after) {
      return is_integer(word, after) || classify(word, after) != Word::kUnknown;
    };
    const auto put = [this](const char* word, const char* after) { return put_bare(word, after); };
    if (std::none_of(begin, stop, is_gap)) {
      if (!put(begin, stop)) return nullptr;
    } else if (!std::all_of(begin, stop, is_gap) && all_words(begin, stop, is_gap, is_item)) {
      if (!all_words(begin, stop, is_gap, put)) return nullptr;
    } else if (is_ascii(begin, stop) && !all_words(begin, stop, is_gap, may_be_item)) {
      out_.put(begin, stop, limit_);
    } else {
      return nullptr;
    }
    return stop;
  }

  static bool is_simple(char c) {
    return is_digit(c) || static_cast<unsigned char>((c | 32) - 'a') < 26 || c == '_' || c == '-';
  }

  static bool is_ascii(const char* p, const char* end) {
    return std::all_of(p, end, [](char c) { return uint8_t(c) < 128; });
  }

  const char* json_string(const char* p, const char* end) {
    constexpr std::string_view kWritten = "\"\\/bfnrt", kMeant = "\"\\/\b\f\n\r\t";
    unescaped_.clear();
    while (p < end && *p != '"') {
      if (uint8_t(*p) < 0x20) return nullptr;
      uint32_t point, low;
      if (*p != '\\') {
        unescaped_ += *p++;
      } else if (end - p > 1 && kWritten.find(p[1]) != kWritten.npos) {
        unescaped_ += kMeant[kWritten.find(p[1])];
        p += 2;
      } else if (!take_code_unit(p, end, point)) {
        return nullptr;
      } else if (point >> 11 != 0xD800 >> 11) {
        append_utf8(point);
      } else if (point < 0xDC00 && take_code_unit(p, end, low) && low >> 10 == 0xDC00 >> 10) {
        append_utf8(0x10000 + ((point & 0x3FF) << 10) + (low & 0x3FF));
      } else {
        return nullptr;
      }
    }
    if (p == end) return nullptr;
    out_.put(unescaped_.data(), unescaped_.data() + unescaped_.size());
    return p + 1;
  }

  static bool take_code_unit(const char*& p, const char* end, uint32_t& unit) {
    if (end - p < 6 || p[0] != '\\' || p[1] != 'u') return false;
    const auto [stop, error] = std::from_chars(p + 2, p + 6, unit, 16);
    p += 6;
    return error == std::errc{} && stop == p;
  }

  void append_utf8(uint32_t point) {
    const int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    constexpr uint8_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
    unescaped_ += char(kLeads[more] | point >> 6 * more);
    for (int i = more - 1; i >= 0; --i) unescaped_ += char(0x80 | (point >> 6 * i & 0x3F));
  }
};

}  // namespace tabcollate

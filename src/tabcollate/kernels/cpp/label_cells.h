// What the known labels say about a cell of a column of lists. codecs/label_lists.py defines
// it, and takes every cell that is ambiguous.
#pragma once

#include "code_table.h"
#include "label_lists.h"

namespace tabcollate {

// Whether text without brackets may split in another way into more known labels.
class OtherSplit {
 public:
  OtherSplit(const CodeTable& table, const Cell& cell) : table_(table), cell_(cell) {}

  bool is_likely() const {
    const char separator = separator_in(cell_.begin, cell_.end);
    if (std::any_of(cell_.begin, cell_.end, is_space)) return separator && may_be_words(separator);
    return !separator && !knows(cell_.begin, cell_.end) && may_be_joined();
  }

 private:
  const CodeTable& table_;
  const Cell cell_;

  int64_t code(const char* begin, const char* end) const {
    return table_.code({begin, end, cell_.limit, false});
  }
  bool knows(const char* begin, const char* end) const {
    return code(begin, end) >= table_.first_label;
  }
  bool may_know(const char* begin, const char* end) const {
    const int64_t found = code(begin, end);
    return found >= table_.first_label || found == kUndecided;
  }

  // Whether white space may part more known labels than the separator does.
  bool may_be_words(char separator) const {
    int64_t lead = 0;
    all_words(cell_.begin, cell_.end, is_space, [&](const char* p, const char* stop) {
      lead += may_know(p, stop);
      return true;
    });
    const auto keeps_lead = [&](const char* p, const char* stop) {
      return (lead -= knows(p, stop)) > 0;
    };
    return lead > 0 && all_pieces(cell_.begin, cell_.end, separator, keeps_lead);
  }

  // Whether one unknown word may be known characters, or known labels with a mark between.
  bool may_be_joined() const {
    const char *begin = cell_.begin, *end = cell_.end;
    if (is_integer(begin, end)) return false;
    const auto is_mark = [](char c) {
      return c > ' ' && c < 127 && !is_digit(c) && static_cast<unsigned char>((c | 32) - 'a') >= 26;
    };
    int64_t known = 0, count = 0;
    if (const char* mark = std::find_if(begin, end, is_mark); mark != end) {
      const auto has_few = [&](const char* p, const char* stop) {
        return (known += may_know(p, stop)) < 2;
      };
      if (!all_pieces(begin, end, *mark, has_few)) return true;
    }
    known = 0;
    for (const char *p = begin, *next; table_.has_characters && p < end; p = next, ++count) {
      next = std::find_if(p + 1, end, [](char c) { return (c & 0xC0) != 0x80; });
      known += may_know(p, next);
    }
    return known > 1 && 4 * known >= 3 * count;
  }
};

// Whether a cell may be a list in brackets. It errs towards yes.
inline bool may_be_in_brackets(const Cell& cell) {
  const Cell inner = trimmed(cell);
  if (inner.begin == inner.end) return false;
  if ((*inner.begin | 32) == '{') return true;  // either bracket
  const std::string_view text(inner.begin, size_t(inner.end - inner.begin));
  const size_t opens = text.back() == ')' ? text.find('(') : text.npos;
  return opens != text.npos && text.find_first_of("[('\"", opens + 1) != text.npos;
}

// Whether a cell starts as lists do: with a bracket or a quote, or with a name and a parenthesis.
inline bool may_open_list(const Cell& cell) {
  const Cell inner = trimmed(cell);
  const auto is_in_name = [](char c) {
    return c & 0x80 || is_digit(c) || c == '_' || c == '.' ||
           static_cast<unsigned char>((c | 32) - 'a') < 26;
  };
  const char* p = std::find_if_not(inner.begin, inner.end, is_in_name);
  return p != inner.end && (*p == '(' || (p == inner.begin && (*p == '\'' || *p == '"')));
}

}  // namespace tabcollate

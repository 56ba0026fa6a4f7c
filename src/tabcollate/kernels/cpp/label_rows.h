// Reads a cell as a row of labels, where what the vocabulary knows helps to split it.
// label_grammar.py defines the result, and takes every cell that is in doubt.
#pragma once

#include "label_lists.h"

namespace tabcollate {

class LabelSplitter {
 public:
  LabelSplitter(const LabelTable& table, LabelFinder& out)
      : table_(table), out_(out), lists_(out) {}

  // Writes one row, and gives its rank.
  int row(const Cell& cell) {
    if (cell.null) return 0;
    const int64_t start = out_.count, whole = table_.find_exactly(cell.begin, cell.end);
    if (whole >= 0) return one(whole);
    const char *begin = cell.begin, *end = cell.end;
    strip(begin, end);
    const int rank = may_open_list(begin, end) ? lists_.split(begin, end, cell.limit) : bare(cell);
    if (rank != kGiveUp) return rank;
    out_.rewind(start);
    return one(kUndecided);
  }

 private:
  const LabelTable& table_;
  LabelFinder& out_;
  ListSplitter<LabelFinder> lists_;

  int one(int64_t position) {
    if (position != kMissingLabel) out_.put(position);
    return 0;
  }

  bool may_know(const char* begin, const char* end) const {
    const int64_t position = table_.find(begin, end);
    return position >= 0 || position == kUndecided;
  }

  int bare(const Cell& cell) {
    const char *begin = cell.begin, *end = cell.end;
    if (has_rare_space(begin, end)) return kGiveUp;
    const char *first = begin, *last = end;
    strip(first, last);
    const auto is_gap = [](char c) { return is_space(c) || c == ',' || c == '|' || c == ';'; };
    if (std::none_of(first, last, is_gap)) {
      const int64_t position = table_.find_otherwise(begin, end);
      const bool in_doubt = position == kUnknownLabel && may_be_joined(begin, end);
      return first == begin && last == end && !in_doubt ? one(position) : kGiveUp;
    }
    const auto put = [&](const char* p, const char* stop) {
      out_.put(p, stop, cell.limit);
      return true;
    };
    if (const char separator = separator_in(begin, end)) {
      if (may_be_words(first, last, separator)) return kGiveUp;
      return all_pieces(begin, end, separator, put);
    }
    // Words are a list if all are numbers, or if one is known.
    const auto is_unknown = [&](const char* p, const char* stop) {
      return table_.find(p, stop) < 0;
    };
    if (!all_words(begin, end, is_space, is_integer) &&
        all_words(begin, end, is_space, is_unknown)) {
      return kGiveUp;
    }
    return all_words(begin, end, is_space, put);
  }

  // Whether white space may part more known labels than the separator does.
  bool may_be_words(const char* begin, const char* end, char separator) const {
    if (std::none_of(begin, end, is_space)) return false;
    int64_t lead = 0;
    all_words(begin, end, is_space, [&](const char* p, const char* stop) {
      lead += may_know(p, stop);
      return true;
    });
    return lead > 0 && all_pieces(begin, end, separator, [&](const char* p, const char* stop) {
             return (lead -= table_.find(p, stop) >= 0) > 0;
           });
  }

  // Whether one unknown word may be known characters, or known labels with a mark between.
  bool may_be_joined(const char* begin, const char* end) const {
    if (is_integer(begin, end)) return false;
    const auto is_mark = [](char c) {
      return c > ' ' && c < 127 && !is_digit(c) && static_cast<unsigned char>((c | 32) - 'a') >= 26;
    };
    int known = 0;
    if (const char* mark = std::find_if(begin, end, is_mark); mark != end) {
      const auto count = [&](const char* p, const char* stop) {
        return (known += may_know(p, stop)) < 2;
      };
      if (!all_pieces(begin, end, *mark, count)) return true;
    }
    known = 0;
    for (const char *p = begin, *next; p < end && known < 2; p = next) {
      next = std::find_if(p + 1, end, [](char c) { return (c & 0xC0) != 0x80; });
      known += may_know(p, next);
    }
    return known > 1;
  }
};

}  // namespace tabcollate

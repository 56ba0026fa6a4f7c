// Splits text into items. label_grammar.py defines it.
#pragma once

#include "items.h"
#include "label_lists.h"

namespace tabcollate {

inline int split_bare(const Cell& cell, Items& out) {
  const auto put = [&](const char* begin, const char* end) { return out.put(begin, end), true; };
  if (has_rare_space(cell.begin, cell.end)) return kGiveUp;
  if (const char separator = separator_in(cell.begin, cell.end)) {
    return all_pieces(cell.begin, cell.end, separator, put);
  }
  if (std::none_of(cell.begin, cell.end, is_space)) return put(cell.begin, cell.end);
  if (is_space(*cell.begin) || is_space(cell.end[-1])) return kGiveUp;
  if (!all_words(cell.begin, cell.end, is_space, is_integer)) return kGiveUp;
  return all_words(cell.begin, cell.end, is_space, put);
}

// The end of the flat list that starts at `p`, or null.
inline const char* end_of_flat(const char* p, const char* end) {
  for (char quote = 0; p < end; ++p) {
    if (quote && *p == '\\' && end - p > 1) ++p;
    else if (quote) quote = *p == quote ? 0 : quote;
    else if (*p == '"' || *p == '\'') quote = *p;
    else if (*p == ']') return p + 1;
  }
  return nullptr;
}

// Lists of lists in square brackets, with commas between them.
class NestedSplitter {
 public:
  std::vector<std::vector<int64_t>> levels;  // the offsets of each, the rows' first

  NestedSplitter(Items& items, size_t rank) : levels(rank, {0}), items_(items), flat_(items) {}

  // The cell as a list of one label, among flat lists.
  void add_whole(const Cell& cell) {
    items_.put(cell.begin, cell.end, cell.limit);
    close(0);
  }

  // False if the cell is left, and then nothing of it is kept.
  bool add_row(const Cell& cell, const char* begin, const char* end) {
    bool is_split = true;
    if (levels.size() > 1) is_split = begin == end || items_of(0, begin, end) == end;
    else if (may_open_list(begin, end)) is_split = flat_.split(begin, end, cell.limit) != kGiveUp;
    else if (begin < end) is_split = split_bare(cell, items_) != kGiveUp;
    if (!is_split) rewind();
    close(0);
    return is_split;
  }

 private:
  Items& items_;
  ListSplitter flat_;

  std::vector<int64_t>& below(size_t level) {
    return level + 1 < levels.size() ? levels[level + 1] : items_.offsets;
  }
  void close(size_t level) { levels[level].push_back(int64_t(below(level).size()) - 1); }

  void rewind() {
    for (size_t level = 0; level < levels.size(); ++level) {
      below(level).resize(size_t(levels[level].back()) + 1);
    }
  }

  // Gives the end of the list, or null.
  const char* items_of(size_t level, const char* p, const char* end) {
    if (p == end || *p != '[') return nullptr;
    if (level + 1 == levels.size()) {
      const char* stop = end_of_flat(p, end);
      return stop && flat_.split(p, stop, end) != kGiveUp ? stop : nullptr;
    }
    p = std::find_if_not(p + 1, end, is_space);
    if (p < end && *p == ']') return p + 1;
    while ((p = items_of(level + 1, p, end))) {
      close(level + 1);
      p = std::find_if_not(p, end, is_space);
      if (p == end || *p != ',') return p < end && *p == ']' ? p + 1 : nullptr;
      p = std::find_if_not(p + 1, end, is_space);
    }
    return nullptr;
  }
};

}  // namespace tabcollate

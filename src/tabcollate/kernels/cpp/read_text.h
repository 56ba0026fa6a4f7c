// Opens cells of text: as the numbers and lists that they spell, or as lists of labels.
#pragma once

#include "decoder.h"
#include "grammar.h"
#include "label_cells.h"
#include "nested_lists.h"
#include "separated.h"
#include "short_list.h"

namespace tabcollate {

class TextReader {
 public:
  TextReader(Arena& arena, const Decoder& decoder, const Span& cells)
      : arena_(arena),
        decoder_(decoder),
        cells_(*cells.array),
        first_(cells.first),
        rows_(cells.count),
        bytes_(cells_.text_bytes(first_, rows_)) {}

  // The cells as rows of at least this rank. Null if one is bad or in a rare spelling.
  const Array* read(int rank) {
    if (decoder_.separator) return split_at_separator();
    for (Cell cell; rank < kMaxRank && cells_.cell(first_, cell) && rank < brackets_in(cell);)
      ++rank;
    if (decoder_.kind == Decoder::kLabels) rank = std::max(rank, 1);
    while (rank <= kMaxRank && (!rank || decoder_.parses_lists)) {
      rank_ = rank;
      const Array* array = decoder_.kind == Decoder::kLabels
                               ? split_lists()
                               : with_parsed_type(decoder_.parsed, [&](auto type) {
                                   return parse<decltype(type)>();
                                 });
      if (array || rank_ <= rank) return array;
      rank = rank_;
    }
    return nullptr;
  }

 private:
  static constexpr int64_t kMostGroups = 7;  // of digits in one number

  Arena& arena_;
  const Decoder& decoder_;
  const Array& cells_;
  const int64_t first_, rows_, bytes_;
  int rank_ = 0;  // which a deeper cell raises, and then all are read again

  static int brackets_in(const Cell& cell) {
    int count = 0;
    while (count <= kMaxRank && count < cell.end - cell.begin && cell.begin[count] == '[') ++count;
    return count;
  }

  // Such as "1,234" and "(1,234)". Python decides whether they are lists.
  static bool may_be_one_number(const Cell& cell, bool is_bare, int64_t items) {
    if (items < 2 || items > kMostGroups || *cell.begin == '[') return false;
    const char* comma = std::find(cell.begin, cell.end, ',');
    return is_bare || (cell.end - comma > 1 && is_digit(comma[1]));
  }

  template <class T>
  const Array* parse() {
    const int rank = rank_;
    Writer<T> writer;
    writer.rank = rank, writer.precision = decoder_.format.precision;
    // Every item takes two bytes, and vector code writes eight at a time.
    const int64_t room = writer.value_room = rank ? bytes_ / 2 + rows_ + 8 : rows_;
    for (int level = 0; level < rank; ++level) {
      writer.offset_room[level] = (level ? room : rows_) + 1;
      *(writer.offsets[level] = arena_.allocate<int64_t>(writer.offset_room[level])) = 0;
    }
    // The flags lie behind the values, so that what is not used can be given back.
    writer.values = arena_.allocate<T>(room + room / int64_t{sizeof(T)} + 1);
    writer.flags = reinterpret_cast<uint8_t*>(writer.values + room);
    if (!parse_rows(writer)) return arena_.shrink(writer.values, 0), nullptr;
    if (!writer.flagged) arena_.shrink(writer.values, writer.count[rank]);

    Array* array = arena_.make<Array>();
    array->kind = Array::kNumbers, array->length = writer.count[rank];
    array->numbers = {decoder_.parsed, reinterpret_cast<char*>(writer.values), sizeof(T), nullptr,
                      0};
    array->flags = writer.flagged ? writer.flags : nullptr;
    for (int level = rank - 1; level >= 0; --level) {
      array = lists_of(arena_, array, writer.offsets[level], writer.count[level]);
    }
    return array;
  }

  template <class T>
  bool parse_rows(Writer<T>& writer) {
    const int rank = writer.rank;
    Parser<T> parser(writer);
    for (int64_t row = first_; row < first_ + rows_; ++row) {
      Cell cell;
      Number number;  // a lone one needs none of the grammar
      if (!decoder_.cell(cells_, row, cell)) return false;
      if (!rank && scan_whole(cell.begin, cell.end, cell.limit, number)) {
        writer.set(writer.count[0]++, convert<T>(number, writer.precision));
        continue;
      }
      if (rank == 1 && put_short_list(cell, writer)) continue;
      const int64_t before = writer.count[rank];
      if (!parser.cell(cell.begin, cell.end, cell.limit)) return false;
      if (parser.depth > rank) return rank_ = parser.depth, false;
      if (!decoder_.expects_lists &&
          may_be_one_number(cell, parser.bare, writer.count[rank] - before)) {
        return false;
      }
    }
    for (int level = 0; level < rank; ++level) {
      if (writer.count[level] >= writer.offset_room[level]) return false;
    }
    return writer.count[rank] <= writer.value_room;
  }

  // A cell that is missing as a whole is a null. False if that is left to Python.
  TC_INLINE bool list_cell(int64_t row, Cell& cell) const {
    if (!decoder_.cell(cells_, row, cell)) return false;
    const bool are_characters = decoder_.separator && decoder_.separator->empty();
    if (!decoder_.has_missing_words || are_characters || !says_missing(trimmed(cell))) return true;
    const int64_t code = decoder_.table->code(cell, true);
    if (code == kMissingCode) cell = Cell();
    return code != kUndecided;
  }

  const Array* split_at_separator() {
    Items items(bytes_);
    items.offsets.reserve(size_t(rows_ + bytes_ / 4));
    int64_t* offsets = arena_.allocate<int64_t>(rows_ + 1);
    offsets[0] = 0;
    for (int64_t row = 0; row < rows_; ++row) {
      Cell cell;
      if (!list_cell(first_ + row, cell)) return nullptr;
      if (decoder_.is_separator_learnt && may_be_in_brackets(cell)) return nullptr;
      split_cell(cell, *decoder_.separator, items);
      offsets[row + 1] = items.count();
    }
    return lists_of(arena_, texts_of(items), offsets, rows_);
  }

  const Array* split_lists() {
    Items items(bytes_);
    NestedSplitter splitter(items, size_t(rank_));
    const CodeTable& table = *decoder_.table;
    if (table.has_empty) return nullptr;  // here a null item is an empty one
    for (int64_t row = first_; row < first_ + rows_; ++row) {
      Cell cell;
      if (!list_cell(row, cell)) return nullptr;
      if (decoder_.keeps_known && table.find(cell) >= 0) {
        if (rank_ > 1) return nullptr;
        splitter.add_whole(cell);
        continue;
      }
      const char *begin = cell.begin, *end = cell.end;
      strip(begin, end);
      if (!splitter.add_row(cell, begin, end)) return rank_ = brackets_in(cell), nullptr;
      const bool is_bare = begin < end && (*begin | 32) != '{';  // either bracket
      if (is_bare && decoder_.checks_guesses && OtherSplit(table, cell).is_likely()) return nullptr;
    }
    Array* array = texts_of(items);
    for (auto level = splitter.levels.rbegin(); level != splitter.levels.rend(); ++level) {
      const int64_t size = int64_t(level->size());
      array = lists_of(arena_, array, arena_.copy(level->data(), size), size - 1);
    }
    return array;
  }

  Array* texts_of(const Items& items) {
    Array* array = arena_.make<Array>();
    array->kind = Array::kTexts, array->length = items.count();
    array->offsets = arena_.copy(items.offsets.data(), items.count() + 1);
    array->text = arena_.copy(items.text(), array->text_size = items.offsets.back());
    return array;
  }
};

}  // namespace tabcollate

// Parses dicts in JSON's or Python's spelling into typed columns. `load` in sources/dict_text.py
// defines what a cell means, and takes every column for which something here gives false.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "label_spelling.h"
#include "number.h"

namespace tabcollate {

// All values at one path through the cells, as in the rows themselves or in a field of their dicts.
struct ParsedColumn {
  enum Kind { kNulls, kBools, kIntegers, kDoubles, kTexts, kLists, kStructs };  // as in native.py

  Kind kind = kNulls;
  std::string name;
  std::string written;              // its key, with the quotes, as it was last written
  int spellings = 0;                // that this shows
  std::vector<int64_t> entries{0};  // after the 0, each value's bits, or where its items end
  std::vector<int64_t> nulls;       // their places
  std::string text;
  std::vector<std::unique_ptr<ParsedColumn>> children;
  std::unordered_map<std::string, ParsedColumn*> fields;  // the children of structs, by name

  int64_t length() const { return int64_t(entries.size()) - 1; }

  // False if it has another kind already.
  bool becomes(Kind wanted) { return (kind = kind == kNulls ? wanted : kind) == wanted; }

  // Makes room for so many times what it has, which spares growing step by step.
  void reserve(double factor) {
    entries.reserve(size_t(double(entries.size()) * factor));
    text.reserve(size_t(double(text.size()) * factor));
    for (const auto& child : children) child->reserve(factor);
  }

  void put_null() {
    nulls.push_back(length());
    entries.push_back(kind == kTexts || kind == kLists ? entries.back() : 0);
  }

  TC_INLINE bool put_integer(int64_t value, int precision) {
    if (kind == kDoubles) return is_exact(value, precision) && put_double(double(value), precision);
    entries.push_back(value);
    return becomes(kIntegers);
  }

  bool put_double(double value, int precision) {
    if (kind == kIntegers) {
      for (int64_t& entry : entries) {
        if (!is_exact(entry, precision)) return false;
        entry = bit_cast<int64_t>(double(entry));
      }
      kind = kDoubles;
    }
    entries.push_back(bit_cast<int64_t>(value));
    return becomes(kDoubles);
  }

 private:
  // Any other integer must stay one, or its loss in the tensor's dtype would not be found.
  static bool is_exact(int64_t value, int precision) {
    const uint64_t size = value < 0 ? 0 - uint64_t(value) : uint64_t(value);
    return size >> 53 == 0 && holds(size, precision);
  }
};

class DictParser {
 public:
  ParsedColumn rows;

  // Where the keys are each row's own, nulls would take far more memory than the text does.
  DictParser(int64_t bytes, int precision) : precision_(precision), spare_nulls_(bytes + 4096) {}

  bool put(const Cell& cell) {
    p_ = cell.begin, end_ = cell.end, spellings_ = 0;
    skip_space();
    if (p_ == end_ || says_missing({p_, end_, end_, false})) return rows.put_null(), true;
    return put_value(rows, 0) && p_ == end_ && spellings_ != (kJson | kPython);
  }

  // Gives the fields that the last dicts lack their nulls.
  bool finish(ParsedColumn& column) {
    for (const auto& child : column.children) {
      if (column.kind == ParsedColumn::kStructs && !pad(*child, column.length())) return false;
      if (!finish(*child)) return false;
    }
    return column.kind != ParsedColumn::kStructs || !column.children.empty();
  }

 private:
  enum Spelling { kJson = 1, kPython = 2 };
  static constexpr int kMostDepth = 16, kMostFields = 256;

  const int precision_;
  const char *p_ = nullptr, *end_ = nullptr;
  int spellings_ = 0;  // that this cell has shown
  int fields_ = 0;
  int64_t spare_nulls_;
  std::string key_;

  TC_INLINE void skip_space() {
    const char* p = p_;
    while (p < end_ && *p <= ' ' && (*p == ' ' || *p == '\n' || *p == '\t' || *p == '\r')) ++p;
    p_ = p;
  }

  // With the space after it.
  TC_INLINE bool take(char mark) {
    if (p_ == end_ || *p_ != mark) return false;
    return ++p_, skip_space(), true;
  }

  TC_INLINE bool take_word(std::string_view word, int spelling) {
    if (size_t(end_ - p_) < word.size()) return false;
    for (size_t i = 0; i < word.size(); ++i) {  // so short that a call would cost more
      if (p_[i] != word[i]) return false;
    }
    return p_ += word.size(), spellings_ |= spelling, skip_space(), true;
  }

  TC_INLINE bool pad(ParsedColumn& column, int64_t length) {
    if ((spare_nulls_ -= length - column.length()) < 0) return false;
    while (column.length() < length) column.put_null();
    return true;
  }

  TC_INLINE bool put_value(ParsedColumn& column, int depth) {
    if (p_ == end_) return false;
    const bool is_number = is_digit(*p_) || (*p_ == '-' && end_ - p_ > 1 && is_digit(p_[1]));
    return is_number ? put_number(column) : put_other(column, depth);
  }

  bool put_other(ParsedColumn& column, int depth) {
    if (depth > kMostDepth) return false;
    if (take('{')) return column.becomes(ParsedColumn::kStructs) && put_dict(column, depth);
    if (take('[')) return column.becomes(ParsedColumn::kLists) && put_list(column, depth);
    if (*p_ == '"' || *p_ == '\'') {
      if (!column.becomes(ParsedColumn::kTexts) || !read_string(column.text)) return false;
      return column.entries.push_back(int64_t(column.text.size())), true;
    }
    if (take_word("null", kJson) || take_word("None", kPython)) return column.put_null(), true;
    if (take_word("NaN", kJson) || take_word("nan", kPython))
      return column.put_double(NAN, precision_);
    if (take_word("Infinity", kJson) || take_word("inf", kPython))
      return column.put_double(HUGE_VAL, precision_);
    if (take_word("-Infinity", kJson) || take_word("-inf", kPython))
      return column.put_double(-HUGE_VAL, precision_);
    for (const char* call : {"np.float64(", "np.int64(", "np.float32(", "np.int32("}) {
      if (take_word(call, kPython)) return put_value(column, depth + 1) && take(')');
    }
    const bool is_true = take_word("true", kJson) || take_word("True", kPython);
    if (!is_true && !take_word("false", kJson) && !take_word("False", kPython)) return false;
    column.entries.push_back(is_true);
    return column.becomes(ParsedColumn::kBools);
  }

  // Only as JSON writes them: with no leading zero, and with a digit after the point.
  TC_INLINE bool put_number(ParsedColumn& column) {
    Number number;
    if (!scan_number(p_, end_, number)) return false;
    if (number.end - number.begin > 1 && *number.begin == '0' && is_digit(number.begin[1]))
      return false;
    p_ = number.end;
    skip_space();
    if (number.integer) {
      const Value<int64_t> integer = convert<int64_t>(number, 0);
      return !integer.flag && column.put_integer(integer.value, precision_);
    }
    const char* point = number.begin;
    while (is_digit(*point)) ++point;
    if (*point == '.' && (point + 1 == number.end || !is_digit(point[1]))) return false;
    return column.put_double(convert<double>(number, 53).value, precision_);
  }

  bool put_list(ParsedColumn& column, int depth) {
    if (column.children.empty()) column.children.push_back(std::make_unique<ParsedColumn>());
    ParsedColumn& items = *column.children[0];
    if (!take(']')) {
      do {
        if (!put_value(items, depth + 1)) return false;
      } while (take(','));
      if (!take(']')) return false;
    }
    return column.entries.push_back(items.length()), true;
  }

  bool put_dict(ParsedColumn& column, int depth) {
    if (!take('}')) {
      size_t next = 0;
      do {
        ParsedColumn* field = read_key(column, next++);
        if (!field || !take(':')) return false;
        if (field->length() > column.length()) return false;  // the key is repeated
        if (!pad(*field, column.length()) || !put_value(*field, depth + 1)) return false;
      } while (take(','));
      if (!take('}')) return false;
    }
    return column.entries.push_back(0), true;
  }

  // Rows mostly write their keys alike, so the one at this place need only be compared.
  TC_INLINE ParsedColumn* read_key(ParsedColumn& column, size_t place) {
    if (place < column.children.size()) {
      ParsedColumn& field = *column.children[place];
      if (take_word(field.written, field.spellings)) return &field;
    }
    return find_field(column);
  }

  TC_NOINLINE ParsedColumn* find_field(ParsedColumn& column) {
    const char* start = p_;
    const int earlier = std::exchange(spellings_, 0);
    key_.clear();
    if (!read_string(key_)) return nullptr;
    ParsedColumn*& field = column.fields[key_];
    if (!field) {
      if (++fields_ > kMostFields) return nullptr;
      field = column.children.emplace_back(std::make_unique<ParsedColumn>()).get();
      field->name = key_;
    }
    field->written.assign(start, p_), field->spellings = spellings_;
    spellings_ |= earlier;
    return field;
  }

  // Appends it to `out`.
  bool read_string(std::string& out) {
    if (p_ == end_ || (*p_ != '"' && *p_ != '\'')) return false;
    const char quote = *p_++;
    if (quote == '\'') spellings_ |= kPython;
    while (true) {
      const char* start = p_;
      while (p_ < end_ && *p_ != quote && *p_ != '\\' && uint8_t(*p_) >= ' ') ++p_;
      out.append(start, size_t(p_ - start));
      if (take(quote)) return true;
      if (end_ - p_ < 2 || *p_++ != '\\' || !read_escape(out)) return false;
    }
  }

  bool read_escape(std::string& out) {
    constexpr std::string_view kLetters = "\"\\bfnrt/'", kMeanings = "\"\\\b\f\n\r\t/'";
    const char letter = *p_++;
    if (letter == '/' || letter == 'b' || letter == 'f') spellings_ |= kJson;
    if (letter == '\'') spellings_ |= kPython;
    if (const size_t at = kLetters.find(letter); at != kLetters.npos)
      return out += kMeanings[at], true;
    uint32_t code = 0, low = 0;
    if (letter != 'u' || !read_hex(code)) return false;
    if (code >> 11 == 0xD800 >> 11) {  // only JSON joins a pair of surrogates
      spellings_ |= kJson;
      if (code >= 0xDC00 || end_ - p_ < 2 || *p_++ != '\\' || *p_++ != 'u') return false;
      if (!read_hex(low) || low >> 10 != 0xDC00 >> 10) return false;
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    append_utf8(code, out);
    return true;
  }

  bool read_hex(uint32_t& code) {
    if (end_ - p_ < 4) return false;
    const char* start = std::exchange(p_, p_ + 4);
    return std::from_chars(start, p_, code, 16).ptr == p_;
  }

  static void append_utf8(uint32_t code, std::string& out) {
    constexpr uint32_t kFirstBytes[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out += char(kFirstBytes[more] | code >> 6 * more);
    while (more--) out += char(0x80 | (code >> 6 * more & 0x3F));
  }
};

}  // namespace tabcollate

// The grammar of one cell. grammar.py defines it, method for method.
#pragma once

#include "run_avx2.h"
#include "words.h"
#include "writer.h"

namespace tabcollate {

inline constexpr int kMaxNesting = 100;  // lists, quotes and calls together

// As in contract.py.
enum Problem { kNoProblem, kNoValue, kNoSeparator, kNoCloser, kTooDeep, kRare };

struct Fault {
  int64_t row = 0, position = 0;
  Problem problem = kNoProblem;
  int closer = 0;  // the bracket that is open, if any
};

template <class T>
class Parser {
 public:
  explicit Parser(Writer<T>& writer) : out_(writer) {}

  // Of the last cell.
  Fault fault;
  int depth = 0;
  bool bare = false;  // a list without brackets

  // Writes one row, or sets `fault`. Memory may be read up to `limit`.
  bool cell(const char* begin, const char* end, const char* limit) {
    begin_ = p_ = begin, end_ = end, limit_ = limit;
    depth = 0, bare = false;
    out_.begin_row();
    skip_space();
    if (p_ == end_) {
      out_.put_missing(0);
      return true;
    }
    const char* first = p_;
    if (!item(0, 0, kEnd)) return false;
    const bool spaced = skip_space();
    if (p_ == end_) return true;
    if (*p_ != ',' && (depth > 0 || !(spaced || is_separator(*p_)))) return fail(kNoCloser, kEnd);
    out_.undo_row();
    p_ = first, bare = true;
    return list(0, 0, kEnd, false);
  }

 private:
  static constexpr int kEnd = 256;              // closes a bare list
  static constexpr int64_t kWorthVectors = 16;  // bytes

  Writer<T>& out_;
  const char *begin_ = nullptr, *p_ = nullptr, *end_ = nullptr, *limit_ = nullptr;
  char last_separator_ = ',';

  static bool is_separator(int c) { return c == ',' || c == ';' || c == '|'; }
  int peek() const { return p_ < end_ ? static_cast<unsigned char>(*p_) : kEnd; }
  bool take(int c) { return peek() == c && (p_ += c != kEnd, true); }

  bool skip_space() {
    const char* from = p_;
    while (p_ < end_ && is_space(*p_)) ++p_;
    return p_ != from;
  }

  Word take_word() {
    const char* from = p_;
    while (p_ < end_ && is_word_character(*p_)) ++p_;
    return classify(from, p_);
  }

  bool fail(Problem problem, int closer) {
    fault = {0, p_ - begin_, problem, closer == kEnd ? 0 : closer};
    return false;
  }

  TC_INLINE bool item(int level, int nesting, int closer) {
    Number number;
    if (p_ == end_ || !scan_number(p_, end_, number)) return other_item(level, nesting, closer);
    out_.put(level, convert<T>(number, out_.precision));
    p_ = number.end;
    return true;
  }

  bool other_item(int level, int nesting, int closer) {
    if (nesting >= kMaxNesting) return fail(kTooDeep, closer);
    if (take('[')) return list(level, nesting, ']', false);
    if (take('{')) return list(level, nesting, '}', false);
    if (take('(')) return looks_sparse() ? fail(kRare, ')') : list(level, nesting, ')', true);
    if (take('\'') || take('"')) return quoted(level, nesting, p_[-1]);
    const char* from = p_;
    const Word word = take_word();
    if (word == Word::kWrapper && take('(')) return wrapped(level, nesting);
    if (word == Word::kList && take('(')) return list(level, nesting, ')', false);
    if (word == Word::kMissing) {
      out_.put_missing(level);
    } else if (word == Word::kTrue || (word == Word::kBraceTrue && closer == '}')) {
      out_.put(level, {1, 0});
    } else if (word == Word::kFalse || (word == Word::kBraceFalse && closer == '}')) {
      out_.put(level, {0, 0});
    } else if (word == Word::kInfinity || word == Word::kMinusInfinity) {
      out_.put(level, infinite_value<T>(word == Word::kMinusInfinity));
    } else {
      p_ = from;
      return fail(kNoValue, closer);
    }
    return true;
  }

  // After the opening bracket. In plain parentheses one item alone is no list.
  bool list(int level, int nesting, int closer, bool parentheses) {
    if (level >= kMaxDepth) return fail(kTooDeep, closer);
    depth = std::max(depth, level + 1);
    char separator = 0;
    skip_space();
    while (!take(closer)) {
      if (!run(level, separator) && !item(level + 1, nesting + 1, closer)) return false;
      const bool spaced = skip_space();
      const int next = peek();
      if (next == closer) {
        if (parentheses && !separator) return fail(kRare, closer);
        continue;
      }
      const char found = is_separator(next) ? char(next) : spaced && next != kEnd ? ' ' : 0;
      if (!found || (separator && found != separator)) return fail(kNoSeparator, closer);
      last_separator_ = separator = found;
      p_ += found != ' ';
      skip_space();
      if (found != ',' && peek() == closer) return fail(kNoValue, kEnd);
    }
    out_.close_list(level);
    return true;
  }

  // Reads as many plain numbers as the vector code can. It only saves time.
  TC_INLINE bool run([[maybe_unused]] int level, [[maybe_unused]] char& separator) {
#if TC_HAS_AVX2
    if (!use_avx2 || level + 1 < out_.rank || end_ - p_ < kWorthVectors) return false;
    if (!(is_digit(p_[*p_ == '-']))) return false;
    const char expected = separator ? separator : last_separator_;
    const int64_t count = avx2::read_run(p_, end_, limit_, expected, out_);
    if (count > 1) separator = expected;
    return count > 0;
#else
    return false;
#endif
  }

  // Spark's (size,[indices],[values]) must not be read as a tuple.
  bool looks_sparse() {
    const char* from = p_;
    skip_space();
    const char* size = p_;
    while (p_ < end_ && is_digit(*p_)) ++p_;
    const bool sparse = p_ != size && (skip_space(), take(',')) && (skip_space(), take('['));
    p_ = from;
    return sparse;
  }

  bool quoted(int level, int nesting, char quote) {
    skip_space();
    if (take(quote)) {
      out_.put_missing(level);
      return true;
    }
    if (!item(level, nesting + 1, kEnd)) return false;
    skip_space();
    return take(quote) || fail(kNoCloser, quote);
  }

  bool wrapped(int level, int nesting) {
    skip_space();
    if (end_ - p_ >= 5 && std::memcmp(p_, "data=", 5) == 0) p_ += 5;
    skip_space();
    if (!item(level, nesting + 1, kEnd)) return false;
    for (skip_space(); peek() == ',';) {
      const char* comma = p_++;
      skip_space();
      if (take_word() != Word::kKeyword || !take('=')) {
        p_ = comma;
        return fail(kNoCloser, ')');
      }
      skip_argument();
    }
    return take(')') || fail(kNoCloser, ')');
  }

  void skip_argument() {
    for (int64_t open = 0; peek() < 128; ++p_) {
      if (*p_ == '(' || *p_ == '[') ++open;
      else if (open == 0 && (*p_ == ',' || *p_ == ')' || *p_ == ']')) return;
      else if (*p_ == ')' || *p_ == ']') --open;
    }
  }
};

}  // namespace tabcollate

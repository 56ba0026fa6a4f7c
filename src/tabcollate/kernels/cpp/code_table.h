// The codes of labels. codecs/label_table.py defines them, and takes what is left undecided.
#pragma once

#include "hashing.h"
#include "label_spelling.h"
#include "label_table.h"

namespace tabcollate {

// As in contract.py.
inline constexpr int64_t kMissingCode = 1, kFirstBucket = 2, kUndecided = -3;
enum Role { kItems, kCells, kLabels };

struct CodeTable {
  static constexpr const char* kName = "tabcollate.codes";
  static constexpr int kBlock = 64;  // look-ups whose cache misses overlap

  TextMap texts;         // the labels, and the normal forms of those that have another
  IntegerMap integers;   // the labels that are the text of an integer
  IntegerMap spellings;  // those that spell one in another way, as "007" does
  const int64_t first_label;
  const Buckets buckets;
  const uint32_t seed;
  bool is_hash = false;       // text has no other form than that of `as_label`
  bool from_numbers = false;  // so text finds the number that it spells
  bool has_empty = false, has_fractions = false, has_characters = false;  // among the labels

  CodeTable(int64_t bucket_count, uint32_t hash_seed)
      : first_label(kFirstBucket + bucket_count), buckets(bucket_count), seed(hash_seed) {}

  bool lacks_integers() const {
    return !is_hash && !from_numbers && integers.empty() && spellings.empty();
  }

  struct Seen {
    bool missing = false, undecided = false;

    int64_t operator()(int64_t code) {
      missing |= code == kMissingCode, undecided |= code == kUndecided;
      return code;
    }
  };

  // With `has_missing_words`, unknown text such as NA is missing.
  template <class Source>
  Seen code_texts(const Source& cells, int64_t rows, Role role, bool has_missing_words,
                  int64_t* out) const {
    if (is_hash) return hash_texts(cells, rows, role, out);
    struct {
      TextKey key;
      uint64_t hash;
      int64_t row;
    } waiting[kBlock];
    Seen seen;
    for (int64_t row = 0; row < rows;) {
      int count = 0;
      for (; row < rows && count < kBlock; ++row) {
        const Cell cell = cells[row];
        if (cell.begin == cell.end && (cell.null || !has_empty)) {
          out[row] = kMissingCode, seen.missing = true;
          continue;
        }
        auto& next = waiting[count++];
        next.key = TextKey(cell.begin, cell.end, cell.limit);
        next.hash = next.key.hash(), next.row = row;
        texts.prefetch(next.hash);
      }
      for (int i = 0; i < count; ++i) {
        const auto& [key, hash, place] = waiting[i];
        const int64_t position = texts.find(key, hash);
        out[place] = position >= 0 ? first_label + position
                                   : seen(otherwise(key, position, role, has_missing_words));
      }
    }
    return seen;
  }

  // Of int64 keys, and at most `kPart`. `out` may be `keys`. False if some are undecided.
  static constexpr int64_t kPart = 1024;
  bool code_integers(const char* keys, int64_t count, int64_t* out) const {
    if (spellings.empty()) return code_printed(keys, count, out), true;
    int64_t others[kPart];
    spellings.find_all(keys, count, 0, others);
    code_printed(keys, count, out);
    Seen seen;
    for (int64_t i = 0; i < count; ++i) {
      if (out[i] < first_label && others[i] != kUnknownLabel) out[i] = seen(code_at(others[i]));
    }
    return !seen.undecided;
  }

  int64_t code_bool(bool value) const {
    const std::string_view word = value ? "true" : "false";
    const Cell cell{word.data(), word.data() + word.size(), word.data() + word.size(), false};
    if (is_hash) return unknown(cell);
    int64_t position = find(cell);
    if (position == kUnknownLabel) position = integers.find(value);
    if (position == kUnknownLabel && spellings.find(value) != kUnknownLabel) return kUndecided;
    return position == kUnknownLabel ? unknown(cell) : code_at(position);
  }

  // Of one item.
  int64_t code(const Cell& cell, bool has_missing_words = false) const {
    if (cell.begin == cell.end && (cell.null || !has_empty)) return kMissingCode;
    const int64_t position = find(cell);
    return position >= 0 ? first_label + position
                         : otherwise(cell, position, kItems, has_missing_words);
  }

  // The position of exactly this text.
  int64_t find(const Cell& cell) const {
    if (size_t(cell.end - cell.begin) > texts.longest) return kUnknownLabel;
    const TextKey key(cell.begin, cell.end, cell.limit);
    return texts.find(key, key.hash());
  }

 private:
  int64_t code_at(int64_t position) const {
    return position == kSeveralLabels ? kUndecided : first_label + position;
  }

  TC_INLINE int64_t unknown(const Cell& cell) const {
    const size_t size = size_t(cell.end - cell.begin);
    return kFirstBucket + (buckets.count == 1 ? 0 : buckets.of(murmur(cell.begin, size, seed)));
  }

  // The code that blank text or a cell in brackets has, or else 0.
  TC_INLINE static int64_t blank_or_list(const Cell& cell, Role role) {
    const char* first = cell.begin;
    while (role == kCells && first < cell.end && is_space(*first)) ++first;
    if (first == cell.end) return kMissingCode;
    return role == kCells && (*first | 32) == '{' ? kUndecided : 0;  // either bracket
  }

  template <class Source>
  Seen hash_texts(const Source& cells, int64_t rows, Role role, int64_t* out) const {
    Seen seen;
    for (int64_t row = 0; row < rows; ++row) {
      Cell cell = cells[row];
      if (const int64_t code = blank_or_list(cell, role)) out[row] = seen(code);
      else out[row] = role == kLabels || as_label(cell) ? unknown(cell) : seen(kUndecided);
    }
    return seen;
  }

  TC_INLINE int64_t otherwise(const TextKey& key, int64_t position, Role role, bool words) const {
    const char* end = key.text + key.size;
    return otherwise(Cell{key.text, end, end, false}, position, role, words);
  }

  // The code of text that equals no label.
  TC_NOINLINE int64_t otherwise(const Cell& given, int64_t position, Role role,
                                bool has_missing_words) const {
    if (position == kSeveralLabels) return kUndecided;
    if (role == kLabels) return unknown(given);
    if (const int64_t code = blank_or_list(given, role)) return code;
    Cell cell = given;
    if (!normalise(cell)) return kUndecided;
    const bool is_changed = cell.begin != given.begin || cell.end != given.end;
    if (is_changed && (position = find(cell)) != kUnknownLabel) return code_at(position);
    if (has_missing_words && says_missing(cell)) return kMissingCode;
    int64_t integer = 0;
    switch (from_numbers ? spelled(cell, integer) : Spelled::kNoNumber) {
      case Spelled::kInteger:
        if ((position = integers.find(integer)) >= 0) return first_label + position;
        return spellings.find(integer) == kUnknownLabel ? unknown(cell) : kUndecided;
      case Spelled::kOtherNumber: return has_fractions ? kUndecided : unknown(cell);
      default: return unknown(cell);
    }
  }

  void code_printed(const char* keys, int64_t count, int64_t* out) const {
    // With one bucket, that is the code before the first label's.
    if (buckets.count == 1) return integers.find_all(keys, count, first_label, out);
    if (integers.empty()) return hash_integers(keys, count, seed, buckets, kFirstBucket, out);
    int64_t hashed[kPart];
    hash_integers(keys, count, seed, buckets, kFirstBucket, hashed);
    integers.find_all(keys, count, first_label, out);
    for (int64_t i = 0; i < count; ++i) out[i] = out[i] < first_label ? hashed[i] : out[i];
  }
};

}  // namespace tabcollate

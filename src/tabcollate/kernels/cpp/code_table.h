// The codes of Vocabulary and Hash. reference/codes.py defines them.
#pragma once

#include "cells.h"
#include "hashing.h"
#include "label_table.h"

namespace tabcollate {

// As in contract.py.
inline constexpr int64_t kMissingCode = 1, kFirstBucket = 2;
enum Role { kItems, kCells, kLabels };

// Makes text the label that it stands for. False if that is left to the caller.
TC_INLINE bool as_label(Cell& cell) {
  const size_t size = size_t(cell.end - cell.begin);
  if (size < 3) return true;
  // The tests come in an order that ordinary labels fail without a mispredicted branch.
  const char* p = cell.begin;
  if (size == 4 || size == 5) {
    const uint32_t start = load<uint32_t>(p) | 0x20202020;
    const char* word = size == 4 ? "true" : "false";
    if (TC_UNLIKELY(start == load<uint32_t>(word)) && (cell.end[-1] | 32) == 'e') {
      cell = {word, word + size, word + size, false};
      return true;
    }
  }
  if (TC_UNLIKELY((cell.end[-1] == '0') & ((cell.end[-2] == '.') | (cell.end[-2] == '0')))) {
    const char* point = end_of_whole(p, cell.end);
    cell.begin += point != cell.end && p[0] == '-' && p[1] == '0';
    cell.end = point;
  }
  return !(size > 15 && p[4] == '-' && p[7] == '-' && p[13] == ':');
}

struct CodeTable {
  static constexpr const char* kName = "tabcollate.codes";
  static constexpr int kBlock = 64;  // look-ups whose cache misses overlap

  TextMap texts;
  IntegerMap integers;  // the labels that are the text of an integer
  const int64_t first_label;
  const Buckets buckets;
  const uint32_t seed;

  CodeTable(int64_t bucket_count, uint32_t hash_seed)
      : first_label(kFirstBucket + bucket_count), buckets(bucket_count), seed(hash_seed) {}

  struct Seen {
    bool missing = false, undecided = false;
  };

  template <class Source>
  Seen code_texts(const Source& cells, int64_t rows, Role role, int64_t* out) const {
    struct {
      TextKey key;
      uint64_t hash;
      int64_t row;
    } waiting[kBlock];
    Seen seen;
    const bool are_cells = role == kCells;
    for (int64_t row = 0; row < rows;) {
      int count = 0;
      for (; row < rows && count < kBlock; ++row) {
        Cell cell = cells[row];
        const char* first = cell.begin;
        while (are_cells && first < cell.end && is_space(*first)) ++first;
        if (first == cell.end) {
          out[row] = kMissingCode, seen.missing = true;
        } else if ((are_cells && (*first | 32) == '{') ||  // either bracket
                   (role != kLabels && !as_label(cell))) {
          out[row] = kUndecided, seen.undecided = true;
        } else if (texts.empty()) {
          out[row] = unknown(cell.begin, size_t(cell.end - cell.begin));
        } else {
          auto& next = waiting[count++];
          next.key = TextKey(cell.begin, cell.end, cell.limit);
          next.hash = next.key.hash(), next.row = row;
          texts.prefetch(next.hash);
        }
      }
      for (int i = 0; i < count; ++i) {
        const auto& [key, hash, place] = waiting[i];
        const int64_t position = texts.find(key, hash);
        out[place] = position >= 0 ? first_label + position : unknown(key.text, key.size);
      }
    }
    return seen;
  }

  // Of int64 keys. `out` may be `keys`.
  void code_integers(const char* keys, int64_t count, int64_t* out) const {
    // With one bucket, that is the code before the first label's.
    if (buckets.count == 1) return integers.find_all(keys, count, first_label, out);
    if (integers.empty()) return hash_integers(keys, count, seed, buckets, kFirstBucket, out);
    constexpr int64_t kPart = 256;
    for (int64_t first = 0; first < count; first += kPart) {
      int64_t hashed[kPart], *codes = out + first;
      const int64_t size = std::min(kPart, count - first);
      hash_integers(keys + 8 * first, size, seed, buckets, kFirstBucket, hashed);
      integers.find_all(keys + 8 * first, size, first_label, codes);
      for (int64_t i = 0; i < size; ++i) codes[i] = codes[i] < first_label ? hashed[i] : codes[i];
    }
  }

 private:
  TC_INLINE int64_t unknown(const char* text, size_t size) const {
    return kFirstBucket + (buckets.count == 1 ? 0 : buckets.of(murmur(text, size, seed)));
  }
};

}  // namespace tabcollate

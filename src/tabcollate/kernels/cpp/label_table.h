// Finds the position of a label in a vocabulary, for integers and for text.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "platform.h"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace tabcollate {

// What a look-up gives in place of a position.
inline constexpr int64_t kUnknownLabel = -1, kSeveralLabels = -2;

// Zeroed slots. A large table asks for huge pages, since each look-up would miss the TLB too.
template <class Slot>
class Slots {
 public:
  Slots() = default;
  Slots(const Slots&) = delete;
  ~Slots() { std::free(memory_); }

  void allocate(size_t count) {
    constexpr size_t kHugePage = 1 << 21;
    const size_t bytes = count * sizeof(Slot), alignment = bytes >= kHugePage ? kHugePage : 64;
    memory_ = std::calloc(bytes + alignment, 1);
    if (!memory_) throw std::bad_alloc();
    const size_t skipped = -reinterpret_cast<uintptr_t>(memory_) % alignment;
    slots_ = reinterpret_cast<Slot*>(static_cast<char*>(memory_) + skipped);
#if defined(MADV_HUGEPAGE)
    if (alignment == kHugePage) madvise(slots_, bytes, MADV_HUGEPAGE);
#endif
  }
  Slot& operator[](size_t index) const { return slots_[index]; }

 private:
  void* memory_ = nullptr;
  Slot* slots_ = nullptr;
};

// A power of two. Small tables are sparse, so that the first probe nearly always settles it.
inline size_t capacity_for(size_t count) {
  size_t capacity = 16;
  while (capacity < std::max(count * 2, std::min<size_t>(count * 8, 1 << 13))) capacity *= 2;
  return capacity;
}

TC_INLINE uint64_t mix(uint64_t bits) {
  bits *= 0x9E3779B97F4A7C15;
  return ((bits ^ bits >> 32) * 0xD6E8FEB86659FD93) >> 24;
}

class IntegerMap {
 public:
  struct Entry {
    int64_t key, rank;  // the position plus 1, so that 0 marks an empty slot
  };

  bool empty() const { return !span_ && !mask_; }

  void build(const std::vector<Entry>& entries) {
    if (entries.empty()) return;
    const auto [low, high] =
        std::minmax_element(entries.begin(), entries.end(),
                            [](const Entry& a, const Entry& b) { return a.key < b.key; });
    const uint64_t span = uint64_t(high->key) - uint64_t(low->key);
    if (span < 8 * entries.size()) {  // then an array by key is no larger than a hash table
      least_ = uint64_t(low->key), span_ = span + 1;
      dense_.allocate(span_ + 1);
      for (const Entry& entry : entries) dense_[uint64_t(entry.key) - least_] = int32_t(entry.rank);
      return;
    }
    mask_ = capacity_for(entries.size()) - 1;
    slots_.allocate(mask_ + 1);
    for (const Entry& entry : entries) slot_of(entry.key) = entry;
  }

  TC_INLINE void prefetch(int64_t key) const {
    if (span_) TC_PREFETCH(&dense_[std::min(uint64_t(key) - least_, span_)]);
    else if (mask_) TC_PREFETCH(&slots_[mix(uint64_t(key)) & mask_]);
  }

  // Writes `first` plus what `find` gives for each int64. `out` may be `keys`.
  void find_all(const char* keys, int64_t count, int64_t first, int64_t* out) const {
    constexpr int64_t kAhead = 32;
    if (span_ && span_ < 1 << 16) {  // so near that fetching ahead would only cost
      const uint64_t least = least_, span = span_;
      const int32_t* ranks = &dense_[0];
      for (int64_t i = 0; i < count; ++i) {
        out[i] = first - 1 + ranks[std::min(load<uint64_t>(keys, i) - least, span)];
      }
      return;
    }
    for (int64_t i = 0; i < std::min(kAhead, count); ++i) prefetch(load<int64_t>(keys, i));
    for (int64_t i = 0; i < count; ++i) {
      prefetch(load<int64_t>(keys, std::min(i + kAhead, count - 1)));
      out[i] = first + find(load<int64_t>(keys, i));
    }
  }

  TC_INLINE int64_t find(int64_t key) const {
    if (span_) return dense_[std::min(uint64_t(key) - least_, span_)] - 1;
    return mask_ ? slot_of(key).rank - 1 : kUnknownLabel;
  }

 private:
  uint64_t least_ = 0, span_ = 0, mask_ = 0;
  Slots<int32_t> dense_;  // ends with an empty slot, for every key outside the span
  Slots<Entry> slots_;

  TC_INLINE Entry& slot_of(int64_t key) const {
    size_t at = mix(uint64_t(key)) & mask_;
    while (slots_[at].key != key && slots_[at].rank) at = (at + 1) & mask_;
    return slots_[at];
  }
};

// Text with its hash. Up to 16 bytes lie in the key itself, so that comparing reads one slot only.
struct TextKey {
  const char* text;
  size_t size;
  uint64_t head = 0, tail = 0;

  TextKey() = default;

  // Memory may be read up to `limit`.
  TC_INLINE TextKey(const char* begin, const char* end, const char* limit)
      : text(begin), size(size_t(end - begin)) {
    static constexpr uint64_t kMasks[] = {~uint64_t{0}, ~uint64_t{0}, 0, 0};
    if (size > 16) {
      for (size_t at = 0; at + 16 < size; at += 8)
        head = (head + load<uint64_t>(text + at)) * kOdd, head ^= head >> 29;
      head = (head + load<uint64_t>(end - 16)) * kOdd;
      tail = load<uint64_t>(end - 8);
    } else if (limit - begin >= 16) {
      const char* mask = reinterpret_cast<const char*>(kMasks) + 16 - size;
      head = load<uint64_t>(text) & load<uint64_t>(mask);
      tail = load<uint64_t>(text + 8) & load<uint64_t>(mask + 8);
    } else if (size > 0) {
      uint64_t copy[2] = {};
      std::memcpy(copy, text, size);
      head = copy[0], tail = copy[1];
    }
  }

  TC_INLINE uint64_t hash() const {
    const uint64_t folded = (tail + size) * kOdd;
    return mix(head + (folded ^ folded >> 32));
  }

 private:
  static constexpr uint64_t kOdd = 0xC2B2AE3D27D4EB4F;
};

class TextMap {
 public:
  size_t longest = 0;

  void reserve(size_t count) {
    mask_ = capacity_for(count) - 1;
    slots_.allocate(mask_ + 1);
  }

  void insert(const TextKey& key, int64_t position) {
    Slot& slot = slot_of(key, key.hash());
    if (slot.rank) return;
    slot = {key.head, key.size > 16 ? long_texts_.size() : key.tail, uint32_t(key.size),
            int32_t(position + 1)};
    if (key.size > 16) long_texts_.append(key.text, key.size);
    longest = std::max(longest, key.size);
  }

  TC_INLINE void prefetch(uint64_t hash) const {
    const Slot* slot = &slots_[hash & mask_];
    TC_PREFETCH(slot);
    TC_PREFETCH(reinterpret_cast<const char*>(slot + 1) - 1);  // it may span two cache lines
  }

  TC_INLINE int64_t find(const TextKey& key, uint64_t hash) const {
    return slot_of(key, hash).rank - 1;
  }

 private:
  struct Slot {
    uint64_t head, tail;  // for long text, a hash and its place in `long_texts_`
    uint32_t size;
    int32_t rank;
  };
  uint64_t mask_ = 0;
  Slots<Slot> slots_;
  std::string long_texts_;

  TC_INLINE Slot& slot_of(const TextKey& key, uint64_t hash) const {
    for (size_t at = hash & mask_;; at = (at + 1) & mask_) {
      Slot& slot = slots_[at];
      if (slot.head == key.head && slot.size == key.size &&
          (key.size <= 16 ? slot.tail == key.tail
                          : !std::memcmp(long_texts_.data() + slot.tail, key.text, key.size))) {
        return slot;
      }
      if (!slot.rank) return slot;
    }
  }
};

}  // namespace tabcollate

// Memory that lasts for one run of a program.
#pragma once

#include <cstdlib>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "platform.h"

namespace tabcollate {

// Only one thread uses it at a time, and nothing in it has a destructor.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  ~Arena() { clear(0); }

  template <class T>
  T* allocate(int64_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    if (count < 0 || uint64_t(count) > (SIZE_MAX >> 2) / sizeof(T)) throw std::bad_alloc();
    const size_t bytes = rounded(size_t(count) * sizeof(T));
    if (TC_UNLIKELY(bytes >= size_t(end_ - next_))) open_block(bytes);
    return reinterpret_cast<T*>(std::exchange(next_, next_ + bytes));
  }

  template <class T>
  T* make(const T& value = T()) {
    return new (allocate<T>(1)) T(value);
  }

  template <class T>
  T* copy(const T* values, int64_t count) {
    T* copied = allocate<T>(count);
    std::copy_n(values, count, copied);
    return copied;
  }

  // Gives back all but the start of the last allocation.
  template <class T>
  void shrink(T* last, int64_t count) {
    next_ = reinterpret_cast<char*>(last) + rounded(size_t(count) * sizeof(T));
  }

  // Keeps some blocks for the next run, which then has no page faults.
  void clear(size_t most_bytes) {
    size_t kept = 0, bytes = 0;
    for (const Block& block : blocks_) {
      if (bytes + block.size > most_bytes) std::free(block.memory);
      else blocks_[kept++] = block, bytes += block.size;
    }
    blocks_.resize(kept);
    used_ = 0, next_ = end_ = nullptr;
  }

 private:
  struct Block {
    char* memory;
    size_t size;
  };
#if defined(__SANITIZE_ADDRESS__)  // with a block for each allocation, it sees an overrun
  static constexpr size_t kBlockBytes = 0;
#else
  static constexpr size_t kBlockBytes = 1 << 20;
#endif
  std::vector<Block> blocks_;
  size_t used_ = 0;
  char *next_ = nullptr, *end_ = nullptr;

  static size_t rounded(size_t bytes) { return (bytes + 15) / 16 * 16; }

  TC_NOINLINE void open_block(size_t bytes) {
    size_t found = used_;
    while (found < blocks_.size() && blocks_[found].size <= bytes) ++found;
    if (found == blocks_.size()) {
      blocks_.reserve(found + 1);
      const size_t size = std::max(bytes + 1, kBlockBytes);
      char* memory = static_cast<char*>(std::malloc(size));
      if (!memory) throw std::bad_alloc();
      blocks_.push_back({memory, size});
    }
    std::swap(blocks_[used_], blocks_[found]);
    next_ = blocks_[used_].memory, end_ = next_ + blocks_[used_].size;
    ++used_;
  }
};

// Items in an arena.
template <class T>
struct Slice {
  T* items = nullptr;
  int64_t size = 0;

  static Slice with_room(Arena& arena, int64_t room) { return {arena.allocate<T>(room), 0}; }
  T* begin() const { return items; }
  T* end() const { return items + size; }
  T& operator[](int64_t index) const { return items[index]; }
  T& back() const { return items[size - 1]; }
  T& push(const T& item) { return *new (items + size++) T(item); }
};

}  // namespace tabcollate

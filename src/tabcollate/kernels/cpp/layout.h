// The last op of a key. Each is defined by the `lay_out` of the recipe that asks for it.
#pragma once

#include "tensor.h"
#include "values.h"

namespace tabcollate {

class Layout;

// One layout at work on one batch.
struct Job {
  static constexpr int kMostOutputs = std::max(9, kMaxRank + 2);

  const Layout* layout = nullptr;
  Slice<const Rows*> sources;
  int64_t rows = 0;
  Output outputs[kMostOutputs];  // those that are allocated are the result, in this order
  int64_t size = 0;              // about how many values it writes
  const void* plan = nullptr;    // what `allocate` has worked out for `fill`
  Slice<int64_t> note;           // what the recipe must know, if there are any items
  std::atomic<bool> is_left{false};

  const Rows& first() const { return *sources[0]; }
};

// Either method may give false, which leaves the key to Python.
class Layout {
 public:
  virtual ~Layout() = default;
  virtual bool allocate(Job& job, Arena& arena) const = 0;
  // Threads fill different rows at once.
  virtual bool fill(const Job& job, int64_t row, int64_t stop, Arena& arena) const = 0;
};

inline void negate(uint8_t* bools, int64_t count) {
  for (int64_t i = 0; i < count; ++i) bools[i] ^= 1;
}

inline void write_lengths(const Level& level, int64_t row, int64_t stop, int64_t* out) {
  for (; row < stop; ++row) out[row] = level.length(row);
}

// Grows as it is needed, with room behind it for vector code to read.
class Scratch {
 public:
  static constexpr int64_t kValues = 4096, kSlack = 1024;

  explicit Scratch(Arena& arena) : arena_(arena) {}

  char* of(int64_t bytes) {
    if (bytes > room_)
      memory_ = arena_.allocate<char>((room_ = std::max(bytes, 2 * room_)) + kSlack);
    return memory_;
  }

 private:
  Arena& arena_;
  alignas(32) char first_[kValues * 8 + kSlack];
  char* memory_ = first_;
  int64_t room_ = kValues * 8;
};

// Hands rows to Python as they are: their values, which are missing, and the offsets of each level.
// Its note has the least width of each level.
class Export final : public Layout {
 public:
  bool allocate(Job& job, Arena& arena) const override {
    const Rows& rows = job.first();
    int levels = rows.rank;
    while (levels > rows.source->shape.axes && !rows.levels[levels - 1].offsets) --levels;
    int64_t shape[kMaxRank + 1] = {levels ? rows.levels[levels - 1].items() : rows.count};
    for (int level = levels; level < rows.rank; ++level)
      shape[level - levels + 1] = rows.levels[level].width;
    const Format& format = rows.source->format();
    job.outputs[0].allocate(format.type, shape, rows.rank - levels + 1);
    // NaN shows what is missing, unless it was filled. With a check and no fill, nothing is.
    const Finish& finish = rows.source->finish;
    if (!finish.fill.empty() || !(format.is_float() || finish.refused & kMissing)) {
      job.outputs[1].allocate(Type::kUInt8, shape, rows.rank - levels + 1);
    }
    job.note = Slice<int64_t>::with_room(arena, levels);
    for (int depth = 0; depth < levels; ++depth) {
      const Level& level = rows.levels[depth];
      job.outputs[2 + depth].allocate(Type::kInt64, {level.count + 1});
      for (int64_t i = 0; i <= level.count; ++i)
        job.outputs[2 + depth]->values<int64_t>()[i] = level.start(i);
      job.note.push(level.width);
    }
    job.size = rows.size();
    return true;
  }

  bool fill(const Job& job, int64_t row, int64_t stop, Arena&) const override {
    const Rows& rows = job.first();
    const int64_t first = rows.position(row);
    char* values = job.outputs[0]->data + first * rows.source->format().bytes();
    uint8_t* missing = job.outputs[1] ? job.outputs[1]->values<uint8_t>() + first : nullptr;
    return read_values(rows, first, rows.position(stop) - first, values, missing);
  }
};

}  // namespace tabcollate

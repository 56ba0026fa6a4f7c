// The layouts that do not pad: those of Chain, KeyedJagged and MultiHot.
#pragma once

#include "layout.h"

namespace tabcollate {

// Its note says whether the values are as many as the rows, though rows differ in length.
class ChainLayout final : public Layout {
 public:
  explicit ChainLayout(Arguments& given)
      : offset_bytes_(given.integer()),
        has_lengths_(given.flag()),
        has_batch_index_(given.flag()),
        has_positions_(given.flag()),
        always_notes_(given.flag()) {}

  bool allocate(Job& job, Arena& arena) const override {
    const Rows& rows = job.first();
    if (!rows.rank) return false;
    const Level& outer = rows.levels[0];
    int64_t shape[kMaxRank] = {outer.items()};
    for (int axis = 1; axis < rows.rank; ++axis) {
      if (!rows.levels[axis].is_even()) return false;
      shape[axis] = rows.levels[axis].padded();
    }
    if (offset_bytes_ == 4 && shape[0] > INT32_MAX) return false;
    job.outputs[kValues].allocate(rows.source->format().type, shape, rows.rank);
    if (offset_bytes_ == 4) write_offsets<int32_t>(job.outputs[kOffsets], Type::kInt32, outer);
    else if (offset_bytes_) write_offsets<int64_t>(job.outputs[kOffsets], Type::kInt64, outer);
    if (has_lengths_) job.outputs[kLengths].allocate(Type::kInt64, {rows.count});
    if (has_batch_index_) job.outputs[kBatchIndex].allocate(Type::kInt64, shape, 1);
    if (has_positions_) job.outputs[kPositions].allocate(Type::kInt64, shape, 1);
    const bool looks_like_rows = shape[0] == rows.count && outer.longest != 1;
    if (looks_like_rows || always_notes_) job.note = {arena.make<int64_t>(looks_like_rows), 1};
    job.size = rows.size();
    return true;
  }

  bool fill(const Job& job, int64_t row, int64_t stop, Arena&) const override {
    const Rows& rows = job.first();
    const Level& outer = rows.levels[0];
    if (has_lengths_) write_lengths(outer, row, stop, job.outputs[kLengths]->values<int64_t>());
    for (int64_t i = row; has_batch_index_ && i < stop; ++i) {
      std::fill_n(job.outputs[kBatchIndex]->values<int64_t>() + outer.start(i), outer.length(i), i);
    }
    for (int64_t i = row; has_positions_ && i < stop; ++i) {
      int64_t* positions = job.outputs[kPositions]->values<int64_t>() + outer.start(i);
      for (int64_t place = 0, length = outer.length(i); place < length; ++place)
        positions[place] = place;
    }
    const int64_t first = rows.position(row);
    char* out = job.outputs[kValues]->data + first * rows.source->format().bytes();
    return read_values(rows, first, rows.position(stop) - first, out);
  }

 private:
  enum { kValues, kOffsets, kLengths, kBatchIndex, kPositions };

  const int64_t offset_bytes_;  // 0 for no offsets
  const bool has_lengths_, has_batch_index_, has_positions_, always_notes_;

  template <class T>
  static void write_offsets(Output& output, Type type, const Level& level) {
    output.allocate(type, {level.count + 1});
    T* out = output->values<T>();
    for (int64_t i = 0; i <= level.count; ++i) out[i] = T(level.start(i));
  }
};

// Its note is the number of rows.
class KeyedLayout final : public Layout {
 public:
  bool allocate(Job& job, Arena& arena) const override {
    const Type type = job.first().source->format().type;
    for (const Rows* rows : job.sources) {
      if (rows->rank != 1 || rows->source->format().type != type) return false;
      job.size += rows->size();
    }
    job.outputs[0].allocate(type, {job.size});
    job.outputs[1].allocate(Type::kInt64, {job.sources.size * job.rows});
    job.note = {arena.make(job.rows), 1};
    return true;
  }

  bool fill(const Job& job, int64_t row, int64_t stop, Arena&) const override {
    const int64_t bytes = job.first().source->format().bytes();
    char* values = job.outputs[0]->data;
    int64_t* lengths = job.outputs[1]->values<int64_t>();
    for (const Rows* rows : job.sources) {
      const int64_t first = rows->position(row);
      if (!read_values(*rows, first, rows->position(stop) - first, values + first * bytes))
        return false;
      write_lengths(rows->levels[0], row, stop, lengths);
      values += rows->size() * bytes, lengths += job.rows;
    }
    return true;
  }
};

class MultiHotLayout final : public Layout {
 public:
  explicit MultiHotLayout(Arguments& given)
      : format_(given.format()),
        one_(given.bytes()),
        size_(given.integer()),
        most_bytes_(given.integer()) {
    require(int64_t(one_.size()) == format_.bytes() && size_ > 0, "bad sizes");
  }

  bool allocate(Job& job, Arena&) const override {
    const Rows& rows = job.first();
    const double bytes =
        double(job.rows) * double(size_) * double(std::max<int64_t>(format_.bytes(), 4));
    if (rows.rank != 1 || rows.source->format().type != Type::kInt64 || bytes > double(most_bytes_))
      return false;
    job.outputs[0].allocate(format_.type, {job.rows, size_});
    job.size = rows.size() + job.rows * size_ / 8;
    return true;
  }

  bool fill(const Job& job, int64_t row, int64_t stop, Arena& arena) const override {
    const Rows& rows = job.first();
    const int64_t bytes = format_.bytes();
    Scratch scratch(arena);
    while (row < stop) {
      const int64_t end = rows.block_end(row, stop, Scratch::kValues);
      const int64_t first = rows.position(row), count = rows.position(end) - first;
      char* codes = scratch.of(8 * count);
      if (!read_values(rows, first, count, codes)) return false;
      for (; row < end; ++row) {
        char* out = job.outputs[0]->data + row * size_ * bytes;
        std::memset(out, 0, size_t(size_ * bytes));
        for (int64_t i = rows.position(row); i < rows.position(row + 1); ++i) {
          const int64_t code = load<int64_t>(codes, i - first);
          if (code < 0 || code >= size_) return false;
          for (int64_t byte = 0; byte < bytes; ++byte)
            out[code * bytes + byte] = one_[size_t(byte)];
        }
      }
    }
    return true;
  }

 private:
  const Format format_;
  const std::string one_;
  const int64_t size_, most_bytes_;
};

}  // namespace tabcollate

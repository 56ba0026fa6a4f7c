// The layout of Stack.
#pragma once

#include "layout.h"
#include "tile.h"

namespace tabcollate {

// Its note has, for each source of lists, its place, its rank and its shape. -1 ends it.
class StackLayout final : public Layout {
 public:
  explicit StackLayout(Arguments& given)
      : widths_(given.integers()), most_padding_(given.integer()), has_valid_(given.flag()) {}

  bool allocate(Job& job, Arena& arena) const override {
    if (int64_t(widths_.size()) != job.sources.size) return false;
    const Type given = job.first().source->format().type;
    int64_t* starts = arena.allocate<int64_t>(job.sources.size + 1);
    starts[0] = 0;
    job.note = Slice<int64_t>::with_room(arena, job.sources.size * (kMaxRank + 2) + 1);
    for (int64_t i = 0; i < job.sources.size; ++i) {
      const Rows& rows = *job.sources[i];
      const int64_t width = width_of(rows, widths_[size_t(i)]);
      if (width < 1 || rows.source->format().type != given) return false;
      starts[i + 1] = starts[i] + width;
      job.size += job.rows * width * int64_t(1 + rows.source->finish.steps.size());
      if (!rows.rank && width == 1) continue;
      job.note.push(i), job.note.push(is_blank(rows, width) ? 1 : rows.rank);
      if (is_blank(rows, width)) job.note.push(width);
      for (int axis = 0; !is_blank(rows, width) && axis < rows.rank; ++axis)
        job.note.push(rows.levels[axis].padded());
    }
    job.note.push(-1);
    const int64_t width = starts[job.sources.size];
    job.outputs[0].allocate(given, {job.rows, width});
    if (has_valid_) job.outputs[1].allocate(Type::kBool, {job.rows, width});
    job.plan = starts;
    return true;
  }

  bool fill(const Job& job, int64_t row, int64_t stop, Arena& arena) const override {
    const int64_t* starts = static_cast<const int64_t*>(job.plan);
    const int64_t count = job.sources.size;
    const auto is_scalar = [&](int64_t i) {
      return !job.sources[i]->rank && starts[i + 1] - starts[i] == 1;
    };
    Scratch scratch(arena);
    for (; row < stop; row += kTileRows) {
      const int64_t height = std::min(kTileRows, stop - row);
      for (int64_t first = 0, breadth; first < count; first += std::max<int64_t>(breadth, 1)) {
        for (breadth = 0;
             breadth < kTileColumns && first + breadth < count && is_scalar(first + breadth);)
          ++breadth;
        if (!(breadth ? fill_tile(job, first, breadth, row, height)
                      : fill_lists(job, first, row, row + height, scratch))) {
          return false;
        }
      }
    }
    return true;
  }

 private:
  const std::vector<int64_t> widths_;  // -1 where none is given
  const int64_t most_padding_;
  const bool has_valid_;

  // Whether no row shows that it has this width, since all are missing.
  static bool is_blank(const Rows& rows, int64_t width) {
    if (rows.rank) return !rows.size();
    const auto is_null = [](const Span& span) { return span.array->kind == Array::kNulls; };
    return width != 1 && std::all_of(rows.values.begin(), rows.values.end(), is_null);
  }

  // 0 if the rows differ. An empty one is missing, and needs a fill.
  int64_t width_of(const Rows& rows, int64_t given) const {
    int64_t width = 1, missing = 0;
    for (int axis = 0; axis < rows.rank; ++axis) {
      const Level& level = rows.levels[axis];
      if (axis && !level.is_even()) return 0;
      if (level.padded() > INT32_MAX || (width *= level.padded()) > INT32_MAX) return 0;
    }
    if (given > 0 && is_blank(rows, given)) {
      width = given, missing = rows.count;
    } else if (rows.rank && !rows.levels[0].is_even()) {
      const Level& level = rows.levels[0];
      for (int64_t row = 0; row < rows.count; ++row) {
        if (level.length(row) && level.length(row) != level.padded()) return 0;
        missing += !level.length(row);
      }
    }
    if (missing && (rows.source->finish.fill.empty() ||
                    double(missing) * double(width) * 8 > double(most_padding_)))
      return 0;
    return given < 0 || given == width ? width : 0;
  }

  bool fill_tile(const Job& job, int64_t first, int64_t breadth, int64_t row,
                 int64_t height) const {
    const int64_t* starts = static_cast<const int64_t*>(job.plan);
    const int64_t bytes = job.first().source->format().bytes(), count = job.sources.size;
    const int64_t at = row * starts[count] + starts[first];
    char* out = job.outputs[0]->data + at * bytes;
    if (breadth == kTileColumns && !has_valid_ &&
        put_bare_floats(&job.sources[first], row, height, out, starts[count])) {
      return true;
    }
    alignas(32) char tile[kTileColumns * kTileRows * 8];
    uint8_t valid[kTileColumns * kTileRows];
    for (int64_t i = first; i < first + breadth; ++i) {
      if (height > 16 && i + 2 < count && !job.sources[i + 2]->rank)
        prefetch_values(*job.sources[i + 2], row, height);
      const int64_t place = (i - first) * kTileRows;
      if (!read_values(*job.sources[i], row, height, tile + place * bytes,
                       has_valid_ ? valid + place : nullptr))
        return false;
      if (has_valid_) negate(valid + place, height);
    }
    if (has_valid_) {
      transpose<uint8_t>(reinterpret_cast<char*>(valid), height, breadth, job.outputs[1]->data + at,
                         starts[count]);
    }
    const auto turn = bytes == 1   ? transpose<uint8_t>
                      : bytes == 2 ? transpose<uint16_t>
                      : bytes == 4 ? transpose<float>
                                   : transpose<uint64_t>;
    turn(tile, height, breadth, out, starts[count]);
    return true;
  }

  bool fill_lists(const Job& job, int64_t index, int64_t row, int64_t stop,
                  Scratch& scratch) const {
    const int64_t* starts = static_cast<const int64_t*>(job.plan);
    const Rows& rows = *job.sources[index];
    const int64_t bytes = rows.source->format().bytes(), width = starts[index + 1] - starts[index];
    const std::string& fill = rows.source->finish.fill;
    while (row < stop) {
      const int64_t end = rows.block_end(row, stop, Scratch::kValues), first = rows.position(row);
      const int64_t count = rows.rank ? rows.position(end) - first : 0;
      char* values = scratch.of(count * (bytes + 1));
      uint8_t* missing = has_valid_ ? reinterpret_cast<uint8_t*>(values + count * bytes) : nullptr;
      if (!read_values(rows, first, count, values, missing)) return false;
      for (int64_t done = 0; row < end; ++row) {
        const int64_t at = row * starts[job.sources.size] + starts[index];
        const bool is_present = rows.rank && rows.levels[0].length(row);
        char* out = job.outputs[0]->data + at * bytes;
        for (int64_t i = 0; has_valid_ && i < width; ++i)
          job.outputs[1]->data[at + i] = is_present && !missing[done + i];
        if (is_present) {
          std::memcpy(out, values + std::exchange(done, done + width) * bytes,
                      size_t(width * bytes));
        } else {
          for (int64_t i = 0; i < width; ++i) std::copy(fill.begin(), fill.end(), out + i * bytes);
        }
      }
    }
    return true;
  }
};

}  // namespace tabcollate

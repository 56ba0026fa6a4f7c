// The layout of Pad, of Scalar and of a column without a recipe.
#pragma once

#include "box.h"
#include "layout.h"

namespace tabcollate {

class PadLayout final : public Layout {
 public:
  explicit PadLayout(Arguments& given)
      : value_(given.bytes()),
        exact_(given.integers()),
        multiples_(given.integers(1)),
        is_left_(given.flag()),
        scalars_are_columns_(given.flag()),
        has_mask_(given.flag()),
        has_lengths_(given.flag()),
        has_valid_(given.flag()),
        zips_(given.flag()),
        most_padding_(given.integer()) {
    for (const int64_t multiple : multiples_) require(multiple > 0, "a multiple must be positive");
  }

  bool allocate(Job& job, Arena& arena) const override {
    Plan& plan = *arena.make<Plan>();
    if (!(plan.rows = zips_ ? zip(job, arena) : &job.first())) return false;
    const Rows& rows = *plan.rows;
    const Format& format = rows.source->format();
    if (!rows.rank && (has_mask_ || has_lengths_)) return false;
    int64_t* shape = plan.shape;
    double size = double(shape[0] = rows.count), most = size;
    for (size_t axis = 0; axis < size_t(rows.rank); ++axis) {
      const Level& level = rows.levels[axis];
      int64_t width = axis < exact_.size() && exact_[axis] >= 0 ? exact_[axis] : level.padded();
      if (width < level.longest || width > INT32_MAX) return false;
      if (axis < multiples_.size())
        width += (multiples_[axis] - width % multiples_[axis]) % multiples_[axis];
      size *= double(shape[axis + 1] = width), most = std::max(most, size);
    }
    const double padding = most - double(rows.size());
    if (padding * double(format.bytes()) > double(most_padding_) || most > 0x1p52) return false;
    plan.is_padded = size > double(rows.size());
    if (plan.is_padded && int64_t(value_as(format).size()) != format.bytes()) return false;
    if (plan.is_padded || has_mask_) plan_box(rows, plan, arena);

    const bool is_column = !rows.rank && scalars_are_columns_;
    if (is_column) shape[1] = 1;
    job.outputs[kValues].allocate(format.type, shape, rows.rank + 1 + is_column);
    if (has_mask_) job.outputs[kMask].allocate(Type::kBool, shape, 2);
    if (has_lengths_) job.outputs[kLengths].allocate(Type::kInt64, shape, 1);
    if (has_valid_) job.outputs[kValid].allocate(Type::kBool, shape, rows.rank + 1);
    job.plan = &plan, job.size = rows.size() + int64_t(size) / 8;
    return true;
  }

  bool fill(const Job& job, int64_t row, int64_t stop, Arena& arena) const override {
    const Plan& plan = *static_cast<const Plan*>(job.plan);
    const Rows& rows = *plan.rows;
    if (has_lengths_)
      write_lengths(rows.levels[0], row, stop, job.outputs[kLengths]->values<int64_t>());
    if (has_mask_) fill_mask(job, plan, row, stop);
    if (plan.is_padded) return fill_padded(job, plan, row, stop, arena);
    const int64_t first = rows.position(row), count = rows.position(stop) - first;
    uint8_t* valid = has_valid_ ? job.outputs[kValid]->values<uint8_t>() + first : nullptr;
    char* out = job.outputs[kValues]->data + first * rows.source->format().bytes();
    if (!read_values(rows, first, count, out, valid)) return false;
    if (valid) negate(valid, count);
    return true;
  }

 private:
  enum { kValues, kMask, kLengths, kValid };

  struct Plan {
    const Rows* rows;
    int64_t shape[kMaxRank + 2];
    const int64_t* offsets[kMaxRank];
    int levels;     // that are padded
    int64_t inner;  // the values in an item of the last of them
    bool is_padded;
  };

  const std::string value_;  // empty if there is none
  const std::vector<int64_t> exact_, multiples_;
  const bool is_left_, scalars_are_columns_, has_mask_, has_lengths_, has_valid_, zips_;
  const int64_t most_padding_;

  std::string value_as(const Format& format) const {
    return format.type == Type::kBFloat ? as_bfloat(value_) : value_;
  }

  // The sources as one, with a last axis that has an item of each. Null if their lengths differ.
  static const Rows* zip(const Job& job, Arena& arena) {
    const Rows& first = job.first();
    int64_t width = 0;
    for (const Rows* rows : job.sources) {
      const int64_t spread = rows->source->finish.spread;
      if (rows->rank != 1 + (spread > 1)) return nullptr;
      if (rows->source->format().type != first.source->format().type) return nullptr;
      for (int64_t row = 1; row <= job.rows; ++row) {
        if (rows->levels[0].start(row) != first.levels[0].start(row)) return nullptr;
      }
      width += spread;
    }
    Rows* zipped = new (arena.allocate<Rows>(1)) Rows;
    zipped->source = first.source, zipped->zipped = job.sources;
    zipped->count = job.rows, zipped->rank = 2, zipped->levels[0] = first.levels[0];
    zipped->levels[1] = {nullptr, width, first.levels[0].items(), width, width};
    return zipped;
  }

  static void plan_box(const Rows& rows, Plan& plan, Arena& arena) {
    plan.inner = 1;
    for (plan.levels = rows.rank; plan.levels > 1; plan.inner *= plan.shape[plan.levels--]) {
      const Level& level = rows.levels[plan.levels - 1];
      if (level.shortest != plan.shape[plan.levels] || !level.shortest) break;
    }
    for (int depth = 0; depth < plan.levels; ++depth) {
      const Level& level = rows.levels[depth];
      if ((plan.offsets[depth] = level.offsets)) continue;
      int64_t* offsets = arena.allocate<int64_t>(level.count + 1);
      for (int64_t i = 0; i <= level.count; ++i) offsets[i] = level.start(i);
      plan.offsets[depth] = offsets;
    }
  }

  // Gives the bytes of one row.
  int64_t prepare(Box& box, const Plan& plan, int levels, int64_t item_bytes) const {
    box.last = levels - 1, box.left = is_left_, box.is_mask = false;
    for (int depth = box.last; depth >= 0; item_bytes *= plan.shape[1 + depth--]) {
      box.levels[depth] = {plan.offsets[depth], INT64_MAX, plan.shape[1 + depth], item_bytes};
    }
    return item_bytes;
  }

  void fill_mask(const Job& job, const Plan& plan, int64_t row, int64_t stop) const {
    char* out = job.outputs[kMask]->data;
    const int64_t width = plan.shape[1];
    if (job.first().levels[0].shortest == width) {
      std::memset(out + row * width, 1, size_t((stop - row) * width));
      return;
    }
    Box box;
    prepare(box, plan, 1, 1);
    box.is_mask = true, box.out_end = out + stop * width;
    box.pad_with("", 1);
    box.write(0, row, stop, out + row * width);
  }

  TC_NOINLINE bool fill_padded(const Job& job, const Plan& plan, int64_t row, int64_t stop,
                               Arena& arena) const {
    const Rows& rows = *plan.rows;
    const int64_t bytes = rows.source->format().bytes();
    Box box, valid_box;
    const int64_t row_bytes = prepare(box, plan, plan.levels, plan.inner * bytes);
    char* out = job.outputs[kValues]->data;
    box.pad_with(value_as(rows.source->format()).data(), bytes),
        box.out_end = out + stop * row_bytes;
    if (has_valid_) {
      valid_box.out_end =
          job.outputs[kValid]->data + stop * prepare(valid_box, plan, plan.levels, plan.inner);
      valid_box.pad_with("", 1);
    }
    Scratch scratch(arena);
    for (int64_t end; row < stop; row = end) {
      const int64_t first = rows.position(row);
      box.first_item = valid_box.first_item = first / plan.inner;
      // Values that no op changes are copied from where they lie, if many lie together.
      const Span* span = has_valid_ ? nullptr : unchanged_span(rows, first);
      const int64_t together = span ? span->position + span->count - first : 0;
      if (together >= std::max(rows.position(row + 1) - first,
                               std::min(Scratch::kValues, rows.size() - first)) &&
          span) {
        end = rows.block_end(row, stop, together);
        box.values = span->address_of(first);
        box.values_end = box.values + together * bytes;
      } else {
        end = rows.block_end(row, stop, Scratch::kValues * 8 / (bytes + 1));
        const int64_t count = rows.position(end) - first;
        char *values = scratch.of(count * (bytes + 1)), *valid = values + count * bytes;
        if (!read_values(rows, first, count, values,
                         has_valid_ ? reinterpret_cast<uint8_t*>(valid) : nullptr))
          return false;
        box.values = values, valid_box.values = valid;
        box.values_end = valid_box.values_end = valid + count + Scratch::kSlack;
        if (has_valid_) {
          negate(reinterpret_cast<uint8_t*>(valid), count);
          valid_box.write(0, row, end, job.outputs[kValid]->data + row * row_bytes / bytes);
        }
      }
      box.write(0, row, end, out + row * row_bytes);
    }
    return true;
  }
};

}  // namespace tabcollate

// The layout of CausalLM, for padding on the right or none, and masks that leave nothing out.
#pragma once

#include <numeric>

#include "layout.h"

namespace tabcollate {

// The first source has the tokens, and any others are masks. Its note is the number of rows.
class TokensLayout final : public Layout {
 public:
  explicit TokensLayout(Arguments& given)
      : is_packed_(given.flag()),
        pad_id_(given.integer()),
        multiple_(given.integer()),
        cut_length_(given.integer()),
        most_padding_(given.integer()) {
    require(multiple_ > 0, "a multiple must be positive");
  }

  bool allocate(Job& job, Arena& arena) const override {
    const Rows& tokens = job.first();
    for (const Rows* rows : job.sources) {
      const Type type = rows == &tokens ? Type::kInt64 : Type::kDouble;
      if (rows->rank != 1 || rows->size() != tokens.size() || rows->source->format().type != type)
        return false;
    }
    if (tokens.levels[0].longest == 1) return false;  // no row has a label
    job.size = 3 * tokens.size();
    if (is_packed_) return allocate_packed(job, arena);
    const int64_t longest = tokens.levels[0].padded();
    const int64_t width = longest + (multiple_ - longest % multiple_) % multiple_;
    if ((double(job.rows) * double(width) - double(tokens.size())) * 8 > double(most_padding_))
      return false;
    for (int i = 0; i < 3; ++i) job.outputs[i].allocate(Type::kInt64, {job.rows, width});
    return true;
  }

  bool fill(const Job& job, int64_t row, int64_t stop, Arena&) const override {
    const Rows& tokens = job.first();
    const Level& level = tokens.levels[0];
    for (int64_t i = 1; i < job.sources.size; ++i) {
      if (!is_all_ones(*job.sources[i], level.start(row), level.start(stop))) return false;
    }
    const int64_t width = job.outputs[0]->shape[1];
    for (; row < stop; ++row) {
      const int64_t length = level.length(row), at = is_packed_ ? level.start(row) : row * width;
      int64_t* ids = job.outputs[0]->values<int64_t>() + at;
      if (!read_values(tokens, level.start(row), length, reinterpret_cast<char*>(ids)))
        return false;
      // Python judges the rows that may have no label.
      if (length > 1 ? ids[1] == kIgnored : length && length == cut_length_) return false;
      int64_t* labels = job.outputs[is_packed_ ? 1 : 2]->values<int64_t>() + at;
      std::copy_n(ids, length, labels);
      if (is_packed_) {
        if (length) labels[0] = kIgnored;
        std::iota(job.outputs[2]->values<int64_t>() + at,
                  job.outputs[2]->values<int64_t>() + at + length, 0);
      } else {
        std::fill(ids + length, ids + width, pad_id_);
        std::fill(labels + length, labels + width, kIgnored);
        std::fill_n(std::fill_n(job.outputs[1]->values<int64_t>() + at, length, 1), width - length,
                    0);
      }
    }
    return true;
  }

 private:
  static constexpr int64_t kIgnored = -100;

  const bool is_packed_;
  const int64_t pad_id_, multiple_, cut_length_, most_padding_;

  static bool is_all_ones(const Rows& mask, int64_t first, int64_t stop) {
    for (double values[Caster::kBlock]; first < stop; first += Caster::kBlock) {
      const int64_t count = std::min(Caster::kBlock, stop - first);
      if (!read_values(mask, first, count, reinterpret_cast<char*>(values))) return false;
      if (std::count(values, values + count, 1.0) < count) return false;
    }
    return true;
  }

  // It also writes the outputs that depend on the lengths alone. Empty rows are left out.
  static bool allocate_packed(Job& job, Arena& arena) {
    const Level& level = job.first().levels[0];
    const int64_t total = level.items();
    if (total > INT32_MAX) return false;
    Output* outputs = job.outputs;
    for (int i = 0; i < 3; ++i) outputs[i].allocate(Type::kInt64, {1, total});
    outputs[3].allocate(Type::kInt32, {1, total});
    Slice<int32_t> bounds = Slice<int32_t>::with_room(arena, job.rows + 1);
    bounds.push(0);
    for (int64_t row = 0; row < job.rows; ++row) {
      std::fill_n(outputs[3]->values<int32_t>() + level.start(row), level.length(row),
                  int32_t(bounds.size - 1));
      if (level.length(row)) bounds.push(int32_t(level.start(row + 1)));
    }
    for (const int i : {4, 5}) {
      outputs[i].allocate(Type::kInt32, {bounds.size});
      std::copy(bounds.begin(), bounds.end(), outputs[i]->values<int32_t>());
      outputs[i + 2].allocate(Type::kInt64, {});
      *outputs[i + 2]->values<int64_t>() = level.longest;
    }
    outputs[8].allocate(Type::kBool, {});
    *outputs[8]->data = 0;
    job.note = {arena.make(job.rows), 1};
    return true;
  }
};

}  // namespace tabcollate

// Runs the ops of `Shape`. They move no values, and only say which are kept.
#pragma once

#include "values.h"

namespace tabcollate {

class Shaper {
 public:
  Shaper(Arena& arena, Rows& rows) : arena_(arena), rows_(rows), shape_(rows.source->shape) {}

  // False if the column is corrupt, or does not fit the ops.
  bool shape(const Column& column) {
    if (!column.size) return false;
    const int64_t given = rows_.given_rank = column[0].array->rank();
    const int64_t rank = std::max({given, shape_.ndim, shape_.axes});
    const bool fits =
        shape_.ndim < 0 ? std::max<int64_t>(given, 1) >= shape_.axes : given <= shape_.ndim;
    if (!fits || rank > kMaxRank || (given && !is_sound_where_taken_off(column))) return false;
    rows_.count = length_of(rows_.values = column);
    for (const Array* type = column[0].array; rows_.rank < given; type = type->items) {
      if (!descend(rows_.rank++, type)) return false;
    }
    if (rows_.source->decoder->kind == Decoder::kNumbers) rows_.tick = first_tick();
    while (rows_.rank < rank) {
      if (!add_axis() || !descend(rows_.rank++, nullptr)) return false;
    }
    if (!has_inner_sizes()) return false;
    return (!shape_.gives_items || to_items()) && fits_statistics() && spread();
  }

 private:
  Arena& arena_;
  Rows& rows_;
  const Shape& shape_;

  // Text that a cut removes may be anything, but not text that `take` or a limit of 0 removes.
  bool is_sound_where_taken_off(const Column& column) const {
    const Decoder& decoder = *rows_.source->decoder;
    const bool has_zero = std::count(shape_.limits.begin(), shape_.limits.end(), 0);
    if (!(shape_.takes || has_zero) || decoder.kind == Decoder::kLabels) return true;
    for (const Span& chunk : column) {
      const Array* leaves = chunk.array;
      while (leaves->kind == Array::kLists) leaves = leaves->items;
      if (leaves->kind != Array::kTexts && decoder.kind != Decoder::kClock) return true;
      const Span all{leaves, leaves->first, leaves->length - leaves->first, 0};
      if (!decode_each(all, [](const Caster&, int64_t) {})) return false;
    }
    return true;
  }

  // Calls `visit` with each block of a span's values, and how many came before it.
  template <class Visit>
  bool decode_each(const Span& span, Visit visit) const {
    const Decoder& decoder = *rows_.source->decoder;
    for (int64_t done = 0; done < span.count; done += Caster::kBlock) {
      const int64_t count = std::min(Caster::kBlock, span.count - done);
      alignas(32) char values[Caster::kBlock * 8];
      Caster block(decoder.format, values, count);
      LeafDecoder leaves(decoder, !rows_.given_rank, 0xFF, block);
      if (!leaves.put(&span, span.position + done, count)) return false;
      visit(block, done);
    }
    return true;
  }

  // That of the first time that is not missing, or 0.
  int64_t first_tick() const {
    for (const Span& span : rows_.values) {
      if (!span.array->tick) return 0;
      for (int64_t i = span.first; i < span.first + span.count; ++i) {
        if (!span.array->is_null(i)) return span.array->tick;
      }
    }
    return 0;
  }

  // A number becomes a list of one, and a missing one an empty list.
  bool add_axis() {
    Column lists = Column::with_room(arena_, rows_.values.size);
    for (const Span& span : rows_.values) {
      Validity validity(arena_, span.first, span.first + span.count);
      const auto note_missing = [&](const Caster& block, int64_t done) {
        uint8_t missing[Caster::kBlock];
        values::fill_missing(block, {}, missing);
        for (int64_t i = 0; i < block.count(); ++i) {
          if (missing[i]) validity.set_null(span.first + done + i);
        }
      };
      if (!decode_each(span, note_missing)) return false;
      Array* array = regular_lists(arena_, span.array, 1, span.first + span.count);
      array->keeps_width = false, array->numbers.validity = validity.bits();
      append(lists, array, span.first, span.count);
    }
    rows_.values = lists;
    return true;
  }

  // From spans of lists to spans of their items. `type` is an array of this level, if one was
  // given.
  bool descend(int depth, const Array* type) {
    Level& level = rows_.levels[depth];
    const Column lists = rows_.values;
    const Window window = shape_.window(depth);
    const bool is_taken = !depth && shape_.takes, is_measured = !depth && rows_.source->is_aligned;
    level.count = length_of(lists);
    if (type && type->keeps_width) {
      int64_t from = 0, to = type->width;
      if (is_taken) shape_.take(from, to);
      level.width = std::min(to - from, window.limit);
    }
    const bool has_nulls = std::any_of(lists.begin(), lists.end(), [](const Span& span) {
      return span.array->numbers.validity != nullptr;
    });
    const bool may_be_whole = !has_nulls && !is_taken && !is_measured;
    if (may_be_whole && type && type->keeps_width && level.width == type->width) {
      level.shortest = level.longest = level.width;
      return keep_whole(lists);
    }
    int64_t* offsets = arena_.allocate<int64_t>(level.count + 1);
    offsets[0] = 0, level.offsets = offsets;
    if (may_be_whole) {
      for (const Span& span : lists) {
        if (!copy_offsets(span, offsets + span.position, level)) return false;
      }
      if (level.longest <= window.limit) return keep_whole(lists);
    }
    int64_t* lengths = is_measured ? arena_.allocate<int64_t>(level.count) : nullptr;
    if (lengths) rows_.lengths = lengths;
    return keep_parts(lists, level, offsets, window, is_taken, lengths);
  }

  bool keep_whole(const Column& lists) {
    Column items = Column::with_room(arena_, lists.size);
    for (const Span& span : lists) {
      const int64_t from = span.array->start(span.first),
                    to = span.array->start(span.first + span.count);
      if (!holds_items(*span.array, from, to)) return false;
      append(items, span.array->items, from, to - from);
    }
    rows_.values = items;
    return true;
  }

  TC_INLINE static bool holds_items(const Array& lists, int64_t from, int64_t to) {
    return from >= lists.items->first && from <= to && to <= lists.items->length;
  }

  template <class Offset>
  TC_INLINE static void rebase(const char* given, int64_t count, int64_t* out, Level* level) {
    const uint64_t shift = uint64_t(out[0]) - uint64_t(load<Offset>(given));
    Offset shortest = std::numeric_limits<Offset>::max(), longest = 0, signs = load<Offset>(given);
    for (int64_t i = 0; i < count; ++i) {
      const Offset stop = load<Offset>(given, i + 1);
      const Offset length = Offset(uint64_t(stop) - uint64_t(load<Offset>(given, i)));
      out[i + 1] = int64_t(uint64_t(stop) + shift);
      shortest = std::min(shortest, length), longest = std::max(longest, length), signs |= stop;
    }
    level->shortest = signs < 0 ? -1 : std::min<int64_t>(level->shortest, shortest);
    level->longest = std::max<int64_t>(level->longest, longest);
  }

  // False if they descend.
  static bool copy_offsets(const Span& span, int64_t* out, Level& level) {
    const Array& array = *span.array;
    if (array.index == Array::kRegular) {
      for (int64_t i = 0; i < span.count; ++i) out[i + 1] = out[i] + array.width;
      level.shortest = level.longest = array.width;
      return true;
    }
    const char* given =
        static_cast<const char*>(array.offsets) + (array.numbers.offset + span.first) * array.index;
    if (array.index == Array::kSmall) vectorised<rebase<int32_t>>(given, span.count, out, &level);
    else vectorised<rebase<int64_t>>(given, span.count, out, &level);
    return level.shortest >= 0;
  }

  bool keep_parts(const Column& lists, Level& level, int64_t* offsets, Window window, bool is_taken,
                  int64_t* lengths) {
    Span *const spans = arena_.allocate<Span>(level.count), *next = spans;
    int64_t total = 0, shortest = INT64_MAX, longest = 0;
    for (const Span& span : lists) {
      const Array array = *span.array;  // a copy, which stays in registers
      int64_t end = -1, stop = array.start(span.first);
      for (int64_t i = span.first; i < span.first + span.count; ++i) {
        int64_t from = stop, to = stop = array.start(i + 1);
        if (!holds_items(array, from, to)) return false;
        if (array.is_null(i)) to = from;
        if (is_taken) shape_.take(from, to);
        if (lengths) *lengths++ = to - from;
        window.apply(from, to);
        const int64_t length = to - from;
        if (from == end) next[-1].count += length, end = to;
        else if (length) *next++ = {array.items, from, length, total}, end = to;
        *++offsets = total += length;
        shortest = std::min(shortest, length), longest = std::max(longest, length);
      }
    }
    arena_.shrink(spans, next - spans);
    rows_.values = {spans, next - spans};
    level.shortest = shortest, level.longest = longest;
    return true;
  }

  bool has_inner_sizes() {
    for (int axis = 1; axis < rows_.rank && size_t(axis) <= shape_.inner.size(); ++axis) {
      Level& level = rows_.levels[axis];
      const int64_t size = shape_.inner[size_t(axis - 1)];
      if (size <= 0) continue;
      if (level.count && (level.shortest != size || level.longest != size)) return false;
      if (!level.count) level.shortest = level.longest = size;
      level.width = size;
    }
    return true;
  }

  // Lists of one number as that number. An empty one gives a missing number.
  bool to_items() {
    static const Array kMissingItems;
    const Level& level = rows_.levels[0];
    if (rows_.rank != 1 || level.longest > 1) return false;
    rows_.rank = 0;
    if (level.shortest == 1) return true;
    Column items = Column::with_room(arena_, rows_.count);
    const Span* span = rows_.values.begin();
    for (int64_t row = 0; row < rows_.count; ++row) {
      if (!level.length(row)) {
        append(items, &kMissingItems, row, 1);
        continue;
      }
      const int64_t position = level.start(row);
      span += position == span->position + span->count;
      append(items, span->array, span->first + position - span->position, 1);
    }
    rows_.values = items;
    return true;
  }

  // Adds the axis that the last step makes.
  bool spread() {
    const int64_t width = rows_.source->finish.spread;
    if (width == 1) return true;
    if (rows_.rank == kMaxRank) return false;
    rows_.levels[rows_.rank] = {nullptr, width, rows_.size(), width, width};
    return ++rows_.rank;
  }

  // Statistics for each entry of the last axis need that axis to have as many.
  bool fits_statistics() const {
    const int64_t width = rows_.source->finish.width();
    if (!width) return true;
    if (width < 0) return false;
    if (rows_.source->finish.is_by_row) {
      for (int64_t row = 0; row < rows_.count; ++row) {
        const int64_t size = rows_.position(row + 1) - rows_.position(row);
        if (size != width && size) return false;
      }
      return true;
    }
    if (!rows_.rank) return false;
    const Level& last = rows_.levels[rows_.rank - 1];
    for (int64_t i = 0; i < last.count; ++i) {
      if (last.length(i) != width && last.length(i)) return false;
    }
    return true;
  }
};

}  // namespace tabcollate

// The ops that one column goes through. engine/ops.py defines them.
#pragma once

#include "decoder.h"
#include "read_python.h"
#include "steps.h"

namespace tabcollate {

// The ops that change which values there are.
struct Shape {
  int64_t ndim = -1, axes = 0;
  bool takes = false;
  int64_t start = 0, stop = INT64_MAX;  // as in a Python slice
  std::vector<int64_t> limits;
  bool keeps_last = false;
  std::vector<int64_t> inner;  // the size of each axis after the first, or 0 for any
  bool gives_items = false;    // what is left of a row is one item, or none

  bool parse(std::string_view name, Arguments& given) {
    if (name == "rank") {
      ndim = given.integer_or(-1), axes = given.integer();
      require(ndim < 100 && axes >= 0 && axes < 100, "too many axes");
    } else if (name == "take") {
      takes = true, start = given.integer_or(0), stop = given.integer_or(INT64_MAX);
    } else if (name == "cut") {
      limits = given.integers(INT64_MAX), keeps_last = given.flag();
      for (const int64_t limit : limits) require(limit >= 0, "a limit is negative");
    } else if (name == "inner") {
      inner = given.integers(0);
    } else if (name == "item") {
      gives_items = true;
    } else {
      return false;
    }
    return true;
  }

  Window window(int level) const {
    return {size_t(level) < limits.size() ? limits[size_t(level)] : INT64_MAX, keeps_last};
  }

  TC_INLINE void take(int64_t& from, int64_t& to) const {
    const int64_t length = to - from;
    const auto place = [length](int64_t i) {
      return i < 0 ? std::max<int64_t>(length + i, 0) : std::min(i, length);
    };
    to = from + std::max(place(start), place(stop));
    from += place(start);
  }
};

// The ops that change the values, a block at a time.
struct Finish {
  std::vector<std::unique_ptr<Step>> steps;
  int64_t spread = 1;      // the size of a new last axis, if above 1
  bool is_by_row = false;  // statistics run along whole rows, and not along their last axis
  std::optional<Format> cast;
  uint8_t refused = uint8_t(~kMissing), reported = 0;  // flags
  std::string fill;

  bool parse(std::string_view name, Arguments& given) {
    if (name == "step") {
      require(spread == 1, "a step that makes several values of each is the last");
      spread = steps.emplace_back(make_step(given.tuple()))->spread, is_by_row = given.flag();
    } else if (name == "cast") cast = given.format();
    else if (name == "check")
      refused = uint8_t(given.integer()), reported = uint8_t(given.integer());
    else if (name == "fill") fill = given.bytes();
    else return false;
    return true;
  }

  // What values of `input` come out as.
  const Format& format(const Format& input) const { return cast ? *cast : input; }

  bool changes(const Format& input) const {
    return !steps.empty() || (cast && (cast->type != input.type || cast->is_narrow()));
  }

  void check(const Format& input) const {
    require(!changes(input) || input.type == Type::kDouble, "steps take doubles");
    require(fill.empty() || int64_t(fill.size()) == format(input).bytes(), "fill has another size");
  }

  // The number of columns that the steps have statistics for: 0 for any, and -1 if they differ.
  int64_t width() const {
    int64_t width = 0;
    for (const auto& step : steps) {
      if (step->width) width = !width || width == step->width ? step->width : -1;
    }
    return width;
  }
};

// Where a column is, and how it is opened. Sources that agree in all this share one read.
struct Read {
  int64_t group, index;
  std::vector<int64_t> path;  // through the structs of a table's column
  Window window;
  Decoder decoder;

  explicit Read(Arguments given)
      : group(given.integer()),
        index(given.integer()),
        path(given.integers()),
        window{given.integer_or(INT64_MAX), given.flag()},
        decoder(given.tuple()) {
    path.insert(path.begin(), index);
    require(group >= 0 && window.limit > 0 && *std::min_element(path.begin(), path.end()) >= 0,
            "bad read");
  }
};

struct Source {
  size_t read;
  const Decoder* decoder;  // null if only Python can read it
  bool is_aligned;         // the lengths of its rows are compared with another's
  Shape shape;
  Finish finish;

  Source(Arguments given, const std::vector<std::optional<Read>>& reads)
      : read(size_t(given.integer())) {
    require(read < reads.size(), "no such read");
    decoder = reads[read] ? &reads[read]->decoder : nullptr, is_aligned = given.flag();
    for (Arguments ops = given.tuple(); !ops.empty();) {
      Arguments op = ops.tuple();
      const std::string name = op.name();
      require(shape.parse(name, op) || finish.parse(name, op), "unknown op");
    }
    if (decoder) finish.check(decoder->format);
  }

  const Format& format() const { return bfloats_ ? *bfloats_ : finish.format(decoder->format); }

  // If that is its dtype, it gives bfloat16 and not the float32 that stands for it in Python.
  void round_to_bfloats() {
    if (bfloats_ || format().precision != 8) return;
    bfloats_.emplace(finish.format(decoder->format)).type = Type::kBFloat;
    finish.fill = as_bfloat(finish.fill);
  }

 private:
  std::optional<Format> bfloats_;
};

}  // namespace tabcollate

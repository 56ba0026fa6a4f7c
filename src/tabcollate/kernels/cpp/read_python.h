// Reads Python's lists and NumPy's arrays, a level at a time. It needs the GIL.
#pragma once

#include "python_leaves.h"

namespace tabcollate {

// Which items of each row are read.
struct Window {
  int64_t limit = INT64_MAX;
  bool last = false;

  TC_INLINE void apply(int64_t& from, int64_t& to) const {
    if (to - from <= limit) return;
    if (last) from = to - limit;
    else to = from + limit;
  }
};

// Some items of a list, a tuple or an array.
struct Sequence {
  PyObject* object = nullptr;
  const NumpyArray* array = nullptr;
  int64_t from = 0, to = 0;
  bool is_cut = false, has_objects = true;

  // Its `object` is null for anything else.
  TC_INLINE static Sequence of(PyObject* item) {
    if (PyList_CheckExact(item) || PyTuple_CheckExact(item))
      return {item, nullptr, 0, Py_SIZE(item)};
    const NumpyArray* array = NumpyArray::of(item);
    if (!array || !array->axes) return {};
    const bool has_objects =
        array->axes == 1 && NumpyType::of(array->dtype).form == NumpyType::kObjects;
    return {item, array, 0, array->shape[0], false, has_objects};
  }

  // Null if Python code has shortened the list meanwhile.
  TC_INLINE PyObject* operator[](int64_t i) const {
    if (array) return array->object(i);
    if (i >= Py_SIZE(object)) return nullptr;
    return PyList_CheckExact(object) ? PyList_GetItem(object, i) : PyTuple_GetItem(object, i);
  }
};

class PythonReader {
 public:
  PythonReader(Arena& arena, Kept& kept, Window window)
      : arena_(arena), kept_(kept), window_(window) {}

  Column read(PyObject* cells) {
    kept_.emplace_back(Py_NewRef(cells));
    const NumpyArray* given = NumpyArray::of(cells);
    if (given && NumpyType::of(given->dtype).form == NumpyType::kTexts) {
      cells = kept_.emplace_back(PyObject_CallMethod(cells, "tolist", nullptr)).get();
    }
    Sequence rows = Sequence::of(cells);
    if (!rows.to) return {};
    const Array* array = rows.has_objects ? open({&rows, 1}, rows.to, 0) : in_place(*rows.array);
    if (!array || array->rank() > kMaxRank) return {};
    return {arena_.make<Span>({array, 0, rows.to, 0}), 1};
  }

 private:
  using Level = Slice<Sequence>;
  // More lists than this deep inside a column may be one list that holds itself.
  static constexpr int64_t kMostInnerLists = 1 << 22;

  Arena& arena_;
  Kept& kept_;
  const Window window_;
  bool has_cut_ = false;

  // The `count` items of these sequences, which lie in `depth` levels of lists.
  const Array* open(const Level& level, int64_t count, int depth) {
    for (const Sequence& each : level) {
      if (is_typed(each)) return copy_arrays(level, *each.array, count);
      for (int64_t i = each.from; i < each.to; ++i) {
        if (is_missing(each[i])) continue;
        return Sequence::of(each[i]).object ? open_lists(level, count, depth)
                                            : open_leaves(level, count);
      }
    }
    return open_leaves(level, count);
  }

  static bool is_typed(const Sequence& each) {
    return !each.has_objects && (each.to > each.from || each.array->axes > 1);
  }

  const Array* open_lists(const Level& level, int64_t count, int depth) {
    if (depth == kMaxRank || (depth > 1 && count > kMostInnerLists)) return nullptr;
    Level inner = Level::with_room(arena_, count);
    int64_t* offsets = arena_.allocate<int64_t>(count + 1);
    Validity validity(arena_, 0, count);
    int64_t row = 0, total = offsets[0] = 0;
    for (const Sequence& each : level) {
      if (is_typed(each)) return nullptr;
      for (int64_t i = each.from; i < each.to; ++i, offsets[++row] = total) {
        Sequence list = Sequence::of(each[i]);
        if (!list.object) {
          if (!is_missing(each[i])) return nullptr;
          validity.set_null(row);
          continue;
        }
        list.is_cut = !depth && list.to > window_.limit;
        if (list.is_cut) window_.apply(list.from, list.to), has_cut_ = true;
        if (list.to > INT32_MAX) return nullptr;  // an array without values can claim any length
        total += list.to - list.from;
        inner.push(list);
      }
    }
    const Array* items = open(inner, total, depth + 1);
    if (!items) return nullptr;
    Array* lists = lists_of(arena_, items, offsets, count);
    lists->numbers.validity = validity.bits();
    // Arrays of one length are an axis, as they would be if they were stacked.
    const auto is_alike = [&](const Sequence& each) {
      return !each.has_objects && each.array->shape[0] == inner[0].array->shape[0];
    };
    if (total && items->kind != Array::kTimes &&
        std::all_of(inner.begin(), inner.end(), is_alike)) {
      lists->keeps_width = true, lists->width = inner[0].to - inner[0].from;
    }
    return lists;
  }

  const Array* open_leaves(const Level& level, int64_t count) {
    if (has_cut_ && !count) return nullptr;  // only what is cut off shows the rank
    LeafWriter leaves(arena_, kept_, count);
    bool is_kept = false;
    for (const Sequence& each : level) {
      if (is_typed(each)) return nullptr;
      leaves.has_nulls = false;
      for (int64_t i = each.from; i < each.to; ++i) {
        PyObject* item = each[i];
        if (!item) return nullptr;
        if (leaves.put_plain(item)) continue;
        // From here on Python code may run, and drop the lists.
        for (int64_t k = 0; !is_kept && k < level.size; ++k)
          kept_.emplace_back(Py_NewRef(level[k].object));
        is_kept = true;
        if (!(item = each[i]) || !leaves.put_other(item)) return nullptr;
      }
      // What is missing may be a list, and then only the part that is cut off shows it.
      if (each.is_cut && leaves.has_nulls && has_list_cut_off(each)) return nullptr;
    }
    return leaves.finish();
  }

  static bool has_list_cut_off(const Sequence& row) {
    const Sequence whole = Sequence::of(row.object);
    for (int64_t i = 0; i < whole.to; ++i) {
      if (Sequence::of(whole[i]).object || PyDict_Check(whole[i])) return true;
    }
    return false;
  }

  const Array* in_place(const NumpyArray& array) {
    const NumpyType type = NumpyType::of(array.dtype);
    const int64_t inner = array.inner_size(type.bytes());
    if (!type.has_values() || inner <= 0) return nullptr;
    if (array.axes == 1)
      return shaped(array, type, array.data, array.strides[0], array.shape[0], 1);
    if (array.shape[0] > 1 && array.strides[0] != inner * type.bytes()) return nullptr;
    return shaped(array, type, array.data, type.bytes(), array.shape[0], inner);
  }

  // The arrays must be like `model` in all but their length.
  const Array* copy_arrays(const Level& level, const NumpyArray& model, int64_t count) {
    const NumpyType type = NumpyType::of(model.dtype);
    const int64_t inner = model.inner_size(type.bytes()), size = inner * type.bytes();
    if (!type.has_values() || inner <= 0 || count > INT64_MAX / size) return nullptr;
    char *const values = arena_.allocate<char>(count * size), *out = values;
    for (const Sequence& each : level) {
      if (!is_typed(each) && each.to == each.from) continue;
      const NumpyArray* array = each.array;
      if (!array || array->axes != model.axes) return nullptr;
      if (array->dtype != model.dtype && !(NumpyType::of(array->dtype) == type)) return nullptr;
      if (model.axes > 1 &&
          (!std::equal(model.shape + 1, model.shape + model.axes, array->shape + 1) ||
           (each.to > each.from && array->inner_size(type.bytes()) != inner))) {
        return nullptr;
      }
      const int64_t stride = array->strides[0], step = stride == size ? each.to - each.from : 1;
      for (int64_t i = each.from; i < each.to; i += step, out += step * size) {
        std::memcpy(out, array->data + i * stride, size_t(step * size));
      }
    }
    return shaped(model, type, values, type.bytes(), count, inner);
  }

  // `count` items of `inner` values each, with the inner axes of `model`.
  const Array* shaped(const NumpyArray& model, const NumpyType& type, const char* values,
                      int64_t stride, int64_t count, int64_t inner) {
    Array* array = arena_.make<Array>();
    array->kind = type.form == NumpyType::kTimes ? Array::kTimes : Array::kNumbers;
    array->length = count * inner, array->tick = type.tick;
    if (type.tick) array->time_kinds = type.letter == 'm' ? kDuration : kNaive;
    Validity validity(arena_, 0, array->length);
    for (int64_t i = 0; type.tick && i < array->length; ++i) {
      if (load<int64_t>(values + i * stride) == INT64_MIN) validity.set_null(i);
    }
    array->numbers = {type.type, values, stride, validity.bits(), 0};
    for (int axis = model.axes - 1; axis > 0; --axis) {
      array = regular_lists(arena_, array, model.shape[axis], array->length / model.shape[axis]);
    }
    return array;
  }
};

}  // namespace tabcollate

// Reads Arrow's arrays where they lie, through the C data interface.
#pragma once

#include <optional>

#include "array.h"
#include "arrow_abi.h"
#include "numpy.h"

namespace tabcollate {

// What a reader must know of an Arrow type. Exporting a schema costs more than reading a short
// table does, so a table's is kept.
struct ArrowType {
  static constexpr const char* kName = "tabcollate.arrow_type";
  enum Form { kUnknown, kLeaves, kHalves, kDecimals, kLists, kStruct, kDictionary };

  Form form = kUnknown;
  Array model;  // has the members that the type decides
  std::vector<ArrowType> children;
  bool has_text = false, has_views = false;
  int scale = 0;               // of decimals
  std::vector<int64_t> shape;  // of each list, if it is a tensor's storage

  // `is_storage` passes over an extension type, whose meaning the caller knows.
  explicit ArrowType(const ArrowSchema& schema, int depth = 0, bool is_storage = false) {
    has_views = !depth && holds_views(schema);
    if (depth > 2 * kMaxRank || (depth && !is_storage && is_extension(schema.metadata))) return;
    for (int64_t i = 0; i < schema.n_children; ++i)
      children.emplace_back(*schema.children[i], depth + 1);
    if (schema.dictionary) children.emplace_back(*schema.dictionary, depth + 1);
    form = parse(schema.format);
    if (schema.dictionary) form = children[0].form == kLeaves ? kDictionary : kUnknown;
    if (!depth && form != kStruct && is_extension(schema.metadata)) form = kUnknown;
    has_text = model.kind == Array::kTexts;
    for (const ArrowType& child : children) has_text |= child.has_text;
  }

 private:
  static bool holds_views(const ArrowSchema& schema) {
    return schema.format[0] == 'v' || (schema.dictionary && holds_views(*schema.dictionary)) ||
           std::any_of(schema.children, schema.children + schema.n_children,
                       [](const ArrowSchema* child) { return holds_views(*child); });
  }

  static bool is_extension(const char* metadata) {
    const char* p = metadata;
    for (int32_t texts = p ? 2 * load<int32_t>(std::exchange(p, p + 4)) : 0; texts > 0; --texts) {
      const std::string_view text(p + 4, size_t(load<int32_t>(p)));
      if (text == "ARROW:extension:name") return true;
      p += 4 + text.size();
    }
    return false;
  }

  Form leaves(Array::Kind kind, Type type, int64_t tick = 0) {
    model.kind = kind, model.tick = tick;
    model.numbers.type = type, model.numbers.stride = kTypeBytes[int(type)];
    return kLeaves;
  }

  Form indexed(Array::Kind kind, Array::Index index) {
    model.kind = kind, model.index = index;
    return kind == Array::kLists ? kLists : kLeaves;
  }

  // Such as "d:10,4", or "d:10,4,128" with the bits.
  Form decimals(std::string_view format) {
    const char* end = format.data() + format.size();
    int precision = 0;
    const char* rest = std::from_chars(format.data() + 2, end, precision).ptr;
    if (rest < end) rest = std::from_chars(rest + 1, end, scale).ptr;
    const bool is_usual = rest == end || std::string_view(rest, size_t(end - rest)) == ",128";
    if (!is_usual || scale < 0 || scale > std::min(precision, 22) || !TC_READS_EIGHT)
      return kUnknown;
    return leaves(Array::kNumbers, Type::kDouble), kDecimals;
  }

  Form parse(std::string_view format) {
    constexpr std::string_view kNumberLetters = "csilCSILfg";  // in the order of Type
    if (const size_t code = kNumberLetters.find(format[0]); code != format.npos) {
      return leaves(Array::kNumbers, Type(code));
    }
    if (format == "n") return kLeaves;
    if (format == "e") return leaves(Array::kNumbers, Type::kHalf), kHalves;
    if (format.substr(0, 2) == "d:") return decimals(format);
    if (format == "b") return leaves(Array::kNumbers, Type::kBits);
    if (format == "u" || format == "z") return indexed(Array::kTexts, Array::kSmall);
    if (format == "U" || format == "Z") return indexed(Array::kTexts, Array::kLarge);
    if (format == "vu" || format == "vz") return indexed(Array::kTexts, Array::kViews);
    if (format == "+l") return indexed(Array::kLists, Array::kSmall);
    if (format == "+L") return indexed(Array::kLists, Array::kLarge);
    if (format == "+s") return kStruct;
    if (format.substr(0, 3) == "+w:") {
      std::from_chars(format.data() + 3, format.data() + format.size(), model.width);
      model.keeps_width = true;
      return indexed(Array::kLists, Array::kRegular);
    }
    if (format.substr(0, 2) == "td") model.time_kinds = kNaive;
    if (format == "tdD") return leaves(Array::kTimes, Type::kInt32, tick_of("D"));
    if (format == "tdm") return leaves(Array::kTimes, Type::kInt64, tick_of("ms"));
    if (format.substr(0, 2) == "ts" || format.substr(0, 2) == "tD") {
      const char unit[] = {format[2], 's'};
      model.time_kinds = format[1] == 'D'            ? kDuration
                         : format.size() <= 4        ? kNaive
                         : format.substr(4) == "UTC" ? kUtc
                                                     : kUtc | kZoned;
      if (format.size() > 4 && format.substr(4) != "UTC")
        model.zone = Zone::named(format.substr(4));
      return leaves(Array::kTimes, Type::kInt64, tick_of({unit, format[2] == 's' ? 1u : 2u}));
    }
    return kUnknown;
  }
};

// The chunks of a table or of one column, which stay alive with this.
class ArrowChunks {
 public:
  std::vector<ArrowArray> chunks;
  const ArrowType* type = nullptr;

  ArrowChunks() = default;
  ArrowChunks(const ArrowChunks&) = delete;
  ~ArrowChunks() {
    for (ArrowArray& chunk : chunks) chunk.release(&chunk);
  }

  // False if Arrow can't export it. The type is read unless it is `known`.
  bool open(PyObject* data, const ArrowType* known) {
    PyObject* given = PyObject_CallMethod(data, "__arrow_c_stream__", nullptr);
    if (!given) return succeeded(given);
    const Object capsule(given);
    auto* stream =
        static_cast<ArrowArrayStream*>(checked(PyCapsule_GetPointer(given, "arrow_array_stream")));
    if (!(type = known)) {
      ArrowSchema schema;
      if (stream->get_schema(stream, &schema)) return false;
      const std::unique_ptr<ArrowSchema, void (*)(ArrowSchema*)> owner(&schema, schema.release);
      type = &own_type_.emplace(schema);
    }
    // The interface has no sizes for buffers of text, so Arrow checks the outer offsets.
    if (type->has_text && !succeeded(PyObject_CallMethod(data, "validate", nullptr))) return false;
    if (type->has_views &&
        Object(PyObject_CallFunctionObjArgs(classes.can_export_views, data, nullptr)).get() !=
            Py_True) {
      return false;
    }
    while (true) {
      if (chunks.size() == chunks.capacity()) chunks.reserve(2 * chunks.size() + 2);
      ArrowArray chunk{};
      if (stream->get_next(stream, &chunk)) return false;
      if (!chunk.release) return true;
      chunks.push_back(chunk);
    }
  }

 private:
  std::optional<ArrowType> own_type_;

  static bool succeeded(PyObject* result) {
    if (!result && !PyErr_ExceptionMatches(PyExc_Exception)) throw PythonError{};
    if (!result) PyErr_Clear();
    Py_XDECREF(result);
    return result != nullptr;
  }
};

class ArrowReader {
 public:
  // `path` has the field to take of each struct, outermost first. Decimals and float16 have rules
  // of their own as labels and as integers, so they are read only if the numbers `become_floats`.
  ArrowReader(Arena& arena, const std::vector<int64_t>& path, bool become_floats)
      : arena_(arena), path_(path), become_floats_(become_floats) {}

  Column read(const ArrowChunks& data) {
    Column column = Column::with_room(arena_, int64_t(data.chunks.size()));
    for (const ArrowArray& chunk : data.chunks) {
      if (!chunk.length) continue;
      const Array* array = open(chunk, *data.type, 0, 0, 0, chunk.length);
      if (!array || array->rank() > kMaxRank) return {};
      append(column, array, 0, chunk.length);
    }
    return column;
  }

 private:
  Arena& arena_;
  const std::vector<int64_t>& path_;
  const bool become_floats_;

  // Only the items `from` to `to` may be read. They lie `shift` further on, as in a sliced struct.
  Array* open(const ArrowArray& data, const ArrowType& type, size_t step, int64_t shift,
              int64_t from, int64_t to) {
    const size_t children = size_t(data.n_children) + (data.dictionary != nullptr);
    if (type.form == ArrowType::kUnknown || children != type.children.size()) return nullptr;
    if (from < 0 || to < from || to > data.length - shift) return nullptr;
    if (type.form == ArrowType::kStruct) return open_field(data, type, step, shift, from, to);
    Array* array = arena_.make(type.model);
    array->first = from, array->length = to, array->numbers.offset = data.offset + shift;
    if (array->kind == Array::kNulls) return step == path_.size() ? array : nullptr;
    if (data.n_buffers < 1 + (array->index != Array::kRegular)) return nullptr;
    array->numbers.validity = data.null_count ? data.buffers[0] : nullptr;
    if (array->index != Array::kRegular) {
      array->offsets = array->numbers.data = static_cast<const char*>(data.buffers[1]);
      if (!array->offsets && from < to) return nullptr;
    }
    if (type.form == ArrowType::kLists) {
      const int64_t first = from < to ? array->start(from) : 0,
                    stop = from < to ? array->start(to) : 0;
      array->items = open(*data.children[0], type.children[0], step, 0, first, stop);
      if (array->items && !type.shape.empty()) return as_tensors(*array, type.shape);
      return array->items ? array : nullptr;
    }
    if (step < path_.size()) return nullptr;
    if (type.form == ArrowType::kHalves) return become_floats_ ? array : nullptr;
    if (type.form == ArrowType::kDecimals)
      return become_floats_ && as_doubles(*array, type.scale) ? array : nullptr;
    if (type.form == ArrowType::kDictionary) return open_dictionary(data, type, *array, from, to);
    return array->kind != Array::kTexts || open_text(data, *array) ? array : nullptr;
  }

  // Lists of numbers that all have the size of `shape`, as regular lists.
  Array* as_tensors(const Array& lists, const std::vector<int64_t>& shape) {
    int64_t size = 1;
    for (const int64_t width : shape) {
      if (width < 1 || width > INT32_MAX || (size *= width) > INT32_MAX) return nullptr;
    }
    if (lists.items->kind != Array::kNumbers || lists.numbers.validity || lists.first)
      return nullptr;
    for (int64_t i = 0; i <= lists.length; ++i) {
      if (lists.start(i) != lists.items->first + i * size) return nullptr;
    }
    Array* array = arena_.make(*lists.items);
    array->numbers.offset += array->first, array->length -= array->first, array->first = 0;
    for (auto width = shape.rbegin(); width != shape.rend(); ++width) {
      array = regular_lists(arena_, array, *width, array->length / *width);
    }
    return array;
  }

  // One division rounds a decimal correctly, if a double holds its digits. Otherwise false.
  bool as_doubles(Array& array, int scale) {
    const int64_t first = array.numbers.offset + array.first, count = array.length - array.first;
    double *values = arena_.allocate<double>(count), greatest = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t low = load<int64_t>(array.numbers.data, 2 * (first + i));
      const int64_t high = load<int64_t>(array.numbers.data, 2 * (first + i) + 1);
      const bool fits = high == low >> 63 && low >> 53 == high;
      if (!fits && !array.is_null(array.first + i)) return false;
      values[i] = fits ? double(low) / kPowersOfTen[scale] : 0;
      greatest = std::max(greatest, std::fabs(values[i]));
    }
    array.greatest_integer = uint64_t(greatest);
    // Where the value of item 0 would be.
    const uintptr_t start = reinterpret_cast<uintptr_t>(values) - uintptr_t(first) * 8;
    array.numbers.data = reinterpret_cast<const char*>(start);
    return true;
  }

  static bool open_text(const ArrowArray& data, Array& array) {
    if (data.n_buffers < 3) return false;
    if (array.index == Array::kViews) {
      array.buffers = data.buffers + 2, array.text_size = data.n_buffers - 3;
    } else if (data.length && data.buffers[2]) {
      array.text = static_cast<const char*>(data.buffers[2]);
      array.text_size = load_offset(array.offsets, data.offset + data.length, array.index);
    }
    return true;
  }

  Array* open_field(const ArrowArray& data, const ArrowType& type, size_t step, int64_t shift,
                    int64_t from, int64_t to) {
    if (step == path_.size() || path_[step] >= data.n_children) return nullptr;
    shift += data.offset;
    const size_t index = size_t(path_[step]);
    Array* field = open(*data.children[index], type.children[index], step + 1, shift, from, to);
    if (!field || !data.null_count || !data.buffers[0] || field->kind == Array::kNulls)
      return field;
    const int64_t offset = field->numbers.offset;
    Validity validity(arena_, offset + from, offset + to);
    for (int64_t i = from; i < to; ++i) {
      if (field->is_null(i) || !bit_is_set(data.buffers[0], shift + i))
        validity.set_null(offset + i);
    }
    field->numbers.validity = validity.bits();
    return field;
  }

  // Text stays encoded, and numbers are looked up here.
  Array* open_dictionary(const ArrowArray& data, const ArrowType& type, Array& indices,
                         int64_t from, int64_t to) {
    const ArrowArray& given = *data.dictionary;
    const Array* entries = open(given, type.children[0], path_.size(), 0, 0, given.length);
    if (entries && entries->kind == Array::kTexts) {
      indices.kind = Array::kTexts, indices.index = Array::kDictionary, indices.items = entries;
      return &indices;
    }
    if (!entries || !entries->numbers.stride || from) return nullptr;
    const Numbers& numbers = entries->numbers;
    char* values = arena_.allocate<char>(to * numbers.stride);
    Validity validity(arena_, 0, to);
    for (int64_t i = 0; i < to; ++i) {
      const int64_t place = indices.entry(i);
      const bool is_null = indices.is_null(i);
      if (!is_null && (place < 0 || place >= entries->length)) return nullptr;
      if (is_null || entries->is_null(place)) validity.set_null(i);
      else
        std::memcpy(values + i * numbers.stride,
                    numbers.data + (numbers.offset + place) * numbers.stride,
                    size_t(numbers.stride));
    }
    Array* array = arena_.make(*entries);
    array->length = to;
    array->numbers = {numbers.type, values, numbers.stride, validity.bits(), 0};
    return array;
  }
};

}  // namespace tabcollate

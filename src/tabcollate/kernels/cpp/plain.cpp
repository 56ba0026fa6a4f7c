// Reads, cuts and casts many columns of plain numbers in one call, which avoids Python's cost per
// column. reference/plain.py defines the result.
#include <memory>

#include "plain_arrow.h"
#include "plain_python.h"

namespace tabcollate {
namespace {

constexpr int64_t kTileRows = 256, kTileColumns = 8;  // they stay in the first cache

// Calls `work` with a vector of columns, from a list or from (export, indices, type codes).
template <class Work>
PyObject* with_columns(PyObject* source, int64_t rows, Work work) {
  const auto run = [&](auto& columns) {
    require(!columns.empty(), "no columns");
    for (const auto& column : columns) {
      if (column.rows() * int64_t(columns.size()) != rows) Py_RETURN_FALSE;
    }
    return work(columns);
  };
  if (PyList_Check(source)) {
    std::vector<PythonColumn> columns;
    for (Py_ssize_t i = 0; i < PyList_Size(source); ++i) {
      columns.emplace_back(PyList_GetItem(source, i));
    }
    return run(columns);
  }
  PyObject *capsule, *indices, *codes;
  checked(PyArg_ParseTuple(source, "OO!S", &capsule, &PyList_Type, &indices, &codes));
  const auto* table = static_cast<Export*>(checked(PyCapsule_GetPointer(capsule, Export::kName)));
  std::vector<ArrowColumn> columns;
  for (Py_ssize_t i = 0; i < PyList_Size(indices); ++i) {
    const int64_t index = as_integer(PyList_GetItem(indices, i));
    require(index >= 0 && index < PyBytes_Size(codes), "no such column");
    columns.emplace_back(*table, index, uint8_t(PyBytes_AsString(codes)[index]));
  }
  return run(columns);
}

template <class T>
void transpose(const char* tile, int64_t height, int64_t breadth, char* matrix, int64_t width) {
  const T* in = reinterpret_cast<const T*>(tile);
  T* out = reinterpret_cast<T*>(matrix);
  int64_t row = 0;
#if TC_HAS_AVX2  // SSE is enough here, and every such processor has it
  if constexpr (std::is_same_v<T, float>) {
    for (; breadth == kTileColumns && row + 4 <= height; row += 4) {
      for (int64_t i = 0; i < kTileColumns; i += 4) {
        __m128 square[4];
        for (int k = 0; k < 4; ++k) square[k] = _mm_loadu_ps(in + (i + k) * kTileRows + row);
        _MM_TRANSPOSE4_PS(square[0], square[1], square[2], square[3]);
        for (int k = 0; k < 4; ++k) _mm_storeu_ps(out + (row + k) * width + i, square[k]);
      }
    }
  }
#endif
  for (; row < height; ++row) {
    for (int64_t i = 0; i < breadth; ++i) {
      std::memcpy(out + row * width + i, in + i * kTileRows + row, sizeof(T));
    }
  }
}

// Writes the columns side by side, a tile at a time.
template <class Columns, class Reader>
bool read_side_by_side(Columns& columns, int64_t bytes, Caster& caster, Reader& reader, char* out) {
  const int64_t rows = columns[0].rows(), width = int64_t(columns.size());
  const auto turn = bytes == 1   ? transpose<uint8_t>
                    : bytes == 2 ? transpose<uint16_t>
                    : bytes == 4 ? transpose<float>
                                 : transpose<uint64_t>;
  alignas(32) char tile[kTileColumns * kTileRows * 8];
  for (int64_t row = 0; row < rows; row += kTileRows) {
    const int64_t height = std::min(kTileRows, rows - row);
    for (int64_t first = 0; first < width; first += kTileColumns) {
      const int64_t breadth = std::min(kTileColumns, width - first);
      for (int64_t i = 0; i < breadth; ++i) {
        caster.seek(tile + i * kTileRows * bytes, row * width + first + i, width);
        if (!columns[size_t(first + i)].read_scalars(height, reader)) return false;
      }
      turn(tile, height, breadth, out + (row * width + first) * bytes, width);
    }
  }
  return true;
}

// A column among others in one buffer.
struct Stretch {
  const Numbers& numbers;
  int64_t next, length;

  int64_t rows() const { return length; }
  bool read_scalars(int64_t count, Caster& out) {
    out.put(numbers, std::exchange(next, next + count), count);
    return true;
  }
};

// Arrow's buffers go straight to the caster, and need no GIL. Python's objects are staged first.
template <class Columns, class Read>
PyObject* cast_columns(const Columns& columns, Caster& caster, bool bools, int64_t bytes,
                       Read read) {
  bool plain;
  if constexpr (std::is_same_v<Columns, std::vector<ArrowColumn>>) {
    const WithoutGil unlocked(bytes > WithoutGil::kCopiedBytes);
    const auto is_allowed = [bools](const ArrowColumn& each) { return bools || !each.has_bools(); };
    plain = std::all_of(columns.begin(), columns.end(), is_allowed) && read(caster);
  } else {
    ObjectReader reader(caster, bools);
    plain = read(reader);
  }
  return plain ? caster.flags() : Py_NewRef(Py_False);
}

}  // namespace

PyObject* know_numpy(PyObject* args) {
  checked(PyArg_ParseTuple(args, "O!O!", &PyType_Type, &array_class, &PyType_Type, &scalar_class));
  Py_RETURN_NONE;  // NumPy's classes are static, so they need no reference
}

PyObject* export_table(PyObject* args) {
  PyObject* table;
  checked(PyArg_ParseTuple(args, "O", &table));
  const Object capsule(PyObject_CallMethod(table, "__arrow_c_stream__", nullptr));
  auto* stream = static_cast<ArrowArrayStream*>(
      checked(PyCapsule_GetPointer(capsule.get(), "arrow_array_stream")));
  auto exported = std::make_unique<Export>();
  while (true) {
    ArrowArray batch{};
    require(stream->get_next(stream, &batch) == 0, "Arrow could not export the table");
    if (!batch.release) return into_capsule(std::move(exported));
    exported->batches.push_back(batch);
  }
}

PyObject* plain_ranks(PyObject* args) {
  PyObject* columns;
  checked(PyArg_ParseTuple(args, "O!", &PyList_Type, &columns));
  std::string ranks;
  for (Py_ssize_t i = 0; i < PyList_Size(columns); ++i) {
    ranks += char(PythonColumn(PyList_GetItem(columns, i)).rank());
  }
  return PyBytes_FromStringAndSize(ranks.data(), Py_ssize_t(ranks.size()));
}

// This and the next two give False unless the columns are plain, and else their flags or ranks.
PyObject* read_scalars(PyObject* args) {
  PyObject *source, *format_object, *out_object;
  int bools, side_by_side;
  checked(PyArg_ParseTuple(args, "OO!ppO", &source, &PyTuple_Type, &format_object, &bools,
                           &side_by_side, &out_object));
  const Format format(format_object);
  const Buffer buffer(out_object, Buffer::kWritable);
  const int64_t count = buffer.bytes() / format.bytes();
  char* out = output_for(buffer, format, count);
  Caster caster(format, count);
  caster.seek(out, 0);
  return with_columns(source, count, [&](auto& columns) {
    return cast_columns(columns, caster, bools, buffer.bytes(), [&](auto& reader) {
      if (side_by_side) return read_side_by_side(columns, format.bytes(), caster, reader, out);
      return std::all_of(columns.begin(), columns.end(),
                         [&](auto& column) { return column.read_scalars(column.rows(), reader); });
    });
  });
}

PyObject* measure_lists(PyObject* args) {
  PyObject *source, *offsets_object;
  long long limit;
  checked(PyArg_ParseTuple(args, "OLO", &source, &limit, &offsets_object));
  const Buffer offsets(offsets_object, Buffer::kWritable);
  const int64_t rows = offsets.count<int64_t>() - 1;
  require(rows >= 0 && limit >= 0, "malformed offsets");
  const Object ranks(PyByteArray_FromStringAndSize(nullptr, rows));
  Lengths lengths{offsets.aligned<int64_t>(),
                  reinterpret_cast<uint8_t*>(PyByteArray_AsString(ranks.get())), limit};
  lengths.offsets[0] = 0;
  return with_columns(source, rows, [&](auto& columns) {
    for (const auto& column : columns) {
      if (!column.measure_lists(lengths)) Py_RETURN_FALSE;
    }
    return Py_NewRef(lengths.any_missing ? ranks.get() : Py_None);
  });
}

PyObject* read_lists(PyObject* args) {
  PyObject *source, *format_object, *offsets_object, *out_object;
  int bools, last;
  checked(PyArg_ParseTuple(args, "OO!ppOO", &source, &PyTuple_Type, &format_object, &bools, &last,
                           &offsets_object, &out_object));
  const Format format(format_object);
  const Buffer offsets(offsets_object), out(out_object, Buffer::kWritable);
  const int64_t rows = offsets.count<int64_t>() - 1;
  Windows windows{offsets.aligned<int64_t>(), bool(last)};
  require(rows >= 0 && windows.offsets[0] == 0, "corrupt offsets");
  uint64_t signs = 0;  // of every offset and every length
  for (int64_t row = 0; row < rows; ++row) {
    const uint64_t from = uint64_t(windows.offsets[row]), to = uint64_t(windows.offsets[row + 1]);
    signs |= to | (to - from);
  }
  require(signs >> 63 == 0 && windows.offsets[rows] <= out.bytes(), "corrupt offsets");
  Caster caster(format, windows.offsets[rows]);
  caster.seek(output_for(out, format, windows.offsets[rows]), 0);
  return with_columns(source, rows, [&](auto& columns) {
    return cast_columns(columns, caster, bools, out.bytes(), [&](auto& reader) {
      return std::all_of(columns.begin(), columns.end(),
                         [&](auto& column) { return column.read_lists(windows, reader); });
    });
  });
}

// Without an output it only checks. With a width, the values are so many columns, one after
// another, and are written side by side.
PyObject* cast(PyObject* args) {
  PyObject *values_object, *format_object, *out_object;
  int code;
  long long width;
  checked(PyArg_ParseTuple(args, "OiO!OL", &values_object, &code, &PyTuple_Type, &format_object,
                           &out_object, &width));
  const Format format(format_object);
  const Buffer values(values_object), buffer(out_object, Buffer::kWritable);
  const Numbers numbers{source_type(code), values.data(), kTypeBytes[code], nullptr, 0};
  require(numbers.stride > 0, "unknown source");
  const int64_t count = values.bytes() / numbers.stride;
  char* out = out_object == Py_None ? nullptr : output_for(buffer, format, count);
  Caster caster(format, count);
  if (width > 0) {
    require(out && count % width == 0, "no such matrix");
    const WithoutGil unlocked(count * format.bytes() > WithoutGil::kCopiedBytes);
    std::vector<Stretch> columns;
    for (int64_t i = 0; i < width; ++i)
      columns.push_back({numbers, count / width * i, count / width});
    read_side_by_side(columns, format.bytes(), caster, caster, out);
  } else {
    const WithoutGil unlocked(count * format.bytes() > WithoutGil::kCopiedBytes);
    alignas(32) char scratch[Caster::kBlock * 8];
    for (int64_t first = 0; first < count; first += Caster::kBlock) {
      caster.seek(out ? out + first * format.bytes() : scratch, first);
      caster.put(numbers, first, std::min(Caster::kBlock, count - first));
    }
  }
  return caster.flags();
}

}  // namespace tabcollate

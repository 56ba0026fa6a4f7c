// Casts many columns of plain numbers in one call, which avoids Python's cost per column.
#include <algorithm>
#include <vector>

#include "arrow_abi.h"
#include "binding.h"
#include "float32.h"

namespace tabcollate {
namespace {

struct Column {
  Source source = Source::kFloat;
  const char* data = nullptr;
  const void* validity = nullptr;
  int64_t offset = 0;
  bool clean = true;

  void cast(int64_t first, int64_t count, float* out) {
    first += offset;
    clean &= cast_to_float32(source, data + first * kSourceBytes[int(source)], count, out);
    for (int64_t i = 0; validity && i < count; ++i) {
      if (!bit_is_set(validity, first + i)) out[i] = std::numeric_limits<float>::quiet_NaN();
    }
  }
};

// The output holds one column after another or, if stacked, one row after another.
class Output {
 public:
  std::vector<Column> columns;
  int64_t rows = 0;

  Output(const char* sources, int64_t count, PyObject* out, bool stacked)
      : columns(size_t(count)), buffer_(out, Buffer::kWritable), stacked_(stacked) {
    out_ = buffer_.aligned<float>();
    require(count > 0 && buffer_.count<float>() % count == 0, "the output has another shape");
    rows = buffer_.count<float>() / count;
    for (Column& column : columns) {
      require(*sources >= 0 && *sources < kSourceCount, "unknown source type");
      column.source = Source(*sources++);
    }
  }

  void append(int64_t count) {
    require(count >= 0 && count <= rows - done_, "too many rows");
    const int64_t width = int64_t(columns.size());
    const WithoutGil unlocked(count * width * 4 > WithoutGil::kCopiedBytes);
    if (stacked_) {
      for (int64_t row = 0; row < count; row += kTileRows) {
        for (int64_t column = 0; column < width; column += kTileColumns) {
          stack_tile(row, std::min(kTileRows, count - row), column,
                     std::min(kTileColumns, width - column));
        }
      }
    } else {
      for (int64_t i = 0; i < width && count > 0; ++i) {
        columns[size_t(i)].cast(0, count, out_ + i * rows + done_);
      }
    }
    done_ += count;
  }

  // The places of the columns that need a closer look.
  PyObject* finish() const {
    require(done_ == rows, "too few rows");
    const Object doubtful(PyList_New(0));
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].clean) continue;
      checked(PyList_Append(doubtful.get(), Object(PyLong_FromSize_t(i)).get()) == 0);
    }
    return Py_NewRef(doubtful.get());
  }

 private:
  static constexpr int64_t kTileRows = 256, kTileColumns = 8;  // 8 KiB, which stays in cache

  Buffer buffer_;
  float* out_;
  bool stacked_;
  int64_t done_ = 0;

  void stack_tile(int64_t row, int64_t height, int64_t column, int64_t breadth) {
    float tile[kTileColumns][kTileRows];
    for (int64_t i = 0; i < breadth; ++i) columns[size_t(column + i)].cast(row, height, tile[i]);
    const int64_t width = int64_t(columns.size());
    float* out = out_ + (done_ + row) * width + column;
    int64_t r = 0;
#if TC_HAS_AVX2  // SSE is enough here, and every such processor has it
    for (; breadth == kTileColumns && r + 4 <= height; r += 4) {
      for (int64_t i = 0; i < kTileColumns; i += 4) {
        __m128 square[4];
        for (int k = 0; k < 4; ++k) square[k] = _mm_loadu_ps(&tile[i + k][r]);
        _MM_TRANSPOSE4_PS(square[0], square[1], square[2], square[3]);
        for (int k = 0; k < 4; ++k) _mm_storeu_ps(out + (r + k) * width + i, square[k]);
      }
    }
#endif
    for (; r < height; ++r) {
      for (int64_t i = 0; i < breadth; ++i) out[r * width + i] = tile[i][r];
    }
  }
};

struct RecordBatch : ArrowArray {
  RecordBatch() : ArrowArray{} {}
  ~RecordBatch() {
    if (release) release(this);
  }
};

}  // namespace

PyObject* arrays_to_float32(PyObject* args) {
  PyObject *arrays, *out;
  const char* sources;
  Py_ssize_t count;
  int stacked;
  checked(
      PyArg_ParseTuple(args, "O!y#Op", &PyList_Type, &arrays, &sources, &count, &out, &stacked));
  Output output(sources, count, out, stacked);
  std::vector<Buffer> buffers(output.columns.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    Column& column = output.columns[i];
    buffers[i].open(PyList_GetItem(arrays, Py_ssize_t(i)));
    require(buffers[i].bytes() == output.rows * kSourceBytes[int(column.source)], "lengths differ");
    column.data = buffers[i].data();
  }
  output.append(output.rows);
  return output.finish();
}

// Exporting the schema would cost more than the cast, so the caller names the types.
PyObject* table_to_float32(PyObject* args) {
  PyObject *table, *indices, *out;
  const char* sources;
  Py_ssize_t count;
  int stacked;
  checked(PyArg_ParseTuple(args, "OO!y#Op", &table, &PyTuple_Type, &indices, &sources, &count, &out,
                           &stacked));
  Output output(sources, count, out, stacked);
  const Object capsule(PyObject_CallMethod(table, "__arrow_c_stream__", nullptr));
  auto* stream = static_cast<ArrowArrayStream*>(
      checked(PyCapsule_GetPointer(capsule.get(), "arrow_array_stream")));
  while (true) {
    RecordBatch batch;
    require(stream->get_next(stream, &batch) == 0, "Arrow could not export the table");
    if (!batch.release) return output.finish();
    for (Py_ssize_t i = 0; i < count; ++i) {
      const int64_t index = as_integer(PyTuple_GetItem(indices, i));
      require(index >= 0 && index < batch.n_children, "no such column");
      const ArrowArray& array = *batch.children[index];
      require(array.n_buffers == 2 && array.n_children == 0 && !array.dictionary &&
                  array.length >= batch.offset + batch.length &&
                  (array.buffers[1] || !batch.length),
              "not a column of numbers");
      Column& column = output.columns[size_t(i)];
      column.data = static_cast<const char*>(array.buffers[1]);
      column.validity = array.null_count ? array.buffers[0] : nullptr;
      column.offset = array.offset + batch.offset;
    }
    output.append(batch.length);
  }
}

}  // namespace tabcollate

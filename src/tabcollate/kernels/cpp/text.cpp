// Parses a column of text.
#include "binding.h"
#include "cells.h"
#include "grammar.h"

namespace tabcollate {
namespace {

constexpr int64_t kSampleRows = 32;
constexpr int64_t kSampleBytes = 512;

template <class T>
PyObject* parse_as(const Cells& cells, int precision, const Buffer& values, const Buffer& flags,
                   const Buffer& ranks, PyObject* levels) {
  Writer<T> writer;
  require(PyList_Size(levels) <= kMaxDepth, "too many levels");
  require(precision > 0 && precision < 64, "precision out of range");
  writer.rank = int(PyList_Size(levels));
  writer.precision = precision;
  writer.values = values.aligned<T>();
  writer.flags = flags.aligned<uint8_t>();
  writer.value_room = std::min(values.count<T>(), flags.bytes());
  Buffer offsets[kMaxDepth];
  for (int level = 0; level < writer.rank; ++level) {
    offsets[level].open(PyList_GetItem(levels, level), Buffer::kWritable);
    writer.offsets[level] = offsets[level].aligned<int64_t>();
    writer.offset_room[level] = offsets[level].count<int64_t>();
    require(writer.offset_room[level] > 0, "no room for offsets");
    writer.offsets[level][0] = 0;
  }

  std::vector<Fault> faults;
  int depth = 0, least_depth = kMaxDepth;
  bool bare = false;
  {
    const WithoutGil unlocked(cells.bytes > WithoutGil::kTextBytes);
    Parser<T> parser(writer);
    for (int64_t row = 0; row < cells.rows; ++row) {
      const Cell cell = cells[row];
      Number number;  // a lone one needs none of the grammar
      if (!writer.rank && scan_whole(cell.begin, cell.end, cell.limit, number)) {
        writer.set(writer.count[0]++, convert<T>(number, precision));
        parser.depth = 0;
      } else if (parser.cell(cell.begin, cell.end, cell.limit)) {
        bare |= parser.bare;
      } else {
        parser.depth = 0;
        writer.undo_row();
        writer.put_missing(0);
        faults.push_back(parser.fault);
        faults.back().row = row;
      }
      ranks.data()[row] = char(parser.depth);
      depth = std::max(depth, parser.depth);
      least_depth = std::min(least_depth, parser.depth);
    }
  }

  const Object counts(PyList_New(writer.rank + 1)), failed(PyList_New(Py_ssize_t(faults.size())));
  for (int level = 0; level <= writer.rank; ++level) {
    PyList_SetItem(counts.get(), level, checked(PyLong_FromLongLong(writer.count[level])));
  }
  Py_ssize_t index = 0;
  for (const Fault& fault : faults) {
    PyObject* entry =
        Py_BuildValue("LLii", static_cast<long long>(fault.row),
                      static_cast<long long>(fault.position), fault.problem, fault.closer);
    PyList_SetItem(failed.get(), index++, checked(entry));
  }
  return Py_BuildValue("iOOiii", depth, counts.get(), failed.get(), writer.flagged,
                       least_depth < depth, bare);
}

}  // namespace

PyObject* sample_text(PyObject* args) {
  PyObject* source;
  checked(PyArg_ParseTuple(args, "O", &source));
  const Cells cells(source);
  Writer<float> writer;  // without buffers it only counts
  Parser<float> parser(writer);
  int depth = 0;
  int64_t sampled = 0;
  const int64_t step = std::max(kSampleRows, cells.rows / kSampleRows);
  for (int64_t row = 0; row < cells.rows && cells.corrupt_row < 0;) {
    const Cell cell = cells[row];
    const int64_t size = std::min<int64_t>(cell.end - cell.begin, kSampleBytes);
    if (parser.cell(cell.begin, cell.begin + size, cell.limit) || size == kSampleBytes) {
      depth = std::max(depth, parser.depth);
    }
    sampled += size;
    row += size > 0 ? step : 1;
  }
  const double scale = double(cells.bytes) / double(std::max<int64_t>(sampled, 1));
  return Py_BuildValue("LLidd", static_cast<long long>(cells.corrupt_row),
                       static_cast<long long>(cells.bytes), depth, double(writer.count[0]) * scale,
                       double(writer.lists) * scale);
}

PyObject* parse_text(PyObject* args) {
  PyObject *source, *values_object, *flags_object, *ranks_object, *levels;
  int kind, width, precision;
  checked(PyArg_ParseTuple(args, "OCiiOOOO!", &source, &kind, &width, &precision, &values_object,
                           &flags_object, &ranks_object, &PyList_Type, &levels));
  const Cells cells(source);
  require(cells.corrupt_row < 0, "corrupt offsets");
  const Buffer values(values_object, Buffer::kWritable), flags(flags_object, Buffer::kWritable);
  const Buffer ranks(ranks_object, Buffer::kWritable);
  require(ranks.bytes() == cells.rows, "sizes differ");
  const auto parse = kind == 'i'   ? parse_as<int64_t>
                     : kind == 'u' ? parse_as<uint64_t>
                     : width == 4  ? parse_as<float>
                                   : parse_as<double>;
  return parse(cells, precision, values, flags, ranks, levels);
}

// Gives the bytes of the rows, or the place of the first that is corrupt.
PyObject* take_text(PyObject* args) {
  PyObject *source, *rows_object, *offsets_object;
  checked(PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &source, &rows_object, &offsets_object));
  const Cells cells(source, false);
  const Buffer row_buffer(rows_object), offset_buffer(offsets_object, Buffer::kWritable);
  const int64_t *rows = row_buffer.aligned<int64_t>(), count = row_buffer.count<int64_t>();
  int64_t* offsets = offset_buffer.aligned<int64_t>();
  require(offset_buffer.count<int64_t>() == count + 1, "sizes differ");
  std::vector<const char*> starts;
  offsets[0] = 0;
  for (int64_t i = 0; i < count; ++i) {
    require(rows[i] >= 0 && rows[i] < cells.rows, "no such row");
    Cell cell;
    if (cells.corrupt_row >= 0 || !cells.locate(rows[i], cell)) return PyLong_FromLongLong(i);
    starts.push_back(cell.begin);
    offsets[i + 1] = offsets[i] + (cell.end - cell.begin);
  }
  PyObject* text = checked(PyBytes_FromStringAndSize(nullptr, offsets[count]));
  char* out = PyBytes_AsString(text);
  for (int64_t i = 0; i < count; ++i) {
    std::copy_n(starts[size_t(i)], offsets[i + 1] - offsets[i], out + offsets[i]);
  }
  return text;
}

}  // namespace tabcollate

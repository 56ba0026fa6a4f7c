// Compiles and runs programs. reference/machine.py says what these take and give.
#include "ingest.h"
#include "run.h"

namespace tabcollate {
namespace {

// In the units of `Run::cost`. Beside a busy thread, taking the GIL back costs a switch interval.
constexpr int64_t kWorthReleasing = 50000, kWorthAThread = 150000;
constexpr int64_t kMostThreads = 64;

// Takes the arenas of an earlier run, and leaves them for a later one. The GIL guards that.
class Arenas {
 public:
  std::unique_ptr<std::deque<Arena>> each{std::exchange(spare_, nullptr)};

  Arenas() {
    if (!each) each = std::make_unique<std::deque<Arena>>(1);
  }

  ~Arenas() {
    for (Arena& arena : *each) arena.clear(kKeptBytes / each->size());
    if (!spare_) spare_ = each.release();
  }

 private:
  static constexpr size_t kKeptBytes = 16 << 20;
  static inline std::deque<Arena>* spare_ = nullptr;
};

Object number(int64_t value) { return Object(PyLong_FromLongLong(value)); }

void append(const Object& list, const Object& item) {
  checked(PyList_Append(list.get(), item.get()) == 0);
}

template <class... Objects>
Object tuple_of(const Objects&... items) {
  return Object(PyTuple_Pack(sizeof...(items), items.get()...));
}

Object note_of(const Job& job) {
  Object note(PyTuple_New(job.note.size));
  for (int64_t i = 0; i < job.note.size; ++i)
    PyTuple_SetItem(note.get(), i, number(job.note[i]).release());
  return note;
}

Object exports_of(Run& run) {
  Object exports(PyDict_New());
  for (Job& job : run.exports) {
    if (job.is_left) {
      job.first().seen = 0;
      continue;
    }
    const Object parts(PyList_New(0));
    for (int64_t i = 0; i < 2 + job.note.size; ++i) {
      append(parts, Object(job.outputs[i] ? job.outputs[i].into_capsule() : Py_NewRef(Py_None)));
    }
    const Object index = number(&job.first() - run.sources.begin());
    checked(PyDict_SetItem(exports.get(), index.get(), tuple_of(parts, note_of(job)).get()) == 0);
  }
  return exports;
}

PyObject* result_of(Run& run, const Program& program) {
  const Object outputs(PyList_New(0)), notes(PyList_New(0)), left(PyList_New(0));
  size_t bytes = 0;
  for (size_t index = 0; index < run.keys.size(); ++index) {
    Job& job = run.keys[index];
    if (job.is_left) {
      append(left, number(int64_t(index)));
      continue;
    }
    for (Output& output : job.outputs) {
      if (!output) continue;
      bytes += output->bytes();
      append(outputs, Object(output.into_capsule()));
    }
    if (job.note.size) append(notes, tuple_of(number(int64_t(index)), note_of(job)));
  }
  keep_pages_for(bytes);
  const Object exports = exports_of(run), unaligned(PyList_New(0)), reports(PyList_New(0));
  for (size_t index = 0; index < program.alignments.size(); ++index) {
    if (!run.are_aligned(program.alignments[index])) append(unaligned, number(int64_t(index)));
  }
  for (const Rows& rows : run.sources) {
    if (!rows.is_read || !(rows.seen || rows.tick)) continue;
    const long long source = &rows - run.sources.begin();
    append(reports,
           Object(Py_BuildValue("Liiz", source, int{rows.seen}, rows.rank, unit_of(rows.tick))));
  }
  return tuple_of(outputs, notes, left, exports, unaligned, reports).release();
}

PyTypeObject* as_class(PyObject* object) {
  require(PyType_Check(object), "expected a class");
  return reinterpret_cast<PyTypeObject*>(Py_NewRef(object));
}

// As ColumnKind in contract.py.
enum ColumnKind { kCellsOfValues, kCellsOfRecords, kWrapped, kOtherContainer };

// Whether the first or the last item of a cell is a dict. Spark's vectors have "values".
bool ends_in_a_record(PyObject* cell, bool last) {
  for (int depth = 0; depth < kMaxRank && !PyDict_CheckExact(cell); ++depth) {
    const Sequence items = Sequence::of(cell);
    if (!items.to || !items.has_objects) return false;
    cell = items[last ? items.to - 1 : 0];
  }
  return PyDict_CheckExact(cell) && !PyDict_GetItemString(cell, "values");
}

ColumnKind kind_of(PyObject* column, const PyTypeObject* wrapper) {
  if (Py_TYPE(column) == wrapper) return kWrapped;
  const Sequence cells = Sequence::of(column);
  int64_t row = 0;
  while (cells.has_objects && row < cells.to && cells[row] == Py_None) ++row;
  if (cells.has_objects && row < cells.to) {
    const Object cell(Py_NewRef(cells[row]));
    if (Py_TYPE(cell.get()) == wrapper && !cells.array) return kWrapped;
    if (ends_in_a_record(cell.get(), false) && ends_in_a_record(cell.get(), true))
      return kCellsOfRecords;
  }
  const bool is_ready =
      PyList_CheckExact(column) || cells.array || Py_TYPE(column) == classes.chunked_array;
  return is_ready ? kCellsOfValues : kOtherContainer;
}

}  // namespace

PyObject* know_classes(PyObject* args) {
  Arguments given(args);
  for (PyTypeObject** each :
       {&classes.array, &classes.scalar, &classes.double_scalar, &classes.text_scalar,
        &classes.chunked_array, &classes.datetime, &classes.date}) {
    *each = as_class(given.object());
  }
  for (PyObject** each :
       {&classes.epoch, &classes.utc_epoch, &classes.first_day, &classes.tzinfo, &classes.days,
        &classes.seconds, &classes.microseconds, &classes.can_export_views})
    *each = Py_NewRef(given.object());
  Py_RETURN_NONE;
}

PyObject* kinds_of(PyObject* args) {
  PyObject* columns;
  PyTypeObject* wrapper;
  checked(PyArg_ParseTuple(args, "O!O!", &PyList_Type, &columns, &PyType_Type, &wrapper));
  std::string kinds;
  for (Py_ssize_t i = 0; i < PyList_Size(columns); ++i)
    kinds += char(kind_of(PyList_GetItem(columns, i), wrapper));
  return PyBytes_FromStringAndSize(kinds.data(), Py_ssize_t(kinds.size()));
}

PyObject* arrow_types(PyObject* args) {
  Arguments given(args);
  const Object capsule(PyObject_CallMethod(given.object(), "__arrow_c_schema__", nullptr));
  const auto& schema =
      *static_cast<ArrowSchema*>(checked(PyCapsule_GetPointer(capsule.get(), "arrow_schema")));
  auto type = std::make_unique<ArrowType>(schema);
  Arguments shapes = given.tuple();
  for (size_t i = 0; i < type->children.size(); ++i) {
    if (shapes.takes_none()) continue;
    ArrowType storage(*schema.children[i], 1, true);
    storage.shape = shapes.integers();
    if (storage.form == ArrowType::kLists && !storage.shape.empty())
      type->children[i] = std::move(storage);
  }
  return into_capsule(std::move(type));
}

PyObject* compile_program(PyObject* args) {
  return into_capsule(std::make_unique<Program>(Arguments(args)));
}

PyObject* run_program(PyObject* args) {
  PyObject *capsule, *groups, *count_threads;
  checked(PyArg_ParseTuple(args, "OO!O", &capsule, &PyTuple_Type, &groups, &count_threads));
  const Program& program = in_capsule<Program>(capsule);
  const Arenas arenas;
  Arena& arena = arenas.each->front();
  Ingest ingest(groups, arena);
  Run run(program, arena);
  for (const auto& read : program.reads) {
    const Column& column = run.columns.push(read ? ingest.open(*read) : Column{});
    if (column.size && read->decoder.zone_tables && !read->decoder.zone) {
      const Array* leaves = column[0].array;
      while (leaves->kind == Array::kLists) leaves = leaves->items;
      if (leaves->zone) leaves->zone->load(read->decoder.zone_tables->get());
    }
  }

  const int64_t cost = run.cost();
  int64_t threads = std::clamp<int64_t>(cost / kWorthAThread, 1, kMostThreads);
  if (threads > 1)
    threads = std::clamp<int64_t>(as_integer(Object(PyObject_CallNoArgs(count_threads)).get()), 1,
                                  threads);
  while (int64_t(arenas.each->size()) < threads) arenas.each->emplace_back();
  {
    const WithoutGil unlocked(cost > kWorthReleasing);
    Team team(*arenas.each, int(threads));
    run.execute(team);
  }
  return result_of(run, program);
}

}  // namespace tabcollate

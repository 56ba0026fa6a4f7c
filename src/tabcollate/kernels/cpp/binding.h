// The little of Python's stable ABI that the kernels need.
#pragma once

#include <Python.h>

// A wheel that is built on a later Python must work on 3.11. So formats can't use `#`, whose
// meaning changed in 3.13, and these must count a reference, which some later headers skip.
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_TRUE return Py_NewRef(Py_True)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)

#include <cstdint>
#include <memory>
#include <new>
#include <utility>

namespace tabcollate {

// Unwinds to `guarded` once a Python exception is set.
struct PythonError {};

inline void require(bool condition, const char* message) {
  if (condition) return;
  PyErr_SetString(PyExc_ValueError, message);
  throw PythonError{};
}

template <class T>
T checked(T result) {
  if (!result) throw PythonError{};
  return result;
}

inline int64_t as_integer(PyObject* object) {
  const int64_t value = PyLong_AsLongLong(checked(object));
  if (value == -1 && PyErr_Occurred()) throw PythonError{};
  return value;
}

template <PyObject* (*kernel)(PyObject*)>
PyObject* guarded(PyObject*, PyObject* args) {
  try {
    return kernel(args);
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

// Owns one reference.
class Object {
 public:
  explicit Object(PyObject* object) : object_(checked(object)) {}
  Object(Object&& other) noexcept : object_(other.object_) { other.object_ = nullptr; }
  ~Object() { Py_XDECREF(object_); }
  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }

 private:
  PyObject* object_;
};

// Hands an object over to Python, under its class's `kName`.
template <class T>
PyObject* into_capsule(std::unique_ptr<T> object) {
  PyObject* capsule = checked(PyCapsule_New(object.get(), T::kName, [](PyObject* self) {
    delete static_cast<T*>(PyCapsule_GetPointer(self, T::kName));
  }));
  object.release();
  return capsule;
}

template <class T>
const T& in_capsule(PyObject* capsule) {
  return *static_cast<T*>(checked(PyCapsule_GetPointer(capsule, T::kName)));
}

// A contiguous buffer, held until this goes out of scope. None is an empty one.
class Buffer {
 public:
  static constexpr int kWritable = PyBUF_WRITABLE;

  Buffer() = default;
  explicit Buffer(PyObject* object, int flags = PyBUF_SIMPLE) { open(object, flags); }
  Buffer(Buffer&& other) noexcept : view_(other.view_) { other.view_.obj = nullptr; }
  ~Buffer() {
    if (view_.obj) PyBuffer_Release(&view_);
  }

  void open(PyObject* object, int flags = PyBUF_SIMPLE) {
    if (checked(object) == Py_None) return;
    if (PyObject_GetBuffer(object, &view_, flags) != 0) throw PythonError{};
  }
  char* data() const { return static_cast<char*>(view_.buf); }
  int64_t bytes() const { return view_.len; }
  // These two need PyBUF_ND.
  int axes() const { return view_.ndim; }
  int64_t size(int axis) const { return view_.shape[axis]; }
  template <class T>
  int64_t count() const {
    return view_.len / int64_t{sizeof(T)};
  }
  template <class T>
  T* aligned() const {
    require(reinterpret_cast<uintptr_t>(view_.buf) % alignof(T) == 0, "unaligned buffer");
    return static_cast<T*>(view_.buf);
  }

 private:
  Py_buffer view_{};
};

// Releases the GIL for its scope, unless the work is tiny: beside a busy thread, taking the GIL
// back costs a whole switch interval.
class WithoutGil {
 public:
  static constexpr int64_t kTextBytes = 1 << 15;
  static constexpr int64_t kCopiedBytes = 1 << 22;

  explicit WithoutGil(bool worth_it) : state_(worth_it ? PyEval_SaveThread() : nullptr) {}
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    if (state_) PyEval_RestoreThread(state_);
  }

 private:
  PyThreadState* state_;
};

// Each is defined by its reference implementation, or by its caller in native.py.
PyObject* sample_text(PyObject* args);
PyObject* parse_text(PyObject* args);
PyObject* take_text(PyObject* args);
PyObject* parse_times(PyObject* args);
PyObject* parse_dicts(PyObject* args);
PyObject* rebase(PyObject* args);
PyObject* longest_lists(PyObject* args);
PyObject* gather(PyObject* args);
PyObject* pad(PyObject* args);
PyObject* cast(PyObject* args);
PyObject* apply_step(PyObject* args);
PyObject* exact_sums(PyObject* args);
PyObject* magnitude_range(PyObject* args);
PyObject* count_magnitudes(PyObject* args);
PyObject* know_classes(PyObject* args);
PyObject* kinds_of(PyObject* args);
PyObject* arrow_types(PyObject* args);
PyObject* compile_program(PyObject* args);
PyObject* run_program(PyObject* args);
PyObject* types_of(PyObject* args);
PyObject* split_rows(PyObject* args);
PyObject* split_lists(PyObject* args);
PyObject* split_at(PyObject* args);
PyObject* distinct_texts(PyObject* args);
PyObject* rank_texts(PyObject* args);
PyObject* make_code_table(PyObject* args);
PyObject* code_texts(PyObject* args);
PyObject* code_integers(PyObject* args);
PyObject* rewritten_labels(PyObject* args);

}  // namespace tabcollate

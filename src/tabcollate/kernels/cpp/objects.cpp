// Loops over Python's own containers. reference/objects.py defines them.
#include <vector>

#include "binding.h"

namespace tabcollate {

PyObject* types_of(PyObject* args) {
  PyObject* items;
  checked(PyArg_ParseTuple(args, "O!", &PyList_Type, &items));
  Object types(PySet_New(nullptr));
  PyTypeObject *last = nullptr, *before = nullptr;  // most lists hold one type, and maybe None
  for (Py_ssize_t i = 0; i < Py_SIZE(items); ++i) {
    PyTypeObject* type = Py_TYPE(PyList_GetItem(items, i));
    if (type == last || type == before) continue;
    before = last, last = type;
    checked(PySet_Add(types.get(), Object(Py_NewRef(reinterpret_cast<PyObject*>(type))).get()) ==
            0);
  }
  return types.release();
}

PyObject* split_rows(PyObject* args) {
  PyObject* list;
  checked(PyArg_ParseTuple(args, "O!", &PyList_Type, &list));
  // Comparing keys can run Python code, which could change the list.
  const Object rows(PyList_AsTuple(list));
  const Py_ssize_t count = PyTuple_Size(rows.get());
  if (count == 0 || !PyDict_CheckExact(PyTuple_GetItem(rows.get(), 0))) Py_RETURN_NONE;
  const Object keys(PyDict_Keys(PyTuple_GetItem(rows.get(), 0)));
  const Py_ssize_t width = PyList_Size(keys.get());
  std::vector<PyObject*> names;
  std::vector<Object> columns;
  for (Py_ssize_t i = 0; i < width; ++i) {
    names.push_back(PyList_GetItem(keys.get(), i));
    columns.emplace_back(PyList_New(count));
  }
  for (Py_ssize_t row = 0; row < count; ++row) {
    PyObject* cells = PyTuple_GetItem(rows.get(), row);
    if (!PyDict_CheckExact(cells) || PyDict_Size(cells) != width) Py_RETURN_NONE;
    Py_ssize_t position = 0;
    for (size_t i = 0; i < names.size(); ++i) {
      // Rows mostly have the same key objects in the same order, which spares the look-up.
      PyObject *key, *cell;
      if (!PyDict_Next(cells, &position, &key, &cell) || key != names[i]) {
        cell = PyDict_GetItemWithError(cells, names[i]);
      }
      if (!cell) return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
      PyList_SetItem(columns[i].get(), row, Py_NewRef(cell));
    }
  }
  Object result(PyList_New(width));
  for (size_t i = 0; i < columns.size(); ++i) {
    PyList_SetItem(result.get(), Py_ssize_t(i), columns[i].release());
  }
  return Py_BuildValue("OO", keys.get(), result.get());
}

}  // namespace tabcollate

// The module's table of functions.
#include "binding.h"
#include "platform.h"

namespace tabcollate {
namespace {

PyObject* use_vectors(PyObject* args) {
  int wanted;
  checked(PyArg_ParseTuple(args, "p", &wanted));
  use_avx2 = wanted && processor_has_avx2();
  return PyBool_FromLong(use_avx2);
}

#define TC_METHOD(name) {#name, guarded<name>, METH_VARARGS, nullptr}

PyMethodDef methods[] = {
    TC_METHOD(sample_text),
    TC_METHOD(parse_text),
    TC_METHOD(take_text),
    TC_METHOD(parse_times),
    TC_METHOD(parse_dicts),
    TC_METHOD(rebase),
    TC_METHOD(longest_lists),
    TC_METHOD(gather),
    TC_METHOD(pad),
    TC_METHOD(cast),
    TC_METHOD(apply_step),
    TC_METHOD(exact_sums),
    TC_METHOD(magnitude_range),
    TC_METHOD(count_magnitudes),
    TC_METHOD(know_classes),
    TC_METHOD(kinds_of),
    TC_METHOD(arrow_types),
    TC_METHOD(compile_program),
    TC_METHOD(run_program),
    TC_METHOD(types_of),
    TC_METHOD(split_rows),
    TC_METHOD(split_lists),
    TC_METHOD(split_at),
    TC_METHOD(distinct_texts),
    TC_METHOD(rank_texts),
    TC_METHOD(make_code_table),
    TC_METHOD(code_texts),
    TC_METHOD(code_integers),
    TC_METHOD(rewritten_labels),
    TC_METHOD(use_vectors),
    {nullptr, nullptr, 0, nullptr},
};

// The kernels borrow references from lists and dicts, so the module does not claim to work without
// the GIL.
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_native", nullptr, 0, methods, nullptr, nullptr, nullptr, nullptr,
};

}  // namespace
}  // namespace tabcollate

PyMODINIT_FUNC PyInit__native() {
  tabcollate::use_avx2 = tabcollate::processor_has_avx2();
  return PyModuleDef_Init(&tabcollate::definition);
}

"""Choosing a backend, and doing without the optional parts."""

import os

import pytest
from helpers import run_python

import tabcollate

WITHOUT_KERNEL = "import sys; sys.modules['tabcollate.kernels._native'] = None\n"


def forcing(backend):
    return os.environ | {"TABCOLLATE_BACKEND": backend}


def test_the_suite_runs_on_the_backend_that_was_asked_for():
    assert tabcollate.backend() == (os.environ.get("TABCOLLATE_BACKEND") or "native")


@pytest.mark.slow
def test_without_the_kernel_text_is_parsed_with_one_warning():
    code = """
import warnings, tabcollate
warnings.simplefilter("always")
collate = tabcollate.literal_eval_data_collate_function
collate({"x": [[1], [2, 3]]})
print("numbers", tabcollate.backend(), file=sys.stderr)
for _ in range(3):
    assert collate({"x": ["[1, 2]"]})["x"].tolist() == [[1, 2]]
"""
    result = run_python(WITHOUT_KERNEL + code, forcing(""))
    assert result.returncode == 0, result.stderr
    assert result.stderr.startswith("numbers python")
    assert result.stderr.count("native kernel is not available") == 1


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "words"), [("native", "can't be loaded"), ("c", "must be")])
def test_a_backend_that_cannot_be_had_fails_loudly(backend, words):
    result = run_python(WITHOUT_KERNEL + "import tabcollate", forcing(backend))
    assert result.returncode
    assert words in result.stderr


@pytest.mark.slow
def test_optional_packages_are_neither_loaded_early_nor_needed():
    code = """
import sys, tabcollate
assert not {"ray", "tabcollate.nested", "tabcollate.byteformer", "polars"} & set(sys.modules)
assert ("tabcollate.kernels.reference" in sys.modules) == (tabcollate.backend() == "python")
sys.modules["ray"] = None
collate = tabcollate.LiteralEvalFloat32Collate()
assert collate({"x": ["[1, 2]"]})["x"].tolist() == [[1, 2]]
"""
    result = run_python(code)
    assert result.returncode == 0, result.stderr

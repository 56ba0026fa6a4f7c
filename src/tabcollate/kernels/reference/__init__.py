"""The kernels in Python. They define the native ones, and serve where there is no compiler."""

from tabcollate.kernels.casts import cast
from tabcollate.kernels.iso_times import parse_times
from tabcollate.kernels.reference.arrays import (
    apply_step,
    count_magnitudes,
    exact_sums,
    gather,
    longest_lists,
    magnitude_range,
    pad,
    rebase,
)
from tabcollate.kernels.reference.codes import (
    code_integers,
    code_texts,
    make_code_table,
    rewritten_labels,
)
from tabcollate.kernels.reference.counting import count_texts, distinct_texts, rank_texts
from tabcollate.kernels.reference.machine import arrow_types, compile_program, kinds_of, run_program
from tabcollate.kernels.reference.objects import split_rows, types_of
from tabcollate.kernels.reference.separated import split_at, split_lists
from tabcollate.kernels.reference.text import parse_dicts, parse_text, take_text

__all__ = [
    "apply_step",
    "arrow_types",
    "cast",
    "code_integers",
    "code_texts",
    "compile_program",
    "count_magnitudes",
    "count_texts",
    "distinct_texts",
    "exact_sums",
    "gather",
    "kinds_of",
    "longest_lists",
    "magnitude_range",
    "make_code_table",
    "pad",
    "parse_dicts",
    "parse_text",
    "parse_times",
    "rank_texts",
    "rebase",
    "rewritten_labels",
    "run_program",
    "split_at",
    "split_lists",
    "split_rows",
    "take_text",
    "types_of",
]

"""The kernels in Python. They define the native ones, and serve where there is no compiler."""

from tabcollate.kernels.reference.arrays import boxes, gather, pad, rebase
from tabcollate.kernels.reference.cast import cast
from tabcollate.kernels.reference.codes import (
    code_integers,
    code_texts,
    make_code_table,
    rewritten_labels,
)
from tabcollate.kernels.reference.counting import distinct_texts, rank_texts
from tabcollate.kernels.reference.label_grammar import split_lists
from tabcollate.kernels.reference.labels import find_integers, find_labels, make_label_table
from tabcollate.kernels.reference.objects import split_rows, types_of
from tabcollate.kernels.reference.plain import export_table, plain_ranks, read_plain
from tabcollate.kernels.reference.separated import split_at
from tabcollate.kernels.reference.text import parse_text, take_text
from tabcollate.kernels.reference.times import parse_times

__all__ = [
    "boxes",
    "cast",
    "code_integers",
    "code_texts",
    "distinct_texts",
    "export_table",
    "find_integers",
    "find_labels",
    "gather",
    "make_code_table",
    "make_label_table",
    "pad",
    "parse_text",
    "parse_times",
    "plain_ranks",
    "rank_texts",
    "read_plain",
    "rebase",
    "rewritten_labels",
    "split_at",
    "split_lists",
    "split_rows",
    "take_text",
    "types_of",
]

"""The kernels in Python. They define the native ones, and serve where there is no compiler."""

from tabcollate.kernels.reference.arrays import boxes, gather, pad, rebase
from tabcollate.kernels.reference.cast import cast
from tabcollate.kernels.reference.labels import find_integers, find_labels, make_label_table
from tabcollate.kernels.reference.objects import split_rows, types_of
from tabcollate.kernels.reference.plain import export_table, plain_ranks, read_plain
from tabcollate.kernels.reference.text import parse_text, take_text
from tabcollate.kernels.reference.times import parse_times

__all__ = [
    "boxes",
    "cast",
    "export_table",
    "find_integers",
    "find_labels",
    "gather",
    "make_label_table",
    "pad",
    "parse_text",
    "parse_times",
    "plain_ranks",
    "read_plain",
    "rebase",
    "split_rows",
    "take_text",
    "types_of",
]

"""Chooses how labels are coded for a model."""

from __future__ import annotations

import numpy as np

from tabcollate.codecs.vocabulary import Hash, Vocabulary
from tabcollate.kernels.words import NUMBER
from tabcollate.report import names
from tabcollate.report.kinds import FEW_ROWS, Inferred, Kind
from tabcollate.report.measure import RecipeOptions
from tabcollate.report.profile import is_blank

_MOST_HOT = 100
_MOST_LABELS = 100_000  # of a Vocabulary
_LEAST_BUCKETS = 2**18


def label_options(column: Inferred, coding: Vocabulary | Hash, is_target: bool) -> RecipeOptions:
    """Readers disagree on words such as NA, so the recipe says. A class may be called None."""
    options = {**column.values.options, "vocabulary": coding}
    labels = column.values.labels if isinstance(coding, Vocabulary) else []
    if words := [label for label in labels if is_blank(label)]:
        are_numbers = all(NUMBER.fullmatch(label) or label in words for label in labels)
        are_quoted = column.values.rows.rank and not options.get("separator")
        options["missing"] = [] if are_quoted or (is_target and not are_numbers) else words
    return options


def input_label_options(column: Inferred, is_sample: bool) -> RecipeOptions:
    """Where most rows of a sample bring a new label, there is no telling how many there are."""
    counts = column.values.counts
    is_open = is_sample and len(counts) >= FEW_ROWS and 2 * (counts == 1).sum() > counts.sum()
    coding: Vocabulary | Hash = Vocabulary()
    if is_open or len(counts) > _MOST_LABELS:
        coding = Hash(max(_LEAST_BUCKETS, 1 << (2 * len(counts)).bit_length()))
    return label_options(column, coding, is_target=False)


def is_set(column: Inferred) -> bool:
    """Of a few labels, none twice in a row."""
    rows, name = column.values.rows, column.name
    if column.kind is not Kind.LABELS or rows.rank != 1 or len(column.values.counts) > _MOST_HOT:
        return False
    if names.is_sequence(name) or names.is_id(name):
        return False
    # The row in the high bits, and the label's hash, which is below 2**33, in the low ones.
    pairs = np.repeat(np.arange(len(rows)) << 33, rows.lengths()) + rows.values.ravel()
    return len(np.unique(pairs)) == len(pairs)

"""Infers what a column holds, from its profile, its values and its name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from statistics import median
from typing import Any

import numpy as np

from tabcollate.codecs.formats import TimeFormat
from tabcollate.codecs.vocabulary import Hash
from tabcollate.core.ragged import Ragged
from tabcollate.kernels.contract import UNDERSCORE
from tabcollate.loading.joining import cells_of
from tabcollate.report import names
from tabcollate.report.dtypes import float32_loss
from tabcollate.report.findings import BadCell, ColumnReport
from tabcollate.report.formats import number_marks, time_formats
from tabcollate.report.measure import DAMAGE, RecipeOptions, Values, read
from tabcollate.report.profile import Profile, as_text, is_blank, sample
from tabcollate.sources.column import TEXT, Column, SingleValue
from tabcollate.sources.select import without_cells

FEW_ROWS = 20  # too few to show whether values recur
_FEW_LABELS = 20
_MOST_TRIED = 1000  # cells that a format is tried on
_MOST_WORDS = 8  # of a label
_MOST_CHARACTERS = 100
_LEAST_SHARE = 0.05
_LABEL_HASH = Hash(2**32)  # tells labels apart without keeping them

_BRACKETED = ("list", "tuple", "braces", "NumPy print", "NumPy repr")
_NPY = ("\ufffdNUMPY", r"b'\x93NUMPY", r'b"\x93NUMPY')  # as bytes, and as to_csv writes them
_ZERO_FIRST = re.compile(r"0\d+(?:-\d+)?")
_THOUSANDS = re.compile(r"(?<![\w,])\d{1,3}(?:,\d{3})+(?![\d,])")
_AMOUNT = re.compile(
    r"[-+]?(?:[$€£¥] ?\d[\d,.]*|\d[\d,.]*(?: ?[%€]| [a-zA-Z]{1,3}))|[-+]?\d{1,3}(?:,\d{3})+\.\d+"
)

TEXT_NOTE = "Text is dropped. Keep() passes it through, and vocabulary= codes labels."
BYTES_NOTE = "Bytes are dropped. If they are raw numbers, use Pad(frombuffer=...)."
NPY_NOTE = 'Cells written by np.save are dropped. If they hold numbers, use Pad(frombuffer="npy").'
_NOTES_BY_SPELLING = {
    "time": "Times in no common format are dropped. Give theirs with Scalar(time_format=...).",
    "JSON object": "Dicts written as text are dropped. To read their fields, route each as "
    "'column.field'.",
}
NO_PROFILE = Profile(None, [], "None", [], None, None, None)
_NO_VALUES = Values({}, [], Ragged(np.empty(0)))


class Kind(Enum):
    NUMBERS = auto()  # quantities
    TIMES = auto()
    MASK = auto()  # zeros and ones that mark other values
    TOKENS = auto()  # a tokenizer's ids
    CODES = auto()  # labels that are written as numbers, or mostly so
    LABELS = auto()
    SETTLED = auto()  # its report has the recipe: a wrapper, or Drop() with the reason


@dataclass(frozen=True)
class Inferred:
    """A column with its kind. `values` hold numbers as float64, or a hash of each label."""

    report: ColumnReport
    kind: Kind = Kind.SETTLED
    profile: Profile = NO_PROFILE
    values: Values = _NO_VALUES

    @property
    def name(self) -> Hashable:
        name: Hashable = self.report.name
        return name

    @property
    def is_quantity(self) -> bool:
        return self.kind in (Kind.NUMBERS, Kind.TIMES)

    def reporting(self, **findings: Any) -> Inferred:
        return replace(self, report=replace(self.report, **findings))

    def noting(self, *notes: str) -> Inferred:
        return self.reporting(notes=(*self.report.notes, *notes))

    def dropped(self, why: str) -> Inferred:
        return replace(self.reporting(notes=(why,)), kind=Kind.SETTLED)


def infer(profile: Profile) -> Inferred:
    tried = sample(profile.cells, _MOST_TRIED)
    for options in _formats(profile):
        trial = read(tried, options)
        good, bad = _texts_apart(tried, trial)
        has_typos = not trial.rows.rank and _are_numbers_with_typos(good, bad)
        if has_typos or _count_filled(trial) >= len(trial.bad_rows):
            numbers = trial if tried is profile.cells else read(profile.cells, options)
            if numbers.flags & UNDERSCORE:  # as in 430548_1007, which Python takes for a number
                return _as_labels(profile if trial.rows.rank else replace(profile, spelling="text"))
            has_words = bool(bad) and not has_typos and not trial.rows.rank
            return _numbers(profile, numbers, has_words)
    return _text(profile, trial)


def _formats(profile: Profile) -> Iterator[RecipeOptions]:
    """The options under which the cells may be numbers, the likeliest first."""
    if any(text.startswith(_NPY) for text in profile.texts):
        yield {"frombuffer": "npy"}
    elif profile.time_unit is not None:
        yield {"time_unit": profile.time_unit}
    elif profile.spelling == "time":
        are_dates = {len(text) for text in profile.texts} == {len("2000-01-01")}
        yield {"time_unit": "D" if are_dates else "us"}
        yield from _stated_time(profile.texts)
    elif days := _compact_dates(profile):
        yield from _stated_time(days)
        yield {}
    elif profile.spelling in ("number", "separated", "text") and (
        marks := number_marks(profile.texts, profile.has_decimal_commas)
    ):
        yield marks
    elif profile.spelling == "separated" and any("^" in text for text in profile.texts):
        yield {"separator": "^"}
    else:
        yield {}


def _stated_time(texts: list[str]) -> Iterator[RecipeOptions]:
    if len(forms := time_formats(texts)) == 1:
        stated = TimeFormat(forms[0])
        yield {"time_unit": stated.unit if stated.has_clock else "D", "time_format": stated.format}


def _compact_dates(profile: Profile) -> list[str]:
    """The cells as text, if it is named like a time and all are like 20240105."""
    if profile.leaf_type != "integer" or not names.is_time(profile.name):
        return []
    cells = (cell for cell in cells_of(sample(profile.cells, _MOST_TRIED)) if not is_blank(cell))
    texts = list(map(str, cells))
    return texts if all(re.fullmatch(r"(?:19|20)\d{6}", text) for text in texts) else []


def _numbers(profile: Profile, numbers: Values, has_words: bool) -> Inferred:
    """`has_words` says that too many cells are no numbers to be typos."""
    name, rank = profile.name, numbers.rows.rank
    if not numbers.present.size and numbers.bad_cell is not None:
        return _unread(profile, "Dropped, as it can't be read.", numbers.bad_cell)
    if "time_unit" in numbers.options:
        kind = Kind.TIMES
    elif rank and numbers.is_whole and names.is_from_tokenizer(name):
        kind = Kind.TOKENS
    elif has_words or _are_codes(profile, numbers):
        kind = Kind.CODES
    elif (rank or names.is_mask(name)) and numbers.is_binary:
        kind = Kind.MASK
    else:
        kind = Kind.NUMBERS
    column = _measured(profile, kind, numbers).reporting(loss=float32_loss(profile, numbers))
    if not numbers.present.size and not rank and profile.time_unit is None:
        return column.dropped("It has no values, and is dropped.")
    return column


def _are_codes(profile: Profile, numbers: Values) -> bool:
    if not numbers.present.size or not numbers.is_whole or "frombuffer" in numbers.options:
        return False
    is_categorical = profile.type.startswith("dictionary<") and not profile.texts
    # Lists of ids are written with bars or carets, and measurements seldom are.
    is_joined = profile.spelling == "separated" and _first_mark("|^", profile.texts) is not None
    is_named = names.is_label(profile.name, numbers.rows.rank > 0)
    return is_named or is_categorical or is_joined or has_leading_zeros(profile.texts)


def _text(profile: Profile, refused: Values) -> Inferred:
    """A column whose cells are mostly no numbers."""
    texts = profile.texts
    if isinstance(profile.cells, SingleValue):
        return _unread(profile, "One value, not a column, is dropped.")
    if "frombuffer" in refused.options:
        return _unread(profile, NPY_NOTE)
    if profile.spelling == "time" and len(forms := time_formats(texts)) > 1:
        options = " or ".join(f"Scalar(time_format={form!r})" for form in forms)
        return _unread(profile, f"Is the day or the month first? It is dropped. Use {options}.")
    if profile.spelling in _NOTES_BY_SPELLING:
        return _unread(profile, _NOTES_BY_SPELLING[profile.spelling])
    if profile.spelling == "bytes" and any("\ufffd" in t or not t.isprintable() for t in texts):
        return _unread(profile, BYTES_NOTE)
    has_lists = profile.spelling in _BRACKETED or _separator(profile) is not None
    if texts and not (has_lists or names.is_label(profile.name) or _are_labels(texts)):
        return _unread(profile, TEXT_NOTE)
    if profile.spelling is not None and (labels := _as_labels(profile)).kind is Kind.LABELS:
        return labels
    return _unread(profile, "Dropped, as it can't be read.", read(profile.cells, {}).bad_cell)


def relabelled(column: Inferred) -> Inferred:
    """The column as labels, whatever it was taken for."""
    found = column.report
    return _as_labels(column.profile).reporting(name=found.name, type=found.type, loss=found.loss)


def _as_labels(profile: Profile) -> Inferred:
    separator = _separator(profile)
    options = {"dtype": None, "vocabulary": _LABEL_HASH, "separator": separator}
    has_lists = separator is not None or profile.spelling in _BRACKETED
    cells = profile.cells
    if profile.spelling in _BRACKETED:  # "NA" is a label, unless it stands for a list
        blanks = [row for row, cell in enumerate(cells_of(cells)) if is_blank(cell)]
        cells = without_cells(cells, blanks)
    labels = read(cells, options, has_lists)
    if labels.rows.rank and not has_lists:  # as Pad would read it
        labels = read(cells, options, as_lists=True)
    if labels.flags & DAMAGE:
        return _unread(profile, "Floats this large may have lost digits as ids, and are dropped.")
    if labels.ambiguous_cell or _count_filled(labels) <= len(labels.bad_rows):
        cell = labels.ambiguous_cell or labels.bad_cell
        return _unread(profile, "It can't be read as labels, and is dropped.", cell)
    return _measured(profile, Kind.LABELS, replace(labels, options={"separator": separator}))


def _measured(profile: Profile, kind: Kind, values: Values) -> Inferred:
    report = ColumnReport(
        name=profile.name,
        type=profile.type,
        spelling=profile.spelling,
        rank=values.rows.rank,
        lengths=values.lengths,
        missing=values.missing,
        padding=values.padding,
        bad_cell=values.bad_cell or values.ambiguous_cell,
    )
    return Inferred(report, kind, profile, values)


def _unread(profile: Profile, why: str, cell: BadCell | None = None) -> Inferred:
    cells = cells_of(profile.cells)
    report = ColumnReport(
        name=profile.name,
        type=profile.type,
        spelling=profile.spelling,
        missing=sum(map(is_blank, cells)) / max(len(cells), 1),
        bad_cell=cell,
        notes=(why,),
    )
    return Inferred(report, profile=profile)


def _count_filled(values: Values) -> int:
    """Rows that are missing or empty can be read in any way, and so say nothing."""
    return int((values.rows.lengths() > 0).sum()) if values.rows.rank else values.present.size


def _texts_apart(cells: Column, values: Values) -> tuple[list[str], list[str]]:
    """Those that were read, and those that were not. Neither, if all were read."""
    good, bad, bad_rows = list[str](), list[str](), set(values.bad_rows)
    if not bad_rows:
        return good, bad
    for row, cell in enumerate(cells_of(cells)):
        if isinstance(cell, TEXT) and not is_blank(cell):
            (bad if row in bad_rows else good).append(as_text(cell).strip())
    return good, bad


def _are_numbers_with_typos(good: list[str], bad: list[str]) -> bool:
    """As opposed to labels of which some look like numbers."""
    if not good or has_leading_zeros(good):
        return False
    widths = set(map(len, good + bad))
    if len(widths) == 1 and widths.pop() > 3:  # codes such as 68fd1e64
        return False
    if len(bad) <= _LEAST_SHARE * len(good):
        return True
    # One or two words, such as "?", may stand for many missing numbers.
    is_varied = len(set(good)) > _FEW_LABELS or any("." in text for text in good)
    return is_varied and len(set(bad)) <= max(2, _LEAST_SHARE * len(set(good)))


def has_leading_zeros(texts: list[str]) -> bool:
    return any(map(_ZERO_FIRST.fullmatch, texts))


def are_amounts(texts: list[str]) -> bool:
    """Such as "$1,200" or "3 kg". A few small ones are as good as labels."""
    distinct = set(texts)
    amounts = [text for text in distinct if _AMOUNT.fullmatch(text)]
    has_thousands = any("," in text for text in amounts)
    return len(amounts) > max(0 if has_thousands else _FEW_LABELS, len(distinct) / 2)


def _are_labels(texts: list[str]) -> bool:
    """Titles, names and sentences have spaces, and seldom recur."""
    if median(map(len, texts)) > _MOST_CHARACTERS:
        return False
    words = [len(text.split()) for text in texts]
    if sum(count > 1 for count in words) <= _LEAST_SHARE * len(texts):
        return True
    most_distinct = 0.8 if median(words) <= 2 else 0.5
    if len(texts) < FEW_ROWS and median(words) <= 2 and not any(t[-1] in ".!?" for t in texts):
        most_distinct = 1
    return median(words) <= _MOST_WORDS and len(set(texts)) <= most_distinct * len(texts)


def _separator(profile: Profile) -> str | None:
    if profile.spelling in _BRACKETED:
        return None
    if profile.spelling == "separated":
        return _first_mark("|^;, ", profile.texts)
    # The commas of "5,000,000+" belong to the number.
    texts = [_THOUSANDS.sub("0", text) for text in profile.texts]
    return next((mark for mark in "|^;\t, " if _separates(mark, texts)), None)


def _first_mark(marks: str, texts: list[str]) -> str | None:
    return next((mark for mark in marks if any(mark in text for text in texts)), None)


def _separates(mark: str, texts: list[str]) -> bool:
    if sum(mark in text.strip(mark) for text in texts) < max(1, _LEAST_SHARE * len(texts)):
        return False
    rows = [text.split(None if mark == " " else mark) for text in set(texts)]
    items = Counter(item.strip() for row in rows for item in row if item.strip())
    if not items or median(len(item.split()) for item in items) > 3:
        return False
    if mark in "|^":  # which are in no prose
        return True
    # "Portland, OR" and "red hat" are one label each, of a fixed number of parts.
    if max(Counter(map(len, rows)).values()) > 0.9 * len(rows):
        return False
    with_digits = sum(count for item, count in items.items() if any(map(str.isdigit, item)))
    if with_digits >= 0.95 * items.total():  # ids
        return True
    if mark == " ":  # the words of prose recur too, but there are many
        return 2 * len(items) <= min(len(rows), 200)
    return items.total() >= 1.5 * len(items) and (mark != "," or len(items) <= 2 * len(rows))

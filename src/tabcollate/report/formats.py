"""Finds the formats in which people write numbers and times."""

from __future__ import annotations

import re
from datetime import datetime
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.codecs.formats import NumberFormat
from tabcollate.report.measure import RecipeOptions

_LEAST_FIT = 0.95  # of the cells; the others are typos
_MOST_ROWS = 1000
# Each is a decimal mark and a mark for thousands.
_MARKS = [(",", ""), (",", "."), (",", " "), (".", ","), (".", " "), (".", "'")]
# What no list looks like: both marks, a mark that parts no items, or a zero that leads a group.
_NO_LIST = re.compile(r"\.\d{3},|,\d{3}\.|['\u2019\u00a0\u202f]|[, ]0\d|\.\d{3}\.")
_DECIMAL_COMMA = r"^[-+]?[0-9][0-9. ]*,([0-9]{1,2}|[0-9]{4,})$"
_ORDERS = ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y"]
_DATES = [
    *(order.replace("/", mark) for order in _ORDERS for mark in "/-"),
    *("%d.%m.%Y", "%d.%m.%y", "%Y.%m.%d", "%Y%m%d", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z"]


def has_decimal_commas(table: pa.Table) -> bool:
    """Whether one of its first cells, such as 2,6, can't have a mark for thousands."""
    texts = (column[:_MOST_ROWS] for column in table.columns if column.type == pa.string())
    return any(pc.any(pc.match_substring_regex(each, _DECIMAL_COMMA)).as_py() for each in texts)


def number_marks(texts: list[str], in_comma_file: bool) -> RecipeOptions | None:
    """None unless they are sure. `in_comma_file` says that the file has decimal commas."""
    marked = [text for text in texts if not text.lstrip("+-").isdigit()]
    if not marked or not (in_comma_file or any(map(_NO_LIST.search, marked))):
        return None
    patterns = {each: f"[-+]?{NumberFormat(*each).pattern()}" for each in _MARKS}
    counts = {
        each: sum(map(bool, map(re.compile(pattern).fullmatch, marked)))
        for each, pattern in patterns.items()
    }
    least = max([*counts.values(), _LEAST_FIT * len(marked)])
    best = [each for each, count in counts.items() if count >= least]
    decimals = {decimal for decimal, _ in best}
    if not best or (len(decimals) > 1 and not in_comma_file):
        return None
    if decimals == {"."} and not any(re.search(r"\d[^\d.]\d", text) for text in marked):
        return None  # plain fractions
    decimal, thousands = best[0]
    options = {"decimal": decimal if decimal != "." else None, "thousands": thousands}
    return {name: mark for name, mark in options.items() if mark}


def time_formats(texts: list[str]) -> list[str]:
    """Those that fit best. There are two if no cell tells the day from the month."""
    distinct = list(dict.fromkeys(texts))
    starts = [" ".join(text.split()[:count]) for text in distinct[:3] for count in (1, 3)]
    dates = [date for date in _DATES if any(_fits(start, date) for start in starts)]
    forms = map("".join, product(dates, _CLOCKS))
    likely = [form for form in forms if any(_fits(text, form) for text in distinct[:3])]
    counts = {form: sum(_fits(text, form) for text in distinct) for form in likely}
    least = max([*counts.values(), _LEAST_FIT * len(distinct)])
    best = [form for form, count in counts.items() if count >= least]
    return best[:1] if "%b" in "".join(best) else best  # May is also its own short name


def _fits(text: str, form: str) -> bool:
    try:
        datetime.strptime(text, form)
    except ValueError:
        return False
    return True

"""Tells labels, separated labels, prose and numbers apart, from a sample of a column's text."""

from __future__ import annotations

import re
from collections import Counter
from statistics import median

FEW_ROWS = 20  # too few to show whether values recur
_MOST_WORDS = 8  # of a label
_MOST_CHARACTERS = 100
_FEW_LABELS = 20
_LEAST_SHARE = 0.05
_ZERO_FIRST = re.compile(r"0\d+(?:-\d+)?")
_WITH_UNIT = re.compile(
    r"[-+]?(?:[$€£¥] ?\d[\d,.]*|\d[\d,.]*(?: ?[%€]| [a-zA-Z]{1,3}))|[-+]?\d{1,3}(?:,\d{3})+\.\d+"
)


def has_leading_zeros(texts: list[str]) -> bool:
    return any(map(_ZERO_FIRST.fullmatch, texts))


def are_amounts(texts: list[str]) -> bool:
    """Such as "$1,200" or "3 kg". A few different ones are as good as labels."""
    distinct = set(texts)
    amounts = [text for text in distinct if _WITH_UNIT.fullmatch(text)]
    has_groups = any("," in text for text in amounts)  # which would be taken for a separator
    return len(amounts) > max(0 if has_groups else _FEW_LABELS, len(distinct) / 2)


def are_numbers_with_typos(good: list[str], bad: list[str]) -> bool:
    """As opposed to labels of which some look like numbers. `bad` may be empty in a sample."""
    if not good or has_leading_zeros(good):
        return False
    widths = set(map(len, good + bad))
    if bad and len(widths) == 1 and widths.pop() > 3:  # codes such as 68fd1e64
        return False
    if len(bad) <= _LEAST_SHARE * len(good):
        return True
    # One or two words, such as "?", may stand for many missing numbers.
    is_varied = len(set(good)) > _FEW_LABELS or any("." in text for text in good)
    return is_varied and len(set(bad)) <= max(2, _LEAST_SHARE * len(set(good)))


def are_labels(texts: list[str]) -> bool:
    """Titles, names and sentences have spaces, and seldom recur."""
    if not texts or median(map(len, texts)) > _MOST_CHARACTERS:
        return False
    words = [len(text.split()) for text in texts]
    if sum(count > 1 for count in words) <= _LEAST_SHARE * len(texts):
        return True
    most_distinct = 0.8 if median(words) <= 2 else 0.5
    if len(texts) < FEW_ROWS and median(words) <= 2 and not any(t[-1] in ".!?" for t in texts):
        most_distinct = 1
    return median(words) <= _MOST_WORDS and len(set(texts)) <= most_distinct * len(texts)


def separator_of(texts: list[str]) -> str | None:
    return next((mark for mark in "|;\t, " if _separates(mark, texts)), None)


def _separates(mark: str, texts: list[str]) -> bool:
    if sum(mark in text for text in texts) < max(1, _LEAST_SHARE * len(texts)):
        return False
    rows = [text.split(None if mark == " " else mark) for text in set(texts)]
    items = Counter(item.strip() for row in rows for item in row if item.strip())
    if not items or median(len(item.split()) for item in items) > 3:
        return False
    if mark == "|":  # which is in no prose
        return True
    # "Portland, OR" and "red hat" are one label each, of a fixed number of parts.
    sizes = Counter(map(len, rows))
    if max(sizes.values()) > 0.9 * len(rows):
        return False
    with_digits = sum(count for item, count in items.items() if any(map(str.isdigit, item)))
    if with_digits >= 0.95 * items.total():  # ids
        return True
    if mark == " ":  # the words of prose recur too, but there are many
        return 2 * len(items) <= min(len(rows), 200)
    return items.total() >= 1.5 * len(items) and (mark != "," or len(items) <= 2 * len(rows))

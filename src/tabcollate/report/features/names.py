"""What a column's name says about its values. Numbers alone don't tell a count from a code."""

from __future__ import annotations

import re
from typing import Any

_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")
_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__|index")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FILLERS = _set("list seq sequence history hist array value values raw str")
_COUNTS = _set("n num nb count total sum mean avg per")
_IDS = _set("id uid uuid guid key hash idx sku asin isbn userid itemid movieid")
_CATEGORIES = _set(
    "zip zipcode postcode postalcode code category categories cat type kind class country region "
    "city state occupation gender sex status brand segment genre tag weekday language currency"
)
# One of these in a row is often a count, but a list of them is of ids.
_THINGS = _set("item product movie song track page token user click ad store shop")
_SEQUENCES = _set("history hist seq sequence session path recent last token")
_TARGETS = _set("label target y class outcome rating click clicked churn churned survived")
_TOKENIZED = _set("input_ids attention_mask token_type_ids position_ids labels")


def _words(name: Any) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(name))]


def _is_among(word: str, words: frozenset[str]) -> bool:
    return word in words or word.removesuffix("s") in words


def _ends_in(name: Any, kinds: frozenset[str]) -> bool:
    """The last word says what it is: `country_code` is a code, and `country_area` is not."""
    words = [word for word in _words(name) if word not in _FILLERS]
    return bool(words) and _is_among(words[-1], kinds) and _COUNTS.isdisjoint(words)


def names_ids(name: Any) -> bool:
    return _ends_in(name, _IDS)


def names_labels(name: Any, has_lists: bool) -> bool:
    if _ends_in(name, _IDS | _CATEGORIES):
        return True
    return has_lists and (_ends_in(name, _THINGS) or _words(name) == ["history"])


def names_a_sequence(name: Any) -> bool:
    return any(_is_among(word, _SEQUENCES) for word in _words(name))


def names_a_target(name: Any) -> bool:
    return str(name).lower() in _TARGETS or _words(name)[-1:] in (["label"], ["target"])


def names_classes(name: Any) -> bool:
    return _words(name)[-1:] == ["label"]


def names_row_numbers(name: Any) -> bool:
    return isinstance(name, str) and _INDEX.fullmatch(name) is not None


def names_a_tokenizers_output(name: Any) -> bool:
    return name in _TOKENIZED

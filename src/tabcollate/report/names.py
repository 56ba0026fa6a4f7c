"""What a column's name says about its values. Numbers alone don't tell a count from a code."""

from __future__ import annotations

import re
from collections.abc import Hashable

_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")
_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__|index")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FILLERS = _set("list seq sequence history hist array value values raw str")
_COUNTS = _set("n num nb count total sum mean avg per")
# `user` is an id and `users` is a count, but a list under either name holds ids.
_ENTITIES = _set(
    "user customer client account member visitor session order item product article movie song "
    "track video store shop seller merchant device campaign patient"
)
_THINGS = _ENTITIES | _set("page token click ad")
_IDS = _set("id uid uuid guid key hash idx sku asin isbn aid cid gid iid pid sid tid vid sk pk fk")
_IDS |= {f"{thing}id" for thing in _THINGS}
_CATEGORIES = _set(
    "zip zipcode postcode postalcode code category categories cat type kind class country region "
    "city state occupation gender sex status brand segment genre tag weekday language currency"
)
_TIMES = _set("time timestamp ts epoch date at")
_SEQUENCES = _set("history hist seq sequence session path recent last token")
_OUTCOMES = _set("label labels target y outcome click clicked churn churned survived")
_TOKENS = ("input_ids", "token_type_ids", "position_ids")


def _words(name: Hashable) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(name))]


def _mentions(words: list[str], known: frozenset[str]) -> bool:
    return any(word in known or word.removesuffix("s") in known for word in words)


def _head(name: Hashable) -> list[str]:
    """The last word says what it is: `country_code` is a code, and `country_area` is not."""
    words = [word for word in _words(name) if word not in _FILLERS]
    return words[-1:] if _COUNTS.isdisjoint(words) else []


def is_id(name: Hashable) -> bool:
    words = _words(name)
    if words[-1:] in (["no"], ["nr"], ["number"]):
        words.pop()
    is_entity = len(words) == 1 and words[0] in _ENTITIES
    return is_entity or words[:1] == ["id"] or _mentions(_head(name), _IDS)


def is_label(name: Hashable, has_lists: bool = False) -> bool:
    if is_id(name) or _mentions(_head(name), _CATEGORIES):
        return True
    return has_lists and (_mentions(_head(name), _THINGS) or _words(name) == ["history"])


def may_be_id(name: Hashable) -> bool:
    return is_id(name) or _mentions(_words(name), _IDS | {"index", "token"})


def is_time(name: Hashable) -> bool:
    return _mentions(_words(name), _TIMES)


def is_mask(name: Hashable) -> bool:
    return _mentions(_words(name), _set("mask"))


def is_sequence(name: Hashable) -> bool:
    return _mentions(_words(name), _SEQUENCES)


def is_target(name: Hashable) -> bool:
    ends_like_one = _words(name)[-1:] in (["label"], ["target"])
    return ends_like_one or is_outcome(name) or str(name).lower() in ("class", "rating")


def is_outcome(name: Hashable) -> bool:
    return str(name).lower() in _OUTCOMES


def is_class(name: Hashable) -> bool:
    return _mentions(_words(name)[-1:], _set("label"))


def is_row_number(name: Hashable) -> bool:
    return isinstance(name, str) and _INDEX.fullmatch(name) is not None


def is_from_tokenizer(name: Hashable) -> bool:
    return str(name).endswith(_TOKENS) or str(name).rpartition(".")[2] == "labels"

"""Reads JSON Lines. Arrow's reader would make floats of large ids, and refuse mixed cells."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, starmap
from typing import Any

from tabcollate.errors import CollateError, quote
from tabcollate.files.request import Request
from tabcollate.files.text import COMMENT_MARKS

_GROWTH = 8  # Python objects take about so many times the bytes of their text
_REMEDY = "JSON Lines has one object on each line."


def read_json_lines(lines: Iterator[str], request: Request) -> Iterator[dict[str, list[Any]]]:
    numbered = enumerate(map(str.strip, lines), 1)
    filled = (each for each in numbered if each[1] and not each[1].startswith(COMMENT_MARKS))
    names: dict[str, None] = {}
    for group in request.groups(filled, lambda each: (1, _GROWTH * len(each[1]))):
        if not group:
            raise CollateError(f"the file is empty. {_REMEDY}")
        records = list(starmap(_record, group))
        names |= dict.fromkeys(chain.from_iterable(records))
        for keys in {tuple(record) for record in records if len(record) < len(names)}:
            request.lacking |= names.keys() - keys
        yield {name: [record.get(name) for record in records] for name in names}


def _record(number: int, text: str) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", None) or str(error).partition(";")[0]
        place = f", character {error.pos}" if isinstance(error, json.JSONDecodeError) else ""
        raise CollateError(
            f"line {number}{place} is not valid JSON ({cause}): {quote(text)}. {_REMEDY}"
        ) from None
    if not isinstance(record, dict):
        raise CollateError(f"line {number} is not an object: {quote(text)}. {_REMEDY}")
    return record

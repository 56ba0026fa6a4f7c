"""Reads JSON Lines. Arrow's reader would make floats of large ids, and refuse mixed cells."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, starmap
from typing import Any

from tabcollate.errors import CollateError, quote
from tabcollate.files.request import Request
from tabcollate.files.text import COMMENT_MARKS

_GROWTH = 8  # Python objects take about so many times the bytes of their text
_SPARSE, _MOST_SPARSE_CELLS = 64, 1 << 25  # as columns, so many cells for each value; and in all
_REMEDY = "JSON Lines has one object on each line."


def read_json_lines(lines: Iterator[str], request: Request) -> Iterator[Any]:
    numbered = enumerate(map(str.strip, lines), 1)
    filled = (each for each in numbered if each[1] and not each[1].startswith(COMMENT_MARKS))
    names: dict[str, None] = {}
    for group in request.groups(filled, lambda each: (1, _GROWTH * len(each[1]))):
        if not group:
            raise CollateError(f"the file is empty. {_REMEDY}")
        records = list(starmap(_record, group))
        counts = Counter(chain.from_iterable(records))
        names |= dict.fromkeys(counts)
        request.lacking.update(name for name in names if counts[name] < len(records))
        cells = len(names) * len(records)
        is_sparse = cells > _SPARSE * (counts.total() + len(records))
        if is_sparse and request.takes_rows:
            yield records
        elif is_sparse and cells > _MOST_SPARSE_CELLS:
            raise CollateError(
                f"{len(records):,} lines have {len(names):,} keys, and share few. "
                "Store such keys as values in a list, or read the lines yourself and pass them."
            )
        else:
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

"""Reads JSON Lines. Arrow's reader would make floats of large ids, and refuse mixed cells."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from tabcollate.errors import CollateError, quote
from tabcollate.report.files.text import COMMENT_MARKS

_REMEDY = "JSON Lines has one object on each line."


def read_json_lines(lines: Iterator[str], rows: int | None) -> dict[str, list[Any]]:
    records: list[dict[str, Any]] = []
    for number, line in enumerate(lines, 1):
        text = line.strip()
        if not text or text.startswith(COMMENT_MARKS):
            continue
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
        records.append(record)
        if len(records) == rows:
            break
    if not records:
        raise CollateError(f"the file is empty. {_REMEDY}")
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}

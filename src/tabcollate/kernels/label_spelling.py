"""The label that text stands for. Trained weights depend on it. cpp/code_table.h follows it."""

from __future__ import annotations

import re

from tabcollate.kernels.iso_times import iso_texts, nanoseconds

WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0+)?")


def may_be_time(text: bytes) -> bool:
    return len(text) > 15 and text[4] == text[7] == ord("-") and text[13] == ord(":")


def as_label(text: bytes) -> bytes:
    """Text that a reader may take for a whole number, a bool or a time is that value's text."""
    if text.lower() in (b"true", b"false"):
        return text.lower()
    if b"." in text and (whole := WHOLE.fullmatch(text.decode("latin-1"))):
        return b"0" if whole[1] == "-0" else whole[1].encode()
    count = nanoseconds(text.decode("latin-1")) if may_be_time(text) else None
    return text if count is None else iso_texts(count)[0].encode()

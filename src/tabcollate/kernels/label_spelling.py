"""The label that text stands for. Trained weights depend on it. cpp/label_spelling.h follows it."""

from __future__ import annotations

import math
import re
import unicodedata

from tabcollate.kernels.cells import as_bytes
from tabcollate.kernels.iso_times import iso_texts, nanoseconds
from tabcollate.kernels.words import NUMBER

_INTEGER = re.compile(r"([+-]?)0*([0-9]+)(?:\.0*)?")
BOOLS = {b"false": b"0", b"true": b"1"}
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0+)?")


def _may_be_time(text: bytes) -> bool:
    return len(text) > 15 and text[4] == text[7] == ord("-") and text[13] == ord(":")


def as_label(text: bytes) -> bytes:
    """Text that a reader may take for a whole number, a bool or a time is that value's text."""
    if text.lower() in BOOLS:
        return text.lower()
    if b"." in text and (whole := _WHOLE.fullmatch(text.decode("latin-1"))):
        return b"0" if whole[1] == "-0" else whole[1].encode()
    count = nanoseconds(text.decode("latin-1")) if _may_be_time(text) else None
    return text if count is None else iso_texts(count)[0].encode()


def normal_form(text: bytes) -> bytes:
    """`as_label`, after trimming and in NFC. White space alone stays, since it may be an item."""
    written = text.decode("utf-8", "surrogateescape")
    return as_label(as_bytes(unicodedata.normalize("NFC", written.strip() or written)))


def spelled_number(label: bytes) -> bytes | None:
    """The label of the number that one in normal form spells: "7" for "007", "1" for "true"."""
    if not NUMBER.fullmatch(text := label.decode("latin-1")):
        return BOOLS.get(label)
    if whole := _INTEGER.fullmatch(text):
        return (whole[2] if whole[1] != "-" or whole[2] == "0" else "-" + whole[2]).encode()
    if not math.isfinite(number := float(text)):
        return None
    return repr(int(number) if abs(number) < 2**63 and number.is_integer() else number).encode()

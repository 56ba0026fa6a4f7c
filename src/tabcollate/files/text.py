"""Turns a file's bytes into lines."""

from __future__ import annotations

import io
from collections.abc import Generator
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError, quote
from tabcollate.files.request import Bar, Request

COMMENT_MARKS = ("#", "//", "```")
# Each further code page takes some Western files for its own; cp1250 takes about one in five.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"),
    *("utf-32-be", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"),
    *("cp932", "euc_jis_2004", "gb18030", "cp949"),
)
# So these are never chosen. A file that one of them fits better is ambiguous.
_RIVALS = ("cp1250", "cp1257", "cp850", "big5hkscs")
_WESTERN_LEAD = 1.75  # how many times better, beside cp1252
MOST_CHARACTERS, MOST_LINES = 1 << 25, 1 << 20  # of one row
_BLOCK = 1 << 16
_GIVE = "Give the right one with --encoding, or encoding= in Python."


def guess_encoding(data: bytes, request: Request) -> str:
    name, confidence = _likeliest(data, _ENCODINGS)
    if name in ("ascii", "utf-8", "utf-8-sig"):
        return "utf-8"
    rival, its_confidence = _likeliest(data, _ENCODINGS + _RIVALS)
    is_beaten = its_confidence > confidence * (_WESTERN_LEAD if name == "cp1252" else 1)
    if is_beaten and data.decode(rival, "replace") != data.decode(name, "replace"):
        request.ambiguous(f"It is not UTF-8, and may be {name} or {rival}. {_GIVE}", encoding=name)
    else:
        request.notes.append(f"Decoded as {name}, which is a guess. Do letters look wrong? {_GIVE}")
    return name


def _likeliest(data: bytes, names: tuple[str, ...]) -> tuple[str, float]:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=names, compat_names=False
    )
    return found["encoding"] or "utf-8", found["confidence"]  # None also if "BMI" starts the file


def too_long(row: str, remedy: str) -> CollateError:
    return CollateError(
        f"{row} is longer than {MOST_CHARACTERS:,} characters or {MOST_LINES:,} lines. {remedy}"
    )


def lines_of(path: str, codec: str | None, encoding: str, bar: Bar) -> Generator[str, None, None]:
    """With their ends. `bar` counts the file's bytes."""
    done, count = bar.n, 0
    try:
        with open(path, "rb") as raw:
            stream: Any = pa.CompressedInputStream(raw, codec) if codec else raw
            with io.TextIOWrapper(stream, encoding, newline="") as text:
                while part := text.read(_BLOCK) + text.readline(MOST_CHARACTERS + 1):
                    block = io.StringIO(part, newline="").readlines()
                    count += len(block)
                    if len(block[-1]) > MOST_CHARACTERS:
                        raise too_long(f"line {count}", "Store such rows as Parquet.")
                    bar.update(done + raw.tell() - bar.n)
                    # A byte-order mark starts a file, and each part of files that were joined.
                    yield from [line.removeprefix("\ufeff") for line in block]
    except LookupError:
        raise CollateError(f"there is no encoding {quote(encoding)}. {_GIVE}") from None
    except UnicodeError:
        raise CollateError(
            f"it is not text, or not in the encoding {encoding}. {_GIVE} Or save it as UTF-8."
        ) from None

"""Turns a file's bytes into lines."""

from __future__ import annotations

import io
from collections.abc import Generator
from typing import Any

import pyarrow as pa

from tabcollate.errors import CollateError, quote

COMMENT_MARKS = ("#", "//", "```")
# Each further code page takes some Western files for its own; cp1250 takes about one in five.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"),
    *("utf-32-be", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"),
    *("cp932", "euc_jis_2004", "gb18030", "cp949"),
)
_GIVE = "Give the right one with --encoding, or encoding= in Python."


def detect(data: bytes, notes: list[str]) -> str:
    import chardet

    name = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]
    if name in (None, "ascii", "utf-8", "utf-8-sig"):  # None also if, say, "BMI" starts the file
        return "utf-8"
    notes.append(f"Decoded as {name}, which is a guess. Do letters look wrong? {_GIVE}")
    return str(name)


def lines_of(path: str, codec: str | None, encoding: str, bar: Any) -> Generator[str, None, None]:
    """With their ends. `bar` counts the file's bytes."""
    done = bar.n
    try:
        with open(path, "rb") as raw:
            stream: Any = pa.CompressedInputStream(raw, codec) if codec else raw
            with io.TextIOWrapper(stream, encoding, newline="") as text:
                while block := text.readlines(1 << 16):
                    bar.update(done + raw.tell() - bar.n)
                    # A byte-order mark starts a file, and each part of files that were joined.
                    yield from [line.removeprefix("\ufeff") for line in block]
    except LookupError:
        raise CollateError(f"there is no encoding {quote(encoding)}. {_GIVE}") from None
    except UnicodeError:
        raise CollateError(
            f"it is not text, or not in the encoding {encoding}. {_GIVE} Or save it as UTF-8."
        ) from None

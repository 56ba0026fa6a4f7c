"""Turns a file's bytes into lines."""

from __future__ import annotations

import codecs
import contextlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa

from tabcollate.errors import CollateError, quote
from tabcollate.report.files.progress import progress_bar

COMMENT_MARKS = ("#", "//", "```")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_START = 1 << 16
_WESTERN = "cp1252"
_GIVE = "Give the right one with --encoding, or encoding= in Python."


class TextFile:
    def __init__(self, path: Path, encoding: str | None, progress: bool) -> None:
        self._path, self._encoding, self._progress = path, encoding, progress
        self._codec = _CODECS.get(path.suffix.lower())
        self.suffix = (Path(path.stem) if self._codec else path).suffix.lower()
        with self._open() as (_, stream):
            self.start: bytes = stream.read(_START)

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        with self._path.open("rb") as raw:
            yield raw, pa.CompressedInputStream(raw, self._codec) if self._codec else raw

    def read(self, parse: Callable[[Iterator[str]], Any], notes: list[str]) -> Any:
        """Gives `parse` the lines, with their ends. It starts over if they aren't UTF-8."""
        encoding = self._encoding
        if encoding is None:
            try:
                if not _is_wide(self.start):
                    return self._parse(parse, "utf-8")
                encoding = _guess(self.start)
            except UnicodeDecodeError as error:
                encoding = _guess(error.object)
            sure = encoding.startswith("utf")
            notes[:] = [f"Decoded as {encoding}{'' if sure else ', which is a guess'}."]
        try:
            return self._parse(parse, encoding)
        except LookupError:
            raise CollateError(f"there is no encoding {quote(encoding)}. {_GIVE}") from None
        except UnicodeError:
            raise CollateError(f"the text is not in the encoding {encoding}. {_GIVE}") from None

    def _parse(self, parse: Callable[[Iterator[str]], Any], encoding: str) -> Any:
        size = self._path.stat().st_size
        with (
            self._open() as (raw, stream),
            io.TextIOWrapper(stream, encoding, newline="") as text,
            progress_bar(size, "B", self._progress) as bar,
        ):

            def lines() -> Iterator[str]:
                while block := text.readlines(_START):
                    bar.update(raw.tell() - bar.n)
                    # A byte-order mark starts a file, and each part of files that were joined.
                    yield from (line.removeprefix("\ufeff") for line in block)

            return parse(lines())


def _is_wide(sample: bytes) -> bool:
    """UTF-16 is full of NULs, and may still be valid UTF-8."""
    return sample.count(0) > len(sample) / 8


def _guess(sample: bytes) -> str:
    if 0 not in sample and b"\n" in sample[:-1]:  # don't cut a character in two
        sample = sample[: sample.rindex(b"\n") + 1]
    matches = charset_normalizer.from_bytes(sample, cp_exclusion=["utf_8", "ascii"])
    best = matches.best()
    if best is None or "\0" in str(best):
        raise CollateError(f"this is not text in any known encoding, nor Parquet. {_GIVE}")
    # A few accents fit many code pages equally well, and this one is by far the commonest.
    for match in matches:
        if _WESTERN in match.could_be_from_charset and match.chaos <= best.chaos:
            return _WESTERN
    return codecs.lookup(best.encoding).name

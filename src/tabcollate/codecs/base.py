"""The settings that all codecs share."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from tabcollate.codecs.formats import Format
from tabcollate.codecs.missing import Missing
from tabcollate.core.dtypes import DType
from tabcollate.core.ragged import MAX_PADDING_BYTES


@dataclass(frozen=True)
class Decoding:
    dtype: DType
    max_bytes: int = MAX_PADDING_BYTES
    parse_lists: bool = True  # else text must be a plain number
    expects_lists: bool = False  # the recipe says that rows are lists, which settles ambiguities
    most_faults: int = 1  # a codec may stop looking once it has found so many
    separator: str | None = None  # how a cell's text splits into items, with nothing guessed
    format: Format | None = None  # in which text is written, if not as Python and ISO 8601 do
    is_fitted: bool = False  # so any times that were expected have a time_unit
    missing: Missing | None = None

    def settings(self) -> dict[str, Any]:
        """To make another kind of codec with."""
        return {each.name: getattr(self, each.name) for each in fields(Decoding)}

    @property
    def splits_numbers(self) -> bool:
        """Whether a cell that a reader took for one number may hold the separator."""
        return self.separator in ("", ".", "-")

"""What a collator tells every recipe."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from tabcollate.dtypes import FLOAT32, Target
from tabcollate.errors import CollateError, quote
from tabcollate.read.reader import MAX_PADDING_BYTES, Reader

Lossy: TypeAlias = Literal["warn", "raise", "allow"]


@dataclass(frozen=True, slots=True)
class Options:
    target: Target = FLOAT32
    reshape: bool = True
    parse_lists: bool = True
    lossy: Lossy = "warn"
    max_padding_bytes: int = MAX_PADDING_BYTES
    # The (column, flag) pairs that were warned about. None warns on every call.
    warned: dict[tuple[Any, int], object] | None = field(default=None, compare=False)
    reader: Reader = field(init=False, compare=False)  # of columns without a recipe

    def __post_init__(self) -> None:
        reader = Reader(self.target, self.max_padding_bytes, self.parse_lists)
        object.__setattr__(self, "reader", reader)
        if self.lossy not in ("warn", "raise", "allow"):
            raise CollateError(
                f"lossy must be 'warn', 'raise' or 'allow', not {quote(self.lossy)}."
            )
        limit: Any = self.max_padding_bytes
        if isinstance(limit, bool) or not hasattr(limit, "real") or not limit >= 0:
            raise CollateError(f"max_padding_bytes must be a number from 0 up, not {quote(limit)}.")

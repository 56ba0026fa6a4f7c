"""The codec of recipes that need only the shapes of rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.codecs.own_codes import table_of
from tabcollate.codecs.own_codes_codec import LabelCodec
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError
from tabcollate.sources.levels import Leaves


@dataclass(frozen=True)
class ShapeCodec(Codec):
    """For recipes that need only the rows' shapes, whose values may be numbers or labels."""

    parses_ahead: ClassVar[bool] = False

    def decode(self, leaves: Leaves, depth: int) -> Decoded:
        labels = LabelCodec(
            self.dtype, self.max_bytes, self.parse_lists, True, table=table_of(()), unknown=0
        )
        try:
            rows = super().decode(leaves, depth)
        except CollateError:
            rows = labels.decode(leaves, depth)
        if isinstance(rows, Ragged) and rows.faults:
            as_labels = labels.decode(leaves, depth)
            rows = rows if getattr(as_labels, "faults", None) else as_labels
        return replace(rows, flags=None) if isinstance(rows, Ragged) else rows

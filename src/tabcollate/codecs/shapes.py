"""The codec of recipes that need only the shapes of rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tabcollate.codecs.label_table import NO_LABELS, LabelTable
from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.codecs.vocabulary_codec import TableCodec
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError
from tabcollate.sources.kinds import is_missing
from tabcollate.sources.levels import Leaves

_NO_TABLE = LabelTable(NO_LABELS)


class _AnyLabels(TableCodec):
    def objects(self, items: pa.Array | list[Any]) -> Ragged:
        given = items if isinstance(items, list) else items.to_pylist()
        return self.numbers(np.zeros(len(given)), np.array(list(map(is_missing, given)), bool))


@dataclass(frozen=True)
class ShapeCodec(Codec):
    """For recipes that need only the rows' shapes, whose values may be numbers or labels."""

    parses_ahead: ClassVar[bool] = False

    def decode(self, leaves: Leaves, depth: int) -> Decoded:
        labels = _AnyLabels(self.dtype, self.max_bytes, self.parse_lists, True, labels=_NO_TABLE)
        try:
            rows = super().decode(leaves, depth)
        except CollateError:
            rows = labels.decode(leaves, depth)
        if isinstance(rows, Ragged) and rows.faults:
            as_labels = labels.decode(leaves, depth)
            rows = rows if getattr(as_labels, "faults", None) else as_labels
        return replace(rows, flags=None) if isinstance(rows, Ragged) else rows

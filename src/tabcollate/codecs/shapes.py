"""The codec of recipes that need only the shapes of rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tabcollate.codecs.label_codec import LabelCodec
from tabcollate.codecs.label_table import NO_LABELS, LabelTable
from tabcollate.codecs.numbers import Codec, Decoded
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError
from tabcollate.sources.kinds import is_missing
from tabcollate.sources.levels import Leaves

_NO_TABLE = LabelTable(NO_LABELS)


class _AnyLabels(LabelCodec):
    """Any object will do, since only whether it is missing counts."""

    def objects(self, items: pa.Array | list[Any]) -> Ragged:
        given = items if isinstance(items, list) else items.to_pylist()
        return self.numbers(np.zeros(len(given)), np.array(list(map(is_missing, given)), bool))


@dataclass(frozen=True)
class ShapeCodec(Codec):
    """For recipes that need only the rows' shapes, whose values may be numbers or labels."""

    parses_ahead: ClassVar[bool] = False

    def decode(self, leaves: Leaves, depth: int) -> Decoded:
        try:
            rows = super().decode(leaves, depth)
        except CollateError:
            rows = self._as_labels(leaves, depth)
        if _has_faults(rows) and not _has_faults(labels := self._as_labels(leaves, depth)):
            rows = labels
        return replace(rows, flags=None) if isinstance(rows, Ragged) else rows

    def _as_labels(self, leaves: Leaves, depth: int) -> Decoded:
        settings = self.dtype, self.max_bytes, self.parse_lists
        codec = _AnyLabels(*settings, expects_lists=True, labels=_NO_TABLE, is_listed=True)
        return codec.decode(leaves, depth)


def _has_faults(decoded: Decoded) -> bool:
    return isinstance(decoded, Ragged) and bool(decoded.faults)

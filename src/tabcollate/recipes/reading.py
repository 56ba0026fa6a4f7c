"""What a recipe asks of the ops that come before its layout."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TypeAlias

from tabcollate.codecs.numbers import Codec
from tabcollate.core.dtypes import DType
from tabcollate.kernels.contract import INEXACT, LIST_OR_NUMBER, MISSING, Array
from tabcollate.steps.base import NativeStep
from tabcollate.steps.transform import Step

PerAxis: TypeAlias = tuple[int | None, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Reading:
    """In the order of the ops."""

    codec: Codec
    axes: int = 0  # rows have at least so many, each with offsets
    ndim: int | None = None  # rows have exactly so many
    take: slice | None = None
    limits: PerAxis = ()
    keep_last: bool = False
    inner: PerAxis = field(default=(), kw_only=True)  # the sizes of the axes after the first
    as_scalars: bool = False  # what is left of each row is one item or none
    steps: tuple[Step, ...] = ()
    to_learn: NativeStep | None = None  # the step after those, if it has no statistics yet
    cast_to: DType | None = None  # if there is a transform, for which the codec gives float64
    fill: Array | None = None
    side_by_side: bool = False  # its sources make one matrix, and a struct gives its fields
    shapes_only: bool = False
    needs_fit: bool = False
    is_mask: bool = False  # floats, so that a fraction shows, of which none may be missing
    is_class: bool = False  # of a closed vocabulary, so no dtype may be missing
    rounds: bool = False  # large integers are quantities, which may be rounded like any float
    lists: frozenset[Hashable] = frozenset()  # the sources that are known to hold lists
    # The limits and `keep_last` of a cut that may come before decoding, and so before `take`.
    early_cut: tuple[PerAxis, bool] = field(init=False)
    # The engine's programs for one column that is read in this way.
    programs: dict[str, object] = field(init=False, default_factory=dict)

    @property
    def dtype(self) -> DType:
        """That of the values in the end."""
        return self.cast_to or self.codec.dtype

    def __post_init__(self) -> None:
        cut = (self.limits, self.keep_last) if self.take is None else self._before(self.take)
        object.__setattr__(self, "early_cut", cut)

    def settled(self, name: Hashable, rank: int) -> int:
        """The flags that the recipe has an answer for, in this source's rows of this rank."""
        flags = 0 if self.fill is None else MISSING
        if self.rounds:
            flags |= INEXACT
        if max(self.axes, self.ndim or 0, name in self.lists) >= max(rank, 1):
            flags |= LIST_OR_NUMBER
        return flags

    def _before(self, take: slice) -> tuple[PerAxis, bool]:
        start, stop, limit = take.start or 0, take.stop, self.limits[0] if self.limits else None
        if take.step not in (None, 1):
            return (), False
        if start < 0:
            return ((-start,), True) if stop is None or stop < 0 else ((), False)
        if stop is not None and stop >= 0:
            return (stop,), False
        if limit is not None and (not start or not self.keep_last):
            return (start + limit - (stop or 0),), self.keep_last
        return (), False

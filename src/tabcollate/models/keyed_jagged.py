"""The parts of torchrec's `KeyedJaggedTensor`."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from tabcollate import extend
from tabcollate.core.dtypes import DType
from tabcollate.core.policy import Options
from tabcollate.errors import CollateError
from tabcollate.recipes.base import NativeLayout
from tabcollate.recipes.custom import marked_unless_rows


@dataclass(frozen=True, kw_only=True, repr=False)
class KeyedJagged(extend.SequenceRecipe):
    """Gives int64 `<key>` and `<key>_lengths`, feature by feature, as torchrec takes them.

    `lengths[k * N + n]` is that of feature `k` in row `n`. A missing cell has length 0.

    It gives the parts, since a `KeyedJaggedTensor` itself stops Ray moving a batch. Features that a
    mapping of vocabularies leaves out hold ids already. `dtype` may be int32.

    Args:
        names: The columns or fields, of ids or lists of ids. `vocabulary` may map each to its own.

    Examples:
        >>> LiteralEvalFloat32Collate(columns={"x": KeyedJagged(["a", "b"])})(
        ...     {"a": [[1, 2], [3]], "b": [None, 4]}
        ... )
        {'x': tensor([1, 2, 3, 4]), 'x_lengths': tensor([2, 1, 0, 1])}
    """

    names: Sequence[Hashable] = field(kw_only=False)
    dtype: torch.dtype | str | None = torch.int64
    ndim: int | None = 1

    code_outputs = ("",)

    def __post_init__(self) -> None:
        given: object = self.names
        is_ordered = not isinstance(given, str | bytes | set | frozenset)
        names = tuple(given) if is_ordered and isinstance(given, Iterable) else ()
        are_names = all(isinstance(name, Hashable) for name in names)
        if not names or not are_names or len(set(names)) < len(names):
            raise CollateError("KeyedJagged needs a list of distinct column names.")
        if self.ndim != 1:
            raise CollateError("KeyedJagged takes flat lists. Leave ndim= out.")
        if self.source is not None:
            raise CollateError("a KeyedJagged names its own sources. Leave source= out.")
        object.__setattr__(self, "names", names)
        super().__post_init__()
        if self.dtype not in (torch.int64, torch.int32):
            raise CollateError("torchrec takes ids as int64 or int32. Leave dtype= out.")

    def sources(self) -> tuple[Hashable, ...]:
        return tuple(self.names)

    def layout(self, *columns: extend.Ragged) -> dict[str | extend.Key, torch.Tensor]:
        values = np.concatenate([rows.values for rows in columns])
        lengths = np.concatenate([rows.lengths() for rows in columns])
        return {"": torch.from_numpy(values), "lengths": torch.from_numpy(lengths)}

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout:
        return NativeLayout(("keyed",), ("", "lengths"), dtype, marked_unless_rows)

"""Sets of codes as rows of zeros and ones."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
import torch

from tabcollate import extend
from tabcollate.core.dtypes import DType, dtype_of
from tabcollate.core.policy import Options
from tabcollate.errors import CollateError
from tabcollate.recipes.base import NativeLayout
from tabcollate.recipes.layouts import padding_limit


@dataclass(frozen=True, kw_only=True, repr=False)
class MultiHot(extend.SequenceRecipe):
    """Gives `(N, size)`, with 1 at each code of the row. A scalar gives one-hot.

    An empty or missing row is all 0.

    A code outside `size` is an error. A `Vocabulary` or `Hash` has columns for its reserved codes
    too.

    Args:
        size: The number of codes. A vocabulary gives it, and so does `Bucketize`.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=MultiHot(3))({"x": ["[0, 2]", "1"]})["x"].tolist()
        [[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """

    size: int | None = field(default=None, kw_only=False)
    ndim: int | None = 1

    reads_as = torch.int64

    def __post_init__(self) -> None:
        if self.size is not None and (
            isinstance(self.size, bool) or not isinstance(self.size, Integral) or self.size < 1
        ):
            raise CollateError(f"size must be an integer from 1 up, not {self.size!r}.")
        if self.ndim != 1:
            raise CollateError("MultiHot takes flat lists. Leave ndim= out.")
        super().__post_init__()
        if self.size is None and self.vocabulary is None and self.categories() is None:
            raise CollateError("MultiHot needs the number of codes. Give size= or vocabulary=.")

    def layout(self, *columns: extend.Ragged) -> torch.Tensor:
        (rows,), needed = columns, self.categories() or 0
        if (size := int(self.size or needed)) < needed:
            raise CollateError(
                f"the vocabulary has {needed:,} codes, more than size. Leave size= out."
            )
        itemsize = self.dtype.itemsize if isinstance(self.dtype, torch.dtype) else 4
        if len(rows) * size * itemsize > rows.max_padding_bytes:
            raise CollateError(
                f"{len(rows):,} rows of {size:,} codes would take more than max_padding_bytes "
                f"({rows.max_padding_bytes:,}). Use Chain() with an EmbeddingBag."
            )
        owners, codes = extend.batch_index(rows).numpy(), rows.values
        if (is_outside := (codes < 0) | (codes >= size)).any():
            place = is_outside.argmax()
            remedy = "Fix it, or raise size=." if codes[place] > 0 else "Fix it."
            problem = f"the code {codes[place]} is not from 0 to {size - 1}. {remedy}"
            raise CollateError(problem, row=int(owners[place]))
        hot = np.zeros((len(rows), size), np.uint8)
        hot[owners, codes] = 1
        return torch.from_numpy(hot)

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout | None:
        needed = self.categories() or 0
        if not needed <= (size := int(self.size or needed)) or not 0 < size < 2**62:
            return None
        made = dtype_of(self.dtype or options.dtype.torch)
        one = made.scalar(1, "dtype").tobytes()
        instruction = "multi_hot", made.format, one, size, padding_limit(options)
        return NativeLayout(instruction, ("",), made)

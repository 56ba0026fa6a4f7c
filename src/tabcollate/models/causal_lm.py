"""The batches that Hugging Face's causal language models take."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from tabcollate import extend
from tabcollate.errors import CollateError

_IGNORED = -100  # the label that counts for no loss


@dataclass(frozen=True, kw_only=True, repr=False)
class CausalLM(extend.SequenceRecipe):
    """Gives `input_ids`, `attention_mask` and `labels`, each int64 `(N, L)`, whatever its key.

    Args:
        packed: Joins the rows into one, and gives `position_ids`, `cu_seq_lens_q` and `_k`, and
            `max_length_q` and `_k` in place of the mask. Call the model with `use_cache=False`,
            or rows attend to each other.
        pad_id: What `input_ids` is padded with.
        loss_mask: A column with a 0 or 1 for each token. Where it is 0, the label is -100.
        multiple: Rounds the padded length up.
        side: Whether the padding goes on the "right" or the "left".

    Examples:
        >>> LiteralEvalFloat32Collate(rest=CausalLM())({"x": [[5, 6], [7]]})["labels"].tolist()
        [[5, 6], [7, -100]]
    """

    packed: bool = field(default=False, kw_only=False)
    pad_id: int = field(default=0, kw_only=False)
    loss_mask: Hashable = field(default=None, kw_only=False)
    multiple: int | None = None
    side: Literal["right", "left"] = "right"
    dtype: torch.dtype | str | None = torch.int64
    ndim: int | None = 1

    code_outputs = (extend.Key("input_ids"), extend.Key("labels"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dtype != torch.int64 or self.ndim != 1:
            raise CollateError("CausalLM takes flat lists of int64. Leave dtype= and ndim= out.")
        if self.time_unit is not None:
            raise CollateError("CausalLM takes token ids, not times. Leave time_unit= out.")
        if not isinstance(self.packed, bool | np.bool_):
            raise CollateError(f"packed must be True or False, not {self.packed!r}.")
        if self.packed and (self.multiple is not None or self.side != "right"):
            raise CollateError("a packed batch has no padding. Leave multiple= and side= out.")
        is_integer = isinstance(self.pad_id, Integral) and not isinstance(self.pad_id, bool)
        if not is_integer or not 0 <= self.pad_id < 2**63:
            raise CollateError(
                f"pad_id must be an integer from 0 up, not {self.pad_id!r}. Give any token's id."
            )
        if not isinstance(self.loss_mask, Hashable) or isinstance(self.loss_mask, bool):
            raise CollateError("loss_mask must be the name of a column.")
        # Padding no rows checks `multiple` and `side`.
        self._padded(extend.Ragged(np.zeros(0, np.int64), (np.zeros(1, np.int64),)), 0)

    def aligned(self) -> tuple[Hashable, ...]:
        return () if self.loss_mask is None else (self.loss_mask,)

    def layout(self, *columns: extend.Ragged) -> dict[str | extend.Key, torch.Tensor]:
        tokens, *masks = columns
        labels = self._masked(tokens, masks[0]) if masks else tokens.values.copy()
        if self.packed:
            outputs = _packed(tokens, labels)
        else:
            outputs = {
                "input_ids": self._padded(tokens, int(self.pad_id)),
                "attention_mask": self._padded(tokens.with_values(np.ones_like(labels)), 0),
                "labels": self._padded(tokens.with_values(labels), _IGNORED),
            }
        return {extend.Key(name): tensor for name, tensor in outputs.items()}

    def _masked(self, tokens: extend.Ragged, mask: extend.Ragged) -> NDArray[np.int64]:
        # A column of labels, with -100 for no loss, would otherwise count every token.
        if mask.values.min(initial=0) < 0 or mask.values.max(initial=0) > 1:
            place = np.flatnonzero((mask.values < 0) | (mask.values > 1))[0]
            raise CollateError(
                f"a loss mask has only 0 and 1, but this one has {mask.values[place]}. "
                "Put 1 at each token to learn, and 0 at the others.",
                column=self.loss_mask,
                row=int(extend.batch_index(mask)[place]),
            )
        return np.where(mask.values, tokens.values, _IGNORED)

    def _padded(self, rows: extend.Ragged, value: int) -> torch.Tensor:
        return extend.pad(rows, value, multiple=self.multiple, side=self.side)


def _packed(tokens: extend.Ragged, labels: NDArray[np.int64]) -> dict[str, torch.Tensor]:
    if len(labels) >= 2**31:
        raise CollateError("so many tokens don't fit the int32 offsets. Use smaller batches.")
    lengths = tokens.lengths()
    bounds = np.zeros(np.count_nonzero(lengths) + 1, np.int32)
    bounds[1:] = tokens.offsets[0][1:][lengths > 0]  # empty rows are left out
    labels[bounds[:-1]] = _IGNORED
    longest = np.array(lengths.max(initial=0), np.int64)
    # For rows as long as these, copying from one range is quicker than `extend.positions`.
    places = np.arange(int(longest), dtype=np.int64)
    positions = np.concatenate([places[:length] for length in [0, *lengths.tolist()]])
    arrays = {
        "input_ids": tokens.values[None],
        "labels": labels[None],
        "position_ids": positions[None],
        "cu_seq_lens_q": bounds,
        "cu_seq_lens_k": bounds.copy(),
        "max_length_q": longest,
        "max_length_k": longest.copy(),
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}

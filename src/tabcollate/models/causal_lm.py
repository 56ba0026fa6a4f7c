"""The batches that Hugging Face's causal language models take."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from tabcollate import extend
from tabcollate.core.dtypes import DType
from tabcollate.core.policy import Options
from tabcollate.errors import CollateError, first_of, refuse_rows
from tabcollate.recipes.base import NativeLayout
from tabcollate.recipes.custom import marked_unless_rows
from tabcollate.recipes.layouts import padding_limit

Ids: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
_IGNORED = -100  # the label that counts for no loss
_PADDED = "input_ids", "attention_mask", "labels"
_PACKED = (
    *("input_ids", "labels", "position_ids", "seq_idx", "cu_seq_lens_q", "cu_seq_lens_k"),
    *("max_length_q", "max_length_k", "use_cache"),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class CausalLM(extend.SequenceRecipe):
    """Gives `input_ids`, `attention_mask` and `labels`, each int64 `(N, L)`, whatever its key.

    It uses the data's own `labels`, `attention_mask`, `completion_mask` and `assistant_masks`,
    unless they are routed to `Drop()` by name. A batch without a label has a NaN loss, so a row
    whose cut leaves no label is a bad row, and so are the rows of a batch in which none has one.

    Labels are not shifted. A token is learnt only if all masks allow it. Where `attention_mask` is
    0 the token is padding: neither it nor the next token is learnt, it counts towards `max_length`,
    and packing takes it out. If the tokens are a field such as `chat.input_ids`, `chat.labels` and
    the like are used too. The data's `labels` are refused beside `vocabulary` or `transform`.
    Labels or a mask of another length than the tokens make a bad row, as does a mask with any value
    but 0 and 1.

    Packed, T tokens in S rows that are not empty give int64 `input_ids`, `labels` and
    `position_ids` of `(1, T)`, int32 `seq_idx` of `(1, T)`, and int32 `cu_seq_lens_q` and `_k` of
    `(S + 1,)`. `max_length_q`, `max_length_k` and `use_cache` are 0-D tensors, since an int stops
    Ray moving the batch. `use_cache` is false, since with its cache on a model takes the batch for
    one sequence. Empty rows are left out, though not from other columns. With packing or left
    padding, each row's first label is -100.

    Args:
        packed: Joins the rows into one. In place of the mask it gives `position_ids`, `seq_idx`,
            `cu_seq_lens_q` and `_k`, `max_length_q` and `_k`, and `use_cache`, which keep the rows
            apart in most models. The manual names those that can't be packed.
        pad_id: What `input_ids` is padded with.
        loss_mask: A column with a 0 or 1 for each token. Where it is 0, the label is -100.
        multiple: Rounds the padded length up.
        side: Whether the padding goes on the "right" or the "left", which adds `position_ids`.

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
    companions = ("labels", "attention_mask", "completion_mask", "assistant_masks")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dtype != torch.int64 or self.ndim != 1:
            raise CollateError("CausalLM takes flat lists of int64. Leave dtype= and ndim= out.")
        for name in ("time_unit", "time_format"):
            if getattr(self, name) is not None:
                raise CollateError(f"CausalLM takes token ids, not times. Leave {name}= out.")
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
        given = () if self.loss_mask is None else (self.loss_mask,)
        return tuple(dict.fromkeys([*given, *self.present]))

    def masks(self) -> tuple[Hashable, ...]:
        return tuple(name for name in self.aligned() if not self._is(name, "labels"))

    def layout(self, *columns: extend.Ragged) -> dict[str | extend.Key, torch.Tensor]:
        tokens = columns[0]
        labels, is_real = self._labelled(*columns)
        self._refuse_unlabelled(tokens, labels)
        if self.packed:
            outputs = _packed(*_without_padding(tokens, labels, is_real))
        else:
            outputs = self._side_by_side(tokens, labels, is_real)
        return {extend.Key(name): tensor for name, tensor in outputs.items()}

    def native_layout(
        self, names: Sequence[Hashable], dtype: DType, options: Options
    ) -> NativeLayout | None:
        if self.side == "left" or self.aligned() != self.masks():
            return None
        sizes = int(self.pad_id), self.multiple or 1, self._cut_length(), padding_limit(options)
        keys = tuple(map(extend.Key, _PACKED if self.packed else _PADDED))
        return NativeLayout(("tokens", bool(self.packed), *sizes), keys, dtype, marked_unless_rows)

    def _cut_length(self) -> int:
        limit = self.max_length[0] if isinstance(self.max_length, tuple) else self.max_length
        return len(range(2**62)[self.take or slice(None)][:limit])

    def _is(self, name: Hashable, kind: str) -> bool:
        """Whether the column is the data's own of this kind. It may be a field of a struct."""
        if name not in self.present or (kind == "labels" and name == self.loss_mask):
            return False
        return str(name).rpartition(".")[2] == kind

    def _labelled(self, tokens: extend.Ragged, *aligned: extend.Ragged) -> tuple[Ids, Flags | None]:
        """The labels and, if the data has padding of its own, which tokens are not that."""
        labels, ignored, is_real = tokens.values, list[Flags](), None
        for name, column in zip(self.aligned(), aligned, strict=True):
            if self._is(name, "labels"):
                labels = self._checked_labels(name, column)
                ignored.append(labels == _IGNORED)
                continue
            ignored.append(is_zero := _zeros_of_mask(name, column))
            if self._is(name, "attention_mask") and is_zero.any():
                is_real = ~is_zero if is_real is None else is_real & ~is_zero
                ignored.append(_follows(is_zero, tokens))  # it would be guessed from padding
        labels = labels.copy()
        for where in ignored:
            np.putmask(labels, where, _IGNORED)
        return labels, is_real

    def _checked_labels(self, name: Hashable, labels: extend.Ragged) -> Ids:
        if self.vocabulary is not None or self.transform:
            raise CollateError(
                "vocabulary= and transform= change the tokens, but not these labels. Route this "
                "column to Drop() by name, and say with loss_mask= which tokens to learn.",
                column=name,
            )
        _refuse_values(
            name,
            labels,
            (labels.values < 0) & (labels.values != _IGNORED),
            "a label is a token id or -100, but this row has {}. Put -100 where there is no loss.",
        )
        return labels.values

    def _refuse_unlabelled(self, tokens: extend.Ragged, labels: Ids) -> None:
        """Rows without a label do no harm beside others, unless the cut took their answer."""
        has_label, lengths = _has_label(tokens, labels), tokens.lengths()
        is_unlabelled, size = (lengths > 0) & ~has_label, self._cut_length()
        other = "last" if self.keep == "first" else "first"
        refuse_rows(
            np.flatnonzero(is_unlabelled & (lengths == size)),
            f"the cut to {size} tokens leaves no label to learn. Keep more with max_length= or "
            f"take=, keep the other end with keep={other!r}, or use errors='skip'.",
        )
        if not has_label.any():
            refuse_rows(
                np.flatnonzero(is_unlabelled),
                "no row of this batch has a label after its first token, so its loss would be NaN. "
                "Filter out such rows, or use errors='skip'. For prompts to generate from, use "
                "Pad(dtype=torch.int64, side='left', mask='attention_mask').",
            )

    def _side_by_side(
        self, tokens: extend.Ragged, labels: Ids, is_real: Flags | None
    ) -> dict[str, torch.Tensor]:
        if self.side == "left":  # a row's first token would be guessed from padding
            labels[_starts(tokens)] = _IGNORED
        attended = np.ones_like(labels) if is_real is None else is_real.astype(np.int64)
        outputs = {
            "input_ids": self._padded(tokens, int(self.pad_id)),
            "attention_mask": self._padded(tokens.with_values(attended), 0),
            "labels": self._padded(tokens.with_values(labels), _IGNORED),
        }
        is_shifted = is_real is not None and (is_real & _follows(~is_real, tokens)).any()
        if self.side == "left" or is_shifted:
            mask = outputs["attention_mask"].numpy()
            outputs["position_ids"] = torch.from_numpy((mask.cumsum(1) - 1) * mask)
        return outputs

    def _padded(self, rows: extend.Ragged, value: int) -> torch.Tensor:
        return extend.pad(rows, value, multiple=self.multiple, side=self.side)


def _starts(rows: extend.Ragged) -> Ids:
    """Of the rows that are not empty."""
    return np.asarray(rows.offsets[0][:-1][rows.lengths() > 0])


def _has_label(rows: extend.Ragged, labels: Ids) -> Flags:
    """For each row. The model shifts the labels, so a row's first never counts."""
    counts, starts = labels != _IGNORED, _starts(rows)
    counts[starts] = False
    has_label = np.zeros(len(rows), bool)
    has_label[rows.lengths() > 0] = np.logical_or.reduceat(counts, starts)
    return has_label


def _follows(flags: Flags, rows: extend.Ragged) -> Flags:
    """For each token, the flag of the one before it in its row."""
    before = np.roll(flags, 1)
    before[_starts(rows)] = False
    return before


def _zeros_of_mask(name: Hashable, mask: extend.Ragged) -> Flags:
    is_zero: Flags = mask.values == 0
    _refuse_values(
        name,
        mask,
        ~is_zero & (mask.values != 1),
        "a mask has only 0 and 1, but this one has {}. Put 1 at each token that counts, and 0 at "
        "the others.",
    )
    return is_zero


def _refuse_values(name: Hashable, column: extend.Ragged, is_bad: Flags, problem: str) -> None:
    if not is_bad.any():
        return
    places = np.flatnonzero(is_bad)
    rows, firsts = np.unique(extend.batch_index(column).numpy()[places], return_index=True)
    shown = (
        "a missing value" if np.isnan(value) else str(value).removesuffix(".0")
        for value in column.values[places[firsts]]
    )
    raise first_of(
        CollateError(problem.format(value), column=name, row=row)
        for row, value in zip(rows.tolist(), shown, strict=True)
    )


def _without_padding(
    tokens: extend.Ragged, labels: Ids, is_real: Flags | None
) -> tuple[Ids, Ids, Ids]:
    """The tokens, the labels and the rows' lengths."""
    if is_real is None:
        return tokens.values, labels, tokens.lengths()
    rows = extend.batch_index(tokens).numpy()[is_real]
    return tokens.values[is_real], labels[is_real], np.bincount(rows)


def _packed(tokens: Ids, labels: Ids, lengths: Ids) -> dict[str, torch.Tensor]:
    if len(labels) >= 2**31:
        raise CollateError("so many tokens don't fit the int32 offsets. Use smaller batches.")
    lengths = lengths[lengths > 0]  # empty rows are left out
    bounds = np.zeros(len(lengths) + 1, np.int32)
    bounds[1:] = lengths.cumsum()
    labels[bounds[:-1]] = _IGNORED
    longest = np.array(lengths.max(initial=0), np.int64)
    # For rows as long as these, copying from one range is quicker than `extend.positions`.
    places = np.arange(int(longest), dtype=np.int64)
    positions = np.concatenate([places[:length] for length in [0, *lengths.tolist()]])
    rows = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    per_token = (each[None] for each in (tokens, labels, positions, rows))
    use_cache = np.array(False)  # with its cache on, a model takes the batch for one sequence
    arrays = *per_token, bounds, bounds.copy(), longest, longest.copy(), use_cache
    return dict(zip(_PACKED, map(torch.from_numpy, arrays), strict=True))

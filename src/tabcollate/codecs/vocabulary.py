"""`Vocabulary` and `Hash`: the ways to give labels the codes of an embedding table."""

from __future__ import annotations

import hashlib
import numbers
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from tabcollate import kernels
from tabcollate.codecs.label_text import LABELS, texts_of
from tabcollate.codecs.own_codes import copy_vocabulary
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import FIRST_BUCKET, Array
from tabcollate.sources import buffers
from tabcollate.sources.column import as_column
from tabcollate.sources.levels import Text

_MOST_SHOWN = 100  # labels, in a repr


class _Table:
    """Can be referred to weakly, which the kernel's table can't."""

    def __init__(self, texts: pa.Array, buckets: int, seed: int) -> None:
        self.for_kernels = kernels.make_code_table(Text(texts).for_kernels(), buckets, seed)
        if isinstance(self.for_kernels, int):
            label = quote(_as_str(texts[self.for_kernels].as_py()))
            raise CollateError(f"the label {label} is repeated, in some spelling. List it once.")


# Copies in one process, such as those that Ray's tasks unpickle, share their table.
_TABLES: weakref.WeakValueDictionary[tuple[bytes, int], _Table] = weakref.WeakValueDictionary()


class Coding(ABC):
    """What the two have in common. 0 is padding and 1 is missing."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} can't be changed. Make another.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self._key() == other._key())

    def __hash__(self) -> int:
        return hash(self._key())

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _key(self) -> tuple[Any, ...]: ...

    @property
    @abstractmethod
    def _table(self) -> _Table: ...


class Hash(Coding):
    """Gives a label the code `2 + h % buckets`, where `h` is scikit-learn's hash of its text.

    `len()` is the size of the embedding table. 0 is padding and 1 is missing.

    Args:
        buckets: The number of codes that labels share.
        seed: That of MurmurHash3.

    Examples:
        >>> LiteralEvalFloat32Collate(rest=Scalar(vocabulary=Hash(1000)))({"x": ["foo", None]})
        {'x': tensor([514,   1])}
    """

    buckets: int
    seed: int

    def __init__(self, buckets: int, *, seed: int = 0) -> None:
        vars(self).update(buckets=_count(buckets, "buckets", 1), seed=_count(seed, "seed", 0, 32))

    def __len__(self) -> int:
        return FIRST_BUCKET + self.buckets

    def __repr__(self) -> str:
        return f"Hash({self.buckets}{f', seed={self.seed}' * bool(self.seed)})"

    def __getstate__(self) -> dict[str, Any]:
        return {"buckets": self.buckets, "seed": self.seed}

    def _key(self) -> tuple[Any, ...]:
        return self.buckets, self.seed

    @cached_property
    def _table(self) -> _Table:
        return _Table(pa.array([], LABELS), self.buckets, self.seed)


class Vocabulary(Coding):
    """Gives each label a code of its own, after 0 for padding, 1 for missing, and the buckets.

    `len()` is the size of the embedding table.

    Args:
        labels: In the order of their codes. Without them, the collator's `fit` learns them.
        max_size: The most labels that `fit` keeps, the most frequent first.
        min_count: `fit` leaves out labels that are rarer.
        unknown_buckets: The number of codes that all other labels are hashed to.

    Examples:
        >>> recipe = Scalar(vocabulary=Vocabulary(["a", "b"]))
        >>> LiteralEvalFloat32Collate(rest=recipe)({"x": ["b", "z", None]})
        {'x': tensor([4, 2, 1])}
    """

    max_size: int | None
    min_count: int
    unknown_buckets: int
    _texts: pa.Array | None

    def __init__(
        self,
        labels: Iterable[Any] | None = None,
        *,
        max_size: int | None = None,
        min_count: int = 1,
        unknown_buckets: int = 1,
    ) -> None:
        vars(self).update(
            max_size=None if max_size is None else _count(max_size, "max_size", 0),
            min_count=_count(min_count, "min_count", 1),
            unknown_buckets=_count(unknown_buckets, "unknown_buckets", 1),
            _texts=None if labels is None else _checked(labels),
        )
        if labels is not None:
            _ = self._table  # which refuses repeats

    @property
    def labels(self) -> list[str] | None:
        """Each label's text, in the order of the codes. None until they are learnt."""
        return None if self._texts is None else _as_strs(self._texts)

    def decode(self, codes: Any) -> Any:
        """The labels of these codes, as nested lists. Padding, missing and unknown give None."""
        if isinstance(codes, torch.Tensor):
            if codes.is_nested:
                return list(map(self.decode, codes.unbind()))
            codes = (codes.double() if codes.is_floating_point() else codes).numpy(force=True)
        elif isinstance(codes, list | tuple) and any(hasattr(code, "__len__") for code in codes):
            return list(map(self.decode, codes))
        array, size = np.asarray(codes), len(self)
        if (
            array.dtype.kind not in "iuf"
            or not ((array >= 0) & (array < size) & (array % 1 == 0)).all()
        ):
            raise CollateError(
                f"codes must be integers from 0 to {size - 1}, not {quote(codes)}. "
                "Use the vocabulary that made them."
            )
        places = array.astype(np.int64).ravel() - (FIRST_BUCKET + self.unknown_buckets)
        labels = _as_strs(self._known().take(pa.array(places, mask=places < 0)))
        return np.array(labels, object).reshape(array.shape).tolist()

    def __len__(self) -> int:
        return FIRST_BUCKET + self.unknown_buckets + len(self._known())

    def __repr__(self) -> str:
        defaults = {"max_size": None, "min_count": 1, "unknown_buckets": 1}
        shown = [f"{k}={getattr(self, k)}" for k, v in defaults.items() if getattr(self, k) != v]
        if (texts := self._texts) is not None:
            is_long = len(texts) > _MOST_SHOWN
            shown.insert(0, f"<{len(texts):,} labels>" if is_long else repr(self.labels))
        return f"Vocabulary({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        """The labels are one text and its offsets, since a million strings are slow to pickle."""
        labels = None if self._texts is None else tuple(map(bytes, self._parts()))
        return {"labels": labels, **self._options()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        labels = state["labels"]
        texts = labels and buffers.from_bytes(np.frombuffer(labels[0], "<i8"), labels[1])
        vars(self).update({k: v for k, v in state.items() if k != "labels"}, _texts=texts)

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("max_size", "min_count", "unknown_buckets")}

    def _known(self) -> pa.Array:
        if self._texts is None:
            raise CollateError(
                "this Vocabulary has no labels yet. Call the collator's fit(), and take the one "
                "in collate.columns."
            )
        return self._texts

    def _parts(self) -> tuple[memoryview, memoryview]:
        texts = self._known()
        offsets, start = buffers.checked_offsets(texts, 8, 2**62)
        return offsets.astype("<i8").data, memoryview(texts.buffers()[2] or b"")[
            start : start + offsets[-1]
        ]

    @cached_property
    def _digest(self) -> bytes:
        digest = hashlib.sha256()
        for part in () if self._texts is None else self._parts():
            digest.update(part)
        return digest.digest()

    def _key(self) -> tuple[Any, ...]:
        return self._digest, self.max_size, self.min_count, self.unknown_buckets

    @cached_property
    def _table(self) -> _Table:
        key = self._digest, self.unknown_buckets
        return _TABLES.get(key) or _TABLES.setdefault(key, _Table(self._known(), key[1], 0))


def table_for(coding: Coding) -> object:
    return coding._table.for_kernels


def needs_labels(coding: object) -> bool:
    return isinstance(coding, Vocabulary) and coding._texts is None


def without_labels(vocabulary: Vocabulary) -> Vocabulary:
    return Vocabulary(**vocabulary._options())


def with_counted(vocabulary: Vocabulary, labels: pa.Array, counts: Array) -> Vocabulary:
    """Appends those of the distinct `labels` that it lacks and that its options let in."""
    known = pa.array([], LABELS) if vocabulary._texts is None else vocabulary._texts
    wanted = counts >= vocabulary.min_count
    if len(known):
        wanted &= ~np.asarray(pc.is_in(labels, known))
    if not wanted.all():
        labels, counts = labels.filter(wanted), counts[wanted]
    order = kernels.rank_texts(Text(labels).for_kernels(), counts)
    if vocabulary.max_size is not None:
        order = order[: max(vocabulary.max_size - len(known), 0)]
    learnt = without_labels(vocabulary)
    vars(learnt)["_texts"] = pa.concat_arrays([known, labels.take(order)])
    return learnt


def _checked(labels: Any) -> pa.Array:
    if isinstance(labels, Mapping):
        raise CollateError("a Vocabulary gives the codes itself. Pass a list of the labels.")
    if (
        hasattr(labels, "__array__")
        and getattr(labels, "ndim", 1) == 1
        and "float" in str(getattr(labels, "dtype", getattr(labels, "type", ""))).lower()
    ):
        labels = list(np.asarray(as_column(labels)))  # a list of Python's would widen float32
    is_stream = isinstance(labels, Iterable) and not hasattr(labels, "__len__")
    texts = texts_of(
        labels if type(labels) is list else list(labels if is_stream else copy_vocabulary(labels))
    )
    if pc.min(pc.binary_length(texts)).as_py() == 0:
        raise CollateError("a missing or empty value is no label: its code is 1. Leave it out.")
    return texts


def _as_str(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def _as_strs(texts: pa.Array) -> list[Any]:
    try:
        return list(texts.cast(pa.large_string()).to_numpy(zero_copy_only=False).tolist())
    except pa.ArrowInvalid:  # not UTF-8
        return [text and _as_str(text) for text in texts.to_pylist()]


def _count(value: Any, name: str, least: int, bits: int = 62) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not least <= int(value) < 2**bits
    ):
        raise CollateError(
            f"{name} must be an integer from {least} to 2**{bits} - 1, not {quote(value)}."
        )
    return int(value)

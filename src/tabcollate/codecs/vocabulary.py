"""`Vocabulary` and `Hash`: the ways to give labels the codes of an embedding table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from tabcollate import kernels
from tabcollate.codecs.label_kinds import LearntKinds
from tabcollate.codecs.label_table import NO_LABELS, LabelTable, digest_of, parts_of, shared_table
from tabcollate.codecs.label_text import has_numbers, rewritten, texts_of
from tabcollate.codecs.listed_labels import copy_vocabulary
from tabcollate.errors import CollateError, check_count, quote
from tabcollate.kernels.contract import FIRST_BUCKET, UNDECIDED, Array
from tabcollate.kernels.label_spelling import as_label, spelled_number
from tabcollate.sources import buffers
from tabcollate.sources.column import ARROW, as_column
from tabcollate.sources.export import to_list
from tabcollate.sources.levels import Text

_MOST_SHOWN = 100  # labels, in a repr
_OPTIONS = {"max_size": None, "min_count": 1, "unknown_buckets": 1, "closed": False, "special": ()}


class _Labels(list[str]):
    """Every caller gets the same list, so that `labels[i]` costs no copy."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a Vocabulary's labels can't be changed. Copy them with list().")

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


class Coding(ABC):
    """What the two have in common."""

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

    def encode(self, labels: Any) -> torch.Tensor:
        """The codes of one label, or of an array or nested lists of them, as an int64 tensor."""
        if isinstance(labels, torch.Tensor):
            labels = labels.numpy(force=True)
        elif isinstance(labels, ARROW) or hasattr(labels, "to_list"):
            labels = to_list(as_column(labels))
        array = labels if isinstance(labels, np.ndarray) else np.array(labels, object)
        items = list(array.ravel()) if array.dtype.kind in "fM" else array.ravel().tolist()
        if kernels.types_of(items) & {list, tuple, np.ndarray}:
            raise CollateError("these lists differ in length. Encode each, or use Pad().")
        table, texts = self._table, texts_of(items)
        codes = table.of_texts(Text(texts), True)
        missed = np.flatnonzero(table.is_unknown(codes)).tolist()
        if typed := [row for row in missed if not isinstance(items[row], str | bytes)]:
            codes[typed] = table.find(texts.take(typed).to_pylist(), True)
        if (codes == UNDECIDED).any():
            item = quote(items[np.argmax(codes == UNDECIDED)])
            raise CollateError(f"{item} may stand for several labels. Give one's text.")
        if is_closed(self):
            codes -= table.first
            if (codes < 0).any():
                item = quote(items[np.argmax(codes < 0)])
                raise CollateError(f"{item} is not in the vocabulary. Leave it out.")
        return torch.from_numpy(codes.reshape(array.shape))

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _key(self) -> tuple[Any, ...]: ...

    @property
    @abstractmethod
    def _table(self) -> LabelTable: ...


class Hash(Coding):
    """Gives a label the code `2 + h % buckets`, where `h` is scikit-learn's hash of its text.

    `len()` is the size of the embedding table. 0 is padding and 1 is missing.

    `h` is the absolute value of the signed MurmurHash3 x86_32 of the label's UTF-8 text.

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
        return f"Hash({self.buckets}, seed={self.seed})" if self.seed else f"Hash({self.buckets})"

    def __getstate__(self) -> dict[str, Any]:
        return {"buckets": self.buckets, "seed": self.seed}

    def _key(self) -> tuple[Any, ...]:
        return self.buckets, self.seed

    @cached_property
    def _table(self) -> LabelTable:
        return LabelTable(NO_LABELS, self.buckets, hash_seed=self.seed)


class Vocabulary(Coding):
    """Gives each label a code of its own, after 0 for padding, 1 for missing, and the buckets.

    `len()` is the size of the embedding table.

    Unknown labels get `2 + h % unknown_buckets`, where `h` is the hash of `Hash`. `fit` orders the
    labels by falling count, and equally frequent ones by their UTF-8 text. The object is immutable,
    so the fitted one is in the collator's `columns`.

    Args:
        labels: In the order of their codes. Without them, the collator's `fit` learns them.
        max_size: The most labels that `fit` keeps, the most frequent first.
        min_count: `fit` leaves out labels that are rarer.
        unknown_buckets: The number of codes that all other labels are hashed to.
        closed: For targets: codes start at 0, `fit` sorts the labels, and an unknown or missing
            label is a bad cell. `len()` is the number of classes.
        special: Tokens such as "[MASK]". They come before the other labels, outside `max_size`.
        counts: How often `fit` saw each label, in their order.
        from_numbers: The labels came as numbers, so that "007" finds 7. `fit` notes this itself.

    Examples:
        >>> recipe = Scalar(vocabulary=Vocabulary(["a", "b"]))
        >>> LiteralEvalFloat32Collate(rest=recipe)({"x": ["b", "z", None]})
        {'x': tensor([4, 2, 1])}
    """

    max_size: int | None
    min_count: int
    unknown_buckets: int
    closed: bool = False
    special: tuple[str, ...] = ()
    from_numbers: bool = False
    _texts: pa.Array | None
    _counts: Array | None = None

    def __init__(
        self,
        labels: Iterable[Any] | None = None,
        *,
        max_size: int | None = None,
        min_count: int = 1,
        unknown_buckets: int = 1,
        closed: bool = False,
        special: Sequence[str] = (),
        counts: Sequence[int] | None = None,
        from_numbers: bool = False,
    ) -> None:
        first = _checked(special)[0]
        texts, are_numbers = (None, False) if labels is None else _checked(labels)
        if texts is not None and not texts[: len(first)].equals(first):
            texts = pa.concat_arrays([first, texts])
        vars(self).update(
            max_size=None if max_size is None else _count(max_size, "max_size", 0),
            min_count=_count(min_count, "min_count", 1),
            unknown_buckets=_count(unknown_buckets, "unknown_buckets", 1),
            closed=_flag(closed, "closed"),
            special=tuple(_as_strs(first)),
            from_numbers=_flag(from_numbers, "from_numbers") or are_numbers,
            _texts=texts,
            _counts=None if counts is None else _checked_counts(counts, texts),
        )
        if self.closed and self.unknown_buckets != 1:
            raise CollateError(
                "a closed Vocabulary has no unknown labels. Leave unknown_buckets= out."
            )
        _ = LabelTable(first) if texts is None else self._table  # which refuses repeats

    @property
    def labels(self) -> list[str] | None:
        """Each label's text, in the order of the codes. None until they are learnt."""
        return None if self._texts is None else self._listed

    @property
    def counts(self) -> Mapping[str, int] | None:
        """How often `fit` saw each label. None if the labels were not learnt."""
        return None if self._counts is None else MappingProxyType(self._count_by_label)

    def decode(self, codes: Any) -> Any:
        """The labels of these codes, as nested lists. Padding, missing and unknown give None."""
        if isinstance(codes, torch.Tensor):
            if codes.is_nested:
                return list(map(self.decode, codes.unbind()))
            codes = (codes.double() if codes.is_floating_point() else codes).numpy(force=True)
        elif isinstance(codes, list | tuple) and any(hasattr(code, "__len__") for code in codes):
            return list(map(self.decode, codes))
        array, size = np.asarray(codes), len(self)
        are_whole = array.dtype.kind in "iuf" and (array == np.floor(array)).all()
        if not are_whole or ((array < 0) | (array >= size)).any():
            raise CollateError(
                f"codes must be integers from 0 to {size - 1}, not {quote(codes)}. "
                "Use the vocabulary that made them."
            )
        places = array.astype(np.int64).ravel() - self._first()
        labels = _as_strs(self._known().take(pa.array(places, mask=places < 0)))
        return np.array(labels, object).reshape(array.shape).tolist()

    def __len__(self) -> int:
        return self._first() + len(self._known())

    def __repr__(self) -> str:
        defaults = _OPTIONS | {"from_numbers": False}
        shown = [f"{k}={getattr(self, k)!r}" for k, v in defaults.items() if getattr(self, k) != v]
        if (texts := self._texts) is not None:
            is_long = len(texts) > _MOST_SHOWN
            shown.insert(0, f"<{len(texts):,} labels>" if is_long else repr(self.labels))
        return f"Vocabulary({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        """The labels are one text and its offsets, since a million strings are slow to pickle."""
        labels = None if self._texts is None else tuple(map(bytes, parts_of(self._texts)))
        counts = None if self._counts is None else self._counts.astype("<i8").tobytes()
        return {
            "labels": labels,
            "counts": counts,
            "from_numbers": self.from_numbers,
            **self._options(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        options = dict(state)
        labels, counts = options.pop("labels"), options.pop("counts", None)
        texts = labels and buffers.from_bytes(np.frombuffer(labels[0], "<i8"), labels[1])
        counts = None if counts is None else np.frombuffer(counts, "<i8")
        vars(self).update(options, _texts=texts, _counts=counts)

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _OPTIONS}

    def _first(self) -> int:
        """The code of its first label."""
        return 0 if self.closed else FIRST_BUCKET + self.unknown_buckets

    def _known(self) -> pa.Array:
        if self._texts is None:
            raise CollateError(
                "this Vocabulary has no labels yet. Call the collator's fit(), and take the one "
                "in collate.columns."
            )
        return self._texts

    @cached_property
    def _listed(self) -> list[str]:
        return _Labels(_as_strs(self._known()))

    @cached_property
    def _count_by_label(self) -> dict[str, int]:
        assert self._counts is not None
        return dict(zip(self._listed, self._counts.tolist(), strict=True))

    @cached_property
    def _digest(self) -> bytes:
        return b"" if self._texts is None else digest_of(self._texts)

    @cached_property
    def _kinds(self) -> LearntKinds | None:
        if self._counts is None:
            return None
        return LearntKinds(self._known()[len(self.special) :], self.from_numbers)

    def _key(self) -> tuple[Any, ...]:
        return self._digest, *self._options().values()

    @cached_property
    def _table(self) -> LabelTable:
        return shared_table(self._known(), self._digest, self.unknown_buckets, self.from_numbers)


def table_for(coding: Coding) -> LabelTable:
    return coding._table


def learnt_kinds(labels: object) -> LearntKinds | None:
    """None unless `fit` learnt them."""
    return labels._kinds if isinstance(labels, Vocabulary) else None


def is_closed(coding: object) -> bool:
    return isinstance(coding, Vocabulary) and coding.closed


def counts_of(vocabulary: Vocabulary) -> Array | None:
    """In the order of the labels."""
    return vocabulary._counts


def needs_labels(coding: object) -> bool:
    return isinstance(coding, Vocabulary) and coding._texts is None


def without_labels(vocabulary: Vocabulary) -> Vocabulary:
    return Vocabulary(**vocabulary._options())


def with_counted(
    vocabulary: Vocabulary, labels: pa.Array, counts: Array, are_numbers: bool
) -> Vocabulary:
    """Appends those of the distinct `labels` that it lacks and that its options let in."""
    if vocabulary._texts is None:
        vocabulary = Vocabulary(
            vocabulary.special, counts=[0] * len(vocabulary.special), **vocabulary._options()
        )
    known, table, earlier = vocabulary._known(), vocabulary._table, vocabulary._counts
    wanted = counts >= vocabulary.min_count
    if len(known):
        codes = table.of_texts(Text(labels))
        if are_numbers and table.spellings:
            codes = table.find(labels.to_pylist(), True)
        wanted &= table.is_unknown(codes)
        if earlier is not None:
            earlier, is_known = earlier.copy(), codes >= table.first
            np.add.at(earlier, codes[is_known] - table.first, counts[is_known])
    if not wanted.all():
        labels, counts = labels.filter(wanted), counts[wanted]
    order = kernels.rank_texts(Text(labels).for_kernels(), counts)
    if vocabulary.max_size is not None:
        order = order[: max(vocabulary.max_size + len(vocabulary.special) - len(known), 0)]
    if vocabulary.closed:
        order = order[_sorted_order(labels.take(order).to_pylist())]
    learnt = without_labels(vocabulary)
    vars(learnt).update(
        from_numbers=vocabulary.from_numbers or are_numbers,
        _texts=pa.concat_arrays([known, labels.take(order)]),
        _counts=None if earlier is None else np.concatenate([earlier, counts[order]]),
    )
    return learnt


def _sorted_order(labels: list[bytes]) -> list[int]:
    """By value if all are numbers, whichever reader typed them, so that class 10 follows 9."""
    numbers = list(map(spelled_number, labels))
    values = [Decimal(number.decode()) for number in numbers if number is not None]
    if len(values) < len(labels):
        return sorted(range(len(labels)), key=labels.__getitem__)
    return sorted(range(len(labels)), key=lambda place: (values[place], labels[place]))


def _checked(labels: Any) -> tuple[pa.Array, bool]:
    """Their texts, and whether some are numbers."""
    if isinstance(labels, Mapping):
        raise CollateError("a Vocabulary gives the codes itself. Pass a list of the labels.")
    is_array = hasattr(labels, "__array__") and getattr(labels, "ndim", 1) == 1
    if is_array and "float" in str(getattr(labels, "dtype", getattr(labels, "type", ""))).lower():
        labels = list(np.asarray(as_column(labels)))  # a list of Python's would widen float32
    is_stream = isinstance(labels, Iterable) and not hasattr(labels, "__len__")
    if type(labels) is not list:
        labels = list(labels if is_stream else copy_vocabulary(labels))
    texts = texts_of(labels)
    if texts.null_count or (labels and pc.min(pc.binary_length(texts)).as_py() == 0):
        raise CollateError("a missing or empty value is no label: its code is 1. Leave it out.")
    return rewritten(texts, as_label), has_numbers(labels)


def _checked_counts(counts: Any, texts: pa.Array | None) -> Array:
    array = np.array(counts) if len(counts) else np.zeros(0, np.int64)
    are_counts = array.dtype.kind == "i" and (array >= 0).all()
    if texts is None or array.shape != (len(texts),) or not are_counts:
        raise CollateError("counts must list an integer from 0 up for each label. Leave it out.")
    return array.astype(np.int64)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise CollateError(f"{name} must be True or False, not {quote(value)}.")
    return bool(value)


def _as_str(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def _as_strs(texts: pa.Array) -> list[Any]:
    try:
        return list(texts.cast(pa.large_string()).to_numpy(zero_copy_only=False).tolist())
    except pa.ArrowInvalid:  # not UTF-8
        return [text and _as_str(text) for text in texts.to_pylist()]


def _count(value: Any, name: str, least: int, bits: int = 62) -> int:
    if (count := check_count(name, value, least)) >= 2**bits:
        raise CollateError(f"{name} must be an integer below 2**{bits}, not {quote(value)}.")
    return count

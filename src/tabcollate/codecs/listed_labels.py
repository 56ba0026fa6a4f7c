"""Labels as a user lists them: in a sequence, or in a mapping to their codes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import torch

from tabcollate import kernels
from tabcollate.codecs.label_table import LabelTable, digest_of, shared_table
from tabcollate.codecs.label_text import LABELS, has_numbers, texts_of
from tabcollate.core.dtypes import as_number
from tabcollate.errors import CollateError, quote
from tabcollate.sources.column import ARROW
from tabcollate.sources.export import to_list

Labels: TypeAlias = Sequence[Any] | Mapping[Any, int]


def copy_vocabulary(given: Any) -> tuple[Hashable, ...] | dict[Hashable, int]:
    """As a recipe keeps it, safe from later changes to the caller's."""
    if isinstance(given, Mapping):
        return dict(given)
    given = given.tolist() if isinstance(given, torch.Tensor) and given.ndim == 1 else given
    if isinstance(given, str | bytes | set | frozenset) or not hasattr(given, "__len__"):
        raise CollateError(
            f"vocabulary must be a list of labels, or map labels to codes, not {quote(given)}."
        )
    if hasattr(given, "iloc") and given.index.dtype.kind not in "iu":
        raise CollateError("this Series may be labels or codes. Pass list(it) or it.to_dict().")
    return tuple(to_list(given) if isinstance(given, (np.ndarray, *ARROW)) else given)


def table_and_codes(vocabulary: Labels) -> tuple[LabelTable, list[int | float] | None]:
    """The codes go by position, and are None where the positions are the codes."""
    labels = list(vocabulary)
    if (texts := texts_of(labels)).null_count:
        raise CollateError("a missing value is no label. Give its code as fill= instead.")
    codes: list[Any] | None = None
    if isinstance(vocabulary, Mapping):
        codes = list(vocabulary.values())
        if not kernels.types_of(codes) <= {int, float}:
            codes = [as_number(code, "a vocabulary's code") for code in codes]
        if len(kernels.types_of(labels)) > 1:  # 7 and "7" are one label, if they have one code
            pairs = dict.fromkeys(zip(texts.to_pylist(), codes, strict=True))
            texts, codes = pa.array([text for text, _ in pairs], LABELS), [c for _, c in pairs]
    table = shared_table(texts, digest_of(texts), 1, has_numbers(labels))
    return table, None if codes is None or codes == list(range(len(codes))) else codes

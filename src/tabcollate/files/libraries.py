"""Recognises other libraries' datasets without importing those libraries."""

from __future__ import annotations

import sys
from typing import Any

from tabcollate.errors import CollateTypeError, quote


def is_ray_dataset(data: object) -> bool:
    return _is_instance(data, "ray.data", "Dataset")


def is_arrow_dataset(data: object) -> bool:
    return _is_instance(data, "pyarrow.dataset", "Dataset")


def is_hugging_face(data: object) -> bool:
    # By the submodule, since many programs have a module of their own called `datasets`.
    return _is_instance(data, "datasets.arrow_dataset", "Dataset")


def is_hugging_face_stream(data: object) -> bool:
    return _is_instance(data, "datasets.iterable_dataset", "IterableDataset")


def refuse_splits(data: Any) -> None:
    """Hugging Face's dict of datasets would pass for a dict of columns."""
    names = "DatasetDict", "IterableDatasetDict"
    if any(_is_instance(data, "datasets.dataset_dict", name) for name in names):
        raise CollateTypeError(
            f"this has the splits {quote(list(data))}. Pass one, such as data['train']."
        )


def _is_instance(data: object, module: str, name: str) -> bool:
    """An object can't be of a library that has not been imported."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))

"""Turns column-oriented batches from Ray Data, Arrow and pandas into PyTorch tensors."""

import importlib
from typing import TYPE_CHECKING, Any

from tabcollate.codecs.vocabulary import Hash, Vocabulary
from tabcollate.compat.functions import (
    collate_batch_to_float32_tensors,
    collate_value_to_float32_numpy,
    collate_value_to_float32_tensor,
    literal_eval_data_collate_function,
    pad_ragged_lists,
    row_is_list_of_nested_cells,
)
from tabcollate.compat.migrations import install as _install_migrations
from tabcollate.core.dtypes import (
    DEFAULT_COLLATE_NUMPY_DTYPE,
    DEFAULT_COLLATE_TORCH_DTYPE,
    FLOAT_SENTINEL,
    INT32_SENTINEL,
)
from tabcollate.errors import CollateError, CollateWarning
from tabcollate.kernels import backend
from tabcollate.loading.dataset import TableDataset
from tabcollate.loading.sampler import LengthBatchSampler
from tabcollate.loading.windows import windows
from tabcollate.models import CausalLM, KeyedJagged, MultiHot
from tabcollate.predictions import uncollate
from tabcollate.recipes import Chain, Drop, Jagged, Keep, Pad, Recipe, Scalar, Stack
from tabcollate.recipes.ready import (
    chain,
    pad,
    pad2d,
    pad2d8,
    pad8,
    track_batch,
    track_mask,
    track_mask2d,
    track_mask2d8,
    track_mask8,
)
from tabcollate.samples import collate
from tabcollate.sources.kinds import cell_is_nested_subsequence
from tabcollate.steps import Bucketize, Clip, Cyclic, Log1p, MinMax, Quantile, Standardize, TimePart

if TYPE_CHECKING:
    from tabcollate.collator import LiteralEvalFloat32Collate
    from tabcollate.report import describe

__version__ = "0.3.0"
__all__ = [
    "DEFAULT_COLLATE_NUMPY_DTYPE",
    "DEFAULT_COLLATE_TORCH_DTYPE",
    "FLOAT_SENTINEL",
    "INT32_SENTINEL",
    "Bucketize",
    "CausalLM",
    "Chain",
    "Clip",
    "CollateError",
    "CollateWarning",
    "Cyclic",
    "Drop",
    "Hash",
    "Jagged",
    "Keep",
    "KeyedJagged",
    "LengthBatchSampler",
    "LiteralEvalFloat32Collate",
    "Log1p",
    "MinMax",
    "MultiHot",
    "Pad",
    "Quantile",
    "Recipe",
    "Scalar",
    "Stack",
    "Standardize",
    "TableDataset",
    "TimePart",
    "Vocabulary",
    "backend",
    "cell_is_nested_subsequence",
    "chain",
    "collate",
    "collate_batch_to_float32_tensors",
    "collate_value_to_float32_numpy",
    "collate_value_to_float32_tensor",
    "describe",
    "literal_eval_data_collate_function",
    "pad",
    "pad2d",
    "pad2d8",
    "pad8",
    "pad_ragged_lists",
    "row_is_list_of_nested_cells",
    "track_batch",
    "track_mask",
    "track_mask2d",
    "track_mask2d8",
    "track_mask8",
    "uncollate",
    "windows",
]

_install_migrations()

# Loaded on first use: the collator imports Ray, and the report its file readers.
_LAZY = {"LiteralEvalFloat32Collate": "tabcollate.collator", "describe": "tabcollate.report"}

if not TYPE_CHECKING:  # so that type checkers still flag a misspelled name

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_LAZY[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

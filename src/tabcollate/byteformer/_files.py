"""What the two encoders share: their optional libraries, and their result."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np
import torch


def require(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:  # soundfile raises OSError without libsndfile
        raise ImportError(
            f"this encoding needs {package}, which can't be imported ({error}). Install the "
            f"byteformer extra: run `pip install '.[byteformer]'` in a clone of tabcollate, "
            f"or `pip install {package}` anywhere.",
            name=module,
        ) from error


def as_tokens(file: bytes) -> torch.Tensor:
    """int32, which leaves room for a padding value that is no byte."""
    return torch.from_numpy(np.frombuffer(file, np.uint8).astype(np.int32))

"""What the functions take and give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from torch import Tensor

from tabcollate.kernels.contract import Array

Tree: TypeAlias = Any  # a leaf, or containers of any class around leaves
PerKey: TypeAlias = Any  # an option: one value, or a tree with one for each leaf
Shaped: TypeAlias = Tensor | Array
Column: TypeAlias = Shaped | Sequence[Any]  # a leaf that has rows
Index: TypeAlias = Shaped | Sequence[int]

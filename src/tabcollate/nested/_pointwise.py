"""Functions of each value."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from tabcollate.core.tree import map_tensors
from tabcollate.nested._types import Tree


def clamp(data: Tree, min: float | Tensor | None = None, max: float | Tensor | None = None) -> Tree:
    """Limit each value in `data` to the range from `min` to `max`. One of them may be None.

    Examples:
        >>> nested.clamp({"x": torch.tensor([-5, 1, 5])}, min=0, max=2)
        {'x': tensor([0, 1, 2])}
    """
    bounds: Any = (min, max)
    return map_tensors(data, lambda tensor: tensor.clamp(*bounds))


def abs(data: Tree) -> Tree:
    """Compute the absolute value of each value in `data`.

    Examples:
        >>> nested.abs({"x": torch.tensor([-1, 2])})
        {'x': tensor([1, 2])}
    """
    return map_tensors(data, torch.abs)


def exp(data: Tree) -> Tree:
    """Compute e to the power of each value in `data`.

    Examples:
        >>> nested.exp({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([1.0000, 2.7183])}
    """
    return map_tensors(data, torch.exp)


def exp2(data: Tree) -> Tree:
    """Compute 2 to the power of each value in `data`.

    Examples:
        >>> nested.exp2({"x": torch.tensor([0.0, 3.0])})
        {'x': tensor([1., 8.])}
    """
    return map_tensors(data, torch.exp2)


def expm1(data: Tree) -> Tree:
    """Compute `exp(x) - 1` for each value in `data`.

    Examples:
        >>> nested.expm1({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 1.7183])}
    """
    return map_tensors(data, torch.expm1)


def log(data: Tree) -> Tree:
    """Compute the natural logarithm of each value in `data`.

    Examples:
        >>> nested.log({"x": torch.tensor([1.0, 2.0])})
        {'x': tensor([0.0000, 0.6931])}
    """
    return map_tensors(data, torch.log)


def log2(data: Tree) -> Tree:
    """Compute the base-2 logarithm of each value in `data`.

    Examples:
        >>> nested.log2({"x": torch.tensor([1.0, 10.0])})
        {'x': tensor([0.0000, 3.3219])}
    """
    return map_tensors(data, torch.log2)


def log10(data: Tree) -> Tree:
    """Compute the base-10 logarithm of each value in `data`.

    Examples:
        >>> nested.log10({"x": torch.tensor([2.0, 100.0])})
        {'x': tensor([0.3010, 2.0000])}
    """
    return map_tensors(data, torch.log10)


def log1p(data: Tree) -> Tree:
    """Compute `log(1 + x)` for each value in `data`.

    Examples:
        >>> nested.log1p({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 0.6931])}
    """
    return map_tensors(data, torch.log1p)


def cos(data: Tree) -> Tree:
    """Compute the cosine of each value in `data`.

    Examples:
        >>> nested.cos({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([1.0000, 0.5403])}
    """
    return map_tensors(data, torch.cos)


def cosh(data: Tree) -> Tree:
    """Compute the hyperbolic cosine of each value in `data`.

    Examples:
        >>> nested.cosh({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([1.0000, 1.5431])}
    """
    return map_tensors(data, torch.cosh)


def acos(data: Tree) -> Tree:
    """Compute the inverse cosine of each value in `data`.

    Examples:
        >>> nested.acos({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([1.5708, 0.0000])}
    """
    return map_tensors(data, torch.acos)


def acosh(data: Tree) -> Tree:
    """Compute the inverse hyperbolic cosine of each value in `data`.

    Examples:
        >>> nested.acosh({"x": torch.tensor([1.0, 2.0])})
        {'x': tensor([0.0000, 1.3170])}
    """
    return map_tensors(data, torch.acosh)


def sin(data: Tree) -> Tree:
    """Compute the sine of each value in `data`.

    Examples:
        >>> nested.sin({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 0.8415])}
    """
    return map_tensors(data, torch.sin)


def sinh(data: Tree) -> Tree:
    """Compute the hyperbolic sine of each value in `data`.

    Examples:
        >>> nested.sinh({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 1.1752])}
    """
    return map_tensors(data, torch.sinh)


def asin(data: Tree) -> Tree:
    """Compute the inverse sine of each value in `data`.

    Examples:
        >>> nested.asin({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 1.5708])}
    """
    return map_tensors(data, torch.asin)


def asinh(data: Tree) -> Tree:
    """Compute the inverse hyperbolic sine of each value in `data`.

    Examples:
        >>> nested.asinh({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 0.8814])}
    """
    return map_tensors(data, torch.asinh)


def tan(data: Tree) -> Tree:
    """Compute the tangent of each value in `data`.

    Examples:
        >>> nested.tan({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 1.5574])}
    """
    return map_tensors(data, torch.tan)


def tanh(data: Tree) -> Tree:
    """Compute the hyperbolic tangent of each value in `data`.

    Examples:
        >>> nested.tanh({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 0.7616])}
    """
    return map_tensors(data, torch.tanh)


def atan(data: Tree) -> Tree:
    """Compute the inverse tangent of each value in `data`.

    Examples:
        >>> nested.atan({"x": torch.tensor([0.0, 1.0])})
        {'x': tensor([0.0000, 0.7854])}
    """
    return map_tensors(data, torch.atan)


def atanh(data: Tree) -> Tree:
    """Compute the inverse hyperbolic tangent of each value in `data`.

    Examples:
        >>> nested.atanh({"x": torch.tensor([0.0, 0.5])})
        {'x': tensor([0.0000, 0.5493])}
    """
    return map_tensors(data, torch.atanh)

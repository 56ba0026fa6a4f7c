"""Functions of each value."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from tabcollate.core.tree import map_tensors


def clamp(data: Any, min: float | Tensor | None = None, max: float | Tensor | None = None) -> Any:
    """Limit each value to the range from `min` to `max`."""
    bounds: Any = (min, max)
    return map_tensors(data, lambda tensor: tensor.clamp(*bounds))


def abs(data: Any) -> Any:
    """Compute the absolute value of each value."""
    return map_tensors(data, torch.abs)


def exp(data: Any) -> Any:
    """Compute e to the power of each value."""
    return map_tensors(data, torch.exp)


def exp2(data: Any) -> Any:
    """Compute 2 to the power of each value."""
    return map_tensors(data, torch.exp2)


def expm1(data: Any) -> Any:
    """Compute `exp(x) - 1` for each value."""
    return map_tensors(data, torch.expm1)


def log(data: Any) -> Any:
    """Compute the natural logarithm of each value."""
    return map_tensors(data, torch.log)


def log2(data: Any) -> Any:
    """Compute the base-2 logarithm of each value."""
    return map_tensors(data, torch.log2)


def log10(data: Any) -> Any:
    """Compute the base-10 logarithm of each value."""
    return map_tensors(data, torch.log10)


def log1p(data: Any) -> Any:
    """Compute `log(1 + x)` for each value."""
    return map_tensors(data, torch.log1p)


def cos(data: Any) -> Any:
    """Compute the cosine of each value."""
    return map_tensors(data, torch.cos)


def cosh(data: Any) -> Any:
    """Compute the hyperbolic cosine of each value."""
    return map_tensors(data, torch.cosh)


def acos(data: Any) -> Any:
    """Compute the inverse cosine of each value."""
    return map_tensors(data, torch.acos)


def acosh(data: Any) -> Any:
    """Compute the inverse hyperbolic cosine of each value."""
    return map_tensors(data, torch.acosh)


def sin(data: Any) -> Any:
    """Compute the sine of each value."""
    return map_tensors(data, torch.sin)


def sinh(data: Any) -> Any:
    """Compute the hyperbolic sine of each value."""
    return map_tensors(data, torch.sinh)


def asin(data: Any) -> Any:
    """Compute the inverse sine of each value."""
    return map_tensors(data, torch.asin)


def asinh(data: Any) -> Any:
    """Compute the inverse hyperbolic sine of each value."""
    return map_tensors(data, torch.asinh)


def tan(data: Any) -> Any:
    """Compute the tangent of each value."""
    return map_tensors(data, torch.tan)


def tanh(data: Any) -> Any:
    """Compute the hyperbolic tangent of each value."""
    return map_tensors(data, torch.tanh)


def atan(data: Any) -> Any:
    """Compute the inverse tangent of each value."""
    return map_tensors(data, torch.atan)


def atanh(data: Any) -> Any:
    """Compute the inverse hyperbolic tangent of each value."""
    return map_tensors(data, torch.atanh)

"""The steps of `transform`, and what they learn from."""

from tabcollate.steps.calendar import Cyclic, TimePart
from tabcollate.steps.quantiles import Bucketize, Clip, Quantile
from tabcollate.steps.scaling import Log1p, MinMax, Standardize

__all__ = ["Bucketize", "Clip", "Cyclic", "Log1p", "MinMax", "Quantile", "Standardize", "TimePart"]

"""What to read of a column, and how to lay it out."""

from tabcollate.recipes.base import Drop, Keep, Recipe
from tabcollate.recipes.chained import Chain, Jagged
from tabcollate.recipes.dense import Scalar, Stack
from tabcollate.recipes.padded import Pad

__all__ = ["Chain", "Drop", "Jagged", "Keep", "Pad", "Recipe", "Scalar", "Stack"]

"""The suggested routing as code to paste."""

from __future__ import annotations

import ast
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from tabcollate.files.escapes import printable
from tabcollate.recipes import Recipe, ready
from tabcollate.report.findings import ColumnReport, place_of

WIDTH = 100
# Their class is not public.
_TRACKS = {name: value for name, value in vars(ready).items() if name.startswith("track_")}


def recipe_code(recipe: Recipe) -> str:
    return next((name for name, each in _TRACKS.items() if each == recipe), repr(recipe))


def routing_code(columns: Sequence[ColumnReport], has_unnamed: bool = False) -> str:
    entries, names, rest = [], {"LiteralEvalFloat32Collate"}, ""
    uses_torch = False
    for column in columns:
        key = literal(column.name)
        if key is None:
            entries += comment(f"{column.name} has a name that code can't spell. Rename it.")
            names.add("Drop")
            rest = ", rest=Drop()"
            continue
        # Whoever pastes this must see that a column of numbers is left out.
        if (cell := column.bad_cell) is not None:
            place = "" if cell.cell is None else f"Row {place_of(cell)} holds {cell.cell}. "
            entries += comment(place + " ".join(column.notes))
        if not type(column.recipe).__module__.startswith("tabcollate."):
            entries += comment(f"{key} is wrapped in a recipe of your own, and needs no entry.")
            continue
        code = recipe_code(column.recipe)
        if has_unnamed and column.name == "":
            entries += comment("Readers name the unnamed column differently, so rest= takes it.")
            rest = f", rest={code}"
        else:
            entries.append(f"    {key}: {code},")
        names.add(code.partition("(")[0])
        uses_torch |= "torch." in code
    return "\n".join(
        [
            *["import torch"] * uses_torch,
            f"from tabcollate import {', '.join(sorted(names))}",
            "",
            "columns = {",
            *entries,
            "}",
            f"collate = LiteralEvalFloat32Collate(columns=columns{rest})",
        ]
    )


def comment(text: str) -> list[str]:
    return textwrap.wrap(
        printable(text), WIDTH, initial_indent="    # ", subsequent_indent="    # "
    )


def plain_name(name: Any) -> Any:
    """An equal name of built-in types, whose repr is code. None if there is none."""
    code = literal(name)
    return None if code is None else ast.literal_eval(code)


def literal(name: Any) -> str | None:
    """Code for a key that equals the name, if there is any."""
    if isinstance(name, np.number | np.bool_):
        name = name.item()
    if isinstance(name, tuple):
        parts = [part for part in map(literal, name) if part is not None]
        return f"({', '.join(parts)}{',' * (len(parts) == 1)})" if len(parts) == len(name) else None
    cls: Any
    for cls in (str, bytes, bool, int, float, type(None)):
        if isinstance(name, cls) and (not isinstance(name, float) or math.isfinite(name)):
            return str(cls.__repr__(name))  # not a subclass's own
    return None

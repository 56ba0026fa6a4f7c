"""The suggested routing as code to paste."""

from __future__ import annotations

import ast
import dataclasses
import io
import keyword
import math
import os
import textwrap
import tokenize
from collections.abc import Hashable, Sequence

import numpy as np

from tabcollate.files.messages import printable
from tabcollate.files.options import TextOptions
from tabcollate.recipes import Recipe, Stack, ready
from tabcollate.report.findings import ColumnReport, place_of

_WIDTH = 100
# Their class is not public.
_TRACKS = {name: value for name, value in vars(ready).items() if name.startswith("track_")}


@dataclasses.dataclass(frozen=True)
class Routing:
    """The arguments of the suggested collator."""

    columns: dict[Hashable, Recipe]
    errors: str = "raise"
    identify: Sequence[Hashable] = ()
    data: str | None = None  # code for what it is fitted on, if it is for a model


def recipe_code(recipe: Recipe) -> str:
    return next((name for name, each in _TRACKS.items() if each == recipe), repr(recipe))


def routing_code(routing: Routing, reports: Sequence[ColumnReport], has_unnamed: bool) -> str:
    # Whoever pastes this must see what is wrong with a column, and that it is left out.
    remarks = {each.name: _remark(each) for each in reports if each.bad_cell is not None}
    entries, dropped = list[str](), list[str]()
    arguments = {"columns": "columns"}
    for name, recipe in routing.columns.items():
        for source in recipe.sources() or [name]:
            entries += _comment(remarks.get(source, ""))
        if routing.data is not None and recipe.reads == "nothing":
            dropped.append(str(name) or "''")
        elif (key := _literal(name)) is None:
            entries += _comment(f"{name} has a name that code can't spell. Rename it.")
            arguments["rest"] = "Drop()"
        elif not type(recipe).__module__.startswith("tabcollate."):
            entries += _comment(f"{key} is wrapped in a recipe of your own, and needs no entry.")
        elif has_unnamed and name == "" and routing.data is None:
            entries += _comment("Readers name the unnamed column differently, so rest= takes it.")
            arguments["rest"] = recipe_code(recipe)
        else:
            code = _stack_code(recipe) if type(recipe) is Stack else recipe_code(recipe)
            entries.append(f"    {key}: {code},")
    if dropped:
        entries += _comment(f"Dropped: {', '.join(dropped)}")
    if routing.data is not None:
        arguments["rest"] = "Drop()"
    if routing.errors != "raise":
        arguments["errors"] = repr(routing.errors)
    if routing.identify:
        arguments["identify"] = repr(routing.identify)
    call = f"LiteralEvalFloat32Collate({', '.join(map('='.join, arguments.items()))})"
    if routing.data is not None:
        call += f".fit({routing.data})"
    body = "\n".join(["columns = {", *entries, "}", f"collate = {call}"])
    return f"{_imports(body)}\n\n{body}"


def data_code(data: object, options: TextOptions) -> str:
    """The arguments that the code gives to `fit`."""
    if not isinstance(data, str | os.PathLike):
        return "data"
    path = str(_literal(os.fsdecode(data)))
    given = [f"{name}={_literal(value)}" for name, value in options._asdict().items() if value]
    return ", ".join([path, *given])


def builtin_name(name: Hashable) -> Hashable:
    """An equal name of built-in types, whose repr is code. None if there is none."""
    code = _literal(name)
    return None if code is None else ast.literal_eval(code)


def _remark(report: ColumnReport) -> str:
    cell = report.bad_cell
    place = f"Row {place_of(cell)} holds {cell.cell}. " if cell and cell.cell else ""
    return place + " ".join(report.notes)


def _imports(body: str) -> str:
    tokens = tokenize.generate_tokens(io.StringIO(body).readline)
    used = {token.string for token in tokens if token.type == tokenize.NAME} - set(keyword.kwlist)
    names = sorted(name for name in used if name[0].isupper() or name in _TRACKS)
    line = f"from tabcollate import {', '.join(names)}"
    if len(line) > _WIDTH:
        line = "\n".join(["from tabcollate import (", *(f"    {name}," for name in names), ")"])
    return f"import torch\n{line}" if "torch" in used else line


def _stack_code(stack: Stack) -> str:
    """Breaks lines only between names, which may hold anything."""
    lines = [""]
    for name in stack.sources():
        if lines[-1] and len(lines[-1]) + len(repr(name)) > _WIDTH - 14:
            lines.append("")
        lines[-1] += f"{name!r}, "
    listed = "\n ".join(line.rstrip() for line in lines).removesuffix(",")
    options = [
        f"{field.name}={_option_code(getattr(stack, field.name))},"
        for field in dataclasses.fields(stack)
        if field.name != "names" and getattr(stack, field.name) != field.default
    ]
    body = textwrap.indent("\n".join([f"[{listed}],", *options]), " " * 8)
    return f"Stack(\n{body}\n    )"


def _option_code(value: object) -> str:
    if not isinstance(value, dict) or len(repr(value)) < _WIDTH - 24:
        return repr(value)
    return "\n".join(["{", *(f"    {key!r}: {each!r}," for key, each in value.items()), "}"])


def _comment(text: str) -> list[str]:
    indent = "    # "
    return textwrap.wrap(printable(text), _WIDTH, initial_indent=indent, subsequent_indent=indent)


def _literal(name: object) -> str | None:
    """Code for a key that equals the name, if there is any."""
    if isinstance(name, np.number | np.bool_):
        name = name.item()
    if isinstance(name, tuple):
        parts = [part for part in map(_literal, name) if part is not None]
        if len(parts) < len(name):
            return None
        return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"
    if isinstance(name, float) and not math.isfinite(name):
        return None
    for cls in (str, bytes, bool, int, float, type(None)):
        if isinstance(name, cls):
            return str(vars(cls)["__repr__"](name))  # not a subclass's own
    return None

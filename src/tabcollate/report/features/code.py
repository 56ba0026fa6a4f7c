"""The routing for a model as code to paste."""

from __future__ import annotations

import dataclasses
import os
import textwrap
from collections.abc import Iterator, Sequence

from tabcollate.files.options import TextOptions
from tabcollate.recipes import Recipe
from tabcollate.report.code import WIDTH, comment, literal, recipe_code
from tabcollate.report.features.routing import Routing
from tabcollate.report.findings import ColumnReport, place_of

_COLLATOR = "LiteralEvalFloat32Collate"


def features_code(reports: Sequence[ColumnReport], routing: Routing) -> str:
    entries, names, uses_torch = list[str](), {_COLLATOR, "Drop"}, False
    for key, recipe in routing.columns.items():
        if recipe.reads == "nothing" or not type(recipe).__module__.startswith("tabcollate."):
            continue
        code = recipe_code(recipe)
        names |= {code.partition("(")[0], *_parts(recipe)}
        uses_torch |= recipe.option("dtype") is not None
        if recipe.sources():
            entries += comment("If your target is among these, give it a key of its own.")
            entries += _stack(literal(key), recipe)
        else:
            entries.append(f"    {literal(key)}: {code},")
    for report in reports:
        if (cell := report.bad_cell) is not None and cell.cell is not None:
            entries += comment(f"{report.name}: row {place_of(cell)} holds {cell.cell}.")
    if dropped := [str(each.name) or "''" for each in reports if each.recipe.reads == "nothing"]:
        entries += comment(f"Dropped: {', '.join(dropped)}")
    arguments = ["columns=columns", "rest=Drop()"]
    arguments += [f"errors={routing.errors!r}"] * (routing.errors != "raise")
    arguments += [f"identify={routing.identify!r}"] * bool(routing.identify)
    imports = f"from tabcollate import {', '.join(sorted(names))}"
    if len(imports) > WIDTH:
        listed = "".join(f"    {name},\n" for name in sorted(names))
        imports = f"from tabcollate import (\n{listed})"
    if routing.data.startswith("describe("):
        imports += "\nfrom tabcollate import describe"
    return "\n".join(
        [
            *["import torch"] * uses_torch,
            imports,
            "",
            "columns = {",
            *entries,
            "}",
            f"collate = {_COLLATOR}({', '.join(arguments)}).fit({routing.data})",
        ]
    )


def data_code(data: object, options: TextOptions) -> str:
    """What the code fits on. `fit` has no options for reading text, so `describe` reads for it."""
    if not isinstance(data, str | os.PathLike):
        return "data"
    path, defaults = literal(os.fsdecode(data)), TextOptions()
    given = [
        f"{name}={literal(getattr(options, name))}"
        for name in ("encoding", "delimiter", "header_line", "no_header")
        if getattr(options, name) != getattr(defaults, name)
    ]
    return f"describe({path}, {', '.join(given)}).data" if given else str(path)


def _parts(recipe: Recipe) -> Iterator[str]:
    """The names of its vocabulary's and its transforms' classes."""
    steps = recipe.option("transform")
    for part in (recipe.option("vocabulary"), *(steps if isinstance(steps, tuple) else [steps])):
        if type(part).__module__.startswith("tabcollate."):
            yield type(part).__name__


def _stack(key: str | None, recipe: Recipe) -> list[str]:
    """Breaks lines only between names, which may hold anything."""
    lines = [""]
    for name in recipe.sources():
        if lines[-1] and len(lines[-1]) + len(repr(name)) > WIDTH - 14:
            lines.append("")
        lines[-1] += f"{name!r}, "
    listed = "\n ".join(line.rstrip() for line in lines).removesuffix(",")
    options = [
        f"{field.name}={getattr(recipe, field.name)!r},"
        for field in dataclasses.fields(recipe)
        if field.name != "names" and getattr(recipe, field.name) != field.default
    ]
    body = textwrap.indent("\n".join([f"[{listed}],", *options]), " " * 8)
    return [f"    {key}: Stack(", body, "    ),"]

"""Gives parsed dicts the type that the routing says, not the one that a block's cells show."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable

import pyarrow as pa

from tabcollate.engine.core import Engine
from tabcollate.engine.fields import Fields
from tabcollate.engine.parse_column import as_structs, parse_column
from tabcollate.engine.plan import Plan, recipe_of_field
from tabcollate.engine.routes import is_dropped
from tabcollate.errors import CollateError
from tabcollate.recipes.base import Recipe
from tabcollate.sources.buffers import chunks_of, concat
from tabcollate.sources.dict_text import is_dict_text
from tabcollate.sources.export import to_list
from tabcollate.sources.fields import absent_field, field_name, holds_text, parents_of, split_fields
from tabcollate.sources.to_arrow import to_arrow


def typed_fields(
    name: Hashable, array: pa.Array, routed: Recipe | None, plan: Plan, engine: Engine
) -> pa.Array | None:
    """A struct of the fields that are read, by name, or one such field. None if it is unread."""
    routes, prefix, array = engine.routes, f"{name}.", concat(chunks_of(array))
    recipes = [
        planned.recipe
        for planned in plan.keys
        if planned.recipe and not {name, *parents_of(name)}.isdisjoint(planned.inputs)
    ]
    if not is_dropped(routed):
        recipes.append(routed or routes.default(name))
    if any(recipe.reads == "cells" for recipe in recipes):
        return array
    if name in plan.parents and holds_text(array.type) and any(map(is_dict_text, to_list(array))):
        if (structs := as_structs(array, array, engine.precision_for(name))) is None:
            return array
        array = structs
    fields, split = dict(split_fields(array)), Fields(plan.wanted).split(name, array)
    for absent in split.names[len(split.present_names()) :]:
        key = str(absent).removeprefix(prefix).partition(".")[0]
        fields[key] = to_arrow(absent_field(array))
    typed = {}
    for key in sorted(fields):
        child = field_name(name, key)
        own = recipe_of_field(child, routed, plan, routes)
        if (field := typed_fields(child, fields[key], own, plan, engine)) is not None:
            typed[key] = field
    if typed:
        return pa.StructArray.from_arrays(list(typed.values()), list(typed))
    parsed = None
    with contextlib.suppress(CollateError):  # collating reports it, unless it is cut off
        parsed = parse_column(name, array, None, recipes, False, engine)
    is_read = recipes or name in plan.parents or name in engine.bad_rows.identify
    return parsed if parsed is not None else array if is_read else None

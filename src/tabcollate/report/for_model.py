"""Groups the columns into a model's keys: one matrix, embeddings, aligned lists and targets."""

from __future__ import annotations

from collections.abc import Collection, Container, Hashable, Sequence
from dataclasses import replace

import numpy as np

from tabcollate.codecs.vocabulary import Vocabulary
from tabcollate.core.ragged import missing_rows
from tabcollate.models import CausalLM, MultiHot
from tabcollate.recipes import Drop, Recipe, Stack
from tabcollate.report import names
from tabcollate.report.code import Routing
from tabcollate.report.dtypes import exact_options
from tabcollate.report.findings import ColumnReport
from tabcollate.report.kinds import Inferred, Kind
from tabcollate.report.labels import input_label_options, is_set
from tabcollate.report.layout import laid_out
from tabcollate.report.measure import RecipeOptions
from tabcollate.report.scaling import calendar_keys, own_transform, shared_transform
from tabcollate.report.screening import UNIQUE_NOTE, screened
from tabcollate.report.targets import IGNORED, as_target, recognised_targets

_GUESSED = "It is taken for the target by its name. If another is, give target= (--target)."


def for_a_model(
    columns: Sequence[Inferred],
    targets: Collection[Hashable] | None,
    categorical: Container[Hashable],
    is_sample: bool,
    data: str,
) -> tuple[list[ColumnReport], Routing]:
    """`data` is code for what to fit on. A column that shares a key reports that key's recipe."""
    taken = {column.name for column in columns}
    guessed = []
    if targets is None:
        targets = guessed = recognised_targets(columns, needs_one=not _language_model(columns))
    columns = [
        screened(column, column.name in targets, column.name in categorical, is_sample)
        for column in columns
    ]
    usable = [column for column in columns if column.kind is not Kind.SETTLED]
    shared = _language_model(columns)
    others = [column for column in usable if column.name not in shared]
    stacked, alone = _grouped(others, targets, taken, is_sample)
    routing = _dense_keys(stacked, taken)
    if stacked:
        shared |= dict.fromkeys((column.name for column in stacked), next(iter(routing.values())))

    reports = []
    for name, column in {column.name: column for column in [*columns, *alone]}.items():
        recipe = shared.get(name, column.report.recipe)
        if recipe == Drop():
            recipe = Drop(absent="skip")  # a request need not hold it
        if name not in shared or (name == "input_ids" and isinstance(recipe, CausalLM)):
            routing[name] = recipe
        column = column.noting(_GUESSED) if name in guessed else column
        reports.append(replace(column.report, recipe=recipe))
    errors = "missing" if any(column.values.bad_rows for column in usable) else "raise"
    unique = [column.name for column in columns if column.report.notes == (UNIQUE_NOTE,)]
    return reports, Routing(routing, errors, list(filter(names.is_id, unique))[:1], data)


def _grouped(
    columns: list[Inferred],
    targets: Container[Hashable],
    taken: Container[Hashable],
    is_sample: bool,
) -> tuple[list[Inferred], list[Inferred]]:
    """Those for the matrix, and the others, each with its recipe."""
    stacked, alone = list[Inferred](), list[Inferred]()
    by_lengths: dict[bytes, list[Inferred]] = {}
    for column in columns:
        rows = column.values.rows
        if column.name in targets:
            alone.append(as_target(column, taken))
        elif rows.rank:
            by_lengths.setdefault(rows.lengths().tobytes(), []).append(column)
        elif _can_be_stacked(column):
            stacked.append(column)
        else:
            alone.append(laid_out(column, _input_options(column, is_sample), taken))
    for group in by_lengths.values():
        if all(map(_can_be_stacked, group)):
            stacked += group
        else:
            alone += _sequences(group, taken, is_sample)
    return stacked, alone


def _dense_keys(stacked: list[Inferred], taken: Collection[Hashable]) -> dict[Hashable, Recipe]:
    """The matrix first, and then the cycles of its times."""
    if not stacked:
        return {}
    key, parents = "dense", {str(name).partition(".")[0] for name in taken}
    while key in parents:
        key += "_"
    cycles = (pair for column in stacked for pair in calendar_keys(column))
    return {key: _stack(stacked), **{name: each for name, each in cycles if name not in taken}}


def _language_model(columns: Sequence[Inferred]) -> dict[Hashable, Recipe]:
    """The columns that a CausalLM reads, if token ids come with their labels or a loss mask."""
    lengths = {
        column.name: column.values.rows.lengths()
        for column in columns
        if column.kind in (Kind.TOKENS, Kind.MASK) and column.values.rows.rank == 1
    }
    if "input_ids" not in lengths:
        return {}
    given = [c.name for c in columns if c.name in (*CausalLM.companions, "loss_mask")]
    if not all(np.array_equal(lengths.get(name, -1), lengths["input_ids"]) for name in given):
        return {}
    if set(given) <= {"attention_mask"}:
        return {}
    recipe = CausalLM(loss_mask="loss_mask" if "loss_mask" in given else None)
    return dict.fromkeys(["input_ids", *given], recipe)


def _input_options(column: Inferred, is_sample: bool) -> RecipeOptions:
    values = column.values
    if column.kind is Kind.LABELS:
        return input_label_options(column, is_sample)
    if column.is_quantity:
        steps = own_transform(column, shared_transform([column]))
        return {**values.options, "transform": steps, "fill": 0}
    options = exact_options(column.profile, values, bool(column.report.loss)) or values.options
    if column.kind is Kind.TOKENS and names.is_class(column.name):
        options = {**options, "value": IGNORED}
    return {**options, "fill": 0} if values.has_missing or values.bad_rows else options


def _can_be_stacked(column: Inferred) -> bool:
    """One quantity in each row, or vectors of one length, such as embeddings."""
    values = column.values
    if not column.is_quantity or "frombuffer" in values.options:
        return False
    if values.rows.rank != 1 or values.options or names.is_sequence(column.name):
        return not values.rows.rank
    is_even = values.lengths[0].min == values.lengths[0].max
    return is_even and (~missing_rows(values.rows)).sum() > 1


def _stack(columns: list[Inferred]) -> Stack:
    by_source: RecipeOptions = {}
    for column in columns:
        for option, value in column.values.options.items():
            by_source.setdefault(option, {})[column.name] = value
    sources = [column.name for column in columns]
    usual = shared_transform(columns)
    own = {column.name: own_transform(column, usual) for column in columns}
    steps = own[sources[0]] if len(set(own.values())) == 1 else own
    return Stack(sources, transform=steps, fill=0, **by_source)


def _sequences(
    group: list[Inferred], taken: Container[Hashable], is_sample: bool
) -> list[Inferred]:
    """Lists whose lengths agree row by row. The first of labels leads, and has the mask."""
    leader, *others = sorted(group, key=lambda c: c.kind not in (Kind.LABELS, Kind.TOKENS))
    lengths, rank = leader.values.lengths[0], leader.values.rows.rank
    are_arrays = lengths.min == lengths.max and leader.is_quantity and rank != 1
    if others and (lengths.max < 2 or are_arrays):  # which agree by chance
        return [each for column in group for each in _sequences([column], taken, is_sample)]
    options = _input_options(leader, is_sample)
    if not others and is_set(leader) and isinstance(options["vocabulary"], Vocabulary):
        return [leader.reporting(recipe=MultiHot(**options))]
    done = [laid_out(leader, options, taken)]
    for column in others:
        alone = laid_out(column, _input_options(column, is_sample), taken)
        recipe = alone.report.recipe
        if type(recipe) is type(done[0].report.recipe) and recipe.option("max_length") is None:
            # The leader's mask or offsets, and the notes on its lengths, serve all.
            flags = filter(recipe.option, ("mask", "lengths", "offsets", "batch_index"))
            aligned: RecipeOptions = {**dict.fromkeys(flags, False), "like": leader.name}
            alone = column.reporting(recipe=replace(recipe, **aligned))
        done.append(alone)
    return done

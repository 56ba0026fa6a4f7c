"""Lays the features out: numbers in one matrix, sets as multi-hot, and sequences tied."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from tabcollate.codecs.transforms import Log1p, Standardize
from tabcollate.codecs.vocabulary import Vocabulary
from tabcollate.core.ragged import Ragged, missing_rows
from tabcollate.core.reshape import with_levels
from tabcollate.kernels.contract import Array
from tabcollate.models import MultiHot
from tabcollate.recipes import Recipe, Scalar, Stack
from tabcollate.report.code import plain_name
from tabcollate.report.features import names
from tabcollate.report.features.feature import Feature, dropped, noted
from tabcollate.report.features.reading import feature_of
from tabcollate.report.findings import ColumnReport
from tabcollate.report.layouts import choose_layout
from tabcollate.sources.column import Series

_MOST_HOT = 100
_SKEWED = 2
_OF_LENGTHS = ("mask", "lengths", "offsets", "batch_index")
_TARGET = "It is taken for the target, so it has a key of its own, and a request may lack it."
_INTEGERS = "Integers are taken for quantities. Give a column of codes vocabulary=Vocabulary()."


@dataclass(frozen=True)
class Routing:
    """The arguments of the suggested collator, and the code of what it is fitted on."""

    columns: dict[Any, Recipe]
    errors: str
    identify: list[Any]
    data: str


def suggest(
    reports: Sequence[ColumnReport], columns: dict[Any, Series], is_sample: bool, data: str
) -> tuple[tuple[ColumnReport, ...], Routing]:
    """`columns` has those that could be opened. A stacked column's recipe is the whole `Stack`."""
    features = [_feature(report, columns, is_sample) for report in reports]
    taken = {report.name for report in reports}
    parents = {name.partition(".")[0] for name in taken if isinstance(name, str)}
    done: dict[Any, ColumnReport] = {}
    stacked, groups = list[Feature](), dict[bytes, list[Feature]]()
    for feature in features:
        name, rows = feature.report.name, feature.rows
        if rows is None:
            done[name] = feature.report
        elif rows.rank:
            groups.setdefault(rows.lengths().tobytes(), []).append(feature)
        elif names.names_a_target(name) and not (name == "y" and "x" in taken):  # a place
            done[name] = noted(replace(feature.report, recipe=_target(feature, rows)), _TARGET)
        elif feature.kind == "labels" or "frombuffer" in feature.options:
            done[name] = replace(feature.report, recipe=Scalar(**_options(feature)))
        else:
            stacked.append(feature)
    for group in groups.values():
        if all(map(_is_vector, group)):
            stacked += group
        else:
            done |= {report.name: report for report in _sequences(group, taken)}

    routing: dict[Any, Recipe] = {}
    if stacked:
        key = "dense"
        while key in taken or key in parents:
            key += "_"
        routing[key] = _stack(stacked)
        for feature in stacked:
            done[feature.report.name] = replace(feature.report, recipe=routing[key])
    inside = {feature.report.name for feature in stacked}
    routing |= {each.name: done[each.name].recipe for each in reports if each.name not in inside}
    errors = "missing" if any(feature.has_bad_cells for feature in features) else "raise"
    identify = [feature.report.name for feature in features if feature.is_row_id][:1]
    return tuple(done[each.name] for each in reports), Routing(routing, errors, identify, data)


def _feature(report: ColumnReport, columns: dict[Any, Series], is_sample: bool) -> Feature:
    if (name := plain_name(report.name)) is None:
        return dropped(report, "Code can't spell its name, so it is dropped. Rename it.")
    report = replace(report, name=name)
    if name in columns:
        feature = feature_of(report, columns[name], is_sample)
        if feature.kind == "numbers" and _may_be_codes(report, feature):
            return replace(feature, report=noted(feature.report, _INTEGERS))
        return feature
    return dropped(report) if report.recipe.reads == "nothing" else Feature("settled", report)


def _may_be_codes(plain: ColumnReport, feature: Feature) -> bool:
    is_integer = plain.recipe.option("dtype") is torch.int64 and not feature.options
    if not is_integer or names.names_a_target(plain.name):
        return False
    values = _values(feature)
    return 2 < len(np.unique(values)) <= len(values) / 2 and values.min() >= 0


def _values(feature: Feature) -> Array:
    assert feature.rows is not None
    values = feature.rows.values[~feature.rows.missing()]
    return np.asarray(values[np.isfinite(values)])


def _target(feature: Feature, rows: Ragged) -> Recipe:
    """Cross-entropy takes int64, and the other losses floats."""
    if feature.kind == "labels":
        return Scalar(**feature.options, absent="skip")
    values = _values(feature)
    is_whole = not rows.missing().any() and np.isin(rows.values, np.arange(10_000)).all()
    is_class = is_whole and values.max(initial=0) > 1 and names.names_classes(feature.report.name)
    dtype = torch.int64 if is_class else _float_for(feature)
    return Scalar(**feature.options, dtype=dtype, absent="skip")


def _float_for(target: Feature) -> torch.dtype | None:
    """A target is not scaled, so float32 may not hold it."""
    is_large = target.kind != "labels" and np.abs(_values(target)).max(initial=0) > 2**24
    return torch.float64 if is_large else None


def _options(feature: Feature) -> dict[str, Any]:
    if feature.kind == "labels":
        return feature.options
    return {**feature.options, "transform": _transform([feature]), "fill": 0}


def _transform(features: list[Feature]) -> Any:
    """One transform serves the whole matrix, so it takes logarithms if a third of it needs them."""
    widths = [_width(each) if _is_vector(each) else 1 for each in features]
    skewed = sum(width for width, each in zip(widths, features, strict=True) if _is_skewed(each))
    return (Log1p(), Standardize()) if 3 * skewed >= sum(widths) else Standardize()


def _is_skewed(feature: Feature) -> bool:
    """Whether it has a long tail that logarithms shorten, as counts have but not timestamps."""
    values = _values(feature)
    skew = _skew(values)
    return skew > _SKEWED and _skew(Log1p()(values)) < 0.75 * skew


def _skew(values: Array) -> float:
    if not values.size or not (deviation := values.std()):
        return 0
    return float((((values - values.mean()) / deviation) ** 3).mean())


def _width(feature: Feature) -> int:
    return feature.report.lengths[0].max


def _is_vector(feature: Feature) -> bool:
    """Numbers of one length in every row, as of an embedding."""
    rows = feature.rows
    if rows is None or rows.rank != 1 or feature.kind != "numbers" or feature.options:
        return False
    is_even = feature.report.lengths[0].min == _width(feature)
    is_sequence = names.names_a_sequence(feature.report.name)
    is_target = names.names_a_target(feature.report.name)
    return is_even and not is_sequence and not is_target and (~missing_rows(rows)).sum() > 1


def _stack(features: list[Feature]) -> Stack:
    units = {each.report.name: each.options["time_unit"] for each in features if each.options}
    return Stack(
        [each.report.name for each in features],
        transform=_transform(features),
        fill=0,
        time_unit=units or None,
    )


def _sequences(group: list[Feature], taken: Container[Any]) -> list[ColumnReport]:
    """Lists whose lengths agree row by row. The first of labels leads, and has the mask."""
    leader, *others = sorted(
        group, key=lambda each: (names.names_a_target(each.report.name), each.kind != "labels")
    )
    lengths = leader.report.lengths[0]
    are_arrays = lengths.min == lengths.max and leader.kind == "numbers" and leader.report.rank != 1
    if others and (lengths.max < 2 or are_arrays):  # which agree by chance
        return [report for each in group for report in _sequences([each], taken)]
    if not others and _is_set(leader):
        return [replace(leader.report, recipe=MultiHot(**leader.options))]
    first = _laid_out(leader, taken)
    return [first, *(_laid_out(each, taken, first) for each in others)]


def _laid_out(
    feature: Feature, taken: Container[Any], leader: ColumnReport | None = None
) -> ColumnReport:
    report, options = feature.report, _options(feature)
    assert feature.rows is not None
    if is_target := names.names_a_target(report.name):
        options = {**feature.options, "absent": "skip"}
        if dtype := _float_for(feature):
            options["dtype"] = dtype
    recipe, notes = choose_layout(report.name, feature.rows, report.lengths, options, taken)
    if leader and type(recipe) is type(leader.recipe) and recipe.option("max_length") is None:
        # The leader's mask or offsets, and the notes on its lengths, serve all.
        changes: dict[str, Any] = {flag: False for flag in _OF_LENGTHS if recipe.option(flag)}
        changes["like"] = leader.name
        recipe, notes = replace(recipe, **changes), []
    return noted(replace(report, recipe=recipe), *notes, *[_TARGET] * is_target)


def _is_set(feature: Feature) -> bool:
    """Of a few labels, none twice in a row."""
    rows, name = feature.rows, feature.report.name
    if (
        rows is None
        or rows.rank != 1
        or not isinstance(feature.options.get("vocabulary"), Vocabulary)
    ):
        return False
    if names.names_a_sequence(name) or names.names_ids(name) or names.names_a_target(name):
        return False
    rows = with_levels(rows, 1)
    labels, codes = np.unique(rows.values, return_inverse=True)
    pairs = np.repeat(np.arange(len(rows)), rows.lengths()) * len(labels) + codes
    return len(labels) <= _MOST_HOT and len(np.unique(pairs)) == len(pairs)

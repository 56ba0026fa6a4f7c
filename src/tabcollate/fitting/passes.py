"""The passes over the data: here, piece by piece, or in Ray's tasks."""

from __future__ import annotations

import contextlib
import os
import pickle
import warnings
from collections.abc import Callable, Container, Generator, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa
from tqdm import tqdm  # type: ignore[import-untyped,unused-ignore]

from tabcollate.core.policy import Options
from tabcollate.engine.bad_rows import no_good_row
from tabcollate.engine.core import Engine
from tabcollate.engine.routes import Routes
from tabcollate.errors import CollateError, CollateWarning
from tabcollate.files.libraries import is_ray_dataset
from tabcollate.files.options import TextOptions
from tabcollate.files.request import Piece, Request
from tabcollate.files.stream import read_pieces
from tabcollate.fitting.findings import Findings
from tabcollate.fitting.learn import learn
from tabcollate.fitting.observe import Observer
from tabcollate.recipes.base import Recipe, as_recipe
from tabcollate.recipes.fitted import Fit
from tabcollate.sources.fields import parents_of
from tabcollate.steps.transform import needs_statistics

Observed: TypeAlias = tuple[Findings, list[CollateError]]
_MOST_ROWS = 1 << 20  # of a table in memory, at once
_ONE_SHOT = Iterator, pa.RecordBatchReader
_CHAINED = "a step learns from what an earlier one gives"
_TOO_CLOSE = "many values lie too close together for their quantiles to show at once"


def fit(
    data: Any,
    engine: Engine,
    *,
    extend: bool = False,
    progress: bool = False,
    file_options: TextOptions = TextOptions(),  # noqa: B008
    is_hooked: bool = False,
    prepare: Callable[[Any], Any] | None = None,
) -> Fit:
    """`is_hooked` and `prepare` are for subclasses, as `Observer` says."""
    routes = _to_extend(engine) if extend else _as_declared(engine.routes)
    options = replace(
        engine.options, warned=None, first_seen=None, quiet=True, fitting=True, is_fitted=False
    )
    policy = replace(engine.bad_rows, on_error=None)
    growing = routes.fit.vocabularies() if routes.fit else []
    observer = Observer(options, routes, policy, growing, is_hooked, prepare)
    file_options.check(isinstance(data, str | os.PathLike))
    request = Request(options=file_options, progress=progress)
    if isinstance(data, _ONE_SHOT) and any(
        map(_learns_twice, [*routes.columns.values(), routes.rest])
    ):
        raise _read_once(_CHAINED)
    found = one_pass(data, observer, engine, request)
    fitted = learn(found, routes, engine.options, sees_all=prepare is None)
    while _has_more(fitted.recipes(), engine.options, {*found.parents.values()}):
        reason = _TOO_CLOSE if found.too_coarse else _CHAINED
        if isinstance(data, _ONE_SHOT):
            raise _read_once(reason)
        ask = routes.override and partial(_fitted_answer, routes, fitted)
        routes = Routes(fitted.recipes(), routes.rest, ask, fitted, True)
        observer = replace(
            observer, routes=routes, growing=[], earlier=found.too_coarse, is_first_pass=False
        )
        found = one_pass(data, observer, None, request)
        if not found.rows:
            raise _read_once(reason)
        fitted = learn(found, routes, engine.options, sees_all=prepare is None)
    for name in policy.identify:
        if found.names.keys().isdisjoint([name, *parents_of(name)]):
            text = "identify= names it, but the data has no such column. Check its spelling."
            warnings.warn(f"column {name!r}: {text}", CollateWarning, stacklevel=3)
    return fitted


def one_pass(data: Any, observer: Observer, engine: Engine | None, request: Request) -> Findings:
    """Bad cells are reported through `engine`, which only the first pass is given."""
    found, good_rows, first_bad = Findings(), 0, None
    seen = (
        _on_ray(data, observer, request.progress)
        if is_ray_dataset(data)
        # A copy, since it counts down the rows that it reads. A subclass expects columns.
        else _here(data, observer, replace(request, takes_rows=observer.prepare is None))
    )
    with contextlib.closing(seen):
        for findings, bad_cells in seen:
            found.merge(findings)
            if engine is not None:
                engine.bad_rows.report(bad_cells, engine.options)
            good_rows += observer.bad_rows.count_good(findings.rows, bad_cells)
            first_bad = first_bad or next(iter(bad_cells), None)
    if first_bad is not None and not good_rows:
        raise no_good_row(first_bad)
    return found


def _learns_twice(recipe: Recipe | None) -> bool:
    if recipe is None:
        return False
    transforms = map(recipe.steps_of, recipe.sources() or [None])
    return any(sum(map(needs_statistics, steps)) > 1 for steps in transforms)


def _has_more(
    recipes: Mapping[Hashable, Recipe | None], options: Options, structs: Container[Hashable] = ()
) -> bool:
    """The recipe of a struct learns nothing itself. Its fields get their own."""
    return any(
        name not in structs and recipe.reading(options, name).needs_fit
        for key, recipe in recipes.items()
        if recipe is not None
        for name in recipe.columns_of(key)
    )


def _read_once(reason: str) -> CollateError:
    return CollateError(
        f"fit() must read the data again, since {reason}, but this data can be read only once. "
        "Pass a list of batches, a path or a dataset."
    )


def _fitted_answer(routes: Routes, fit: Fit, key: Hashable) -> Recipe | None:
    """A subclass's `recipe_for` knows nothing of the passes so far."""
    answer = routes.override and routes.override(key)
    return (
        fit.columns[key].recipe if key in fit.columns and answer is routes.columns[key] else answer
    )


def _as_declared(shown: Routes) -> Routes:
    if shown.fit is None:
        return replace(shown, is_lenient=True)
    fit = shown.fit.edited(shown.columns, shown.rest)
    ask = shown.override and partial(_declared_answer, shown.override, shown.fit, fit)
    return Routes(fit.declared(), fit.rest.declared, ask, None, True)


def _declared_answer(
    ask: Callable[[Hashable], Recipe | None], shown: Fit, fit: Fit, key: Hashable
) -> Recipe | None:
    """A subclass's `recipe_for` may answer with the recipes of the last fit."""
    answer, last = ask(key), shown.inherited.get(key) or shown.columns.get(key) or shown.rest
    if answer is last.recipe:
        return fit.columns.get(key, fit.rest).declared
    return shown.split(as_recipe(answer, key), last).declared


def _to_extend(engine: Engine) -> Routes:
    routes = engine.routes
    fit = routes.fit and routes.fit.edited(routes.columns, routes.rest)
    if fit is None or not (fit.vocabularies() or _has_more(routes.columns, engine.options)):
        raise CollateError(
            "this collator has learnt no labels, so there is nothing to extend. Labels that were "
            "given, also from another collator, stay as they are. Extend the collator that learnt "
            "them, or fit without extend=True."
        )
    return Routes(fit.recipes(), fit.rest.recipe, routes.override, fit, True)


def _here(data: Any, observer: Observer, request: Request) -> Generator[Observed, None, None]:
    with contextlib.closing(read_pieces(data, request)) as pieces:
        for piece in pieces:
            _refuse_pickles(request.pickled, observer.routes)
            for part in _parts(piece):
                try:
                    findings, bad_cells = observer.observe(
                        part.data, part.file in request.delimited
                    )
                except CollateError as error:
                    _place(error, part)
                    raise
                findings.lacking |= request.lacking
                yield findings, [_place(error, part) for error in bad_cells]


def _parts(piece: Piece) -> Iterator[Piece]:
    rows = getattr(piece.data, "iloc", piece.data)
    is_table = isinstance(piece.data, pa.Table | pa.RecordBatch) or rows is not piece.data
    if not is_table or len(piece.data) <= _MOST_ROWS:
        yield piece
        return
    for start in range(0, len(piece.data), _MOST_ROWS):
        yield Piece(rows[start : start + _MOST_ROWS], piece.file, piece.first_row + start)


def _place(error: CollateError, piece: Piece) -> CollateError:
    if error.row is not None:
        error.row += piece.first_row
    if piece.file is not None:
        error.args = (f"{error.args[0]} (In {piece.file!r}.)",)
    return error


def _refuse_pickles(pickled: dict[str, str], routes: Routes) -> None:
    for name in pickled:
        if not routes.is_unread(name):
            raise CollateError(
                "it holds pickles, which no file is trusted with. Drop() it, or load it with Ray.",
                column=name,
            )


def _on_ray(dataset: Any, observer: Observer, progress: bool) -> Generator[Observed, None, None]:
    def observe(block: pa.Table) -> pa.Table:
        result: Observed | CollateError
        try:
            result = observer.observe(block) if len(block) else (Findings(), [])
        except CollateError as error:  # which Ray would wrap in one of its own
            result = error
        return pa.table({"findings": pa.array([pickle.dumps(result)], pa.large_binary())})

    results = dataset.map_batches(
        observe, batch_format="pyarrow", batch_size=None, zero_copy_batch=True
    )
    with tqdm(desc="Fitting", unit=" rows", unit_scale=True, disable=not progress) as bar:
        for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
            if not len(block):  # which has no columns either
                continue
            for cell in block["findings"]:
                if isinstance(result := pickle.loads(cell.as_buffer()), CollateError):
                    raise result
                bar.update(result[0].rows)
                yield result

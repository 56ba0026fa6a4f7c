"""Groups the kinds into a model's keys: one matrix, embeddings, tied sequences and targets."""

from __future__ import annotations

import math
from collections.abc import Collection, Container, Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from tabcollate.codecs.time_objects import SECONDS
from tabcollate.codecs.vocabulary import Hash, Vocabulary
from tabcollate.core.ragged import missing_rows
from tabcollate.errors import CollateError, quote
from tabcollate.kernels.contract import Array
from tabcollate.kernels.words import NUMBER
from tabcollate.models import CausalLM, MultiHot
from tabcollate.recipes import Drop, Recipe, Scalar, Stack
from tabcollate.report import kinds, names
from tabcollate.report.code import Routing, plain_name
from tabcollate.report.dtypes import exact_options, is_large
from tabcollate.report.findings import ColumnReport
from tabcollate.report.kinds import FEW_ROWS, Inferred, Kind
from tabcollate.report.measure import RecipeOptions, Values, read
from tabcollate.report.profile import is_blank
from tabcollate.report.routing import count_of_bad_cells, laid_out, sorted_labels
from tabcollate.steps.calendar import Cyclic, Part, TimePart
from tabcollate.steps.quantiles import Clip, Quantile
from tabcollate.steps.scaling import Log1p, Standardize
from tabcollate.steps.transform import Step, as_steps

_MOST_CLASSES = 1000
_MOST_HOT = 100
_MOST_LABELS = 100_000  # of a Vocabulary
_LEAST_BUCKETS = 2**18
_GREATEST = 1e150  # whose square still fits float64
_SKEWED = 2
_LEAST_DISTINCT = 100  # values, to tell outliers and learn quantiles from
_FAR = 10  # times the width of the middle
_CLIPPED = (0.01, 0.99)
_DAY = 86400
_CYCLES: dict[Part, tuple[int, int]] = {
    "hour": (24, _DAY),
    "weekday": (7, 7 * _DAY),
    "month": (12, 365 * _DAY),
}
_IGNORED = -100  # the label that cross-entropy leaves out
_QUANTITIES = (Kind.NUMBERS, Kind.TIMES)
_PLACEHOLDERS = frozenset(["?", "-", ".", "n.a.", "unknown", "missing"])
_SENTINELS = (-99, -200, -999, -9999, -99999)
_GUESSED = "It is taken for the target by its name. If another is, give target= (--target)."
_UNIQUE = "It differs in every row, so it predicts nothing. It is dropped."


def for_a_model(
    columns: Sequence[Inferred],
    targets: Collection[Hashable] | None,
    categorical: Container[Hashable],
    is_sample: bool,
    data: str,
) -> tuple[list[ColumnReport], Routing]:
    """A column that shares a key has that key's recipe in its report."""
    taken = {column.name for column in columns}
    guessed = _recognised_targets(columns) if targets is None else []
    targets = targets or guessed
    columns = [
        _screened(column, column.name in targets, column.name in categorical, is_sample)
        for column in columns
    ]
    shared = _language_model(columns)
    stacked, groups = list[Inferred](), dict[Hashable, list[Inferred]]()
    done = {column.name: column for column in columns}
    for column in columns:
        if column.kind is Kind.SETTLED or column.name in shared:
            continue
        rows = column.values.rows
        if column.name in targets:
            done[column.name] = _target(column, taken)
        elif rows.rank:
            groups.setdefault(rows.lengths().tobytes(), []).append(column)
        elif _can_be_stacked(column):
            stacked.append(column)
        else:
            done[column.name] = laid_out(column, _input_options(column, is_sample), taken)
    for group in groups.values():
        if all(map(_can_be_stacked, group)):
            stacked += group
        else:
            done |= {column.name: column for column in _sequences(group, taken, is_sample)}

    routing: dict[Hashable, Recipe] = {}
    if stacked:
        key, parents = "dense", {str(name).partition(".")[0] for name in taken}
        while key in parents:
            key += "_"
        routing[key] = _stack(stacked)
        shared |= {column.name: routing[key] for column in stacked}
        for column in stacked:
            routing |= {name: recipe for name, recipe in _calendar(column) if name not in taken}
    reports = []
    for name, column in done.items():
        recipe = shared.get(name, column.report.recipe)
        if recipe == Drop():
            recipe = Drop(absent="skip")  # a request need not hold it
        if name not in shared or (name == "input_ids" and isinstance(recipe, CausalLM)):
            routing[name] = recipe
        column = column.noting(_GUESSED) if name in guessed else column
        reports.append(replace(column.report, recipe=recipe))
    kept = [column for column in columns if column.kind is not Kind.SETTLED]
    errors = "missing" if any(column.values.bad_rows for column in kept) else "raise"
    dropped = [column for column in columns if column.report.notes == (_UNIQUE,)]
    identify = [column.name for column in dropped if names.is_id(column.name)][:1]
    return reports, Routing(routing, errors, identify, data)


def _recognised_targets(columns: Sequence[Inferred]) -> list[Hashable]:
    given = [column.name for column in columns]
    is_a_place = "x" in given and "y" in given
    targets = [name for name in given if names.is_target(name) and not (is_a_place and name == "y")]
    if _language_model(columns):
        return targets
    if len(targets) == 1 and _is_sure_target(given.index(targets[0]), columns):
        return targets
    problem = "no column is named like a target"
    if targets:
        problem = f"{quote(targets)} may be the target, or only be named like one"
    raise CollateError(
        f"{problem}, and a target among the features would leak into the model. Name it with "
        "target= (--target NAME), or say that there is none with target=[] (--target ''). "
        f"The columns: {quote(given)}"
    )


def _is_sure_target(place: int, columns: Sequence[Inferred]) -> bool:
    """Ratings, classes and sales targets are often features, and so is a record's label."""
    named = columns[place]
    name = str(named.name).lower()
    if name in ("label", "labels", "target") and len(named.values.counts) <= 2:
        return True
    others = [column for column in columns if column is not named]
    if any(_may_be_outcome(column) for column in others):
        return False
    if name == "rating":  # of an item by a user
        return sum(names.is_id(column.name) for column in others) >= 2
    if name == "class":
        return all(column.kind is Kind.SETTLED for column in columns[place + 1 :])
    return names.is_outcome(name)


def _may_be_outcome(column: Inferred) -> bool:
    """A column of 0 and 1, or of yes and no."""
    values = column.values
    if values.rows.rank or len(values.counts) != 2:
        return False
    return values.is_binary or {text.lower() for text in column.profile.texts} == {"yes", "no"}


def _screened(column: Inferred, is_target: bool, is_categorical: bool, is_sample: bool) -> Inferred:
    """With codes read as labels, and dropped if a model can't use it."""
    if (name := plain_name(column.name)) is None:
        return column.dropped("Code can't spell its name, so it is dropped. Rename it.")
    if column.kind is Kind.CODES or (is_categorical and column.profile is not kinds.UNSEEN):
        column = _as_labels(column)
    column = _with_missing(column) if column.kind is Kind.NUMBERS else column
    column, values = column.reporting(name=name), column.values
    if column.kind is Kind.SETTLED:
        return column
    if not values.present.size:
        return column.dropped("It has no values, and is dropped.")
    if values.ambiguous_cell is not None:
        return column.dropped("Dropped, as it is ambiguous.")
    if not is_target and not is_categorical and (why := _why_useless(column, is_sample)):
        return column.dropped(why)
    if values.bad_rows:
        note = f'errors="missing" reads its {count_of_bad_cells(values)} as missing.'
        column = column.noting(note)
    return column.noting(*_cautions(column, is_target, is_sample))


def _with_missing(column: Inferred) -> Inferred:
    """A word such as "?" among numbers, or a recurring -999 far below all others, means missing."""
    values, texts = column.values, column.profile.texts if column.values.bad_rows else []
    listed: list[object] = [*sorted({text for text in texts if text.lower() in _PLACEHOLDERS})]
    if (least := values.present.min(initial=0)) in _SENTINELS:
        others = values.present[values.present != least]
        if FEW_ROWS <= others.size < values.present.size - 1 and others.min() > least / 4:
            listed.append(int(least))
    if not listed or values.rows.rank:
        return column
    values = read(column.profile.cells, {**values.options, "missing": listed})
    column = replace(column, values=values).noting(f"{quote(listed)} is taken to mean missing.")
    return column.reporting(
        missing=values.missing, bad_cell=values.bad_cell or values.ambiguous_cell
    )


def _as_labels(column: Inferred) -> Inferred:
    labels, found = kinds.as_labels(column.profile), column.report
    return labels.reporting(name=found.name, type=found.type, loss=found.loss)


def _cautions(column: Inferred, is_target: bool, is_sample: bool) -> Iterator[str]:
    values, texts = column.values, column.profile.texts
    are_digits = 2 * sum(map(str.isdigit, texts)) > len(texts)
    if column.kind is Kind.LABELS and are_digits and kinds.has_leading_zeros(texts):
        yield "Leading zeros are part of a label. Have your reader keep it text."
    is_coded = column.kind is Kind.LABELS and not is_target
    if is_coded and (words := _input_options(column, is_sample).get("missing")):
        yield f"{quote(words)} is taken to mean missing. For a label, write missing=[]."
    is_clipped = not is_target and len(values.counts) >= _LEAST_DISTINCT
    if np.isinf(values.present).any() and not is_clipped:
        yield "It has infinities, which stay. Replace them before training."
    if column.kind is Kind.NUMBERS and column.profile.leaf_type == "integer" and not is_target:
        do_recur = 2 < len(values.counts) <= values.present.size / 2
        if do_recur and values.present.min() >= 0:
            yield "Integers are taken for quantities. Name codes in categorical= (--categorical)."


def _why_useless(column: Inferred, is_sample: bool) -> str | None:
    values, name = column.values, column.name
    count, distinct = values.present.size, len(values.counts)
    if names.is_row_number(name) and not values.rows.rank:
        return "The table's index is dropped."
    if column.kind is Kind.LABELS and kinds.are_amounts(column.profile.texts):
        return "Numbers with units or signs such as $ are dropped. Strip those."
    if column.kind in _QUANTITIES and np.abs(_finite(values)).max(initial=0) > _GREATEST:
        return "Numbers too large to standardize are dropped."
    if values.rows.rank:
        return None
    # A time that never changed in training is far off in every later request.
    is_time = column.kind is Kind.TIMES or (names.is_time(name) and is_large(values))
    is_certain = count >= FEW_ROWS and not is_sample and not values.has_missing
    if distinct == 1 and column.kind is not Kind.MASK and (is_certain or (is_time and count > 1)):
        return "It is the same in every row, so it predicts nothing. It is dropped."
    # Hashes may collide, so a few repeats prove nothing.
    is_unique = column.kind is Kind.LABELS and distinct >= max(FEW_ROWS, 0.999 * count)
    if is_unique and (not is_sample or str(name).lower() in ("id", "row_id", "uuid")):
        return _UNIQUE
    return None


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


def _target(column: Inferred, taken: Container[Hashable]) -> Inferred:
    """Not scaled. Cross-entropy takes int64 codes from 0, and the other losses take floats."""
    if _has_numbered_classes(column):
        column = _as_labels(column)
    values = column.values
    options = {**values.options, "absent": "skip"}
    if column.kind is Kind.LABELS:
        options |= _coded(column, Vocabulary(closed=len(values.counts) <= _MOST_CLASSES), True)
        if _is_set(column) and not values.has_missing:
            return column.reporting(recipe=MultiHot(**options))
    if column.kind in (Kind.LABELS, Kind.TOKENS):
        has_missing = values.has_missing or options.get("missing")
        options |= {"dtype": torch.int64, "fill": _IGNORED if has_missing else None}
        if values.rows.rank:
            options["value"] = _IGNORED
    elif is_large(values):
        options["dtype"] = torch.float64
    if values.has_missing:
        column = column.noting(f"Missing targets are {options.get('fill', 'NaN')}.")
    return laid_out(column, options, taken)


def _has_numbered_classes(column: Inferred) -> bool:
    """Zeros and ones stay floats, as binary cross-entropy takes them."""
    values = column.values
    if column.kind is not Kind.NUMBERS or values.rows.rank or not values.is_whole:
        return False
    has_two = len(values.counts) == 2 and values.present.size >= FEW_ROWS
    is_named = names.is_class(column.name) and len(values.counts) <= _MOST_CLASSES
    return (has_two or is_named) and not values.is_binary


def _coded(column: Inferred, coding: Vocabulary | Hash, is_target: bool) -> RecipeOptions:
    """Readers disagree on words such as NA, so the recipe says. A class may be called None."""
    options = {**column.values.options, "vocabulary": coding}
    labels = sorted_labels(column.values) if isinstance(coding, Vocabulary) else []
    if words := [label for label in labels if is_blank(label)]:
        are_numbers = all(NUMBER.fullmatch(label) or label in words for label in labels)
        are_quoted = column.values.rows.rank and not options.get("separator")
        options["missing"] = [] if are_quoted or (is_target and not are_numbers) else words
    return options


def _input_options(column: Inferred, is_sample: bool) -> RecipeOptions:
    values = column.values
    if column.kind is Kind.LABELS:
        return _coded(column, _coding(values.counts, is_sample), False)
    if column.kind in _QUANTITIES:
        return {
            **values.options,
            "transform": _for_outliers(column, _transform([column])),
            "fill": 0,
        }
    options = exact_options(column.profile, values, bool(column.report.loss)) or values.options
    if column.kind is Kind.TOKENS and names.is_class(column.name):
        options = {**options, "value": _IGNORED}
    return {**options, "fill": 0} if values.has_missing or values.bad_rows else options


def _coding(counts: Array, is_sample: bool) -> Vocabulary | Hash:
    """Where most rows of a sample bring a new label, there is no telling how many there are."""
    is_open = is_sample and len(counts) >= FEW_ROWS and 2 * (counts == 1).sum() > counts.sum()
    if is_open or len(counts) > _MOST_LABELS:
        return Hash(max(_LEAST_BUCKETS, 1 << (2 * len(counts)).bit_length()))
    return Vocabulary()


def _can_be_stacked(column: Inferred) -> bool:
    """One quantity in each row, or vectors of one length, such as embeddings."""
    values = column.values
    if column.kind not in _QUANTITIES or "frombuffer" in values.options:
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
    usual = _transform(columns)
    own = {column.name: _for_outliers(column, usual) for column in columns}
    steps = own[sources[0]] if len(set(own.values())) == 1 else own
    return Stack(sources, transform=steps, fill=0, **by_source)


def _transform(columns: list[Inferred]) -> Step | tuple[Step, ...]:
    """One transform serves the whole matrix, so it takes logarithms if a third of it needs them."""
    widths = [math.prod(column.values.padded_shape[1:]) for column in columns]
    are_skewed = [_has_long_tail(_finite(column.values)) for column in columns]
    needs_logs = np.average(are_skewed, weights=widths) >= 1 / 3
    return (Log1p(), Standardize()) if needs_logs else Standardize()


def _for_outliers(column: Inferred, usual: Step | tuple[Step, ...]) -> Step | tuple[Step, ...]:
    """Other steps, if the usual ones would leave values far out and the rest all but equal."""
    numbers = _finite(column.values)
    if column.kind is not Kind.NUMBERS or len(column.values.counts) < _LEAST_DISTINCT:
        return usual
    steps = as_steps(usual)
    numbers = Log1p()(numbers) if Log1p() in steps else numbers
    if numbers.size == column.values.present.size and not _has_outliers(numbers):
        return usual
    clipped = numbers.clip(*np.quantile(numbers, _CLIPPED))
    if not clipped.std() or _has_outliers(clipped):
        return Quantile(output="normal")
    return Clip(quantiles=_CLIPPED), *steps


def _has_outliers(numbers: Array) -> bool:
    """Some lie far beyond the middle 90%."""
    low, high = np.quantile(numbers, (0.05, 0.95))
    return bool(max(numbers.max() - high, low - numbers.min()) > _FAR * (high - low))


def _calendar(column: Inferred) -> Iterator[tuple[str, Recipe]]:
    """The places of times in each cycle that they go through at least twice."""
    values = column.values
    if column.kind is not Kind.TIMES or len(values.counts) < FEW_ROWS:
        return
    spanned = np.ptp(values.present) * float(SECONDS[values.options["time_unit"]])
    for part, (period, seconds) in _CYCLES.items():
        if spanned < 2 * seconds:
            continue
        parts = read(values.cells, {**values.options, "transform": TimePart(part)})
        # Durations have no calendar, and dates no hours.
        if not parts.bad_rows and len(np.unique(TimePart(part)(parts.present))) > 1:
            steps = TimePart(part), Cyclic(period)
            options = {**values.options, "source": column.name, "transform": steps, "fill": 0}
            yield f"{column.name}_{part}", Scalar(**options)


def _has_long_tail(numbers: Array) -> bool:
    """One that logarithms shorten, as counts have but not timestamps."""
    skew = _skew(numbers)
    return skew > _SKEWED and _skew(Log1p()(numbers)) < 0.75 * skew


def _skew(numbers: Array) -> float:
    if not numbers.size or not (deviation := numbers.std()):
        return 0
    return float((((numbers - numbers.mean()) / deviation) ** 3).mean())


def _finite(values: Values) -> Array:
    return np.asarray(values.present[np.isfinite(values.present)])


def _sequences(
    group: list[Inferred], taken: Container[Hashable], is_sample: bool
) -> list[Inferred]:
    """Lists whose lengths agree row by row. The first of labels leads, and has the mask."""
    leader, *others = sorted(group, key=lambda c: c.kind not in (Kind.LABELS, Kind.TOKENS))
    lengths, rank = leader.values.lengths[0], leader.values.rows.rank
    are_arrays = lengths.min == lengths.max and leader.kind in _QUANTITIES and rank != 1
    if others and (lengths.max < 2 or are_arrays):  # which agree by chance
        return [each for column in group for each in _sequences([column], taken, is_sample)]
    options = _input_options(leader, is_sample)
    if not others and _is_set(leader) and isinstance(options["vocabulary"], Vocabulary):
        return [leader.reporting(recipe=MultiHot(**options))]
    done = [laid_out(leader, options, taken)]
    for column in others:
        alone = laid_out(column, _input_options(column, is_sample), taken)
        recipe = alone.report.recipe
        if type(recipe) is type(done[0].report.recipe) and recipe.option("max_length") is None:
            # The leader's mask or offsets, and the notes on its lengths, serve all.
            flags = filter(recipe.option, ("mask", "lengths", "offsets", "batch_index"))
            tied: RecipeOptions = {**dict.fromkeys(flags, False), "like": leader.name}
            alone = column.reporting(recipe=replace(recipe, **tied))
        done.append(alone)
    return done


def _is_set(column: Inferred) -> bool:
    """Of a few labels, none twice in a row."""
    rows, name = column.values.rows, column.name
    if column.kind is not Kind.LABELS or rows.rank != 1 or len(column.values.counts) > _MOST_HOT:
        return False
    if names.is_sequence(name) or names.is_id(name):
        return False
    pairs = np.repeat(np.arange(len(rows)) << 33, rows.lengths()) + rows.values.ravel()
    return len(np.unique(pairs)) == len(pairs)

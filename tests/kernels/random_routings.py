"""Seeded routings, with batches for them in every container and with some bad cells."""

import datetime
import json
import math
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch

import tabcollate as tc

WORDS = ["a", "b", "7", "7.0", "New York", "true", "TRUE", "é", "a-label-of-more-than-16-bytes"]
WORDS += ["NA", " a", "e\u0301", "007", "a,b", "?"]
EPOCH = datetime.datetime(1970, 1, 1)
LEAVES = {
    "small": lambda rng: rng.randrange(9),
    "int": lambda rng: rng.choice([rng.randrange(-300, 300), 7, 2**24 + 1, -(2**40), 20240105]),
    "float": lambda rng: rng.choice([rng.uniform(-9, 9), rng.uniform(0, 1e4), 2.0, -0.0]),
    "whole": lambda rng: float(rng.randrange(9)),
    "mixed": lambda rng: rng.choice([rng.randrange(400), rng.random(), 3]),
    "bool": lambda rng: rng.random() < 0.5,
    "word": lambda rng: rng.choice(WORDS),
    "time": lambda rng: EPOCH + datetime.timedelta(milliseconds=rng.randrange(-(9**8), 9**12)),
    "date": lambda rng: datetime.date(2000 + rng.randrange(30), 2, 1 + rng.randrange(28)),
}
JUNK = ["?", "[1,", "1,234", "(250)", "", " ", [[1]], 2.5, math.inf, 1e39, 2**70, {"a": 1}, "[UNK]"]
TO_LEARN = r"(Vocabulary|Standardize|Quantile|MinMax)\(\)|quantiles=|buckets=3\)"
DTYPES = [torch.int64, torch.int32, torch.uint8, torch.bool, torch.float16, torch.bfloat16]
DTYPES += [torch.float32, torch.float64] * 2


def maybe(rng, share, *choices):
    return rng.choice(choices) if rng.random() < share else None


def make_cells(rng, leaf, rank, lengths):
    gaps, width = rng.choice([0, 0, 0.15, 0.15, 1]), maybe(rng, 0.5, 1, 2, 3)

    def item(depth, length=None):
        if rng.random() < (gaps if length is None else gaps / 4):
            return None
        if not depth:
            return LEAVES[leaf](rng)
        count = (width or rng.randrange(4)) if length is None else length
        return [item(depth - 1) for _ in range(count)]

    return [item(rank, length) for length in lengths]


def as_text(rng, cells, separator):
    def plain(cell):
        if isinstance(cell, list):
            return list(map(plain, cell))
        return str(cell) if isinstance(cell, datetime.date) else cell

    write = rng.choice([str, json.dumps, lambda cell: str(cell).replace(",", "")])
    texts = []
    for cell in map(plain, cells):
        if separator and isinstance(cell, list):
            texts.append(separator.join("" if item is None else str(item) for item in cell))
        else:
            texts.append(write(cell) if isinstance(cell, list) else cell is not None and str(cell))
    return [text or None for text in texts]


def in_a_format(rng, leaf, columns, names):
    """Writes the cells in one, and gives the options that read it."""
    if leaf in ("time", "date"):
        form = rng.choice(["%d/%m/%Y", "%m%d%y", "%d.%m.%Y_%H:%M:%S.%f", "%Y%m%dT%H%M", "%d-%b-%Y"])
        options, pattern = {"time_format": form}, r"\d{4}-\d\d-\d\d(?: [\d:.]{8,})?"

        def write(match):
            text = datetime.datetime.fromisoformat(match[0]).strftime(form)
            return text.lstrip("0") if rng.random() < 0.2 else text
    else:
        decimal, thousands = rng.choice([(",", None), (",", "."), (".", ","), (",", "'")])
        options, pattern = {"decimal": decimal, "thousands": thousands}, r"(\d+)(\.\d+)?"

        def write(match):
            whole = f"{int(match[1]):,}".replace(",", thousands or "")
            return whole + (match[2] or "").replace(".", decimal)

    for name in names if rng.random() < 0.9 else ():
        columns[name] = [c if c is None else re.sub(pattern, write, str(c)) for c in columns[name]]
    return options


def value_options(rng, leaf):
    missing = maybe(rng, 0.2, [], [7], ["?", "b", 2.0], [2.5, "3", -(2**40)])
    if leaf == "word" or (leaf in ("small", "int", "whole", "bool") and rng.random() < 0.35):
        vocabulary = rng.choice(
            [
                tc.Hash(rng.choice([1, 5, 2**20]), seed=rng.randrange(3)),
                tc.Vocabulary(["b", 7, 2, "New York", True], unknown_buckets=rng.choice([1, 3])),
                tc.Vocabulary(),
                tc.Vocabulary(closed=True),
                tc.Vocabulary(["a", "07", "007", "02", "1"], special=["é"]),
                ["b", "a", 7, 2, 0],
                {"a,b": 4, "New York": 1, "TRUE": 0, "NA": 2, "03": 8, "b": 1, "a": 3},
            ]
        )
        unknown = maybe(rng, 0.8, 9) if isinstance(vocabulary, list | dict) else None
        dtype, fill = maybe(rng, 0.2, torch.int32, torch.float32), maybe(rng, 0.2, 0, 5)
        options = {"vocabulary": vocabulary, "unknown": unknown, "dtype": dtype, "fill": fill}
        return options | {"missing": missing}
    options = {"dtype": maybe(rng, 0.5, *DTYPES), "fill": maybe(rng, 0.5, 0, 1), "missing": missing}
    if leaf in ("time", "date"):
        options["time_unit"] = maybe(rng, 0.85, "D", "s", "ms", "us", "ns")
        options["dtype"] = rng.choice([torch.int64, torch.float64, torch.float32])
    steps = [tc.Log1p(), tc.Standardize(1, 3), [tc.Log1p(), tc.Standardize()], np.negative]
    steps.append(tc.Standardize([1, 2], [3, 0]))
    steps += [tc.Clip(0, 5), tc.Clip(quantiles=(0.2, 0.9)), tc.MinMax([0, 1], 4), tc.Cyclic(7)]
    steps += [tc.Bucketize([0, 2, 7]), tc.Bucketize([[1], [0, 3]]), tc.Bucketize(buckets=3)]
    steps += [tc.Quantile(), [tc.MinMax(), tc.Quantile("normal", 5), tc.Cyclic(3)]]
    if leaf in ("time", "date") or rng.random() < 0.05:
        part = rng.choice(["year", "month", "day", "weekday", "hour", "second", "dayofyear"])
        first = tc.TimePart(part, maybe(rng, 0.5, "America/New_York", "+05:30"))
        steps += [first, [first, tc.Cyclic(24)]] * 6
    if leaf == "small" and rng.random() < 0.2:
        options["time_unit"] = rng.choice(["D", "s", "ms"])
    return options | {"transform": maybe(rng, 0.45, *steps)}


def by_source(rng, values, names):
    """Some of the options, for some of the sources."""
    chosen = [n for n in ("transform", "fill") if values.get(n) is not None and rng.random() < 0.3]
    return values | {n: dict.fromkeys(list(names)[::2], values[n]) for n in chosen}


def row_options(rng, rank):
    parts = slice(-1), slice(1, None), slice(-2, None), slice(1, 3), slice(None, None, 2)
    return {
        "take": maybe(rng, 0.2, *parts),
        "max_length": maybe(rng, 0.4, 0, 1, 2, 5, *[(None, 1), (2, 2)] * (rank > 1)),
        "keep": maybe(rng, 0.4, "last"),
        "ndim": maybe(rng, 0.2, max(rank, 1), max(rank, 1), 2),
    }


def flags(rng, *names):
    return {name: maybe(rng, 0.4, True, True, f"{name}{rng.randrange(99)}") for name in names}


def make_recipe(rng, leaf, rank, names):
    """It may read further columns, which are like the first."""
    values, rows = value_options(rng, leaf), row_options(rng, rank)
    padding = {"value": maybe(rng, 0.3, 1), "side": maybe(rng, 0.3, "left")}
    padding |= {"multiple": maybe(rng, 0.15, 2, 8), "length": maybe(rng, 0.1, 4)}
    flat = {"take": rows["take"], "max_length": maybe(rng, 0.3, 2)}
    stacking = {"names": names, "widths": maybe(rng, rank / 3, {names[0]: 2})}
    stacking["take"] = maybe(rng, rank / 5, -1, slice(2), slice(-1, None))
    makers = [
        (tc.Pad, values | rows | padding | flags(rng, "mask", "lengths", "valid")),
        (tc.Pad, values | rows | flags(rng, "mask")),
        (tc.Chain, values | rows | flags(rng, "offsets", "lengths", "batch_index", "positions")),
        (tc.Scalar, values | flags(rng, "valid") | {"take": maybe(rng, rank, 0, -1, 1)}),
        (tc.Stack, by_source(rng, values, names) | stacking | flags(rng, "valid")),
        (tc.Pad, values | flat | padding | {"source": names} | flags(rng, "mask", "valid")),
        (tc.KeyedJagged, {"names": names, "vocabulary": values.get("vocabulary")} | flat),
        (tc.MultiHot, {"size": 12, "vocabulary": values.get("vocabulary")} | flat),
        (tc.Jagged, values | rows),
        (tc.CausalLM, {"packed": maybe(rng, 0.5, True), "multiple": maybe(rng, 0.2, 4)} | flat),
    ]
    cls, options = rng.choices(makers, [3, 3, 2, 3, 4, 2, 1, 1, 0.2, 1])[0]
    return cls, {name: value for name, value in options.items() if value is not None}


def make_routing(rng, count):
    """The recipes by key, and the cells by column."""
    routing, columns = {}, {}
    for number in range(rng.choice([1, 1, 2, 4])):
        leaf, rank = rng.choice(list(LEAVES)), rng.choice([0, 0, 1, 1, 1, 2])
        names = [f"c{number}{letter}" for letter in "abcdefghijk"[: rng.choice([1, 2, 3, 11])]]
        cls, options = make_recipe(rng, leaf, rank, names)
        is_even, longest = cls is tc.Stack or rng.random() < 0.2, rng.choice([2, 4, 40])
        lengths = [2 if is_even else rng.randrange(longest) for _ in range(count)]
        separator = maybe(rng, 0.2 * (rank == 1), "|", " ")
        has_several = "names" in options or "source" in options
        if not has_several:
            names = names[: 1 + (cls is tc.Pad and rank > 0 and rng.random() < 0.3)]
        for name in names:
            cells = make_cells(rng, leaf, rank, lengths if rank else [None] * count)
            is_text = separator or rng.random() < 0.25
            columns[name] = as_text(rng, cells, separator) if is_text else cells
            if count and rng.random() < 0.08:
                columns[name][rng.randrange(count)] = rng.choice(JUNK)
        if options.get("vocabulary") is None and rank <= bool(separator) and rng.random() < 0.3:
            options |= in_a_format(rng, leaf, columns, names)
        if rng.random() < 0.2:  # as the fields of a struct
            rows = zip(*map(columns.pop, names), strict=True)
            dicts = [dict(zip(names, row, strict=True)) for row in rows]
            columns[f"s{number}"] = [None if rng.random() < 0.1 else each for each in dicts]
            names[:] = [f"s{number}.{name}" for name in names]
            options.pop("widths", None)
        try:
            recipe = cls(**options, separator=separator)
            if has_several:
                routing[f"key{number}"] = recipe
            elif rng.random() < 0.85:
                routing[names[0]] = recipe
                for name in names[1:]:
                    own = {k: v for k, v in options.items() if k in ("take", "vocabulary", "fill")}
                    routing[name] = tc.Pad(like=names[0], separator=separator, **own)
        except tc.CollateError:  # options that don't go together
            continue
    return routing, columns


def other_type(rng, kind):
    if pa.types.is_list(kind):
        items = other_type(rng, kind.value_type)
        return rng.choice([pa.list_(items), pa.large_list(items), pa.list_(items, 2)])
    choices = {
        pa.int64(): [
            pa.int32(),
            pa.uint8(),
            pa.int16(),
            pa.uint64(),
            pa.decimal128(20, 0),
            pa.decimal128(20, 3),
        ],
        pa.float64(): [pa.float32(), pa.float16()],
        pa.string(): [pa.large_string(), pa.string_view(), pa.binary()],
        pa.timestamp("us"): [
            pa.timestamp("ms"),
            *(pa.timestamp("ns", zone) for zone in ("UTC", "Europe/Paris")),
        ],
    }
    return rng.choice([kind, *choices.get(kind, ())])


def in_arrow(rng, cells):
    """Sliced, and in chunks."""
    array = pa.array([*cells[:3], *cells])
    try:
        array = pa.array(array.to_pylist(), other_type(rng, array.type))
        array = array.dictionary_encode() if rng.random() < 0.15 else array
        if pa.types.is_fixed_size_list(array.type) and rng.random() < 0.5:
            kind = pa.fixed_shape_tensor(array.type.value_type, rng.choice([[2], [2, 1], [1, 2]]))
            array = pa.ExtensionArray.from_storage(kind, array)
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    array, cut = array[len(cells[:3]) :], rng.randint(0, len(cells))
    return pa.chunked_array([array[:cut], array[cut:]] if rng.random() < 0.5 else [array])


def in_numpy(rng, cells):
    def held(cell):
        try:
            array = np.array(cell)
        except ValueError:
            return cell
        return cell if array.dtype == object else array[()]

    whole = held(cells) if rng.random() < 0.6 else cells
    if isinstance(whole, np.ndarray):
        return whole.repeat(2, axis=0)[::2] if rng.random() < 0.2 else whole
    return np.fromiter(map(held, cells), object, len(cells))


def make_batch(rng, columns):
    container = rng.choice(
        ["lists", "rows", "numpy", "arrow", "arrow", "loose", "pandas", "polars"]
    )
    if container == "rows":
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return rows or columns
    if container == "numpy":
        return {name: in_numpy(rng, cells) for name, cells in columns.items()}
    try:
        if container == "lists":
            return columns
        arrays = {name: in_arrow(rng, cells) for name, cells in columns.items()}
        if container == "polars":
            return pl.from_arrow(pa.table({name: pa.array(each) for name, each in columns.items()}))
        if container == "pandas":
            return pa.table(arrays).to_pandas() if rng.random() < 0.7 else pd.DataFrame(columns)
        return arrays if container == "loose" else pa.table(arrays)
    # Arrow can't hold a bad cell, nor pandas categories of float16.
    except (pa.ArrowException, OverflowError, TypeError, ValueError, NotImplementedError):
        return columns


def summary(tensor):
    if tensor.is_nested:
        return list(map(summary, tensor.unbind()))
    # Logarithms are only promised to 2 ulp.
    values = tensor.float() if tensor.dtype == torch.float64 and tensor.frac().any() else tensor
    return tensor.dtype, tensor.shape, repr(values.tolist()), getattr(tensor, "is_chained", None)


def outcome(rng):
    """What a random collator makes of a random batch: its outputs, or the error."""
    routing, columns = make_routing(rng, rng.choice([0, 1, 1, 1, 3, 3, 3, 9, 9, 9, 9, 300]))
    batch, bad_cells = make_batch(rng, columns), []
    options = {
        "lossy": rng.choice(["raise", "raise", "warn", "allow"]),
        "errors": rng.choice(["raise", "raise", "skip", "missing"]),
        "on_error": lambda error: bad_cells.append((error.row, str(error.column))),
        "dtype": maybe(rng, 0.15, *DTYPES),
        "rest": maybe(rng, 0.1, tc.Drop(), tc.Pad(mask=True)),
    }
    fits = rng.random() < 0.3 or re.search(TO_LEARN, repr(routing))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            collate = tc.LiteralEvalFloat32Collate(columns=routing, **options)
            outputs = (collate.fit(batch) if fits else collate)(batch)
        except tc.CollateError as error:
            return {"error": str(error)}
    return {
        "outputs": [(key, summary(tensor)) for key, tensor in outputs.items()],
        "bad cells": sorted(bad_cells),
        # A loss may be seen before its row turns out to be bad.
        "warnings": [] if bad_cells else sorted({str(each.message) for each in caught}),
    }

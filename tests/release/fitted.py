"""The objects that releases have had since 0.2.0, and what each is seen to do."""

import copy
import dataclasses
import datetime

import numpy as np
import pyarrow as pa
import torch

import tabcollate as tc
from tabcollate import LiteralEvalFloat32Collate as Collate
from tabcollate import extend, ray_data, report

DAYS = [datetime.datetime(2024, 1, day) for day in (1, 3, 5)]
TRAIN = {
    "age": [20, 30, None],
    "s": [{"p": 1, "q": [2, 3]}, {"p": 5, "q": [4, 9]}, None],
    "city": [" Oslo", "02134", "2134"],
    "genres": ["a|b", "b", "c|b"],
    "items": [[1, 2, 3], [2, 3], [3]],
    "points": [[[1, 2], [3, 6]], [[5, 4]], []],
    "at": DAYS,
    "free": ["[1, 2]", "[3]", None],
}
LATER = TRAIN | {"age": [1, 5, 3], "genres": ["z|a", "z", "z|b"], "items": [[9, 1], [9], [8, 9]]}
LATER["city"] = ["Rome", "Rome", "Bern"]


class Routed(Collate):
    def recipe_for(self, key):
        if key == "genres":
            return tc.Pad(vocabulary=tc.Vocabulary())
        return tc.Scalar(transform=tc.Standardize(), fill=0) if key == "age" else tc.Drop()


SAVED = {"fitted": Collate, "fitted_by_rest": Collate, "fitted_subclass": Routed}


def _fitted():
    items = tc.Vocabulary(unknown_buckets=2)
    columns = {
        "dense": tc.Stack(["age", "s"], transform=tc.Standardize(), fill=0),
        "city": tc.Scalar(vocabulary=tc.Vocabulary()),
        "genres": tc.MultiHot(vocabulary=tc.Vocabulary(max_size=4)),
        "history": tc.Pad(source="items", take=slice(-1), vocabulary=items, mask=True),
        "target": tc.Scalar(source="items", take=-1, vocabulary=items),
        "sparse": tc.KeyedJagged(
            ["items", "genres"], vocabulary={"items": items, "genres": tc.Hash(9)}
        ),
        "points": tc.Pad(transform=[tc.Standardize(std=2)]),
        "at": tc.Scalar(transform=tc.Standardize()),
    }
    collate = Collate(columns=columns).fit(TRAIN)
    collate(TRAIN)  # so that it has whatever it caches
    return collate


def _by_rest():
    """With a recipe that was changed after the fit."""
    columns = {name: tc.Drop() for name in ("s", "points", "at", "free", "city")}
    columns["age"] = tc.Scalar(transform=tc.Standardize())
    collate = Collate(columns=columns, rest=tc.Pad(vocabulary=tc.Vocabulary())).fit(TRAIN)
    collate.columns["age"] = dataclasses.replace(collate.columns["age"], fill=-1)
    return collate


def _as_fitted_extended_and_refitted(collate):
    return [
        collate(TRAIN),
        copy.deepcopy(collate).fit(LATER, extend=True)(LATER),
        copy.deepcopy(collate).fit(LATER)(LATER),
    ]


def _routed(name, recipe):
    return Collate(columns={name: recipe}, rest=tc.Drop())(TRAIN)


def _rows(rows):
    return [extend.pad(rows), extend.chain(dataclasses.replace(rows)), rows.max_padding_bytes]


def _sampler():
    dataset = tc.TableDataset({"x": [[0] * length for length in (3, 1, 2, 5, 4, 1)]})
    sampler = tc.LengthBatchSampler(dataset, "x", max_tokens=6, seed=1)
    sampler.set_epoch(2)
    return sampler


def objects():
    table = tc.TableDataset(pa.table({"x": TRAIN["items"]}), rows=True)
    features = tc.describe({"x": [1.5, 2.5, 9.0], "label": [0, 1, 0]}, features=True)
    return {
        "fitted": _fitted(),
        "fitted_by_rest": _by_rest(),
        "fitted_subclass": Routed().fit(TRAIN),
        "vocabulary": tc.Vocabulary(["2134", " Oslo"], unknown_buckets=3),
        "vocabulary_to_fit": tc.Vocabulary(max_size=2, min_count=2),
        "hash": tc.Hash(1000, seed=3),
        "steps": [tc.Log1p(), tc.Standardize(1, 2)],
        "multi_hot": tc.MultiHot(vocabulary=["a", "b", "c"], separator="|"),
        "keyed_jagged": tc.KeyedJagged(["items"], dtype=torch.int64),
        "causal_lm": tc.CausalLM(source="items"),
        "ragged": extend.Ragged(np.float32([7, 8, 9]), (np.int64([0, 2, 3]),), names=["x"]),
        "key": extend.Key("size"),
        "output_spec": _fitted().output_spec()["history"],
        "sampler": _sampler(),
        "rows": table,
        "unpack": ray_data.Unpack(),
        "features": features,
        "column_report": features["x"],
        "warning": tc.CollateWarning("why"),
    }


BEHAVIOUR = {
    **dict.fromkeys(SAVED, _as_fitted_extended_and_refitted),
    "vocabulary": lambda each: [each.labels, _routed("city", tc.Scalar(vocabulary=each))],
    "vocabulary_to_fit": lambda each: Collate(rest=tc.Pad(vocabulary=each)).fit(
        {"x": TRAIN["items"]}
    )({"x": TRAIN["items"]}),
    "hash": lambda each: _routed("city", tc.Scalar(vocabulary=each)),
    "steps": lambda each: _routed("age", tc.Scalar(transform=each)),
    "multi_hot": lambda each: _routed("genres", each),
    "keyed_jagged": lambda each: _routed("sparse", each),
    "causal_lm": lambda each: _routed("tokens", each),
    "ragged": _rows,
    "key": lambda each: [each.name, each == extend.Key("size")],
    "output_spec": lambda each: [str(each.dtype), list(each.shape), each.categories],
    "sampler": lambda each: [list(batch) for batch in copy.deepcopy(each)],
    "rows": lambda each: Collate(rest=tc.pad)(each.__getitems__([2, 0])),
    "unpack": lambda each: isinstance(each, ray_data.Unpack),
    "features": lambda each: [isinstance(each, report.Report), repr(each.columns)],
    "column_report": lambda each: [each.name, each.rank, repr(each.recipe)],
    "warning": lambda each: [isinstance(each, tc.CollateWarning), str(each)],
}

"""A recipe written with `tabcollate.extend` alone gets every source, codec, cut and error rule."""

import ast
import doctest
import pickle
import re
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import containers, one, outputs, refusal, same

import tabcollate as tc
import tabcollate.nested
from tabcollate import extend, nested

ROWS = [[1, 2, 3], None, [4]]


@dataclass(frozen=True, kw_only=True)
class Everything(extend.SequenceRecipe):
    side: str = "right"

    def layout(self, rows):
        inside = rows.with_values(np.ones(len(rows.values), bool))
        return {
            "": extend.pad(rows, -1, multiple=2, side=self.side),
            "mask": extend.pad(inside, multiple=2, side=self.side),
            "chained": extend.chain(rows),
            "batch_index": extend.batch_index(rows),
            "positions": extend.positions(rows),
            "jagged": extend.jagged(rows).values(),
        }


@dataclass(frozen=True, kw_only=True)
class Doubled(extend.SequenceRecipe):
    def layout(self, rows):
        rows.values[...] *= 2
        return extend.pad(rows)


@dataclass(frozen=True, kw_only=True)
class Dot(extend.SequenceRecipe):
    of: tuple

    def sources(self):
        return self.of

    def layout(self, left, right):
        return (extend.pad(left) * extend.pad(right)).sum(1)


@pytest.mark.parametrize("holder", containers(ROWS, 1, pa.int64()))
@pytest.mark.parametrize(
    "options",
    [{"dtype": torch.bfloat16}, {"vocabulary": [4, 3, 2], "max_length": 2, "keep": "last"}],
    ids=str,
)
def test_the_layouts_equal_the_built_in_recipes(holder, options):
    column = containers(ROWS, 1, pa.int64())[holder]
    expected = outputs(column, tc.Chain(**options, batch_index=True, positions=True))
    expected |= {"x_chained": expected["x"], "x_jagged": expected["x"]}
    expected |= outputs(column, tc.Pad(**options, value=-1, multiple=2, side="left", mask=True))
    same(outputs(column, pickle.loads(pickle.dumps(Everything(**options, side="left")))), expected)


def test_a_layout_may_change_its_values_but_not_the_input():
    column = np.ones((2, 2), np.float32)
    result = tc.LiteralEvalFloat32Collate(rest=Doubled())(
        {"a": column, "b": [[1], [2, 3]], "c": [[4], []]}
    )
    assert [each.tolist() for each in result.values()] == [
        [[2, 2]] * 2,
        [[2, 0], [4, 6]],
        [[8], [0]],
    ]
    assert (column == 1).all()


def test_the_rules_for_errors_and_limits_hold():
    assert refusal(["[1]", "[x]"], Doubled()).row == 1
    assert refusal([[1], [None]], Doubled(dtype=torch.int64)).row == 1
    same(one([[1], [None]], Doubled(dtype=torch.int64, fill=4)), [[2], [8]], torch.int64)
    assert refusal([[], [1, 2]], Doubled(), max_padding_bytes=7).row == 1
    with pytest.raises(tc.CollateError, match="max_length"):
        Doubled(max_length=-1)


@pytest.mark.parametrize("kind", [dict, pa.table])
def test_a_recipe_with_several_sources(kind):
    batch = kind({"a": [[1, 2], [3]], "s": [{"b": "[4, 5]"}, {"b": "6"}], "c": [[1, 1], [1]]})
    collate = tc.LiteralEvalFloat32Collate(
        columns={"p": Dot(of=("a", "s.b")), "q": Dot(of=("c", "a"))}, rest=tc.Drop()
    )
    same(collate(batch), {"p": torch.tensor([14.0, 18]), "q": torch.tensor([3.0, 3])})


def test_it_wraps_samples_but_refuses_to_lose_a_gradient():
    same(tc.collate([Doubled()([1]), Doubled()([2, 3])]), [[2, 0], [4, 6]], torch.int64)
    with pytest.raises(tc.CollateError, match="detach"):
        tc.collate([Doubled()(torch.ones(1, requires_grad=True))])


@dataclass(frozen=True, kw_only=True)
class Bags(extend.SequenceRecipe):
    def layout(self, rows):
        return {"": extend.chain(rows), "offsets": torch.tensor(rows.offsets[0])}


def test_nested_joins_chained_outputs_but_does_not_take_them_for_rows():
    batch = outputs([[1, 2], []], Bags())
    same(nested.cat_along_batch([batch, batch]), outputs([[1, 2], []] * 2, Bags()))
    with pytest.raises(tc.CollateError, match="chained values"):
        nested.slice_along_batch({"x": batch["x"]}, 1)
    with pytest.raises(tc.CollateError, match=r"'x_batch_index'.*whole batch"):
        nested.cat_along_batch(
            [{"x_batch_index": outputs([[1]], Everything())["x_batch_index"]}] * 2
        )


def test_the_model_recipes_use_only_what_is_documented():
    page = (Path(__file__).parents[1] / "docs/extend.md").read_text("utf-8")
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    assert set(extend.__all__) <= documented
    members = {*dir(extend.SequenceRecipe), *dir(extend.Ragged), *dir(extend)}
    options = {field.name for field in fields(extend.SequenceRecipe)} | {
        "__post_init__",
        "__setattr__",
    }
    paths = sorted(Path(tc.__file__).with_name("models").glob("[a-z]*.py"))
    assert len(paths) == 3
    for path in paths:
        tree = ast.parse(path.read_text("utf-8"))
        # A native form only saves time. `layout` defines the result.
        for cls in (node for node in tree.body if isinstance(node, ast.ClassDef)):
            cls.body = [node for node in cls.body if getattr(node, "name", "") != "native_layout"]
        nodes = list(ast.walk(tree))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        imported = {
            f"{getattr(node, 'module', '')}.{alias.name}".strip(".")
            for node in nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
            if alias.name in names
        }
        own = {name for name in imported if name.startswith("tabcollate")}
        # These raise for several rows at once, which spares the engine its search for the others.
        own -= {"tabcollate.errors.first_of", "tabcollate.errors.refuse_rows"}
        assert own == {"tabcollate.extend", "tabcollate.errors.CollateError"}
        used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        used -= {node.target.id for node in nodes if isinstance(node, ast.AnnAssign)}  # its options
        assert used & members <= documented | options


def test_a_layout_that_gives_no_tensor_is_refused():
    recipe = type("Lengths", (extend.SequenceRecipe,), {"layout": lambda _, rows: rows.lengths()})
    assert "Return a tensor" in str(refusal([[1]], recipe()))


@pytest.mark.parametrize(
    "cls",
    [tc.Pad, tc.Chain, tc.Jagged, tc.Scalar, tc.Stack, tc.CausalLM, tc.KeyedJagged, tc.MultiHot],
)
def test_help_gives_every_option_and_an_example_that_holds(cls):
    assert [
        name for name in cls.__init__.__annotations__ if f"    {name}: " not in cls.__doc__
    ] == ["return"]
    names = {"torch": torch, **{name: getattr(tc, name) for name in tc.__all__}}
    example = doctest.DocTestParser().get_doctest(cls.__doc__, names, cls.__name__, None, None)
    assert tuple(doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)) == (
        0,
        1,
    )


@pytest.mark.parametrize("dtype", ["float64", "float16", "int32", "uint8", "uint64"])
def test_rows_that_a_user_makes_have_the_dtype_of_their_values(dtype):
    rows = extend.Ragged(np.array([7, 8, 9], dtype), (np.int64([0, 2, 3]),))
    padded = extend.pad(rows, 5)
    assert padded.tolist() == [[7, 8], [9, 5]]
    made = padded, extend.chain(rows), extend.jagged(rows)
    assert {each.dtype for each in made} == {getattr(torch, dtype)}


def test_the_layouts_take_a_matrix_as_rows_of_one_length():
    rows = extend.Ragged(np.int64([[1, 2], [3, 4]]))
    same(extend.chain(rows), [1, 2, 3, 4], torch.int64)
    same(extend.jagged(rows).values(), [1, 2, 3, 4], torch.int64)
    same(extend.positions(rows), [0, 1, 0, 1], torch.int64)
    same(extend.batch_index(rows), [0, 0, 1, 1], torch.int64)
    with pytest.raises(tc.CollateError, match="Give the Ragged offsets"):
        extend.chain(extend.Ragged(np.int64([1, 2])))

"""The rules of docs/architecture.md that import-linter can't check."""

import ast
import dataclasses
import pickle
from pathlib import Path

import pytest
from release import stored

import tabcollate

ROOT = Path(tabcollate.__file__).parent
TREES = {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")}


def nodes(cls):
    """Each with its package."""
    walks = ((path.parts[0], ast.walk(tree)) for path, tree in TREES.items())
    return [(package, node) for package, walk in walks for node in walk if isinstance(node, cls)]


def test_only_recipes_ask_for_a_recipes_class():
    classes = {node.name for package, node in nodes(ast.ClassDef) if package == "recipes"}
    asked = [
        package
        for package, call in nodes(ast.Call)
        if getattr(call.func, "id", "") in ("isinstance", "issubclass")
        and classes & {getattr(name, "id", "") for name in ast.walk(call.args[1])}
    ]
    assert set(asked) == {"recipes"}


def test_no_package_uses_anothers_private_names():
    def is_private(name):
        return name.startswith("_") and not name.endswith("__")

    owners = {}
    for package, node in nodes(ast.FunctionDef | ast.Attribute | ast.Name):
        if not isinstance(getattr(node, "ctx", None), ast.Load):
            name = getattr(node, "name", None) or getattr(node, "attr", None) or node.id
            owners.setdefault(name, set()).add(package)
    used = [(package, node.attr) for package, node in nodes(ast.Attribute) if is_private(node.attr)]
    assert len(used) > 100
    assert [(p, name) for p, name in used if p not in owners.get(name, {p})] == []
    for package, node in nodes(ast.ImportFrom):
        names = [*node.module.split("."), *(alias.name for alias in node.names)]
        if names[0] == "tabcollate" and names[1] != package:
            assert not any(map(is_private, names)), node.module


@pytest.mark.parametrize("name", stored.recipes())
def test_a_recipe_that_was_used_pickles_only_its_options(name):
    column, recipe = stored.recipes()[name]
    tabcollate.LiteralEvalFloat32Collate(columns={column: recipe})({column: stored.BATCH[column]})
    options = {field.name for field in dataclasses.fields(recipe)}
    assert vars(pickle.loads(pickle.dumps(recipe))).keys() == options

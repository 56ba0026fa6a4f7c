"""The examples in the README, the docs and the docstrings give what they show."""

import doctest
import inspect
import re
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch

import tabcollate
from tabcollate import byteformer, extend, nested, report

MODULES = (byteformer, extend, nested, report)
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in p.read_text("utf-8")], ids=name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    result = doctest.testfile(str(page), module_relative=False, optionflags=flags, encoding="utf-8")
    assert result.attempted
    assert not result.failed


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(
            r"\]\((?!https?:)([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8")
        )
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_reference_lists_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text("utf-8")))
    assert set(tabcollate.__all__) <= words


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_the_reference_lists_the_public_names_of_a_module(module):
    entry = (ROOT / "docs/modules.md").read_text("utf-8").partition(f"::: {module.__name__}\n")[2]
    members = re.search(r"members: (.+)", entry)[1]
    assert members == "null" or set(re.findall(r"\w+", members)) == set(module.__all__)  # null: all


PUBLIC = {
    f"{module.__name__}.{name}".removeprefix("tabcollate."): member
    for module in (tabcollate, *MODULES)
    for name in module.__all__
    if inspect.isclass(member := getattr(module, name)) or inspect.isfunction(member)
}
# What an example may use without importing it.
IMPORTED = {
    **{name: getattr(tabcollate, name) for name in tabcollate.__all__},
    "Namespace": Namespace,
    "byteformer": byteformer,
    "extend": extend,
    "nested": nested,
    "np": np,
    "torch": torch,
}


def parameters(member):
    names = inspect.signature(member).parameters
    return {name for name in names if name != "self" and not name.startswith("_")}


def explained(member):
    """The names that have an entry or stand in backticks. Use in an example does not count."""
    text = member.__doc__.partition(">>>")[0]
    return {*re.findall(r"^ +(\w+): ", text, re.MULTILINE), *re.findall(r"`(\w+)`", text)}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_every_option_and_an_example_that_runs(name):
    member = PUBLIC[name]
    if "." in name:
        methods = [f for f in vars(member).values() if inspect.isfunction(f) and f.__doc__]
        for each in (member, *(f for f in methods if not f.__name__.startswith("_"))):
            assert parameters(each) <= explained(each), each.__qualname__
    elif not (inspect.isclass(member) and issubclass(member, Exception)):
        words = set(re.findall(r"\w+", member.__doc__))
        # Only `fit` gives a step its `sources`, which the saved format explains.
        assert set(inspect.signature(member).parameters) <= {*words, "sources"}
    tests = doctest.DocTestFinder().find(member, name, module=False, globs=IMPORTED)
    assert any(test.examples for test in tests)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not any(runner.run(test).failed for test in tests)

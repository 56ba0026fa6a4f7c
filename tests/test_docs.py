"""The examples in the README and the docs give what they show."""

import doctest
import inspect
import re
from pathlib import Path

import pytest
import torch

import tabcollate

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


PUBLIC = {
    name: member
    for name in tabcollate.__all__
    if inspect.isclass(member := getattr(tabcollate, name)) or inspect.isfunction(member)
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_every_option_and_an_example_that_runs(name):
    member = PUBLIC[name]
    if not (inspect.isclass(member) and issubclass(member, Exception)):
        words = set(re.findall(r"\w+", member.__doc__))
        assert set(inspect.signature(member).parameters) <= words
    names = {**{each: getattr(tabcollate, each) for each in tabcollate.__all__}, "torch": torch}
    tests = doctest.DocTestFinder().find(member, name, module=False, globs=names)
    assert any(test.examples for test in tests)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not any(runner.run(test).failed for test in tests)

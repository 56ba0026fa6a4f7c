"""The examples in the README, the docs and the docstrings give what they show."""

import doctest
import inspect
import re
import runpy
import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch

import tabcollate
from tabcollate import byteformer, cli, extend, nested, report

MODULES = (byteformer, extend, nested, report)
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOT_RUN = ("sh", "")  # commands that install or build, and diagrams
TRAINERS = ("accelerate", "lightning", "transformers")
DATA_FILES = ("criteo_sample.csv", "otto_sessions.jsonl")


def name(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    """Each fenced block's language, its text, and the number of lines above it."""
    text = page.read_text("utf-8")
    return [
        (match[1], match[2], text.count("\n", 0, match.start(2)))
        for match in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    ]


def imports(page, packages):
    code = "".join(text for _, text, _ in blocks(page))
    return [each for each in packages if re.search(rf"\b(import|from) {each}\b", code)]


def run_command(line, monkeypatch):
    """Runs `$ tabcollate ...` or `$ python FILE` in this process, which has imported torch."""
    prompt, program, *arguments = shlex.split(line)
    assert (prompt, program) in [("$", "tabcollate"), ("$", "python")]
    if program == "tabcollate":
        assert cli.main(arguments) == 0
    else:
        monkeypatch.setattr(sys, "argv", arguments)
        runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")


def run_page(page, request):
    """Runs its blocks in order, in one namespace and an empty folder."""
    tmp_path, monkeypatch = map(request.getfixturevalue, ["tmp_path", "monkeypatch"])
    for file in DATA_FILES:
        if any(file in text for _, text, _ in blocks(page)):
            shutil.copy(request.getfixturevalue("data_dir") / file, tmp_path)
    monkeypatch.chdir(tmp_path)

    names = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for language, text, above in blocks(page):
        if language == "python":
            exec(compile("\n" * above + text, page, "exec"), names)
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(text, names, name(page), str(page), above)
            assert session.examples
            assert not runner.run(session, clear_globs=False).failed
            names.update(session.globs)
        elif language == "console":
            for line in text.splitlines():
                run_command(line, monkeypatch)
        else:
            assert language in NOT_RUN


WITH_CODE = [p for p in PAGES if any(language not in NOT_RUN for language, _, _ in blocks(p))]
ON_RAY = [page for page in WITH_CODE if imports(page, ["ray"])]
WITH_TRAINERS = [page for page in WITH_CODE if imports(page, TRAINERS)]


@pytest.mark.parametrize("page", sorted({*WITH_CODE} - {*ON_RAY, *WITH_TRAINERS}), ids=name)
def test_examples(page, request):
    run_page(page, request)


@pytest.mark.slow
@pytest.mark.parametrize("page", ON_RAY, ids=name)
def test_examples_on_ray(page, request, local_ray):
    run_page(page, request)


@pytest.mark.slow
# The frameworks give much advice on a toy run.
@pytest.mark.filterwarnings("ignore", "error::tabcollate.CollateWarning")
@pytest.mark.parametrize("page", WITH_TRAINERS, ids=name)
def test_examples_with_trainers(page, request):
    for package in imports(page, TRAINERS):
        pytest.importorskip(package)
    run_page(page, request)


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

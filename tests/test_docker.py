"""The Docker files agree with the repository. No test builds the image."""

import importlib.metadata
import re
import runpy
import shlex
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text().replace("\\\n", " ")
SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
tomllib = pytest.importorskip("tomllib", reason="needs Python 3.11")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def instructions(name):
    return [shlex.split(line) for line in re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)]


def command(service):
    words = SERVICES[service]["command"]
    return shlex.split(words if isinstance(words, str) else words[-1])


def copied():
    return {source for words in instructions("COPY") for source in words[:-1]}


def test_what_is_copied_exists_and_is_all_that_the_context_holds():
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert copied() == {rule[1:] for rule in rules if rule.startswith("!")}
    assert [source for source in copied() if not (ROOT / source).exists()] == []
    assert {"pyproject.toml", "setup.py", "src", PROJECT["readme"]} <= copied()
    # A kernel built on the host must not reach the wheel. The last matching rule wins.
    assert rules.index("*") < rules.index("!src") < rules.index("**/*.so")


def test_the_kernel_is_required_and_built_on_the_image_that_runs_it():
    build, final = instructions("FROM")
    assert build[0] == final[0]
    (wheel,) = [words for words in instructions("RUN") if "wheel" in words]
    assert wheel[0] == "TABCOLLATE_BACKEND=native"


def test_the_image_runs_the_smoke_test_and_it_passes_here():
    ((script, folder),) = [words for words in instructions("COPY") if "smoke" in words[0]]
    assert ["python", folder + Path(script).name] in instructions("RUN")
    checks = runpy.run_path(str(ROOT / script))
    checks["check_collating"]()
    checks["check_references"]()


def test_the_base_image_has_a_supported_ray_and_python():
    ray, minor = re.search(r"rayproject/ray:([\d.]+)-py3(\d+)", DOCKERFILE).groups()
    (requirement,) = map(Requirement, PROJECT["optional-dependencies"]["ray"])
    assert ray in requirement.specifier
    assert f"3.{minor}" in SpecifierSet(PROJECT["requires-python"])


def test_the_image_has_what_the_demo_imports():
    demo = command("head")[-1]
    assert Path(demo).parts[0] in copied()
    modules = re.findall(r"^(?:from|import) (\w+)", (ROOT / demo).read_text(), re.MULTILINE)
    owners = importlib.metadata.packages_distributions()
    needed = {owners[module][0] for module in modules if module in owners}
    installed = {word for words in instructions("RUN") if "install" in words for word in words}
    assert needed - installed - {"ray", "tabcollate"} == set()


@pytest.mark.parametrize("name", ["head", "worker"])
def test_each_service_finds_the_dockerfile_the_head_and_the_shared_folder(name):
    service = SERVICES[name]
    build, environment = service["build"], service["environment"]
    assert (ROOT / "docker" / build["context"] / build["dockerfile"]).is_file()

    host, port = environment["RAY_ADDRESS"].split(":")
    assert f"--port={port}" in command(host)
    assert f"--address={host}:{port}" in command("worker")

    assert "SHARED_DIR" in (ROOT / command("head")[-1]).read_text()
    assert service["volumes"] == [f"shared:{environment['SHARED_DIR']}"]
    assert f"mkdir {environment['SHARED_DIR']}" in DOCKERFILE
    assert "ports" not in service, "whoever reaches Ray's ports can try to run code"

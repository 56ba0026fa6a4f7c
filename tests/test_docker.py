"""What the image runs works here, and the services can find one another. No test builds it."""

import runpy
import shlex
from pathlib import Path

import pytest
import yaml

DOCKER = Path(__file__).parents[1] / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


def command(service):
    words = SERVICES[service]["command"]
    return shlex.split(words if isinstance(words, str) else words[-1])


@pytest.mark.parametrize("check", ["check_collating", "check_references"])
def test_the_smoke_test_passes(check):
    runpy.run_path(str(DOCKER / "smoke_test.py"))[check]()


def test_the_head_runs_a_demo_that_exists():
    assert (DOCKER.parent / command("head")[-1]).is_file()


@pytest.mark.parametrize("name", SERVICES)
def test_each_service_finds_the_dockerfile_the_head_and_the_shared_folder(name):
    service = SERVICES[name]
    build, environment = service["build"], service["environment"]
    assert (DOCKER / build["context"] / build["dockerfile"]).is_file()
    host, port = environment["RAY_ADDRESS"].split(":")
    assert f"--port={port}" in command(host)
    assert f"--address={host}:{port}" in command("worker")
    assert service["volumes"] == [f"shared:{environment['SHARED_DIR']}"]


@pytest.mark.parametrize("name", SERVICES)
def test_no_port_is_published(name):
    assert "ports" not in SERVICES[name], "whoever reaches Ray's ports can try to run code"

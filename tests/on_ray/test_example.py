"""The example runs as `make demo` runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from on_ray.support import RAY

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = [pytest.mark.ray, pytest.mark.slow]


def run(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=EXAMPLES, env=environment, capture_output=True, text=True, timeout=600
    )


def test_it_trains_predicts_and_answers_without_rays_logs():
    done = run("train_with_ray.py")
    assert (done.returncode, done.stderr) == (0, "")
    accuracy = re.search(r"Wrote 360 held-out predictions, ([\d.]+)%", done.stdout)[1]
    assert float(accuracy) > 90
    assert "upright stroke: guessed one" in done.stdout
    if RAY > (2, 49):  # whose Train prints its own progress
        assert len(done.stdout.splitlines()) < 20


def test_a_failure_shows_the_logs():
    done = run(
        "-c",
        "import os, local_ray\n"
        "with local_ray.logs_only_on_failure():\n"
        "    os.write(2, b'a log line')\n"
        "    raise ValueError('the cause')",
    )
    assert done.returncode == 1
    assert re.search("a log line.*ValueError: the cause", done.stderr, re.DOTALL)


def test_one_process_may_start_ray_twice():
    done = run(
        "-c",
        "import local_ray, ray\n"
        "for number in range(2):\n"
        "    with local_ray.local_ray(1):\n"
        "        print(ray.get(ray.put(number)))",
    )
    assert (done.returncode, done.stdout.split()) == (0, ["0", "1"])

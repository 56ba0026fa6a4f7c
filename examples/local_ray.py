"""Start a Ray that keeps to this machine, and keep its logs out of the way.

HOME is a temporary folder inside the block, so credentials that are stored at home are not found.
Give Ray Train a `storage_path`, or its results go to that folder too.
"""

import atexit
import logging
import os
import shutil
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import ray
import ray.data
from ray._private import ray_constants

QUIET = {
    "RAY_DATA_LOG_LEVEL": "ERROR",
    "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",  # It shows each print twice.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


@cache
def _home() -> str:
    """One for the whole process, since a second Ray looks there for the first one's token."""
    home = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    return home


@contextmanager
def offline_settings() -> Iterator[None]:
    """Keep any Ray that is started in this block on loopback and out of the home directory."""
    home = _home()
    # Without this file Ray queries cloud metadata addresses, even with usage stats off.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
    settings = {
        "HOME": home,
        "USERPROFILE": home,
        "PYTHONUSERBASE": site.getuserbase(),  # Workers still find `pip install --user`.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # A cluster would report that stats are off.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this means loopback only.
    }
    if sys.platform != "win32":
        settings["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    # This process read the loopback setting when it imported Ray.
    loopback = patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)
    with patch.dict(os.environ, settings), loopback:
        yield


@contextmanager
def local_ray(num_cpus: int = 4) -> Iterator[None]:
    """Run a new Ray for the length of the block, whatever RAY_ADDRESS says.

    `num_cpus` is Ray's count of slots, which may exceed the machine's cores. Two Ray Train
    workers take two, and reading their data needs the others.
    """

    def quieten():  # Local, so that Ray sends workers the function and not this file's name.
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        # Ray Train would say every second that it can't reach the dashboard.
        logging.getLogger("ray.train.v2._internal.execution.controller").setLevel(logging.ERROR)

    with offline_settings(), patch.dict(os.environ, QUIET):
        quieten()
        ray.data.DataContext.get_current().enable_progress_bars = False
        ray.init(
            address="local",
            num_cpus=num_cpus,
            include_dashboard=False,
            runtime_env={"worker_process_setup_hook": quieten},
        )
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def logs_only_on_failure() -> Iterator[None]:
    """Hold back standard error, where Ray and its processes log, unless the block fails."""
    with tempfile.TemporaryFile() as log, open(os.dup(2), "wb") as terminal:
        sys.stderr.flush()
        os.dup2(log.fileno(), 2)
        failed = True
        try:
            yield
            failed = False
        finally:
            sys.stderr.flush()
            os.dup2(terminal.fileno(), 2)
            if failed:
                log.seek(0)
                shutil.copyfileobj(log, terminal)

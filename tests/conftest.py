import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Without a compiler the suite runs on the reference implementations alone.
# TABCOLLATE_BACKEND=native, which CI sets, makes a missing kernel an error instead.
KERNELS = Path(importlib.util.find_spec("tabcollate").origin).with_name("kernels")
if not any(path.suffix in (".so", ".pyd") for path in KERNELS.iterdir()):
    os.environ.setdefault("TABCOLLATE_BACKEND", "python")
    collect_ignore = ["kernels/test_loops.py", "kernels/test_parser.py", "kernels/test_fuzzers.py"]


@pytest.fixture(scope="session")
def data_dir():
    """The public data that docs/development.md lists."""
    path = os.environ.get("TABCOLLATE_TEST_DATA")
    if not path:
        pytest.skip("TABCOLLATE_TEST_DATA is not set")
    return Path(path).resolve()


# Later filters win. Ray's own noise is ignored, but never a warning from or about the collator.
RAY_WARNINGS = pytest.mark.filterwarnings(
    r"ignore:::ray(\..*)?$",
    "ignore::ResourceWarning",  # Ray leaves log files and process handles to the collector.
    "error::tabcollate.CollateWarning",
    "error:.*collate_fn",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "local_ray" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.ray)
        if item.get_closest_marker("ray"):
            item.add_marker(RAY_WARNINGS, append=False)
    # Last, so that no other test runs beside the shared Ray's threads and scratch home.
    items.sort(key=lambda item: "local_ray" in getattr(item, "fixturenames", ()))


@pytest.fixture(scope="session")
def local_ray():
    """One Ray on loopback, shared by the tests that ask for it."""
    from examples.local_ray import local_ray

    with local_ray():
        yield

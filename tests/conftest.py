import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The public data that tests/README.md lists. CI must have it."""
    path = os.environ.get("TABCOLLATE_TEST_DATA")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("TABCOLLATE_TEST_DATA is not set")
    return Path(path).resolve()

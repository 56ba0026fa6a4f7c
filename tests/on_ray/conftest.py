import pytest


@pytest.fixture
def data_context(local_ray):
    """Ray Data's settings, put back after the test."""
    from ray.data import DataContext

    before = DataContext.get_current()
    DataContext._set_current(before.copy())  # Ray 2.49 has no public way
    yield DataContext.get_current()
    DataContext._set_current(before)

import pytest


@pytest.fixture
def data_context(local_ray):
    """Ray Data's settings, put back after the test."""
    from ray.data import DataContext

    with DataContext.current(DataContext.get_current().copy()):
        yield DataContext.get_current()

"""Compares the machine with the Python definitions of its ops, on random routings."""

import random
from unittest.mock import patch

from tabcollate import kernels
from tabcollate.kernels import _native, native
from tests.kernels.random_routings import outcome

UNREADABLE = [None] * 100


def check(seed):
    """Gives how many keys of batches that collate the machine laid out, and how many there were."""
    last = [0, 0]

    def counting(program, groups):
        done = native.run_program(program, groups)
        keys = len(leaving_all(program, groups).left)
        last[:] = keys - len(done.left), keys
        return done

    def leaving_all(program, groups):
        return native.run_program(program, (UNREADABLE,) * len(groups))

    _native.use_vectors(seed % 3 > 0)
    try:
        with patch.object(kernels, "run_program", counting):
            found = outcome(random.Random(seed))
    finally:
        _native.use_vectors(True)
    with patch.object(kernels, "run_program", leaving_all):
        assert found == outcome(random.Random(seed)), seed
    return (0, 0) if "error" in found else last

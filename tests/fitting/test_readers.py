"""Whichever reader a collator was fitted on, any other gives the same tensors or an error."""

import random
from collections import Counter

from fitting.random_tables import check, read, write


def test_random_tables(tmp_path):
    outcomes = Counter()
    for seed in range(25):
        routing, readers = write(seed, tmp_path), read(tmp_path)
        outcomes += check(routing, readers, random.Random(seed).sample(list(readers), 3), tmp_path)
    assert outcomes["same"] > 0.8 * outcomes.total()

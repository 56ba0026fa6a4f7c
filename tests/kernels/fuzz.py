"""Compares the backends on generated input: `make fuzz`, or `fuzz.py SECONDS [SEED]`."""

import itertools
import random
import sys
import time
import warnings
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from tests.kernels import (
        fuzz_casts,
        fuzz_codes,
        fuzz_dicts,
        fuzz_programs,
        fuzz_text,
        fuzz_times,
    )

    warnings.simplefilter("ignore")
    first = int(sys.argv[2]) if len(sys.argv) > 2 else random.randrange(1 << 48)
    end = time.monotonic() + float(sys.argv[1])
    for seed in itertools.count(first):
        for fuzzer in (fuzz_text, fuzz_codes, fuzz_casts, fuzz_times, fuzz_dicts, fuzz_programs):
            try:
                fuzzer.check(seed)
            except Exception:
                print(f"{fuzzer.__name__}, seed {seed}", file=sys.stderr)
                raise
        if time.monotonic() > end:
            print(f"{seed - first + 1} rounds from seed {first}: the backends agree")
            break

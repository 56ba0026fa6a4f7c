"""Side-by-side timings, on one thread. Run `python -m benchmarks`."""

import os

# These must be set before the libraries load.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ[_name] = "1"

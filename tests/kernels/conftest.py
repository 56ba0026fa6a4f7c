import importlib.util

# Without a compiler there is nothing to compare the twins with. TABCOLLATE_BACKEND=native, which
# CI sets, makes that an error instead.
HAS_KERNEL = importlib.util.find_spec("tabcollate.kernels._native") is not None
collect_ignore = [] if HAS_KERNEL else ["test_loops.py", "test_parser.py"]

from collections.abc import Callable
from typing import Any

# native.py is the one caller, and has the signatures of the reference implementations.
def __getattr__(name: str) -> Callable[..., Any]: ...

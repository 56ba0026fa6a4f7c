"""Row dicts that remember the table that they came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa


def columns_behind(rows: Sequence[Any]) -> pa.Table | dict[Any, Any] | None:
    """The same rows as columns, in their first types. None for rows of any other origin."""
    return None

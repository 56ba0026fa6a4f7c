"""How the times, decimals and UUIDs that `Keep` gives are spelled in a packed batch."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from tabcollate.sources.column import package_of

_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "decimal": Decimal,
    "uuid": UUID,
}


def node(cell: Any) -> dict[str, Any] | None:
    """None for a cell of any other type."""
    kind = type(cell)
    pandas_name = kind.__name__ if package_of(cell) == "pandas" else None
    if kind in (date, time, Decimal, UUID):
        return {kind.__name__.lower(): str(cell)}
    if kind is datetime or pandas_name == "Timestamp":
        zone = getattr(cell.tzinfo, "key", None) or getattr(cell.tzinfo, "zone", None)
        return {"timestamp" if pandas_name else "datetime": [cell.isoformat(), zone]}
    if kind is timedelta:
        return {"timedelta": [cell.days, cell.seconds, cell.microseconds]}
    return {"nanoseconds": cell.value} if pandas_name == "Timedelta" else None


def value(tag: str, content: Any) -> Any:
    if tag in ("datetime", "timestamp"):
        text, zone = content
        moment = datetime.fromisoformat(text) if tag == "datetime" else _pandas().Timestamp(text)
        return moment if zone is None else moment.astimezone(ZoneInfo(zone))
    if tag == "timedelta":
        return timedelta(*content)
    return _pandas().Timedelta(content) if tag == "nanoseconds" else _FROM_TEXT[tag](content)


def _pandas() -> Any:
    return importlib.import_module("pandas")

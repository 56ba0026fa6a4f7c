"""The progress bar."""

from __future__ import annotations

from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped,unused-ignore]

DELAY = 1.0  # seconds; a shorter read shows nothing


def progress_bar(total: int, unit: str, wanted: bool) -> Any:
    """On standard error, and only if that is a terminal."""
    return tqdm(
        desc="Reading",
        total=total,
        unit=unit,
        unit_scale=True,
        delay=DELAY,
        leave=False,
        disable=None if wanted else True,
    )

"""One column as a model's input, before it is laid out beside the others."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tabcollate.core.ragged import Ragged
from tabcollate.recipes import Drop
from tabcollate.report.findings import ColumnReport


@dataclass(frozen=True)
class Feature:
    """`rows` hold the numbers as float64, or a hash of each label. `options` read them.

    A "settled" one already has its recipe in `report`.
    """

    kind: Literal["numbers", "labels", "settled"]
    report: ColumnReport
    rows: Ragged | None = None
    options: dict[str, Any] = field(default_factory=dict)
    has_bad_cells: bool = False
    is_row_id: bool = False


def noted(report: ColumnReport, *notes: str) -> ColumnReport:
    return replace(report, notes=(*report.notes, *notes))


def dropped(report: ColumnReport, why: str | None = None) -> Feature:
    """Without `why`, the report has the reason. A request need not hold such a column."""
    notes = report.notes if why is None else (why,)
    return Feature("settled", replace(report, recipe=Drop(absent="skip"), notes=notes))

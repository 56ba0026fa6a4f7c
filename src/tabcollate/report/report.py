"""The report on all columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tabcollate.recipes import Recipe
from tabcollate.report import render
from tabcollate.report.code import Routing, routing_code
from tabcollate.report.findings import ColumnReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEATURES = "For a routing that a model can take, use describe(data, features=True) or --features."


class Report(Mapping[Any, ColumnReport]):
    """What `describe` found, by the name of a column or field. It prints as a table.

    `describe` makes it, and passes a `ColumnReport` for each column as `columns`. The property of
    that name gives the routing that they suggest.

    Attributes:
        rows: How many rows were looked at.
        sampled: Whether there are more.
        notes: What had to be done to read the file.
        data: Those rows, as a batch.

    Examples:
        >>> report = describe({"x": ["[1, 2]", "[3]"]})
        >>> report.rows, report["x"].rank
        (2, 1)
        >>> LiteralEvalFloat32Collate(columns=report.columns)(report.data)["x"].tolist()
        [[1, 2], [3, 0]]
    """

    _has_unnamed = False  # whether a file has a column without a name
    _is_random = False  # whether a sample is from all over, and not the first rows
    _routing: Routing | None = None  # with features=True

    def __init__(
        self,
        columns: Sequence[ColumnReport],
        rows: int,
        sampled: bool,
        notes: tuple[str, ...],
        data: Any,
    ) -> None:
        self._columns = {column.name: column for column in columns}
        self.rows, self.sampled, self.notes, self.data = rows, sampled, notes, data

    def __getitem__(self, name: Any) -> ColumnReport:
        return self._columns[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    @property
    def columns(self) -> dict[Any, Recipe]:
        """The suggested routing, for `LiteralEvalFloat32Collate(columns=...)`."""
        if self._routing is not None:
            return dict(self._routing.columns)
        columns = {name: column.recipe for name, column in self.items()}
        # Row numbers need no recipe, and without one the routing suits every reader of the file.
        if (
            self._has_unnamed
            and (self[""].spelling, self[""].rank, self[""].loss) == ("number", 0, None)
            and self[""].bad_cell is None
        ):
            del columns[""]
        return columns

    @property
    def code(self) -> str:
        """Python that makes a collator with the suggested routing."""
        routing = self._routing or Routing({name: each.recipe for name, each in self.items()})
        return routing_code(routing, list(self.values()), self._has_unnamed)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `tabcollate describe --json` prints it.

        It has `rows`, `sampled`, `code`, and in `columns` each `ColumnReport`'s attributes, with
        `recipe` as Python code. The wording of `type`, `problem` and `notes` may change.
        """
        return render.as_dict(self._contents())

    def plot(self) -> Figure:
        """Draws a histogram of lengths for each axis of each list column. Needs matplotlib.

        It draws at most 48. In a notebook write `report.plot();`, or the figure shows twice.
        """
        from tabcollate.report.plot import plot_lengths

        return plot_lengths(list(self.values()))

    def _contents(self) -> render.Contents:
        return render.Contents(
            list(self.values()),
            self.rows,
            self.sampled,
            self._is_random,
            self.notes,
            self.code,
            hints=(_FEATURES,) if self._routing is None else (),
        )

    def __repr__(self) -> str:
        return render.as_text(self._contents())

    def _repr_html_(self) -> str:
        return render.as_html(self._contents())

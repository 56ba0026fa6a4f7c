"""The fields of dicts that differ in their keys, or lie inside lists."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from tabcollate.core.faults import too_deep
from tabcollate.errors import CollateError, first_of, quote
from tabcollate.kernels.contract import MAX_DEPTH
from tabcollate.sources.dict_text import is_dict_text, load
from tabcollate.sources.kinds import (
    Kind,
    as_builtin,
    cell_is_nested_subsequence,
    is_missing,
    kind_of,
)


class DictFields(Mapping[Any, list[Any]]):
    """A field's column is made when it is asked for, since there may be more keys than rows."""

    def __init__(self, cells: list[Any]) -> None:
        self._cells: list[Any] = []
        self._rows: dict[Hashable, list[int]] = defaultdict(list)
        self.counts: Counter[Hashable] = Counter()  # of the dicts that have each key
        self.places = 0  # for a value, in each field
        faults, has_broken_dicts = [], False
        for row, cell in enumerate(cells):
            names: list[Hashable] = []
            try:
                self._cells.append(self._simplified(cell, names, row, 0))
            except CollateError as error:
                self._cells.append(None)
                faults.append(error.with_traceback(None))
                has_broken_dicts |= is_dict_text(cell)
            self.counts.update(names)
            for name in dict.fromkeys(names):
                self._rows[name].append(row)
        if faults and (self.counts or has_broken_dicts):
            with_dicts = sorted({row for rows in self._rows.values() for row in rows})
            others = [fault for fault in faults if not is_dict_text(cells[fault.row or 0])]
            if 0 < len(with_dicts) < len(others):  # it is the dicts that are out of place
                problem = "expected no dict, as most rows hold none, but found"
                faults = [
                    CollateError(f"{problem} {quote(cells[row])}. Fix the cell.", row=row)
                    for row in with_dicts
                ]
            raise first_of(faults)
        self._rows = dict(self._rows)
        self.blank = [_pick(cell, self) for cell in self._cells]

    def __getitem__(self, name: Hashable) -> list[Any]:
        column = self.blank.copy()
        for row in self._rows[name]:
            column[row] = _pick(self._cells[row], name)
        return column

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    __hash__ = object.__hash__  # as a key that no dict has

    def values_of(self, name: Hashable) -> list[Any]:
        """From the rows that have the key."""
        return [_pick(self._cells[row], name) for row in self._rows[name]]

    def _simplified(self, cell: Any, names: list[Hashable], row: int, depth: int) -> Any:
        """The cell as mappings and None in lists. Its keys are added to `names`."""
        if depth > MAX_DEPTH:
            raise too_deep(row)
        value = as_builtin(cell) if kind_of(type(cell)) is Kind.FOREIGN else cell
        value = load(value, row) if isinstance(value, str | bytes) else value
        if record := getattr(getattr(value, "dtype", None), "names", None):
            value = {name: value[name] for name in record}
        if not isinstance(value, Mapping) and cell_is_nested_subsequence(value):
            return [self._simplified(item, names, row, depth + 1) for item in value]
        self.places += 1
        if isinstance(value, Mapping):
            names += value
            return value
        if is_missing(value):
            return None
        raise CollateError(
            f"expected a dict, as other rows hold, but found {quote(cell)}. Fix the cell.", row=row
        )


def _pick(cell: Any, name: Hashable) -> Any:
    if type(cell) is list:
        return [_pick(item, name) for item in cell]
    return None if cell is None else cell.get(name)

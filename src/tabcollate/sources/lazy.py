"""A dict of NumPy columns, some of which are converted only when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, MutableMapping
from typing import Any


class LazyColumns(dict[Any, Any]):
    """Until a key in `pending` is read, it holds the column as the batch had it."""

    def __init__(self, columns: dict[Any, Any], pending: Mapping[Hashable, Callable[[], Any]]):
        super().__init__(columns)
        self._pending = dict(pending)

    def __getitem__(self, name: Hashable) -> Any:
        if name in self._pending and name in self:
            self[name] = self._pending[name]()
        return super().__getitem__(name)

    def __setitem__(self, name: Hashable, column: Any) -> None:
        super().__setitem__(name, column)
        self._pending.pop(name, None)

    def __iter__(self) -> Iterator[Any]:
        return super().__iter__()  # being overridden, it makes dict(self) use __getitem__

    def __ior__(self, other: Any) -> LazyColumns:  # type: ignore[misc]
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def pop(self, name: Hashable, *default: Any) -> Any:
        self.get(name)
        return super().pop(name, *default)

    def copy(self) -> LazyColumns:
        return LazyColumns(self.unconverted(), self._pending)

    def unconverted(self) -> dict[Any, Any]:
        return dict(super().items())


# dict's own methods would go round __getitem__ and __setitem__.
for _name in ("get", "items", "values", "popitem", "setdefault", "update"):
    setattr(LazyColumns, _name, getattr(MutableMapping, _name))

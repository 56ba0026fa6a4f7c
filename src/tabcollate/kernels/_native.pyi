from typing import Any

from tabcollate.kernels.contract import Array, Cells, Fault

def survey_text(cells: Cells, /) -> tuple[int, int, int, float, float]: ...
def parse_text(
    cells: Cells,
    kind: str,
    itemsize: int,
    precision: int,
    values: Array,
    flags: Array,
    offsets: list[Array],
    /,
) -> tuple[int, list[int], list[Fault], int, int]: ...
def rebase(source: Any, width: int, first: int, limit: int, out: Array) -> tuple[int, int]: ...
def extent(offsets: Array) -> int: ...
def gather(values: Array, item_bytes: int, starts: Array, offsets: Array, out: Array) -> None: ...
def pad(
    values: Array,
    offsets: tuple[Array, ...],
    widths: list[int],
    value: bytes,
    left: bool,
    out: Array,
) -> None: ...
def arrays_to_float32(
    arrays: list[Array], sources: bytes, out: Array, stacked: bool
) -> list[int]: ...
def table_to_float32(
    table: Any, indices: tuple[int, ...], sources: bytes, out: Array, stacked: bool
) -> list[int]: ...
def use_vectors(wanted: bool, /) -> bool: ...

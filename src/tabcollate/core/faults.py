"""Refusals that several stages share."""

from __future__ import annotations

from typing import Any, NoReturn

from tabcollate.errors import CollateError, CollateTypeError, batch_error, quote
from tabcollate.kernels.contract import MAX_DEPTH

ROUTE_IT = "Route it with Scalar(vocabulary=...), Keep() or Drop()."


class HasFields(CollateError):
    """One tensor was asked of a column of structs or dicts."""

    def __init__(self, message: str = "", **place: Any) -> None:
        default = "structs and dicts make one tensor per field. Collate them in a batch."
        super().__init__(message or default, **place)


def too_deep(row: int | None) -> CollateError:
    return CollateError(
        f"lists are nested more than {MAX_DEPTH} levels deep. Flatten them, or Drop() the column.",
        row=row,
    )


def not_a_number(value: object, row: int | None) -> CollateError:
    if isinstance(value, complex):
        return CollateTypeError(
            f"{value} is complex. Split it into real and imaginary parts first.", row=row
        )
    return CollateTypeError(
        f"expected a number or a list but found the {type(value).__name__} {quote(value)}. "
        "Convert it first, or route the column with Keep() or Drop().",
        row=row,
    )


def refuse_columns(*_: object, **__: object) -> NoReturn:
    """Code that takes a table for a list of rows gets its columns in their place."""
    raise CollateTypeError(
        "expected rows or cells but found a table's whole columns. "
        "If they come from a TableDataset, give it rows=True."
    )


def no_order(row: int) -> CollateError:
    return CollateTypeError("a set has no order. Make it a list, as with sorted().", row=row)


def too_sparse(size: int, row: int, limit: int) -> CollateError:
    return batch_error(
        f"sparse vectors or ranges of size up to {size:,} would take more than max_padding_bytes "
        f"({limit:,}) when written out. Store their parts as list columns, or raise the limit.",
        row,
    )


def too_many_lists(row: int) -> CollateError:
    return CollateError("an array has no values but a vast shape. Fix or remove the row.", row=row)


def bad_sparse(row: int) -> CollateError:
    return CollateError(
        "a sparse vector needs a size, and one distinct index below it for each value. "
        "Export the column again.",
        row=row,
    )

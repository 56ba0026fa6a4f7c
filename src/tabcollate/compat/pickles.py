"""Gives the names in released pickles their present meaning."""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

from tabcollate.core.dtypes import dtype_of
from tabcollate.core.faults import HasFields
from tabcollate.errors import CollateIndexError
from tabcollate.sources.extensions import Unregistered

_MOVED: dict[str, dict[str, object]] = {
    "tabcollate.dtypes": {"target_of": dtype_of},
    "tabcollate.read": {},
    "tabcollate.read.faults": {"HasFields": HasFields},
    "tabcollate.read.tensors": {"Unregistered": Unregistered},
    "tabcollate.report.features.routing": {"Routing": SimpleNamespace},
    "tabcollate.nested._errors": {"CollateIndexError": CollateIndexError},
}


def register_moved_modules() -> None:
    for name, members in _MOVED.items():
        vars(sys.modules.setdefault(name, ModuleType(name))).update(members)


def collator_attributes(stored: dict[str, Any]) -> dict[str, Any]:
    """A pickled collator's attributes, under their present names."""
    attributes = dict(stored)
    # 0.1.0 did not note which dtype the constructor was given.
    attributes.setdefault("_LiteralEvalFloat32Collate__given_dtype", stored.get("dtype"))
    # 0.2.0 kept errors, on_error and identify together.
    bad_rows = attributes.pop("_LiteralEvalFloat32Collate__bad_rows", {})
    return {**bad_rows, **attributes}

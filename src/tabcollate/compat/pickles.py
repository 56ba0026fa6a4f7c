"""Gives the names in released pickles their present meaning."""

import sys
from types import ModuleType

from tabcollate.core.dtypes import dtype_of
from tabcollate.core.faults import HasFields
from tabcollate.errors import CollateIndexError
from tabcollate.sources.extensions import Unregistered

_MOVED: dict[str, dict[str, object]] = {
    "tabcollate.dtypes": {"target_of": dtype_of},
    "tabcollate.read": {},
    "tabcollate.read.faults": {"HasFields": HasFields},
    "tabcollate.read.tensors": {"Unregistered": Unregistered},
    "tabcollate.nested._errors": {"CollateIndexError": CollateIndexError},
}


def register_moved_modules() -> None:
    for name, members in _MOVED.items():
        vars(sys.modules.setdefault(name, ModuleType(name))).update(members)

"""Importing a library without the heavy ones that it only looks for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from types import ModuleType
from typing import Any


@contextmanager
def postponed(*packages: str) -> Iterator[None]:
    """Whatever imports these installed packages inside the block gets them only once it uses them."""
    stand_ins = [_StandIn(name) for name in packages]
    for each in stand_ins:
        sys.modules.setdefault(each.__name__, each)
    try:
        yield
    finally:
        for each in stand_ins:
            _withdraw(each)


class _StandIn(ModuleType):
    """Knows a package's version, and imports the package for anything else."""

    def __getattr__(self, name: str) -> Any:
        if name == "__version__":
            return version(self.__name__)
        _withdraw(self)
        return getattr(import_module(self.__name__), name)


def _withdraw(stand_in: _StandIn) -> None:
    if sys.modules.get(stand_in.__name__) is stand_in:
        sys.modules.pop(stand_in.__name__, None)

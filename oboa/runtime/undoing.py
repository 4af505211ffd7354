"""Putting things back as they were when a block of code fails."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from oboa.runtime.keys import Memo

# Memos are restored too, since a result that outlived the fits behind it would hide its training samples.
_CONTAINERS = (dict, list, set, np.ndarray, Memo)


@contextmanager
def undone_on_failure(*owners: object) -> Iterator[None]:
    """If the block raises, restore the owners' attributes, and the contents of those that are containers."""
    attributes = [vars(owner) for owner in owners]
    containers = [each for held in attributes for each in held.values() if type(each) in _CONTAINERS]
    saved = [(each, copy.copy(each)) for each in attributes + containers]
    try:
        yield
    except BaseException:
        for container, contents in saved:
            _refill(container, contents)
        raise


def _refill(container: Any, contents: Any) -> None:
    if isinstance(container, list | np.ndarray):
        container[:] = contents
    else:
        container.clear()
        container.update(contents)

"""Values that a user has set on a level's objects, and what becomes of them when the level is reshaped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oboa.objects.partition import Partition


@dataclass(frozen=True, eq=False)
class SetColumn:
    """A feature whose values came from Python, or from a field of an imported file.

    Attributes
    ----------
    values : one for each object, NaN where it has none. None once reshaping has made them meaningless.
    labels : for text, the name of each code in `values`.
    is_quantity : whether they are numbers from Python. Other values hold for each part of an object too.
    trained_on : the keys of the samples that Python may have made them from.
    """

    values: np.ndarray | None
    labels: tuple[str, ...] = ()
    is_quantity: bool = False
    trained_on: frozenset[str] = frozenset()

    @classmethod
    def of_text(cls, texts: np.ndarray, known: Sequence[str]) -> SetColumn:
        """Text with None for gaps. Labels in `known` keep their codes, so that levels can be compared."""
        found = set(texts.tolist()) - {None, *known}
        labels = (*known, *sorted(found))
        codes = {None: np.nan} | {label: float(code) for code, label in enumerate(labels)}
        return cls(np.array([codes[text] for text in texts.tolist()]), labels)

    def carried(self, old: Partition, new: Partition) -> SetColumn:
        """The column on other objects. Each takes the value that all of its pixels had, if there is one."""
        if old.key == new.key:
            return self
        if self.values is None or self.is_quantity:
            # A count would have to be summed and a density averaged, and nothing says which this is.
            return replace(self, values=None)
        (found,) = new.moments(old.as_layer(self.values))
        agreed = (found.low == found.high) & (found.valid == new.extent.pixels)
        return replace(self, values=np.where(agreed, found.low, np.nan))

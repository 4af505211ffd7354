"""How long the results of custom functions are trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oboa.runtime.keys import Memo
from oboa.runtime.memory.budget import Budget


class CustomResults:
    """Custom code can depend on anything, so its results hold only during one call from the user's program.

    Attributes
    ----------
    layers, memo : the layers that rest on custom code, and its other results, in the call in progress.
    were_used : whether custom code has run since they were last forgotten.
    dependents : functions that forget whatever else may have been derived from them.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.layers, self.memo = Memo(), Memo()
        self.were_used = False
        self.dependents: list[Callable[[], None]] = []
        self._depth = 0

    @contextmanager
    def one_call(self) -> Iterator[None]:
        """Forget earlier results, unless this block lies inside another. The budget is told of the call."""
        if self.were_used and not self._depth:
            self.were_used = False
            for forget in (self.layers.clear, self.memo.clear, *self.dependents):
                forget()
        self._depth += 1
        try:
            with self._budget.one_call():
                yield
        finally:
            self._depth -= 1

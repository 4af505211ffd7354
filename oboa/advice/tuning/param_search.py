"""The search for the best params, by scipy's DIRECT (Jones, Perttunen and Stuckman 1993).

DIRECT needs no gradient, which thresholds do not have. It moves one param at a time and always over the
same lattice, so most trials reuse a segmentation, and searches on different folds share many trials.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from oboa.advice.tuning.scoreboard import Agreement
from oboa.errors import OboaError
from oboa.expressions.ruleset import ParamRange

Values = tuple[float, ...]

# The kappa that moving a param to the end of its range must earn, so that idle params stay where they are.
_PRICE_OF_MOVING = 0.002
# The loss of a trial that fails. No kappa gives one so high.
_WORST = 2


class _OutOfTrials(Exception):
    pass


class ParamSearch:
    """Tries values for the params, and remembers the outcome of each.

    Attributes
    ----------
    tried : the agreement that each set of values gave, or the error with which its run failed.
    """

    def __init__(
        self,
        ranges: Mapping[str, ParamRange],
        start: Values,
        first: Agreement,
        trial: Callable[[dict[str, float]], Agreement],
    ) -> None:
        self._ranges, self._start, self._trial = ranges, start, trial
        self.tried: dict[Values, Agreement | OboaError] = {start: first}

    def best(self, parts: np.ndarray, until: int) -> tuple[Values, Agreement]:
        """The best values for these parts of the reference, searching until so many trials are spent.

        It weighs only the values that it asks for itself. Those that other searches asked for were chosen
        with an eye on the other parts, which must stay unseen.
        """
        found: list[tuple[float, Values, Agreement]] = []

        def loss(point: np.ndarray) -> float:
            values = tuple(map(_value, point, self._start, self._ranges.values()))
            outcome = self._outcome(values, until)
            if isinstance(outcome, OboaError):
                return _WORST
            cost = _PRICE_OF_MOVING * np.abs(point).sum() - float(outcome.kappa(parts))
            found.append((cost, values, outcome))
            return cost

        with suppress(_OutOfTrials):
            _minimise(loss, len(self._start), 10 * until)
        return min(found, key=lambda each: each[0])[1:]

    def _outcome(self, values: Values, until: int) -> Agreement | OboaError:
        if values not in self.tried:
            if len(self.tried) >= until:
                raise _OutOfTrials
            try:
                self.tried[values] = self._trial(dict(zip(self._ranges, values, strict=True)))
            except OboaError as error:
                self.tried[values] = error.with_traceback(None)
        return self.tried[values]


def _minimise(loss: Callable[[np.ndarray], float], dimensions: int, most_calls: int) -> None:
    """Search from -1 to 1 in each dimension, until `loss` raises an exception or the calls are spent.

    scipy can turn an exception in `loss`, even Ctrl+C, into a SystemError. So it is held back while the
    search runs out on a constant.
    """
    from scipy.optimize import direct

    raised: list[BaseException] = []

    def guarded(point: np.ndarray) -> float:
        try:
            return _WORST if raised else loss(point)
        except BaseException as error:
            raised.append(error)
            return _WORST

    direct(guarded, [(-1, 1)] * dimensions, maxfun=most_calls, len_tol=1e-3, vol_tol=0)
    if raised:
        raise raised[0]


def _value(position: float, start: float, allowed: ParamRange) -> float:
    """The value at a position from -1 to 1. The ruleset's own is at 0, where the search begins."""
    if abs(position) < 1e-9:
        return start
    value = np.interp(position, [-1, 0, 1], [allowed.low, start, allowed.high])
    digits = 2 - math.floor(math.log10(allowed.high - allowed.low))
    return min(max(round(float(value), 0 if allowed.whole else digits), allowed.low), allowed.high)

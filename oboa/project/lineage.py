"""Which training samples a step's classes and shapes come from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from oboa.objects.network import ObjectNetwork
from oboa.scene.fits import Fits


@contextmanager
def tracing_step(fits: Fits, network: ObjectNetwork, segmented: str | None) -> Iterator[None]:
    """Mark the decisions and the shapes that a step makes with the samples that it used.

    It uses samples through a model, or through classes that a model gave. `segmented` is the level that
    it makes anew, if any.
    """
    _mark_new_decisions(network, frozenset())
    before = {level.name: level.partition.key for level in network.levels}
    with fits.tracing() as keys:
        yield
    used = frozenset(keys & fits.samples.keys())
    _mark_new_decisions(network, used)
    earlier = dict(network.shaped_by)
    for level in network.levels:
        if level.name == segmented:
            # A new level follows the borders of those that it nests with, and keeps nothing of its namesake.
            others = [earlier.get(name, ()) for name in network.names if name != segmented]
            network.shaped_by[level.name] = used.union(*others)
        elif before.get(level.name) != level.partition.key:
            network.shaped_by[level.name] = used.union(earlier.get(level.name, ()))


def has_classes_from_python(network: ObjectNetwork) -> bool:
    """Whether classes have been set since the last step, and so not by a step."""
    return any(decision.awaits_step for decision in network.decisions.values())


def _mark_new_decisions(network: ObjectNetwork, samples: frozenset[str]) -> None:
    for number, decision in network.decisions.items():
        if decision.awaits_step:
            trained_on = decision.trained_on | samples
            network.decisions[number] = replace(decision, trained_on=trained_on, awaits_step=False)

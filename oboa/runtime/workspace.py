"""Runs block functions on threads or a cluster, within a budget of memory."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from oboa.errors import OboaError
from oboa.runtime.cache import Cache
from oboa.runtime.memory import machine
from oboa.runtime.memory.budget import BYTES_FOR_PROGRAM, Budget
from oboa.runtime.progress import track
from oboa.runtime.shelf import Shelf
from oboa.runtime.workers.cluster import Cluster
from oboa.runtime.workers.threads import Threads

Value = TypeVar("Value")

# What a worker holds while it segments a block of ten bands.
BYTES_PER_WORKER = 60_000_000


class Workspace(Budget):
    """The workers, memory and scratch space of one analysis.

    Parameters
    ----------
    workers : threads; by default one per usable core, as far as the memory allows, or all of a cluster's.
    memory : a cap in bytes, or text such as "2GB"; by default a share of what is free.
    scheduler : a Dask scheduler's address, or a `Client`, to run the blocks on.
    scratch : where rasters spill to; by default the temporary folder. A cluster must share it.
    """

    def __init__(
        self,
        workers: int | None = None,
        memory: int | str | None = None,
        *,
        scheduler: Any = None,
        scratch: str | Path | None = None,
    ) -> None:
        if workers is not None and workers < 1:
            raise OboaError(f"workers is {workers}, but must be 1 or more.")
        super().__init__(memory, scratch, shared=scheduler is not None)
        self.cluster = None if scheduler is None else Cluster(scheduler, self._claim.folder)
        affordable = max(1, int((self.memory - BYTES_FOR_PROGRAM) / 2 / BYTES_PER_WORKER))
        # Weak references let the scratch folder go as soon as the workspace does.
        budget = weakref.proxy(self)
        self._threads = Threads(workers or min(machine.usable_cores(), affordable), budget)
        self.cache = Cache(budget, self._threads)
        self.release_memory = self.cache.forget
        self.workers = self.cluster.threads if self.cluster and not workers else self._threads.count

    def map(
        self, function: Callable[..., Value], items: Sequence[Any], *shared: Any, label: str = ""
    ) -> Iterator[Value]:
        """Yield `function(item, *shared)` for each item, in order, with few results in flight.

        The function may run in another process, and more than once for an item. So it and its
        arguments must pickle, and it may change nothing but its own blocks of a raster that it
        does not read.
        """
        if self.cluster:
            return track(self.cluster.results(function, items, shared, self.workers), len(items), label)
        return track(self.map_here(function, items, *shared), len(items), label)

    def run(self, function: Callable[..., Any], items: Sequence[Any], *shared: Any, label: str = "") -> None:
        """`map`, for functions that only write blocks."""
        deque(self.map(function, items, *shared, label=label), maxlen=0)

    def map_here(self, function: Callable[..., Value], items: Sequence[Any], *shared: Any) -> Iterator[Value]:
        """`map` on this machine's threads, for work on files that a cluster may not see."""
        yield from self._threads.map(function, items, *shared)

    def beside(self) -> AbstractContextManager[Executor]:
        """A thread for work that can go on beside the caller's. See `Threads.beside`."""
        return self._threads.beside()

    def shelf(self) -> AbstractContextManager[Shelf]:
        """Where a block function can leave a large result for a later one, so that it skips the client."""
        return self.cluster.shelf() if self.cluster else nullcontext(Shelf(None))

"""Runs block functions on this machine's threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from oboa.runtime.memory.budget import Budget
from oboa.runtime.workers.blas import one_blas_thread

Value = TypeVar("Value")


class Threads:
    """A number of threads. They exist only while there is work for them."""

    def __init__(self, count: int, budget: Budget) -> None:
        self.count = count
        self._budget = budget
        self._blas_limit = _BlasLimit()
        self._own = threading.local()

    @contextmanager
    def beside(self) -> Iterator[Executor]:
        """A thread for jobs to run on, in turn, while the caller works on. Their maps get half the threads.

        More would only queue for Python's lock. Jobs that have not begun when the block ends are dropped.
        """
        lane = ThreadPoolExecutor(
            1, initializer=setattr, initargs=(self._own, "count", max(1, self.count // 2))
        )
        try:
            yield lane
        finally:
            lane.shutdown(cancel_futures=True)

    def map(self, function: Callable[..., Value], items: Sequence[Any], *shared: Any) -> Iterator[Value]:
        """Yield `function(item, *shared)` for each item, in order, with few results in flight."""
        count = getattr(self._own, "count", self.count)
        with self._blas_limit:
            if count == 1 or len(items) == 1:
                yield from (function(item, *shared) for item in items)
                self._budget.tidy()
                return
            pending: deque[Future[Value]] = deque()
            pool = ThreadPoolExecutor(count)
            try:
                for item in items:
                    pending.append(pool.submit(function, item, *shared))
                    if len(pending) > 2 * count:
                        yield pending.popleft().result()
                        self._budget.tidy()
                while pending:
                    yield pending.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)


class _BlasLimit(threading.local):
    """Keeps BLAS to one thread until the last of a thread's overlapping maps ends.

    Each thread counts for itself, because only the thread that set the limit is able to lift it.
    """

    def __init__(self) -> None:
        self._limit = ExitStack()
        self._maps = 0

    def __enter__(self) -> None:
        if not self._maps:
            self._limit.enter_context(one_blas_thread())
        self._maps += 1

    def __exit__(self, *_: object) -> None:
        self._maps -= 1
        if not self._maps:
            self._limit.close()

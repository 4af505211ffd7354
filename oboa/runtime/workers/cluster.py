"""Runs block functions, or whole jobs, on a Dask cluster whose workers share the client's files."""

import math
import shutil
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import oboa
from oboa.errors import OboaError, listing
from oboa.runtime.memory.chunks import ScratchError
from oboa.runtime.shelf import Shelf, Shelved
from oboa.runtime.workers.blas import one_blas_thread
from oboa.runtime.workers.processes import SECONDS_BETWEEN_LOOKS, Died, JobProcess, Start, next_in
from oboa.runtime.workers.user_code import packed

SECONDS_TO_CONNECT = 10
SECONDS_FOR_A_WORKER = 60
# A task costs the scheduler about as much time as a light block takes, so one carries several.
_MOST_ITEMS_IN_A_TASK = 8


class Cluster:
    """A connection to a scheduler. oboa starts no scheduler or worker, and listens on no port.

    Attributes
    ----------
    threads : how many tasks its workers can run at once.
    """

    def __init__(self, scheduler: Any, scratch: Path) -> None:
        self._scratch = scratch
        self._client = scheduler
        if isinstance(scheduler, str):
            self._client = _connect(scheduler)
            weakref.finalize(self, self._client.close)
        elif not hasattr(scheduler, "submit"):
            raise OboaError(
                f"scheduler is a {type(scheduler).__name__}. Give an address such as tcp://127.0.0.1:8786, "
                "or a dask.distributed Client."
            )
        self._check_workers()
        self.threads = sum(self._client.nthreads().values())

    def results(
        self, function: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...], workers: int
    ) -> Iterator[Any]:
        """See `Workspace.map`. Tasks rest on no data held by a worker, so Dask can redo those it loses."""
        name = f"{getattr(function, '__name__', 'block').strip('_')}-{uuid.uuid4().hex}"
        size = min(math.ceil(len(items) / (4 * workers)), _MOST_ITEMS_IN_A_TASK) or 1
        pending: deque[tuple[Any, Shelved]] = deque()
        with self.shelf() as shelf:
            work = shelf.put((function, shared), packed)
            try:
                for start in range(0, len(items), size):
                    batch = shelf.put(list(items[start : start + size]), packed)
                    future = self._client.submit(_run_batch, work, batch, shelf, key=f"{name}-{start}")
                    pending.append((future, batch))
                    if len(pending) > 2 * workers:
                        yield from _collected(*pending.popleft())
                while pending:
                    yield from _collected(*pending.popleft())
            finally:
                pending.clear()

    def side_by_side(self, start: Start, jobs: Sequence[Any], count: int) -> Iterator[tuple[int, Any]]:
        """Like `processes.side_by_side`, with the processes on the workers' machines, in this folder."""
        finished: SimpleQueue[Any] = SimpleQueue()
        running: dict[Any, tuple[int, Shelved]] = {}

        def next_result() -> tuple[int, Any]:
            index, job = running.pop(future := next_in(finished))
            try:
                return index, _collected(future, job)
            except OboaError as error:
                return index, Died(str(error))

        with self.shelf() as shelf:
            try:
                for index, each in enumerate(jobs):
                    job, key = shelf.put((packed(start), packed(each))), f"job-{uuid.uuid4().hex}"
                    future = self._client.submit(_run_job, job, Path.cwd(), shelf, key=key)
                    running[future] = index, job
                    future.add_done_callback(finished.put)
                    if len(running) == count:
                        yield next_result()
                while running:
                    yield next_result()
            finally:
                self._client.cancel(list(running))

    def sees(self, paths: Collection[Path]) -> bool:
        """Whether every worker finds these files and folders, and files of the same sizes as here."""
        absolute = [path.absolute() for path in paths]
        here = _sizes(absolute)
        return all(found == here for found in self._client.run(_sizes, absolute).values())

    def memory_for_a_thread(self) -> int | None:
        """The least that a worker's memory limit leaves to each of its threads. None if none has a limit."""
        return min(filter(None, self._client.run(_memory_for_a_thread).values()), default=None)

    @contextmanager
    def shelf(self) -> Iterator[Shelf]:
        """A shelf that is emptied when the block ends."""
        folder = self._scratch / uuid.uuid4().hex
        try:
            folder.mkdir()
        except OSError as error:
            raise ScratchError(self._scratch, error) from error
        try:
            yield Shelf(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise OboaError("The scheduler has no workers. Start some with `dask worker ADDRESS`.") from None
        found = self._client.run(_describe_worker, self._scratch, on_error="return")
        if others := [
            name for name, each in found.items() if isinstance(each, Exception) or each[0] != oboa.__version__
        ]:
            raise OboaError(f"The workers {listing(others)} lack oboa {oboa.__version__}. Install it there.")
        if blind := [name for name, (_, sees_scratch) in found.items() if not sees_scratch]:
            raise OboaError(
                f"The workers {listing(blind)} cannot see {self._scratch}. Give --scratch a folder that they "
                "and this machine share under one path, and run them as the same user."
            )


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise OboaError('--scheduler needs Dask. Install it with: pip install "dask[distributed]"') from None
    if not address.strip():
        # Given no address, Dask would start a cluster of its own.
        raise OboaError("The scheduler's address is empty. Give one such as tcp://127.0.0.1:8786.")
    try:
        return Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OboaError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check that it is running, and give the "
            "address that it printed, such as tcp://127.0.0.1:8786."
        ) from None


def _collected(future: Any, given: Shelved) -> Any:
    """A task's result. Its files can go then, since Dask has no more reason to redo it."""
    result = _outcome(future)
    try:
        return result.get()
    finally:
        result.discard()
        given.discard()


def _outcome(future: Any) -> Shelved:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        return future.result()
    except KilledWorker:
        raise OboaError(
            "Several workers died on one task, most likely for lack of memory. Give each thread more, or "
            "lower --memory, which also sizes the windows that workers read."
        ) from None
    except FutureCancelledError as error:
        raise OboaError(f"The scheduler dropped a task ({error.reason}). Run again to resume.") from None


def _describe_worker(scratch: Path) -> tuple[str, bool]:
    return oboa.__version__, scratch.is_dir()


def _sizes(paths: Sequence[Path]) -> list[int | bool]:
    return [path.stat().st_size if path.is_file() else path.is_dir() for path in paths]


def _memory_for_a_thread(dask_worker: Any) -> int:
    return (dask_worker.memory_manager.memory_limit or 0) // dask_worker.state.nthreads


def _run_batch(work: Shelved, batch: Shelved, shelf: Shelf) -> Shelved:
    function, shared = _unpacked(work)
    with one_blas_thread():
        return shelf.put([function(item, *shared) for item in batch.get()], packed)


def _run_job(shelved: Shelved, folder: Path, shelf: Shelf) -> Shelved:
    """Dask cannot stop a running task. So this one watches the shelf, which goes when the client stops."""
    start, job = shelved.get()
    with ThreadPoolExecutor(1) as pool, closing(JobProcess(start, folder)) as process:
        future = pool.submit(process.result, job)
        while not wait([future], SECONDS_BETWEEN_LOOKS).done:
            if not (shelf.folder and shelf.folder.is_dir()):
                process.close()
        return shelf.put(future.result())


@lru_cache(maxsize=2)
def _unpacked(work: Shelved) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    return work.get()

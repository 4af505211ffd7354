"""Runs whole jobs in processes of their own, which share no interpreter lock and can die alone.

`multiprocessing` would run the user's script again in each process, or fork one that has threads.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple

from oboa.runtime.memory import machine
from oboa.runtime.stopping import Stopper
from oboa.runtime.workers.user_code import packed

# Makes, once in each process, the function that does the jobs.
Start = Callable[[], Callable[[Any], Any]]

SECONDS_BETWEEN_LOOKS = 0.2

# Ctrl+C reaches every process of a terminal, and the parent decides what follows.
_PROGRAM = (
    f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import {__name__}; {__name__}.serve()"
)


class Died(NamedTuple):
    """Stands for the result of a job whose process ended before it had one."""

    cause: str


class JobProcess:
    """A process that does one job at a time. It ends when this is closed, or when this process dies.

    It takes its `Start` and its jobs as pickles, and works in `folder`.
    """

    def __init__(self, start: bytes, folder: Path) -> None:
        self._start, self._folder = start, folder
        self._process: subprocess.Popen[bytes] | None = None
        self._closed, self._changing = False, threading.Lock()

    def result(self, job: bytes) -> Any:
        """The job's result, or `Died`. After a death, the next job gets a new process."""
        messages = [job]
        with self._changing:
            if self._closed:
                return Died("it was stopped")
            if self._process is None:
                self._process, messages = self._launched(), [self._start, *messages]
            process = self._process
        assert process.stdin and process.stdout
        try:
            for message in messages:
                _send(process.stdin, message)
            return pickle.loads(pickle.load(process.stdout))
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            self._end()
            status = process.wait()
            return Died(f"signal {-status}" if status < 0 else f"exit status {status}")

    def close(self) -> None:
        """A job that is still running is cut short, and its unfinished files are cleared."""
        self._closed = True
        self._end()

    def _end(self) -> None:
        with self._changing:
            process, self._process = self._process, None
        if process:
            assert process.stdin and process.stdout
            with suppress(OSError):
                process.stdin.close()
            process.wait()
            process.stdout.close()

    def _launched(self) -> "subprocess.Popen[bytes]":
        search = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self._folder,
            env=os.environ | {"PYTHONPATH": search},
        )


def side_by_side(start: Start, jobs: Sequence[Any], count: int) -> Iterator[tuple[int, Any]]:
    """Yield each job's index and result as it finishes, from so many processes."""
    processes = [JobProcess(packed(start), Path.cwd()) for _ in range(count)]
    idle: SimpleQueue[JobProcess] = SimpleQueue()
    for process in processes:
        idle.put(process)
    # Packing changes a setting of cloudpickle for a moment, so two threads must not do it at once.
    packing = threading.Lock()

    def numbered_result(index: int) -> tuple[int, Any]:
        with packing:
            job = packed(jobs[index])
        process = idle.get()
        try:
            return index, process.result(job)
        finally:
            idle.put(process)

    pool = ThreadPoolExecutor(count)
    finished: SimpleQueue[Future[tuple[int, Any]]] = SimpleQueue()
    try:
        for index in range(len(jobs)):
            pool.submit(numbered_result, index).add_done_callback(finished.put)
        for _ in jobs:
            yield next_in(finished).result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in processes:
            process.close()


def next_in(queue: SimpleQueue[Any]) -> Any:
    """Wait for a queue's next item in short spells, since on Windows Ctrl+C does not end a wait."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=SECONDS_BETWEEN_LOOKS)


def serve() -> None:
    """The program of a `JobProcess`."""
    gc.set_threshold(2000, 1000, 100)
    machine.has_host.set(False)
    machine.reuse_freed_memory()
    stopper = Stopper()
    signal.signal(signal.SIGTERM, lambda *_: stopper.leave(None))
    # Custom functions may print or read, which must not disturb the messages.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    messages: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(requests))
        stopper.leave(None)

    threading.Thread(target=listen, daemon=True).start()
    work = pickle.loads(messages.get())()
    with suppress(BrokenPipeError):
        while True:
            _send(replies, pickle.dumps(work(pickle.loads(messages.get()))))
    stopper.leave(None)


def _send(pipe: IO[bytes], message: bytes) -> None:
    """A second pickle around the first tells the reader where the message ends."""
    pickle.dump(message, pipe)
    pipe.flush()

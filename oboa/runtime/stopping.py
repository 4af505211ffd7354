"""Ends the command's process soon after Ctrl+C, whatever it is doing."""

import gc
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import NoReturn

from oboa.runtime.files.claims import Claim

# How long the process gets to stop by itself.
_SECONDS_OF_GRACE = 0.6
# No signal has this number.
_QUESTION = 0


class Stopper:
    """Watches for SIGINT and SIGTERM from a thread of its own.

    Python acts on a signal only between its own instructions, so a long kernel or a call of GEOS or GDAL
    would first run to its end.
    """

    def __init__(self) -> None:
        self._answers: SimpleQueue[bool] = SimpleQueue()
        self._leaving = threading.Lock()
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        threading.Thread(target=self._watch, daemon=True).start()

    def was_asked(self) -> bool:
        """Whether a request to stop has come. Call this once, as the process ends.

        The question queues behind the signals, so the answer is right however late the thread reads them.
        """
        self._writer.send(bytes([_QUESTION]))
        return self._answers.get()

    def _watch(self) -> None:
        while (number := self._reader.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            if number == _QUESTION:
                self._answers.put(False)
        self._answers.put(True)
        time.sleep(_SECONDS_OF_GRACE)
        self.leave("Aborted!" if number == signal.SIGINT else 128 + number)

    def leave(self, status: str | int | None) -> NoReturn:
        """Clear unfinished files, and exit as `sys.exit` would but without taking the libraries apart.

        One that was interrupted, such as the compiler, can crash when it is.
        """
        self._leaving.acquire()
        gc.unfreeze()
        claims = [each for each in gc.get_objects() if type(each) is Claim and hasattr(each, "release")]
        while any(claim.publishing for claim in claims):
            time.sleep(0.01)
        for claim in claims:
            claim.release()
        with suppress(OSError):  # Ctrl+C has also ended any program that was reading the output.
            sys.stdout.flush()
            if isinstance(status, str):
                print(status, file=sys.stderr, flush=True)
        os._exit(1 if isinstance(status, str) else status or 0)

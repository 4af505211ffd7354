"""The script beside a report that tells an open page of new editions, and whether anything watches."""

import json
import re
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from oboa.runtime.files.windows import patiently

REPORT = "report.html"
BEACON = ".oboa-live.js"
SECONDS_BETWEEN_BEATS = 1.0

_EDITION = re.compile(rb'<meta name="edition" content="(\w+)">')
_HEAD_BYTES = 500
# Chromium takes a file's size before it opens it, and would cut short a beacon that has just grown.
_BEACON_BYTES = 4096
_MOST_PLACES = 3


def announce(folder: Path, state: str = "done", places: Sequence[str] = ()) -> None:
    """Name the edition of the folder's report. Without one, say nothing: the page then knows it is gone.

    It changes every second while a ruleset is watched, so it is not among the folder's outputs.
    """
    beat = uuid.uuid4().hex
    staged = folder / f"{BEACON}.{beat}"
    # A page that does not hear says so itself, so a failure here need not stop a run.
    with suppress(OSError):
        try:
            with (folder / REPORT).open("rb") as file:
                edition = _EDITION.search(file.read(_HEAD_BYTES))
        except FileNotFoundError:
            edition = None
        if not edition:
            (folder / BEACON).unlink(missing_ok=True)
            return
        news = {"edition": edition[1].decode(), "state": state, "places": places[:_MOST_PLACES], "beat": beat}
        try:
            staged.write_text(f"hearNews({json.dumps(news)});".ljust(_BEACON_BYTES), encoding="utf-8")
            patiently(staged.replace, folder / BEACON)
        finally:
            staged.unlink(missing_ok=True)


class Heartbeat:
    """Announces a watcher's state again and again, so that a page notices even when it is killed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._news: tuple[str, Sequence[str]] = "running", ()
        self._lock = threading.Lock()

    def say(self, state: str, places: Sequence[str] = ()) -> None:
        """`state` is "running", "watching" or "failed", and `places` are those of the mistakes."""
        with self._lock:
            self._news = state, places
            announce(self._folder, state, places)

    @contextmanager
    def beating(self) -> Iterator[None]:
        stopped = threading.Event()

        def beat() -> None:
            while not stopped.wait(SECONDS_BETWEEN_BEATS):
                with self._lock:
                    announce(self._folder, *self._news)

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()
            self.say("stopped")

"""How every command runs: its notes and progress bars, its reports of mistakes, and its stopping."""

import glob
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import click

from oboa.errors import OboaError, RulesError
from oboa.runtime.progress import log, tracker


class Command(click.Command):
    """Sends notes and progress to stderr, and turns a user's mistake into a message and exit status 1."""

    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A legacy encoding may lack the letters of a class's name.
            sys.stdout.reconfigure(errors="backslashreplace")
        with ExitStack() as cleanup:
            handler = _Notes()
            log.addHandler(handler)
            cleanup.callback(log.removeHandler, handler)
            cleanup.callback(log.setLevel, log.level)
            log.setLevel(logging.INFO)
            if threading.current_thread() is threading.main_thread():
                cleanup.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _leave))
                cleanup.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
                sys.unraisablehook = _signal_again
            if sys.stderr.isatty():
                cleanup.callback(tracker.reset, tracker.set(_progress_bar))
            try:
                return super().invoke(context)
            except OboaError as error:
                show_error(error)
                context.exit(1)


def as_a_shell_would(words: Iterable[str]) -> list[str]:
    """Fill in ~, * and ?, which the shells of Windows leave to each program.

    click would do it too, but in the disk's order, and on a memory stick that is not the order of the bands.
    """
    filled: list[str] = []
    for word in map(os.path.expanduser, words):
        # Square brackets are common in the names of folders, and mean nothing to those shells.
        filled += sorted(glob.glob(word.replace("[", "[[]")), key=str.casefold) or [word]  # noqa: PTH207
    return filled


def show_error(error: OboaError) -> None:
    click.echo(f"{error}" if isinstance(error, RulesError) else f"Error: {error}", err=True)
    if isinstance(error, RulesError) and len(error.mistakes) > 1:
        click.echo(f"{len(error.mistakes)} mistakes.", err=True)


def _leave(number: int, frame: object) -> None:
    """Turn a signal to stop into an exception, so that unfinished files are cleared on the way out."""
    sys.exit(128 + number)


def _signal_again(lost: Any) -> None:
    """Python drops an exception raised in a finalizer, so a request to stop that lands there is repeated."""
    number = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}.get(lost.exc_type)
    if number is None:
        sys.__unraisablehook__(lost)
        return
    # The signal is sent a moment later, because an exception inside this hook would be dropped too.
    timer = threading.Timer(0.05, signal.raise_signal, [number])
    timer.daemon = True
    timer.start()


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # sys.stderr is looked up each time, because a progress bar replaces it to print above itself.
        print(prefix + record.getMessage(), file=sys.stderr)


def _progress_bar(items: Iterable[Any], total: int, label: str) -> Iterator[Any]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    # One bar at a time: work done inside this loop shows none of its own.
    outer = tracker.set(None)
    try:
        yield from track(items, escape(label), total, console=Console(stderr=True), transient=True)
    finally:
        tracker.reset(outer)

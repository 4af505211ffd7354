"""What commands share: options, logging, progress bars and the reporting of mistakes."""

import functools
import glob
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from oboa.errors import OboaError, RulesError
from oboa.runtime.progress import log, tracker

PATH = click.Path(path_type=Path)
SHARE = click.FloatRange(0, 1)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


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


def image_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """An image as a ruleset would give it: a path, a list of paths, or a mapping of `path` and options."""

    @click.argument("image", nargs=-1, required=True)
    @click.option(
        "--clouds", type=click.Choice(["mask", "keep"]), help="A product's clouds; masked by default."
    )
    @click.option("--offset", type=float, help="The offset of band files that came without their metadata.")
    @click.option("--mosaic", is_flag=True, default=None, help="The files are tiles of one image.")
    @click.option("--online", is_flag=True, default=None, help="Let a local STAC item read from its servers.")
    @functools.wraps(command)
    def with_image(image: tuple[str, ...], **arguments: Any) -> Any:
        path = image[0] if len(image) == 1 else list(image)
        flags = {name: arguments.pop(name) for name in ("clouds", "offset", "mosaic", "online")}
        given = {name: value for name, value in flags.items() if value is not None}
        return command(image={"path": path, **given} if given else path, **arguments)

    return with_image


# For commands that take an image. It arrives as the `extent` that `Project` takes.
extent_option = click.option(
    "--extent",
    metavar="FILE|W,S,E,N[,CRS]",
    help="Work only inside a file's polygons, or bounds in the image's CRS or another.",
)


out_option = click.option(
    "--out", type=PATH, default="out", show_default=True, metavar="DIR", help="The output folder."
)
dem_option = click.option("--dem", metavar="FILE", help="An elevation model, on any grid.")
bands_option = click.option(
    "--bands",
    callback=lambda context, parameter, text: text.replace(",", " ").split() if text else None,
    metavar="blue,green,...",
    help="Names for all bands; of a product, those to use.",
)


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


# For commands that read pixels. They arrive as keyword arguments that `Workspace` takes.
resource_options = options(
    click.option(
        "--workers", type=click.IntRange(min=1), metavar="N", help="Threads; by default one per core."
    ),
    click.option(
        "--memory", metavar="2GB", help="The most memory to use; by default a share of what is free."
    ),
)


# For commands that make a `Project`, which takes them as keyword arguments.
cluster_options = options(
    click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to do the pixel work."),
    click.option(
        "--scratch",
        type=PATH,
        metavar="DIR",
        help="Where large rasters wait; by default the temporary folder, or --out on a cluster.",
    ),
)


def plugin_option(command: Callable[..., Any]) -> Callable[..., Any]:
    help_text = "A Python file that registers custom features."
    return click.option("--plugin", "plugins", multiple=True, type=PATH, metavar="FILE.py", help=help_text)(
        command
    )


def pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """The callback for repeated NAME=VALUE options."""
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"'{value}' has no '='. Write {parameter.metavar}.")
    return {name.strip(): value for name, _, value in (each.partition("=") for each in values)}


def new_names(values: Iterable[str]) -> dict[str, str]:
    """The pairs of a repeated option that takes OLD=NEW, or a CSV file of such pairs."""
    from oboa.accuracy.matching import read_pairs

    names: dict[str, str] = {}
    for value in values:
        old, is_pair, new = value.partition("=")
        names |= read_pairs({old: new} if is_pair and not Path(value).is_file() else value)
    return names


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

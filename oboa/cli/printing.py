"""How commands show a result and write it to files."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oboa.export.formats import RESULT_SUFFIXES
from oboa.runtime.files.outputs import staged_files

if TYPE_CHECKING:
    from oboa.export.result import Result


def staged(files: Sequence[Path], formats: Sequence[str]) -> AbstractContextManager[list[Path]]:
    """Paths to write these files to. They appear together, and never over a file that the command reads."""
    from oboa.export.result import check_format

    for file in files:
        check_format(file, formats)
    return staged_files(files, _named_files(click.get_current_context()))


def show(
    compute: Callable[[], Result],
    files: Sequence[Path],
    as_json: bool,
    formats: Sequence[str] = RESULT_SUFFIXES,
    fate_files: Sequence[Path] = (),
) -> None:
    """Check the files' names, compute the result, write it and its `fates`, and print it."""
    with staged([*files, *fate_files], formats) as paths:
        result: Any = compute()
        for file, path in zip(files, paths, strict=False):
            result.check_target(file)
            result.write(path)
        for path in paths[len(files) :]:
            result.fates.write(path)
    click.echo(json.dumps(result.to_json(), indent=2) if as_json else result)


def _named_files(context: click.Context) -> Iterable[Path]:
    """The files that the command may read: every text argument, with and without a `:LAYER` ending."""
    for given in context.params.values():
        for value in given if isinstance(given, tuple) else [given]:
            if isinstance(value, str) and value:
                yield from (Path(value), Path(value.rsplit(":", 1)[0]))

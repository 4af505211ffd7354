"""Moves finished files into a folder, so that every move can be undone."""

import filecmp
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from oboa.errors import OboaError, listing
from oboa.runtime.files.ledger import LEDGER, Ledger, digest_of, family_of, main_files
from oboa.runtime.files.windows import is_open_elsewhere, patiently, require_replaceable
from oboa.runtime.progress import log

# Unless it has been set to take longer paths, Windows stops at 260 characters. Working folders add some.
_LONG_ON_WINDOWS = 200


@contextmanager
def published(stage: Path, names: list[Path], folder: Path, backups: Path) -> Iterator[None]:
    """Move the named files from `stage` into `folder`. If that or the block fails, put everything back.

    A file in the way is replaced only if oboa wrote it and it is unchanged. Otherwise it goes, with its
    sidecars, to a new folder. `backups` is a temporary folder on the same disk.
    """
    ledger, undo = Ledger(folder), ExitStack()
    with undo:
        with writing_errors(folder):
            digests = {name: digest_of(stage / name) for name in names}
        require_closed(folder, names)
        old, foreign = [], []
        for main in main_files(names):
            with writing_errors(folder / main):
                family = [name for name in family_of(main) if (folder / name).is_file()]
                old += family
                if not all(ledger.may_replace(name, digests.get(name)) for name in family):
                    foreign += family
        kept = _unused_folder(folder)
        for name in foreign:
            with writing_errors(folder / name):
                _make_folder((kept / name).parent, undo)
                undo.callback(_drop_copy, kept / name, folder / name)
                _duplicate(folder / name, kept / name)
        with writing_errors(folder / LEDGER):
            ledger.write(stage / LEDGER, digests, old)
        for name in [*(name for name in old if name not in digests), *names, Path(LEDGER)]:
            with writing_errors(folder / name):
                _swap(stage / name, folder / name, backups / name, undo)
        yield
        undo.pop_all()
    if foreign:
        log.warning(
            f"Moved {listing(name.as_posix() for name in main_files(foreign))} to {kept}. oboa replaces a "
            "file only if it has a record of writing it, and nobody has changed it since."
        )


def require_closed(folder: Path, names: Iterable[Path]) -> None:
    """Refuse to go on if Windows would not let these files of the folder, or their sidecars, be replaced."""
    for file in filter(os.path.isfile, (folder / each for name in names for each in family_of(name))):
        with writing_errors(file):
            require_replaceable(file)


@contextmanager
def writing_errors(path: Path) -> Iterator[None]:
    """Turn the system's errors into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise OboaError(f"Cannot write {path}: {_cause_and_remedy(error, path)}") from error


def _cause_and_remedy(error: OSError, path: Path) -> str:
    if is_open_elsewhere(error):
        return "it is open in another program. Close it there, or in a GIS remove its layer, and run again."
    cause = str(error.strerror or error).rstrip(".")
    if sys.platform == "win32" and len(str(path.absolute())) > _LONG_ON_WINDOWS:
        return f"{cause}. The path may be too long for Windows. Choose a folder with a shorter one."
    return (
        f"{cause}. Check that there is room, that you may write there and that no other program has the "
        "file open."
    )


def _swap(new: Path, target: Path, backup: Path, undo: ExitStack) -> None:
    """Put the new file in the target's place in one step, or remove the target if there is no new file."""
    _make_folder(target.parent, undo)
    if target.exists():
        backup.parent.mkdir(parents=True, exist_ok=True)
        _duplicate(target, backup)
    replacing = new.exists()
    # This is noted first, so that a Ctrl+C straight after the move cannot escape it.
    undo.callback(_restore, target, backup, new if replacing else target)
    if replacing:
        patiently(new.replace, target)
    else:
        patiently(target.unlink)


def _restore(target: Path, backup: Path, moved: Path) -> None:
    """Undo a swap. It did not happen if the file that it was to move is still there."""
    if moved.exists():
        return
    with writing_errors(target):
        if backup.exists():
            patiently(backup.replace, target)
        elif target.exists():
            patiently(target.unlink)


def _drop_copy(copy: Path, original: Path) -> None:
    """Remove a kept file once its original is back, which it is unless the undoing has failed too."""
    with suppress(OSError):
        if filecmp.cmp(copy, original, shallow=False):
            copy.unlink()


def _duplicate(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Memory sticks and some network drives have no hard links.
        try:
            shutil.copy2(source, target)
        except BaseException:
            target.unlink(missing_ok=True)
            raise


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for each in reversed([folder, *folder.parents]):
        if not each.is_dir():
            undo.callback(_remove_if_empty, each)
            each.mkdir()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _unused_folder(parent: Path) -> Path:
    name = f"kept-{datetime.now():%Y-%m-%d-%H%M%S}"
    choices = (parent / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(choice for choice in choices if not choice.exists())

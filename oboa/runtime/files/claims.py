"""Temporary folders that a later run can clear away if, and only if, their owner has died."""

import secrets
import shutil
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

PREFIX = ".oboa-unfinished-"
_LOCK = "in-use"
_FURTHER_TRIES = 3


class Claim:
    """A folder for unfinished work, held by a lock that the system releases however the process ends.

    Attributes
    ----------
    folder : an empty folder, which goes when this is released or forgotten.
    publishing : whether its files are being moved into place or back, which must not be cut short.
    """

    publishing = False

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        clear_abandoned(parent)
        # Until it has its `folder`, a claim looks like one whose owner was killed, and may be cleared away.
        for _ in range(_FURTHER_TRIES):
            with suppress(FileNotFoundError):
                self._begin(parent)
                return
        self._begin(parent)

    def _begin(self, parent: Path) -> None:
        root = parent / f"{PREFIX}{secrets.token_hex(4)}"
        # On Windows, files that move out of a private folder would stay closed to their user's colleagues.
        root.mkdir(0o777 if sys.platform == "win32" else 0o700)
        lock = (root / _LOCK).open("wb", buffering=0)
        self.folder = root / "files"
        self.release = weakref.finalize(self, _remove, root, lock)
        # Others clear files only if the lock file has this text, so they are safe where locks do not work.
        try:
            if _take(lock):
                lock.write(b"oboa")
            self.folder.mkdir()
        except OSError:
            self.release()
            raise


def clear_abandoned(parent: Path) -> None:
    """Remove the claimed folders of processes that were killed."""
    for root in parent.glob(f"{PREFIX}*"):
        with suppress(OSError), (root / _LOCK).open("r+b") as lock:
            if (root / _LOCK).stat().st_size and _take(lock):
                _remove(root, lock)
        if root.match(PREFIX + "[0-9a-f]" * 8):
            _remove_if_bare(root)


def _remove_if_bare(root: Path) -> None:
    """An owner that was killed as it began or ended its claim has left an empty lock file, or nothing."""
    with suppress(OSError):
        if [(each.name, each.stat().st_size) for each in root.iterdir()] == [(_LOCK, 0)]:
            (root / _LOCK).unlink()
        root.rmdir()


def _remove(root: Path, lock: IO[bytes]) -> None:
    # The lock goes last, so that the next run finishes a removal that was cut short. On Windows, any file
    # that is still open does that.
    shutil.rmtree(root / "files", ignore_errors=True)
    lock.close()
    if not (root / "files").exists():
        shutil.rmtree(root, ignore_errors=True)


def _take(lock: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True

"""What Windows does differently with files: the names that it takes, open files, and times of change."""

import ctypes
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_FORBIDDEN = re.compile(r'[<>:"|?*]|[. ]$|^(CON|PRN|AUX|NUL|COM[1-9]|LPT[1-9])(?= *(\.|$))', re.I)
_SECONDS_OF_PATIENCE, _SECONDS_BETWEEN_TRIES = 1.5, 0.02

# Windows' own names, from its manual on CreateFileW and GetFileInformationByHandleEx.
_ACCESS_DENIED, _SHARING_VIOLATION, _LOCK_VIOLATION = 5, 32, 33
_FILE_WRITE_DATA, _FILE_READ_ATTRIBUTES, _DELETE = 0x2, 0x80, 0x10000
_SHARE_ALL, _OPEN_EXISTING, _BACKUP_SEMANTICS, _FILE_BASIC_INFO = 7, 3, 0x2000000, 0


def forbidden_part(name: Path) -> str | None:
    """What Windows does not take in a relative path. It would refuse, alter or hide such a file."""
    found = (_FORBIDDEN.search(part) for part in name.parts if part != "..")
    return next((each[0] for each in found if each), None)


def is_open_elsewhere(error: OSError) -> bool:
    return getattr(error, "winerror", None) in (_SHARING_VIOLATION, _LOCK_VIOLATION)


def patiently(action: Callable[..., object], *arguments: Any) -> None:
    """Move or remove a file, and try again for a moment if Windows refuses because it is open.

    Virus scanners, indexers and programs that synchronise folders all open new files briefly.
    """
    deadline = time.monotonic() + _SECONDS_OF_PATIENCE
    while True:
        try:
            action(*arguments)
            return
        except PermissionError as error:
            may_pass = is_open_elsewhere(error) or getattr(error, "winerror", None) == _ACCESS_DENIED
            if not may_pass or time.monotonic() > deadline:
                raise
        time.sleep(_SECONDS_BETWEEN_TRIES)


def require_replaceable(path: Path) -> None:
    """Raise an OSError if Windows would not replace a file, since it is read-only or open in a program."""

    def try_it() -> None:
        with _handle(path, _DELETE | _FILE_WRITE_DATA):
            pass

    if sys.platform == "win32":
        patiently(try_it)


def change_time(path: Path) -> int:
    """When NTFS last saw a file change. Python gives the time of its creation in place of this.

    It is 0 on file systems that keep no such time, such as those of memory sticks.
    """
    # The times of creation, access, writing and change, and then the attributes.
    facts = (ctypes.c_int64 * 5)()
    with _handle(path, _FILE_READ_ATTRIBUTES) as handle:
        _system().GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, facts, ctypes.sizeof(facts))
    return facts[3]


@contextmanager
def _handle(path: Path, access: int) -> Iterator[ctypes.c_void_p]:
    """Open a file in a way that keeps no other program from it."""
    if sys.platform != "win32":
        raise NotImplementedError
    handle = _system().CreateFileW(
        str(path), access, _SHARE_ALL, None, _OPEN_EXISTING, _BACKUP_SEMANTICS, None
    )
    if handle == -1:
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        yield ctypes.c_void_p(handle)
    finally:
        _system().CloseHandle(ctypes.c_void_p(handle))


@cache
def _system() -> Any:
    if sys.platform != "win32":
        raise NotImplementedError
    library = ctypes.WinDLL("kernel32", use_last_error=True)
    library.CreateFileW.restype = ctypes.c_ssize_t
    return library

"""The one way to compile a hot loop. Importing this loads numba, so only kernel modules do."""

import inspect
import re
import secrets
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from oboa.runtime.keys import key_of
from oboa.runtime.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

# The releases of numba whose private cache the functions below are known to fit.
_QUICK_LOADING = (0, 60) <= numba.version_info.short <= (0, 68)

_IMPORT = re.compile(r"^from (\S+) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call, cache on disk and release the GIL. Pass each argument in one dtype only."""
    options |= {"nogil": True, "error_model": "numpy"}
    name = function.__qualname__
    # numba notices a change only in the function's own file. It names its cache files after the
    # function, so a digest in that name makes it notice the other files too.
    function.__qualname__ = f"{name}.{_dependencies_key(function.__module__)[:8]}"
    try:
        compiled: Any = numba.njit(function, cache=True, **options)
        if _QUICK_LOADING:
            _load_quickly(compiled._cache)
            _save_if_possible(compiled._cache)
            _save_apart(compiled._cache._cache_file)
    except RuntimeError:  # No folder can be written, as in a container whose user has no home.
        compiled = numba.njit(function, **options)
    function.__qualname__ = compiled.__qualname__ = name
    return cast(Function, compiled)


@cache
def _dependencies_key(module_name: str) -> str:
    """A digest of what a module's kernels can take from other files: compiled code, and constants."""
    module = sys.modules[module_name]
    constants = [
        value
        for name, value in vars(module).items()
        if name.isupper() and isinstance(value, int | float | type | np.ndarray | np.dtype)
    ]
    imported = dict.fromkeys(
        name
        for package, names in _IMPORT.findall(_source(module_name))
        for name in (package, *(f"{package}.{each}" for each in re.findall(r"\w+", names)))
        if name in sys.modules and name.partition(".")[0] in ("oboa", module_name.partition(".")[0])
    )
    compiled = [name for name in imported if re.search(r"(?m)^(from|import) .*(numba|kernel)", _source(name))]
    return key_of(constants, [(_source(name), _dependencies_key(name)) for name in compiled])


def _source(module_name: str) -> str:
    try:
        return inspect.getsource(sys.modules[module_name])
    except (OSError, TypeError):  # The module is empty, or was typed at a prompt.
        return ""


def _load_quickly(stored: Any) -> None:
    """Let a kernel load from numba's cache without first importing the whole compiler and scipy.

    Those imports add about a third of a second to every run. numba has no public way to skip them.
    """
    from numba.core.runtime import rtsys

    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with stored._guard_against_spurious_io_errors():
            return stored._load_overload(signature, context)

    stored.load_overload = load


def _save_if_possible(stored: Any) -> None:
    """Let a kernel run though it cannot be kept: the disk is full, or the path too long for Windows."""
    save = stored.save_overload

    def save_or_say(*arguments: Any) -> None:
        try:
            save(*arguments)
        except OSError:
            _say_not_kept(stored.cache_path)

    stored.save_overload = save_or_say


def _save_apart(files: Any) -> None:
    """Number a kernel's files at random.

    numba takes the first free number, with no lock. Two processes that compile a kernel for different types
    or processors could take the same, and one would load the other's code from then on.
    """
    name_of = files._data_name
    files._data_name = lambda _: name_of(secrets.randbelow(10**6))


@cache
def _say_not_kept(folder: str) -> None:
    log.info(f"Cannot keep kernels in {folder}. Set NUMBA_CACHE_DIR to a folder with room and a short path.")


class _CompileNotice(event.Listener):
    """Explains the wait, once. numba sends this event only when its cache has no compiled code."""

    said = False

    def on_start(self, happening: Any) -> None:
        dispatcher = happening.data["dispatcher"]
        if not self.said and dispatcher.py_func.__module__.startswith("oboa."):
            self.said = True
            remedy = "To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
            outlook = "Each is compiled only once." if dispatcher.stats.cache_path else remedy
            log.info(f"Compiling oboa's kernels for this machine. {outlook}")

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())

"""The user's own modules: those that a watcher must follow, and that workers cannot import."""

import pickle
import sys
import sysconfig
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import oboa
from oboa.errors import OboaError
from oboa.runtime.keys import key_of, stamp_of, unique_key

# cloudpickle has one registry for all threads. One that finished would clear it under another.
_REGISTRY_LOCK = threading.RLock()


def user_modules() -> dict[str, Path]:
    """Plugin files, and other loaded Python modules that are neither installed nor part of oboa."""
    return _user_modules(frozenset(sys.modules))


def packed(value: object) -> bytes:
    """A pickle that holds the user's code along with the data."""
    import cloudpickle

    with _REGISTRY_LOCK:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [sys.modules[name] for name in user_modules() if name not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(value)
        except (TypeError, pickle.PicklingError) as error:
            raise OboaError(
                f"A function cannot be sent to the workers: {error}. Let custom functions open their "
                "files, locks and connections themselves, rather than use global ones."
            ) from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def code_key(functions: Sequence[Any]) -> str:
    """Changes with the user's code in these functions and the values that it refers to, and may otherwise.

    Of a function from an installed package, it follows the files of that package.
    """
    try:
        content = packed(functions) if functions else b""
    except OboaError:
        return unique_key()
    packages = {name.partition(".")[0] for each in functions if (name := getattr(each, "__module__", None))}
    return key_of(content, [stamp_of(file) for name in sorted(packages) for file in _installed_files(name)])


def _installed_files(package: str) -> list[Path]:
    file = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    if _is_users(str(file)) or not file.is_file():
        return []
    return sorted(file.parent.rglob("*.py")) if file.name == "__init__.py" else [file]


@lru_cache(maxsize=1)
def _user_modules(names: frozenset[str]) -> dict[str, Path]:
    # Through __dict__, since asking a lazy module for an attribute would load it.
    contents = {name: getattr(sys.modules.get(name), "__dict__", {}) for name in names}
    return {
        name: Path(content["__file__"])
        for name, content in contents.items()
        if content.get("__name__") == name and _is_users(str(content.get("__file__")))
    }


@cache
def _is_users(file: str) -> bool:
    if not file.endswith(".py") or "site-packages" in file or "dist-packages" in file:
        return False
    homes = Path(sysconfig.get_path("stdlib")), Path(oboa.__file__).parent
    return not any(Path(file).is_relative_to(home) for home in homes)

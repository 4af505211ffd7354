"""Names, paths and options, as the rulesets that oboa writes spell them."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from oboa.errors import OboaError
from oboa.inputs.datasets import locate, relative_to
from oboa.ruleset.options import crs_text
from oboa.ruleset.sections import names_files


def free_name(name: str, taken: Iterable[str]) -> str:
    """The name, with underscores added for as long as it is taken."""
    return free_name(f"{name}_", taken) if name in taken else name


def commented(line: str, comment: str) -> str:
    return f"{line:<44}  # {comment}"


def as_options(source: Any) -> dict[str, Any]:
    """An input's options, whether it is given by those or by its path alone."""
    return dict(source) if isinstance(source, Mapping) else {"path": source}


def option_lines(options: Mapping[str, Any], folder: Path) -> list[str]:
    """Options as lines of YAML, with paths that count from `folder`."""
    lines = []
    for option, value in options.items():
        if not names_files(option, value):
            lines.append(f"{option}: {json.dumps(value, ensure_ascii=False, default=_json_value)}")
        elif isinstance(value, list | tuple):
            lines += [f"{option}:", *(f"  - {quoted_path(file, folder)}" for file in value)]
        else:
            lines.append(f"{option}: {quoted_path(value, folder)}")
    return lines


def quoted_path(source: Any, folder: Path) -> str:
    if not isinstance(source, str | os.PathLike):
        raise OboaError(
            f"A ruleset names files, so it cannot hold a {type(source).__name__}. Save it, and give its path."
        )
    return json.dumps(relative_to(locate(os.fspath(source)), folder), ensure_ascii=False)


def _json_value(value: Any) -> Any:
    """Options from Python may hold dates, a CRS and numpy's values, which JSON lacks."""
    if isinstance(value, date):
        return f"{value:%Y-%m-%d}"
    return crs_text(value) if hasattr(value, "to_wkt") else value.tolist()

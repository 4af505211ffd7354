"""Putting new values for params into the files that define them, with every other character as it was."""

import re
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from oboa.errors import OboaError
from oboa.expressions.ruleset import Ruleset
from oboa.ruleset.document import parse_document
from oboa.runtime.files.windows import patiently, require_replaceable

_ANCHOR = re.compile(r"(&\S+\s+)?")


def edited_files(ruleset: Ruleset, values: Mapping[str, float]) -> dict[Path, bytes]:
    """What each file would hold with these values. Files are read now, so edits since the check stay."""
    texts: dict[Path, str] = {}
    for name, value in values.items():
        file = ruleset.ranges[name].file
        assert file
        text = texts.get(file) or file.read_bytes().decode()
        span = parse_document(text, file).spans.get(("params", name, "value"))
        if span is None:
            raise OboaError(
                f"{file} has no value of its own for the param '{name}', so a tuned one has no place. Write "
                f"it out, as in '{name}: {{value: 900, between: [500, 1500]}}'."
            )
        anchor = _ANCHOR.match(text, span[0])
        texts[file] = f"{text[: anchor.end() if anchor else span[0]]}{value:.12g}{text[span[1] :]}"
    return {file: text.encode() for file, text in texts.items()}


def write_params(ruleset: Ruleset, values: Mapping[str, float]) -> list[Path]:
    """Replace the files, each whole, once all their successors are written."""
    staged: dict[Path, Path] = {}
    try:
        for file, contents in edited_files(ruleset, values).items():
            require_replaceable(file)
            staged[file] = file.with_name(f".oboa-{uuid.uuid4().hex}")
            staged[file].write_bytes(contents)
            shutil.copymode(file, staged[file])
        for file, path in staged.items():
            patiently(path.replace, file)
    except OSError as error:
        settings = " ".join(f"--set {name}={value:.12g}" for name, value in values.items())
        raise OboaError(
            f"Cannot write the tuned values into {file}: {error.strerror}. Run with them as: {settings}"
        ) from error
    finally:
        for path in staged.values():
            path.unlink(missing_ok=True)
    return list(staged)

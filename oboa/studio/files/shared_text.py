"""A text file that another editor may change at any time. Changes are merged into it, line by line."""

import codecs
import shutil
import uuid
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from oboa.errors import OboaError
from oboa.ruleset.document import MAX_BYTES, read_text
from oboa.runtime.files.publishing import writing_errors
from oboa.runtime.files.windows import patiently


class Conflict(OboaError):
    """The lines that a change is about have been changed by someone else."""


@dataclass(frozen=True)
class TextChange:
    """A change from one text to another, which is made to whatever the file holds by now."""

    path: Path
    before: str
    after: str

    @property
    def inverse(self) -> "TextChange":
        return TextChange(self.path, self.after, self.before)

    def make(self) -> None:
        present = read_text(self.path)
        text = merged(self.before, self.after, present)
        if text is None:
            raise Conflict(
                f"Those lines of {self.path.name} have been changed in another program, so the file is left "
                "as it is."
            )
        if len(text.encode()) > MAX_BYTES:
            raise OboaError(f"A ruleset may have {MAX_BYTES:,} bytes, and this has more. Shorten it.")
        if text != present:
            _replace(self.path.resolve(), text)


def merged(base: str, one: str, other: str) -> str | None:
    """The base with the changes of both versions; None if they change the same lines in different ways."""
    if other in (base, one):
        return one
    lines, result, done = base.split("\n"), [], 0
    inserted_at = -1
    for start, end, new in sorted(_changes(lines, one) | _changes(lines, other)):
        if start < done or start == end == inserted_at:
            return None
        result += [*lines[done:start], *new]
        done, inserted_at = end, start if start == end else -1
    return "\n".join(result + lines[done:])


def _changes(lines: list[str], version: str) -> set[tuple[int, int, tuple[str, ...]]]:
    """The ranges of lines that a version replaces, each with what it has there."""
    new = version.split("\n")
    steps = SequenceMatcher(None, lines, new).get_opcodes()
    return {
        (start, end, tuple(new[first:last])) for kind, start, end, first, last in steps if kind != "equal"
    }


def _replace(path: Path, text: str) -> None:
    """Write the file in one step, with the line endings, the byte order mark and the rights that it had."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    with writing_errors(path):
        # Opening it for writing refuses a file that is read-only, which a rename would not.
        with path.open("r+b") as file:
            old = file.read()
        encoding = "utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"
        try:
            draft.write_text(text, encoding, newline="\r\n" if b"\r\n" in old else "\n")
            shutil.copymode(path, draft)
            patiently(draft.replace, path)
        finally:
            draft.unlink(missing_ok=True)

"""A ruleset file as plain data that remembers where each value stands."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from oboa.errors import KeyPath, Mistake, OboaError, Place, RulesError

MAX_BYTES = 1_000_000
MAX_NESTING = 40
MAX_VALUES = 200_000

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_BARE_COLOUR = re.compile(r" *: *(#[0-9a-fA-F]{3,8})\b")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class PlacedMapping(dict[str, Any]):
    """A mapping that knows the file and the line at which it starts."""

    place: Place


@dataclass
class Document:
    """The contents of a ruleset file.

    `spans` gives the characters of each path's value, and `key_spans` those of its key.
    """

    path: Path
    text: str
    data: Any = None
    spans: dict[KeyPath, tuple[int, int]] = field(default_factory=dict)
    key_spans: dict[KeyPath, tuple[int, int]] = field(default_factory=dict)

    def locate(self, mistake: Mistake) -> Mistake:
        """The mistake with its file, line and column, and that line as its text."""
        path = mistake.path
        while path and path not in self.spans:
            path = path[:-1]
        start, end = self.spans.get(path, (0, 0))
        if path in self.key_spans and (mistake.at_key or start == end):
            start, end = self.key_spans[path]
        if mistake.text:
            start, end = self._inside(start, end, mistake)
        return replace(self.mistake_at(mistake.message, start, end), is_cycle=mistake.is_cycle)

    def mistake_at(self, message: str, start: int, end: int) -> Mistake:
        line_start = self.text.rfind("\n", 0, start) + 1
        line = self.text[line_start:].partition("\n")[0]
        column, indent = start - line_start, min(len(line) - len(line.lstrip()), start - line_start)
        place = Place(str(self.path), self.text.count("\n", 0, start) + 1, column + 1)
        return Mistake(
            message, text=line[indent:], span=(column - indent, end - line_start - indent), place=place
        )

    def _inside(self, start: int, end: int, mistake: Mistake) -> tuple[int, int]:
        """Find part of an expression in the file, where YAML may have quoted it or folded it over lines."""
        visible = [index for index in range(start, end) if not self.text[index].isspace()]
        offset = "".join(self.text[index] for index in visible).find("".join(mistake.text.split()))
        first, last = (offset + len("".join(mistake.text[:cut].split())) for cut in mistake.span)
        if offset < 0 or first >= len(visible):
            return start, end
        return visible[first], visible[max(first, last - 1)] + 1


def read_document(path: Path) -> Document:
    return parse_document(read_text(path), path)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise OboaError(
                f"{path} is over the {MAX_BYTES:,} bytes that a ruleset may have. Is it the right file?"
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise OboaError(f"Cannot read the ruleset {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise OboaError(
            f"{path} is not UTF-8 text. If it is the ruleset, save it again with that encoding."
        ) from None


def parse_document(text: str, path: Path) -> Document:
    document = Document(path, text)
    builder = _Builder(document)
    try:
        for event in YAML(typ="safe", pure=True).parse(text):
            builder.add(event)
    except (YAMLError, AssertionError) as error:
        raise RulesError([*builder.mistakes, _yaml_mistake(document, error)]) from None
    if builder.mistakes:
        raise RulesError(builder.mistakes)
    return document


@dataclass
class _Open:
    """A list or mapping that is still being read."""

    value: Any
    path: KeyPath
    start: Any
    values_before: int
    key: str | None = None
    keys: set[str] = field(default_factory=set)


class _Builder:
    """Builds plain data from the parser's events, so that limits apply before anything is expanded."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.mistakes: list[Mistake] = []
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0

    def add(self, event: Any) -> None:
        span = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.DocumentStartEvent) and self.document.data is not None:
            self._refuse("a second document starts here. Remove this line.", span)
        elif isinstance(event, events.CollectionEndEvent):
            closed = self._open.pop()
            self._remember(closed.start.anchor, closed.value, self._values - closed.values_before)
            self._store(closed.value, (closed.start.start_mark.index, span[1]))
        elif isinstance(event, events.AliasEvent):
            self._alias(event.anchor, span)
        elif isinstance(event, events.NodeEvent):
            if event.tag:  # type: ignore[attr-defined]
                self._refuse(
                    "YAML reads '!' as a tag. Write 'not' for negation, or put the value in quotes.", span
                )
            self._count(1, 1, span)
            self._node(event, span)

    def _node(self, event: Any, span: tuple[int, int]) -> None:
        if isinstance(event, events.ScalarEvent):
            value = event.value if event.style or self._expects_key() else _plain_value(event.value)
            self._check_scalar(event, value, span)
            self._remember(event.anchor, value, 1)
            self._store(value, span)
            return
        collection: Any = PlacedMapping() if isinstance(event, events.MappingStartEvent) else []
        if isinstance(collection, PlacedMapping):
            collection.place = Place(str(self.document.path), event.start_mark.line + 1)
        self._open.append(_Open(collection, self._next_path(), event, self._values))

    def _check_scalar(self, event: Any, value: Any, span: tuple[int, int]) -> None:
        text, inside = self.document.text, self._open[-1] if self._open else None
        in_braces = inside is not None and inside.start.flow_style and not event.style
        if (
            in_braces
            and event.value.count("(") > event.value.count(")")
            and text[span[1] :].lstrip()[:1] == ","
        ):
            self._refuse("inside { } or [ ], YAML cuts an expression at its commas. Put it in quotes.", span)
        if value is None and inside and inside.key is not None:
            after_key = self.document.key_spans[*inside.path, inside.key][1]
            if colour := _BARE_COLOUR.match(text, after_key):
                hint = f'YAML reads an unquoted # as the start of a comment. Write "{colour[1]}", in quotes.'
                self._note(hint, colour.span(1))

    def _alias(self, anchor: str, span: tuple[int, int]) -> None:
        if anchor not in self._anchors:
            self._refuse(f"no finished value has the anchor &{anchor}. Define it above, or quote this.", span)
        value, size, depth = self._anchors[anchor]
        self._count(size, depth, span)
        self._store(value, span)

    def _remember(self, anchor: str | None, value: Any, size: int) -> None:
        if anchor:
            self._anchors[anchor] = value, size, _depth(value)

    def _count(self, size: int, depth: int, span: tuple[int, int]) -> None:
        self._values += size
        if self._values > MAX_VALUES:
            self._refuse(
                f"with aliases written out, the ruleset has over {MAX_VALUES:,} values. Shorten it.", span
            )
        if len(self._open) + depth > MAX_NESTING:
            self._refuse(f"this is nested more than {MAX_NESTING} deep. Flatten it.", span)

    def _expects_key(self) -> bool:
        return bool(self._open) and isinstance(self._open[-1].value, dict) and self._open[-1].key is None

    def _next_path(self) -> KeyPath:
        if not self._open:
            return ()
        inside = self._open[-1]
        return (*inside.path, len(inside.value) if isinstance(inside.value, list) else inside.key or "")

    def _store(self, value: Any, span: tuple[int, int]) -> None:
        if self._expects_key():
            self._store_key(self._open[-1], value, span)
            return
        self.document.spans[self._next_path()] = span
        inside = self._open[-1] if self._open else None
        if inside is None:
            self.document.data = value
        elif isinstance(inside.value, list):
            inside.value.append(value)
        else:
            # In quotes, "<<" is a name like any other.
            if self.document.text[slice(*self.document.key_spans[*inside.path, str(inside.key)])] == "<<":
                self._merge(inside.value, value, span)
            else:
                inside.value[inside.key] = value
            inside.key = None

    def _merge(self, target: dict[str, Any], value: Any, span: tuple[int, int]) -> None:
        """YAML's merge key: the mapping's own keys come first, then those of the earliest listed."""
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                self._refuse("'<<' merges entries of the form 'name: value'. Give *anchor or [*a, *b].", span)
            target.update(source | target)

    def _store_key(self, inside: _Open, key: Any, span: tuple[int, int]) -> None:
        if not isinstance(key, str):
            self._refuse("expected a name before the colon. Put it in quotes if it has brackets.", span)
        if key in inside.keys:
            line = self.document.text.count("\n", 0, self.document.key_spans[*inside.path, key][0]) + 1
            self._note(f"'{key}' is a duplicate key: it is also on line {line}. Rename or remove one.", span)
        inside.key = key
        inside.keys.add(key)
        self.document.key_spans[*inside.path, key] = span

    def _note(self, message: str, span: tuple[int, int]) -> None:
        self.mistakes.append(self.document.mistake_at(message, *span))

    def _refuse(self, message: str, span: tuple[int, int]) -> None:
        self._note(message, span)
        raise RulesError(self.mistakes)


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, inner), default=0)


def _plain_value(text: str) -> Any:
    """Only numbers, true, false and null are special. Dates, `no` and codes such as 007 stay text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if len(text) > 40 or not _NUMBER.fullmatch(text) or re.match(r"0\d", text):
        return text
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _yaml_mistake(document: Document, error: Exception) -> Mistake:
    marked = isinstance(error, MarkedYAMLError) and (error.problem_mark or error.context_mark)
    start = min(marked.index if marked else getattr(error, "position", 0), len(document.text))
    problem = str(getattr(error, "problem", None) or getattr(error, "reason", error))
    line = document.text[document.text.rfind("\n", 0, start) + 1 :].partition("\n")[0]
    opened = getattr(error, "context_mark", None)
    if "\t" in line:
        remedy = "YAML does not allow tabs. Indent with spaces."
    elif ":\N{NO-BREAK SPACE}" in document.text:
        number = document.text.count("\n", 0, document.text.index(":\N{NO-BREAK SPACE}")) + 1
        remedy = f"Line {number} has a no-break space after its colon, as web pages do. Type a plain space."
    elif "escape" in problem:
        remedy = "In double quotes, a backslash starts an escape. Use / in paths, or single quotes."
    elif "mapping values" in problem:
        remedy = (
            "Check this line's indentation and the colon on the line before; quote values that hold ': '."
        )
    elif opened and "flow" in str(getattr(error, "context", "")):
        colour = re.search(r"\s#[0-9a-fA-F]{3}", document.text[opened.index : start])
        remedy = (
            "YAML reads an unquoted # as the start of a comment. Put the colour in quotes."
            if colour
            else f"Close the bracket opened on line {opened.line + 1}; quote expressions inside it."
        )
    else:
        remedy = "Check the indentation, and put values that start with a sign or a quote in quotes."
    return document.mistake_at(f"this is not valid YAML: {problem}. {remedy}", start, start + 1)

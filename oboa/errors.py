"""The root of oboa's exceptions, and the wording that its messages share."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

KeyPath = tuple[str | int, ...]


class OboaError(Exception):
    """A mistake in what the user gave. The message names the place, the cause and the remedy."""


class Place(NamedTuple):
    """A position in a file, or just the name of a command's option. Places sort in reading order."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


@dataclass(frozen=True)
class Mistake:
    """One thing wrong in a ruleset, or in the arguments of a step.

    Attributes
    ----------
    path : keys that lead to the value at fault, from the thing being checked.
    definition : the (section, name) in which the fault lies, if that is not the thing being checked.
    text, span : the expression at fault and the offending part of it, or a file's line and columns.
    at_key : whether the last key of `path` is at fault, rather than its value.
    place : where it stands in its file, once that is known.
    is_cycle : whether it tells of a cycle, which is found from each of its members but reported once.
    """

    message: str
    path: KeyPath = ()
    definition: tuple[str, str] | None = None
    text: str = ""
    span: tuple[int, int] = (0, 0)
    at_key: bool = False
    place: Place | None = None
    is_cycle: bool = False

    def __str__(self) -> str:
        place = self.place or ".".join(map(str, self.definition or self.path))
        lines = [f"{place}: {self.message}" if place else self.message]
        if self.text:
            start, end = self.span
            first = max(0, start - 60)
            shown = self.text[first : first + 120].replace("\n", " ").replace("\t", " ")
            width = max(1, min(end - start, len(shown) - (start - first)))
            lines += [f"    {shown}", f"    {' ' * (start - first)}{'^' * width}"]
        return "\n".join(lines)


class RulesError(OboaError):
    """Every mistake found in one go."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = list(dict.fromkeys(mistakes))
        super().__init__(self.mistakes)

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


def mistakes_in(error: OboaError) -> list[Mistake]:
    return error.mistakes if isinstance(error, RulesError) else [Mistake(str(error))]


def cycle_mistake(names: Iterable[str], remedy: str) -> Mistake:
    message = f"these are defined by each other, in a cycle: {' -> '.join(names)}. {remedy}"
    return Mistake(message, is_cycle=True)


class Collector:
    """Gathers the mistakes of several checks, so that the user sees them together."""

    def __init__(self) -> None:
        self.mistakes: list[Mistake] = []

    @contextmanager
    def at(self, *path: str | int, at_key: bool = False) -> Iterator[None]:
        """Note any mistake raised in the block as lying under `path`, and carry on after it."""
        try:
            yield
        except OboaError as error:
            for mistake in mistakes_in(error):
                placed = mistake.place or mistake.definition
                moved = replace(mistake, path=path + mistake.path, at_key=at_key or mistake.at_key)
                self.mistakes.append(mistake if placed else moved)

    @contextmanager
    def defining(self, section: str, name: str) -> Iterator[None]:
        """Like `at`, for mistakes in the expression that defines a layer, a feature or a class."""
        inner = Collector()
        with inner.at():
            yield
        self.mistakes += [
            replace(each, definition=each.definition or (section, name)) for each in inner.mistakes
        ]

    def bad_key(self, message: str, *path: str | int) -> None:
        self.mistakes.append(Mistake(message, path, at_key=True))

    def raise_any(self) -> None:
        if self.mistakes:
            raise RulesError(self.mistakes)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def as_argument(path: object) -> str:
    """A path for a command that a message suggests, in the quotes that all shells take if it needs any."""
    text = str(path)
    return text if all(letter.isalnum() or letter in "_-./\\:" for letter in text) else f'"{text}"'


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 pixel" and "1,200 pixels"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def closest(name: object, choices: Iterable[str]) -> str | None:
    """The choice that a misspelt name most likely stands for, if any is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(name)[:100].casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or lists the choices where none is close."""
    listed = list(dict.fromkeys(choices))
    if close := closest(name, listed):
        return f"Did you mean '{close}'?"
    return f"Choose from: {listing(listed)}." if listed else "None is defined."

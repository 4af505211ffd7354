"""Checking a ruleset file and those that it includes, without reading a pixel."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from oboa.errors import Collector, Mistake, OboaError, Place, RulesError, cycle_mistake, listing, suggest
from oboa.expressions.ruleset import InputEntry, Ruleset, RulesetFile
from oboa.ruleset.definitions import check_definitions
from oboa.ruleset.document import Document, read_document
from oboa.ruleset.draft import Draft
from oboa.ruleset.options import expected
from oboa.ruleset.process import Steps
from oboa.ruleset.sections import SECTIONS, Defined, apply_extent, define_sections

FORMAT_VERSION = 1
MAX_INCLUDES = 1000
MAX_INCLUDE_DEPTH = 10
MAX_REPORTED = 100

_KEYS = ("oboa", *SECTIONS, "extent", "process")


def check_ruleset(draft: Draft, document: Document) -> Ruleset:
    """The ruleset that a file describes, or else every mistake in it, in the order of its lines."""
    collector, before = Collector(), draft.ruleset
    with collector.at():
        _take_in(draft, document)
    if isinstance(document.data, Mapping):
        with collector.at():
            check_definitions(draft.binder())
        _check_given(draft, collector)
        if not collector.mistakes:
            with collector.at("inputs", at_key=True):
                _ = draft.scene.grid
            if not collector.mistakes:
                _check_extent(draft, collector, given=bool(before.extent))
            if "process" not in document.data:
                collector.bad_key("there is no 'process', so nothing would happen. Add a list of steps.")
    if collector.mistakes:
        raise RulesError(_report(draft, document, collector.mistakes))
    return draft.ruleset.rewound(before)


def check_included(draft: Draft, file: Path) -> None:
    """Add the names of an included file to the draft, and check its steps."""
    draft.includes += 1
    if file.resolve() in draft.reading:
        names = [path.name for path in draft.reading[draft.reading.index(file.resolve()) :]]
        raise RulesError([cycle_mistake([*names, file.name], "Remove one include.")])
    if len(draft.reading) > MAX_INCLUDE_DEPTH or draft.includes > MAX_INCLUDES:
        raise OboaError(f"includes may go {MAX_INCLUDE_DEPTH} deep and number {MAX_INCLUDES:,}. Use fewer.")
    _take_in(draft, draft.documents.get(file.resolve()) or read_document(file))


def _take_in(draft: Draft, document: Document) -> None:
    """Define a document's names unless that has been done, and check its process."""
    collector, data = Collector(), document.data
    with _inside(draft, document):
        with collector.at():
            if document.path.resolve() not in draft.documents:
                draft.documents[document.path.resolve()] = document
                _define(draft, document)
        if isinstance(data, Mapping) and "process" in data:
            with collector.at("process"):
                Steps("").declare(Steps("").parse(data["process"], draft), draft)
    if collector.mistakes:
        raise RulesError(
            each if each.place or each.definition else document.locate(each) for each in collector.mistakes
        )


@contextmanager
def _inside(draft: Draft, document: Document) -> Iterator[None]:
    outer, draft.folder = draft.folder, document.path.parent
    draft.outputs.inputs.add(document.path)
    draft.reading.append(document.path.resolve())
    try:
        yield
    finally:
        draft.folder = outer
        draft.reading.pop()


def _define(draft: Draft, document: Document) -> None:
    collector, origins, data = Collector(), draft.origins, document.data
    if not isinstance(data, Mapping):
        raise expected(f"a ruleset, which starts with 'oboa: {FORMAT_VERSION}'", data)
    _check_header(data, collector)
    file = RulesetFile(document.path, document.text, data.get("process", ()))
    draft.ruleset = replace(draft.ruleset, files={**draft.ruleset.files, document.path.resolve(): file})
    if data.get("extent") is not None and not draft.ruleset.extent:
        draft.ruleset = replace(draft.ruleset, extent=InputEntry(data["extent"], draft.folder))
    defined: Defined = {}
    with collector.at():
        define_sections(draft, _sections_in_force(draft, data), defined)
    for definition, path in defined.items():
        if definition in origins:
            collector.bad_key(
                f"'{definition[1]}' is also defined in {origins[definition][0].path}. Rename one.", *path
            )
        origins[definition] = document, path
    collector.raise_any()


def _sections_in_force(draft: Draft, data: Mapping[str, Any]) -> dict[str, Any]:
    """A file's sections with the caller's values put in, and without the inputs and params that exist."""
    sections = dict(data)
    taken = {"inputs": draft.scene.inputs.keys() | draft.ruleset.unread, "params": draft.ruleset.numbers}
    for section, given in draft.given.items():
        if not isinstance(data.get(section), Mapping):
            continue
        entries = {name: value for name, value in data[section].items() if name not in taken[section]}
        for name in given.keys() & entries.keys():
            if section == "params":
                entries[name] = given[name]
            else:
                # The options that the caller does not give stay.
                options = entries[name] if isinstance(entries[name], Mapping) else {}
                entries[name] = {**options, **given[name]}
        sections[section] = entries
    return sections


def _check_header(data: Mapping[str, Any], collector: Collector) -> None:
    for key in data.keys() - set(_KEYS):
        collector.bad_key(f"unknown section '{key}'. {suggest(key, _KEYS)}", key)
    if "oboa" not in data:
        collector.bad_key(f"the format version is missing. Start the file with 'oboa: {FORMAT_VERSION}'.")
    elif str(data["oboa"]) not in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        message = f"unknown format. Write 'oboa: {FORMAT_VERSION}', or upgrade oboa to read a newer file."
        collector.mistakes.append(Mistake(message, ("oboa",)))


def _check_extent(draft: Draft, collector: Collector, *, given: bool) -> None:
    try:
        apply_extent(draft)
    except OboaError as error:
        collector.mistakes.append(
            Mistake(str(error), ("extent",), place=Place("--extent") if given else None)
        )


def _check_given(draft: Draft, collector: Collector) -> None:
    for section, option in (("inputs", "--input"), ("params", "--set")):
        known = [name for within, name in draft.origins if within == section]
        if strangers := sorted(draft.given[section].keys() - set(known)):
            message = (
                f"the ruleset has no '{listing(strangers)}' under '{section}'. {suggest(strangers[0], known)}"
            )
            collector.mistakes.append(Mistake(message, place=Place(option)))


def _report(draft: Draft, main: Document, mistakes: list[Mistake]) -> list[Mistake]:
    """Give each mistake its place in the files, drop repeats, and sort them in reading order."""
    located: dict[object, Mistake] = {}
    for mistake in list(dict.fromkeys(mistakes))[: 4 * MAX_REPORTED]:
        document = main
        if mistake.definition:
            document, path = draft.origins[mistake.definition]
            inner = mistake.path or (("when",) if mistake.definition[0] == "classes" else ())
            mistake = replace(mistake, path=path + inner)
        mistake = mistake if mistake.place else document.locate(mistake)
        located.setdefault(mistake.message if mistake.is_cycle else mistake, mistake)
    return sorted(located.values(), key=lambda mistake: mistake.place or ())[:MAX_REPORTED]

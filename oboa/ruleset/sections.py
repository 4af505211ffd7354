"""The sections that give things names: inputs, params, layers, features and classes."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from oboa.errors import Collector, KeyPath, OboaError
from oboa.expressions.classes import OTHERWISE, UNCLASSIFIED, ObjectClass
from oboa.expressions.ruleset import InputEntry, ParamRange, Ruleset
from oboa.inputs.datasets import locate
from oboa.inputs.extents import cut_to_extent
from oboa.inputs.vectors import EVERYWHERE
from oboa.inputs.xarray_inputs import is_mapping
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import Expression, expression_text
from oboa.ruleset.options import (
    Choice,
    Flag,
    ListOf,
    MappingOf,
    Number,
    Option,
    Schema,
    Text,
    crs_text,
    expected,
    mapping_of,
    path_text,
    text_of,
)
from oboa.ruleset.step import Setting, misfit, parse_settings


@dataclass(frozen=True)
class Sources(Option):
    """A file, a list or mapping of files, or from Python the data itself."""

    def parse(self, value: Any, draft: Draft) -> Any:
        if is_mapping(value):
            return MappingOf("", self).parse(value, draft)
        if isinstance(value, list | tuple):
            return list(ListOf("", self).parse(value, draft))
        if isinstance(value, str | os.PathLike | int | float | None):
            return locate(path_text(value), draft.folder)
        return value

    def schema(self) -> Schema:
        return {"type": ["string", "array", "object"]}


@dataclass(frozen=True)
class _Dataset(Option):
    """A file, which may lie in an archive."""

    def parse(self, value: Any, draft: Draft) -> str:
        return locate(path_text(value), draft.folder)


@dataclass(frozen=True)
class _Surveyed(_Dataset):
    def parse(self, value: Any, draft: Draft) -> str:
        return super().parse(value, draft) if names_files("surveyed", value) else EVERYWHERE


@dataclass(frozen=True)
class _Dates(Option):
    """Texts or, from Python, dates of any library. They are kept as text, so that a project can save them."""

    def parse(self, value: Any, draft: Draft) -> list[str]:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return [str(each) for each in (value if several else [value])]

    def schema(self) -> Schema:
        return {"type": ["string", "array"]}


@dataclass(frozen=True)
class _CrsText(Option):
    def parse(self, value: Any, draft: Draft) -> str:
        return crs_text(value)


@dataclass(frozen=True)
class Colour(Option):
    def parse(self, value: Any, draft: Draft) -> str:
        if isinstance(value, str) and re.fullmatch("#[0-9a-fA-F]{6}", value):
            return value.lower()
        from PIL import ImageColor

        try:
            return "#{:02x}{:02x}{:02x}".format(
                *(min(part, 255) for part in ImageColor.getrgb(text_of(value)))
            )
        except ValueError:
            raise expected('a colour such as "#2e7d32" or darkgreen', value) from None


@dataclass(frozen=True)
class _Condition(Expression):
    """Kept as text: it may name classes, levels and values that do not exist yet."""

    def parse(self, value: Any, draft: Draft) -> str:
        text = expression_text(value)
        return OTHERWISE if text.strip().lower() == OTHERWISE else text


@dataclass(frozen=True)
class _Children(Option):
    def parse(self, value: Any, draft: Draft) -> Mapping[Any, Any]:
        return mapping_of(value)

    def schema(self) -> Schema:
        return {"$ref": "#/$defs/classes"}


@dataclass(frozen=True)
class _Nodata(Number):
    def parse(self, value: Any, draft: Draft) -> float:
        return float("nan") if str(value).lower().strip(".") == "nan" else super().parse(value, draft)


@dataclass(frozen=True)
class _Background(Option):
    def parse(self, value: Any, draft: Draft) -> str | float:
        return value if isinstance(value, float) else text_of(value)

    def schema(self) -> Schema:
        return {"type": ["string", "number"]}


@dataclass(frozen=True)
class Formula:
    """A param that is written as an expression of others."""

    text: str

    def __call__(self, ruleset: Ruleset) -> float:
        return Number("").number(self.text, ruleset)


INPUT_SETTINGS = {
    "path": Setting(
        Sources("A file or product; a list of band files, tiles or dates; or a mapping from bands to files.")
    ),
    "bands": Setting(ListOf("Names for all bands, in order. Of a product, the bands to stack."), None),
    "categorical": Setting(Flag("The values are codes, and are never interpolated."), None),
    "angular": Setting(Flag("The values are directions in degrees."), None),
    "nodata": Setting(_Nodata("The stored value that means no data, in place of the file's."), None),
    "scale": Setting(Number("What the stored numbers are multiplied by, in place of the file's."), None),
    "offset": Setting(Number("What is then added to them, in place of the file's."), None),
    "dates": Setting(_Dates("The date of each band, or one for all, written like 2015-07-11."), None),
    "unit": Setting(Text("The unit of heights, such as cm or ft, in place of the file's."), None),
    "clouds": Setting(Choice("Whether a product's clouds become nodata.", ("mask", "keep")), None),
    "mosaic": Setting(Flag("The files or products are tiles of one image, whatever their dates."), None),
    "online": Setting(Flag("A STAC item in a local file may name assets on a server."), None),
    "raw": Setting(Flag("Take the files as GDAL alone reads them, whatever their names say."), None),
    "metadata": Setting(_Dataset("A Landsat MTL file for the sun, or Sentinel-2's for the offset."), None),
    "field": Setting(Text("In a vector or table, the field with the class or value."), None),
    "layer": Setting(Text("The layer, in a vector file that has several."), None),
    "crs": Setting(_CrsText("The CRS of a file that has none or a wrong one, such as EPSG:32633."), None),
    "legend": Setting(
        MappingOf("Names for a field's values or a raster's codes, such as {1: forest}."), None
    ),
    "columns": Setting(ListOf("Fields with feature values to train on, in place of positions."), None),
    "label": Setting(Text("In a vector, the class of every feature, in place of a field."), None),
    "background": Setting(_Background("In a vector, the class or value of ground with no feature."), None),
    "surveyed": Setting(_Surveyed("A file of polygons in which a vector is complete, or `all`."), None),
}


def names_files(option: str, value: Any) -> bool:
    """Whether the value of an input's option is a path, or several."""
    return option in ("path", "metadata") or (option == "surveyed" and str(value) != EVERYWHERE)


PARAM_SETTINGS = {
    "value": Setting(Number("The value that runs use.")),
    "between": Setting(ListOf("The lowest and highest value that `oboa tune` may try.", Number("")), None),
    "whole": Setting(Flag("`oboa tune` tries whole numbers only."), False),
}

CLASS_SETTINGS = {
    "when": Setting(_Condition("The condition, a membership from 0 to 1; or `otherwise`."), None),
    "any_of": Setting(ListOf("Holds for objects now in one of these classes."), ()),
    "color": Setting(Colour('The colour in maps, such as "#2e7d32" or darkgreen.'), None),
    "children": Setting(_Children("Classes that compete for the objects that this one wins."), None),
}


SECTIONS = ("inputs", "params", "layers", "features", "classes")

# The keys at which each (section, name) stands in the sections.
Defined = dict[tuple[str, str], KeyPath]


def define_sections(draft: Draft, sections: Mapping[str, Any], defined: Defined) -> None:
    """Add what the sections name to the draft's ruleset, and note in `defined` where each name stands.

    Expressions are checked later, as they may refer ahead. A faulty entry still takes its name, or each
    use of that name would be reported too.
    """
    collector = Collector()
    for section in ("params", "inputs", "layers", "features"):
        with collector.at(section):
            entries = mapping_of(sections.get(section) or {})
            defined.update({(section, name): (section, name) for name in entries})
            if section == "params":
                _define_params(draft, entries)
            elif section == "inputs":
                _define_inputs(draft, entries)
            else:
                _define_expressions(draft, section, entries)
    with collector.at("classes"):
        entries = mapping_of(sections.get("classes") or {})
        classes = _classes(draft, entries, ("classes",), None, defined, collector)
        draft.ruleset = draft.ruleset.with_classes(*classes)
    collector.raise_any()


def open_input(draft: Draft, name: str, entry: InputEntry) -> None:
    """Read an input's headers, and add it to the draft's scene and ruleset."""
    given = entry.written if is_mapping(entry.written) else {"path": entry.written}
    options: dict[str, Any] = {}
    outer, draft.folder = draft.folder, entry.folder
    try:
        parse_settings(INPUT_SETTINGS, given, draft, "an input", options)
    finally:
        draft.folder = outer
    options = {option: each for option, each in options.items() if each is not None}
    draft.scene.add_input(name, options.pop("path"), **options)
    draft.ruleset = replace(draft.ruleset, input_entries={**draft.ruleset.input_entries, name: entry})
    draft.outputs.inputs.update(draft.scene.inputs[name].paths)


def apply_extent(draft: Draft) -> None:
    """Cut the draft's scene to its ruleset's extent, once the inputs are open."""
    if entry := draft.ruleset.extent:
        scene = draft.scene
        scene.grid, files = cut_to_extent(scene.image.grid, entry.written, scene.inputs, entry.folder)
        draft.outputs.inputs.update(files)


def _define_params(draft: Draft, entries: Mapping[str, Any]) -> None:
    collector, earlier = Collector(), draft.ruleset
    params = dict(earlier.params)
    formulas = {name: each for name, each in earlier.formulas.items() if name not in entries}
    computed = {name: each for name, each in earlier.computed.items() if name not in entries}
    learnt_from = {name: each for name, each in earlier.learnt_from.items() if name not in entries}
    ranges = {name: each for name, each in earlier.ranges.items() if name not in entries}
    # The new ruleset shows these dicts as they fill, so that a param can use those before it.
    draft.ruleset = replace(
        earlier, params=params, formulas=formulas, computed=computed, learnt_from=learnt_from, ranges=ranges
    )
    for name, value in entries.items():
        with collector.at(name):
            draft.ruleset.require_free(name, "params")
            params[name] = math.nan
            if isinstance(value, Mapping):
                if allowed := _param_range(draft, value):
                    ranges[name] = allowed
                value = value["value"]
            params[name] = Number("").parse(int(value) if isinstance(value, bool) else value, draft)
            if isinstance(value, str):
                formulas[name] = Formula(value)
    collector.raise_any()


def _param_range(draft: Draft, written: Mapping[str, Any]) -> ParamRange | None:
    options: dict[str, Any] = {}
    parse_settings(PARAM_SETTINGS, written, draft, "a param", options)
    bounds = options["between"]
    if bounds is None:
        return None
    if len(bounds) != 2 or not bounds[0] < bounds[1]:
        raise misfit("give the lowest value and then the highest, as in [500, 1500].", "between")
    if not bounds[0] <= options["value"] <= bounds[1]:
        raise misfit("the value lies outside 'between'. Change the value, or widen the range.", "value")
    if options["whole"] and any(number % 1 for number in (*bounds, options["value"])):
        raise misfit("the value and both ends of 'between' must then be whole numbers.", "whole")
    return ParamRange(bounds[0], bounds[1], options["whole"], draft.reading[-1] if draft.reading else None)


def _define_inputs(draft: Draft, entries: Mapping[str, Any]) -> None:
    collector = Collector()
    for name, written in entries.items():
        with collector.at(name):
            try:
                open_input(draft, name, InputEntry(written, draft.folder))
            except OboaError:
                draft.ruleset = replace(draft.ruleset, unread=draft.ruleset.unread | {name})
                raise
    collector.raise_any()


def _define_expressions(draft: Draft, section: str, entries: Mapping[str, Any]) -> None:
    collector, texts = Collector(), dict(getattr(draft.ruleset, section))
    for name, value in entries.items():
        with collector.at(name):
            draft.ruleset.require_free(name, section)
            texts.setdefault(name, "undefined")
            texts[name] = expression_text(value)
    draft.ruleset = replace(draft.ruleset, **{section: texts})  # type: ignore[arg-type]
    collector.raise_any()


def _classes(
    draft: Draft,
    entries: Mapping[Any, Any],
    path: KeyPath,
    parent: str | None,
    defined: Defined,
    collector: Collector,
) -> Iterator[ObjectClass]:
    """The classes under `path`, each followed by its descendants."""
    for key, entry in entries.items():
        options: dict[str, Any] = {}
        with collector.at(*path, key):
            given = entry if isinstance(entry, Mapping) else {} if entry is None else {"when": entry}
            spelt = {"color" if option == "colour" else option: value for option, value in given.items()}
            parse_settings(CLASS_SETTINGS, spelt, draft, "a class", options)
        with collector.at(*path, key, at_key=True):
            name = text_of(key)
            if name.lower() == UNCLASSIFIED:
                raise OboaError(f"'{UNCLASSIFIED}' is the name for objects without a class. Choose another.")
            if ("classes", name) in defined:
                raise OboaError(
                    f"there is already a class '{name}'. Class names must differ across the tree."
                )
            defined["classes", name] = (*path, key)
            yield ObjectClass(
                name,
                color=options.get("color") or "",
                parent=parent,
                when=options.get("when", "undefined"),
                any_of=options.get("any_of", ()),
            )
            children = options.get("children") or {}
            yield from _classes(draft, children, (*path, key, "children"), name, defined, collector)

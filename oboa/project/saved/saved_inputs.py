"""Inputs in a saved project: where they were, what they held, and stand-ins for those that are gone."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from oboa.errors import OboaError
from oboa.export.result import plain
from oboa.inputs.datasets import is_remote, locate, relative_to
from oboa.inputs.pixels import sources
from oboa.inputs.rasters import RasterInput
from oboa.inputs.vector_formats.vector_source import VectorSource
from oboa.inputs.vectors import VectorInput
from oboa.inputs.xarray_inputs import is_mapping
from oboa.project.saved.format_1_inputs import holds_format_1_content
from oboa.ruleset.sections import names_files
from oboa.runtime.keys import key_of, unique_key
from oboa.samples.samples import Samples
from oboa.scene.grid import Grid
from oboa.scene.scene import Scene

Record = dict[str, Any]
Input = RasterInput | VectorInput


@dataclass(frozen=True)
class _Absent:
    """The source of a stand-in: what was known of the input, to be saved again."""

    record: Record


def describe_input(scene: Scene, name: str, folder: Path) -> Record:
    """An input as plain data, with paths counted from the saved project's folder."""
    opened, (source, options) = scene.inputs[name], scene.given[name]
    if isinstance(source, _Absent):
        record = source.record
    else:
        record = {
            "bands": list(opened.bands) if isinstance(opened, RasterInput) else None,
            "aside": list(opened.aside) if isinstance(opened, RasterInput) else [],
            "series": opened.series if isinstance(opened, RasterInput) else {},
            "dates": {band: str(day) for band, day in getattr(opened, "dates", {}).items()},
            "samples": name in scene.ruleset.samples,
            "options": {option: _plain_option(option, value) for option, value in options.items()},
            "path": _each_path(source, locate) if _is_local(source) else None,
            "content": _content(opened),
        }
    from_folder = partial(_each_path, change=partial(relative_to, folder=folder))
    return record | {
        "relative_path": from_folder(record["path"]),
        "relative_options": {option: from_folder(file) for option, file in _files(record["options"]).items()},
    }


def restore_input(scene: Scene, name: str, record: Record, grid: Grid, folder: Path, given: Any) -> None:
    """Add the input if it still holds what it held, or else a stand-in that refuses to be read."""
    readings = saved_readings(record, folder, given)
    # A record without "aside" is from a release that took every file as GDAL alone reads it.
    if record["bands"] is not None and "aside" not in record:
        readings = [(place, options | raw) for place, options in readings for raw in ({}, {"raw": True})]
    not_held = "was an array, a table in memory or a URL, which a project does not hold"
    causes = [] if readings else [not_held]
    for place, reading in readings:
        try:
            opened = scene.open_input(name, place, **reading)
        except OboaError as error:
            causes.append(f"cannot be opened ({error})")
            continue
        if _is_as_noted(opened, record) and _lies_on(scene, opened, grid):
            scene.put_input(opened, place, reading)
            return
        causes.insert(0, "is not what it was when the objects were made")
    problem = f"The input '{name}' {causes[0]}"
    if given is not None:
        raise OboaError(f"{problem}. Give the original, or run the ruleset again on the new data.")
    remedy = (
        f"To read it, give the original with oboa.open(..., inputs={{'{name}': ...}}), or run the ruleset"
    )
    put_stand_in(scene, name, record, grid, f"{problem}. {remedy} again.")


def saved_options(record: Record, *, given: bool) -> Record:
    """An input's options. It may go online only if the caller has `given` it."""
    options = record["options"] | ({"nodata": np.nan} if record["options"].get("nodata") == "nan" else {})
    return {option: each for option, each in options.items() if given or option != "online"}


def saved_readings(record: Record, folder: Path, given: Any = None) -> list[tuple[Any, Record]]:
    """Each place to try for an input, with options that locate its other files, such as `metadata`."""
    is_given, relative = given is not None, record.get("relative_options", {})
    options = saved_options(record, given=is_given)
    places = {
        option: _places(file, relative.get(option, file), folder) or ([file] if is_given else [])
        for option, file in _files(options).items()
    }
    choices = [options | dict(zip(places, files, strict=True)) for files in product(*places.values())]
    return [
        (place, choice)
        for place in ([given] if is_given else _places(record["path"], record["relative_path"], folder))
        # An input at its old place first takes the files that it had there, and not their namesakes.
        for choice in (choices[::-1] if not is_given and place == record["path"] else choices)
    ]


def _places(path: Any, relative: Any, folder: Path) -> list[Any]:
    """Where to look for a file. A project from elsewhere must not make oboa go online, so never at a URL."""
    beside = _each_path(relative, partial(locate, folder=folder))
    # An input that has not moved keeps its spelling, and with it its keys, so that saved fits serve again.
    moved = _each_path(beside, os.path.realpath) != _each_path(path, os.path.realpath)
    return list(filter(_is_local, [beside, path] if moved else [path]))


def put_stand_in(scene: Scene, name: str, record: Record, grid: Grid, message: str) -> None:
    """Add an input that has the saved one's bands, and raises `message` when it is read."""
    stand_in = _stand_in(name, record, grid, partial(_refuse, message))
    scene.put_input(stand_in, _Absent(record), saved_options(record, given=False))
    if scene.fits.kept and record["samples"]:
        scene.add_samples(no_samples(name))


def no_samples(name: str) -> Samples:
    """Empty samples under a name. A classifier with a kept fit needs the name, but never reads them."""
    return Samples(name, unique_key(), (), *np.empty((4, 0), np.int64))


def _lies_on(scene: Scene, opened: Input, grid: Grid) -> bool:
    sets_grid = not any(isinstance(each, RasterInput) for each in scene.inputs.values())
    return opened.grid == grid if sets_grid and isinstance(opened, RasterInput) else True


def _content(opened: Input) -> Record | None:
    """What tells this input from any other, wherever its files lie. None if it changed before it was read."""
    try:
        content = opened.fingerprint.record
    except OboaError:
        return None
    if isinstance(opened, VectorInput):
        return content if opened.paths else content | {"table": opened.source.key}
    # A file that a GIS writes beside a raster can change these, and is otherwise of no account.
    places = [[*source.grid.shape, *source.grid.transform[:6]] for source in opened.sources]
    categories = sorted((opened.categories or {}).items())
    return content | plain({"scaling": _scaling(opened), "places": places, "categories": categories})


def _scaling(opened: Input) -> list[Any]:
    headers = opened.headers if isinstance(opened, RasterInput) else ()
    return plain([[band.nodata, band.scale, band.offset] for band in headers])


def _is_as_noted(opened: Input, record: Record) -> bool:
    noted = record["content"]
    if noted is None or (isinstance(opened, RasterInput) and list(opened.bands) != record["bands"]):
        return False
    if "versions" not in noted:
        same_scaling = noted.get("scaling") in (None, _scaling(opened))
        return same_scaling and holds_format_1_content(opened, noted, record["options"])
    found = _content(opened) or {}
    # A URL is taken on trust where its server did not name a version, then or now.
    pairs = zip(noted["versions"], found.get("versions", ()), strict=False)
    same_versions = all(None in pair or pair[0] == pair[1] for pair in pairs)
    return same_versions and found | {"versions": None} == noted | {"versions": None}


def _plain_option(option: str, value: Any) -> Any:
    return "nan" if option == "nodata" and np.isnan(value) else plain(value)


def _files(options: Record) -> Record:
    return {option: value for option, value in options.items() if value and names_files(option, value)}


def _parts(source: Any) -> Iterable[Any]:
    if is_mapping(source):
        return source.values()
    return source if isinstance(source, list | tuple) else [source]


def _is_local(source: Any) -> bool:
    return all(isinstance(part, str | os.PathLike) and not is_remote(str(part)) for part in _parts(source))


def _each_path(source: Any, change: Callable[[str], str]) -> Any:
    if isinstance(source, Mapping):
        return {band: change(part) for band, part in source.items()}
    return (
        [change(part) for part in source] if isinstance(source, list | tuple) else source and change(source)
    )


def _stand_in(name: str, record: Record, grid: Grid, refusal: Callable[..., NoReturn]) -> Input:
    key = key_of("absent", name)
    if record["bands"] is None:
        features = VectorSource(name, (), key, (name,), refusal)
        return VectorInput(name, features, name, None, {}, ())
    aside = record.get("aside", [])
    headers = (sources.BandHeader(),) * len(record["bands"]) + (sources.BandHeader(aside=True),) * len(aside)
    source = sources.RasterSource(name, grid, headers, np.dtype(np.uint8), key, refusal)
    source = replace(source, categories={}) if record["samples"] else source
    raster = RasterInput(name, [source], [*record["bands"], *aside])
    raster.series = record.get("series", {})
    raster.dates = {band: date.fromisoformat(day) for band, day in record.get("dates", {}).items()}
    return raster


def _refuse(message: str, *ignored: object) -> NoReturn:
    raise OboaError(message)

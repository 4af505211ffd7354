"""The inputs of a saved process on another scene: which are new, which still serve, which do not match."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from oboa.errors import OboaError, listing, suggest
from oboa.expressions.ruleset import InputEntry
from oboa.inputs.rasters import RasterInput
from oboa.project.saved.saved_inputs import put_stand_in, saved_options, saved_readings
from oboa.ruleset.draft import Draft
from oboa.ruleset.sections import apply_extent, open_input
from oboa.runtime.progress import log
from oboa.samples.samples import Samples
from oboa.scene.alignment import positions_on
from oboa.scene.grid import Grid

# Pixels may be this much larger or smaller than those that the process was made for.
PIXEL_TOLERANCE = 0.1
# The dates of a series may lie this far from those that the process was made for, in any year.
MOST_DAYS_APART, _YEAR = 16, 365.25
# An earlier input serves again if it reaches this share of the new scene.
_COVERED = 0.99
# These options describe one file. The last two serve for another only if it says nothing of its own.
_OF_ONE_FILE = ("metadata", "surveyed", "dates", "crs")

Record = dict[str, Any]


def open_inputs(draft: Draft, records: Record, given: Mapping[str, Any], before: Grid, folder: Path) -> None:
    """Open a saved project's inputs for a new scene, and cut that to the ruleset's extent.

    `given` has each new input's options. `before` is the project's grid, and `folder` is where it was saved.
    """
    if strangers := sorted(given.keys() - records.keys()):
        raise OboaError(f"The project has no input '{listing(strangers)}'. {suggest(strangers[0], records)}")
    image = next(name for name, record in records.items() if record["bands"] is not None)
    for name in sorted(records, key=lambda name: name != image):
        if name in given:
            _open_given(draft, name, records[name], given[name])
        elif not _open_earlier(draft, name, records[name], folder):
            _do_without(draft, name, records[name], before)
    _require_pixel_size(draft.scene.grid, before, image)
    apply_extent(draft)
    grid = draft.scene.grid
    for name in draft.ruleset.input_entries.keys() - given.keys() - {image}:
        opened = draft.scene.inputs[name]
        # A vector says nothing about where it ends, so it is trusted only where it served before.
        reach = opened.grid if isinstance(opened, RasterInput) else before
        same_image = image not in given and (isinstance(opened, RasterInput) or before.whole is None)
        if not (same_image or _covers(reach, grid) or _covers(before, grid)):
            _do_without(draft, name, records[name], before)
        elif not records[name]["samples"]:
            log.info(f"The input '{name}' stays {listing(path.name for path in opened.paths)}.")


def moved_samples(samples: Samples, before: Grid, grid: Grid) -> Samples | None:
    """The samples of the saved project that lie on the new scene too, so that its scores leave them out."""
    from oboa.inputs.placing import placed

    if not (len(samples) or samples.shapes) or not (before.crs and grid.crs):
        return None
    rows, cols = np.floor(positions_on(grid, before, samples.rows + 0.5, samples.cols + 0.5))
    inside = grid.holds(rows, cols)
    shapes = placed(np.array(samples.shapes, object), before.crs, grid.crs) if samples.shapes else ()
    near = tuple(shape for shape in shapes if grid.footprint.intersects(shape))
    if not inside.any() and not near:
        return None
    rows, cols = rows[inside].astype(np.int64), cols[inside].astype(np.int64)
    codes, sites = samples.codes[inside], samples.sites[inside]
    return replace(samples, rows=rows, cols=cols, codes=codes, sites=sites, shapes=near)


def _open_given(draft: Draft, name: str, record: Record, own: Record) -> None:
    saved = saved_options(record, given=True)
    entry = {option: each for option, each in saved.items() if option not in _OF_ONE_FILE} | own
    alone = None
    with suppress(OboaError):
        trial = Draft(draft.ruleset, draft.scene, draft.outputs)
        open_input(trial, name, InputEntry(entry, Path()))
        alone = trial.scene.inputs[name]
    has_own = {"crs": alone.grid.crs, "dates": alone.dates} if isinstance(alone, RasterInput) else {}
    entry = {
        option: saved[option] for option in saved.keys() & {"crs", "dates"} if not has_own.get(option)
    } | entry
    if isinstance(alone, RasterInput) and not alone.series and _same_season(alone, record):
        entry.setdefault("bands", record["bands"])
    open_input(draft, name, InputEntry(entry, Path()))
    if record["bands"] is not None and not record["samples"]:
        _require_bands(draft.scene.inputs[name], record)


def _open_earlier(draft: Draft, name: str, record: Record, folder: Path) -> bool:
    for place, options in saved_readings(record, folder):
        with suppress(OboaError):
            open_input(draft, name, InputEntry(options | {"path": place}, Path()))
            return True
    return False


def _do_without(draft: Draft, name: str, record: Record, before: Grid) -> None:
    """Refuse a missing layer now. Samples and vectors may not be needed, so they are refused when read."""
    message = f"The process needs '{name}' for this scene. Give it with --input {name}=FILE."
    if not record["samples"]:
        raise OboaError(message)
    put_stand_in(draft.scene, name, record | {"path": None}, before, message)


def _require_bands(opened: Any, record: Record) -> None:
    wanted, found = list(record["bands"]), list(getattr(opened, "bands", ()))
    if isinstance(opened, RasterInput) and len(found) > 1:
        if _is_series(opened.dates) and _is_series(record["dates"]) and not _same_season(opened, record):
            # Composites may still match. A model of the single dates finds that their names differ.
            if found != wanted and opened.series.keys() == record["series"].keys():
                return
            wanted, found = (
                [f"{band} of {day}" for band, day in each.items()] for each in (record["dates"], opened.dates)
            )
        elif opened.series.keys() & record["series"].keys():
            wanted, found = list(record["series"]), list(opened.series)
        else:
            # Where the ruleset names bands by position, the file's own names must not contradict it.
            found = [
                own if own in wanted else name
                for own, name in zip(map(str.lower, opened.descriptions), found, strict=True)
            ]
    if found != wanted and not len(found) == len(wanted) == 1:
        raise OboaError(
            f"The process was made for '{opened.name}' with the bands {listing(wanted)}, but this one has "
            f"{listing(found) or 'none'}. Give a raster with those bands, in that order."
        )


def _is_series(dates: Mapping[str, Any]) -> bool:
    return len(set(dates.values())) > 1


def _same_season(opened: RasterInput, record: Record) -> bool:
    """Whether a series has as many dates as the saved one, each at about the same time of some year."""
    if not _is_series(record["dates"]) or len(opened.dates) != len(record["dates"]):
        return False
    pairs = zip(opened.dates.values(), record["dates"].values(), strict=True)
    apart = np.array([(now - date.fromisoformat(then)).days for now, then in pairs]) % _YEAR
    return bool(np.minimum(apart, _YEAR - apart).max() <= MOST_DAYS_APART)


def _require_pixel_size(grid: Grid, before: Grid, image: str) -> None:
    sizes = [np.hypot(*each.steps(each.shape[0] / 2, each.shape[1] / 2)).ravel() for each in (grid, before)]
    if np.abs(np.log(sizes[0] / sizes[1])).max() > np.log1p(PIXEL_TOLERANCE):
        now, then = (
            f"{across:.3g} x {down:.3g} {'m' if each.crs else 'units, with no CRS'}"
            for each, (across, down) in zip((grid, before), sizes, strict=True)
        )
        raise OboaError(
            f"The process was made for pixels of {then}, but those of this '{image}' are {now}. Sizes and "
            "textures would mean something else. Resample the image, for example with gdalwarp -tr."
        )


def _covers(reach: Grid, grid: Grid) -> bool:
    """Whether one grid holds nearly all of another's ground. Without a CRS there is no telling."""
    if not (reach.crs and grid.crs):
        return False
    rows, cols = np.meshgrid(*(np.linspace(0.5, size - 0.5, 100) for size in grid.shape))
    return bool(reach.holds(*positions_on(reach, grid, rows, cols)).mean() >= _COVERED)

"""Everything that a report's map needs, kept within a size, with notes of what had to be left out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from oboa.errors import OboaError, listing
from oboa.export.colors import legend_for
from oboa.objects.objects import Objects
from oboa.objects.partition import Partition
from oboa.report.class_areas import areas_by_code
from oboa.report.contents.blobs import Blobs
from oboa.report.contents.details import Details
from oboa.report.contents.page_rasters import band_pictures, label_shape, label_tiles, picture_shape
from oboa.report.contents.pixel_maps import Palette, PixelMap, as_partition, pixel_maps
from oboa.report.contents.points import PointSet, point_sets
from oboa.report.contents.shown_features import plain_layers, shown_bands
from oboa.report.map_view import ground_steps
from oboa.report.stages import MOST_OBJECTS
from oboa.report.subject import Subject

MOST_BYTES = 18_000_000
MOST_MAP_PIXELS = 70_000_000  # of all maps that are no levels
MOST_POINTS = 20_000  # in one set

_STATE = ("membership", "runner_up", "runner_up_membership", "decision", "parts")

Record = dict[str, Any]


class MapData:
    """The map's description in `data`, whose arrays and pictures are in `blobs` under their keys.

    Room on the page can run out, so the main level is stored first. The studio serves its pixels as
    tiles, with `image` and `labels` of its own.
    """

    def __init__(self, subject: Subject, blobs: Blobs | None = None, most_objects: int | None = None) -> None:
        self.subject = subject
        self.blobs = blobs or Blobs(MOST_BYTES)
        self.notes: list[str] = []
        self._objects_left = most_objects or MOST_OBJECTS
        self._palette = Palette(subject.network.classes)
        grid = subject.scene.grid
        image = self.image()
        ranked = sorted(subject.levels, key=lambda objects: objects.name != subject.main)
        levels = {objects.name: record for objects in ranked if (record := self._level(objects))}
        clickable = {name: record for name, record in levels.items() if record["clickable"]}
        details = Details(subject, clickable, self.blobs, self.labels)
        details.add_what_rules_use()
        points, maps = list(self._point_sets()), self._pixel_maps()
        details.add_other_features()
        self.notes += details.notes()
        if (levels or maps) and label_shape(grid.shape) != grid.shape:
            self.notes.append(
                f"Maps are drawn at {_reduced(label_shape(grid.shape), grid.shape)}, so the smallest "
                "objects may be missing."
            )
        self.data = {
            "grid": {
                "shape": grid.shape,
                "transform": grid.transform[:6],
                "ground": ground_steps(grid).ravel().tolist(),
                "georeferenced": bool(grid.crs),
            },
            "image": image,
            "classes": self._palette.records,
            "levels": [levels[name] for name in subject.network.names if name in levels] + maps,
            "points": points,
            "main": subject.main,
        }

    def labels(self, partition: Partition, codes: np.ndarray | None = None) -> Record:
        return label_tiles(partition, self.blobs, codes)

    def image(self) -> Record:
        scene = self.subject.scene
        shape = picture_shape(scene.grid.shape)
        try:
            first, names = [layer.name for layer in scene.picture_layers()], plain_layers(scene)
            ranked = shown_bands(scene)
            bands = band_pictures(scene, ranked, self.blobs)
        except OboaError:
            # The error would name the file's folder.
            self.notes.append(
                f"The image is not shown, because the input '{scene.image.name}' is gone or has changed. "
                "Give it to oboa.open under `inputs`."
            )
            return {"shape": shape, "bands": [], "composite": []}
        if shape != scene.grid.shape:
            self.notes.append(f"The image is shown at {_reduced(shape, scene.grid.shape)}.")
        if left_out := [layer.name for layer in ranked[len(bands) :]]:
            self.notes.append(f"Not among the bands to show: {listing(left_out)}.")
        bands.sort(key=lambda band: names.index(band["name"]))
        return {"shape": shape, "bands": bands, "composite": first}

    def _level(self, objects: Objects) -> Record | None:
        if self.blobs.room <= 0:
            self.notes.append(f"The level '{objects.name}' is not on the map.")
            return None
        codes, classes = objects.class_codes, len(objects.network.classes)
        clickable = len(objects) <= self._objects_left
        record: Record = {
            "name": objects.name,
            "count": len(objects),
            "clickable": clickable,
            "areas": [each.area for each in areas_by_code(objects)],
            "labels": self.labels(objects.partition, None if clickable else codes),
            "state": {"class": self.blobs.column(codes if clickable else np.arange(classes))},
            "features": [],
            "decisions": {},
        }
        if clickable:
            self._objects_left -= len(objects)
            columns = {name: objects.level.state[name] for name in _STATE} | {"parent": objects.parents}
            record["state"] |= {name: self.blobs.column(values) for name, values in columns.items()}
            record["above"] = objects.above.name if objects.above is not None else None
        else:
            self.notes.append(
                f"The level '{objects.name}' shows only classes: a report holds {MOST_OBJECTS:,} objects, "
                f"and it has {len(objects):,}. Use 'oboa explain' and exports for single objects."
            )
        return record

    def _pixel_maps(self) -> list[Record]:
        """A project without levels has one of these at least, whatever its size."""
        most = max(MOST_MAP_PIXELS // math.prod(self.subject.scene.grid.shape), not self.subject.levels)
        records, left_out = [], []
        for place, shown in enumerate(pixel_maps(self.subject)):
            record = None
            with suppress(OboaError):
                record = self.blobs.if_room(partial(self._pixel_map, shown)) if place < most else None
            if record:
                records.append(record)
            else:
                left_out.append(shown.name)
        if left_out:
            self.notes.append(f"Not among the maps: {listing(left_out)}.")
        return records

    def _pixel_map(self, shown: PixelMap) -> Record:
        """A record like that of a level which shows only classes."""
        partition, areas = as_partition(shown, self.subject.scene)
        codes = np.array([self._palette.code(shown.legend[code]) for code in sorted(shown.legend)])
        return {
            "name": shown.name + " (pixels)" * (shown.name in self.subject.network.names),
            "kind": shown.kind,
            "title": shown.title,
            "count": partition.count,
            "clickable": False,
            "areas": np.bincount(codes, areas).tolist(),
            "labels": self.labels(partition),
            "state": {"class": self.blobs.column(codes)},
            "features": [],
        }

    def _point_sets(self) -> Iterator[Record]:
        for points in point_sets(self.subject.scene):
            few = len(points.codes) <= MOST_POINTS
            if few and (record := self.blobs.if_room(partial(self._point_set, points))):
                yield record
            else:
                self.notes.append(f"Not among the points: {points.name}, which has {len(points.codes):,}.")

    def _point_set(self, points: PointSet) -> Record:
        rows, cols = self.subject.scene.grid.shape
        legend = legend_for(self.subject.network.classes, dict(enumerate(points.labels)))
        codes = np.array([*map(self._palette.code, legend.values())])
        columns = {"across": points.cols / cols, "down": points.rows / rows, "class": codes[points.codes]}
        if points.mapped is not None:
            columns["mapped"] = codes[points.mapped]
        state = {name: self.blobs.column(values) for name, values in columns.items()}
        return {"name": points.name, "title": points.title, "state": state}


def _reduced(shape: tuple[int, int], full: tuple[int, int]) -> str:
    return f"{shape[1]:,} × {shape[0]:,} of the scene's {full[1]:,} × {full[0]:,} pixels"

"""Open whatever users give as a map or a reference: a path, an array, a GeoDataFrame or an input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oboa.accuracy.maps import ClassMap, LayerMap, LevelMap, RasterMap
from oboa.accuracy.scene_maps import level_map, scene_source
from oboa.accuracy.site_maps import FeatureMap, placed_like
from oboa.accuracy.surveys import SurveyArea
from oboa.errors import OboaError
from oboa.expressions.classes import UNCLASSIFIED
from oboa.inputs.extents import bounds_polygon, extent_entry
from oboa.inputs.raster_options import open_raster
from oboa.inputs.rasters import RasterInput
from oboa.inputs.tables import find_column
from oboa.inputs.vector_files import is_vector_source
from oboa.inputs.vectors import VectorInput, open_vector
from oboa.objects.objects import Objects
from oboa.runtime.blocks import Window
from oboa.runtime.progress import log
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import label_key, label_number
from oboa.scene.crosstab import tabulate
from oboa.scene.layer import Layer

# The class of outlines that have no field, and no other map to take one from.
_NAMELESS = "feature"


def open_maps(
    sources: Any,
    workspace: Workspace,
    field: str | None = None,
    role: str = "map",
    like: ClassMap | None = None,
) -> list[ClassMap]:
    """Open one map, a list of them or a dict of them by name. A polygon with no label is unclassified."""
    maps: list[ClassMap] = []
    for name, source in _by_name(sources, role).items():
        opened = level_map(source, name=name) if isinstance(source, Objects) else source
        if not isinstance(opened, ClassMap | VectorInput):
            opened = open_source(source, role, name=name, field=field, like=like)
        if isinstance(opened, VectorInput):
            opened = FeatureMap(
                _with_label(opened, [like] if like else maps), workspace, unlabelled=UNCLASSIFIED
            )
            if opened.vector.count:
                opened.polygons()  # Points and lines are refused here, before any work.
        maps.append(RasterMap(opened, workspace) if isinstance(opened, RasterInput) else opened)
    return maps


def open_beside(source: Any, first: ClassMap, role: str, **options: Any) -> ClassMap:
    """Open a reference or samples, to be laid over the map `first`. The options are `open_source`'s."""
    if isinstance(source, Objects):
        return level_map(source)
    if isinstance(source, str) and isinstance(first, LevelMap) and source in first.objects.ruleset.samples:
        source = scene_source(first.objects.scene, source)
    if not isinstance(source, ClassMap | VectorInput | RasterInput):
        source = open_source(source, role, like=first, **options)
    if isinstance(source, VectorInput):
        return FeatureMap(_with_label(placed_like(source, first), [first]), first.workspace)
    return RasterMap(source, first.workspace) if isinstance(source, RasterInput) else source


def open_dates(before: Any, after: Any, workspace: Workspace, field: str | None) -> list[ClassMap]:
    """Open an earlier and a later map. They may be the same, or have the same name.

    A level stands for its patches of one class, since other levels' borders cut its objects too.
    """
    earlier: Any = [before]
    later: Any = [after]
    if (
        all(isinstance(each, str | Path) for each in (before, after))
        and Path(before).name == Path(after).name
    ):
        # Two runs of one ruleset write files of one name, which only their folders tell apart.
        earlier, later = {str(before): before}, {str(after): after}
    (first,) = open_maps(earlier, workspace, field, "earlier map")
    if is_empty(first):
        raise empty_date(first, "has no features")
    (second,) = open_maps(later, workspace, field, "later map", first)
    if is_empty(second):
        raise empty_date(second, "has no features")
    if isinstance(first, FeatureMap) and first.vector.label == _NAMELESS:
        # Earlier outlines with no field can take their class only now that the later map is open.
        (first,) = open_maps(earlier, workspace, field, "earlier map", second)
    return [_patches_of(each) if isinstance(each, LevelMap) else each for each in (first, second)]


def empty_date(source: ClassMap, how: str) -> OboaError:
    return OboaError(
        f"{source.name} {how}, so everything would count as changed, though perhaps nothing was mapped. "
        "Check the run that made it, and any nodata value. If its ground really is open, give a map in which "
        "that ground has a class, and name the class as `background`."
    )


def _patches_of(level: LevelMap) -> ClassMap:
    patches = LayerMap(level.name, level.layer(level.grid), level.grid, level.workspace)
    patches.ground = level.ground
    return patches


def is_empty(source: ClassMap) -> bool:
    return isinstance(source, FeatureMap) and not source.vector.count


def is_all_nodata(source: ClassMap) -> bool:
    """This reads a raster to its end."""
    if not isinstance(source, RasterMap):
        return False
    return not len(tabulate([source.stream(source.grid)], source.grid, source.workspace).valid().pixels)


def nothing_found(empty: ClassMap, reference: ClassMap, extent: Any) -> ClassMap:
    """An empty file, as a map that leaves all unclassified: its own grid, the extent or the reference."""
    if isinstance(empty, RasterMap):
        log.info(f"{empty.name} is all nodata, so it counts as having missed everything.")
        ground: ClassMap = empty
    else:
        ground = reference if extent is None else _open_extent(extent, reference)
    if isinstance(ground, FeatureMap) and ground.points:
        raise OboaError(f"{empty.name} has no features, so it covers no ground. Give that as `extent`.")
    names = dict(enumerate([UNCLASSIFIED, *reference.names.values()]))
    blank = LayerMap(empty.name, Layer(ground.grid.shape, _zeros, names), ground.grid, empty.workspace)
    blank.ground, blank.is_complete = empty.ground, True
    return blank


def _zeros(window: Window) -> np.ndarray:
    return np.zeros(window.shape, np.float32)


def survey_within(extent: Any, first: ClassMap) -> SurveyArea:
    return SurveyArea() if extent is None else SurveyArea.within(_open_extent(extent, first), first)


def _open_extent(extent: Any, first: ClassMap) -> ClassMap:
    """The ground to look at, from any form of an extent. Coordinates without a CRS are in that of `first`."""
    import geopandas
    import shapely

    options = dict(extent_entry(extent, {}))
    if "bounds" in options:
        options = {"path": bounds_polygon(options, first.crs)}
    source = options.pop("path")
    if isinstance(source, str | Path) and not is_vector_source(source):
        image = open_raster("extent", source, crs=options.get("crs"))
        if len(image.bands) > 1:
            # An image is no map of classes, and stands for the ground that it spans.
            outline = image.grid.footprint
            source, options = outline.segmentize(outline.length / 200), {"crs": image.grid.crs}
    if isinstance(source, shapely.Geometry):
        source = geopandas.GeoDataFrame(geometry=[source], crs=options.pop("crs", first.crs))
    return open_beside(source, first, "extent", **options)


def require_labels(reference: ClassMap) -> None:
    if isinstance(reference, FeatureMap) and not reference.names:
        field = f"field '{reference.vector.field}'" if reference.vector.field else "class field"
        raise OboaError(f"{reference.name} is not labelled: its {field} is empty throughout.")


def open_source(
    source: Any,
    role: str,
    *,
    name: str | None = None,
    field: str | None = None,
    layer: str | None = None,
    crs: Any = None,
    label: str | None = None,
    like: ClassMap | None = None,
) -> VectorInput | RasterInput:
    """Open a path, an array or a GeoDataFrame.

    `role` names a source that has no name of its own. A plain array is taken to lie on the grid of `like`.
    """
    source = source.to_geodataframe() if hasattr(source, "to_geodataframe") else source
    name = name or (Path(source).name if isinstance(source, str | Path) else f"the {role}")
    if not is_vector_source(source):
        grid = like.grid if like and hasattr(source, "ndim") else None
        return open_raster(name, source, categorical=True, crs=crs, like=grid)
    return open_vector(name, source, field=field, layer=layer, crs=crs, label=label)


def _by_name(sources: Any, role: str) -> dict[str, Any]:
    """Sources by distinct names: their file names, or their paths where those are alike."""
    if isinstance(sources, Mapping):
        named = {str(name): source for name, source in sources.items()}
    else:
        sources = sources if isinstance(sources, list | tuple) else [sources]
        paths = [Path(each) if isinstance(each, str | Path) else None for each in sources]
        names = [path.name if path else f"the {role}" for path in paths]
        names = [
            each.name if isinstance(each, ClassMap | Objects | VectorInput) else name
            for each, name in zip(sources, names, strict=True)
        ]
        if len(set(names)) < len(names):
            names = [str(path or f"{role} {number}") for number, path in enumerate(paths, 1)]
        if len(set(names)) < len(names):
            raise OboaError(f"{max(names, key=names.count)} is given twice. Give each {role} once.")
        named = dict(zip(names, sources, strict=True))
    if not named:
        raise OboaError(f"No {role} is given.")
    return named


def coded_like(reference: ClassMap, maps: Sequence[ClassMap]) -> ClassMap:
    """Against maps of bare codes, read a reference by its field `code`, if that numbers its class names."""
    if (
        not isinstance(reference, FeatureMap)
        or reference.vector.field
        or reference.vector.label
        or any(each.names for each in maps)
    ):
        return reference
    source = reference.vector
    if not (field := find_column(source.fields, "code")):
        return reference
    pairs = set(zip(map(label_key, source.attributes[field]), map(label_key, source.labels), strict=True))
    named = {code: name for code, name in pairs if name}
    numbered = all(
        label_number(code) is not None and label_number(name) is None for code, name in named.items()
    )
    if not numbered or not len(pairs) == len(dict(pairs)) == len({name for _, name in pairs}):
        return reference
    log.info(f"The map has only codes, so {source.name} is matched by its field '{field}'.")
    unlabelled = {code: "" for code, name in pairs if not name}
    return FeatureMap(replace(source, field=field, legend=unlabelled), reference.workspace)


def _with_label(source: VectorInput, others: Sequence[ClassMap]) -> VectorInput:
    """Outlines with no field are of one class, which is that of the other map if it has only one."""
    if source.label or any(name.lower() not in ("id", "fid") for name in source.fields) or source.field:
        return source
    classes = {name for each in others for name in each.names.values()} - {UNCLASSIFIED}
    return replace(source, label=min(classes, default=_NAMELESS)) if len(classes) < 2 else source

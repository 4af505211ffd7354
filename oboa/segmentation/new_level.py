"""Making a level by any method, so that it nests with the others and keeps to thematic borders."""

from dataclasses import dataclass, replace

import numpy as np

from oboa.errors import OboaError
from oboa.objects.groups import best_in_group
from oboa.objects.level import Level, blank_state
from oboa.objects.partition import Partition
from oboa.objects.reshape.absorbing import Minimum, absorbed
from oboa.objects.reshape.connected import constant_areas
from oboa.objects.reshape.joining import joined_state, may_join, restricted
from oboa.runtime.keys import key_of
from oboa.scene.layer import pixelwise
from oboa.scene.scene import Scene
from oboa.segmentation.job import Made
from oboa.segmentation.method_run import MethodRun
from oboa.segmentation.placement import Placement

# The least that a segmentation takes, in bytes: one object in 1,000 pixels, and two compressed label rasters.
_MEMORY_PER_PIXEL = 1
_DISK_PER_PIXEL = 1
_NEVER_REFUSED_PIXELS = 10**7


@dataclass(frozen=True)
class Segmentation:
    """How objects are to be made.

    Attributes
    ----------
    thematic : areas whose borders no object crosses.
    """

    run: MethodRun
    thematic: Partition | None
    minimum: Minimum


def require_room(scene: Scene) -> None:
    """Refuse a scene that is too large to segment at any usual scale, before a pixel is read."""
    rows, cols = scene.grid.shape
    purpose = f"Segmenting {rows:,} x {cols:,} pixels"
    if rows * cols > _NEVER_REFUSED_PIXELS:
        scene.workspace.require(rows * cols * _MEMORY_PER_PIXEL, purpose, "map a part with --extent")
        scene.workspace.require_disk(rows * cols * _DISK_PER_PIXEL, purpose)


def new_level(
    scene: Scene, place: Placement, chosen: np.ndarray, how: Segmentation
) -> tuple[Level, int, np.ndarray | None]:
    """Segment the chosen objects of the place's source, and carry the others over.

    Returns the level, in which the new objects come first; how many those are; and the method's `choices`.
    """
    pieces, count, choices = [], 0, None
    if chosen.any():
        narrowed = place.narrowed(chosen)
        made = _run(scene, narrowed, how)
        new = _bound(
            Level(place.name, made.partition, _first_state(made, narrowed, how.run.method.by_class)),
            how.thematic,
        )
        minimum = how.minimum if any(how.minimum) else Minimum(pixels=made.min_pixels)
        if any(minimum):
            everyone = np.ones(new.partition.count, bool)
            new = absorbed(new, place.region, scene.grid, everyone, minimum, how.run.weighted)
        choices = _final_choices(made, new.partition) if how.run.options.get("classes") else None
        pieces, count = [new], new.partition.count
    if place.source and not chosen.all():
        carried = restricted(place.source, ~chosen)
        pieces.append(_bound(carried if carried.name == place.name else _unbound(carried), how.thematic))
    return _assembled(place.name, pieces), count, choices


def _run(scene: Scene, place: Placement, how: Segmentation) -> Made:
    """Run the method on what the place gives it to start from."""
    zones = seeds = permitted = None
    if place.seeds:
        seeds, permitted = place.seeds.partition, _permitted(place, place.seeds, how.thematic)
        if how.run.method.by_class:
            classes = place.seeds.state["class"]
            permitted &= classes[seeds.edges.first] == classes[seeds.edges.second]
    else:
        zones = _zones(scene, place.region, how.thematic)
    made = how.run.on(scene, zones, seeds, permitted)
    # Children fill their parent, even where the method had no values to go by.
    if zones and place.region and made.partition.extent.pixels.sum() < zones.extent.pixels.sum():
        made = _covering(made, zones)
    if not made.partition.count:
        raise how.run.nothing_to_segment()
    return made


def _zones(scene: Scene, region: Level | None, thematic: Partition | None) -> Partition | None:
    if region and thematic:
        return constant_areas([region.partition.as_layer(), thematic.as_layer()], scene.workspace)
    return region.partition if region else thematic


def _permitted(place: Placement, seeds: Level, thematic: Partition | None) -> np.ndarray:
    """Which edges between the seeds lie inside one parent and one thematic area."""
    if thematic and not _areas_holding(seeds.partition, thematic).all():
        raise OboaError(
            f"Objects of '{seeds.name}' already cross these borders, so a level made from them would too. "
            f"Give the same 'borders' to the step that makes '{seeds.name}'."
        )
    if seeds.name != place.name:
        # The seeds stay as they are, so neither their borders nor their corrections hold the new level back.
        seeds = Level(seeds.name, seeds.partition, blank_state(seeds.partition.count))
    return may_join(_bound(seeds, thematic), place.region, *seeds.partition.edges[:2])


def _covering(made: Made, zones: Partition) -> Made:
    """Add an object for each connected part of a zone that has none."""
    partition = made.partition
    gaps = replace(pixelwise(_where_empty, partition.as_layer()), key=key_of("gaps", partition))
    rest = constant_areas([gaps, zones.as_layer()], partition.workspace)
    source_ids, choices = (
        None if column is None else np.pad(column, (0, rest.count), constant_values=none)
        for column, none in ((made.source_ids, np.nan), (made.choices, -1))
    )
    return made._replace(partition=partition.filled_from(rest), source_ids=source_ids, choices=choices)


def _where_empty(ids: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(ids), 0, np.nan)


def _first_state(made: Made, place: Placement, by_class: bool) -> np.ndarray:
    """New objects have no class, unless they are joined by class, or made from objects of their own level."""
    if place.seeds and place.seeds.name == place.name:
        state = joined_state(place.seeds, place.seeds.partition.rows_in(made.partition))
    elif place.seeds and by_class:
        state = joined_state(_unbound(place.seeds), place.seeds.partition.rows_in(made.partition))
        state["source_id"] = np.nan
    elif place.region and place.region.name == place.name:
        state = place.region.state[made.partition.rows_in(place.region.partition)]
    else:
        state = blank_state(made.partition.count)
    if made.source_ids is not None:
        state["source_id"] = made.source_ids
    return state


def _areas_holding(partition: Partition, thematic: Partition) -> np.ndarray:
    """The id of the thematic area that holds each object; 0 for one that lies in several."""
    (ids,) = partition.moments(thematic.as_layer())
    return np.where(ids.low == ids.high, ids.low, 0).astype(np.int64)


def _bound(level: Level, thematic: Partition | None) -> Level:
    """The level with these borders added to those that later joins must keep to."""
    if thematic is None:
        return level
    state = level.state.copy()
    state["zone"] = state["zone"] * (thematic.count + 1) + _areas_holding(level.partition, thematic)
    return Level(level.name, level.partition, state)


def _unbound(level: Level) -> Level:
    """The level without its thematic borders, which do not hold for another level that is made from it."""
    state = level.state.copy()
    state["zone"] = 0
    return Level(level.name, level.partition, state)


def _final_choices(made: Made, final: Partition) -> np.ndarray:
    """An object that absorbed others keeps the choice of its largest piece."""
    assert made.choices is not None
    pieces = made.partition
    return made.choices[best_in_group(pieces.rows_in(final), pieces.extent.pixels.astype(float), final.count)]


def _assembled(name: str, pieces: list[Level]) -> Level:
    partition = pieces[0].partition.filled_from(pieces[1].partition) if pieces[1:] else pieces[0].partition
    state = np.concatenate([piece.state for piece in pieces]) if pieces[1:] else pieces[0].state
    if state["zone"].any():
        # Each set of borders multiplies the zone numbers. Renumbering keeps them from overflowing.
        state["zone"] = np.unique(state["zone"], return_inverse=True)[1]
    return Level(name, partition, state)

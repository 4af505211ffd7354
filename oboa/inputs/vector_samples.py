"""The samples that a vector input gives: labelled pixels, or the labelled rows of a table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oboa.errors import OboaError
from oboa.inputs.covered_ground import out_of_reach, places_on
from oboa.inputs.vectors import EVERYWHERE, VectorInput
from oboa.runtime.keys import key_of
from oboa.runtime.progress import log
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import Samples, SampleTable, encode_labels
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer

# Features that leave this share of a scene out of their reach may have been drawn in one part only.
_DOUBTFUL_SHARE = 0.15
# With so many features and such a share, that is too likely to go on.
_FEWEST_IN_A_DISTRICT, _PLAIN_SHARE = 8, 0.4


def vector_samples(
    vector: VectorInput, grid: Grid, workspace: Workspace, image: Callable[[], Layer] | None = None
) -> Samples:
    """The labelled pixels: the one under each point, and those whose centres lie in a polygon.

    `image` gives a band of the image, whose nodata need no features.
    """
    from oboa.inputs.burning import covered_pixels

    vector.load(workspace, grid.crs)
    field = "" if vector.label else vector.label_field
    labels, codes = encode_labels([*vector.labels, vector.background])
    codes, background = codes[:-1], codes[-1]
    if not (codes >= 0).any():
        raise OboaError(
            f"'{vector.name}' has no samples: nothing in {vector.source.title} has a '{field or 'label'}'."
        )
    _note_left_out(vector, f"have no {field}", (codes < 0).sum())
    if vector.columns or not vector.source.placed:
        return _table(vector, labels, codes, field)
    geometries, sites = vector.shapes(grid)
    labelled = codes[sites] >= 0
    sites, rows, cols = covered_pixels(geometries[labelled], sites[labelled], grid, workspace)
    if not len(sites) and grid.whole:
        raise OboaError(f"No sample of '{vector.name}' lies inside the extent. Widen it, or add samples.")
    if not len(sites):
        raise vector.off_image(grid)
    lost = (codes >= 0).sum() - len(np.unique(sites))
    place = "outside the extent" if grid.whole else "off the image"
    _note_left_out(vector, f"lie {place} or have no pixel of their own", lost)
    key = key_of(vector.key, grid.key)
    samples = Samples(vector.name, key, labels, rows, cols, codes[sites], sites, vector.attributes, field)
    if not vector.background:
        return samples
    if not (vector.is_complete or (vector.ground and vector.ground.is_exact)):
        _require_features_all_over(vector, geometries, grid, image)
    return _with_background(vector, samples, background, grid, workspace)


def _require_features_all_over(
    vector: VectorInput, geometries: np.ndarray, grid: Grid, image: Callable[[], Layer] | None
) -> None:
    """Things that were never drawn would be learnt as background, and so be missing from the map."""
    import shapely

    places = places_on(grid.footprint)
    beyond = out_of_reach(shapely.bounds(geometries), places)
    # A few features lie far apart and so reach far, even if all of them are in one half.
    outside = ~shapely.intersects_xy(shapely.box(*shapely.total_bounds(geometries)), *places.T)
    if image and (beyond.any() or outside.mean() > _PLAIN_SHARE):
        valid = ~np.isnan(image().at(*np.array(grid.to_pixels(*places.T), np.int64)))
        beyond, outside = beyond[valid], outside[valid]
    if beyond.sum() <= _DOUBTFUL_SHARE * len(beyond) and outside.sum() <= _PLAIN_SHARE * len(outside):
        return
    message = (
        f"'{vector.name}' leaves {(beyond | outside).mean():.0%} of the scene empty, and whatever lies there "
        f"is learnt as '{vector.background}'. Give polygons round the ground where it is complete, "
        "with `surveyed:` or --surveyed FILE; the whole scene is still mapped. If it really is complete "
        f"everywhere, write `surveyed: {EVERYWHERE}` or --surveyed {EVERYWHERE}."
    )
    if len(geometries) >= _FEWEST_IN_A_DISTRICT and beyond.mean() > _PLAIN_SHARE:
        raise OboaError(message)
    log.warning(message)


def _with_background(
    vector: VectorInput, samples: Samples, code: int, grid: Grid, workspace: Workspace
) -> Samples:
    """Add the surveyed ground outside all features, as further sites that have no attributes."""
    from oboa.inputs.burning import background_pixels

    surveyed = grid
    if vector.ground:
        surveyed = replace(grid, boundary=vector.ground.in_crs(grid.crs) & grid.footprint)
        if not surveyed.boundary.area:
            raise OboaError(f"The ground surveyed for '{vector.name}' lies off the scene. Check its CRS.")
    sites, rows, cols = background_pixels(vector.burnt(grid, workspace), surveyed, workspace)
    # A polygon that is smaller than a pixel is not burnt, but its pixel is a sample of its own class.
    free = ~np.isin(rows * grid.shape[1] + cols, samples.rows * grid.shape[1] + samples.cols)
    count = sites.max(initial=-1) + 1
    return replace(
        samples,
        rows=np.r_[samples.rows, rows[free]],
        cols=np.r_[samples.cols, cols[free]],
        codes=np.r_[samples.codes, np.full(free.sum(), code)],
        sites=np.r_[samples.sites, sites[free] + vector.count],
        attributes={
            name: np.r_[values, np.full(count, None, values.dtype)]
            for name, values in vector.attributes.items()
        },
    )


def _table(vector: VectorInput, labels: tuple[str, ...], codes: np.ndarray, field: str) -> SampleTable:
    numeric = [name for name, values in vector.attributes.items() if values.dtype != object and name != field]
    for name in set(vector.columns) - set(numeric):
        raise OboaError(
            f"The column '{name}' of {vector.source.title} must hold only numbers, to train on it."
        )
    columns = vector.columns or tuple(numeric)
    values = np.array([vector.attributes[name] for name in columns]).reshape(len(columns), len(codes)).T
    sites, nowhere = np.flatnonzero(codes >= 0), np.empty(0, np.int64)
    return SampleTable(
        *(vector.name, vector.key, labels, nowhere, nowhere, nowhere, nowhere, vector.attributes, field),
        columns=columns,
        values=values[sites],
        row_codes=codes[sites],
        row_sites=sites,
        by_order=bool(vector.columns),
    )


def _note_left_out(vector: VectorInput, cause: str, count: int) -> None:
    if count:
        log.info(f"{count:,} of the {vector.count:,} samples in '{vector.name}' {cause}: left out.")

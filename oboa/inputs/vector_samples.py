"""The samples that a vector input gives: labelled pixels, or the labelled rows of a table."""

from dataclasses import replace

import numpy as np

from oboa.errors import OboaError
from oboa.inputs.vectors import VectorInput
from oboa.runtime.keys import key_of
from oboa.runtime.progress import log
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import Samples, SampleTable, encode_labels
from oboa.scene.grid import Grid

# Features that were drawn all over a scene usually span at least this share of it.
_USUAL_REACH = 0.6


def vector_samples(vector: VectorInput, grid: Grid, workspace: Workspace) -> Samples:
    """The labelled pixels: the one under each point, and those whose centres lie in a polygon."""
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
    _warn_if_surveyed_in_part(vector, geometries, grid)
    return _with_background(vector, samples, background, grid, workspace)


def _warn_if_surveyed_in_part(vector: VectorInput, geometries: np.ndarray, grid: Grid) -> None:
    """Things that were never drawn would be learnt as background, and so be missing from the map."""
    import shapely

    reach = shapely.multipoints(shapely.get_coordinates(shapely.envelope(geometries))).convex_hull
    share = reach.intersection(grid.footprint).area / grid.footprint.area
    if share < _USUAL_REACH:
        log.warning(
            f"The features of '{vector.name}' span only {share:.0%} of the scene, and all other ground "
            f"counts as '{vector.background}'. If they are complete only in a part, learn with that part as "
            "the extent, and then map the whole with `oboa apply`."
        )


def _with_background(
    vector: VectorInput, samples: Samples, code: int, grid: Grid, workspace: Workspace
) -> Samples:
    """Add the ground outside all features, as further sites that have no attributes."""
    from oboa.inputs.burning import background_pixels

    sites, rows, cols = background_pixels(vector.burnt(grid, workspace), grid, workspace)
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

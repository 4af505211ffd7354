"""The jobs that score maps and segments against a reference, or compare two dates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from oboa.accuracy.jobs.arguments import Argument, Memory, Workers, for_files, job
from oboa.accuracy.jobs.drawing import Allocation, ClusterSize, Field, Seed
from oboa.errors import OboaError
from oboa.samples.choices import COUNTINGS, DESIGNS, STATED_DESIGNS, STUDY_SIZES

if TYPE_CHECKING:
    from oboa.accuracy.maps import ClassMap
    from oboa.accuracy.matching import Renaming
    from oboa.accuracy.results.assessment import Assessment
    from oboa.accuracy.results.change import Change
    from oboa.accuracy.results.comparison import Comparison
    from oboa.accuracy.results.quality import SegmentationQuality
    from oboa.accuracy.results.study import DesignStudy

Legend = Annotated[Any, for_files("Names for bare codes, on either side.", "CODE=NAME|FILE.csv", kind=dict)]
Extent = Annotated[
    Any,
    for_files(
        "Look only inside a file's polygons, such as test squares, or inside bounds.", "FILE|W,S,E,N[,CRS]"
    ),
]
Background = Annotated[
    str | None, Argument("The class of the ground where polygons have nothing.", metavar="CLASS")
]


@job()
def _open_all(
    maps: Any,
    reference: Any,
    *,
    field: Annotated[str | None, for_files("The reference's field with the class.", "F")] = None,
    label: Annotated[str | None, for_files("The class of every feature of the reference.", "CLASS")] = None,
    map_field: Annotated[
        str | None, for_files("The field with the class, in a map of polygons.", "F")
    ] = None,
    layer: Annotated[
        str | None, for_files("The reference's layer, in a file that has several.", "NAME")
    ] = None,
    crs: Annotated[Any, for_files("The reference's CRS, if it has none.", "EPSG:N")] = None,
    mapping: Annotated[
        Any, Argument("New names for the reference's labels; an empty one ignores a label.", dict)
    ] = None,
    map_mapping: Annotated[
        Any, Argument("New names for the map's classes, to score several as one.", dict)
    ] = None,
    legend: Legend = None,
    workers: Workers = None,
    memory: Memory = None,
) -> "tuple[list[ClassMap], ClassMap, Renaming]":
    from oboa.accuracy.map_sources import coded_like, open_beside, open_maps, require_labels
    from oboa.accuracy.matching import Renaming
    from oboa.runtime.workspace import Workspace

    opened = open_maps(maps, Workspace(workers, memory), map_field)
    truth = open_beside(reference, opened[0], "reference", field=field, label=label, layer=layer, crs=crs)
    if not (mapping or map_mapping or legend):
        truth = coded_like(truth, opened)
    require_labels(truth)
    return opened, truth, Renaming.of(mapping, map_mapping, legend)


@job(passes_on_to=_open_all)
def _score(
    maps: Any,
    reference: Any,
    result: Any,
    *,
    by: Annotated[
        str | None,
        Argument(
            "What is counted. By default, points singly and the rest by the ground they cover.", COUNTINGS
        ),
    ] = None,
    iou: Annotated[
        float | None,
        Argument(
            "The intersection over union at which objects match; by default 0.5.", float, above=0, most=1
        ),
    ] = None,
    extent: Extent = None,
    background: Background = None,
    design: Annotated[
        str | None, Argument("How the reference was drawn, if it does not say so itself.", STATED_DESIGNS)
    ] = None,
    training: Annotated[
        Any, for_files("Samples that trained the map, to leave out.", "FILE", many=True)
    ] = None,
    **options: Any,
) -> Any:
    """Score the maps by object, or else make the `result` from what they and the reference say."""
    from oboa.accuracy.evidence import gather
    from oboa.accuracy.map_sources import is_all_nodata, is_empty, nothing_found, open_beside, survey_within

    if iou is not None and by != "object":
        raise OboaError("iou applies only to scores by object. Set `by` to object, or leave it out.")
    opened, truth, renaming = _open_all(maps, reference, **options)
    if len(opened) == 1 and is_empty(opened[0]):
        opened = [nothing_found(opened[0], truth, extent)]
    given = [] if training is None else training if isinstance(training, list | tuple) else [training]
    trained = [open_beside(each, opened[0], "training samples") for each in given]
    trained += [samples for each in opened for samples in each.training]
    survey = survey_within(extent, opened[0])

    def scored(maps: list[Any]) -> Any:
        sources = maps, truth, renaming, survey
        if by == "object":
            from oboa.accuracy.results.detections import score_objects

            return score_objects(*sources, training=trained, background=background, iou=iou or 0.5)
        return result(gather(*sources, training=trained, background=background, by=by, design=design))

    try:
        return scored(opened)
    except OboaError:
        # Only a pass over a whole raster shows that it is empty, so that is tried only after a failure.
        filled = [nothing_found(each, truth, extent) if is_all_nodata(each) else each for each in opened]
        if filled == opened:
            raise
    return scored(filled)


@job(passes_on_to=_score)
def assess(map: Any, reference: Any, **options: Any) -> "Assessment":
    """Score a classified map against a reference, by the estimator that fits the reference's design.

    The reference is points, polygons, a raster or a CSV file, in any CRS. Scored by object, the map's
    objects are matched with its outlines, for precision, recall and F1.

    Examples
    --------
    >>> import numpy as np
    >>> result = assess(np.array([[1, 1, 2, 2]]), np.array([[1, 2, 2, 2]]))
    >>> result.overall, result.matrix.tolist()
    (0.75, [[1, 1], [0, 2]])
    """
    from oboa.accuracy.results.assessment import Assessment

    return _score([map], reference, Assessment, **options)


@job(passes_on_to=_score)
def compare_maps(maps: Any, reference: Any, **options: Any) -> "Comparison":
    """Score several maps on one reference, as `assess` does, and test each pair's difference."""
    from oboa.accuracy.results.comparison import Comparison

    return _score(maps, reference, Comparison, **options)


@job(passes_on_to=_open_all)
def design_study(
    map: Any,
    reference: Any,
    *,
    designs: Annotated[
        Sequence[str], Argument("The designs to try.", DESIGNS, many=True, flag="--design")
    ] = DESIGNS,
    sizes: Annotated[
        Sequence[int], Argument("The sample sizes to try.", int, least=1, many=True, flag="-n")
    ] = STUDY_SIZES,
    repeats: Annotated[int, Argument("Draws of each design at each size.", int, least=2)] = 30,
    seed: Seed = 0,
    allocation: Allocation = "minimum",
    cluster_size: ClusterSize = 3,
    **options: Any,
) -> "DesignStudy":
    """Try sampling designs against a full reference map.

    Samples are drawn again and again, to find each design's bias and spread around the true accuracy.
    """
    from oboa.accuracy.results.study import study_designs
    from oboa.samples.designs import Design

    (first,), truth, renaming = _open_all([map], reference, **options)
    plans = [Design(name, allocation, None, cluster_size) for name in designs]
    return study_designs(first, truth, plans, renaming, sizes=sizes, repeats=repeats, seed=seed)


@job()
def segmentation_quality(
    segments: Any, outlines: Any, *, extent: Extent = None, workers: Workers = None, memory: Memory = None
) -> "SegmentationQuality":
    """Measure how well segments fit reference outlines: over- and under-segmentation, area fit and F.

    In a raster, each connected area of one value is a segment or an outline.
    """
    from oboa.accuracy.map_sources import open_beside, open_maps, survey_within
    from oboa.accuracy.results.quality import score_segments
    from oboa.runtime.workspace import Workspace

    opened = open_maps(segments, Workspace(workers, memory), role="segmentation")
    return score_segments(
        opened, open_beside(outlines, opened[0], "outlines"), survey_within(extent, opened[0])
    )


@job()
def change(
    before: Any,
    after: Any,
    *,
    min_width: Annotated[
        float | None,
        Argument(
            "Changes no wider than this, in metres, are slivers; by default 1.5 pixels.", float, least=0
        ),
    ] = None,
    min_area: Annotated[
        float, Argument("Changes under so many square metres are slivers too.", float, least=0)
    ] = 0,
    tolerance: Annotated[
        float,
        Argument(
            "An object grew or shrank if its area moved by more than this share.", float, least=0, most=1
        ),
    ] = 0.1,
    extent: Extent = None,
    background: Background = None,
    mapping: Annotated[
        Any, Argument("New names for the classes of both maps; an empty one ignores a class.", dict)
    ] = None,
    field: Field = None,
    legend: Legend = None,
    workers: Workers = None,
    memory: Memory = None,
) -> "Change":
    """Compare the maps of two dates: what turned into what, where, and what became of each object.

    The maps need not nest, nor share a grid or a CRS.
    """
    from oboa.accuracy.changes import find_change
    from oboa.accuracy.map_sources import open_dates, survey_within
    from oboa.accuracy.matching import Renaming
    from oboa.runtime.workspace import Workspace

    maps = open_dates(before, after, Workspace(workers, memory), field)
    return find_change(
        maps,
        Renaming.of(mapping, mapping, legend),
        survey_within(extent, maps[0]),
        background=background,
        min_area=min_area,
        min_width=min_width,
        tolerance=tolerance,
    )

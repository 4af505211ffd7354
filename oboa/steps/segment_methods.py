"""The methods that `segment` chooses from, each with its options. Their algorithms are in `segmentation`."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

from oboa.errors import OboaError
from oboa.expressions.binding import bind_stack
from oboa.expressions.terms import Band, Term
from oboa.inputs.vectors import VectorInput
from oboa.objects.groups import connected_groups
from oboa.objects.parcels import column_names
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import Expression, expression_text
from oboa.ruleset.options import Choice, Integer, ListOf, Number, Option, classes_option
from oboa.ruleset.step import misfit
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene
from oboa.segmentation.cutting import squares
from oboa.segmentation.cutting import thresholds as cuts
from oboa.segmentation.cutting.imported import imported
from oboa.segmentation.job import Job, Made
from oboa.segmentation.method_run import Method
from oboa.segmentation.multiresolution import merge_best_fits, scale_and_shape
from oboa.segmentation.scaling import USUAL_SHAPE

CutLayer = Annotated[Layer, Expression("The layer to cut.", "pixel")]
MeanPixels = Annotated[float | None, Number("In place of scale: the objects' mean size, in pixels.", least=1)]
MeanArea = Annotated[float | None, Number("In place of scale: their mean area, in square metres.", above=0)]
_SMOOTHING = "The width of the Gaussian blur that comes first, in pixels."


class Coded(NamedTuple):
    """A term whose values are codes. A method receives its `area_codes`, or its vector input."""

    term: Term

    def vector(self, scene: Scene) -> VectorInput | None:
        source = scene.inputs.get(self.term.input) if isinstance(self.term, Band) else None
        return source if isinstance(source, VectorInput) else None


@dataclass(frozen=True)
class CodedOption(Option):
    def parse(self, value: Any, draft: Draft) -> Coded:
        if isinstance(bind_stack(draft.ruleset, expression_text(value), "pixel"), dict):
            raise OboaError(
                f"'{value}' has several bands. Name the one that holds the labels or, if it is one band "
                "with a palette, give the input 'categorical: true'."
            )
        return Coded(Expression("", "pixel").parse(value, draft))

    def declare(self, value: Coded, draft: Draft) -> None:
        if vector := value.vector(draft.scene):
            names = column_names(vector, draft.ruleset).values()
            draft.ruleset = draft.ruleset.with_levels([], [*names, "source_id"])


class Painted(NamedTuple):
    """A feature of the finest level. A method receives a layer in which each pixel has its object's value."""

    term: Term


@dataclass(frozen=True)
class PaintedOption(Option):
    def parse(self, value: Any, draft: Draft) -> Painted:
        return Painted(draft.bind(expression_text(value), "object"))


def _check_one_size(options: dict[str, Any]) -> None:
    given = [name for name in ("scale", "mean_pixels", "mean_area") if options[name]]
    if not given:
        raise misfit("segment needs 'scale', or 'mean_pixels' or 'mean_area' to find it by.")
    if given[1:]:
        raise misfit(f"give '{given[0]}' or '{given[1]}', not both.", given[1])


def multiresolution(
    job: Job,
    *,
    scale: Annotated[
        float | None, Number("How mixed an object may become; larger gives larger objects.", above=0)
    ] = None,
    mean_pixels: MeanPixels = None,
    mean_area: MeanArea = None,
    shape: Annotated[
        float | None,
        Number(
            "The weight of form against colour. By default 0.1, or less for small values.", least=0, most=1
        ),
    ] = None,
    compactness: Annotated[float, Number("Within form, compact against smooth.", least=0, most=1)] = 0.5,
) -> Made:
    """Merge neighbours that are each other's best fit, while that adds less heterogeneity than scale²."""
    assert scale and shape is not None
    return merge_best_fits(job, scale, shape, compactness)


def _find_multiresolution(job: Job, mean_pixels: float, options: dict[str, Any]) -> dict[str, float]:
    shape = USUAL_SHAPE if options["shape"] is None else options["shape"]
    scale, shape = scale_and_shape(job, mean_pixels, shape, options["compactness"])
    return {"scale": scale, "shape": shape}


def spectral_difference(
    job: Job,
    *,
    difference: Annotated[float, Number("The most that neighbours' means may differ by, to join.", least=0)],
) -> Made:
    """Join neighbours whose means are alike: by the weighted mean of their differences in the layers."""
    from oboa.segmentation import differences

    return differences.spectral_difference(job, difference)


def chessboard(
    job: Job, *, size: Annotated[int, Integer("The side of a square, in pixels.", least=1, most=10**9)]
) -> Made:
    """Cut equal squares, counted from the scene's first pixel."""
    return squares.chessboard(job, size)


def quadtree(
    job: Job,
    *,
    difference: Annotated[float, Number("The most that a layer may vary within a square.", least=0)],
) -> Made:
    """Quarter squares of 512 pixels until each is even in all layers."""
    return squares.quadtree(job, difference)


def _check_thresholds(options: dict[str, Any]) -> None:
    thresholds, classes = options["thresholds"], options["classes"]
    if any(lower >= upper for lower, upper in pairwise(thresholds)):
        raise misfit("the thresholds must ascend. List them from the lowest to the highest.", "thresholds")
    if classes and len(classes) != len(thresholds) + 1:
        raise misfit(
            f"the thresholds make {len(thresholds) + 1} intervals, but 'classes' lists {len(classes)}. "
            "Name one for each, from the lowest up, with 'unclassified' for none.",
            "classes",
        )


def multi_threshold(
    job: Job,
    *,
    layer: CutLayer,
    thresholds: Annotated[
        tuple[float, ...], ListOf("Ascending values; each belongs to the interval above it.", Number(""))
    ],
    classes: Annotated[tuple[str, ...], classes_option("A class for each interval, the lowest first.")] = (),
) -> Made:
    """Cut wherever a layer passes one of the thresholds."""
    return cuts.multi_threshold(job, layer, thresholds)


def _check_sides(options: dict[str, Any]) -> None:
    if len(options["classes"]) not in (0, 2):
        raise misfit("name two classes: that of the dark pieces, then that of the bright ones.", "classes")


def contrast_split(
    job: Job,
    *,
    layer: CutLayer,
    min_share: Annotated[
        float, Number("The least share of an object that either side must take.", least=0.001, most=0.5)
    ] = 0.1,
    min_contrast: Annotated[float, Number("The least mean step across the cut.", least=0)] = 0,
    classes: Annotated[tuple[str, ...], classes_option("The classes of dark and of bright pieces.")] = (),
) -> Made:
    """Cut each object, or else the whole scene, at the threshold that gives the sharpest edges."""
    return cuts.contrast_split(job, layer, min_share, min_contrast)


def slic(
    job: Job,
    *,
    size: Annotated[int, Integer("The usual side of an object, in pixels.", least=2, most=128)],
    compactness: Annotated[
        float, Number("Larger gives squarer objects; smaller ones follow colour.", least=0.001, most=1000)
    ] = 0.5,
) -> Made:
    """Cluster pixels by colour and place into objects of much the same size (scikit-image's SLIC)."""
    from oboa.segmentation.cutting import superpixels

    return superpixels.slic(job, size, compactness)


def felzenszwalb(
    job: Job,
    *,
    scale: Annotated[float | None, Number("The paper's k; larger gives larger objects.", above=0)] = None,
    mean_pixels: MeanPixels = None,
    mean_area: MeanArea = None,
    sigma: Annotated[float, Number(_SMOOTHING, least=0, most=16)] = 0.8,
    min_size: Annotated[int, Integer("The smallest segment, in pixels.", least=1, most=10_000)] = 20,
) -> Made:
    """Join pixels along the weakest edges first (Felzenszwalb and Huttenlocher)."""
    from oboa.segmentation.cutting import superpixels

    assert scale
    return superpixels.felzenszwalb(job, scale, sigma, min_size)


def _find_felzenszwalb(job: Job, mean_pixels: float, options: dict[str, Any]) -> dict[str, float]:
    from oboa.segmentation.cutting import superpixels

    return {"scale": superpixels.felzenszwalb_scale(job, mean_pixels, options["sigma"], options["min_size"])}


def watershed(
    job: Job,
    *,
    sigma: Annotated[float, Number(_SMOOTHING, least=0.3, most=16)] = 1,
    depth: Annotated[
        float, Number("The least depth of a basin, in the layers' units per pixel.", least=0)
    ] = 0,
) -> Made:
    """Flood the layers' gradient from its minima, so that objects end at edges."""
    from oboa.segmentation.cutting import superpixels

    return superpixels.watershed(job, sigma, depth)


def peaks(
    job: Job,
    *,
    layer: Annotated[Layer, Expression("What is highest in the middle of an object.", "pixel")],
    sigma: Annotated[float, Number(_SMOOTHING, least=0.1, most=32)] = 1,
    depth: Annotated[float, Number("How far a peak must rise above the pass to a higher one.", least=0)] = 0,
) -> Made:
    """Make an object around each local maximum of a layer, down to the valleys: tree crowns, for one."""
    from oboa.segmentation.cutting import superpixels

    return superpixels.peaks(job, layer, sigma, depth)


def import_objects(
    job: Job,
    *,
    source: Annotated[Layer | VectorInput, CodedOption("An input of polygons or of labels.")],
    parts: Annotated[
        str | None,
        Choice(
            "Whether separate parts make one object. By default, polygons' do and labels' do not.",
            ("together", "apart"),
        ),
    ] = None,
) -> Made:
    """Make an object of each polygon or label. It keeps its id as `source_id`, and its fields."""
    return imported(job, source, whole=parts == "together" if parts else isinstance(source, VectorInput))


def necks(
    job: Job,
    *,
    width_share: Annotated[
        float,
        Number("A neck is cut if it is narrower than this share of the narrower part.", above=0, most=1),
    ] = 0.75,
) -> Made:
    """Split objects where they are narrow: roofs, crowns or fields that touch."""
    from oboa.segmentation.cutting.necks import necks as split_at_necks

    return split_at_necks(job, width_share)


def dips(
    job: Job,
    *,
    feature: Annotated[Layer, PaintedOption("A feature of the finest level, such as a model's score.")],
    sigma: Annotated[float, Number(_SMOOTHING, least=0.1, most=32)] = 3,
    depth: Annotated[float, Number("How far it must dip below the lower of two parts.", least=0)] = 0.1,
) -> Made:
    """Split objects where a feature of the small objects in them dips, as a score does between two roofs."""
    return peaks(job, layer=feature, sigma=sigma, depth=depth)


def same_class(job: Job) -> Made:
    """Join touching objects of one class. The new objects have that class."""
    assert job.seeds
    first, second = (ends[job.permitted] for ends in job.seeds.edges[:2])
    return Made(job.seeds.grouped(connected_groups(job.seeds.count, first, second)))


METHODS: Mapping[str, Method] = {
    "multiresolution": Method(multiresolution, ("pixels", "objects"), _check_one_size, _find_multiresolution),
    "spectral_difference": Method(spectral_difference, ("objects",)),
    "chessboard": Method(chessboard),
    "quadtree": Method(quadtree),
    "multi_threshold": Method(multi_threshold, check=_check_thresholds),
    "contrast_split": Method(contrast_split, check=_check_sides),
    "slic": Method(slic),
    "felzenszwalb": Method(felzenszwalb, check=_check_one_size, find_scale=_find_felzenszwalb),
    "watershed": Method(watershed),
    "peaks": Method(peaks),
    "necks": Method(necks, splits=True),
    "dips": Method(dips, splits=True),
    "same_class": Method(same_class, ("objects",), by_class=True),
    "import": Method(import_objects),
}

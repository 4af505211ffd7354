"""Running one method: the layers and the scale that it gets, its cached result, and what to tell the user."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from oboa.errors import OboaError, counted, listing
from oboa.objects.partition import Partition, kept_partition
from oboa.runtime.keys import key_of
from oboa.runtime.progress import log
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene
from oboa.segmentation import scaling
from oboa.segmentation.job import Job, Made

Options = dict[str, Any]


class Method(NamedTuple):
    """A way of making objects.

    Attributes
    ----------
    function : takes a `Job`, and its keyword arguments declare the method's options as a step's do. It
        changes nothing, so its result can be cached.
    starts : what it can start from: "pixels", "objects" or both.
    check : takes the parsed options, and raises if they do not fit together.
    find_scale : for a method with a `scale`. It takes a job, a mean size in pixels and the options, and gives
        the options that lead to that size.
    by_class : whether it joins only objects of one class, which the new objects then have.
    splits : whether it splits existing objects, cutting through any finer levels.
    """

    function: Callable[..., Made]
    starts: tuple[str, ...] = ("pixels",)
    check: Callable[[Options], None] | None = None
    find_scale: Callable[[Job, float, Options], dict[str, float]] | None = None
    by_class: bool = False
    splits: bool = False


@dataclass(frozen=True)
class MethodRun:
    """A method with its options and its weighted layers, for the level of a name."""

    level: str
    method: Method
    options: Options
    weighted: list[tuple[Layer, float]]

    def on(
        self, scene: Scene, zones: Partition | None, seeds: Partition | None, permitted: np.ndarray | None
    ) -> Made:
        """What the method makes of these zones or seeds, now or in an earlier run."""
        job = self._job(scene, zones, seeds, permitted)
        options = self._with_scale(job) if self.method.find_scale else self.options
        job = replace(job, key=key_of(job, sorted(options.items())))
        made = Made(*kept_partition(job.key, scene.workspace, partial(self.method.function, job, **options)))
        if made.partition.count and (warning := made.warning or self._doubt(job, made)):
            log.warning(warning)
        return made

    def nothing_to_segment(self) -> OboaError:
        own = [each for each in self.options.values() if isinstance(each, Layer)]
        names = dict.fromkeys(layer.name for layer in (*(layer for layer, _ in self.weighted), *own))
        return OboaError(
            f"There is nothing to segment: no pixel has a value in {listing(names)}. "
            "Check the inputs' nodata and extent."
        )

    def _job(
        self, scene: Scene, zones: Partition | None, seeds: Partition | None, permitted: np.ndarray | None
    ) -> Job:
        layers = [scaling.as_stored(layer) if self.method.find_scale else layer for layer, _ in self.weighted]
        weights, spreads = [weight for _, weight in self.weighted], scaling.spreads(scene, layers)
        spread, empty = scaling.mean_spread(spreads, weights), np.isnan(spreads)
        if empty.any() and not empty.all():
            names = listing(dict.fromkeys(layer.name for layer in compress(layers, empty)))
            log.warning(f"'{self.level}' is made without {names}, in which no pixel has a value.")
            layers, weights = list(compress(layers, ~empty)), list(compress(weights, ~empty))
        key = key_of(self.method.function.__name__, layers, weights, scene.grid, zones, seeds, permitted)
        return Job(scene, layers, weights, spread, key, zones, seeds, permitted)

    def _with_scale(self, job: Job) -> Options:
        """The options with a scale and a shape in place of what the user left to be found.

        Those are fits to the scene, so that the same process on another scene can keep them.
        """
        options, fits = self.options | {"mean_pixels": None, "mean_area": None}, job.scene.fits
        if wanted := self._mean_pixels(job):
            assert self.method.find_scale
            find = partial(self.method.find_scale, job, wanted, options)
            found = fits.fit(f"scale of {self.level}", (job, sorted(self.options.items())), find)
            log.info(f"'{self.level}' is segmented at {_in_words(found, options.get('shape'))}.")
            return options | found
        if "shape" in options and options["shape"] is None:
            options["shape"] = fits.fit(
                f"shape of {self.level}", job, partial(scaling.fitting_shape, job.spread)
            )
        scale, tagged = options["scale"], any(layer.untagged for layer in job.layers)
        if tagged and scale and scaling.is_too_small(scale, job.spread):
            log.warning(
                f"Scale {scale:g} will leave most pixels of '{self.level}' apart. A scale counts in the "
                f"numbers stored in the file, which vary by {job.spread:,.0f}, and not in reflectance. "
                "Give mean_pixels in place of scale and shape."
            )
        return options

    def _mean_pixels(self, job: Job) -> float | None:
        if not self.options["mean_area"]:
            return self.options["mean_pixels"]
        return max(self.options["mean_area"] / job.scene.grid.central_pixel_area, 1)

    def _doubt(self, job: Job, made: Made) -> str:
        """A warning if the objects are not what the options seem to be meant for."""
        objects = made.partition.count
        count = counted(objects, "object")
        if (scale := self.options.get("scale")) and scaling.is_too_large(scale, job.spread):
            # The guess holds for multiresolution, which is the method that has a shape.
            guess = f"try scale {scaling.fitting_scale(job.spread):g}, or " * ("shape" in self.options)
            return (
                f"Scale {scale:g} gave {count}: it is far too large for values that vary by only "
                f"{job.spread:.2g}. Values are never rescaled; {guess}give mean_pixels in its place."
            )
        if self.method.find_scale and (wanted := self._mean_pixels(job)):
            # Pieces under the method's own minimum are about to be absorbed.
            pixels = made.partition.extent.pixels
            size = pixels.sum() / max(int((pixels >= made.min_pixels).sum()), 1)
            if not wanted / 2 <= size <= wanted * 2:
                cause = "Parents, borders, nodata, flat areas or the objects below limit their size."
                if job.scene.fits.kept:
                    cause = "The scale of the first scene is kept, and this one has other contrasts."
                return (
                    f"'{self.level}' has objects of {size:,.0f} pixels on average, where {wanted:,.0f} were "
                    f"asked for. {cause}"
                )
        if objects == 1 and "difference" in self.options and any(layer.untagged for layer in job.layers):
            return (
                f"'{self.level}' is a single object. Its bands have scale tags, so give 'difference' in the "
                "tagged values (such as reflectance from 0 to 1), not in the numbers stored in the file."
            )
        return ""


def _in_words(found: dict[str, float], given_shape: float | None) -> str:
    """Beside a mean size, `shape` counts as on 8-bit imagery, so the one that is used differs from it."""
    words = " and ".join(f"{name} {value:.4g}" for name, value in found.items())
    if given_shape is None or f"{given_shape:.4g}" == f"{found['shape']:.4g}":
        return words
    return f"{words}, which is your shape of {given_shape:g} adjusted to how much the layers' values vary"

"""The report on how much of a scene is unlike anything that the models applied to it were trained on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oboa.classification.models.familiarity import Unlikeness
from oboa.classification.models.model import Model
from oboa.classification.models.training import input_owners
from oboa.errors import listing
from oboa.export.charts import new_figure
from oboa.export.result import Result, Table, by_column, percent, plain
from oboa.scene.fits import Fits
from oboa.scene.layer import Layer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNLIKE_GROUND = "unlike ground"
UNLIKE_RASTER = "unlike.tif"
# Even on its own scene, a feature lies outside the range of a few samples on some of the ground.
_WORTH_NAMING = 0.25


class UnlikeShare(NamedTuple):
    """How much of the scene is unlike the samples of one model.

    Attributes
    ----------
    distances : from each pixel to the closest sample, in units of the samples' reach.
    share : of the classified ground, where that is above 1.
    outside : by feature, the share of the pixels or objects where it is lower or higher than in any sample.
    """

    distances: Layer
    share: float
    outside: Mapping[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class UnlikeGround(Result):
    """`shares` has, for each model, the share of the ground that it classified without any sample like it."""

    plotted_in_report = False
    notes = (
        f"{UNLIKE_RASTER} is above 1 on that ground. Check the map there, or add samples and train anew.",
    )

    by_model: dict[str, UnlikeShare] = field(default_factory=dict)

    @property
    def shares(self) -> dict[str, float]:
        return {name: each.share for name, each in self.by_model.items()}

    def tables(self) -> list[Table]:
        rows = [
            [_shortened(name), percent(each.share), _strangest(each)] for name, each in self.by_model.items()
        ]
        header = ["Model", "% of area", "Most often outside the samples' range"]
        return [Table("Ground that is unlike anything trained on", header, rows)]

    def to_json(self) -> dict[str, Any]:
        outside = {name: each.outside for name, each in self.by_model.items()}
        return plain({"shares": self.shares, "outside_range": outside})

    def columns(self) -> Mapping[str, Any]:
        return by_column({"model": name, "share_unlike": share} for name, share in self.shares.items())

    def plot(self) -> Figure:
        figure = new_figure(8, 1.2 + 0.4 * len(self.by_model))
        axes, places = figure.subplots(), range(len(self.by_model))
        axes.barh(places, [100 * share for share in self.shares.values()])
        axes.set_yticks(places, [*map(_shortened, self.by_model)], parse_math=False)
        axes.set(xlim=(0, 100), xlabel="Unlike anything trained on, % of area")
        return figure


def seeks_unlike_ground(fits: Fits, model: Model) -> bool:
    """Whether the model comes from another scene, and its process is now being run on this one."""
    return bool(fits.kept and fits.kept.steps and model.familiarity)


def add_unlike_ground(fits: Fits, model: Model, found: Unlikeness, sizes: np.ndarray, layer: Layer) -> None:
    """Add to the report. `sizes` are those of the compared rows, and `layer` shows their distances."""
    name = next((name for name, each in fits.of_kind(Model).items() if each is model), model.samples)
    classified = ~np.isnan(found.distances)
    share = sizes[found.distances > 1].sum() / max(sizes[classified].sum(), 1)
    outside = {
        model.features[owner]: count / max(int(classified.sum()), 1)
        for owner, count in zip(input_owners(model.angular), found.outside.tolist(), strict=True)
        if not model.angular[owner]
    }
    report = fits.results.setdefault(UNLIKE_GROUND, UnlikeGround())
    report.by_model[name] = UnlikeShare(replace(layer, name=name), float(share), outside)


def _shortened(name: str) -> str:
    """The name of a classifier's model is its whole call, with every band of a stack."""
    return name if len(name) <= 60 else f"{name[:40]}…{name[-19:]}"


def _strangest(unlike: UnlikeShare) -> str:
    ranked = sorted(unlike.outside.items(), key=lambda item: -item[1])[:3]
    return listing(f"{feature} on {share:.0%}" for feature, share in ranked if share >= _WORTH_NAMING)

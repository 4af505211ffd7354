"""What a likelihood classifier learnt, and how much of the scene it gives each class."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from oboa.classification.models.gaussian.gaussians import Gaussians
from oboa.classification.models.gaussian.likelihood import Likelihood
from oboa.classification.models.model import Model
from oboa.classification.strata import stratum_name
from oboa.export.charts import new_figure
from oboa.export.result import Result, Table, by_column, digits_for, number, percent, plain
from oboa.scene.layer import Layer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_EVERYWHERE = "all"


@dataclass(frozen=True, eq=False, repr=False)
class Signatures(Result):
    """A fitted likelihood or fuzzy classifier, with its area table.

    Attributes
    ----------
    layers : the model's columns: its features, then the maps of strata and of priors.
    hard_area : per class, the square metres of the pixels that it wins.
    fuzzy_area : per class, the square metres of all pixels, each weighted by its membership.
    """

    name: str
    model: Model
    learner: Likelihood
    layers: Sequence[Layer]
    hard_area: np.ndarray
    fuzzy_area: np.ndarray
    colors: Sequence[str]

    @property
    def features(self) -> list[str]:
        named = zip(self.model.features, self.model.angular, strict=True)
        return [
            part for name, angle in named for part in ([f"sin({name})", f"cos({name})"] if angle else [name])
        ]

    @property
    def strata(self) -> dict[str, Gaussians]:
        """The signatures over all samples, then those of each stratum."""
        *parts, whole = self.learner.signatures
        names = [self._zone(self.layers[len(self.model.features)], code) for code in self.learner.strata]
        return {_EVERYWHERE: whole, **dict(zip(names, parts, strict=True))}

    @property
    def priors(self) -> dict[str, np.ndarray]:
        if self.learner.priors is None:
            return {}
        names = [self._zone(self.layers[-1], code) for code in self.learner.priors.strata]
        return dict(
            zip([*names, "elsewhere" if names else _EVERYWHERE], self.learner.priors.table, strict=True)
        )

    def tables(self) -> list[Table]:
        matrices = {("Partition matrix", "site"): self.learner.partition, ("Priors", "where"): self.priors}
        tables = [
            Table(
                f"{title} of {self.name}",
                [corner, *self.model.labels],
                [[name, *map(number, row)] for name, row in rows.items()],
            )
            for (title, corner), rows in matrices.items()
            if rows
        ]
        return [*tables, *(self._signature_table(*each) for each in self.strata.items()), self._area_table()]

    def columns(self) -> Mapping[str, Any]:
        """A row per class and stratum. Areas and grades are those of the whole scene."""
        records = []
        for stratum, fit in self.strata.items():
            for code, label in enumerate(self.model.labels):
                record = {"class": label, "stratum": stratum, "samples": fit.weights[code]}
                for kind, values in (("mean", fit.means[code]), ("std", _deviations(fit)[code])):
                    known = values if fit.weights[code] else values * np.nan
                    record |= {
                        f"{kind}_{name}": value for name, value in zip(self.features, known, strict=True)
                    }
                overall = {name: column[code] for name, column in self._areas().items()}
                overall |= {
                    f"grade_{site}": row[code] for site, row in (self.learner.partition or {}).items()
                }
                records.append(
                    record | (overall if stratum == _EVERYWHERE else dict.fromkeys(overall, np.nan))
                )
        return by_column(records)

    def to_json(self) -> dict[str, Any]:
        signatures = {
            stratum: {"samples": fit.weights, "means": fit.means, "covariances": fit.covariances}
            for stratum, fit in self.strata.items()
        }
        found = {"partition": self.learner.partition, "priors": self.priors or None, "signatures": signatures}
        return plain({"classes": self.model.labels, "features": self.features, **found, **self._areas()})

    def plot(self) -> Figure:
        """Each class's mean and standard deviation across the features, and beside them its area."""
        figure = new_figure(11, max(4.5, 0.3 * len(self.colors)))
        curves, areas = figure.subplots(1, 2, width_ratios=[2, 1])
        self._draw_curves(curves)
        places = np.arange(len(self.colors))
        areas.barh(places, self.hard_area / 1e4, color=self.colors)
        areas.plot(self.fuzzy_area / 1e4, places, "k|", markersize=12, label="weighted by membership")
        areas.set_yticks(places, self.model.labels, parse_math=False)
        areas.invert_yaxis()
        areas.set_xlabel("Area, ha")
        areas.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1))
        figure.suptitle(f"Signatures of {self.name}", parse_math=False, wrap=True)
        return figure

    def _draw_curves(self, axes: Axes) -> None:
        fit, places = self.learner.signatures[-1], np.arange(len(self.features))
        for code in np.flatnonzero(fit.weights).tolist():
            mean, spread, color = fit.means[code], _deviations(fit)[code], self.colors[code]
            axes.fill_between(places, mean - spread, mean + spread, color=color, alpha=0.15, linewidth=0)
            axes.plot(places, mean, "o-", color=color, markersize=4)
        step = -(-len(places) // 30)
        axes.set_xticks(places[::step], self.features[::step], parse_math=False, rotation=30, ha="right")
        axes.set_ylabel("Mean ± one standard deviation")
        axes.grid(axis="y", alpha=0.3)

    def _areas(self) -> dict[str, np.ndarray]:
        areas = {"": self.hard_area, "fuzzy_": self.fuzzy_area}
        return {
            prefix + unit: area / whole
            for prefix, area in areas.items()
            for unit, whole in (("hectares", 1e4), ("share", area.sum()))
        }

    def _area_table(self) -> Table:
        digits = digits_for(self.hard_area.sum() / 1e4)
        rows = [
            [label, number(hard, digits), percent(share), number(fuzzy, digits), percent(fuzzy_share)]
            for label, hard, share, fuzzy, fuzzy_share in zip(
                self.model.labels, *self._areas().values(), strict=True
            )
        ]
        return Table(f"Areas of {self.name}", ["class", "ha", "%", "ha by membership", "%"], rows)

    def _signature_table(self, stratum: str, fit: Gaussians) -> Table:
        digits = [max(0, digits_for(size) - 1) for size in np.abs(fit.means).max(axis=0)]
        rows = [
            [label, number(weight, int(weight % 1 > 0)), *map(number, means, digits, deviations)]
            for label, weight, means, deviations in zip(
                self.model.labels, fit.weights, fit.means, _deviations(fit), strict=True
            )
            if weight
        ]
        where = "" if stratum == _EVERYWHERE else f" where {stratum}"
        title = f"Signatures of {self.name}{where}: mean ± standard deviation"
        return Table(title, ["class", "samples", *self.features], rows)

    @staticmethod
    def _zone(layer: Layer, code: float) -> str:
        return f"{layer.name} is {stratum_name(layer, code)}"


def _deviations(fit: Gaussians) -> np.ndarray:
    return np.sqrt(np.diagonal(fit.covariances, axis1=1, axis2=2))

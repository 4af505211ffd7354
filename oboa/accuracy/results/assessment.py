"""The accuracy of one map: its error matrix, the figures, and class areas with their intervals."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oboa.accuracy.estimates import Figures, cross, estimate
from oboa.accuracy.evidence import Evidence
from oboa.export.charts import draw_dots, draw_matrix, literal, new_figure
from oboa.export.result import Result, Table, digits_for, number, percent, plain
from oboa.samples.recorded_design import unsampled_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The estimator for each way in which a reference can have been made.
ESTIMATORS = {
    "random": "simple random sample",
    "stratified": "stratified random sample, weighted by the strata's areas",
    "systematic": "systematic sample, with the intervals of a random one",
    "unaligned": "unaligned systematic sample, with the intervals of a random one",
    "cluster": "cluster sample",
    "unknown": "design unknown, taken as a simple random sample",
    "polygons": "each polygon taken as one cluster of a sample",
    "census": "everything compared, so no sampling error",
}
REASONS = {
    "training": "also used for training",
    "outside": "outside the map",
    "unlabelled": "without a label",
    "ignored": "ignored by the mapping",
}


class Assessment(Result):
    """How well a map agrees with a reference.

    Attributes
    ----------
    classes : the names, in the order of every list and of the matrix.
    matrix : rows are the map and columns the reference, counted in `unit`.
    figures : by the estimator that fits the design. Each is also an attribute of the assessment:
        `overall`, `kappa`, `users`, `producers`, `in_class` and the others of `Figures`.
    area_adjusted : the figures with each map class weighted by its area, if areas are known.
    area, area_ci95, mapped_area : per class, in `area_unit`.
    left_out : how much of the reference was not scored, by reason.
    sides, index : the maps and the reference that were laid over each other, and this map's place there.
    """

    def __init__(self, evidence: Evidence, index: int = 0) -> None:
        self.name, self.classes = evidence.names[index], list(evidence.classes)
        self.unit, self.area_unit, self.design = evidence.unit, evidence.area_unit, evidence.design
        self.left_out = {reason: int(evidence.left_out.get(reason, 0)) for reason in REASONS}
        self.left_out_unit = evidence.left_out_unit
        self.sides, self.index = evidence.sides, index
        self.samples = evidence.units.draws
        self.notes: list[str] = list(evidence.notes)

        mapped, reference, units = evidence.mapped[index], evidence.reference, evidence.units
        size, sampled = len(self.classes), self.design != "census"
        matrix = cross(mapped, reference, evidence.amounts, size)
        self.matrix = matrix.astype(np.int64) if evidence.amounts.dtype.kind in "iu" else matrix
        self.figures = estimate(mapped, reference, units, size, sampled=sampled)
        self.area_adjusted: Figures | None = None
        self.mapped_area = self.area = self.area_ci95 = np.full(size, np.nan)
        if evidence.mapped_area is not None:
            self.mapped_area, self.area_adjusted = evidence.mapped_area[index], self.figures
            if not evidence.weighted:
                units = units.scaled_to(mapped, self.mapped_area)
                self.area_adjusted = estimate(mapped, reference, units, size, sampled=sampled)
                self.notes += unsampled_note(self.classes, self.mapped_area, mapped)
                if self.design in ("unknown", "polygons"):
                    self.notes.append("Areas and intervals hold only if the reference was placed at random.")
            if not np.isclose(units.totals.sum(), self.mapped_area.sum()):
                # The reference speaks for a part of the map, so the mapped areas are those of that part too.
                self.mapped_area = np.bincount(mapped, units.totals, size)
            self.area = self.area_adjusted.share * units.totals.sum()
            self.area_ci95 = self.area_adjusted.share_ci95 * units.totals.sum()
        if self.design in ("unknown", "polygons") and len(np.unique(reference)) == 1:
            self._drop_commission()

    def __getattr__(self, name: str) -> Any:
        if name not in Figures.__dataclass_fields__:
            raise AttributeError(f"An assessment has no attribute {name!r}")
        return getattr(self.figures, name)

    def to_json(self) -> dict[str, Any]:
        return plain(
            {
                "map": self.name,
                "classes": self.classes,
                "matrix": self.matrix,
                "unit": self.unit,
                "design": self.design,
                "samples": self.samples,
                **vars(self.figures),
                "area_adjusted": self.area_adjusted and vars(self.area_adjusted),
                **self._areas(),
                "area_unit": self.area_unit,
                "left_out": self.left_out,
                "left_out_unit": self.left_out_unit,
                "notes": self.notes,
            }
        )

    def columns(self) -> dict[str, Any]:
        """A row per map class: its row of the matrix, its figures, then those of the whole map."""
        columns: dict[str, Any] = {"map class": self.classes}
        columns |= {f"reference {name}": self.matrix[:, index] for index, name in enumerate(self.classes)}
        figures = {name: value for name, value in vars(self.figures).items() if np.ndim(value) < 2}
        values = {name: figures[name] for name in sorted(figures, key=lambda name: -np.ndim(figures[name]))}
        if self.area_adjusted:
            values |= {f"{name}_{self.area_unit}": value for name, value in self._areas().items()}
            for name in ("overall", "overall_ci95", "producers", "producers_ci95"):
                values[f"area_adjusted_{name}"] = getattr(self.area_adjusted, name)
        return columns | {name: np.broadcast_to(value, len(self.classes)) for name, value in values.items()}

    def tables(self) -> list[Table]:
        tables = [self._summary_table(), self._matrix_table(), self._class_table()]
        return [*tables, self._area_table(self.area_adjusted)] if self.area_adjusted else tables

    def plot(self) -> Figure:
        """The error matrix, and beside it each class's accuracy and area."""
        side = min(2.2 + 0.5 * len(self.classes), 12)
        widths = [side, 3.2, 3.2] if self.area_adjusted else [side, 3.2]
        figure = new_figure(sum(widths) + 1.5, side + 0.8)
        matrix, accuracy, *areas = figure.subplots(1, len(widths), sharey=True, width_ratios=widths)
        draw_matrix(matrix, self.matrix, self.classes, self.amount)
        matrix.set(xlabel="Reference", ylabel="Map")
        matrix.set_title(f"{self.unit}, shaded by share of the row", size=10)
        series = {
            "User's": (100 * self.users, 100 * self.users_ci95),
            "Producer's": (100 * self.producers, 100 * self.producers_ci95),
        }
        draw_dots(accuracy, series, "Accuracy, %", right=103)
        for axes in areas:
            series = {"Mapped": (self.mapped_area, np.nan), "Estimated": (self.area, self.area_ci95)}
            draw_dots(axes, series, f"Area, {self.area_unit}", first_color=2)
        overall = percent(self.overall, self.overall_ci95)
        figure.suptitle(f"{literal(self.name)}: overall accuracy {overall} %, kappa {number(self.kappa)}")
        return figure

    def amount(self, value: float) -> str:
        """A cell of the matrix, as text."""
        return number(value, 0 if self.matrix.dtype.kind == "i" else digits_for(self.matrix.sum()))

    def basis(self) -> str:
        """One line on what was counted and how it was weighed."""
        return f"{self.amount(self.matrix.sum())} {self.unit}; {ESTIMATORS[self.design]}"

    def left_out_rows(self) -> list[list[str]]:
        is_partial = self.sides and self.sides.sources[self.index].is_partial
        reasons = REASONS | {"outside": "outside the chosen objects"} if is_partial else REASONS
        return [
            [f"Left out: {self.left_out_unit} {reasons[reason]}", f"{count:,}"]
            for reason, count in self.left_out.items()
            if count
        ]

    def _areas(self) -> dict[str, np.ndarray]:
        return {"mapped_area": self.mapped_area, "area": self.area, "area_ci95": self.area_ci95}

    def _drop_commission(self) -> None:
        """Samples that were chosen from one class can show no false detection, so they measure none."""
        undefined = np.full(len(self.classes), np.nan)
        dropped: dict[str, Any] = dict.fromkeys(
            ("users", "users_ci95", "commission", "f1", "iou", "in_class"), undefined
        )
        self.figures = replace(self.figures, **dropped)
        self.area_adjusted = None
        self.area = self.area_ci95 = undefined
        self.notes.append("All samples are of one class. To find false detections, add samples of others.")

    def _summary_table(self) -> Table:
        figures = self.figures
        rows = [
            ["Overall accuracy, %", percent(figures.overall, figures.overall_ci95)],
            ["Kappa", number(figures.kappa, 3, figures.kappa_ci95)],
            [
                "Variance of kappa",
                "-" if np.isnan(figures.kappa_variance) else f"{figures.kappa_variance:.4g}",
            ],
            ["Quantity disagreement, %", percent(figures.quantity_disagreement)],
            ["Allocation disagreement, %", percent(figures.allocation_disagreement)],
        ]
        if not np.isnan(figures.overall_ci95):
            rows[0][0] = "Overall accuracy, % (± gives 95 % intervals)"
        return Table(f"Accuracy of {self.name}: {self.basis()}", [], rows + self.left_out_rows())

    def _matrix_table(self) -> Table:
        cells = np.vstack([self.matrix, self.matrix.sum(axis=0)])
        rows = [
            [name, *map(self.amount, row), self.amount(row.sum())]
            for name, row in zip([*self.classes, "Total"], cells, strict=True)
        ]
        title = f"Error matrix in {self.unit}: rows are the map, columns the reference"
        return Table(title, ["Map \\ Reference", *self.classes, "Total"], rows)

    def _class_table(self) -> Table:
        figures = self.figures
        columns = {
            "Class": self.classes,
            "User's %": map(percent, figures.users, figures.users_ci95),
            "Producer's %": map(percent, figures.producers, figures.producers_ci95),
            "Commission %": map(percent, figures.commission),
            "Omission %": map(percent, figures.omission),
            "F1": map(number, figures.f1),
            "IoU": map(number, figures.iou),
            "In-class": map(number, figures.in_class),
            "Kappa": map(number, figures.class_kappa),
        }
        return Table("Accuracy by class", list(columns), list(zip(*columns.values(), strict=True)))

    def _area_table(self, adjusted: Figures) -> Table:
        digits = [digits_for(self.mapped_area.sum())] * len(self.classes)
        columns = {
            "Class": self.classes,
            "Mapped": map(number, self.mapped_area, digits),
            "Estimated": map(number, self.area, digits, self.area_ci95),
        }
        title = f"Class areas in {self.area_unit}"
        if not np.allclose(adjusted.proportions, self.figures.proportions):
            columns["Producer's %"] = map(percent, adjusted.producers, adjusted.producers_ci95)
            overall = percent(adjusted.overall, adjusted.overall_ci95)
            title += f", and accuracy with each map class weighted by its area: overall {overall} %"
        return Table(title, list(columns), list(zip(*columns.values(), strict=True)))

"""A drawn sample: points that carry their design and weights, ready to be labelled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oboa.errors import OboaError, listing
from oboa.export.charts import MOST_LABELLED_CELLS, add_legend, dot_style, literal, new_figure
from oboa.export.formats import SAMPLE_SUFFIXES, VECTOR_SUFFIXES
from oboa.export.result import Result, Table, percent, plain
from oboa.inputs.label_fields import LABEL_FIELD, filled_fields
from oboa.inputs.vector_files import is_vector_source
from oboa.inputs.vectors import open_vector
from oboa.runtime.keys import key_of
from oboa.samples.allocation import SizeAdvice
from oboa.samples.choices import USUAL_MINIMUM
from oboa.samples.designs import Design, draw
from oboa.samples.frame import Frame
from oboa.samples.samples import Samples, encode_labels, label_text
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DrawnSamples(Result, Samples):
    """Samples drawn from a map: points at pixel centres. A point that has no label yet has the code -1.

    They come in random order, so that a sample that is labelled only in part is still a sample.

    Attributes
    ----------
    x, y, crs : the points' positions.
    fields : `id`; `reference`, for the label; `design`; `stratum` and its area `stratum_ha`; `weight`, the
        hectares that a point stands for; and in a cluster sample `cluster`.
    classes, shares : the map's classes, and their shares of its area.
    mapped : for each point, the index of the map's class.
    """

    grid: Grid
    design: str
    seed: int
    x: np.ndarray
    y: np.ndarray
    classes: Sequence[str]
    shares: np.ndarray
    mapped: np.ndarray
    notes: Sequence[str] = ()

    formats = SAMPLE_SUFFIXES
    plotted_in_report = False

    @property
    def crs(self) -> Any:
        return self.grid.crs

    @property
    def fields(self) -> Mapping[str, np.ndarray]:
        return self.attributes

    @property
    def counts(self) -> np.ndarray:
        """The number of points in each class of the map."""
        return np.bincount(self.mapped, minlength=len(self.classes))

    def to_geodataframe(self) -> GeoDataFrame:
        import geopandas

        points = geopandas.points_from_xy(self.x, self.y)
        return geopandas.GeoDataFrame(self.fields, geometry=points, crs=self.crs)

    def check_target(self, path: Path) -> None:
        """Refuse to write unlabelled points over a sample that someone has labelled."""
        if any(self.fields[LABEL_FIELD]) or not (path.is_file() and is_vector_source(path)):
            return
        try:
            earlier = open_vector(path.name, path)
            labelled = "weight" in earlier.fields and filled_fields(earlier.attributes)
        except OboaError:
            return
        if labelled:
            raise OboaError(
                f"{path} holds a sample with labels in {listing(labelled)}, which would be lost. Move it "
                "away, or choose another name."
            )

    def write(self, path: Path) -> None:
        if path.suffix.lower() not in VECTOR_SUFFIXES:
            return super().write(path)
        from oboa.export.vector.vector_export import write_points

        metadata = {"design": self.design, "seed": str(self.seed)}
        return write_points(path, self.x, self.y, self.crs, self.fields, metadata=metadata)

    def to_json(self) -> dict[str, Any]:
        summary = {"design": self.design, "seed": self.seed, "samples": len(self), "classes": self.classes}
        return plain(summary | {"share": self.shares, "counts": self.counts, "notes": self.notes})

    def columns(self) -> Mapping[str, Any]:
        return {"x": self.x, "y": self.y, **self.fields}

    def tables(self) -> list[Table]:
        rows = [
            [name, percent(share), f"{count:,}"]
            for name, share, count in zip(self.classes, self.shares, self.counts, strict=True)
        ]
        title = f"{self.design.capitalize()} sample of {len(self):,} points, seed {self.seed}"
        title = f"{self.name}: {title}" if self.name else title
        return [Table(title, ["Class", "% of map", "Points"], rows)]

    def plot(self) -> Figure:
        """The points, coloured by the map's class."""
        figure = new_figure(8, 6, "compressed")
        axes = figure.subplots()
        handles = [
            axes.errorbar(self.x[self.mapped == index], self.y[self.mapped == index], **dot_style(index))
            for index in range(len(self.classes))
        ]
        west, south, east, north = self.grid.bounds
        axes.set(
            xlim=(west, east), ylim=(south, north), aspect="equal", title=literal(self.tables()[0].title)
        )
        add_legend(axes, handles[:MOST_LABELLED_CELLS], self.classes, loc="upper left", bbox_to_anchor=(1, 1))
        return figure


def draw_samples(frame: Frame, design: Design, n: int | None, seed: int) -> DrawnSamples:
    """Draw about `n` points, or by default as many as `SizeAdvice` asks for. They have no labels yet."""
    if n is None:
        minimum = USUAL_MINIMUM if design.minimum is None else design.minimum
        advice = SizeAdvice(frame.names, frame.pixels, minimum=minimum)
        n = advice.stratified if design.name == "stratified" else advice.random
        design = replace(design, minimum=advice.minimum) if design.allocation == "minimum" else design
    rows, cols, units = draw(frame, design, n, seed)[0]
    groups = np.arange(len(rows)) if units.clusters is None else units.clusters
    numbers = np.random.default_rng([seed, 1]).permutation(groups.max() + 1)[groups]
    order = np.argsort(numbers, kind="stable")
    rows, cols, strata, weights = rows[order], cols[order], units.strata[order], units.weights[order]
    fields = {
        "id": np.arange(1, len(rows) + 1),
        LABEL_FIELD: np.full(len(rows), None, object),
        "design": np.full(len(rows), design.name, object),
        "stratum": np.array(frame.names if design.name == "stratified" else ["all"], object)[strata],
        "stratum_ha": np.bincount(strata, weights)[strata],
        "weight": weights,
    }
    if units.clusters is not None:
        fields["cluster"] = numbers[order] + 1
    x, y = frame.grid.to_map(rows + 0.5, cols + 0.5)
    mapped = np.searchsorted(frame.codes, frame.layer.at(rows, cols))
    return DrawnSamples(
        name="",
        key=key_of(rows, cols),
        labels=(),
        rows=rows,
        cols=cols,
        codes=np.full(len(rows), -1),
        sites=np.arange(len(rows)),
        attributes=fields,
        label_field=LABEL_FIELD,
        grid=frame.grid,
        design=design.name,
        seed=seed,
        x=x,
        y=y,
        classes=frame.names,
        shares=frame.hectares / frame.hectares.sum(),
        mapped=mapped,
        notes=_thin_class_notes(frame, mapped),
    )


def labelled_from(drawn: DrawnSamples, truth: Layer) -> DrawnSamples:
    """The same points, each labelled with the class that a layer has there."""
    values, places = np.unique(truth.at(drawn.rows, drawn.cols), return_inverse=True)
    names = [(truth.categories or {}).get(value, label_text(value)) or None for value in values.tolist()]
    column = np.array(names, object)[places]
    labels, codes = encode_labels(column)
    fields = {**drawn.fields, LABEL_FIELD: column}
    return replace(drawn, key=key_of(drawn.key, codes, labels), labels=labels, codes=codes, attributes=fields)


def _thin_class_notes(frame: Frame, mapped: np.ndarray) -> list[str]:
    counts = np.bincount(mapped, minlength=len(frame.names))
    thin = np.array(frame.names)[counts < np.minimum(USUAL_MINIMUM, frame.pixels)]
    if not len(thin):
        return []
    return [
        f"Fewer than {USUAL_MINIMUM} points fall in {listing(thin)}, so those classes' accuracies will be "
        "rough. 'oboa sample-size' gives advice."
    ]

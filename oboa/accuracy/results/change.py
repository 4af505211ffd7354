"""What changed between the maps of two dates: areas from class to class, polygons, and objects."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.crs import CRS

from oboa.accuracy.maps import ClassMap
from oboa.export.charts import dot_chart, draw_matrix, literal, new_figure
from oboa.export.formats import SAMPLE_SUFFIXES, VECTOR_SUFFIXES
from oboa.export.result import Result, Table, digits_for, number, percent, plain

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.figure import Figure

FATES = ("appeared", "vanished", "grew", "shrank", "stayed")


class _Mappable(Result):
    """A result that also saves as a vector file."""

    formats = SAMPLE_SUFFIXES

    @abstractmethod
    def to_geodataframe(self) -> GeoDataFrame:
        """The polygons with their fields."""

    def write(self, path: Path) -> None:
        if path.suffix.lower() not in set(VECTOR_SUFFIXES) - {".json"}:
            return super().write(path)
        from oboa.export.vector.records import Shapes
        from oboa.export.vector.vector_export import write_shapes

        frame = self.to_geodataframe()
        columns = {name: frame[name].to_numpy() for name in frame.columns.drop("geometry")}
        shapes = Shapes(np.arange(len(frame)), frame.geometry.to_numpy())
        return write_shapes(path, shapes, frame.crs and CRS.from_user_input(frame.crs), columns)


class Fates(_Mappable):
    """Each object of the later map, and each one that vanished from the earlier.

    Its columns are `id`, the object's place in its own map from 1; `class`; `fate`; and the hectares `before`
    and `after`. Objects that split or merged share the hectares and the fate of their whole group.
    """

    def __init__(self, maps: Sequence[ClassMap], table: Mapping[str, np.ndarray]) -> None:
        self._maps, self._table = maps, table

    def counts(self) -> dict[str, dict[str, int]]:
        """For each class, the number of objects with each fate."""
        classes, fates = self._table["class"], self._table["fate"]
        return {
            name: {fate: int(np.sum(fates[classes == name] == fate)) for fate in FATES}
            for name in sorted(set(classes))
        }

    def columns(self) -> Mapping[str, Any]:
        return self._table

    def to_json(self) -> dict[str, Any]:
        return plain(self._table)

    def to_geodataframe(self) -> GeoDataFrame:
        """The objects with their later outlines, or those that vanished with their earlier ones."""
        import geopandas
        import shapely

        rows, vanished = self._table["id"] - 1, self._table["fate"] == "vanished"
        shapes, crs = np.empty(len(rows), object), self._maps[0].crs
        for source, own in zip(self._maps, (vanished, ~vanished), strict=True):
            outlines = source.polygons(np.isin(np.arange(len(source.object_codes)), rows[own])).geometry
            moved = (outlines.to_crs(crs) if crs else outlines).loc[rows[own]]
            shapes[own] = shapely.make_valid(moved.to_numpy(), method="structure")
        return geopandas.GeoDataFrame(dict(self._table), geometry=shapes, crs=crs)

    def tables(self) -> list[Table]:
        rows = [[name, *(f"{count:,}" for count in own.values())] for name, own in self.counts().items()]
        return [Table("Objects", ["Class", *map(str.capitalize, FATES)], rows)]

    def plot(self) -> Figure:
        """The number of objects of each class with each fate."""
        counts = self.counts()
        series = {fate: [own[fate] for own in counts.values()] for fate in FATES}
        return dot_chart(list(counts), series, "Objects")


class Change(_Mappable):
    """Two dates compared. A vector file gets the change polygons, and a CSV file the from-to table.

    Attributes
    ----------
    classes : the names, in the order of the matrices.
    matrix : the area from each row's class to each column's, in `unit`. It includes the slivers.
    slivers : the part of `matrix` that is set aside as slivers.
    changed : the area of the change polygons.
    fates : what became of each object, as a result of its own.
    """

    def __init__(
        self,
        names: Sequence[str],
        classes: Sequence[str],
        matrix: np.ndarray,
        patches: GeoDataFrame,
        fates: Fates,
        *,
        slivers: Mapping[str, float],
        notes: Sequence[str],
    ) -> None:
        """`patches` has the columns `was` and `now`, which index the classes, and `area`."""
        self.before, self.after = names
        self.unit, self.fates, self.notes = "ha" if patches.crs else "units²", fates, notes
        self.min_area, self.min_width = slivers["min_area"], slivers["min_width"]
        patches = patches.sort_values("area", ascending=False, kind="stable", ignore_index=True)
        cells, areas = (
            (patches["was"].to_numpy(int), patches["now"].to_numpy(int)),
            patches["area"].to_numpy(),
        )
        labels = np.array(classes, object)
        self._polygons = patches[["geometry"]].assign(
            **{"from": labels[cells[0]], "to": labels[cells[1]]}, area=areas
        )
        drawn, polygons = np.zeros(matrix.shape), np.zeros(matrix.shape, int)
        np.add.at(drawn, cells, areas)
        np.add.at(polygons, cells, 1)
        aside = np.where(
            np.eye(len(matrix), dtype=bool) | np.isclose(matrix, drawn, atol=0), 0, matrix - drawn
        )
        present = np.flatnonzero(matrix.sum(axis=0) + matrix.sum(axis=1))
        self.classes, self.changed = labels[present].tolist(), float(areas.sum())
        self.matrix, self.slivers, self._counts = (
            each[np.ix_(present, present)] for each in (matrix, aside, polygons)
        )

    def to_geodataframe(self) -> GeoDataFrame:
        """The change polygons, the largest first, with `from`, `to` and `area`."""
        return self._polygons[["from", "to", "area", "geometry"]].copy()

    def to_json(self) -> dict[str, Any]:
        names = (
            "before",
            "after",
            "classes",
            "matrix",
            "slivers",
            "changed",
            "unit",
            "min_area",
            "min_width",
        )
        figures = {name: getattr(self, name) for name in names}
        return plain(
            figures | {"polygons": len(self._polygons), "fates": self.fates.counts(), "notes": self.notes}
        )

    def columns(self) -> dict[str, Any]:
        """A row for each pair of classes that has any area."""
        cells, classes = np.nonzero(self.matrix), np.array(self.classes, object)
        return {
            "from": classes[cells[0]],
            "to": classes[cells[1]],
            f"area_{self.unit}": self.matrix[cells],
            f"slivers_{self.unit}": self.slivers[cells],
            "polygons": self._counts[cells],
        }

    def tables(self) -> list[Table]:
        total = self.matrix.sum()
        limits = f"up to {self.min_width:g} m wide" + (
            f" or under {self.min_area:,g} m²" if self.min_area else ""
        )
        summary = [
            [name, self._amount(area), percent(area / total)]
            for name, area in {
                "Unchanged": self.matrix.trace(),
                f"Changed, in {len(self._polygons):,} polygons": self.changed,
                f"Slivers, {limits}": self.slivers.sum(),
            }.items()
        ]
        before, after = self.matrix.sum(axis=1), self.matrix.sum(axis=0)
        rows = [
            [name, *map(self._amount, [*row, row.sum()])]
            for name, row in zip(self.classes, self.matrix, strict=True)
        ]
        rows += [
            ["Total after", *map(self._amount, [*after, total])],
            ["Net change", *map(self._amount, after - before), ""],
        ]
        return [
            Table(f"Change from {self.before} to {self.after}", ["", self.unit, "%"], summary),
            Table(
                f"From each row's class to each column's, in {self.unit}",
                ["", *self.classes, "Total before"],
                rows,
            ),
            *self.fates.tables(),
        ]

    def plot(self) -> Figure:
        """The from-to table."""
        side = min(3 + 0.6 * len(self.classes), 12)
        figure = new_figure(side + 1, side)
        axes = figure.subplots()
        draw_matrix(axes, self.matrix, self.classes, self._amount)
        axes.set(
            xlabel=literal(self.after), ylabel=literal(self.before), title=f"From row to column, {self.unit}"
        )
        return figure

    def _amount(self, area: float) -> str:
        return number(area, digits_for(self.matrix.sum()))

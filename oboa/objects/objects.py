"""The objects of one level, as features and users see them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from oboa.errors import OboaError
from oboa.expressions.binding import bind_stack
from oboa.expressions.terms import Term, terms_by_column
from oboa.objects import by_id, setting
from oboa.objects.evaluator import Evaluator
from oboa.objects.measure import metres
from oboa.objects.measure.measurements import Links
from oboa.objects.network import ObjectNetwork
from oboa.samples.samples import Samples
from oboa.scene.data_arrays import data_array
from oboa.scene.layer import Layer

if TYPE_CHECKING:
    import geopandas
    import networkx as nx
    import pandas
    import xarray

    from oboa.scene.scene import Scene

Wanted = Iterable[str] | Mapping[str, str | Term]

_OWN_COLUMNS = ("id", "class", "membership", "parent")


class Objects(Evaluator):
    """A live view of a level. Every array has one entry per object, and object `i` is entry `i - 1`.

    Examples
    --------
    ``objects["mean(nir) / mean(red)"]`` evaluates any feature expression.
    """

    def __repr__(self) -> str:
        contents = f"{len(self):,} objects" if self.name in self.network.names else "dropped"
        return f"<level '{self.name}': {contents}>"

    def __contains__(self, column: str) -> bool:
        """Whether a column of that name has been set."""
        return column in self.level.columns

    def __setitem__(self, name: str, data: Any) -> None:
        """Make values a feature of this level. A Series or a dict goes by id, and an array by position."""
        if name == "class":
            self.classes = data
            return
        ruleset = self.ruleset
        ruleset.require_free(name, "columns")
        function = ruleset.functions("object").get(name)
        if name in _OWN_COLUMNS or (function and function.works_bare):
            raise OboaError(f"'{name}' is already the name of a feature. Choose another.")
        setting.set_column(self.network, self.level, name, data, self.scene.fits.behind_python)

    def __delitem__(self, name: str) -> None:
        setting.drop_column(self.network, self.level, name)

    @property
    def ids(self) -> np.ndarray:
        return np.arange(1, len(self) + 1)

    @property
    def labels(self) -> np.ndarray:
        """The whole label raster: each pixel's object id, 0 where there is none."""
        return np.array(self.partition.labels[:, :])

    @property
    def classes(self) -> np.ndarray:
        """The name of each object's class. To change them, assign names, as an array or by id."""
        return _read_only(np.array(self.network.classes.names, object)[self.class_codes])

    @classes.setter
    def classes(self, data: Any) -> None:
        setting.set_named_classes(self.network, self.level, data, self.scene.fits.behind_python)
        self.scene.ruleset = replace(self.scene.ruleset, classes=self.network.classes)

    @property
    def memberships(self) -> np.ndarray:
        """The membership with which each object got its class."""
        self.scene.fits.note(self.network.trained_on(self.name))
        # Kept as float32; rounding spares users the digits that widening invents.
        return _read_only(self.level.state["membership"].astype(float).round(6))

    @property
    def parents(self) -> np.ndarray:
        """The id of the object above each; 0 on the top level."""
        return self.network.parent_rows(self.name) + 1

    @property
    def above(self) -> Self | None:
        """The next coarser level."""
        return next((self.on_level(level.name) for level in self.network.above(self.name)), None)

    @property
    def below(self) -> Self | None:
        """The next finer level."""
        return next((self.on_level(level.name) for level in self.network.below(self.name)), None)

    @property
    def links(self) -> Links:
        """Touching objects as arrays `source`, `target` (entries, not ids) and `length` in metres."""
        return metres.links(self.partition, self.scene.grid)

    @property
    def geometry(self) -> np.ndarray:
        """Each object's shapely polygon, in the scene's CRS."""
        from oboa.objects.outlines.polygons import object_shapes

        return self.partition.cached(
            "geometry", lambda: object_shapes(self.partition, self.scene.grid)
        ).copy()

    @property
    def adjacency(self) -> nx.Graph:
        """Object ids, joined where they touch. Edges have "border" in metres; nodes have "class"."""
        from networkx import freeze

        return self.cached("adjacency", lambda: freeze(self.to_networkx()))

    @property
    def hierarchy(self) -> nx.DiGraph:
        """(level, id) of all levels' objects, with edges from parent to child; nodes have "class"."""
        from networkx import freeze

        return self.network.memo.cached("hierarchy", lambda: freeze(hierarchy_of(self.scene, self.network)))

    @property
    def trained_on(self) -> list[Samples]:
        """The samples that the present classes and borders were learnt from, which assessments leave out."""
        return self.scene.fits.samples_among(self.network.trained_on(self.name))

    def on_level(self, name: str) -> Self:
        return type(self)(self.scene, self.network, self.network[name].name)

    def class_layer(self) -> Layer:
        """The class map, as a categorical layer."""
        layer = self.partition.as_layer(self.class_codes.astype(np.float32))
        return replace(layer, name=self.name, categories=dict(enumerate(self.network.classes.names)))

    def columns(self, features: Wanted = ()) -> dict[str, np.ndarray]:
        """`id`, `class`, `membership` and `parent`, then expressions, given as a list or by column name."""
        table = {
            "id": self.ids,
            "class": self.classes.copy(),
            "membership": self.memberships.copy(),
            "parent": self.parents,
        }
        source_ids = self.level.state["source_id"]
        if not np.isnan(source_ids).all():
            table["source_id"] = self["source_id"] if "source_id" in self.level.columns else source_ids.copy()
        return table | self._features(features)

    def _terms(self, features: Wanted) -> dict[str, Term]:
        listed = [features] if isinstance(features, str) else features
        named = listed if isinstance(listed, Mapping) else {text: text for text in listed}
        ruleset = self.ruleset
        bound = {
            name: bind_stack(ruleset, each, "object") if isinstance(each, str) else each
            for name, each in named.items()
        }
        return terms_by_column(bound, named=isinstance(listed, Mapping))

    def _features(self, features: Wanted) -> dict[str, np.ndarray]:
        terms = self._terms(features)
        with self.scene.custom.one_call():
            self.measure_together(terms.values())
            return {column: self._column(term) for column, term in terms.items()}

    def to_dataframe(self, features: Wanted | None = None) -> pandas.DataFrame:
        """A table indexed by id, of expressions given as a list or by column name.

        Without any, it holds `class`, `membership`, `parent` and the columns that have been set.
        """
        import pandas

        if features is None:
            columns = self.columns(
                [name for name, each in self.level.columns.items() if each.values is not None]
            )
            del columns["id"]
        else:
            columns = self._features(features)
        table = pandas.DataFrame(columns, index=pandas.Index(self.ids, name=by_id.IdName.of(self.level)))
        table.attrs[by_id.ORIGIN] = by_id.origin_of(self.level)
        return table

    def to_geodataframe(self, features: Wanted = ()) -> geopandas.GeoDataFrame:
        """The polygons, indexed by id, with `id`, `class`, `membership`, `parent` and these expressions."""
        import geopandas

        # The index has no name, since pandas refuses to group or merge by a name that a column has too.
        index = self.ids.astype(by_id.UNNAMED_IDS)
        table = geopandas.GeoDataFrame(
            self.columns(features), index=index, geometry=self.geometry, crs=self.scene.grid.crs
        )
        table.attrs[by_id.ORIGIN] = by_id.origin_of(self.level)
        return table

    def to_xarray(self, features: Wanted | None = None) -> xarray.DataArray:
        """The class map, or else a map of each expression, as a georeferenced DataArray."""
        layers = [self.class_layer()]
        if features is not None:
            with self.scene.custom.one_call():
                layers = [
                    replace(
                        self.partition.as_layer(self.values(term)),
                        name=name,
                        categories=self.categories(term),
                    )
                    for name, term in self._terms(features).items()
                ]
        name = layers[0].name if len(layers) == 1 else self.name
        return data_array(name, layers, self.scene.grid, self.scene.workspace)

    def to_networkx(self, features: Wanted = ()) -> nx.Graph:
        """A new graph like `adjacency`, whose nodes also have the values of these expressions."""
        from oboa.objects.graphs import adjacency_graph

        return adjacency_graph(self.name, self.links, self.node_attributes(features))

    def node_attributes(self, features: Wanted) -> dict[str, np.ndarray]:
        return {"class": self.classes} | self._features(features)


def hierarchy_of(scene: Scene, network: ObjectNetwork, features: Wanted = ()) -> nx.DiGraph:
    """A new graph of all levels' objects, whose nodes have "class" and the values of these expressions."""
    from oboa.objects.graphs import hierarchy_graph

    attributes = {name: Objects(scene, network, name).node_attributes(features) for name in network.names}
    return hierarchy_graph(network, attributes)


def _read_only(values: np.ndarray) -> np.ndarray:
    """Writing to a copy of the objects' state would change nothing, so it raises."""
    values.flags.writeable = False
    return values

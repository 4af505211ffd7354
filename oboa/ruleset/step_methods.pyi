# Made by `python -m oboa.ruleset.reference`. Edit the steps' declarations, not this file.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, overload

from numpy.typing import ArrayLike

import oboa.classification.feature_choice
import oboa.classification.learned.training_report
import oboa.classification.models.clustering.cluster_table
import oboa.classification.models.gaussian.signatures
import oboa.classification.models.rules.rule_file
import oboa.samples.samples
import pathlib

class StepMethods:
    def absorb(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        by: Literal['border', 'color', 'colour'] | None = None,
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
    ) -> None:
        r"""Remove whatever is under a minimum size, or else all objects of the domain.

        Touching objects of one class are judged together, across parents. If they are too small, they take
        the class of a neighbour. Then each small object joins a neighbour of its class in its own parent.
        Without a minimum, every object of the domain joins a neighbour outside it.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        min_area : The smallest object to keep, in square metres.
        min_pixels : The smallest object to keep, in pixels.
        by : The neighbour with the longest border, or the nearest colour. Colour if `layers` are given.
        layers : The layers to go by, as a list or with weights. By default, the first input's bands.
        """

    def adopt(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
    ) -> None:
        r"""Give each object of the domain the class with which it shares most border.

        Only classified neighbours outside the domain count. Classes pass inward, ring by ring, until
        nothing more can be reached. Without `only` or `where`, the domain is the unclassified objects.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        """

    def assess(
        self,
        level: str | int | None = None,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        reference: str | int,
        layer: str | float | bool | None = None,
        extent: str | Sequence[Any] | Mapping[Any, Any] | None = None,
        name: str | int | None = None,
        by: Literal['area', 'object', 'pixel', 'sample'] | None = None,
        iou: float | str | None = None,
        background: str | int | None = None,
        design: Literal['random', 'stratified'] | None = None,
        mapping: Mapping[Any, Any] | str | None = None,
        map_mapping: Mapping[Any, Any] | str | None = None,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> Any:
        r"""Score a classified map against a reference, by the estimator that fits the reference's design.

        The reference is points, polygons, a raster or a CSV file, in any CRS. Scored by object, the map's
        objects are matched with its outlines, for precision, recall and F1.

        Whatever trained the map is left out, and counted. An object whose class the reference does not
        name counts as the narrowest class that includes it and that the reference does name.

        Parameters
        ----------
        level : The level to act on.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        reference : An input of points, polygons or classes, or samples that a step made. Required.
        layer : A layer of classes, in place of a level's. With a level too, only on its objects.
        extent : Look only inside an input's polygons, such as test squares, or inside bounds.
        name : What to call the map, and its entry in the results.
        by : What is counted. By default, points singly and the rest by the ground they cover.
        iou : The intersection over union at which objects match; by default 0.5.
        background : The class of the ground where polygons have nothing.
        design : How the reference was drawn, if it does not say so itself.
        mapping : New names for the reference's labels; an empty one ignores a label.
        map_mapping : New names for the map's classes, to score several as one.
        to : Files for the result: text, a table, JSON, a page or a plot.
        """

    def assign(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        to: str | int,
    ) -> None:
        r"""Put all objects of the domain in one class, whatever that class's condition says.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        to : The class to give, or `unclassified` to take classes away. Required.
        """

    def change(
        self,
        *,
        before: str | int,
        after: str | int,
        extent: str | Sequence[Any] | Mapping[Any, Any] | None = None,
        fates: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
        min_width: float | str | None = None,
        min_area: float | str | None = 0,
        tolerance: float | str | None = 0.1,
        background: str | int | None = None,
        mapping: Mapping[Any, Any] | str | None = None,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> Any:
        r"""Compare the maps of two dates: what turned into what, where, and what became of each object.

        The maps need not nest, nor share a grid or a CRS.

        Parameters
        ----------
        before : The earlier map: a level, or an input or a layer of classes. Required.
        after : The later map. Required.
        extent : Look only inside an input's polygons, such as test squares, or inside bounds.
        fates : Vector or CSV files for each object's fate.
        min_width : Changes no wider than this, in metres, are slivers; by default 1.5 pixels.
        min_area : Changes under so many square metres are slivers too. Default: 0.
        tolerance : An object grew or shrank if its area moved by more than this share. Default: 0.1.
        background : The class of the ground where polygons have nothing.
        mapping : New names for the classes of both maps; an empty one ignores a class.
        to : Files: vectors for the change polygons, CSV for the from-to table.
        """

    def classify(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        classes: str | int | Sequence[str | int] | None = (),
        by: str | int | None = None,
        neighbour_share: float | str | None = 0,
        min_membership: float | str | None = None,
    ) -> None:
        r"""Give each object the class it fits best, then the best of that class's children, and so on down.

        A child's membership is capped by its parent's. Where no class wins, an object keeps the one it has.
        With `by`, a class's membership is its score, capped by its condition if it has one.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        classes : The classes that compete; ties go to the first. With `by`, all its labels by default.
        by : A model that `train` made. From Python, also a DataFrame of scores, indexed by id.
        neighbour_share : The share of those scores that objects first take from neighbours. Default: 0.
        min_membership : The least membership that can win: 0.1, or 0 with `by`.
        """

    def compare(
        self,
        levels: str | int | Sequence[str | int] | None = (),
        *,
        reference: str | int,
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        extent: str | Sequence[Any] | Mapping[Any, Any] | None = None,
        by: Literal['area', 'object', 'pixel', 'sample'] | None = None,
        iou: float | str | None = None,
        background: str | int | None = None,
        design: Literal['random', 'stratified'] | None = None,
        mapping: Mapping[Any, Any] | str | None = None,
        map_mapping: Mapping[Any, Any] | str | None = None,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> Any:
        r"""Score several maps on one reference, as `assess` does, and test each pair's difference.

        Parameters
        ----------
        reference : An input of points, polygons or classes, or samples that a step made. Required.
        levels : Levels whose classes are compared.
        layers : Layers of classes to compare.
        extent : Look only inside an input's polygons, such as test squares, or inside bounds.
        by : What is counted. By default, points singly and the rest by the ground they cover.
        iou : The intersection over union at which objects match; by default 0.5.
        background : The class of the ground where polygons have nothing.
        design : How the reference was drawn, if it does not say so itself.
        mapping : New names for the reference's labels; an empty one ignores a label.
        map_mapping : New names for the map's classes, to score several as one.
        to : Files for the result: text, a table, JSON, a page or a plot.
        """

    def compute(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        values: Mapping[Any, Any],
    ) -> dict[str, float]:
        r"""Work out numbers over a domain, with level-wide features. Later steps use them as parameters.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        values : Names, each with an expression such as `otsu(brightness)`. Required.
        """

    def design_study(
        self,
        level: str | int | None = None,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        reference: str | int,
        layer: str | float | bool | None = None,
        designs: Literal['cluster', 'random', 'stratified', 'systematic', 'unaligned'] | Sequence[Literal['cluster', 'random', 'stratified', 'systematic', 'unaligned']] | None = ('random', 'stratified', 'systematic', 'unaligned', 'cluster'),
        sizes: int | str | Sequence[int | str] | None = (50, 100, 200, 400, 800),
        repeats: int | str | None = 30,
        seed: int | str | None = 0,
        allocation: Literal['equal', 'minimum', 'proportional'] | None = 'minimum',
        cluster_size: int | str | None = 3,
        mapping: Mapping[Any, Any] | str | None = None,
        map_mapping: Mapping[Any, Any] | str | None = None,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> Any:
        r"""Try sampling designs against a full reference map.

        Samples are drawn again and again, to find each design's bias and spread around the true accuracy.

        Parameters
        ----------
        level : The level to act on.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        reference : An input that gives the true class everywhere. Required.
        layer : A layer of classes, in place of a level's. With a level too, only on its objects.
        designs : The designs to try. Default: ('random', 'stratified', 'systematic', 'unaligned',
            'cluster').
        sizes : The sample sizes to try. Default: (50, 100, 200, 400, 800).
        repeats : Draws of each design at each size. Default: 30.
        seed : Another seed gives another draw. Default: 0.
        allocation : How a stratified sample is shared out. `minimum` is proportional above a floor.
            Default: 'minimum'.
        cluster_size : A cluster's side in pixels. Default: 3.
        mapping : New names for the reference's labels; an empty one ignores a label.
        map_mapping : New names for the map's classes, to score several as one.
        to : Files for the result: text, a table, JSON, a page or a plot.
        """

    def edit(
        self,
        level: str | int,
        *,
        source: str | int,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> None:
        r"""Apply corrections by their position, so that they hold after any rerun and at any scale.

        A polygon cuts the objects that it crosses and makes one object, of its class, of all inside it. A point
        gives its class to the object under it. Later steps leave those objects alone.

        Parameters
        ----------
        level : The level to correct. Required.
        source : An input of points and polygons, each with the right class. Required.
        to : Files for the report.
        """

    def export(
        self,
        level: str | int | None = None,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        to: str | PathLike[str],
        layer: str | Sequence[str] | Mapping[str, Any] | None = None,
        features: str | Sequence[str] | Mapping[str, Any] | None = None,
        onto: str | int | None = None,
        dissolve: bool | str | None = False,
        simplify: float | str | None = 0,
        smooth: float | str | None = 0,
        square: bool | str | None = False,
        min_area: float | str | None = 0,
        fill_holes: float | str | None = 0,
        crs: str | int | None = None,
        areas: str | PathLike[str] | None = None,
        page: str | int | None = None,
        title: str | int | None = None,
        note: str | int | None = None,
        captions: Mapping[Any, str | int] | None = None,
        hillshade: str | float | bool | None = None,
        boundary: str | int | None = None,
    ) -> pathlib.Path:
        r"""Write a level as polygons, a raster, a table, a picture (.png) or a map to print; or write layers.

        Parameters
        ----------
        level : The level to act on.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        to : The file, in the output folder. Its extension picks the format. Required.
        layer : Layers to write in place of a level.
        features : Further columns, as a list or by name. In a .tif they are the bands.
        onto : Write this input's own features, each with its class and the features added.
        dissolve : Join touching objects of one class, across parents too. Default: False.
        simplify : Straighten outlines by up to about so many metres, without gaps. Default: 0.
        smooth : Draw outlines as curves, without bends of about so many metres or less. Default: 0.
        square : Give outlines straight walls and right angles, for buildings. Default: False.
        min_area : Square metres. A smaller polygon joins a neighbour, or else is left out. Default: 0.
        fill_holes : Square metres. A smaller hole is filled, whatever is in it. Default: 0.
        crs : The polygons' CRS, such as EPSG:26912; by default the scene's.
        areas : A table of each class's area, measured on the written polygons.
        page : The paper of a printed map, such as A3 or `letter landscape`. A .pdf is A4 by default.
        title : The title of a printed map.
        note : Small print under the map, such as its sources.
        captions : What a printed legend calls classes, or the boundary.
        hillshade : Heights, to shade a printed map with.
        boundary : An input whose outlines a printed map shows.
        """

    def grow(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        seeds: str | int | Sequence[str | int],
        rings: int | str | None = None,
    ) -> None:
        r"""Grow classes into the touching objects of the domain, ring by ring.

        The domain is fixed at the start. For a condition that depends on what has grown so far, such as
        `rel_border`, grow one ring inside `repeat`.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        seeds : The classes that grow. Required.
        rings : How many rings of neighbours to take; by default, all.
        """

    def include(
        self,
        file: str | PathLike[str],
    ) -> None:
        r"""Take in another ruleset's names, then run its process here.

        Inputs and params that are defined already keep their values, so the including ruleset can set them.

        Parameters
        ----------
        file : The other ruleset, relative to this one. Required.
        """

    def induce(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        samples: str | int,
        features: str | Sequence[str] | Mapping[str, Any],
        to: str | PathLike[str],
        classes: str | int | Sequence[str | int] | None = (),
        clusters: str | ArrayLike | None = None,
        purity: float | str | None = 0.9,
        depth: int | str | None = 3,
        min_samples: int | str | None = 2,
        balanced: bool | str | None = False,
        apply: bool | str | None = True,
    ) -> oboa.classification.models.rules.rule_file.InducedRules:
        r"""Learn a small decision tree from sample objects, write it as classes to edit, and run them.

        The rules give exactly the tree's answers. The parts of each label are merged with `any_of`, and put
        in the class that goes by that label. To use edited rules, replace this step by an `include` of them.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        samples : The samples to learn from. Required.
        features : What the rules may test. Required.
        to : The ruleset to write, in the output folder. Required.
        classes : The labels to tell apart; by default, all.
        clusters : Each object's cluster. Every mixed one then gets a tree of its own.
        purity : A cluster is mixed if its leading class has under this share of its samples. Default: 0.9.
        depth : The most tests that lead to a class. Default: 3.
        min_samples : The fewest sample objects that a rule rests on. Default: 2.
        balanced : Each label weighs the same, however many samples it has. Default: False.
        apply : Also run the rules, as including the file would. Default: True.
        """

    def merge(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
    ) -> None:
        r"""Join touching objects of one class inside one parent.

        Objects in different children of a class stay apart: to join them, `assign` them to that class first.
        Unclassified objects are joined only if `only` or `where` picks them.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        """

    def mixed_clusters(
        self,
        level: str | int | None = None,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        samples: str | int,
        clusters: str | ArrayLike | None = None,
        layer: str | float | bool | None = None,
        purity: float | str | None = 0.9,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> oboa.classification.models.clustering.cluster_table.ClusterTable:
        r"""Count each class's samples in each cluster, and mark the clusters that hold more than one class.

        Parameters
        ----------
        level : The level to act on.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        samples : The training plots. Required.
        clusters : The feature that gives each object's cluster.
        layer : A layer of clusters, in place of a level's.
        purity : A cluster is mixed if its leading class has under this share of its samples. Default: 0.9.
        to : Files for the result: text, a table, JSON, a page or a plot.
        """

    def repeat(
        self,
        steps: Sequence[Any],
        *,
        times: int | str | None = None,
        at_most: int | str | None = None,
    ) -> int:
        r"""Run steps a number of times, or until a round changes no object, class or computed value.

        Reaching the cap is reported. From Python, it returns the number of rounds.

        Parameters
        ----------
        steps : The steps to repeat. Required.
        times : How often. By default, until nothing changes.
        at_most : The cap on rounds until nothing changes; 100 by default.
        """

    def sample(
        self,
        level: str | int | None = None,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        layer: str | float | bool | None = None,
        seed: int | str | None = None,
        labels: str | float | bool | None = None,
        name: str | int | None = None,
        design: Literal['cluster', 'random', 'stratified', 'systematic', 'unaligned'] | None = 'stratified',
        n: int | str | None = None,
        allocation: Literal['equal', 'minimum', 'proportional'] | None = 'minimum',
        minimum: int | str | None = None,
        cluster_size: int | str | None = 3,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> Any:
        r"""Draw points from a classified map, to be labelled.

        Their `reference` field is for the true class. They remember their design and their weights, which
        `assess` reads.

        Parameters
        ----------
        level : The level to act on.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        layer : A layer of classes, in place of a level's. With a level too, only on its objects.
        seed : By default one made from `name`, so that two samples differ.
        labels : A layer that gives each point its true class.
        name : A name by which rules and later steps use the points.
        design : Where the points go; strata are the map's classes. Default: 'stratified'.
        n : How many points; by default as `sample_size` advises.
        allocation : How a stratified sample is shared out. `minimum` is proportional above a floor.
            Default: 'minimum'.
        minimum : The floor; by default 50, or what half of the points allow.
        cluster_size : A cluster's side in pixels. Default: 3.
        to : Files: points to label in a GIS, or a plot.
        """

    def sample_size(
        self,
        level: str | int | None = None,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        layer: str | float | bool | None = None,
        expected: float | str | None = 0.75,
        margin: float | str | None = 0.05,
        minimum: int | str | None = 50,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> Any:
        r"""Advise how many samples a map needs, in all and for each class.

        Parameters
        ----------
        level : The level to act on.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        layer : A layer of classes, in place of a level's. With a level too, only on its objects.
        expected : A guess at the overall accuracy. Default: 0.75.
        margin : Half the width of its 95 % interval. Default: 0.05.
        minimum : The fewest samples for each class. Default: 50.
        to : Files for the result: text, a table, JSON, a page or a plot.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['multiresolution'] = 'multiresolution',
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        scale: float | str | None = None,
        mean_pixels: float | str | None = None,
        mean_area: float | str | None = None,
        shape: float | str | None = None,
        compactness: float | str | None = 0.5,
    ) -> None:
        r"""Make a level of objects that nests with the levels above and below it.

        `only` and `where` pick objects of the level named by `above` or `below`, or else of the level itself.
        The others are carried over whole, with their classes. Objects under a minimum size join the
        neighbour nearest in colour.

        Parameters
        ----------
        level : The level to make. An existing one is made anew, or its domain is. Required.
        above : Make the level by joining the objects of this one.
        below : Make the level by cutting the objects of this one.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        method : How to make the objects. Default: 'multiresolution'.
        layers : The layers to go by, as a list or with weights. By default, the first input's bands.
        borders : Vectors or categorical layers whose borders no object crosses.
        min_area : The smallest object to keep, in square metres.
        min_pixels : The smallest object to keep, in pixels.

        With method="multiresolution"
        -----------------------------
        Merge neighbours that are each other's best fit, while that adds less heterogeneity than scale².
        scale : How mixed an object may become; larger gives larger objects.
        mean_pixels : In place of scale: the objects' mean size, in pixels.
        mean_area : In place of scale: their mean area, in square metres.
        shape : The weight of form against colour. By default 0.1, or less for small values.
        compactness : Within form, compact against smooth. Default: 0.5.

        With method="spectral_difference"
        ---------------------------------
        Join neighbours whose means are alike: by the weighted mean of their differences in the layers.
        difference : The most that neighbours' means may differ by, to join. Required.

        With method="chessboard"
        ------------------------
        Cut equal squares, counted from the scene's first pixel.
        size : The side of a square, in pixels. Required.

        With method="quadtree"
        ----------------------
        Quarter squares of 512 pixels until each is even in all layers.
        difference : The most that a layer may vary within a square. Required.

        With method="multi_threshold"
        -----------------------------
        Cut wherever a layer passes one of the thresholds.
        layer : The layer to cut. Required.
        thresholds : Ascending values; each belongs to the interval above it. Required.
        classes : A class for each interval, the lowest first.

        With method="contrast_split"
        ----------------------------
        Cut each object, or else the whole scene, at the threshold that gives the sharpest edges.
        layer : The layer to cut. Required.
        min_share : The least share of an object that either side must take. Default: 0.1.
        min_contrast : The least mean step across the cut. Default: 0.
        classes : The classes of dark and of bright pieces.

        With method="slic"
        ------------------
        Cluster pixels by colour and place into objects of much the same size (scikit-image's SLIC).
        size : The usual side of an object, in pixels. Required.
        compactness : Larger gives squarer objects; smaller ones follow colour. Default: 0.5.

        With method="felzenszwalb"
        --------------------------
        Join pixels along the weakest edges first (Felzenszwalb and Huttenlocher).
        scale : The paper's k; larger gives larger objects.
        mean_pixels : In place of scale: the objects' mean size, in pixels.
        mean_area : In place of scale: their mean area, in square metres.
        sigma : The width of the Gaussian blur that comes first, in pixels. Default: 0.8.
        min_size : The smallest segment, in pixels. Default: 20.

        With method="watershed"
        -----------------------
        Flood the layers' gradient from its minima, so that objects end at edges.
        sigma : The width of the Gaussian blur that comes first, in pixels. Default: 1.
        depth : The least depth of a basin, in the layers' units per pixel. Default: 0.

        With method="peaks"
        -------------------
        Make an object around each local maximum of a layer, down to the valleys: tree crowns, for one.
        layer : What is highest in the middle of an object. Required.
        sigma : The width of the Gaussian blur that comes first, in pixels. Default: 1.
        depth : How far a peak must rise above the pass to a higher one. Default: 0.

        With method="necks"
        -------------------
        Split objects where they are narrow: roofs, crowns or fields that touch.
        width_share : A neck is cut if it is narrower than this share of the narrower part. Default: 0.75.

        With method="dips"
        ------------------
        Split objects where a feature of the small objects in them dips, as a score does between two roofs.
        feature : A feature of the finest level, such as a model's score. Required.
        sigma : The width of the Gaussian blur that comes first, in pixels. Default: 3.
        depth : How far it must dip below the lower of two parts. Default: 0.1.

        With method="same_class"
        ------------------------
        Join touching objects of one class. The new objects have that class.

        With method="import"
        --------------------
        Make an object of each polygon or label. It keeps its id as `source_id`, and its fields.
        source : An input of polygons or of labels. Required.
        parts : Whether separate parts make one object. By default, polygons' do and labels' do not.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['spectral_difference'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        difference: float | str,
    ) -> None:
        r"""With method="spectral_difference"
        ---------------------------------
        Join neighbours whose means are alike: by the weighted mean of their differences in the layers.
        difference : The most that neighbours' means may differ by, to join. Required.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['chessboard'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        size: int | str,
    ) -> None:
        r"""With method="chessboard"
        ------------------------
        Cut equal squares, counted from the scene's first pixel.
        size : The side of a square, in pixels. Required.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['quadtree'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        difference: float | str,
    ) -> None:
        r"""With method="quadtree"
        ----------------------
        Quarter squares of 512 pixels until each is even in all layers.
        difference : The most that a layer may vary within a square. Required.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['multi_threshold'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        layer: str | float | bool,
        thresholds: float | str | Sequence[float | str],
        classes: str | int | Sequence[str | int] | None = (),
    ) -> None:
        r"""With method="multi_threshold"
        -----------------------------
        Cut wherever a layer passes one of the thresholds.
        layer : The layer to cut. Required.
        thresholds : Ascending values; each belongs to the interval above it. Required.
        classes : A class for each interval, the lowest first.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['contrast_split'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        layer: str | float | bool,
        min_share: float | str | None = 0.1,
        min_contrast: float | str | None = 0,
        classes: str | int | Sequence[str | int] | None = (),
    ) -> None:
        r"""With method="contrast_split"
        ----------------------------
        Cut each object, or else the whole scene, at the threshold that gives the sharpest edges.
        layer : The layer to cut. Required.
        min_share : The least share of an object that either side must take. Default: 0.1.
        min_contrast : The least mean step across the cut. Default: 0.
        classes : The classes of dark and of bright pieces.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['slic'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        size: int | str,
        compactness: float | str | None = 0.5,
    ) -> None:
        r"""With method="slic"
        ------------------
        Cluster pixels by colour and place into objects of much the same size (scikit-image's SLIC).
        size : The usual side of an object, in pixels. Required.
        compactness : Larger gives squarer objects; smaller ones follow colour. Default: 0.5.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['felzenszwalb'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        scale: float | str | None = None,
        mean_pixels: float | str | None = None,
        mean_area: float | str | None = None,
        sigma: float | str | None = 0.8,
        min_size: int | str | None = 20,
    ) -> None:
        r"""With method="felzenszwalb"
        --------------------------
        Join pixels along the weakest edges first (Felzenszwalb and Huttenlocher).
        scale : The paper's k; larger gives larger objects.
        mean_pixels : In place of scale: the objects' mean size, in pixels.
        mean_area : In place of scale: their mean area, in square metres.
        sigma : The width of the Gaussian blur that comes first, in pixels. Default: 0.8.
        min_size : The smallest segment, in pixels. Default: 20.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['watershed'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        sigma: float | str | None = 1,
        depth: float | str | None = 0,
    ) -> None:
        r"""With method="watershed"
        -----------------------
        Flood the layers' gradient from its minima, so that objects end at edges.
        sigma : The width of the Gaussian blur that comes first, in pixels. Default: 1.
        depth : The least depth of a basin, in the layers' units per pixel. Default: 0.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['peaks'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        layer: str | float | bool,
        sigma: float | str | None = 1,
        depth: float | str | None = 0,
    ) -> None:
        r"""With method="peaks"
        -------------------
        Make an object around each local maximum of a layer, down to the valleys: tree crowns, for one.
        layer : What is highest in the middle of an object. Required.
        sigma : The width of the Gaussian blur that comes first, in pixels. Default: 1.
        depth : How far a peak must rise above the pass to a higher one. Default: 0.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['necks'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        width_share: float | str | None = 0.75,
    ) -> None:
        r"""With method="necks"
        -------------------
        Split objects where they are narrow: roofs, crowns or fields that touch.
        width_share : A neck is cut if it is narrower than this share of the narrower part. Default: 0.75.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['dips'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        feature: str | int,
        sigma: float | str | None = 3,
        depth: float | str | None = 0.1,
    ) -> None:
        r"""With method="dips"
        ------------------
        Split objects where a feature of the small objects in them dips, as a score does between two roofs.
        feature : A feature of the finest level, such as a model's score. Required.
        sigma : The width of the Gaussian blur that comes first, in pixels. Default: 3.
        depth : How far it must dip below the lower of two parts. Default: 0.1.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['same_class'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
    ) -> None:
        r"""With method="same_class"
        ------------------------
        Join touching objects of one class. The new objects have that class.
        """

    @overload
    def segment(
        self,
        level: str | int,
        *,
        above: str | int | None = None,
        below: str | int | None = None,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        method: Literal['import'],
        layers: str | Sequence[str] | Mapping[str, Any] | None = None,
        borders: str | Sequence[str] | Mapping[str, Any] | None = None,
        min_area: float | str | None = None,
        min_pixels: float | str | None = None,
        source: str | int,
        parts: Literal['apart', 'together'] | None = None,
    ) -> None:
        r"""With method="import"
        --------------------
        Make an object of each polygon or label. It keeps its id as `source_id`, and its fields.
        source : An input of polygons or of labels. Required.
        parts : Whether separate parts make one object. By default, polygons' do and labels' do not.
        """

    def segmentation_quality(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        reference: str | int,
        extent: str | Sequence[Any] | Mapping[Any, Any] | None = None,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> Any:
        r"""Measure how well segments fit reference outlines: over- and under-segmentation, area fit and F.

        In a raster, each connected area of one value is a segment or an outline.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        reference : The input that holds the true outlines. Required.
        extent : Look only inside an input's polygons, such as test squares, or inside bounds.
        to : Files for the result: text, a table, JSON, a page or a plot.
        """

    def select_features(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        samples: str | int,
        features: str | Sequence[str] | Mapping[str, Any],
        most: int | str | None = 8,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> oboa.classification.feature_choice.FeatureChoice:
        r"""Find the features on which `nearest` best separates the sample objects, and print them as a rule.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        samples : The samples whose classes are to be told apart. Required.
        features : The candidates. Required.
        most : The largest subset to try. Default: 8.
        to : Files for the result: text, a table, JSON, a page or a plot.
        """

    def signatures(
        self,
        layer: str | float | bool,
        *,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
        memberships: str | PathLike[str] | None = None,
    ) -> oboa.classification.models.gaussian.signatures.Signatures:
        r"""Report a likelihood layer's partition matrix, priors and signatures, and the area of each class.

        Parameters
        ----------
        layer : A layer made by likelihood() or fuzzy_likelihood(). Required.
        to : Files for the result: text, a table, JSON, a page or a plot.
        memberships : A raster to write, with each class's membership as a band.
        """

    def split_samples(
        self,
        samples: str | int,
        *,
        train: str | int,
        test: str | int,
        test_share: float | str | None = 0.3,
        block: float | str | None = None,
        gap: float | str | None = 0,
        seed: int | str | None = 0,
    ) -> list[oboa.samples.samples.Samples]:
        r"""Split samples into a training and a test set by whole blocks of ground, keeping each class in both.

        Parameters
        ----------
        samples : The samples to split. Required.
        train : A name for the training set. Required.
        test : A name for the test set. Required.
        test_share : The share of sites to test on. Default: 0.3.
        block : The blocks' side in metres; by default a tenth of the sites' extent.
        gap : Drop training sites within so many metres of a test site. Default: 0.
        seed : Another seed gives another draw. Default: 0.
        """

    def train(
        self,
        level: str | int,
        *,
        only: str | int | Sequence[str | int] | None = (),
        where: str | ArrayLike | None = None,
        model: str | int,
        samples: str | int,
        layers: str | float | bool | Sequence[str | float | bool] | None = (),
        elevation: str | ArrayLike | None = None,
        features: str | ArrayLike | Sequence[str | ArrayLike] | None = (),
        context: int | str | Sequence[int | str] | None = (3, 12, 36),
        groups: int | str | Sequence[int | str] | None = (4, 16, 64, 256),
        learners: Literal['extra_trees', 'kernel', 'linear', 'local', 'network', 'random_forest'] | Sequence[Any] | Mapping[Any, Any] | None = None,
        priors: Literal['equal', 'map', 'samples'] | Mapping[Any, Any] | None = 'map',
        neighbour_share: float | str | None = 0.88,
        to: str | PathLike[str] | Sequence[str | PathLike[str]] | None = (),
    ) -> oboa.classification.learned.training_report.TrainingReport:
        r"""Learn to tell the samples' classes apart, and report how well that works on held-out samples.

        The samples' labels become classes. `only` and `where` pick the objects whose samples count, and all
        objects of the level get scores.

        Parameters
        ----------
        level : The level to act on. Required.
        only : Act on the objects in these classes only.
        where : Act only where this condition is 0.5 or more.
        model : The model's name, for `classify: {by: ...}` and `score`. Required.
        samples : The samples to learn from. Required.
        layers : The layers that describe objects and their context. By default the first input's bands,
            unless `features` is given.
        elevation : An elevation layer, for height, slope and aspect, or `none`. By default an input called
            `elevation` or `dem`, unless only `features` is given.
        features : Features to learn from as they are.
        context : After how many rounds of mixing with like neighbours the layers are taken, or `none`.
            Default: (3, 12, 36).
        groups : About how many objects make up each of the nested groups above an object, or `none`.
            Default: (4, 16, 64, 256).
        learners : Any of `extra_trees`, `kernel`, `local`, `linear`, `random_forest` and `network`: a list
            to be weighed by cross-validation, or each with its weight.
        priors : How common the classes are: as on the `map`, as in the `samples`, `equal`, or a share each.
            Default: 'map'.
        neighbour_share : The share of its scores that an object takes from like neighbours. Default: 0.88.
        to : Files for the result: text, a table, JSON, a page or a plot.
        """

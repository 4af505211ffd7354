"""Tables, masks, classes and arrays between a project and the Python around it."""

import copy
import json
import pickle
from dataclasses import replace

import geopandas
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

import oboa
from oboa.errors import OboaError
from tests.support import drawn, put_level, write_raster

NAN = np.nan


def by_id(ids):
    return pd.Index(ids, name="id")


@pytest.fixture
def project(tmp_path):
    """Four objects in a row, with image values 1 to 4; the last has two pixels."""
    return drawn([[1, 2, 3, 4, 4]], classes={"oak": None, "ash": None}, out=tmp_path)


@pytest.fixture
def level(project):
    return project.levels["objects"]


def test_a_table_holds_what_was_asked_for_by_id(level):
    expected = pd.DataFrame(
        {"area": [1.0, 1, 1, 2], "mean(image)": [1.0, 2, 3, 4]}, pd.Index([1, 2, 3, 4], name="id")
    )
    pd.testing.assert_frame_equal(level.to_dataframe(["area", "mean(image)"]), expected)
    assert list(level.to_dataframe()) == ["class", "membership", "parent"]
    polygons = level.to_geodataframe({"size": "area"})
    assert polygons.index.tolist() == polygons["id"].tolist() == [1, 2, 3, 4]
    assert polygons.loc[4].geometry.area == polygons.loc[4, "size"] == 2


@given(st.lists(st.integers(1, 4), unique=True, min_size=1))
def test_a_series_goes_by_its_index_wherever_it_enters(ids):
    project = drawn([[1, 2, 3, 4]], classes={"oak": None})
    level, series = project.levels["objects"], pd.Series([10.0 * each for each in ids], by_id(ids))
    expected = [10 * each if each in ids else NAN for each in (1, 2, 3, 4)]
    oboa.feature(lambda objects: series, name="returned")
    oboa.feature(lambda objects: series.to_dict(), name="as_dict")
    level["column"] = series
    for name in ("column", "returned", "as_dict"):
        np.testing.assert_array_equal(level[name], expected)
    project.assign("objects", where=series > 15, to="oak")
    assert level.ids[level.has_class("oak")].tolist() == sorted(each for each in ids if each > 1)
    level.classes = pd.Series([f"c{each}" for each in ids], by_id(ids))
    assert [level.classes[each - 1] for each in ids] == [f"c{each}" for each in ids]


def test_arrays_and_default_indexes_go_in_order(level):
    level["a"], level["b"], level["c"] = [4, 3, 2, 1], pd.Series([4, 3, 2, 1]), 5
    level["d"] = np.ma.masked_equal([1.0, 2, np.inf, 9], 9)
    level["e"] = pd.Series([True, None, False, True], level.ids, "boolean")
    assert level["a + b + c"].tolist() == [13, 11, 9, 7]
    np.testing.assert_array_equal(level["d"], [1, 2, NAN, NAN])
    np.testing.assert_array_equal(level["e"], [1, NAN, 0, 1])
    scores = pd.DataFrame({"oak": [0.2, 0.9], "ash": [0.8, 0.1]}, by_id([3, 1]))
    np.testing.assert_array_equal(level.aligned(scores), [[0.9, 0.1], [NAN, NAN], [0.2, 0.8], [NAN, NAN]])


@pytest.mark.parametrize("mask", [[False, True, False, True], np.arange(4) % 2 == 1, {4: True, 2: True}])
def test_a_mask_can_be_a_list_an_array_or_a_dict(project, level, mask):
    project.assign("objects", where=mask, to="oak")
    assert level.classes.tolist() == ["unclassified", "oak"] * 2
    assert project.history[-1].options["where"] == "values from Python"


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("guess", [1, 2], "2 values, but 'objects' has 4"),
        ("guess", pd.Series([1, 2], [0, 1]), "holds 0, but the ids"),
        ("guess", pd.Series([1, 2], ["1", "2"]), "holds '1', '2', but ids are numbers"),
        ("guess", pd.Series([1, 2], by_id([3, 3])), "3 more than once"),
        ("guess", np.ones((4, 2)), "not a table"),
        ("guess", pd.DataFrame({"a": [1, 2, 3, 4]}), "takes one column"),
        ("guess", pd.date_range("2020", periods=4).to_numpy(), "numbers, true and false, or text"),
        ("x", 1, "already the name of a feature"),
        ("my odds", 1, "cannot be used as a name"),
        ("class", [0.5, 1, 1, 1], "take names"),
    ],
)
def test_values_that_do_not_fit_are_refused(level, name, values, words):
    with pytest.raises(OboaError, match=words):
        level[name] = values
    assert list(level.to_dataframe()) == ["class", "membership", "parent"]


def test_a_text_column_is_compared_and_exported_by_name(project, level):
    level["guess"] = pd.Series(["oak", None, "beech", "oak"], [4, 3, 2, 1], "category")
    assert level["guess"].tolist() == ["oak", "beech", None, "oak"]
    np.testing.assert_array_equal(level['guess in ["oak", "ash"]'], [1, 0, NAN, 1])
    with pytest.raises(OboaError, match="Did you mean 'beech'"):
        level['guess == "beach"']
    written = geopandas.read_file(project.export("objects", to="map.gpkg", features=["guess"]), layer="map")
    assert written["guess"].fillna("").tolist() == ["oak", "beech", "", "oak"]


def test_levels_share_the_codes_of_a_text_column(project, level):
    fine = put_level(project, "fine", [[1, 2, 3, 4, 5]], under="objects")
    level["use"] = ["wood", "farm", "wood", "wood"]
    with pytest.raises(OboaError, match="'fine' has no column 'use'"):
        fine["use"]
    fine["use"] = ["barn", "farm", "wood", "wood", "barn"]
    assert fine["use == parent(use)"].tolist() == [0, 1, 1, 1, 0]


def test_classes_go_back_in_and_new_names_become_classes(project, level):
    level.classes = ["Oak", "ash", None, "beech"]
    level["class"] = {2: "oak"}
    assert level.classes.tolist() == ["oak", "oak", "unclassified", "beech"]
    assert project.ruleset.classes.names == ("unclassified", "oak", "ash", "beech")
    assert level.memberships.tolist() == [1, 1, 0, 1]
    assert "Python" in str(project.explain(0.5, -0.5))


def test_reshaping_carries_labels_and_flags_and_refuses_numbers_and_old_tables(project, level):
    level.classes = ["oak", "oak", "ash", "ash"]
    level["site"], level["wet"], level["trees"] = list("aabc"), [True, True, False, False], [1, 2, 3, 4]
    table = level.to_dataframe(["area"])
    written = pd.read_csv(project.export("objects", to="map.csv", features=["site"], dissolve=True))
    assert written["site"].fillna("").tolist() == ["a", ""]
    project.merge("objects")
    assert level["site"].tolist() == ["a", None]
    assert level["wet"].tolist() == [1, 0]
    with pytest.raises(OboaError, match="set before 'objects' was reshaped"):
        level["trees"]
    with pytest.raises(OboaError, match="before it was reshaped"):
        project.assign("objects", where=table["area"].loc[:2] > 0, to="ash")
    project.segment("objects", method="chessboard", size=1, only="oak")
    assert sorted(level["site"], key=str) == [None, "a", "a"]


def test_columns_survive_saving_and_masks_stay_out_of_the_history(project, level):
    level["guess"], level["odds"] = ["oak", None, "ash", "oak"], [0.1, NAN, 1e300, -2]
    project.assign("objects", where=level.to_dataframe(["area"])["area"] > 1, to="oak")
    project.define(features={"twice": "2 * odds"})
    project.report()
    opened = oboa.open(project.save())
    pd.testing.assert_frame_equal(opened.levels["objects"].to_dataframe(), level.to_dataframe())
    assert opened.levels["objects"]["twice"][3] == -4
    assert opened.history[-1].options["where"] == "values from Python"
    del level["odds"]
    assert "guess" in level and "odds" not in level
    with pytest.raises(OboaError, match="unknown feature 'odds'"):
        level["odds"]


def test_an_edit_that_would_change_nothing_raises(project, level):
    for array in (level.classes, level.memberships):
        with pytest.raises(ValueError, match="read-only"):
            array[:] = array[0]
    project.define(params={"limit": 3})
    with pytest.raises(OboaError, match=r"project\.define"):
        project.params["limit"] = 4
    with pytest.raises(OboaError, match=r"project\.segment"):
        project.levels["other"] = level
    assert json.dumps(project.params) == json.dumps(copy.deepcopy(project.params)) == '{"limit": 3.0}'


def test_a_level_can_be_dropped(project):
    project.segment("middle", below="objects", method="chessboard", size=1)
    project.segment("fine", below="middle", method="chessboard", size=1)
    project.export("middle", to="middle.csv")
    dropped = project.levels["middle"]
    del project.levels["middle"]
    assert repr(dropped) == "<level 'middle': dropped>"
    assert project.levels["fine"].parents.tolist() == [1, 2, 3, 4, 4]
    assert project.report().exists() and "fine" in project._repr_html_()
    assert list(oboa.open(project.save()).levels) == ["objects", "fine"]
    with pytest.raises(OboaError, match="unknown level 'middle'"):
        project.merge("middle")


def test_graphs_carry_any_features(project, level):
    level["guess"] = list("abcd")
    graph = level.to_networkx({"size": "area", "guess": "guess"})
    assert graph.nodes[4] == {"class": "unclassified", "size": 2, "guess": "d"}
    assert nx.utils.edges_equal(graph.edges, [(1, 2), (2, 3), (3, 4)])
    put_level(project, "fine", [[1, 2, 3, 4, 5]], under="objects")
    assert len({id(own) for *_, own in graph.edges.data()}) == graph.number_of_edges() > 1
    tree = project.to_networkx(["area"])
    assert [tree.nodes[child]["area"] for child in tree["objects", 4]] == [1, 1]
    with pytest.raises(nx.NetworkXError, match="Frozen"):
        level.adjacency.remove_node(1)
    assert "area" not in project.hierarchy.nodes["objects", 4]


@pytest.mark.filterwarnings("ignore:Transform that is non-rectilinear")
@pytest.mark.parametrize("turn", [0, 20])
def test_layers_and_maps_come_out_where_they_lie(tmp_path, turn):
    values = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    transform = rasterio.Affine(10, 0, 500_000, 0, -20, 5_000_000) @ rasterio.Affine.rotation(turn)
    image = write_raster(tmp_path / "image.tif", values, transform=transform, bands=("red", "nir"))
    project = oboa.Project({"image": image})
    level = put_level(project, "objects", [[1, 1, 0], [2, 2, 2]], classes=["mixed wood", None])
    stack, classes = project.to_xarray(), level.to_xarray()
    np.testing.assert_array_equal(stack.sel(band="nir"), values[1])
    np.testing.assert_array_equal(project.to_xarray("nir - red"), np.full((2, 3), 6))
    np.testing.assert_array_equal(classes, [[1, 1, NAN], [0, 0, 0]])
    np.testing.assert_array_equal(level.to_xarray("mean(red)"), [[0.5, 0.5, NAN], [4, 4, 4]])
    assert classes.attrs["flag_meanings"] == "unclassified mixed_wood"
    classes.rio.to_raster(tmp_path / "classes.tif")
    with rasterio.open(tmp_path / "classes.tif") as written:
        assert written.crs == "EPSG:32633" and written.transform.almost_equals(transform)
    assert oboa.Project({"again": stack}).scene.grid.transform.almost_equals(transform)


def state_of(project):
    ruleset, level = project.ruleset, project.levels["objects"]
    definitions = {**ruleset.numbers, **ruleset.layers, **ruleset.features, **ruleset.inputs}
    found = list(project.levels), list(project.scene.inputs), ruleset.samples, ruleset.classes.names
    return definitions, found, len(project.history), level.to_dataframe().to_dict(), level["area"].tolist()


def _after(*steps):
    return lambda project: project.repeat(
        [*steps, {"assign": {"level": "objects", "to": "nonesuch"}}], times=1
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda project: project.define(features={"good": "area", "bad": object()}),
        lambda project: project.define(params={"p": "nonsense"}, inputs={"more": np.ones((1, 5))}),
        lambda project: project.define(inputs={"missing": "missing.tif"}),
        lambda project: project.define(classes={"new": None, "oak": {"any_of": ["nonesuch"]}}),
        lambda project: project.compute("objects", values={"a": "level_mean(area)", "b": "area"}),
        _after({"assign": {"level": "objects", "to": "oak"}}, {"merge": "objects"}),
        _after({"segment": {"level": "fine", "below": "objects", "method": "chessboard", "size": 1}}),
        _after({"compute": {"level": "objects", "values": {"a": "level_mean(area)"}}}),
        _after({"export": {"level": "objects", "to": "map.csv"}}),
    ],
)
def test_a_refused_call_changes_nothing(project, level, call):
    level["trees"], level.classes = [1, 2, 3, 4], ["ash", None, None, None]
    before = state_of(project)
    with pytest.raises(OboaError):
        call(project)
    assert state_of(project) == before
    assert not list(project.outputs.folder.iterdir())
    assert "Python" in str(project.explain(0.5, -0.5))


def test_a_classification_that_fails_among_the_children_is_undone():
    project = drawn([[1, 2]], classes={"wood": {"when": "true", "children": {"oak": "mean(image)"}}})
    with pytest.raises(OboaError, match="must lie between 0 and 1"):
        project.classify("objects", classes="wood")
    assert project.levels["objects"].classes.tolist() == ["unclassified"] * 2


@pytest.mark.parametrize("expression", ["of_objects", "of_pixels(image)", "mean(2 * of_blocks(image)) / 2"])
def test_each_call_sees_what_a_custom_function_returns_now(project, level, expression):
    now = [0]
    oboa.feature(lambda objects: np.full(4, now[0]), name="of_objects")
    oboa.pixel_feature(lambda values: now[0], name="of_pixels")
    oboa.layer_function(lambda values: 0 * values + now[0], name="of_blocks")
    assert level[expression][0] == 0
    now[0] = 1
    project.assign("objects", where=f"{expression} == 1", to="oak")
    assert level.has_class("oak").all()
    now[0] = 2
    assert level.to_dataframe({"x": expression}).loc[1, "x"] == 2
    now[0] = 3
    assert level[expression][0] == 3
    assert project.to_xarray("of_blocks(image)").max() == 3


def test_a_custom_function_runs_once_in_a_call(level):
    calls = []
    oboa.feature(lambda objects: calls.append(1) or objects.ids, name="counted")
    level.to_dataframe(["counted", "counted * 2"])
    assert len(calls) == 1


def test_hand_made_layers_are_measured_apart(project, level):
    image, values = project.scene.layer("image"), np.zeros((1, 5))
    made = oboa.Layer((1, 5), lambda window: values[window.slices])
    assert level.measure("mean", image)[0] == 1
    assert level.measure("mean", made)[0] == 0
    values += 7
    assert level.measure("mean", made)[0] == 7
    assert level.measure("mean", replace(image, reader=made.reader))[0] == 7


def test_a_layer_of_the_scene_keeps_its_key_and_so_its_measurements(project):
    image = project.scene.layer("image * 2")
    assert project.scene.vouched(image).key == image.key


def _read_back(project, level):
    return geopandas.read_file(project.export("objects", to="map.gpkg", features=["x"]), layer="map")


def _joined_to_points(_, level):
    points = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([9, 4.5, 2.5], [-0.5] * 3))
    polygons = level.to_geodataframe(["x"])
    return points.set_crs(polygons.crs).sjoin(polygons)


@pytest.mark.parametrize(
    "numbered",
    [
        lambda _, level: level.to_dataframe(["x"]).reset_index().query("x > 2"),
        lambda _, level: level.to_dataframe(["x"]).sort_values("x", ascending=False).reset_index(),
        lambda _, level: level.to_geodataframe(["x"]).reset_index(drop=True).query("x > 2"),
        lambda project, level: _read_back(project, level).query("x > 2"),
        _joined_to_points,
        lambda project, level: _joined_to_points(project, level).rename_axis("plot"),
    ],
)
def test_row_numbers_are_not_taken_for_ids(project, level, numbered):
    table = numbered(project, level)
    with pytest.raises(OboaError, match="set_index"):
        level["kept"] = table["x"]
    level["kept"] = table.set_index("id")["x"]
    assert level["kept"][2:].tolist() == [2.5, 4]


@pytest.mark.parametrize("kind", ["to_dataframe", "to_geodataframe"])
def test_a_part_of_an_own_table_goes_back_in(level, kind):
    table = getattr(level, kind)(["x"])
    part = table.copy().query("x > 2").sort_values("x", ascending=False).dropna(subset="x")
    level["a"], level["b"] = part["x"], pd.Series(part["x"].to_numpy(), part.index).rename_axis("id")
    level["c"], level["d"] = table.loc[[4, 3], "x"], pickle.loads(pickle.dumps(part))["x"]
    for name in "abcd":
        np.testing.assert_array_equal(level[name], [NAN, NAN, 2.5, 4])
    assert b"oboa.objects" not in pickle.dumps(table)


@pytest.mark.parametrize("kind", ["to_dataframe", "to_geodataframe"])
def test_scores_on_the_index_of_an_old_table_are_refused(project, level, kind):
    scores = pd.DataFrame({"oak": 0.2, "ash": 0.8}, getattr(level, kind)().index)
    project.classify("objects", by=scores)
    project.segment("objects", method="chessboard", size=1)
    with pytest.raises(OboaError, match=r"before it was reshaped|for only some objects"):
        project.classify("objects", by=scores)


@pytest.mark.parametrize("kind", ["to_dataframe", "to_geodataframe"])
def test_a_table_serves_another_level_only_by_that_levels_ids(project, level, kind):
    fine = put_level(project, "fine", [[1, 2, 3, 4, 5]], under="objects")
    with pytest.raises(OboaError, match="objects of 'objects', whose ids are not those of 'fine'"):
        fine["size"] = getattr(level, kind)(["area"])["area"]
    level["size"] = getattr(fine, kind)(["area"])["area"].groupby(fine.parents).sum()
    assert level["size"].tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda project: project.classify("objects", by=np.ones((4, 2))), "a DataFrame with a column"),
        (lambda project: project.assign("objects", where=[1, 3], to="oak"), "a mask such as"),
        (lambda project: project.assign(project.levels["objects"], to="oak"), "as in 'objects'"),
        (lambda project: project.assess("objects", reference="image"), "`categorical: true`"),
        (lambda project: project.levels["objects"]["nearest(image, area, label=oak)"], "`categorical: true`"),
    ],
)
def test_likely_slips_are_told_what_to_give(project, call, words):
    with pytest.raises(OboaError, match=words):
        call(project)

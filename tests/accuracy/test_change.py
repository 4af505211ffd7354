import json
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
from scipy import ndimage
from sklearn.metrics import confusion_matrix

import oboa
from oboa.accuracy.slivers import Slivers
from oboa.errors import OboaError
from tests.accuracy.builders import boxes, painted, patchy, traced, write_map
from tests.scene.files import UTM
from tests.support import command, put_level

NAMES = {1: "land", 2: "lake"}
# One lake grows, one shrinks, one is drawn a pixel off, one dries up, one splits; then one is new.
BEFORE = [(1, 1, 5, 5), (10, 1, 18, 9), (22, 1, 30, 9), (1, 20, 5, 24), (20, 20, 24, 36)]
AFTER = [(1, 1, 5, 9), (10, 1, 14, 9), (22, 2, 30, 10), (20, 20, 24, 26), (20, 30, 24, 36), (10, 30, 15, 35)]
FATES = ["appeared", "grew", "shrank", "shrank", "shrank", "stayed", "vanished"]


def lakes(tmp_path, name, windows):
    """The lakes of one date as a raster, as polygons that tile the ground, and as lakes alone."""
    values = 1 + painted(windows, 1)
    polygons = traced(values, NAMES)
    return write_map(tmp_path / f"{name}.tif", values, NAMES), polygons, polygons[polygons.label == "lake"]


@pytest.mark.parametrize("forms", [(0, 0), (0, 1), (1, 0), (1, 1), (2, 2), (2, 0)])
def test_lakes_worked_by_hand(tmp_path, forms):
    before, after = lakes(tmp_path, "a", BEFORE)[forms[0]], lakes(tmp_path, "b", AFTER)[forms[1]]
    change = oboa.change(before, after, min_width=45, background="land")
    table = pandas.DataFrame(change.columns()).set_index(["from", "to"])
    assert table.loc["land", "lake"].tolist() == pytest.approx([0.09 * (16 + 8 + 25), 0.09 * 8, 2])
    assert table.loc["lake", "land"].tolist() == pytest.approx([0.09 * (32 + 8 + 16 + 16), 0.09 * 8, 3])
    polygons = change.to_geodataframe()
    assert polygons.area.tolist() == pytest.approx([900 * pixels for pixels in (32, 25, 16, 16, 16)])
    assert polygons["area"].sum() == pytest.approx(change.changed) == 0.09 * 105
    objects = change.fates.to_geodataframe().query("`class` == 'lake'")
    assert sorted(objects.fate) == FATES
    split = objects[objects.before > 5.7].query("fate == 'shrank' and after > 4")
    assert split.after.tolist() == pytest.approx([4.32] * 2) and split.area.tolist() == [21600] * 2


def test_slivers_go_by_the_pixel_or_by_the_size_of_the_objects(tmp_path):
    before, after = lakes(tmp_path, "a", BEFORE), lakes(tmp_path, "b", AFTER)
    change = oboa.change(before[0], after[0])
    assert (change.min_width, len(change.to_geodataframe())) == (45, 5)
    assert len(oboa.change(before[0], after[0], min_width=0).to_geodataframe()) == 7
    assert len(oboa.change(before[0], after[0], min_area=20_000).to_geodataframe()) == 2
    shifted = before[2].set_geometry(before[2].translate(2, 1)).to_crs(4326)
    change = oboa.change(before[2], shifted)
    assert change.changed == 0 < change.slivers.sum()
    assert set(change.fates.columns()["fate"]) == {"stayed"}
    change.save(tmp_path / "nothing.gpkg")
    assert geopandas.read_file(tmp_path / "nothing.gpkg").empty


@pytest.mark.parametrize("width", [20, 45, 60, 75, 140])
@pytest.mark.parametrize(
    "placing",
    [
        {"transform": UTM},
        {"transform": UTM @ UTM.rotation(20) @ UTM.scale(1, 0.6)},
        {"transform": UTM @ UTM.shear(25)},
        {"transform": UTM.translation(10, 55) @ UTM.scale(0.0004, -0.0004), "crs": "EPSG:4326"},
    ],
    ids=["square", "turned", "sheared", "degrees"],
)
def test_pixels_tell_the_same_slivers_as_buffers(tmp_path, width, placing):
    changed = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(20, 540)), 1.3) > 0.08
    paths = [
        write_map(tmp_path / f"{date}.tif", 1 + date * changed.astype(np.uint8), **placing) for date in (0, 1)
    ]
    every = oboa.change(*paths, min_width=0).to_geodataframe()
    narrow = Slivers(0, width).among(every, 1e4 * every["area"].to_numpy())
    assert not narrow.all()
    kept = oboa.change(*paths, min_width=width).to_geodataframe()
    assert set(kept.geometry.to_wkb()) == set(every[~narrow].geometry.to_wkb())


def test_a_speck_neither_appears_nor_vanishes(tmp_path):
    speckled = lakes(tmp_path, "b", [*BEFORE, (35, 5, 36, 6), (38, 5, 39, 30)])[0]
    counts = oboa.change(lakes(tmp_path, "a", BEFORE)[0], speckled).fates.counts()
    assert counts["lake"] == {"appeared": 0, "vanished": 0, "grew": 0, "shrank": 0, "stayed": 5}


@pytest.mark.parametrize("seed", range(3))
def test_the_table_is_the_confusion_matrix_and_the_polygons_are_its_changes(tmp_path, seed):
    before, after = patchy((30, 40), seed)
    before[:4, :9] = 0
    expected = 0.09 * confusion_matrix(before[before > 0], after[before > 0], labels=[1, 2, 3])
    present = np.ix_(*[expected.sum(axis=0) + expected.sum(axis=1) > 0] * 2)
    paths = write_map(tmp_path / "a.tif", before), write_map(tmp_path / "b.tif", after)
    change = oboa.change(*paths, min_width=0)
    assert change.matrix == pytest.approx(expected[present])
    polygons = change.to_geodataframe()
    assert polygons.is_valid.all() and not change.slivers.any()
    assert polygons.union_all().area == pytest.approx(900 * np.sum((before != after) & (before > 0)))
    assert oboa.change(*paths[::-1], workers=1, memory="5MB").matrix == pytest.approx(change.matrix.T)


def test_maps_on_different_grids_meet_on_the_finer(tmp_path):
    fine = (1 + painted(AFTER, 1)).repeat(3, axis=0).repeat(3, axis=1)
    fine[:3, -1] = 2
    after = write_map(tmp_path / "fine.tif", fine, NAMES, transform=UTM @ UTM.scale(1 / 3))
    change = oboa.change(lakes(tmp_path, "a", BEFORE)[0], after)
    assert change.matrix[0, 1] == pytest.approx(0.09 * 49 + 0.03)
    assert change.changed == pytest.approx(0.09 * 105)


def test_only_the_ground_asked_for_is_compared(tmp_path):
    for before, after in zip(lakes(tmp_path, "a", BEFORE), lakes(tmp_path, "b", AFTER), strict=True):
        change = oboa.change(before, after, extent=boxes([(0, 0, 8, 40)]), background="land")
        assert (change.matrix.sum(), change.changed) == pytest.approx((0.09 * 320, 0.09 * 32))
        assert sum(change.fates.counts()["lake"].values()) == 2


def test_the_step_and_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = {"path": lakes(tmp_path, "a", BEFORE)[0], "categorical": True}
    project = oboa.Project({"earlier": earlier}, classes={"land": None, "lake": None})
    put_level(project, "later", 1 + painted(AFTER, range(1, 7)), classes=["land", *["lake"] * 6])
    change = project.change(before="earlier", after="later", to=["c.gpkg", "c.csv", "c.png"], fates="o.shp")
    assert change.changed == pytest.approx(0.09 * 105)
    assert sorted(geopandas.read_file("out/o.shp").query("`class` == 'lake'").fate) == FATES
    project.export("later", to="later.gpkg")
    words = ["change", "a.tif", "out/later.gpkg", "-o", "c.geojson", "-o", "c.csv", "--fates", "o.csv"]
    assert json.loads(command(*words, "--json").stdout)["fates"] == change.fates.counts()
    assert geopandas.read_file("c.geojson").to_crs(32618).area.sum() == pytest.approx(900 * 105)
    assert pandas.read_csv("c.csv").area_ha.sum() == pytest.approx(144)
    assert "overwrite an input" in command("change", "a.tif", "out/later.gpkg", "-o", "out/later.gpkg").output
    with pytest.raises(OboaError, match="Did you mean 'later'"):
        project.change(before="earlier", after="latr")


def test_a_new_class_is_a_change_but_no_class_in_common_is_a_mistake(tmp_path):
    before = lakes(tmp_path, "a", BEFORE)[0]
    town = write_map(tmp_path / "b.tif", 1 + 2 * painted(BEFORE, 1), {1: "land", 3: "town"})
    assert oboa.change(before, town).to_geodataframe()["to"].unique().tolist() == ["town"]
    other = write_map(tmp_path / "c.tif", 1 + painted(BEFORE, 1), {1: "dry", 2: "wet"})
    with pytest.raises(OboaError, match="match no class"):
        oboa.change(before, other)
    assert oboa.change(before, other, mapping={"dry": "land", "wet": "lake"}).changed == 0


def test_the_guides_ruleset_finds_the_fields_that_turned(tmp_path):
    root = Path(__file__).parents[2]
    oboa.run(root / "rulesets/change.yaml", out=tmp_path)
    with rasterio.open(root / "sample_data/crops/ndvi.tif") as ndvi:
        april, august = ndvi.read([3, 7]) * ndvi.scales[0] + ndvi.offsets[0] >= 0.45
    polygons = geopandas.read_file(tmp_path / "changes.gpkg")
    found = polygons.groupby("to")["area"].sum()
    by_pixel = 0.04 * np.array([np.sum(april & ~august), np.sum(august & ~april)])
    assert [found["bare"], found["green"]] == pytest.approx(by_pixel, rel=0.1)
    assert polygons.area.min() >= 5000


def test_real_lakes_change_alike_as_levels_and_as_polygons(scenes, tmp_path):
    levels = []
    for day, wetness in {"2012-07-31": 0.1, "2014-07-20": 0.3}.items():
        image = {"path": scenes / f"dakota_naip/naip_{day}.tif", "bands": ["red", "green", "blue", "nir"]}
        project = oboa.Project({"image": image}, classes={"water": None}, out=tmp_path)
        project.segment("patches", scale=20)
        project.assign("patches", where=f"mean(normalized_difference(green, nir)) > {wetness}", to="water")
        project.export("patches", only="water", dissolve=True, to=f"{day}.gpkg")
        levels.append(project.levels["patches"])
    on_grid, overlaid = oboa.change(*levels), oboa.change(*sorted(tmp_path.glob("201*.gpkg")))
    assert on_grid.changed == pytest.approx(overlaid.changed) and on_grid.changed > 50
    assert on_grid.fates.counts() == overlaid.fates.counts()


def test_maps_of_different_places_are_refused(tmp_path):
    raster, tiling, lakes_alone = lakes(tmp_path, "a", BEFORE)
    elsewhere = lakes_alone.set_geometry(lakes_alone.translate(200_000))
    for before in (raster, tiling, lakes_alone):
        with pytest.raises(OboaError, match="overlap is empty"):
            oboa.change(before, elsewhere)


def test_files_of_one_name_go_by_their_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for year, windows in (("2012", BEFORE), ("2014", AFTER)):
        Path(year).mkdir()
        lakes(Path(year), "lakes", windows)
    assert str(oboa.change("2012/lakes.tif", "2014/lakes.tif")).startswith(
        "Change from 2012/lakes.tif to 2014/"
    )


@pytest.mark.parametrize("bare_first", [True, False])
def test_outlines_with_no_field_take_the_class_of_the_other_date(bare_first):
    bare, named = boxes([(0, 0, 4, 4)]), boxes([(0, 0, 4, 4), (8, 8, 12, 12)], kind=["house", "house"])
    found = oboa.change(bare, named) if bare_first else oboa.change(named, bare)
    fates = found.fates.to_geodataframe()
    assert set(fates["class"]) == {"house"}
    assert sorted(fates["fate"]) == (["appeared", "stayed"] if bare_first else ["stayed", "vanished"])


def test_an_image_as_the_extent_leaves_out_what_lies_beyond_it(tmp_path):
    image = write_map(tmp_path / "image.tif", np.ones((3, 10, 10)))
    register, mapped = boxes([(0, 0, 4, 4), (20, 20, 24, 24)]), boxes([(0, 0, 4, 4)])
    found = oboa.change(register, mapped, extent=image)
    assert list(found.fates.to_geodataframe()["fate"]) == ["stayed"]
    assert found.matrix.sum() == pytest.approx(0.09 * 100)

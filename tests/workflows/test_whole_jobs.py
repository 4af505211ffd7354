"""Lakes, tree crowns and parcels on real scenes, from the image to exported polygons."""

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely
from rasterio.features import geometry_mask

import oboa
from scripts.make_village import make_village
from tests.conftest import ROOT


def run(name, out):
    return oboa.run(ROOT / "tests" / "rulesets" / f"{name}.yaml", out=out)


def test_the_lakes_are_dark_on_a_date_that_the_rules_never_saw(scenes, tmp_path):
    run("dakota_lakes", tmp_path)
    lakes, fields = (
        geopandas.read_file(tmp_path / f"{name}.gpkg", layer=name) for name in ("lakes", "fields")
    )
    with rasterio.open(scenes / "dakota_naip/naip_2015-09-26.tif") as later:
        dark = later.read(4) < 100
        in_lake = geometry_mask(lakes.geometry, later.shape, later.transform, invert=True)
    assert dark[in_lake].mean() > 0.8
    assert dark[~in_lake].mean() < 0.05
    assert abs(lakes["hectares"].sum() * 1e4 + fields["area"].sum() - dark.size * 25) < 1
    hectares = lakes.groupby("class")["hectares"].sum()
    assert hectares["grown"] > 10 * hectares.get("shrunk", 0)


def test_half_of_the_crown_boxes_are_found_with_settings_chosen_by_eye_on_them(scenes, tmp_path):
    (quality,) = run("neon_crowns", tmp_path).results.values()
    crowns = geopandas.read_file(tmp_path / "crowns.gpkg", layer="crowns").geometry
    boxes = geopandas.read_file(scenes / "neon_crowns/crown_boxes.gpkg").geometry
    best = np.array([(crowns.intersection(box).area / crowns.union(box).area).max() for box in boxes])
    assert quality["found"] == (best > 0.5).sum() > len(boxes) / 2
    assert len(crowns) < 1.3 * len(boxes)


def test_parcels_that_were_held_back_are_mapped_better_than_by_the_commonest_class(scenes, tmp_path):
    project = run("slovenia_parcels", tmp_path)
    results = project.results
    for name in ("by parcel", "by area"):
        figures = results[name].to_json()
        assert figures["overall"] > max(figures["share"]) + 0.1
        assert not figures["left_out"]["training"]
    parcels = geopandas.read_file(tmp_path / "parcels.gpkg", layer="parcels")
    register = geopandas.read_file(scenes / "slovenia/parcels.gpkg")
    assert parcels[register.columns].equals(register)
    on_image = register.intersects(project.scene.grid.footprint)
    assert parcels["class"].notna().equals(on_image)
    # One sliver lies in a pixel that another parcel needs.
    assert (
        len(set(project.levels["parcels"]["source_id"]))
        == len(project.levels["parcels"])
        == len(register) - 1
    )


def test_the_parcels_guide_confirms_the_declared_crops(tmp_path):
    oboa.run(ROOT / "rulesets" / "parcels.yaml", out=tmp_path)
    fields = geopandas.read_file(tmp_path / "fields.gpkg", layer="fields")
    declared = geopandas.read_file(ROOT / "sample_data/crops/plots.geojson")
    assert fields[declared.columns].equals(declared)
    assert set(fields["class"][fields["crop"] == "barley"]) == {"winter_crop"}
    assert fields["agrees"].mean() > 0.95


def test_the_forest_map_is_clipped_at_a_hectare_corrected_and_printed(tmp_path, caplog):
    caplog.set_level("INFO", "oboa")
    oboa.run(ROOT / "rulesets" / "forest_map.yaml", out=tmp_path)
    stands = geopandas.read_file(tmp_path / "forest.gpkg", layer="forest").explode()
    estate, corrections = (
        geopandas.read_file(ROOT / f"sample_data/forest/{name}.geojson") for name in ("estate", "corrections")
    )
    assert shapely.coverage_is_valid(stands.geometry.to_numpy())
    assert stands.area.min() >= 10_000
    assert stands.union_all().symmetric_difference(estate.union_all()).area < 1
    under = corrections.set_geometry(corrections.centroid).sjoin(stands)
    assert under["class_left"].tolist() == under["class_right"].tolist() == corrections["class"].tolist()
    areas = pandas.read_csv(tmp_path / "areas.csv", index_col="class")["area"]
    assert areas.to_dict() == pytest.approx(stands.dissolve("class").area.to_dict(), abs=0.01)
    assert (tmp_path / "forest.pdf").read_bytes().startswith(b"%PDF")
    # Two exports dissolve the same level, which is no work of an earlier run.
    assert "export stands" in caplog.text
    assert "Reused" not in caplog.text


def test_the_footprints_guide_finds_touching_houses_apart_and_squares_them(tmp_path):
    project = oboa.run(ROOT / "rulesets" / "footprints.yaml", out=tmp_path)
    found = geopandas.read_file(tmp_path / "buildings.gpkg", layer="buildings").geometry
    houses = geopandas.read_file(ROOT / "sample_data/village/houses.geojson").geometry
    assert len(houses.buffer(0.1).union_all().geoms) < len(houses) == len(found)
    assert min((found.intersection(each).area / found.union(each).area).max() for each in houses) > 0.7
    assert found.count_coordinates().median() <= 9
    assert project.results["accuracy of roofs"].f1 == 1


def test_the_script_remakes_the_village(tmp_path):
    make_village(tmp_path)
    bundled = ROOT / "sample_data/village"
    for name in ("houses.geojson", "samples.geojson"):
        assert (tmp_path / name).read_text() == (bundled / name).read_text()
    with rasterio.open(tmp_path / "image.tif") as made, rasterio.open(bundled / "image.tif") as kept:
        assert np.abs(made.read().astype(int) - kept.read()).max() <= 1

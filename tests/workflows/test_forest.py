import json
import runpy
import shutil
import sys
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
from click.testing import CliRunner

import oboa
from oboa.cli import main
from tests.support import write_raster

ROOT = Path(__file__).parents[2]
FOREST = ROOT / "sample_data" / "forest"


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def true_classes():
    with rasterio.open(FOREST / "truth.tif") as dataset:
        return set(json.loads(dataset.tags()["CLASS_NAMES"]).values())


@pytest.mark.skipif(sys.platform == "win32", reason="The scene was made on Linux, and a few pixels differ.")
def test_the_script_remakes_the_bundled_scene(tmp_path):
    runpy.run_path(str(ROOT / "scripts" / "make_forest.py"))["make_forest"](tmp_path, seed=0)
    for name in ("image.tif", "dem.tif", "truth.tif"):
        np.testing.assert_array_equal(read(tmp_path / name), read(FOREST / name))
    for name in ("plots.geojson", "estate.geojson", "corrections.geojson", "mixtures.csv"):
        assert (tmp_path / name).read_text(encoding="utf-8") == (FOREST / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(("workflow", "levels"), [("nearest", 1), ("membership", 3), ("integrated", 4)])
def test_each_workflow_maps_every_type_and_beats_the_pixel_baseline(workflow, levels, tmp_path):
    project = oboa.run(ROOT / "rulesets" / f"forest_{workflow}.yaml", out=tmp_path)
    objects, pixels = (
        project.results["accuracy of patches"],
        project.assess(layer="baseline", reference="truth"),
    )
    assert len(project.levels) == levels
    assert set(geopandas.read_file(tmp_path / "forest_types.gpkg", layer=0)["class"]) == true_classes()
    assert objects.kappa > pixels.kappa + 0.1
    assert objects.overall < 0.8


@pytest.mark.parametrize("workflow", ["membership", "integrated"])
def test_every_corrector_finds_strays_and_no_shadow_is_left(workflow, tmp_path):
    project = oboa.run(ROOT / "rulesets" / f"forest_{workflow}.yaml", out=tmp_path)
    stands, correctors = project.levels["stands"], [name for name in project.class_tree if "_to_" in name]
    assert len(correctors) == 6
    assert all(stands[f"has_class({name})"].any() for name in correctors)
    assert stands["within(shadow)"].any()
    assert not stands["has_class(in_shadow)"].any()


def test_fuzzy_memberships_sum_to_one_and_follow_the_true_share_of_beech(tmp_path):
    oboa.run(ROOT / "rulesets" / "fuzzy_forest.yaml", out=tmp_path)
    memberships, (truth,) = read(tmp_path / "memberships.tif"), read(FOREST / "truth.tif")
    np.testing.assert_allclose(memberships.sum(axis=0), 1, atol=1e-5)
    pure_beech, mixed_beech, pure_hornbeam, mixed_hornbeam = (
        memberships[0][truth == code].mean() for code in (1, 2, 3, 4)
    )
    assert pure_beech > mixed_beech > mixed_hornbeam > pure_hornbeam


def test_context_helps_and_fitted_constants_are_noted_once(tmp_path):
    ruleset = ROOT / "rulesets" / "terrain_and_context.yaml"
    result = CliRunner().invoke(main, ["run", str(ruleset), "--out", str(tmp_path)], catch_exceptions=False)
    plain, aided = (
        oboa.assess(tmp_path / f"{name}.tif", FOREST / "truth.tif", training=FOREST / "plots.geojson")
        for name in ("plain", "with_context")
    )
    assert aided.kappa > plain.kappa + 0.05
    assert result.stdout.count("Error matrix") == 3
    assert "{'c'" not in result.stdout


def test_the_example_of_the_rule_language_runs_on_matching_files(tmp_path):
    shutil.copy(ROOT / "tests" / "rulesets" / "beech_and_hornbeam.yaml", tmp_path)
    shutil.copy(FOREST / "dem.tif", tmp_path)
    with rasterio.open(FOREST / "image.tif") as image:
        write_raster(tmp_path / "etm.tif", image.read(), transform=image.transform, crs=image.crs)
    plots = geopandas.read_file(FOREST / "plots.geojson")
    plots["species"] = plots.pop("class").str.extract("(beech|hornbeam)")
    plots.dropna().to_file(tmp_path / "plots.gpkg")

    project = oboa.run(tmp_path / "beech_and_hornbeam.yaml", out=tmp_path / "out")

    polygons = geopandas.read_file(tmp_path / "out" / "forest_types.gpkg", layer=0)
    assert set(polygons["class"]) - {"unclassified"} == {"pure_beech", "mixed_beech", "all_hornbeam"}
    assert polygons["hectares"].sum() == pytest.approx(360 * 360 * 0.09)
    assert project.levels["stands"]["has_class(shadow)"].any()


def test_the_integrated_workflow_runs_on_a_real_scene(scenes, tmp_path):
    project = oboa.run(ROOT / "tests" / "rulesets" / "para.yaml", out=tmp_path)
    forests = {"high_north_forest", "high_south_forest", "low_forest"}
    mapped = set(geopandas.read_file(tmp_path / "forest.gpkg", layer=0)["class"])
    assert list(project.levels) == ["cover", "types", "stands", "patches"]
    assert mapped == {"water", "road", "cleared", "fallen_dry", *forests}
    assert project.levels["cover"]["has_class(shadow)"].any()
    assert project.results["accuracy of patches"].kappa > 0.9

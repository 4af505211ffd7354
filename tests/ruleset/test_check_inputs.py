"""Mistakes that checking finds from the inputs' headers and labels."""

import subprocess
import sys

import numpy as np
import pyproj
import pytest
from rasterio.crs import CRS

import oboa
from oboa.errors import RulesError
from tests.classification.sampled import points
from tests.support import write_raster

RULES = """\
oboa: 1
inputs:
  image: image.tif
  sunny: {{path: image.tif, bands: [lit], metadata: MTL.txt}}
  plots: {plots}
classes:
  oak:
    when: {when}
process:
  - split_samples: {{samples: plots, train: training, test: checks}}
  - segment: {{level: stands, scale: 5}}
  - classify: {{level: stands, classes: [oak]}}
"""


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    write_raster(folder / "image.tif", np.ones((2, 2), "uint8"))
    (folder / "MTL.txt").write_text("SUN_ELEVATION = 30\nSUN_AZIMUTH = 150", encoding="utf-8")
    (folder / "plots.csv").write_text("x,y,label\n1,1,Ash\n2,2,beech", encoding="utf-8")
    for suffix in ("gpkg", "geojson"):
        points(["Ash", "beech"], [0, 1], wet=[True, False]).set_crs(4326).to_file(folder / f"plots.{suffix}")

    def write(when, plots="plots.gpkg"):
        (folder / "rules.yaml").write_text(RULES.format(when=when, plots=plots), encoding="utf-8")
        return folder / "rules.yaml"

    return write


@pytest.mark.parametrize("plots", ["plots.gpkg", "plots.geojson", "plots.csv"])
@pytest.mark.parametrize(
    "when",
    [
        "nearest(plots, mean(image))",
        "nearest(training, mean(image))",
        "mean(random_forest(plots, image))",
        "mean(1 - likelihood(plots, image, label=oak))",
    ],
)
def test_a_class_without_samples_is_found(rules, when, plots):
    with pytest.raises(RulesError, match=r"rules.yaml:8:\d+: 'plots' has no samples of 'oak'.* Ash, beech"):
        oboa.check(rules(when, plots))


@pytest.mark.parametrize(
    ("when", "plots"),
    [
        ("nearest(plots, mean(image), label=ash)", "plots.gpkg"),
        ("nearest(plots, mean(image))", "{path: plots.gpkg, legend: {ash: oak}}"),
        ("nearest(plots, mean(image))", '{path: plots.gpkg, field: wet, legend: {"true": oak}}'),
        ("mean(fuzzy_likelihood(plots, image, partition=plots))", "plots.gpkg"),
        ("mean(minnaert(2 * lit, image)) > 1", "plots.gpkg"),
        ("mean(illumination(image, 30, 0))", "plots.gpkg"),
    ],
)
def test_what_may_work_passes(rules, when, plots):
    assert isinstance(oboa.check(rules(when, plots)), oboa.Ruleset)


@pytest.mark.parametrize(
    ("when", "missing"),
    [
        ("mean(illumination(lit))", "sun_elevation and sun_azimuth"),
        ("mean(minnaert(image, lit, sun_elevation=30)) > 1", "sun_azimuth"),
    ],
)
def test_missing_sun_angles_are_found(rules, when, missing):
    with pytest.raises(RulesError, match=rf"rules.yaml:8:16: \w+ needs {missing}, which the tags of 'image'"):
        oboa.check(rules(when))


@pytest.mark.parametrize("plots", ["plots.gpkg", "plots.csv"])
def test_finding_a_label_imports_nothing_heavy(rules, plots):
    script = "import sys, oboa; oboa.check(sys.argv[1]); print(*sys.modules)"
    path = rules("nearest(plots, mean(image), label=ash)", plots)
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True)
    assert not {b"pandas", b"shapely", b"pyogrio"} & set(run.stdout.split())


@pytest.mark.parametrize("crs", ["EPSG:32634", 32634, CRS.from_epsg(32634), pyproj.CRS(32634)])
def test_an_input_takes_its_crs_in_any_usual_form(tmp_path, crs):
    write_raster(tmp_path / "image.tif", np.ones((2, 2), "uint8"), crs=None)
    project = oboa.Project({"image": {"path": tmp_path / "image.tif", "crs": crs}}, out=tmp_path / "out")
    assert project.scene.grid.crs.to_epsg() == 32634
    project.save()
    assert oboa.open(tmp_path / "out").scene.grid.crs.to_epsg() == 32634

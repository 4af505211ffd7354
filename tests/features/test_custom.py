import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import ndimage

import oboa
from oboa.cli import main
from oboa.expressions import functions
from oboa.project.plugins import load_plugins
from tests.features.patches import patches
from tests.support import drawn, put_level, write_raster

GUIDE = Path(__file__).parents[2] / "docs/guides/custom-features.md"
GUIDE_CODE = "\n".join(re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL))
IMPORTS = "import numpy as np, numpy.typing as npt, oboa; from typing import *"
NAN = np.nan
RULES = """
oboa: 1
inputs: {image: {path: image.tif, bands: [green, red]}}
process:
  - segment: {level: objects, scale: 1}
  - export: {level: objects, to: objects.csv, features: [greenness, spread(red)]}
"""


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(functions, "_CUSTOM", {})


@pytest.fixture(params=["", "from __future__ import annotations"], ids=["evaluated", "postponed"])
def plug(request, tmp_path):
    """Loads code as a plugin, in which it starts on line 3."""

    def load(code):
        (tmp_path / "mine.py").write_text(f"{request.param}\n{IMPORTS}\n{code}", encoding="utf-8")
        for declaration in load_plugins(tmp_path / "mine.py"):
            functions.register(declaration)

    return load


@pytest.fixture
def project():
    bands = {"green": [2, 2, 6, 6, 6, 1], "red": [1, 3, 2, NAN, 2, 2], "nir": [3, 1, 10, 30, 20, NAN]}
    image = {"path": np.array(list(bands.values()), float)[:, None], "bands": list(bands)}
    project = oboa.Project({"image": image}, params={"top": 1})
    put_level(project, "stands", [[1, 1, 1, 1, 1, 2]])
    put_level(project, "objects", [[1, 1, 2, 2, 2, 3]], under="stands", classes=["water"])
    return project


@pytest.fixture
def ruleset(tmp_path):
    write_raster(tmp_path / "image.tif", np.array([[[30, 30, 90]], [[10, 10, 10]]], "uint8"))
    (tmp_path / "rules.yaml").write_text(RULES, encoding="utf-8")
    return tmp_path / "rules.yaml"


def test_the_examples_of_the_guide(plug, project):
    plug(GUIDE_CODE)
    expected = {
        "greenness": [1, 18 / 28, NAN],
        "stands_out(nir, water, q=top)": [0, 27, NAN],
        "stands_out(nir - red, water)": [0, 13, NAN],
        "highest_neighbour(mean(green))": [6, 2, 6],
        "share_of_parent(area)": [0.4, 0.6, 1],
        "solidity": [1, 1, 1],
        "steps_to(water)": [0, 1, 2],
        "parent(descendants)": [2, 2, 1],
        "spread(nir)": [2, 20, NAN],
        "exceeds(nir, red, by=10)": [0, 0.5, NAN],
        "max(savi(nir, red, 0))": [0.5, 18 / 22, NAN],
    }
    for expression, values in expected.items():
        np.testing.assert_allclose(
            project.levels["objects"][expression], values, rtol=1e-6, err_msg=expression
        )
    assert "spread_nir" in project.levels["objects"].columns({"spread": "spread(image)"})


def test_features_follow_changes_of_class_and_shape(plug, project):
    plug(GUIDE_CODE)
    objects = project.levels["objects"]
    assert objects["steps_to(water) + spread(green)"].tolist() == [0, 1, 2]
    project.assign("objects", to="water", where="spread(nir) > 10")
    assert objects["steps_to(water)"].tolist() == [0, 0, 1]
    project.merge("objects")
    assert objects["spread(green)"].tolist() == [4, 0]


@pytest.mark.parametrize(
    ("parameter", "given", "received"),
    [
        ("a: float", "2", "2.0"),
        ("a: int", "top + 1", "2"),
        ("a: int | float", "2.5", "2.5"),
        ("a: None | float = None", "2.5", "2.5"),
        ("a: Union[float, None] = None", "2.5", "2.5"),
        ("a: Annotated[float, 'metres']", "2.5", "2.5"),
        ("a=3", "2.5", "2.5"),
        ("*, a: bool = False", "a=true", "True"),
        ("a: Literal['low', 'very-high']", "'very-high'", "'very-high'"),
        ("a: oboa.ClassName | None = None", "water", "'water'"),
        ("a: Optional[oboa.LevelName] = None", "", "None"),
        ("a: 'oboa.LevelName'", "stands", "'stands'"),
        ("*a: oboa.ClassName", "water, water", "('water', 'water')"),
        ("a: npt.NDArray[np.float64]", "pixels", "array([2., 3., 1.])"),
    ],
)
def test_annotations_as_people_write_them(plug, project, capsys, parameter, given, received):
    plug(f"@oboa.feature\ndef mine(objects, {parameter}):\n print(repr(a))\n return objects.ids")
    project.levels["objects"][f"mine({given})"]
    assert capsys.readouterr().out == f"{received}\n"


def test_measure_takes_text_for_layers_and_expressions(project):
    objects = project.levels["objects"]
    assert objects.measure("max", "green * 2").tolist() == [4, 12, 2]
    assert objects.measure("level_sum", "pixels", where="has_class(water)").tolist() == [2, 2, 2]
    with pytest.raises(oboa.OboaError, match="Did you mean 'median'"):
        objects.measure("medain", "green")


def test_changing_what_it_is_given_harms_nothing(plug, project):
    plug(
        "@oboa.feature\ndef a(objects, values: np.ndarray):\n values[:] = 0\n return values\n"
        "@oboa.pixel_feature\ndef b(values):\n values[:] = 0\n return 0\n"
        "@oboa.layer_function\ndef c(values):\n values[:] = 0\n return values"
    )
    total = "a(mean(green)) + b(green) + mean(c(green)) + mean(green) + median(green)"
    assert project.levels["objects"][total].tolist() == [4, 12, 2]


def test_pixels_of_several_layers_come_paired_and_in_reading_order_across_blocks():
    calls = []

    @oboa.pixel_feature
    def in_order(*layers: np.ndarray, factor: float, minus: np.ndarray) -> float:
        calls.append(1)
        return factor * np.sum(np.arange(len(minus)) * (layers[0] + layers[1] - minus))

    labels = patches((600, 600), 30)
    image = np.random.default_rng(0).integers(0, 9, labels.shape)
    objects = drawn(labels, image, workers=3).levels["objects"]
    expression = "in_order(image, where(image > 0, image), minus=image, factor=2)"
    lists = [image[(labels == number) & (image > 0)] for number in objects.ids]
    expected = [2 * np.sum(np.arange(len(each)) * each) if len(each) else NAN for each in lists]
    with objects.scene.custom.one_call():
        np.testing.assert_array_equal(objects[expression], expected)
        objects.network.changed()
        objects[expression]
    assert len(calls) == np.isfinite(expected).sum()


def test_an_object_too_large_to_hand_over_is_refused_with_its_size():
    oboa.pixel_feature(lambda values: values[0], name="first")
    objects = drawn(np.ones((600, 600), int), memory="8MB").levels["objects"]
    with pytest.raises(oboa.OboaError, match=r"first for 360,000 pixels at a time needs about .* --memory"):
        objects["first(image)"]


def test_a_function_defined_again_gives_its_new_values(project):
    for function, expected in ((np.min, [1, 10, NAN]), (np.max, [3, 30, NAN])):
        oboa.pixel_feature(lambda values: function(values), name="extreme")  # noqa: B023
        np.testing.assert_array_equal(project.levels["objects"]["extreme(nir)"], expected)


def test_a_filter_with_a_margin_has_no_seams(plug):
    plug(GUIDE_CODE)
    image = np.random.default_rng(0).random((30, 600))
    found = oboa.Project({"image": image}).scene.layer("smoothed(image)").read()
    np.testing.assert_allclose(found[2:-2, 2:-2], ndimage.uniform_filter(image, 5)[2:-2, 2:-2], rtol=1e-5)


@pytest.mark.parametrize(
    ("decorator", "result", "message"),
    [
        ("feature", "1 / 0", r"failed at .*mine\.py:5: ZeroDivisionError"),
        ("feature", "given['mean(nri)']", r"failed at .*mine\.py:5: unknown layer 'nri'"),
        ("feature", "given['mine']", r"failed at .*mine\.py:5: RecursionError"),
        ("feature", "[1, 2]", r"must return one number per object, shape \(3,\), but gave shape \(2,\)"),
        ("feature", "None", "must return one number per object.*NoneType"),
        ("feature", "given.classes", "must return one number per object.*not numbers"),
        ("pixel_feature", "given[1]", r"failed on object 3 \(1 pixel\) at .*mine\.py:5: IndexError"),
        ("pixel_feature", "given", r"must return one number, but gave shape \(2,\) for object 1"),
        ("pixel_feature", "None", "must return one number, but gave NoneType"),
        ("pixel_feature", "np.array('3')", "must return one number"),
        ("layer_function", "given.nothing", r"failed at .*mine\.py:5: AttributeError"),
        ("layer_function", "given.mean()", "must return one number per pixel"),
    ],
)
def test_a_failure_or_a_wrong_result_names_the_function(plug, project, decorator, result, message):
    plug(f"@oboa.{decorator}\ndef mine(given):\n return {result}")
    call = {"feature": "mine", "pixel_feature": "mine(green)", "layer_function": "mean(mine(green))"}
    with pytest.raises(oboa.OboaError, match=f"^The function 'mine' {message}"):
        project.levels["objects"][call[decorator]]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("@oboa.feature\ndef mine(objects, layer): ...", "say what 'layer' takes"),
        ("@oboa.feature(units='m')\ndef mine(objects): ...", "Did you mean 'unit'"),
        ("@oboa.feature('mine')\ndef mine(objects): ...", "name='mine'"),
        ("@oboa.pixel_feature('mine')\ndef mine(values): ...", "name='mine'"),
        ("@oboa.feature(name='my feature')\ndef mine(objects): ...", "cannot be written in a rule"),
        ("@oboa.pixel_feature\ndef mine(values, of: oboa.ClassName): ...", "use @oboa.feature"),
        ("@oboa.layer_function(margin=-1)\ndef mine(values): ...", "margin"),
    ],
)
def test_a_faulty_declaration_says_where_and_how_to_mend_it(plug, code, message):
    with pytest.raises(oboa.OboaError, match=rf"mine\.py:3: .*{message}"):
        plug(code)


def test_a_ruleset_needs_the_plugin_named(ruleset, tmp_path):
    (tmp_path / "mine.py").write_text(GUIDE_CODE, encoding="utf-8")
    command = ["run", str(ruleset), "--out", str(tmp_path / "out")]
    assert "unknown feature 'greenness'" in CliRunner().invoke(main, command).stderr
    assert CliRunner().invoke(main, [*command, "--plugin", str(tmp_path / "mine.py")]).exit_code == 0
    table = np.genfromtxt(tmp_path / "out/objects.csv", delimiter=",", skip_header=1)
    assert table[:, -2:].tolist() == [[1.5, 0], [1.8, 0]]


def test_an_installed_package_is_found_by_its_entry_point(ruleset, tmp_path):
    site, record = tmp_path / "site", tmp_path / "site/my_features-1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(
        "Metadata-Version: 2.1\nName: my-features\nVersion: 1.0\n", encoding="utf-8"
    )
    (record / "entry_points.txt").write_text("[oboa.plugins]\nmine = my_features\n", encoding="utf-8")

    def command(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}
        line = [sys.executable, "-m", "oboa", *arguments]
        return subprocess.run(line, env=environment, capture_output=True, text=True, cwd=tmp_path)

    assert "plugin 'mine' (my_features) failed to load" in command("features").stderr
    (site / "my_features.py").write_text(GUIDE_CODE, encoding="utf-8")
    assert "no mistakes" in command("check", str(ruleset)).stdout
    assert "Green against" in command("features", "greenness").stdout

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import Affine

import oboa
from oboa.errors import OboaError, RulesError
from oboa.ruleset.document import parse_document
from oboa.ruleset.step import STEPS
from tests.support import write_raster

GOOD = """\
oboa: 1
inputs:
  image: image.tif
params:
  limit: 40
layers:
  ndvi: (nir - red) / (nir + red)
features:
  greenness: mean(ndvi)
classes:
  green:
    when: greenness > 0 and mean(nir) > limit
    color: "#00aa00"
  rest:
    when: otherwise
process:
  - segment: {level: patches, scale: 5}
  - classify: {level: patches, classes: [green, rest]}
  - export: {level: patches, to: map.gpkg}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    bands = np.array([np.full((6, 8), 30), np.repeat([[10, 90]], 4, axis=1).repeat(6, axis=0)], "uint8")
    write_raster(folder / "image.tif", bands, bands=["red", "nir"])
    write_raster(folder / "far.tif", bands[0], transform=Affine.scale(10, -10))
    return folder


def mistakes(folder, text, **options):
    """Each mistake as (line, column, the text under the carets, message)."""
    (folder / "rules.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(RulesError) as caught:
        oboa.check(folder / "rules.yaml", **options)
    return [
        (*map(int, str(each.place).split(":")[-2:]), each.text[slice(*each.span)], each.message)
        for each in caught.value.mistakes
    ]


@pytest.mark.parametrize(
    ("old", "new", "line", "column", "culprit", "words"),
    [
        ("mean(ndvi)", "mean(ndiv)", 9, 19, "ndiv", "Did you mean 'ndvi'?"),
        ("greenness > 0 and", "'grenness > 0' and", 12, 26, "a", "not valid YAML"),
        (
            "greenness > 0 and mean(nir) > limit",
            '"greenness > limt"',
            12,
            24,
            "limt",
            "Did you mean 'limit'?",
        ),
        (
            "greenness > 0 and mean(nir) > limit",
            ">\n      area > 0 and\n      aera < 9",
            14,
            7,
            "aera",
            "'area'",
        ),
        ("[green, rest]", "[green, rset]", 18, 49, "rset", "Did you mean 'rest'?"),
        ("scale: 5", "sclae: 5", 17, 31, "sclae", "Did you mean 'scale'?"),
        (", scale: 5", "", 17, 5, "segment", "segment needs 'scale'"),
        ("scale: 5", "scale: -5", 17, 38, "-5", "must be above 0"),
        ("scale: 5", "scale: 5, method: multires", 17, 49, "multires", "Did you mean 'multiresolution'?"),
        ("- classify", "- clasify", 18, 5, "clasify", "Did you mean 'classify'?"),
        ("classify: {level: patches", "classify: {level: patch", 18, 23, "patch", "Did you mean 'patches'?"),
        (
            "  - export: {level: patches, to: map.gpkg}",
            "  - merge:\n    level: patches",
            20,
            5,
            "level",
            "Indent it",
        ),
        ("layers:", "Layers:", 6, 1, "Layers", "Did you mean 'layers'?"),
        ("oboa: 1", "oboa: 2", 1, 7, "2", "upgrade oboa"),
        ("image.tif", "imgae.tif", 3, 10, "imgae.tif", "does not exist"),
        ("image.tif", "image.tif\n  dem: far.tif", 4, 8, "far.tif", "does not overlap"),
        ("(nir - red)", "(ndvi - red)", 7, 10, "ndvi", "in a cycle: ndvi -> ndvi"),
        ("when: otherwise", "when: membership(rest) > 0", 15, 22, "rest", "in a cycle"),
        ("when: otherwise", "any_of: [rest]", 15, 13, "[rest]", "in a cycle"),
        ("when: otherwise", "any_of: [gren]", 15, 14, "gren", "Did you mean 'green'?"),
        ("when: otherwise", "color: red", 18, 49, "rest", "has no 'when'"),
        ("  ndvi:", "  nir: red\n  ndvi:", 7, 8, "red", "already the name of an input or band"),
        ("to: map.gpkg", "to: ../map.gpkg", 19, 34, "../map.gpkg", "outside the output folder"),
        ('"#00aa00"', "#00aa00", 13, 12, "#00aa00", 'Write "#00aa00", in quotes'),
        ('"#00aa00"', "grene", 13, 12, "grene", "expected a colour"),
        (
            "rest:\n    when: otherwise",
            "rest: {when: rises(area, 1, 2)}",
            14,
            16,
            "rises(area",
            "cuts an expression",
        ),
        ("  limit: 40", "\tlimit: 40", 5, 1, "\t", "does not allow tabs"),
        ("  rest:", "  green:", 14, 3, "green", "duplicate key: it is also on line 11"),
        ("when: otherwise", "when: !green", 15, 11, "!green", "Write 'not'"),
        ("limit: 40", "limit: 40,5", 5, 12, ",", "decimals with a point"),
    ],
)
def test_a_mistake_is_reported_with_its_place_and_a_remedy(folder, old, new, line, column, culprit, words):
    assert old in GOOD
    found = mistakes(folder, GOOD.replace(old, new, 1))
    assert found[0][:3] == (line, column, culprit)
    assert words in found[0][3]
    assert len(found) == 1 or new == "Layers:"


def test_all_mistakes_come_at_once_in_the_order_of_their_lines(folder):
    text = GOOD.replace("to: map", "too: map").replace("(nir -", "(nri -").replace("scale: 5", "scale: big")
    assert [(line, culprit) for line, _, culprit, _ in mistakes(folder, text)] == [
        (7, "nri"),
        (17, "big"),
        (19, "too"),
    ]


def test_a_value_used_before_it_is_computed_is_a_mistake(folder):
    late = (
        GOOD.replace("> limit", "> typical")
        + "  - compute: {level: patches, values: {typical: otsu(area)}}\n"
    )
    assert [each[2] for each in mistakes(folder, late)] == ["typical"]


def test_overrides_must_name_what_the_ruleset_has(folder):
    (folder / "good.yaml").write_text(GOOD, encoding="utf-8")
    with pytest.raises(OboaError, match=r"--set: .*'limt'.*Did you mean 'limit'"):
        oboa.check(folder / "good.yaml", params={"limt": 3})


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}1]\n" for n in range(1, 30))
NESTED_LOOPS = "  - " + "{repeat: {times: 1000, steps: [" * 3 + "{merge: patches}" + "]}}" * 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOMB, "with aliases written out"),
        ("a: " + "[" * 10_000 + "]" * 10_000, "nested more than 40 deep"),
        ("a: &a [*a]", "no finished value"),
        ("#" * 1_000_001, "bytes that a ruleset may have"),
        (GOOD + NESTED_LOOPS, "more than 100,000 steps"),
        (GOOD + "  - include: rules.yaml", "in a cycle: rules.yaml -> rules.yaml"),
        ("a: !!python/object/apply:os.getcwd []", "reads '!' as a tag"),
        ("", "expected a ruleset"),
    ],
    ids=lambda value: value[-20:],
)
def test_input_past_a_limit_is_refused(folder, text, words):
    (folder / "rules.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(OboaError, match=re.escape(words)):
        oboa.check(folder / "rules.yaml")


def test_a_ruleset_saved_on_windows_gives_the_same_classes(folder, tmp_path):
    text = "\ufeff" + GOOD.replace("image.tif", ".\\image.tif").replace("\n", " \r\n\r\n")
    (folder / "windows.yaml").write_bytes(text.encode())
    assert oboa.run(folder / "windows.yaml", out=tmp_path).levels["patches"].classes.tolist() == [
        "rest",
        "green",
    ]


def test_class_names_that_yaml_could_mistake_stay_text(folder, tmp_path):
    (folder / "names.yaml").write_text(
        GOOD.replace("green:", "no:").replace("rest", "007").replace("[green", "[no"), encoding="utf-8"
    )
    assert oboa.run(folder / "names.yaml", out=tmp_path).levels["patches"].classes.tolist() == ["007", "no"]


def test_an_included_ruleset_shares_its_names_and_takes_the_outer_params(folder, tmp_path):
    (folder / "base.yaml").write_text(GOOD, encoding="utf-8")
    outer = (
        f"oboa: 1\nparams: {{limit: 99}}\nprocess:\n  - include: {folder / 'base.yaml'}\n  - merge: patches\n"
    )
    (tmp_path / "outer.yaml").write_text(outer, encoding="utf-8")
    assert oboa.run(tmp_path / "outer.yaml", out=tmp_path).levels["patches"].classes.tolist() == ["rest"]
    (folder / "base.yaml").write_text(GOOD.replace("mean(ndvi)", "mean(ndiv)"), encoding="utf-8")
    with pytest.raises(OboaError, match=r"base\.yaml:9:19: unknown layer"):
        oboa.check(tmp_path / "outer.yaml")


def test_checking_loads_no_heavy_library(folder):
    (folder / "good.yaml").write_text(GOOD, encoding="utf-8")
    heavy = {"numba", "scipy", "pandas", "sklearn", "matplotlib", "networkx", "shapely", "zarr", "pyarrow"}
    code = "import sys, oboa, oboa.cli; oboa.check(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, folder / "good.yaml"], text=True).split()
    assert "oboa.steps.segment" in loaded
    assert not heavy & set(loaded)


WORDS = re.findall(r"\w+|\W", GOOD)
JUNK = [
    *set(WORDS),
    "",
    "[]",
    "{}",
    "null",
    "true",
    "1e999",
    "&a",
    "*a",
    "<<",
    "? ",
    "|",
    "---\n",
    "%",
    "é",
    "\x00",
    "'",
]


@settings(max_examples=250)
@given(st.dictionaries(st.integers(0, len(WORDS) - 1), st.sampled_from(sorted(JUNK)), min_size=1, max_size=3))
def test_any_damaged_ruleset_runs_or_gives_an_oboa_error(folder, edits):
    (folder / "damaged.yaml").write_text(
        "".join(edits.get(at, word) for at, word in enumerate(WORDS)), "utf-8"
    )
    try:
        assert oboa.run(folder / "damaged.yaml", out=folder / "out").history
    except OboaError as error:
        assert str(error)


JSON = st.recursive(
    st.sampled_from(
        [None, True, -1, 0, 2, 0.5, 1e200, "", "patches", "green", "area", "nir", "a.csv", "a.tif"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["nir", "merge", "1"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.data())
def test_any_step_with_any_options_runs_or_gives_an_oboa_error(folder, data):
    project = oboa.Project({"image": folder / "image.tif"}, classes={"green": "area > 1"}, out=folder / "out")
    project.segment("patches", scale=5)
    name = data.draw(st.sampled_from(sorted(STEPS)))
    options = data.draw(st.dictionaries(st.sampled_from(list(STEPS[name].settings)), JSON, max_size=3))
    try:
        project.run_steps(
            [{name: {"level": "patches"} | options if "level" in STEPS[name].settings else options}]
        )
        assert project.history[-1].name == name
    except OboaError as error:
        assert str(error)


def test_a_windows_path_in_double_quotes_is_explained(folder):
    (folder / "quoted.yaml").write_text(GOOD.replace("image.tif", r'"data\new.tif"'))
    with pytest.raises(RulesError, match="use single quotes"):
        oboa.run(folder / "quoted.yaml", out=folder / "out")


def test_merge_keys_take_several_mappings_of_which_the_first_wins():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2, w: 2}\nc: {w: 3, <<: [*a, *b], x: 3}\n"
    assert parse_document(text, Path("rules.yaml")).data["c"] == {"x": 3, "y": 1, "z": 2, "w": 3}
    with pytest.raises(RulesError, match=r"rules.yaml:2:9: '<<' merges entries"):
        parse_document("a: &a 1\nc: {<<: [*a]}\n", Path("rules.yaml"))


def test_a_no_break_space_from_a_web_page_is_named(tmp_path):
    (tmp_path / "rules.yaml").write_text(
        "oboa:\N{NO-BREAK SPACE}1\ninputs:\n  image: a.tif\n", encoding="utf-8"
    )
    with pytest.raises(oboa.OboaError, match="Line 1 has a no-break space"):
        oboa.check(tmp_path / "rules.yaml")


def test_a_mapping_in_place_of_a_number_is_described_in_words(folder):
    ((*_, message),) = mistakes(folder, GOOD.replace("scale: 5", "scale: {value: 5}"))
    assert message == "expected a number, but found entries of the form 'name: value'."


def test_missing_samples_are_one_mistake_however_often_their_classes_are_named(folder):
    text = """\
oboa: 1
inputs: {image: image.tif, plots: lost.gpkg}
process:
  - segment: {level: patches, scale: 5}
  - train: {model: cover, level: patches, samples: plots}
  - classify: {level: patches, by: cover, classes: [roof, lawn]}
  - assign: {level: patches, only: roof, where: "rel_border(yard) > score(cover, roof)", to: lawn}
  - export: {level: patches, only: roof, to: map.gpkg}
"""
    ((*_, message),) = mistakes(folder, text)
    assert "lost.gpkg does not exist" in message

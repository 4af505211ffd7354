import math

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import oboa
from oboa.errors import OboaError, RulesError
from oboa.expressions.binding import bind, bind_stack
from oboa.expressions.functions import declarations
from tests.support import drawn, put_level

NAN = math.nan
VALUES = [0, 2, 5, 10, NAN]


@pytest.fixture(scope="module")
def objects():
    """Five one-pixel objects, for which `v` is VALUES."""
    project = drawn([[1, 2, 3, 4, 5]], [VALUES], features={"v": "mean(image)"}, params={"limit": 5})
    return project.levels["objects"]


CASES = {
    "v * 2 + 1": [1, 5, 11, 21, NAN],
    "-v ** 2": [0, -4, -25, -100, NAN],
    "v ** 0": [1, 1, 1, 1, NAN],
    "1 ** v": [1, 1, 1, 1, NAN],
    "10 / v": [NAN, 5, 2, 1, NAN],
    "v % 3": [0, 2, 2, 1, NAN],
    "v >= limit": [0, 0, 1, 1, NAN],
    "v != 2": [1, 0, 1, 1, NAN],
    "0 < v < 10": [0, 1, 1, 0, NAN],
    "v in [2, limit, 7]": [0, 1, 1, 0, NAN],
    "v not in (0, 10)": [0, 1, 1, 0, NAN],
    "v in [2, undefined]": [NAN, 1, NAN, NAN, NAN],
    "2 in [v, 3]": [0, 1, 0, 0, NAN],
    "bit(v, 1)": [0, 1, 0, 1, NAN],
    "bit(v, 1, width=2)": [0, 1, 2, 1, NAN],
    "bit(-v, 15)": [0, 1, 1, 1, NAN],
    "not v > 2": [1, 1, 0, 0, NAN],
    "true or v > 2": [1, 1, 1, 1, 1],
    "false or v > 2": [0, 0, 1, 1, NAN],
    "false and v > 2": [0, 0, 0, 0, 0],
    "true and v > 2": [0, 0, 1, 1, NAN],
    "v / 10 and 0.4": [0, 0.2, 0.4, 0.4, NAN],
    "v / 10 or 0.4": [0.4, 0.4, 0.5, 1, 0.4],
    "rises(v, 2, 6)": [0, 0, 0.75, 1, NAN],
    "rises(v, 2, 6, smooth=true)": [0, 0, 0.84375, 1, NAN],
    "rises(v, 5, 5)": [0, 0, 1, 1, NAN],
    "falls(v, 0, limit * 2)": [1, 0.8, 0.5, 0, NAN],
    "about(v, 4, 4)": [0, 0.5, 0.75, 0, NAN],
    "between(v, 2, 5)": [0, 1, 1, 0, NAN],
    "between(v, 2, 5, 10)": [0.8, 1, 1, 0.5, NAN],
    "curve(v, (0, 0), (4, 1), (6, 0.5))": [0, 0.5, 0.75, 0.5, NAN],
    "facing(v, 355, 20)": [0.75, 0.65, 0.5, 0.25, NAN],
    "product(v / 10, 0.5)": [0, 0.1, 0.25, 0.5, NAN],
    "average(v, 4)": [2, 3, 4.5, 7, 4],
    "minimum(v, 4)": [0, 2, 4, 4, 4],
    "maximum(v, 4)": [4, 4, 5, 10, 4],
    "total(v, v, 1)": [1, 5, 11, 21, NAN],
    "where(v > 2, v, -1)": [-1, -1, 5, 10, NAN],
    "where(v > 2, v)": [NAN, NAN, 5, 10, NAN],
    "defined(v)": [1, 1, 1, 1, 0],
    "clip(v, 1, 6)": [1, 2, 5, 6, NAN],
    "log10(v)": [NAN, math.log10(2), math.log10(5), 1, NAN],
    "sqrt(v - 1)": [NAN, 1, 2, 3, NAN],
    "sin(v * 9) + abs(-1)": [1, 1 + math.sin(math.pi / 10), 1 + math.sqrt(0.5), 2, NAN],
    "round(v / 3, 1) + floor(v / 3)": [0, 0.7, 2.7, 6.3, NAN],
    "  v +\n  1  # a comment": [1, 3, 6, 11, NAN],
}


@pytest.mark.parametrize(("expression", "expected"), CASES.items())
def test_an_expression_means_the_same_on_objects_and_on_pixels(objects, expression, expected):
    np.testing.assert_allclose(objects[expression], expected, atol=1e-12)
    pixels = oboa.Project({"v": np.array([VALUES], np.float32)}, params={"limit": 5}).scene.layer(expression)
    np.testing.assert_allclose(pixels.read()[0], expected, atol=1e-6)


def test_changing_a_returned_array_changes_nothing_else(objects):
    objects["v"][:] = -1
    np.testing.assert_array_equal(objects["v"], VALUES)


def test_stacks_pair_up_spread_out_and_fill_variadic_arguments():
    series = np.array([[[1.0, 8]], [[5, 2]], [[9, 4]]])
    clouds = np.array([[[0, 1]], [[0, 0]], [[1, 0]]])
    inputs = {"series": {"path": series, "bands": ["may", "june", "july"]}, "clouds": clouds}
    scene = oboa.Project(
        inputs, layers={"clear": "where(clouds == 0, series)", "ends": ["may", "july"]}
    ).scene
    assert scene.layer("maximum(clear)").read().tolist() == [[5, 4]]
    assert scene.layer("clear_june + series_may").read().tolist() == [[6, 10]]
    assert scene.layer("total(1 < series < 9 and clouds == 0)").read().tolist() == [[1, 2]]
    assert scene.layer("total(ends)").read().tolist() == [[10, 12]]
    with pytest.raises(OboaError, match="a stack of 2 cannot be paired with one of 3"):
        scene.layers("ends + series")
    with pytest.raises(OboaError, match="gives 3 values, where one is needed"):
        scene.layer("series")


def test_a_stacks_members_are_spelt_as_expressions_that_give_them():
    names = oboa.Project({"one": np.ones((2, 1, 1)), "two": np.ones((2, 1, 1))}).ruleset
    members = bind_stack(names, "mean((one - maximum(one)) * two) / [area + 1, 2]", "object").values()
    assert [term.text for term in members] == [
        "mean((b1 - maximum(one)) * two_b1) / (area + 1)",
        "mean((b2 - maximum(one)) * two_b2) / (2)",
    ]
    assert all(bind(names, term.text, "object").key == term.key for term in members)


@given(st.lists(st.integers(0, 2**32 - 1), min_size=1, max_size=5), st.integers(0, 31))
def test_bit_agrees_with_shifting_on_all_32_bits(flags, position):
    scene = oboa.Project({"qa": np.array([flags], np.uint32)}).scene
    assert scene.layer(f"bit(qa, {position})").read()[0].tolist() == [each >> position & 1 for each in flags]


def test_bit_refuses_interpolated_flags():
    with pytest.raises(OboaError, match="categorical: true"):
        oboa.Project({"qa": np.array([[8, 4.5]])}).scene.layer("bit(qa, 3)").read()


def test_in_takes_category_names_on_pixels_and_on_objects():
    cells = [shapely.box(column, -1, column + 1, 0) for column in range(4)]
    # The last pixel has no feature, so it is in no list.
    soil = geopandas.GeoDataFrame({"kind": ["clay", "sand", "loam", "loam"]}, geometry=cells)
    project = drawn([[1, 1, 2, 2, 2]], inputs={"soil": {"path": soil, "field": "kind"}})
    objects = project.levels["objects"]
    assert project.scene.layer('soil in ["clay", "loam"]').read().tolist() == [[1, 0, 1, 1, 0]]
    assert objects['share(soil not in ["clay", "loam"])'].tolist() == pytest.approx([1 / 2, 1 / 3])
    assert objects['majority(soil) in ["loam"]'].tolist() == [0, 1]
    with pytest.raises(OboaError, match="Did you mean 'loam'"):
        objects['share(soil in ["clay", "laom"])']


def test_in_tests_each_member_of_a_stack_and_takes_a_named_list():
    scene = oboa.Project({"scl": np.array([[[3, 4]], [[4, 9]]])}, layers={"cloudy": [3, 9]}).scene
    assert [layer.read().tolist() for layer in scene.layers("scl in cloudy")] == [[[1, 0]], [[0, 1]]]


def test_features_in_a_list_keep_their_names():
    image = {"path": np.array([[[1.0, 3]], [[5, 9]]]), "bands": ["red", "nir"]}
    features = {"f": ["mean(image)", "max(image)", "area", "mean(nir) / mean(red)", 7]}
    objects = put_level(oboa.Project({"image": image}, features=features), "objects", [[1, 1]])
    found = {name: values[0] for name, values in objects.columns(["f"]).items() if name.startswith("f_")}
    assert found == {
        "f_mean_red": 2,
        "f_mean_nir": 7,
        "f_max_red": 3,
        "f_max_nir": 9,
        "f_area": 2,
        "f_mean_nir_mean_red": 3.5,
        "f_7": 7,
    }
    assert objects["f_max_nir"] == objects["f_4"] == 9


def test_a_feature_may_redefine_a_built_in_by_itself():
    objects = drawn([[1, 1, 2]], features={"area": "area * 10"}).levels["objects"]
    assert objects["area"].tolist() == [20, 10]


@pytest.mark.parametrize(
    ("expression", "culprit", "words"),
    [
        ("brightnes > 1", "brightnes", "Did you mean 'brightness'?"),
        ("mean(imgae)", "imgae", "Did you mean 'image'?"),
        ("1 + rise(v, 1, 2)", "rise", "Did you mean 'rises'?"),
        ("image > 3", "image", "write mean(image)"),
        ("mean(area)", "area", "a layer is needed here"),
        ("slope(image) > 3", "slope", "write mean(slope(...))"),
        ("rel_border(water)", "water", "unknown class 'water'"),
        ("rises(v, 1)", "rises(v, 1)", "Write rises(x, start, end, smooth=false)"),
        ("rises(v, 2, 1)", "rises(v, 2, 1)", "smaller value first"),
        ("rises(v, 1, 2, smoth=true)", "rises(v, 1, 2, smoth=true)", "Did you mean 'smooth'?"),
        ("level_quantile(v, v)", "v", "takes a number"),
        ("level_quantile(v, 90)", "level_quantile", "takes q from 0 to 1, not 90"),
        ("v > 1 AND v < 3", "A", "lower case"),
        ("(v & 24) != 0", "v & 24", "write bit(v, 3) or bit(v, 4)"),
        ("(v > 1) & (v < 3)", "(v > 1) & (v < 3)", "write 'and'"),
        ("v >> 3", "v >> 3", "bit(qa, 3)"),
        ("v in 3", "v in 3", "takes one list"),
        ("v in []", "v in []", "takes one list"),
        ("v in ['oak']", "v in ['oak']", "names a category"),
        ("bit(v, 64)", "bit(v, 64)", "takes position from 0 to 52"),
        ("v = 3", "=", "write =="),
        ("v > 1 && v < 3", "&", "Write 'and' for &&"),
        ("v > 1.5 ha", "1", "Leave out the unit"),
        ("class == water", "c", "has_class(NAME)"),
        ('class == "Oak – hickory"', "c", "has_class(NAME)"),
        ('has_class("2 ha AND more") && v > 1', "&", "Write 'and' for &&"),
        ('has_class("under 5%") and v = 1', "=", "write =="),
        ("has_class(non-forest)", "non-forest", "in quotes"),
        ("v >\xa01", "\xa0", "no-break space"),
        ("max(v, 3)", "max(v, 3)", "or maximum(a, b)"),
        ("v > 0,5", ",", "decimals with a point"),
        ("v ^ 2", "v ^ 2", "write **"),
        ("(v + 1", "1", "brackets do not pair up"),
        ("größe + äö", "größe", "unknown feature"),
        (
            "__import__('os').system('true')",
            "__import__('os').system('true')",
            "not part of the rule language",
        ),
        ("__import__('os')", "__import__", "unknown function"),
        ("v.__class__", "v.__class__", "not part of the rule language"),
        ("[v for v in v]", "[v for v in v]", "not part of the rule language"),
        ("9**9**9", "9**9**9", "too large"),
        ("(" * 9000 + "1" + ")" * 9000, "(", "nested more than 100 deep"),
        ("(" * 10_000 + "1" + ")" * 10_000, "(", "20,000 characters"),
        ("-" * 5000 + "1", "-", "nested more than 100 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_points_at_its_cause_and_offers_a_remedy(objects, expression, culprit, words):
    with pytest.raises(RulesError) as caught:
        objects[expression]
    mistake = caught.value.mistakes[0]
    assert words in mistake.message
    assert mistake.text[slice(*mistake.span)].startswith(culprit)


def test_all_mistakes_of_one_expression_are_reported(objects):
    with pytest.raises(RulesError) as caught:
        objects["aera > 1 and mean(nri) < limt"]
    assert [each.text[slice(*each.span)] for each in caught.value.mistakes] == ["aera", "nri", "limt"]


def test_definitions_that_double_at_each_step_are_refused():
    layers = {"l0": "image"} | {f"l{n}": f"l{n - 1} + l{n - 1}" for n in range(1, 40)}
    with pytest.raises(OboaError, match="more than 50,000 parts"):
        drawn([[1]], layers=layers).scene.layer("l39")


WORDS = """v image limit area objects unclassified mean std rises facing curve where parent within membership
otsu level_quantile neighbour_mean round slope minimum share true undefined otherwise and or not in if
( ( ) ) [ ] , , + - * / ** % < == = . 0 1 -2.5 1e308 'a' \\ é # : 1j None"""


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*WORDS.split(), "\n"]), max_size=9).map(" ".join) | st.text(max_size=12))
def test_any_text_gives_a_value_per_object_or_an_oboa_error(objects, text):
    try:
        assert objects[text].shape == (5,)
    except OboaError as error:
        assert str(error)


def _calls(inner):
    names = sorted(
        name for scope in ("object", "pixel") for name in declarations(scope) if name.isidentifier()
    )
    return st.builds(
        lambda name, arguments: f"{name}({', '.join(arguments)})",
        st.sampled_from(names),
        st.lists(inner, max_size=4),
    ) | st.builds("({} {} {})".format, inner, st.sampled_from(["+", "/", "**", ">", "and", "=="]), inner)


ATOMS = "v image area objects unclassified 0 1 -3 0.5 1e30 undefined 'a' [1,2] [image,image]"


@settings(max_examples=400)
@given(st.deferred(lambda: st.recursive(st.sampled_from(ATOMS.split()), _calls, max_leaves=5)))
def test_any_call_gives_a_value_per_object_or_an_oboa_error(objects, text):
    for expression in (text, f"mean({text})"):
        try:
            assert objects[expression].shape == (5,)
        except OboaError as error:
            assert str(error)

"""Ground on which a vector has no feature, and the options that name it."""

import numpy as np
import pytest

import oboa
from oboa.errors import OboaError
from oboa.inputs import burning
from tests.accuracy.builders import boxes, painted, points, write_map


def halves(tmp_path, features, **options):
    """Two objects of 100 pixels, side by side."""
    inputs = {
        "image": write_map(tmp_path / "a.tif", np.ones((10, 20))),
        "ponds": {"path": features, **options},
    }
    project = oboa.Project(inputs, out=tmp_path / "out")
    project.segment("halves", method="chessboard", size=10)
    return project, project.levels["halves"]


# The first covers 4 % of the left object, and the second 60 % of the right one.
PONDS = boxes([(0, 0, 2, 2), (0, 10, 6, 20)], kind=["water", "reeds"], code=[3, 2**24 + 1], depth=[0.5, 2])


@pytest.mark.parametrize(
    ("field", "expression", "expected"),
    [
        ("kind", 'share(ponds == "water")', [0.04, 0]),
        ("kind", 'share(ponds != "water")', [0.96, 1]),
        ("kind", 'mean(not ponds == "reeds")', [1, 0.4]),
        ("kind", 'majority(ponds) == "water"', [0, 0]),
        ("kind", 'majority(ponds) != "reeds"', [1, 0]),
        ("kind", 'not majority(ponds) == "water"', [1, 1]),
        ("kind", 'majority(ponds == "water")', [0, 0]),
        ("kind", "defined(majority(ponds))", [0, 1]),
        ("kind", 'share(ponds in ["water", "reeds"])', [0.04, 0.6]),
        ("kind", 'majority(ponds) not in ["water", "reeds"]', [1, 0]),
        ("code", "share(bit(ponds, 1))", [0.04, 0]),
        ("code", "share(ponds == 3)", [0.04, 0]),
        ("code", "majority(ponds) == 3", [0, 0]),
        ("code", "majority(ponds) == 16777217", [0, 1]),
        ("depth", "share(-2 * ponds < 0)", [0.04, 0.6]),
        ("depth", "share(0 < ponds < 1)", [0.04, 0]),
        ("depth", "share(ponds > 1 or image > 5)", [0, 0.6]),
        ("depth", "share(ponds / ponds)", [0.04, 0.6]),
        ("depth", "share(not ponds / ponds)", [0.96, 0.4]),
        ("depth", "mean(where(ponds > 1, 10, 0))", [0, 6]),
        ("depth", "mean(ponds)", [0.5, 2]),
    ],
)
def test_conditions_count_the_ground_between_features(tmp_path, field, expression, expected):
    _, level = halves(tmp_path, PONDS, field=field)
    assert level[expression] == pytest.approx(expected)


def test_a_feature_with_no_value_is_a_gap_and_not_a_fact(tmp_path):
    _, level = halves(tmp_path, PONDS.assign(kind=["water", None]), field="kind")
    assert level['share(ponds != "water")'].tolist() == [pytest.approx(0.96), 1]
    assert level['mean(defined(ponds == "water"))'] == pytest.approx([1, 0.4])


def test_the_majority_of_open_ground_is_exported_as_empty(tmp_path):
    _, level = halves(tmp_path, PONDS, field="kind")
    table = level.to_geodataframe({"kind": "majority(ponds)"})
    assert table.kind.isna().tolist() == [True, False] and table.kind[2] == "reeds"


def test_a_background_gives_open_ground_a_value(tmp_path):
    _, level = halves(tmp_path, PONDS, field="depth", background=0)
    assert level["mean(ponds)"] == pytest.approx([0.02, 1.2])
    for options in ({"label": "pond"}, {"field": "kind"}, {"field": "code", "legend": {3: "pond"}}):
        _, level = halves(tmp_path, PONDS, background="dry", **options)
        assert level['share(ponds == "dry")'] == pytest.approx([0.96, 0.4])


def test_features_with_no_field_are_samples_of_their_label_and_the_rest_of_the_background(tmp_path):
    speck = (8.1, 0.1, 8.2, 0.2)
    project, _ = halves(tmp_path, boxes([(0, 10, 6, 20), speck]), label="pond", background="dry")
    samples = project.scene.samples("ponds")
    painted = np.full((10, 20), "", object)
    painted[samples.rows, samples.cols] = np.array(samples.labels)[samples.codes]
    expected = np.full((10, 20), "dry", object)
    expected[:6, 10:] = expected[8, 0] = "pond"
    assert len(samples) == 200 and painted.tolist() == expected.tolist()
    project.define(classes=dict.fromkeys(["pond", "dry"], "nearest(ponds, x)"))
    project.classify("halves", classes=["pond", "dry"])
    assert list(project.levels["halves"].classes) == ["dry", "pond"]


def test_a_large_background_is_sampled_in_squares_all_over(tmp_path, monkeypatch):
    monkeypatch.setattr(burning, "MOST_BACKGROUND_PIXELS", 20_000)
    ponds = {"path": PONDS, "field": "kind", "background": "dry"}
    project = oboa.Project({"image": write_map(tmp_path / "a.tif", np.ones((256, 256))), "ponds": ponds})
    samples = project.scene.samples("ponds")
    dry = samples.codes == samples.code_of("dry")
    assert dry.sum() == 256 * 256 // 4 - 64
    assert len(np.unique(samples.sites[dry])) == 16
    assert np.isnan(samples.attributes["depth"][samples.sites[dry]]).all()


def test_a_label_and_a_field_together_are_refused(tmp_path):
    with pytest.raises(OboaError, match="both a field and a label"):
        halves(tmp_path, PONDS, field="kind", label="pond")


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        ("share(log(ponds) > 1)", [0.1, 0]),
        ("share(average(ponds, ponds) > 2)", [0.1, 0]),
        ("share(smooth(ponds) > 2)", [0.1, 0]),
        ("not mean(ponds) > 2", [0, 1]),
        ("max(ponds) != 5", [0, 1]),
        ("level_mean(median(ponds) > 2)", [0.5, 0.5]),
    ],
)
def test_open_ground_stays_a_fact_through_functions_and_statistics(tmp_path, feature, expected):
    pond = boxes([(0, 0, 5, 2)], depth=[5.0])
    assert halves(tmp_path, pond, field="depth")[1][feature] == pytest.approx(expected)


def test_a_file_with_no_features_is_open_ground_throughout(tmp_path):
    boxes([(0, 0, 5, 2)]).iloc[:0].to_file(tmp_path / "none.gpkg")
    assert halves(tmp_path, tmp_path / "none.gpkg")[1]["mean(ponds)"].tolist() == [0, 0]


def land_columns(tmp_path, lefts, **options):
    """The columns in which the background is sampled, round ponds at the top and at the bottom."""
    features = boxes([(top, left, top + 2, left + 2) for top in (0, 8) for left in lefts])
    project, _ = halves(tmp_path, features, label="pond", background="land", **options)
    samples = project.scene.samples("ponds")
    return np.unique(samples.cols[samples.codes == samples.code_of("land")]).tolist()


def test_a_background_round_features_that_lie_in_one_part_is_refused(tmp_path):
    district = boxes([(top, left, top + 1, left + 1) for top in range(0, 10, 2) for left in (0, 2, 4)])
    project, _ = halves(tmp_path, district, label="pond", background="land")
    with pytest.raises(OboaError, match=r"learnt as 'land'.* --surveyed FILE.* --surveyed all"):
        project.scene.samples("ponds")
    project, _ = halves(tmp_path, district, label="pond", background="land", surveyed="all")
    assert len(project.scene.samples("ponds")) == 200


def test_a_handful_of_features_in_one_part_is_taken_at_the_users_word(tmp_path, caplog):
    assert land_columns(tmp_path, [0, 18]) == list(range(20))
    assert "--surveyed" not in caplog.text
    assert land_columns(tmp_path, [0, 8]) == list(range(20))
    assert "--surveyed" in caplog.text


def test_a_few_features_that_lie_far_apart_in_one_half_get_a_warning(tmp_path, caplog):
    ponds = boxes([(top, left, top + 2, left + 2) for top in (2, 34, 66, 96) for left in (2, 26, 52)])
    image = write_map(tmp_path / "a.tif", np.ones((100, 95)))
    project = oboa.Project({"image": image, "ponds": {"path": ponds, "label": "pond", "background": "land"}})
    project.scene.samples("ponds")
    assert "'ponds' leaves 46% of the scene empty" in caplog.text


def test_the_background_is_sampled_only_where_it_was_surveyed(tmp_path):
    for width in (10, 12):
        boxes([(0, 0, 10, width)]).to_crs(4326).to_file(tmp_path / "district.gpkg")
        assert land_columns(tmp_path, [0, 8], surveyed=tmp_path / "district.gpkg") == list(range(width))


def test_surveyed_ground_must_be_polygons_on_the_scene(tmp_path):
    for shapes, message in (points([1], [1]), "has no polygon"), (boxes([(50, 0, 60, 9)]), "off the scene"):
        shapes.to_file(tmp_path / "district.gpkg")
        with pytest.raises(OboaError, match=message):
            land_columns(tmp_path, [0, 8], surveyed=tmp_path / "district.gpkg")


def test_features_need_not_reach_the_nodata_of_the_image(tmp_path, caplog):
    image = write_map(tmp_path / "a.tif", painted([(0, 0, 10, 10)], 1, (10, 20)))
    ponds = boxes([(top, left, top + 2, left + 2) for top in (0, 8) for left in (0, 8)])
    project = oboa.Project({"image": image, "ponds": {"path": ponds, "label": "pond", "background": "land"}})
    assert set(project.scene.samples("ponds").labels) == {"pond", "land"}
    assert "--surveyed" not in caplog.text


def test_steps_may_name_the_background_as_a_learnt_class(tmp_path):
    halves(tmp_path, PONDS)
    PONDS.to_file(tmp_path / "ponds.gpkg")
    (tmp_path / "rules.yaml").write_text(
        """\
oboa: 1
inputs: {image: a.tif, ponds: {path: ponds.gpkg, label: pond, background: land}}
process:
  - segment: {level: cells, method: chessboard, size: 2}
  - train: {model: cover, level: cells, samples: ponds}
  - assign: {level: cells, to: land}
""",
        encoding="utf-8",
    )
    assert set(oboa.run(tmp_path / "rules.yaml", out=tmp_path / "out").levels["cells"].classes) == {"land"}

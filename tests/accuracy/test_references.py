import numpy as np
import pytest
import rasterio
import rasterio.warp

import oboa
from oboa.errors import OboaError
from tests.accuracy.builders import boxes, pairs_of, patchy, points, write_map

NAMES = {1: "forest", 2: "water", 3: "town"}
HALVES = np.tile(np.repeat([1, 2], 5), (10, 1))


@pytest.fixture
def halves(tmp_path):
    return write_map(tmp_path / "map.tif", HALVES, NAMES)


@pytest.fixture
def polygon_halves():
    return boxes([(0, 0, 10, 5), (0, 5, 10, 10)], **{"class": ["forest", "water"]})


def four_points(labels=("forest", "Water ", "WATER", "water")):
    return points([1, 2, 3, 4], [1, 2, 7, 8], label=list(labels))


def test_every_kind_of_map_and_point_file_agrees(tmp_path, halves, polygon_halves):
    reference = four_points()
    degrees = reference.to_crs(4326)
    degrees.to_file(tmp_path / "degrees.geojson")
    lines = [
        f"{p.x:.7f};{p.y:.7f};{label}".replace(".", ",")
        for p, label in zip(degrees.geometry, degrees.label, strict=True)
    ]
    (tmp_path / "typed.csv").write_text("Survey\n\nLon;Lat;Cover\n" + "\n".join(lines), encoding="utf-8")
    reference.assign(x=reference.geometry.x, y=reference.geometry.y).drop(columns="geometry").to_csv(
        tmp_path / "plain.csv", index=False
    )
    for mapped in (halves, polygon_halves, polygon_halves.to_crs(4326)):
        for source in (reference, tmp_path / "degrees.geojson", tmp_path / "typed.csv"):
            result = oboa.assess(mapped, source)
            assert (result.classes, result.matrix.tolist()) == (["forest", "water"], [[1, 1], [0, 2]])
            assert result.mapped_area == pytest.approx([4.5, 4.5], rel=2e-3)
    assert oboa.assess(halves, tmp_path / "plain.csv").overall == 0.75


def test_polygons_count_by_pixel_area_or_sample(halves, polygon_halves):
    reference = boxes([(0, 2, 2, 6), (5, 6, 6, 8), (20, 20, 22, 22)], label=["forest", "water", "water"])
    for mapped in (halves, polygon_halves):
        by_area, by_sample = (oboa.assess(mapped, reference.to_crs(4326), by=by) for by in ("area", "sample"))
        assert by_area.matrix == pytest.approx(0.09 * np.array([[6, 0], [2, 2]]), abs=1e-6)
        assert by_sample.matrix.tolist() == [[1, 0], [0, 1]]
        assert (by_area.design, by_area.samples, by_area.left_out["outside"]) == ("polygons", 2, 1)
    assert oboa.assess(halves, reference).matrix.tolist() == [[6, 0], [2, 2]]


def test_a_polygon_smaller_than_a_pixel_still_counts(halves):
    reference = boxes([(0, 0, 2, 2), (3.1, 7.1, 3.3, 7.3)], label=["forest", "water"])
    assert oboa.assess(halves, reference).matrix.tolist() == [[4, 0], [0, 1]]


def test_a_raster_reference_in_another_crs_or_resolution(tmp_path, halves, polygon_halves):
    truth = np.tile(np.repeat([1, 2], [12, 18]), (30, 1))
    with rasterio.open(halves) as dataset:
        transform = dataset.transform @ rasterio.Affine.scale(1 / 3)
    fine = write_map(tmp_path / "fine.tif", truth, transform=transform)
    with rasterio.open(fine) as source, rasterio.vrt.WarpedVRT(source, crs="EPSG:4326") as warped:
        write_map(tmp_path / "degrees.tif", warped.read(1), crs=warped.crs, transform=warped.transform)
    for reference in (fine, tmp_path / "degrees.tif"):
        result = oboa.assess(halves, reference)
        assert (result.matrix.tolist(), result.design) == ([[40, 10], [0, 50]], "census")
        assert result.area == pytest.approx([3.6, 5.4])
        assert result.to_json()["overall_ci95"] is None
    assert oboa.assess(polygon_halves, fine, legend=NAMES).overall == pytest.approx(0.9)


@pytest.mark.parametrize("options", [{}, {"tiled": True, "blockxsize": 256, "blockysize": 256}])
def test_large_rasters_agree_for_any_workers_and_memory(tmp_path, options):
    mapped, truth = patchy((1100, 1300))
    mapped[:600, :700] = 0
    paths = write_map(tmp_path / "a.tif", mapped, **options), write_map(tmp_path / "b.tif", truth)
    expected = np.bincount((4 * mapped + truth).ravel(), minlength=16).reshape(4, 4)[1:, 1:]
    for workers, memory in [(1, None), (2, "3MB")]:
        assert oboa.assess(*paths, workers=workers, memory=memory).matrix.tolist() == expected.tolist()


def test_points_of_another_tool_are_adjusted_by_area(tmp_path):
    """The example of Olofsson et al. (2014), on a map with a thousandth of its pixels."""
    matrix = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
    pixels = [200, 150, 3200, 6450]
    path = write_map(tmp_path / "map.tif", np.repeat([1, 2, 3, 4], pixels).reshape(100, 100))
    mapped, reference = pairs_of(matrix)
    sample = points(*np.divmod(np.cumsum(pixels)[mapped - 1] - 1, 100), code=reference)
    plain, stated = oboa.assess(path, sample), oboa.assess(path, sample, design="stratified")
    assert plain.overall == pytest.approx(587 / 640)
    assert plain.area_adjusted.overall == stated.overall == pytest.approx(0.9465, abs=1e-4)
    assert np.round(1000 * plain.area).tolist() == [21158, 11686, 285770, 581386]
    assert np.round(1000 * stated.area_ci95).tolist() == [6158, 3756, 15510, 16282]
    assert oboa.assess(path, sample, by="area").matrix.sum(axis=0) == pytest.approx(plain.area)


def test_classes_match_by_code_mapping_or_legend(tmp_path, halves):
    bare = write_map(tmp_path / "bare.tif", HALVES)
    (tmp_path / "legend.csv").write_text("Code;Name\n1;forest\n2;water\n", encoding="utf-8")
    expected = [[1, 1], [0, 2]]
    for mapped, labels, options in [
        (halves, [1, 2, 2, 2], {}),
        (bare, ["1", "2.0", "2", " 2"], {}),
        (bare, ["forest", "water", "water", "water"], {"legend": tmp_path / "legend.csv"}),
        (bare, ["forest", "water", "water", "water"], {"mapping": {"forest": 1, "water": 2}}),
        (
            halves,
            ["oak", "lake", "river", "water"],
            {"mapping": {"oak": "forest", "lake": 2, "River": "water"}},
        ),
        (bare, [2, 1, 1, 1], {"mapping": {1: 2, 2: 1}}),
        (halves, ["dry", "wet", "wet", "wet"], {"map_mapping": {1: "dry", "water": "wet"}}),
    ]:
        assert oboa.assess(mapped, four_points(labels), **options).matrix.tolist() == expected


def test_names_go_before_codes(tmp_path, halves):
    swapped = write_map(tmp_path / "swapped.tif", 3 - HALVES, {1: "Water", 2: "Forest"})
    assert oboa.assess(halves, swapped).overall == 1


def test_classes_never_mapped_and_unclassified_stay_in_the_matrix(tmp_path, halves, polygon_halves):
    labels = ["forest", "town", "water", "water"]
    for mapped in (halves, polygon_halves):
        result = oboa.assess(mapped, four_points(labels)).to_json()
        assert (result["classes"], result["users"]) == (["forest", "water", "town"], [0.5, 1, None])
    assert oboa.assess(write_map(tmp_path / "bare.tif", HALVES), four_points([1, 9, 2, 2])).classes == [
        "1",
        "2",
        "9",
    ]
    result = oboa.assess(polygon_halves.assign(**{"class": [None, "water"]}), four_points(["water"] * 4))
    assert (result.classes, result.overall) == (["water", "unclassified"], 0.5)


def test_what_is_left_out_is_counted(halves):
    labels = ["forest", None, "cloud", "forest", "water", "nonsense"]
    reference = points([1, 2, 3, 4, 5, 50], [1, 2, 3, 4, 7, 50], label=labels)
    result = oboa.assess(halves, reference, mapping={"cloud": None}, training=points([4], [4]))
    assert result.left_out == {"training": 1, "outside": 1, "unlabelled": 1, "ignored": 1}
    assert result.matrix.tolist() == [[1, 0], [0, 1]]
    assert "also used for training" in str(result)


def test_training_is_left_out_of_every_kind_of_reference(tmp_path, halves, polygon_halves):
    training = boxes([(0, 0, 2, 2)], label=["forest"])
    assert (
        oboa.assess(halves, write_map(tmp_path / "b.tif", HALVES), training=training).left_out["training"]
        == 4
    )
    reference = boxes([(0, 0, 2, 2), (5, 5, 7, 7)], label=["forest", "water"])
    for mapped in (halves, polygon_halves):
        result = oboa.assess(mapped, reference, training=training.to_crs(4326))
        assert (result.left_out["training"], result.matrix[0].sum()) == (1, 0)
        assert oboa.assess(mapped, four_points(), training=training).left_out["training"] == 1
    partly = oboa.assess(halves, reference, training=points([0], [0]))
    assert partly.matrix.tolist() == [[3, 0], [0, 4]]
    with pytest.raises(OboaError, match=r"All 2 polygons .* used for training"):
        oboa.assess(halves, reference, training=reference)


def test_unmatched_labels_are_shown(tmp_path, halves, polygon_halves):
    for mapped in (halves, polygon_halves):
        with pytest.raises(
            OboaError, match=r"(?s)no class of .*: forrest.*map has: forest, water.*'forrest=forest'"
        ):
            oboa.assess(mapped, four_points(["forest", "forrest", "water", "water"]))
    with pytest.raises(OboaError, match=r"(?s)The map has: 1, 2\n.*reference has: forest, Water"):
        oboa.assess(write_map(tmp_path / "bare.tif", HALVES), four_points())
    with pytest.raises(OboaError, match="no class of the map: lake"):
        oboa.assess(polygon_halves, four_points(["forest", "forest", "lake", "lake"]))
    kept = oboa.assess(halves, four_points(["forest", "bog", "water", "water"]), mapping={"bog": "bog"})
    assert kept.classes == ["forest", "water", "bog"]


def test_an_empty_overlap_shows_both_extents(tmp_path, halves, polygon_halves):
    far = rasterio.Affine(30, 0, 800_000, 0, -30, 4_490_000)
    references = [
        points([0], [10_000], label=["forest"]),
        boxes([(0, 10_000, 2, 10_002)], label=["forest"]),
        write_map(tmp_path / "far.tif", HALVES, NAMES, transform=far),
    ]
    for mapped in (halves, polygon_halves):
        for reference in references:
            with pytest.raises(OboaError, match=r"(?=.*x 8000\d\d to)(?=.*x 500000 to 500300)"):
                oboa.assess(mapped, reference)
    left, right = (write_map(tmp_path / f"{code}.tif", (code == HALVES) * HALVES.T) for code in (1, 2))
    with pytest.raises(OboaError, match="overlap is empty"):
        oboa.assess(left, right)


def test_other_mistakes_say_what_was_found(tmp_path, halves):
    two = four_points().rename(columns={"label": "cover"}).assign(surveyor="a")
    four_points().to_file(tmp_path / "layers.gpkg", layer="spring")
    four_points().to_file(tmp_path / "layers.gpkg", layer="autumn")
    image = write_map(tmp_path / "image.tif", np.ones((3, 10, 10)))
    for mapped, reference, options, message in [
        (halves, two, {"field": "klass"}, "no field 'klass'.*cover, surveyor"),
        (halves, two, {}, "which field.*cover, surveyor"),
        (halves, four_points().set_crs(None, allow_override=True), {}, "has no CRS"),
        (halves, tmp_path / "layers.gpkg", {}, "autumn, spring.*layers.gpkg:LAYER"),
        (four_points(), halves, {}, "holds Point features"),
        (image, four_points(), {}, "has 3 bands"),
        (np.arange(2000).reshape(20, 100), np.ones((20, 100)), {}, "hardly classes"),
        (halves, four_points(), {"by": "aera"}, "Did you mean 'area'"),
    ]:
        with pytest.raises(OboaError, match=message):
            oboa.assess(mapped, reference, **options)
    assert oboa.assess(halves, f"{tmp_path / 'layers.gpkg'}:autumn").overall == 0.75


def test_a_map_of_bare_codes_is_matched_by_the_code_field_beside_the_names(tmp_path):
    bare = write_map(tmp_path / "bare.tif", HALVES)
    reference = four_points()
    assert oboa.assess(bare, reference.assign(Code=[1, 2, 2, 2])).matrix.tolist() == [[1, 1], [0, 2]]
    unnamed = four_points(["forest", None, "water", "water"]).assign(code=[1, 0, 2, 2])
    assert oboa.assess(bare, unnamed).matrix.tolist() == [[1, 0], [0, 2]]
    with pytest.raises(OboaError, match="match no class"):
        oboa.assess(bare, reference.assign(code=[1, 1, 2, 2]))


def test_a_leading_tilde_is_the_home_folder_or_else_part_of_the_name(tmp_path, halves, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    four_points().to_file(tmp_path / "plots.gpkg")
    assert oboa.assess("~/map.tif", "~/plots.gpkg").overall == 0.75
    monkeypatch.chdir(tmp_path)
    write_map(tmp_path / "~copy.tif", HALVES, NAMES)
    assert oboa.assess("~copy.tif", "plots.gpkg").overall == 0.75
    assert list(oboa.find_scenes({"image": "~c*.tif"})) == ["opy"]


def test_a_raster_reference_takes_the_crs_that_it_lacks(tmp_path, halves):
    with rasterio.open(halves) as dataset:
        crs, profile = dataset.crs, dataset.profile | {"crs": None}
    with rasterio.open(tmp_path / "truth.tif", "w", **profile) as dataset:
        dataset.write(HALVES, 1)
    with pytest.raises(OboaError, match="has no CRS"):
        oboa.assess(halves, tmp_path / "truth.tif")
    assert oboa.assess(halves, tmp_path / "truth.tif", crs=crs).overall == 1

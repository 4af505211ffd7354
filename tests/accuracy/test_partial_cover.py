"""One side covers only a part of the other. The towns are synthetic, apart from Kampala."""

import re

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely

import oboa
from oboa.errors import OboaError
from tests.accuracy.builders import boxes, painted, points, traced, write_map

SHAPE = (120, 120)
TOWN = [(top, left, top + 4, left + 4) for top in range(3, 120, 10) for left in range(3, 120, 10)]
DISTRICTS = {
    "half": lambda top, left: left < 60,
    "most": lambda top, left: left < 90,
    "triangle": lambda top, left: left < top,
    "two corners": lambda top, left: (left < 40 and top < 40) or (left > 80 and top > 80),
    "three houses": lambda top, left: left < 30 and top < 10,
}
WEST = [each for each in TOWN if each[1] < 60]
ROOF, COVER = {1: "roof"}, {1: "roof", 2: "lawn"}
# A triangle of 66 houses, whose box holds nearly the whole town.
TRIANGLE = [each for each in TOWN if each[1] < each[0]]


def houses(windows):
    return boxes(windows, label=["roof"] * len(windows))


def counts(mapped, reference, **options):
    result = oboa.assess(mapped, reference, by="object", **options)
    return result.found, result.missed, result.false


def fates(before, after, **options):
    return set(oboa.change(before, after, **options).fates.to_geodataframe()["fate"])


JOBS = [counts, fates, oboa.assess, oboa.segmentation_quality]


@pytest.mark.parametrize("district", DISTRICTS)
@pytest.mark.parametrize("job", JOBS)
def test_a_side_that_plainly_covers_a_part_is_refused(job, district):
    part, whole = houses([each for each in TOWN if DISTRICTS[district](*each[:2])]), houses(TOWN)
    for sides in (part, whole), (whole.to_crs(4326), part):
        with pytest.raises(OboaError, match="seems to cover only a part"):
            job(*sides)


@pytest.mark.parametrize("job", JOBS[:3])
def test_rasters_of_things_are_refused_alike(tmp_path, job):
    cover = write_map(tmp_path / "cover.tif", 2 - painted(TOWN, 1, SHAPE), COVER)
    west = write_map(tmp_path / "west.tif", painted(WEST, 1, SHAPE), ROOF)
    for sides in (cover, houses(WEST)), (west, houses(TOWN)), (cover, west):
        with pytest.raises(OboaError, match="seems to cover only a part"):
            job(*sides)


def test_points_beyond_a_map_of_things_are_refused():
    rows, cols = np.transpose(TOWN)[:2] + 1
    with pytest.raises(OboaError, match="seems to cover only a part"):
        oboa.assess(houses(WEST), points(rows, cols, label=["roof"] * len(TOWN)))


def test_a_score_by_object_says_which_side_it_takes_to_be_complete():
    found, chessboard = houses(TOWN), houses([each for each in TOWN if sum(each[:2]) % 20 == 6])
    assert "give that part as `extent`" in str(oboa.assess(found, chessboard, by="object"))
    assert "`extent`" not in str(oboa.assess(found, chessboard, by="object", extent=chessboard))


def test_both_remedies_work_as_they_are_printed():
    with pytest.raises(OboaError) as refusal:
        counts(houses(TOWN), houses(WEST).to_crs(4326))
    part, whole = re.findall(r"--extent (\S+)\.", str(refusal.value))
    assert counts(houses(TOWN), houses(WEST), extent=part) == (72, 0, 0)
    assert counts(houses(TOWN), houses(WEST), extent=whole) == (72, 0, 72)


@pytest.mark.parametrize("seed", range(10))
def test_a_town_that_thins_out_is_scored_with_all_its_errors(seed):
    random = np.random.default_rng(seed)
    town = random.normal(500, random.choice([30, 100], (300, 1), p=[0.8, 0.2]), (300, 2))
    invented = random.uniform(0, 1000, (50, 2))
    found, true = (
        houses(np.hstack([corners, corners + 1])) for corners in (np.r_[town[:200], invented], town)
    )
    assert counts(found, true) == (200, 100, 50)
    assert {"appeared", "vanished"} <= fates(found, true, min_width=0)


def test_nodata_and_the_end_of_land_cover_bound_the_ground(tmp_path):
    values = (2 - painted(TOWN, 1, SHAPE)) * (np.arange(120) // 10 < np.arange(120)[:, None] // 10)
    for cover in write_map(tmp_path / "cover.tif", values, COVER), traced(values, COVER):
        assert counts(cover, houses(TOWN)) == (66, 0, 0)
        assert counts(houses(TOWN), cover)[::2] == (66, 0)


def test_the_nodata_between_lone_things_of_several_classes_is_open_ground(tmp_path):
    found = write_map(tmp_path / "found.tif", painted(TOWN[:2], [1, 2], SHAPE), {1: "roof", 2: "pool"})
    assert counts(found, boxes(TOWN[:3], label=["roof", "pool", "roof"])) == (2, 1, 0)


def mapped(tmp_path, windows, valid=1, **options):
    """A project whose level "town" has these houses on lawn."""
    image = write_map(tmp_path / "image.tif", (1 + painted(windows, 1, SHAPE)) * valid)
    project = oboa.Project({"image": image}, out=tmp_path, **options)
    project.define(classes={"roof": "mean(image) == 2", "lawn": "otherwise"})
    project.segment("town", scale=0.1, shape=0)
    project.classify(level="town", classes=["roof", "lawn"])
    return project


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "parquet", "tif"])
@pytest.mark.parametrize("bound", ["extent", "nodata"])
def test_a_map_that_oboa_wrote_knows_its_ground(tmp_path, suffix, bound):
    steps = np.arange(120) // 10 < np.arange(120)[:, None] // 10
    options = {"extent": traced(steps, ROOF)} if bound == "extent" else {"valid": steps}
    # The houses of the last rows are missed, which no guess from the others could tell.
    project = mapped(tmp_path, TOWN[:96], **options)
    project.export(level="town", only="roof", to=f"roofs.{suffix}")
    roofs, city = tmp_path / f"roofs.{suffix}", houses(TOWN).to_crs(4326)
    assert counts(roofs, city) == (28, len(TRIANGLE) - 28, 0)
    assert oboa.assess(roofs, city).producers[0] == pytest.approx(28 / len(TRIANGLE), rel=1e-3)
    assert (oboa.change(roofs, city).fates.to_geodataframe()["fate"] == "appeared").sum() == 38
    assert counts(project.levels["town"], city) == (28, 38, 0)


def test_the_record_survives_finishing_but_not_clipping(tmp_path):
    project = mapped(tmp_path, TOWN, extent=boxes([(0, 0, 120, 90)]))
    project.export(level="town", only="roof", to="roofs.gpkg", crs="EPSG:4326", square=True)
    assert counts(tmp_path / "roofs.gpkg", houses(TOWN)) == (108, 0, 0)
    tags = pyogrio.read_info(tmp_path / "roofs.gpkg", "roofs")["layer_metadata"]
    houses(WEST).to_file(tmp_path / "clipped.gpkg", layer_metadata=tags)
    with pytest.raises(OboaError, match="seems to cover only a part"):
        counts(tmp_path / "clipped.gpkg", houses(TOWN))


def test_objects_chosen_by_place_do_not_claim_the_whole_scene(tmp_path):
    project = mapped(tmp_path, TOWN)
    project.define(inputs={"district": boxes([(0, 0, 120, 60)])})
    project.export(level="town", only="roof", where="mean(district) > 0.5", to="roofs.gpkg")
    with pytest.raises(OboaError, match="seems to cover only a part"):
        counts(tmp_path / "roofs.gpkg", houses(TOWN))


def test_a_step_takes_the_ground_of_its_reference_from_the_input(tmp_path):
    project = mapped(tmp_path, TOWN)
    boxes([(0, 0, 120, 60)]).to_file(tmp_path / "district.gpkg")
    cropped = write_map(tmp_path / "west.tif", painted(WEST, 1, (120, 60)), ROOF)
    references = {
        "unsaid": {"path": houses(WEST)},
        "district": {"path": houses(WEST), "surveyed": tmp_path / "district.gpkg"},
        "complete": {"path": houses(WEST), "surveyed": "all"},
        "cropped": cropped,
    }
    project.define(inputs=references)
    with pytest.raises(OboaError, match="unsaid seems to cover only a part"):
        project.assess(level="town", reference="unsaid", by="object")
    for name, false in ("district", 0), ("complete", 72), ("cropped", 0):
        result = project.assess(level="town", reference=name, by="object")
        assert (result.found, result.false) == (72, false)


def test_an_empty_date_is_refused_with_a_remedy_that_works(tmp_path):
    empty = write_map(tmp_path / "empty.tif", np.zeros(SHAPE), ROOF)
    houses(TOWN).iloc[:0].to_file(tmp_path / "empty.gpkg")
    for sides in (houses(TOWN), empty), (tmp_path / "empty.gpkg", houses(TOWN)):
        with pytest.raises(OboaError, match=r"(tif is all nodata|gpkg has no features), .* `background`"):
            oboa.change(*sides)
    cleared = write_map(tmp_path / "cleared.tif", np.full(SHAPE, 2), COVER)
    assert fates(houses(TOWN), cleared, background="lawn") == {"vanished"}
    assert fates(cleared, houses(TOWN), background="lawn") == {"appeared"}


def test_real_footprints_are_refused_when_halved_but_not_when_thinned(scenes):
    whole = geopandas.read_file(scenes / "kampala" / "buildings.gpkg")
    x = shapely.get_x(shapely.centroid(whole.geometry.to_numpy()))
    assert counts(whole, whole[::3]) == (36, 0, 72)
    with pytest.raises(OboaError, match="seems to cover only a part"):
        counts(whole, whole[x < np.median(x)])

"""The `edit` step, on a synthetic scene of 10 m pixels."""

import geopandas
import numpy as np
import pytest
import shapely
from skimage import measure

import oboa
from tests.support import write_raster


def box(left, top, right, bottom):
    return shapely.box(
        500_000 + 10 * left, 5_000_000 - 10 * bottom, 500_000 + 10 * right, 5_000_000 - 10 * top
    )


def point(col, row):
    return box(col, row, col + 1, row + 1).centroid


@pytest.fixture
def corrected(tmp_path):
    image = write_raster(tmp_path / "image.tif", np.ones((12, 12), "uint8"))

    def corrected(*corrections, size=4, crs=32633):
        shapes, names = zip(*corrections, strict=True) if corrections else ((), ())
        drawn = geopandas.GeoDataFrame({"class": list(names)}, geometry=list(shapes), crs=32633).to_crs(crs)
        drawn.to_file(tmp_path / "drawn.gpkg")
        classes = {"oak": "true", "pine": None, "road": None}
        project = oboa.Project(
            {"image": image, "corrections": tmp_path / "drawn.gpkg"}, classes=classes, out=tmp_path
        )
        project.segment("stands", method="chessboard", size=size)
        project.segment("trees", below="stands", method="chessboard", size=2)
        project.classify("stands", classes="oak")
        project.edit("stands", source="corrections", to="corrections.csv")
        return project

    return corrected


def class_map(project):
    stands = project.levels["stands"]
    return stands.classes[stands.labels - 1]


@pytest.mark.parametrize(("size", "crs"), [(1, 32633), (4, 4326), (12, 32633)])
def test_a_polygon_cuts_every_level_and_gives_the_same_map_at_any_scale(corrected, size, crs):
    project = corrected((box(3, 0, 6, 12), "Pine"), (box(0, 5, 12, 6), "road"), size=size, crs=crs)
    expected = np.full((12, 12), "oak", object)
    expected[:, 3:6], expected[5] = "pine", "road"
    assert np.array_equal(class_map(project), expected)
    stands, trees = project.levels["stands"], project.levels["trees"]
    assert np.array_equal(trees.parents[trees.labels - 1], stands.labels)
    assert measure.label(stands.labels, connectivity=1).max() == len(stands)
    assert project.results["corrections of stands"].changed.tolist() == [3300, 1200]


@pytest.mark.parametrize("size", [1, 4, 12])
def test_each_polygon_becomes_one_object_even_beside_another_of_its_class(corrected, size):
    project = corrected((box(1, 2, 6, 10), "pine"), (box(6, 2, 11, 7), "pine"), size=size)
    written = project.levels["stands"].to_geodataframe()
    pines = written[written["class"] == "pine"].geometry
    assert len(pines) == 2
    assert pines.iloc[0].equals(box(1, 2, 6, 10)) and pines.iloc[1].equals(box(6, 2, 11, 7))


def test_a_polygon_joins_nothing_across_the_border_of_a_parent(corrected):
    project = corrected((box(1, 1, 7, 3), "pine"))
    project.segment("cells", below="trees", method="chessboard", size=1)
    project.edit("cells", source="corrections")
    cells = project.levels["cells"]
    assert np.array_equal(cells.parents[cells.labels - 1], project.levels["trees"].labels)
    assert sorted(cells["pixels"][cells.classes == "pine"]) == [1, 1, 1, 1, 2, 2, 2, 2]


def test_a_point_relabels_its_object_and_the_report_counts_what_changed(corrected, tmp_path):
    project = corrected(
        (point(5, 1), "pine"), (point(0, 0), "oak"), (point(50, 0), "pine"), (point(9, 9), None)
    )
    assert np.array_equal(np.argwhere(class_map(project) == "pine")[[0, -1]], [[0, 4], [3, 7]])
    assert len(project.levels["stands"]) == 9
    assert (tmp_path / "corrections.csv").read_text("utf-8-sig").splitlines()[:3] == [
        "id,class,covered,changed",
        "1,pine,1600.0,1600.0",
        "2,oak,1600.0,0.0",
    ]
    assert "2 of the 4 corrections did nothing" in str(project.results["corrections of stands"])


def test_points_that_disagree_share_their_object_out(corrected):
    project = corrected((point(1, 5), "pine"), (point(8, 5), "road"), size=12)
    assert class_map(project).tolist() == [["pine"] * 5 + ["road"] * 7] * 12


def test_a_polygon_smaller_than_a_pixel_takes_the_pixel_under_it(corrected):
    assert np.argwhere(class_map(corrected((box(2.1, 3.1, 2.3, 3.3), "road"))) == "road").tolist() == [[3, 2]]


def test_later_steps_leave_a_correction_alone_also_after_reopening(corrected, tmp_path):
    corrected((box(5, 5, 7, 6), "pine")).save()
    project = oboa.open(tmp_path)
    expected = class_map(project)
    project.classify("stands", classes="oak")
    project.assign("stands", to="oak")
    project.grow("stands", seeds="oak")
    project.adopt("stands", only="pine")
    project.absorb("stands", min_pixels=20)
    project.absorb("stands", only="pine")
    project.segment("stands", method="spectral_difference", difference=5)
    project.segment("regions", above="stands", method="same_class")
    project.absorb("regions", min_pixels=20)
    assert np.array_equal(class_map(project), expected)
    assert sorted(project.levels["regions"]["pixels"]) == [2, 142]


def test_no_corrections_yet_change_nothing(corrected):
    assert (class_map(corrected()) == "oak").all()


def test_a_misspelt_class_is_refused(corrected):
    with pytest.raises(oboa.OboaError, match=r"'pien', which is no class.* 'pine'"):
        corrected((point(1, 1), "pien"))


@pytest.mark.parametrize("only", [None, "oak"])
def test_an_export_overrules_no_correction(corrected, caplog, only):
    caplog.set_level("INFO", "oboa")
    project = corrected((box(1, 1, 3, 3), "pine"))
    path = project.export("stands", to="map.fgb", dissolve=True, min_area=500, fill_holes=500, only=only)
    written = geopandas.read_file(path)
    assert dict(zip(written["class"], written.area, strict=True)) == {"oak": 14_000} | (
        {} if only else {"pine": 400}
    )
    assert ("Corrections keep 1 of the polygons under min_area" in caplog.text) != bool(only)


def test_a_point_that_corrected_the_map_does_not_score_it(corrected):
    project = corrected((point(1, 1), "pine"))
    checks = {"class": ["pine", "oak", "pine"], "geometry": [point(1, 1), point(5, 5), point(9, 9)]}
    result = oboa.assess(project.levels["stands"], geopandas.GeoDataFrame(checks, crs=32633))
    assert result.overall == 0.5


def test_corrections_hold_when_the_project_is_applied_to_its_own_image(corrected, tmp_path):
    corrected((point(1, 1), "pine")).save()
    applied = oboa.apply(tmp_path, extent=box(0, 0, 8, 4), out=tmp_path / "part")
    assert list(applied.levels["stands"].classes) == ["pine", "oak"]

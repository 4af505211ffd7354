import numpy as np
import pytest

import oboa
from oboa.errors import OboaError
from tests.accuracy.builders import boxes, write_map


def test_the_figures_of_segmetric(scenes):
    path = scenes / "lem_segments/fields_and_segments.gpkg"
    quality = oboa.segmentation_quality(f"{path}:sample_seg", f"{path}:sample_ref")
    assert quality["area_fit_index"] == pytest.approx(-0.007097452, abs=1e-6)
    assert quality["over_segmentation_matched"] == pytest.approx(0.17341468, abs=1e-6)
    assert quality["under_segmentation"] == pytest.approx(0.08617454, abs=1e-6)
    assert quality["f_measure"] == pytest.approx(0.84728616, abs=1e-6)


def test_polygons_and_label_rasters_worked_by_hand(tmp_path):
    outlines = boxes([(0, 0, 10, 10), (50, 50, 60, 60)])
    polygons = boxes([(0, 0, 10, 3), (0, 3, 10, 12), (0, 12, 10, 20)])
    raster = write_map(tmp_path / "labels.tif", np.tile(np.repeat([9, 4, 200], [3, 9, 8]), (10, 1)))
    quality = oboa.segmentation_quality({"polygons": polygons.to_crs(4326), "raster": raster}, outlines)
    expected = {
        "outlines": 1,
        "segments": 2,
        "found": 1,
        "missed": 0,
        "false": 0,
        "over_segmentation": 0.3,
        "under_segmentation": 2 / 9,
        "over_segmentation_matched": 0.5,
        "under_segmentation_matched": 1 / 9,
        "area_fit_index": 0.1,
        "iou": 7 / 12,
        "precision": 10 / 12,
        "recall": 0.7,
        "f_measure": 2 / (1.2 + 1 / 0.7),
    }
    assert list(quality.scores.values()) == [pytest.approx(expected, abs=1e-6)] * 2
    assert "1 of the 2 outlines" in str(quality)
    quality.save(tmp_path / "quality.png")
    assert oboa.segmentation_quality(polygons, raster)["f_measure"] == 1
    with pytest.raises(OboaError, match=r"x 500000 to 500600.*x 501500 to"):
        oboa.segmentation_quality(raster, outlines[1:])


def test_missed_outlines_and_false_segments_count(tmp_path):
    outlines = boxes([(0, 3 * place, 2, 3 * place + 2) for place in range(100)])
    windows = [(0, 0, 2, 2), *((5, 3 * place, 7, 3 * place + 2) for place in range(99))]
    labels = np.zeros((7, 300))
    for top, left, bottom, right in windows:
        labels[top:bottom, left:right] = 1
    for segments in (boxes(windows), write_map(tmp_path / "found.tif", labels)):
        quality = oboa.segmentation_quality(segments, outlines)
        assert [quality[key] for key in ("precision", "recall", "f_measure", "iou")] == pytest.approx(
            [0.01] * 4
        )
        assert (quality["found"], quality["missed"], quality["false"]) == (1, 99, 99)
        part = oboa.segmentation_quality(segments, outlines, extent=boxes([(0, 0, 7, 6)]))
        assert (part["precision"], part["recall"]) == pytest.approx((1 / 3, 1 / 2))

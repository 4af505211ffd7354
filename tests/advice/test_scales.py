"""`oboa scales`, on synthetic images."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import ndimage

import oboa
from oboa.advice.scales import choose, peak_heights, rate_of_change
from oboa.advice.trials import Trials
from oboa.cli import main
from oboa.inputs.rasters import RasterInput
from tests.support import write_raster


def texture(shape=(80, 90)):
    return 100 + 200 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, *shape)), (0, 2, 2))


def test_the_curve_is_the_mean_standard_deviation_of_the_objects():
    image = texture()
    advice = oboa.suggest_scales(image)
    for row in (0, 11, -1):
        labels = oboa.multiresolution(image, advice.scales[row], advice.shape)
        spreads = [[band[labels == each].std() for each in range(1, labels.max() + 1)] for band in image]
        assert advice.objects[row] == labels.max()
        assert advice.local_variance[row] == pytest.approx(np.mean(spreads))
    assert advice.mean_pixels[0] == pytest.approx(15, rel=0.3)


def test_uneven_steps_make_no_peaks():
    scales = np.array([1, 1.1, 1.2, 1.4, 1.5])
    assert rate_of_change(scales, 3 * scales)[1:] == pytest.approx(10)


def test_each_third_gives_its_highest_peak_or_its_middle():
    rate = np.array([np.nan, 9, 8, 7, 6, 6.5, 4, 6, 3, 4, 2, 9])
    assert peak_heights(rate).tolist() == [0, 0, 0, 0, 0, 0.5, 0, 2, 0, 1, 0, 0]
    assert choose(peak_heights(rate)) == [2, 7, 9]


def test_reflectance_gets_objects_of_the_same_sizes_and_no_warning(caplog):
    numbers, reflectance = (oboa.suggest_scales(texture() * factor) for factor in (1, 1 / 2000))
    assert reflectance.mean_pixels[[0, -1]] == pytest.approx(numbers.mean_pixels[[0, -1]], rel=0.3)
    assert max(reflectance.suggested) < 1
    assert reflectance.shape < 0.001
    assert not caplog.text


def test_a_huge_scene_is_only_sampled(tmp_path, monkeypatch):
    write_raster(tmp_path / "tile.tif", texture((400, 400))[0].astype(np.float32))
    (tmp_path / "huge.vrt").write_text(
        '<VRTDataset rasterXSize="131072" rasterYSize="131072"><VRTRasterBand dataType="Float32" band="1">'
        '<NoDataValue>-1</NoDataValue><SimpleSource><SourceFilename relativeToVRT="1">tile.tif'
        '</SourceFilename><SrcRect xOff="0" yOff="0" xSize="400" ySize="400"/>'
        '<DstRect xOff="90000" yOff="0" xSize="41072" ySize="131072"/>'
        "</SimpleSource></VRTRasterBand></VRTDataset>",
        encoding="utf-8",
    )
    monkeypatch.setattr("oboa.advice.trials.MOST_PIXELS", 110_000)
    windows, excerpt = [], RasterInput.excerpt
    monkeypatch.setattr(
        RasterInput, "excerpt", lambda *given, **named: windows.append(given[1]) or excerpt(*given, **named)
    )
    advice = oboa.suggest_scales(tmp_path / "huge.vrt", between=(3, 30), memory="600MB")
    assert advice.sample.startswith("1 patch, ")
    assert 1 < len(windows) < 10


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.ones((9, 9)), {}, "one value throughout"),
        (np.full((9, 9), np.nan), {}, "No pixel"),
        (np.eye(9), {"between": (5, 2)}, "the smaller first"),
    ],
)
def test_mistakes_name_their_cause(image, options, message):
    with pytest.raises(oboa.OboaError, match=message):
        oboa.suggest_scales(image, **options)


def test_the_command_prints_and_draws_but_keeps_its_input(tmp_path):
    image = write_raster(tmp_path / "image.png", np.array([[0, 9], [9, 9]], np.uint8))
    result = CliRunner().invoke(main, ["scales", str(image), "-o", str(tmp_path / "sheet.png")])
    assert "Suggested scales" in result.stdout
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")
    assert "overwrite an input" in CliRunner().invoke(main, ["scales", str(image), "-o", str(image)]).stderr


def test_patches_lie_in_one_of_a_files_large_tiles(tmp_path):
    rows, cols = np.indices((2100, 2100))
    tiles = (rows // 1024 * 3 + cols // 1024).astype(np.uint8)
    path = write_raster(tmp_path / "tiles.tif", tiles, tiled=True, blockxsize=1024, blockysize=1024)
    scene = oboa.Project({"image": path}).scene
    patches = Trials(scene.image, scene.grid).patches
    assert [patch.shape for patch in patches] == [(1, 320, 320)] * 6
    assert not any(np.ptp(patch) for patch in patches)

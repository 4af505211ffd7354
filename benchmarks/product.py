"""A product as it is downloaded.

A synthetic Sentinel-2 Level-2A zip of 10,980 x 10,980 px: Virginia, mirrored and stored as lossless JPEG 2000
in tiles of 1,024 px, under drawn clouds. [The job](../benchmarks/rulesets/product.yaml) uses four bands
of 10 m, one of 20 m and the scene classification. It runs on the zip, and on a GeoTIFF that holds the
same five bands, already masked and at 10 m. What the zip costs beyond that is set against GDAL's time to
decode those six files, on all cores. The rerun is on the zip, with `simplify` added to the export. Both
inputs are built once, and kept in the temporary folder.
"""

import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.io import MemoryFile

import oboa
from benchmarks.measuring import OBOA, Run, process, scratch, timed
from benchmarks.page import Parts, at_most
from benchmarks.scenes import RULESETS, TILED, exported, read_scene, virginia_grid
from oboa.runtime.blocks import blocks

SIDE = 10_980
BANDS = {"blue": "B02_10m", "green": "B03_10m", "red": "B04_10m", "nir": "B08_10m", "swir1": "B11_20m"}
SAFE = "S2A_MSIL2A_20160112T155642_N0510_R054_T18SVG_20160112T155642.SAFE"
SCALE, OFFSET = 1e-4, -0.1


def measure(side: int = SIDE) -> Parts:
    archive, geotiff = built(side)
    (zipped, rerun), (plain, _) = _job(archive), _job(geotiff)
    decoding = timed(partial(_decode, archive))
    jobs = {"The job on the zip": zipped, "Its rerun": rerun, "The job on the GeoTIFF": plain}
    yield [
        *(
            {"Work": name, "Seconds": run.seconds, "Peak MB": run.peak_bytes / 1e6, "Objects": run.result}
            for name, run in jobs.items()
        ),
        {"Work": "GDAL decodes the files used", "Seconds": decoding.seconds},
    ]
    extra = (zipped.seconds - plain.seconds) / decoding.seconds
    yield at_most("A SAFE zip's cost beyond a GeoTIFF, against GDAL's decoding", extra, 1.3)
    yield at_most("A rerun on the zip, of the first run", rerun.seconds / zipped.seconds, 0.25)


def _job(image: Path) -> list[Run]:
    """The first run and the rerun, whose results are their numbers of objects."""
    with scratch() as folder:
        ruleset, text = folder / "rules.yaml", (RULESETS / "product.yaml").read_text("utf-8")
        run = partial(process, *OBOA, "run", ruleset, "--input", f"image={image}", "--out", folder / "out")
        runs = []
        for rules in (text, text.replace("features:", "simplify: 15, features:")):
            ruleset.write_text(rules, "utf-8")
            runs.append(run()._replace(result=len(exported(folder / "out", "area"))))
        return runs


def _decode(archive: Path) -> None:
    for band in (*BANDS.values(), "SCL_20m"):
        with rasterio.open(f"/vsizip/{archive}/{SAFE}/{_stem(band)}.jp2") as dataset:
            dataset.read(1)


def _stem(band: str) -> str:
    return f"GRANULE/L2A_T18SVG/IMG_DATA/R{band[-3:]}/T18SVG_20160112T155642_{band}"


def built(side: int) -> tuple[Path, Path]:
    """The zip and the GeoTIFF."""
    folder = Path(tempfile.gettempdir(), f"oboa-benchmark-product-{side}")
    archive, geotiff, done = folder / f"{SAFE}.zip", folder / "product.tif", folder / "done"
    if not done.exists():
        folder.mkdir(exist_ok=True)
        _write_archive(archive, side)
        _write_geotiff(geotiff, archive)
        done.touch()
    return archive, geotiff


def _write_archive(path: Path, side: int) -> None:
    """Encoding is slow, so the three visible bands are one file, and swir1 is the near infrared at 20 m."""
    _, green, _, nir = read_scene(side=side) + np.uint16(-OFFSET / SCALE)
    rows, cols = np.ogrid[: side // 2, : side // 2]
    classes = np.where(
        np.sin(rows / 90, dtype="f4") * np.sin(cols / 130, dtype="f4") > 0.7, np.uint8(9), np.uint8(4)
    )
    visible = _jpeg_2000(green, side)
    files = dict.fromkeys(["B02_10m", "B03_10m", "B04_10m"], visible)
    files |= {"B08_10m": _jpeg_2000(nir, side), "B11_20m": _jpeg_2000(nir[::2, ::2], side)}
    files["SCL_20m"] = _jpeg_2000(classes, side)
    listed = "".join(f"<IMAGE_FILE>{_stem(band)}</IMAGE_FILE>" for band in files)
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{number}">-1000</BOA_ADD_OFFSET>' for number in range(13))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            f"{SAFE}/MTD_MSIL2A.xml",
            "<Product><PRODUCT_START_TIME>2016-01-12</PRODUCT_START_TIME><PRODUCT_TYPE>S2MSI2A</PRODUCT_TYPE>"
            f"<PROCESSING_BASELINE>05.10</PROCESSING_BASELINE><Granule>{listed}</Granule>{offsets}"
            "<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE></Product>",
        )
        for band, content in files.items():
            archive.writestr(f"{SAFE}/{_stem(band)}.jp2", content)


def _jpeg_2000(values: np.ndarray, side: int) -> bytes:
    grid = virginia_grid(side)
    profile = {
        "height": len(values),
        "width": len(values),
        "count": 1,
        "dtype": values.dtype,
        "crs": grid.crs,
    }
    profile |= {
        "transform": grid.transform @ Affine.scale(side / len(values)),
        "quality": 100,
        "reversible": True,
    }
    with MemoryFile(ext="jp2") as memory:
        with memory.open(driver="JP2OpenJPEG", blockxsize=1024, blockysize=1024, **profile) as dataset:
            dataset.write(values, 1)
        return memory.read()


def _write_geotiff(path: Path, archive: Path) -> None:
    scene = oboa.Project({"image": {"path": archive, "bands": list(BANDS)}}).scene
    grid, layers = scene.grid, scene.layers()
    profile = {
        "height": grid.shape[0],
        "width": grid.shape[1],
        "count": len(BANDS),
        "dtype": "uint16",
        "nodata": 0,
    }
    profile |= TILED | {"compress": "deflate", "zlevel": 1, "predictor": 2, "bigtiff": "if_safer"}
    with rasterio.open(
        path, "w", **profile, crs=grid.crs, transform=grid.transform, num_threads="all_cpus"
    ) as file:
        file.descriptions, file.scales, file.offsets = (
            tuple(BANDS),
            [SCALE] * len(BANDS),
            [OFFSET] * len(BANDS),
        )
        for block in blocks(grid.shape):
            stored = (np.array([layer.read(block) for layer in layers]) - OFFSET) / SCALE
            window = (block.top, block.bottom), (block.left, block.right)
            file.write(np.nan_to_num(stored).round().astype(np.uint16), window=window)

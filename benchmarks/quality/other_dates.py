"""Kappa of `oboa apply` on other dates and other ground, with and without matching, as a Markdown table.

    python -m benchmarks.quality.other_dates [--scenes FOLDER]

docs/guides/other-scenes.md shows the table. The folder holds pennsylvania, slovenia, dakota_naip and dubai.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from scipy.ndimage import binary_dilation, binary_erosion
from sklearn.metrics import cohen_kappa_score

import oboa
from benchmarks.scenes import DATA

DRAWS = (11, 12, 13)


class Case(NamedTuple):
    """Samples are drawn from `classes` on the first image. `truth` is for the second, with 0 for unknown."""

    name: str
    first: Path
    classes: np.ndarray
    second: Path
    truth: np.ndarray


def read(path: Path) -> np.ndarray:
    with rasterio.open(path) as dataset:
        return dataset.read()


def written(path: Path, values: np.ndarray, like: Path, top: int = 0, nodata: int | None = None) -> Path:
    """A raster on the grid of another, from its row `top` on."""
    with rasterio.open(like) as source:
        transform = source.transform @ rasterio.Affine.translation(0, top)
        with rasterio.open(
            path, "w", "GTiff", *values.shape[::-1], source.crs, transform, values.dtype, nodata
        ) as dataset:
            dataset.write(values)
            if len(values) == source.count:
                dataset.descriptions, dataset.scales = source.descriptions, source.scales
    return path


def cores(*covers: np.ndarray) -> np.ndarray:
    """Codes from 1, away from the edge of each cover."""
    return np.select([*map(binary_erosion, covers)], range(1, len(covers) + 1))


def spread_over(image: np.ndarray, truth: np.ndarray, code: int, top: int) -> tuple[np.ndarray, np.ndarray]:
    """A synthetic change: from the row `top` on, all ground takes the pixels of one class."""
    image, truth, pool = image.copy(), truth.copy(), image[:, binary_erosion(truth == code)]
    changed = (truth != code) & (np.arange(len(truth)) >= top)[:, None]
    image[:, changed], truth[changed] = pool[:, np.arange(changed.sum()) % pool.shape[1]], code
    return image, truth


def pennsylvania(folder: Path, out: Path) -> Iterator[Case]:
    july, november = folder / "etm_2002-07-20.tif", folder / "etm_2002-11-25.tif"
    blue, _, red, nir, swir1, _ = read(july)
    cloud, shadow = blue > 130, (nir < 60) & (swir1 < 45)
    clear = ~binary_dilation(cloud | shadow, iterations=5)
    classes = cores(clear & (red < 42) & (nir > 95), clear & (red > 52), cloud, shadow)
    ground = classes * (classes < 3)
    yield Case("Pennsylvania, July to November", july, classes, november, ground)
    yield Case("Pennsylvania, November to July", november, ground, july, ground)
    image, truth = spread_over(read(november), ground, 2, 190)
    felled = written(out / "felled.tif", image, november)
    yield Case("July to November, with the southern third made fields", july, classes, felled, truth)
    forest = written(out / "forest.tif", read(july)[:, 180:230], july, 180)
    # Moved aside, it is other ground to oboa.
    with rasterio.open(forest, "r+") as dataset:
        dataset.transform @= rasterio.Affine.translation(1000, 0)
    yield Case(
        "July to a wooded strip of July, moved to other ground", july, classes, forest, ground[180:230]
    )


def slovenia(folder: Path) -> Iterator[Case]:
    (cover,) = read(folder / "lulc.tif")
    # Cultivated land has only 11 pixels.
    cover = cover * (cover > 1)
    for first, second in permutations(sorted(folder.glob("sentinel2_*.tif")), 2):
        yield Case("Slovenia, six pairs of summer dates", first, cover, second, cover)


def dakota(folder: Path, out: Path) -> Iterator[Case]:
    def land_and_water(path: Path) -> np.ndarray:
        _, green, _, nir = read(path).astype(float)
        water = (nir < 60) | ((nir - green) / (nir + green + 1) < -0.25)
        return cores(~water & (nir > 90), water)

    first, second = folder / "naip_2012-07-31.tif", folder / "naip_2015-09-26.tif"
    classes, truth = land_and_water(first), land_and_water(second)
    yield Case("Dakota, July 2012 to September 2015", first, classes, second, truth)
    image, truth = spread_over(read(second), truth, 2, 150)
    flood = written(out / "flood.tif", image, second)
    yield Case("The same, with five sixths flooded", first, classes, flood, truth)


def dubai(folder: Path) -> Iterator[Case]:
    (classes,), (truth,) = read(folder / "cover.tif"), read(folder / "neighbour_cover.tif")
    yield Case("Dubai, to another district", folder / "rgb.tif", classes, folder / "neighbour_rgb.tif", truth)


def scored(case: Case, draw: int, out: Path) -> Iterator[tuple[float, float]]:
    """Kappa and overall accuracy without matching, by default, and with it."""
    random, samples = np.random.default_rng(draw), np.zeros((1, *case.classes.shape), np.uint8)
    for code in np.unique(case.classes[case.classes > 0]):
        samples.flat[random.choice(np.flatnonzero(case.classes == code), 10, replace=False)] = code
    labelled = written(out / "samples.tif", samples, case.first, nodata=0)
    oboa.learn(case.first, labelled, out=out / "first", workers=1)
    for match in (False, None, True):
        project = oboa.apply(
            out / "first", inputs={"image": case.second}, match=match, out=out / "second", workers=1
        )
        objects, known = project.levels["patches"], case.truth > 0
        mapped = np.array([0, *map(int, objects.classes)])[objects.labels][known]
        yield cohen_kappa_score(case.truth[known], mapped), np.mean(mapped == case.truth[known])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scenes", type=Path, default=DATA)
    scenes, rows = parser.parse_args().scenes, {}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        for case in (
            *pennsylvania(scenes / "pennsylvania", out),
            *slovenia(scenes / "slovenia"),
            *dakota(scenes / "dakota_naip", out),
            *dubai(scenes / "dubai"),
        ):
            rows.setdefault(case.name, []).extend([*scored(case, draw, out)] for draw in DRAWS)
    print("| Model and new scene | `--no-match` | Default | `--match` |\n|---|---|---|---|")
    for name, scores in rows.items():
        cells = (f"{kappa:.2f} ({overall:.0%})" for kappa, overall in np.mean(scores, axis=0))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

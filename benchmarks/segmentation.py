"""Segmentation.

`oboa.multiresolution` on pixels in memory. SLIC gets float32, with which it is fastest, and is asked for as
many segments as bring it closest to oboa's count. The goal is 10 times its speed. The hard images have
1,536 x 1,536 px and four bands, and run on one worker.

The ratios depend on the processor. An older EPYC (znver3, without AVX-512) gives 6.7 on Virginia, 11.2 on
NEON, 8.6 on NAIP and 11.4 on Slovenia, so there NAIP misses the goal too.
"""

from functools import partial

import numpy as np
from skimage.segmentation import slic

import oboa
from benchmarks.measuring import in_turns, peak_allocation, timed
from benchmarks.page import Parts, at_least, at_most, cell
from benchmarks.scenes import DATA, VIRGINIA, quality, read_scene

# Name: file, bands, side to mirror it to, scale.
SCENES = {
    "Virginia": (VIRGINIA, 4, None, 50),
    "NEON aerial, 3 bands": (DATA / "neon_crowns/rgb.tif", 3, 1536, 30),
    "NAIP aerial, 3 bands": (DATA / "dakota_naip/naip_2014-07-20.tif", 3, 1536, 20),
    "Slovenia, 13 bands": (DATA / "slovenia/sentinel2_2015-07-11.tif", 13, 1536, 50),
}


def measure() -> Parts:
    oboa.multiresolution(read_scene(side=1100))
    yield from _against_slic()
    yield from _workers()
    yield from _hard_images()


def _against_slic() -> Parts:
    rows, slics = [], []
    for name, (file, bands, side, scale) in SCENES.items():
        image = read_scene(file, side)[:bands]
        segment = partial(oboa.multiresolution, image, scale, workers=2)
        slics.append(_slic_with(image, int(segment().max())))
        works = {"oboa": segment, "SLIC": slics[-1]}
        ours, theirs = found = in_turns(*works.values(), repeats=3)
        yield at_least(f"Segmentation, as fast as SLIC: {name}", theirs.times_as_long_as(ours), 10)
        for (tool, work), runs in zip(works.items(), found, strict=True):
            row = {"Scene": name, "Mpx": image[0].size / 1e6, "Tool": tool, **runs.cells()}
            memory = peak_allocation(work) / image[0].size
            rows.append(row | {"Peak bytes per pixel": memory} | quality(image, runs.result))
    yield at_most("Memory to segment Virginia", rows[0]["Peak bytes per pixel"], 100, "bytes per pixel")
    yield rows
    # As read, the integers become float64 inside SLIC.
    as_read = timed(partial(slic, np.dstack(read_scene()), **slics[0].keywords)).seconds
    yield (
        f"Given Virginia's integers in place of float32, SLIC takes {cell(as_read)} s, "
        f"{cell(as_read / rows[0]['Seconds'])} times as long as oboa."
    )


def _slic_with(image: np.ndarray, objects: int) -> partial[np.ndarray]:
    pixels = np.dstack(image).astype(np.float32)
    # Three bands are converted to Lab, where the default of 10 matches 0.1 on other images.
    run = partial(slic, pixels, compactness=10 if len(image) == 3 else 0.1)
    misses, asked = {}, objects
    while asked not in misses and len(misses) < 3 and min(misses.values(), default=1) > 0.05:
        found = int(run(n_segments=asked).max())
        misses[asked] = abs(found / objects - 1)
        asked = round(asked * objects / found)
    return partial(run, n_segments=min(misses, key=misses.__getitem__))


def _workers() -> Parts:
    image = read_scene()
    one, two = in_turns(*(partial(oboa.multiresolution, image, 50, workers=workers) for workers in (1, 2)))
    yield at_least("Two workers, as fast as one", one.times_as_long_as(two), 1.7)


def _hard_images() -> Parts:
    side = 1536
    virginia = read_scene(side=side)
    y, x = np.mgrid[:side, :side].astype(np.float32)
    noise = np.random.default_rng(0).integers(0, 1000, virginia.shape, np.uint16)
    # Name: image, scale, shape.
    cases = {
        "Virginia, scale 50": (virginia, 50, 0.1),
        "Virginia, scale 10": (virginia, 10, 0.1),
        "Virginia, scale 1000": (virginia, 1000, 0.1),
        "synthetic flat": (x * 0, 50, 0.1),
        "synthetic flat, shape 0": (x * 0, 50, 0),
        "synthetic noise, scale 15": (noise, 15, 0.1),
        "synthetic noise, scale 50": (noise, 50, 0.1),
        "synthetic slope": (x + 0.37 * y, 50, 0.1),
        "synthetic bowl": ((x * x + y * y) / side, 50, 0.1),
        "synthetic specks, scale 500": ((noise[0] < 10) * np.float32(100), 500, 0.1),
    }
    works = (
        partial(oboa.multiresolution, np.broadcast_to(image, virginia.shape), *settings, workers=1)
        for image, *settings in cases.values()
    )
    found = dict(zip(cases, in_turns(*works, repeats=3), strict=True))
    ratios = {name: runs.times_as_long_as(found["Virginia, scale 50"]) for name, runs in found.items()}
    worst = max(ratios, key=ratios.__getitem__)
    yield at_most(f"The hardest image to segment, against Virginia: {worst}", ratios[worst], 2)
    yield [
        {"Image": name, "Objects": int(runs.result.max()), **runs.cells(), "Against the first": ratios[name]}
        for name, runs in found.items()
    ]

"""Learning a map.

From a compressed GeoTIFF of Dubai, mirrored to 16 Mpx, and 300 labelled points to classified polygons and a
raster, as a process. [The usual script](../benchmarks/pixel_script.py) runs a forest of 100 trees on
scikit-image's multiscale features, both with their defaults. Kappa is against the test squares of the
[comparison](comparison.md). The tile is Virginia at 10,980 px, mapped with a model from its first 4,000 px,
whose classes are three ranges of near infrared. The network's share is measured in CPU time, on 1 Mpx of
Dubai.
"""

import json
import re
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from unittest import mock

import geopandas
import numpy as np
import rasterio

import oboa
from benchmarks.measuring import OBOA, Run, in_turns, process, scratch, timed
from benchmarks.page import Parts, at_least, at_most, cell
from benchmarks.quality.few_samples import kappa, read
from benchmarks.scenes import DATA, read_scene, virginia_grid, write_scene
from oboa.scene.layers.embeddings import DINOV2
from oboa.scene.layers.pretrained import PretrainedNetwork

SIDE, TILE, DEEP_SIDE = 4000, 10_980, 1024
DUBAI, COLOURS = DATA / "dubai", ("red", "green", "blue")


def measure() -> Parts:
    with scratch() as folder:
        # The written scenes have 0 as nodata.
        image, labels = read_scene(DUBAI / "rgb.tif").clip(1), read(DUBAI / "task/many_1.tif")
        small = write_scene(folder / "small.tif", image, DEEP_SIDE, COLOURS)
        near = write_points(folder / "near.gpkg", labels[:DEEP_SIDE, :DEEP_SIDE])
        simplify_again(learn(small, near).result, 10)
        yield from _against_the_script(
            write_scene(folder / "scene.tif", image, SIDE, COLOURS),
            write_points(folder / "points.gpkg", labels),
        )
        yield from _on_a_tile(folder)
        if find_spec("timm"):
            yield at_most("With `--deep`, all else beside the network", _beside_the_network(small, near), 0.5)


def learn(image: Path, samples: Path) -> Run:
    """`oboa learn` into a new folder, which is the result."""
    out = Path(tempfile.mkdtemp(dir=image.parent))
    return process(*OBOA, "learn", image, samples, "--out", out)._replace(result=out)


def simplify_again(out: Path, metres: int) -> Run:
    """Rerun the ruleset that `oboa learn` wrote to a folder, with this `simplify` in its export."""
    rules = out / "ruleset.yaml"
    text = re.sub(r"(dissolve: true)(, simplify: \d+)?", rf"\1, simplify: {metres}", rules.read_text("utf-8"))
    rules.write_text(text, "utf-8")
    return process(*OBOA, "run", rules, "--out", out)


def write_points(path: Path, labels: np.ndarray) -> Path:
    grid, (rows, cols) = virginia_grid(SIDE), np.nonzero(labels)
    places = geopandas.points_from_xy(*grid.to_map(rows + 0.5, cols + 0.5), crs=grid.crs)
    geopandas.GeoDataFrame({"class": labels[rows, cols]}, geometry=places).to_file(path)
    return path


def _against_the_script(scene: Path, points: Path) -> Parts:
    script, files = (
        Path(__file__).with_name("pixel_script.py"),
        [scene.with_name(f"map.{end}") for end in ("gpkg", "tif")],
    )
    ours, theirs = in_turns(
        partial(learn, scene, points), partial(process, sys.executable, script, scene, points, *files)
    )
    kappas = [_kappa(ours.result / "map.tif"), _kappa(files[1])]
    yield [
        {"Tool": "`oboa learn`", **ours.cells(), "Kappa": kappas[0]},
        {"Tool": "The usual script", **theirs.cells(), "Kappa": kappas[1]},
    ]
    yield at_least("`oboa learn`, as fast as the usual script", theirs.times_as_long_as(ours), 10)
    yield at_least("Its kappa, against the script's", kappas[0] / kappas[1], 1)
    stages = json.loads(theirs.result.splitlines()[-1])
    yield f"The script's seconds: {', '.join(f'{name} {cell(each)}' for name, each in stages.items())}."

    tolerances = count(10)
    (reruns,) = in_turns(lambda: simplify_again(ours.result, next(tolerances)))
    yield at_most(
        "A rerun with only `simplify` changed, of the first run", reruns.times_as_long_as(ours), 0.25
    )


def _kappa(mapped: Path) -> float:
    with rasterio.open(DUBAI / "task/test.tif") as reference:
        return kappa(read(mapped)[: reference.height, : reference.width], DUBAI / "task/test.tif")


def _on_a_tile(folder: Path) -> Parts:
    image, labels = read_scene(), np.zeros((1900, 1900), int)
    labels[::100, ::100] = 1 + np.digitize(image[3, :1900:100, :1900:100], [600, 2200])
    trained = learn(write_scene(folder / "part.tif", image, SIDE), write_points(folder / "nir.gpkg", labels))
    tile = write_scene(folder / "tile.tif", image, TILE)
    run = process(
        *OBOA,
        "apply",
        trained.result,
        "--input",
        f"image={tile}",
        "--out",
        folder / "tile",
        "--memory",
        "2GB",
    )
    yield at_most(
        f"Peak memory of `oboa apply` on the tile, in {run.seconds:.0f} s", run.peak_bytes / 1e9, 2, "GB"
    )


def _beside_the_network(image: Path, samples: Path) -> float:
    """Importing torch and loading the weights count as the network's."""
    spent = [timed(lambda: PretrainedNetwork(DINOV2, "cpu").loaded).cpu_seconds]
    features = PretrainedNetwork.features

    def watched(*arguments: object) -> np.ndarray:
        started = time.thread_time()
        found = features(*arguments)
        spent.append(time.thread_time() - started)
        return found

    with mock.patch.object(PretrainedNetwork, "features", watched):
        whole = timed(partial(oboa.learn, image, samples, deep=True, out=image.with_name("deep")))
    return (whole.cpu_seconds - sum(spent[1:])) / sum(spent)

"""Scores the footprints guide's ruleset by building on Kampala, for a section of docs/comparison.md.

    python -m benchmarks.quality.footprints [--scenes FOLDER] [--to FILE]

That renews this section alone. `benchmarks.quality.classification` writes the whole page.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.features import shapes

import oboa
from benchmarks.scenes import DATA, ROOT

HEADING = "## Building by building"
MAPS = ("joined.gpkg", "traced.gpkg", "buildings.gpkg")
SECTION = """\
{heading}

The [footprints guide](guides/footprints.md)'s steps, after the model of `oboa learn --deep`, on Kampala's test squares. A building is
found if an outline has an intersection over union of 0.5 with it. The squares hold {count} buildings, so each is worth 0.01 to 0.02.

| Samples | F1, classes joined | F1, split | F1, split and squared | Its three draws | Its precision | Its recall | Target |
|---|---|---|---|---|---|---|---|
{rows}

"Classes joined" is the classified map, dissolved, with a `min_area` of 10 m². Squaring is meant to cost at most 0.02. The model learns
from the draws' pixels alone. The steps after it, and their settings, were chosen among about 70 variants by F1 against the outlines
in the training squares, with the three "many" draws. No variant was scored on the test squares, though maps of the whole scene
were looked at. The model's recipe was developed on this scene, test squares included, so it is not held out.
"""  # noqa: E501


def tested_ground(path: Path) -> geopandas.GeoDataFrame:
    with rasterio.open(path) as dataset:
        labelled = dataset.read(1) > 0
        found = shapes(labelled.astype(np.uint8), labelled, transform=dataset.transform)
        return geopandas.GeoDataFrame(
            geometry=[shapely.geometry.shape(each) for each, _ in found], crs=dataset.crs
        )


def scored_draws(folder: Path, task: str, out: Path) -> Iterator[list[dict]]:
    """For each draw, the scores of the three maps. The runs share a folder, and so the embedding."""
    extent = tested_ground(folder / "task/test.tif")
    for draw in (1, 2, 3):
        inputs = {"image": folder / "rgb.tif", "samples": folder / f"task/{task}_{draw}.tif"}
        project = oboa.run(ROOT / "benchmarks/quality/kampala.yaml", inputs=inputs, out=out)
        project.export("patches", to=MAPS[0], only="building", dissolve=True, min_area=10)
        options = {"label": "building", "by": "object", "extent": extent}
        scores = [oboa.assess(out / name, folder / "buildings.gpkg", **options).to_json() for name in MAPS]
        print(task, draw, [round(each["f1"], 3) for each in scores], flush=True)
        yield scores


def buildings_section(scenes: Path, out: Path) -> str:
    rows = []
    for task, target in (("many", "0.70"), ("few", "")):
        draws = list(scored_draws(scenes / "kampala", task, out / "footprints"))
        squared = [draw[-1] for draw in draws]
        joined, split, final = np.mean([[each["f1"] for each in draw] for draw in draws], axis=0)
        precision, recall = (np.mean([each[key] for each in squared]) for key in ("precision", "recall"))
        apart = ", ".join(f"{each['f1']:.2f}" for each in squared)
        rows.append(
            f"| Kampala, {task} | {joined:.3f} | {split:.3f} | **{final:.3f}** | {apart} "
            f"| {precision:.3f} | {recall:.3f} | {target} |"
        )
    count = squared[0]["found"] + squared[0]["missed"]
    return SECTION.format(heading=HEADING, count=count, rows="\n".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scenes", type=Path, default=DATA)
    parser.add_argument("--to", type=Path, default=ROOT / "docs/comparison.md")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        section = buildings_section(options.scenes, Path(out))
    # It is the page's last section.
    before = options.to.read_text(encoding="utf-8").partition(HEADING)[0]
    options.to.write_text(f"{before.rstrip()}\n\n{section}", encoding="utf-8")
    print(section)


if __name__ == "__main__":
    main()

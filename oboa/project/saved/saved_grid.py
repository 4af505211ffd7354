"""The grid in a saved project, with the extent that it was cut to."""

from dataclasses import replace
from typing import Any

from affine import Affine
from rasterio.crs import CRS

from oboa.scene.grid import Grid

Record = dict[str, Any]


def grid_record(grid: Grid) -> Record:
    wkt = grid.crs.to_wkt(version="WKT2_2019") if grid.crs else None
    extent = {"boundary": grid.boundary.wkb_hex, "whole": grid_record(grid.whole)} if grid.whole else {}
    return {"shape": grid.shape, "transform": grid.transform[:6], "crs": wkt, **extent}


def read_grid(record: Record) -> Grid:
    rows, cols = map(int, record["shape"])
    grid = Grid((rows, cols), Affine(*record["transform"]), record["crs"] and CRS.from_wkt(record["crs"]))
    if "boundary" not in record:
        return grid
    return replace(
        grid, boundary=read_shape(record["boundary"], "its extent"), whole=read_grid(record["whole"])
    )


def read_shape(text: str, what: str) -> Any:
    import shapely

    if (shape := shapely.from_wkb(text, on_invalid="ignore")) is None:
        raise ValueError(f"{what} is no polygon")
    return shape

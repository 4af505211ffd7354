import re

import oboa
from oboa.classification import classify, strata
from oboa.classification.models import forest, training
from oboa.classification.models.clustering import isodata
from oboa.export.formats import SHAPEFILE_TEXT_BYTES, VECTOR_FORMATS
from oboa.expressions import calls, syntax
from oboa.inputs import folders
from oboa.inputs.products import stac
from oboa.objects import network
from oboa.objects.measure import grey_levels
from oboa.objects.outlines import polygons
from oboa.project.saved import archive
from oboa.report import stages
from oboa.report.contents import feature_columns, map_data, page_rasters, page_tables
from oboa.report.printing import map_body, paper
from oboa.ruleset import checking, document, process
from oboa.scene import crosstab
from oboa.scene.layers import filters
from oboa.segmentation.cutting import imported
from oboa.steps import splitting
from oboa.studio import guard, places, teaching
from tests.docs.pages import text_of

LIMITS = {
    "Bytes in a ruleset file": document.MAX_BYTES,
    "Values in it, with aliases written out": document.MAX_VALUES,
    "Depth of its YAML": document.MAX_NESTING,
    "Includes": checking.MAX_INCLUDES,
    "Depth of includes": checking.MAX_INCLUDE_DEPTH,
    "Steps in a run, counting every round of `repeat`": process.MAX_STEPS_RUN,
    "Characters in an expression": syntax.MAX_LENGTH,
    "Depth of an expression": syntax.MAX_DEPTH,
    "Parts of an expression, with its definitions written out": calls.MAX_SIZE,
    "Labels that a classifier learns": training.MOST_LABELS,
    "Trees in a forest": forest.MOST_TREES,
    "Strata of an ancillary map": strata.MOST_STRATA,
    "Clusters": isodata.MOST_CLUSTERS,
    "Rules that `induce` writes": splitting.MOST_RULES,
    "Grey levels of a texture": grey_levels.MOST_LEVELS,
    "Classes in an assessed map": crosstab.MOST_CLASSES,
    "STAC items in one file or search": stac.MOST_ITEMS,
    "Bytes in a product's metadata file": folders.MOST_METADATA_BYTES,
    "Pixels that a filter reaches": filters.MOST_RADIUS,
    "An imported id": imported._LARGEST_LABEL - 1,
    "Vertices of one polygon": polygons.MOST_VERTICES,
    "Vertices that a printed map keeps as vectors": map_body.MOST_VERTICES,
    "Characters in its title": paper.MOST_TITLE_CHARACTERS,
    "Characters in its note": paper.MOST_NOTE_CHARACTERS,
    "Columns in a GeoPackage": VECTOR_FORMATS[".gpkg"].most_columns,
    "Columns in a shapefile": VECTOR_FORMATS[".shp"].most_columns,
    "Bytes of a text in a shapefile": SHAPEFILE_TEXT_BYTES,
    **{
        f"`{suffix}`": VECTOR_FORMATS[suffix].vertex_bytes
        for suffix in (".gpkg", ".parquet", ".fgb", ".shp", ".geojson")
    },
    "Characters in the name of a class that it adds": teaching.LONGEST_CLASS_NAME,
    "Pixels along one stroke": places.MOST_STROKE_PIXELS,
    "Pixels of a raster of samples that it copies": teaching.MOST_COPIED_PIXELS,
    "Bytes in a request": guard.MOST_REQUEST_BYTES,
    "Pixels on a side of the image": page_rasters.LONGEST_PICTURE_SIDE,
    "Bands": page_rasters.MOST_BANDS,
    "Pixels that objects are drawn with": page_rasters.MOST_LABEL_PIXELS,
    "Objects on all levels": map_data.MOST_OBJECTS,
    "Features of a level": feature_columns.MOST_FEATURES,
    "Pixels on a side of their coarser drawing": page_rasters.LONGEST_LABEL_OVERVIEW,
    "Bytes of map data": map_data.MOST_BYTES,
    "Terms that explain a class": classify.MAX_EXPLAINED_TERMS,
    "Pixels of all maps that are no levels": map_data.MOST_MAP_PIXELS,
    "Points in a set": map_data.MOST_POINTS,
    "Plots": page_tables.MOST_PLOTS,
    "Moments kept for the threshold tool": stages.MOST_STAGES,
    "Bytes of those moments": stages.MOST_STAGE_BYTES,
    "Earlier classes that explain an object": network.MOST_EARLIER,
    "Mistakes listed by `oboa check`": checking.MAX_REPORTED,
}


def test_the_page_states_the_limits_that_the_code_keeps():
    rows = re.findall(r"^\| ([^|]+) \| (\d[^|]*) \|", text_of("docs/limits.md"), re.MULTILINE)
    assert dict(rows) == {what: f"{limit:,}" for what, limit in LIMITS.items()}


def test_the_changelog_opens_with_this_version_and_its_formats():
    latest = text_of("CHANGELOG.md").split("\n## ")[1]
    assert latest.startswith(f"{oboa.__version__}\n")
    assert f"| `oboa: {checking.FORMAT_VERSION}` |" in latest
    assert re.search(rf"`project.oboa` \| {archive.FORMAT}\b", latest)

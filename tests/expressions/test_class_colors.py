import colorsys

import pytest

from oboa.expressions.classes import ClassTree, ObjectClass

FOREST, CONIFER, BROADLEAF, BARE = "#1f6b35", "#17605c", "#79b84a", "#d9b38c"


@pytest.mark.parametrize(
    "expected",
    [
        {"Non-forest": BARE, "Forest": FOREST},
        {"not_forest": BARE, "Hemlock/pine": CONIFER, "Oaks": BROADLEAF},
        {"Deciduous forest": BROADLEAF, "Coniferous forest": CONIFER, "Mixed forest": FOREST},
        {"pine_forest": CONIFER, "spruce_forest": FOREST},
    ],
)
def test_forest_types_get_greens_and_other_ground_does_not(expected):
    tree = ClassTree(map(ObjectClass, expected))
    assert {name: tree[name].color for name in expected} == expected


# For each legend, its classes by the range of hues, in degrees, in which an analyst looks for them.
RED, EARTH, GREEN, BLUE, PURPLE = (0, 20), (25, 62), (70, 180), (185, 225), (270, 300)
LEGENDS = {
    "NLCD": {
        RED: "Developed, Open Space; Developed, Low Intensity; Developed, Medium Intensity; "
        "Developed, High Intensity",
        EARTH: "Barren Land (Rock/Sand/Clay); Dwarf Scrub; Shrub/Scrub; Pasture/Hay; Cultivated Crops",
        GREEN: "Deciduous Forest; Evergreen Forest; Mixed Forest; Grassland/Herbaceous; "
        "Sedge/Herbaceous; Moss",
        BLUE: "Open Water; Perennial Ice/Snow; Woody Wetlands; Emergent Herbaceous Wetlands",
    },
    "WorldCover": {
        RED: "Built-up",
        EARTH: "Shrubland; Cropland; Bare / sparse vegetation",
        GREEN: "Tree cover; Grassland; Mangroves; Moss and lichen",
        BLUE: "Snow and ice; Permanent water bodies; Herbaceous wetland",
    },
    "CORINE": {
        RED: "Continuous urban fabric; 112 Discontinuous urban fabric; Burnt areas",
        PURPLE: "Industrial or commercial units; Port areas; Airports; Construction sites",
        EARTH: "Non-irrigated arable land; Permanently irrigated land; Rice fields; Vineyards; Olive groves; "
        "Fruit trees and berry plantations; Complex cultivation patterns; Agro-forestry areas; Bare rocks; "
        "Land principally occupied by agriculture, with significant areas of natural vegetation; "
        "Moors and heathland; Transitional woodland-shrub; Beaches, dunes, sands; Sparsely vegetated areas",
        GREEN: "Green urban areas; Sport and leisure facilities; Pastures; Broad-leaved forest; "
        "Coniferous forest; Mixed forest; Natural grasslands; Sclerophyllous vegetation",
        BLUE: "Glaciers and perpetual snow; Inland marshes; Peat bogs; Salt marshes; Salines; "
        "Intertidal flats; Water courses; Water bodies; Coastal lagoons; Estuaries; Sea and ocean",
    },
    "plain": {RED: "developed", EARTH: "land; sediment", GREEN: "herbaceous; forest_land", BLUE: "water"},
}


@pytest.mark.parametrize("legend", LEGENDS)
def test_the_classes_of_common_legends_get_their_usual_hues_and_differ(legend):
    hues = {name: span for span, names in LEGENDS[legend].items() for name in names.split("; ")}
    tree = ClassTree(map(ObjectClass, hues))
    for name, (least, most) in hues.items():
        assert least <= 360 * colorsys.rgb_to_hsv(*bytes.fromhex(tree[name].color[1:]))[0] <= most, name
    assert len(set(tree.colors)) == len(tree)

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

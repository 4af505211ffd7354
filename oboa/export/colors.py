"""The colours that files give to classes and labels."""

from collections.abc import Iterable, Mapping

from oboa.expressions.class_colors import default_color
from oboa.expressions.classes import ClassTree
from oboa.samples.samples import label_key

# By code, the name and the colour of each category.
Legend = Mapping[int, tuple[str, str]]


def colors_for(tree: ClassTree, labels: Iterable[str]) -> list[str]:
    """Each label's colour: that of the class that goes by it, or else one that no class has."""
    colors = {label_key(name): tree[name].color for name in tree}
    return [
        colors.get(label_key(label)) or default_color(spare) for spare, label in enumerate(labels, len(tree))
    ]


def legend_for(tree: ClassTree, categories: Mapping[int, str]) -> Legend:
    colors = colors_for(tree, categories.values())
    return {int(code): (name, color) for (code, name), color in zip(categories.items(), colors, strict=True)}


def rgb(color: str) -> tuple[int, int, int]:
    """Red, green and blue of "#rrggbb", from 0 to 255."""
    red, green, blue = bytes.fromhex(color[1:])
    return red, green, blue

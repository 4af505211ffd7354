"""The class tree: which classes there are, and which others each one includes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from oboa.expressions.class_colors import default_color, usual_colors

if TYPE_CHECKING:
    import networkx as nx

UNCLASSIFIED = "unclassified"
OTHERWISE = "otherwise"


@dataclass(frozen=True)
class ObjectClass:
    """A class of objects. The tree gives it its code, and a colour ("#rrggbb") if it has none."""

    name: str
    code: int = 0
    color: str = ""
    parent: str | None = None
    when: str | None = None
    any_of: tuple[str, ...] = ()


class ClassTree:
    """Classes in the order of their definition, which gives their codes. Code 0 is "unclassified".

    A tree never changes: `with_classes` makes another.
    """

    def __init__(self, classes: Iterable[ObjectClass] = ()) -> None:
        self._classes = {UNCLASSIFIED: ObjectClass(UNCLASSIFIED, 0, "#d9d9d9")}
        self._children: dict[str, list[str]] = {}
        for each in classes:
            self._add(each)

    def __getitem__(self, name: str) -> ObjectClass:
        return self._classes[name]

    def __contains__(self, name: str) -> bool:
        return name in self._classes

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._classes)

    @property
    def colors(self) -> tuple[str, ...]:
        return tuple(each.color for each in self._classes.values())

    def with_classes(self, classes: Iterable[ObjectClass]) -> ClassTree:
        """A tree with further classes. One that exists already is described anew, and keeps its code."""
        tree = ClassTree()
        tree._classes = dict(self._classes)
        tree._children = {parent: list(children) for parent, children in self._children.items()}
        for each in classes:
            tree._add(each)
        return tree

    def _add(self, new: ObjectClass) -> None:
        earlier = self._classes.get(new.name)
        code = earlier.code if earlier else len(self)
        if earlier and earlier.parent:
            self._children[earlier.parent].remove(new.name)
        if new.parent:
            self._children.setdefault(new.parent, []).append(new.name)
        color = new.color or self._usual_color(new.name) or default_color(code)
        self._classes[new.name] = replace(new, code=code, color=color, any_of=tuple(new.any_of))

    def _usual_color(self, name: str) -> str | None:
        """The colour that maps give to what the name says, unless another class has it."""
        for color in usual_colors(name):
            if not any(each.color == color and each.name != name for each in self._classes.values()):
                return color
        return None

    def children(self, name: str) -> list[str]:
        return list(self._children.get(name, ()))

    def ancestors(self, name: str) -> list[str]:
        parent = self[name].parent
        return [parent, *self.ancestors(parent)] if parent else []

    def includes(self, *names: str) -> np.ndarray:
        """For each class code, whether it is one of these classes, a descendant or an `any_of` member."""
        included = np.zeros(len(self), bool)
        pending = list(names)
        while pending:
            each = self[pending.pop()]
            if not included[each.code]:
                included[each.code] = True
                pending += [*self.children(each.name), *each.any_of]
        return included

    def graph(self) -> nx.DiGraph:
        """Edges lead from a class to its children (relation "child") and members (relation "any_of")."""
        import networkx as nx

        graph = nx.DiGraph()
        for each in list(self._classes.values())[1:]:
            graph.add_node(each.name, code=each.code, color=each.color, when=each.when)
            graph.add_edges_from(((each.name, member) for member in each.any_of), relation="any_of")
            graph.add_edges_from(((each.name, child) for child in self.children(each.name)), relation="child")
        return graph

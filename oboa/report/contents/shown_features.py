"""Which features a report offers for a level: those that the rules name, then some cheap ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from oboa.classification.conditions import condition_of
from oboa.errors import OboaError
from oboa.expressions.binding import bind_stack
from oboa.expressions.functions import Kind, Scope
from oboa.expressions.ruleset import Ruleset
from oboa.expressions.terms import Band, Call, Constant, Term
from oboa.objects.objects import Objects
from oboa.report.stages import Stage
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene

# 1 less the lead of an object's class over the runner-up. The page calls it uncertainty.
UNCERTAINTY = "1 - stability"


def basic_features(objects: Objects) -> dict[str, Term]:
    """Sizes, and the uncertainty if any object has some."""
    state = objects.level.state
    is_unsure = ((state["class"] > 0) & (state["membership"] - state["runner_up_membership"] < 1)).any()
    return bound(objects.ruleset, ["area", "pixels", *[UNCERTAINTY] * bool(is_unsure)], "object")


def used_features(objects: Objects, exported: Iterable[str]) -> dict[str, Term]:
    """The basic features, those that the conditions weighed on this level measure, and those exported."""
    network, numbers = objects.network, set(objects.level.state["decision"].tolist())
    weighed = {name for number in numbers - {0} for name in network.decisions[number].evidence}
    used = _measured_by(objects, filter(weighed.__contains__, network.classes.names))
    return basic_features(objects) | used | _untrained(objects, bound(objects.ruleset, exported, "object"))


def named_features(objects: Objects, *, main: bool) -> dict[str, Term]:
    """Those under `features`. Custom code can be slow, so on other levels than the `main` it is not run."""
    named = _untrained(objects, bound(objects.ruleset, objects.ruleset.features, "object"))
    return {text: term for text, term in named.items() if main or not term.custom}


def stage_rules(stage: Stage) -> dict[str | None, dict[str, Term]]:
    """What the rules measured at a stage, by the parent whose children they describe; None at the top."""
    objects, tree = stage.objects, stage.objects.network.classes
    if stage.depth is None:
        return {None: _untrained(objects, bound(objects.ruleset, _measurements(stage.where), "object"))}
    families: dict[str | None, list[str]] = {}
    for name in stage.weighed:
        families.setdefault(tree[name].parent if stage.depth else None, []).append(name)
    return {parent: _measured_by(objects, names) for parent, names in families.items()}


def names_a_class(term: Term) -> bool:
    return bool(_kinds_in(term) & {Kind.CLASS, Kind.OWN_CLASS})


def would_train(objects: Objects, term: Term) -> bool:
    """Whether working out the term could train a classifier, which is too slow to do for a page."""
    return term.key not in objects.level.memo and bool(_kinds_in(term) & {Kind.SAMPLES, Kind.DESCRIBED_CLASS})


def plain_layers(scene: Scene) -> list[str]:
    """The first input's bands, and the named layers that are mere arithmetic on them."""
    named = bound(scene.ruleset, scene.ruleset.layers, "pixel")
    return [layer.name for layer in scene.layers()] + [
        name for name, term in named.items() if _is_arithmetic(term, scene.image.name)
    ]


def shown_bands(scene: Scene) -> list[Layer]:
    """The plain layers, led by those that best show the image."""
    names = [layer.name for layer in scene.picture_layers()] + plain_layers(scene)
    return [scene.layer(name) for name in dict.fromkeys(names)]


def bound(ruleset: Ruleset, texts: Iterable[str], scope: Scope) -> dict[str, Term]:
    """These expressions as terms, by their text, except those that need a class or an absent plugin."""
    terms: dict[str, Term] = {}
    for text in texts:
        with suppress(OboaError):
            found = bind_stack(ruleset, text, scope)
            if not isinstance(found, dict):
                terms[" ".join(text.split())] = found
            elif text.isidentifier():
                terms |= {f"{text}_{member}": term for member, term in found.items()}
    return terms


def _measured_by(objects: Objects, classes: Iterable[str]) -> dict[str, Term]:
    texts: dict[str, None] = {}
    for name in classes:
        with suppress(OboaError):
            texts |= dict.fromkeys(_measurements(condition_of(objects, name)))
    return _untrained(objects, bound(objects.ruleset, texts, "object"))


def _untrained(objects: Objects, terms: dict[str, Term]) -> dict[str, Term]:
    return {text: term for text, term in terms.items() if not would_train(objects, term)}


def _measurements(term: Term | None) -> Iterator[str]:
    """The named and built-in features in a term, those that it hands to a classifier too."""
    if isinstance(term, Call):
        if term.declaration.takes_context or term.text.isidentifier():
            yield term.text
        for operand in term.operands(Kind.VALUES, Kind.EXPRESSION):
            yield from _measurements(operand)


def _calls(term: Term) -> Iterator[Call]:
    if isinstance(term, Call):
        yield term
        for operand in term.operands():
            yield from _calls(operand)


def _kinds_in(term: Term) -> set[Kind]:
    return {each.kind for call in _calls(term) for each in call.declaration.parameters.values()}


def _is_arithmetic(term: Term, image: str) -> bool:
    if isinstance(term, Call):
        plain = term.declaration.builtin and term.declaration.scope is None
        return plain and all(_is_arithmetic(operand, image) for operand in term.operands())
    return isinstance(term, Constant) or (isinstance(term, Band) and term.input == image)

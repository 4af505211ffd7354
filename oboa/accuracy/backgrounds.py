"""Decide which maps and references show things on a background, and observe their classes accordingly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oboa.accuracy.maps import OPEN_GROUND, ClassMap
from oboa.accuracy.matching import MatchedClasses, Renaming, match_classes, renamed_labels
from oboa.accuracy.observations import Observations, observe
from oboa.accuracy.partial_cover import require_same_cover
from oboa.accuracy.site_maps import FeatureMap, SampleMap, SiteMap
from oboa.accuracy.surveys import BACKGROUND, SurveyArea, no_overlap, shows_things
from oboa.errors import listing
from oboa.samples.samples import label_key
from oboa.scene.crosstab import NO_CODE


def observe_classes(
    maps: Sequence[ClassMap],
    reference: ClassMap,
    renaming: Renaming,
    survey: SurveyArea,
    training: Sequence[ClassMap] = (),
    background: str | None = None,
    whole_sites: bool = False,
) -> tuple[Observations, MatchedClasses]:
    """Observe the maps and the reference, and match their classes.

    A map shows things if it has one class, or is scattered polygons. A reference that is no sample of points
    lists things if it has one class, or if all the maps show things and have all its classes. Naming the
    `background` says so of the reference and of every map of polygons.
    """
    sources, last = [*maps, reference], len(maps)
    seen = observe(maps, reference, training, survey)
    *mapped, true = _class_keys(sources, seen, renaming)
    named = background or (reference.vector.background if isinstance(reference, FeatureMap) else "")
    of_things = [index for index, each in enumerate(maps) if shows_things(each, len(mapped[index]), named)]
    is_sample = whole_sites or seen.unit == "samples" or isinstance(reference, SampleMap)
    all_found = len(of_things) == last and isinstance(reference, SiteMap) and true <= set().union(*mapped)
    if not is_sample and (named or len(true) == 1 or all_found):
        of_things.append(last)

    has_gaps = (seen.codes[of_things] == NO_CODE).any() if last not in of_things else True
    bounded = survey.with_things(sources, of_things) if has_gaps else survey
    widened = observe(maps, reference, training, bounded) if has_gaps else seen
    opened = [index for index in of_things if (widened.codes[index] == OPEN_GROUND).any()]
    if not opened:
        return seen, match_observed(maps, reference, seen, renaming)

    # One side cannot tell apart the classes that it lacks, so the other side's count as background.
    one_class = all(len(keys) == 1 for keys in mapped)
    narrowed = range(last) if last in opened else [last] if one_class else []
    matched = match_observed(maps, reference, widened, renaming, lenient=bool(narrowed))
    require_same_cover(sources, opened, bounded, matched)
    name = named or BACKGROUND
    note = f"Ground with no feature in {listing(sources[index].name for index in opened)} counts as {name}."
    if survey.ground is None and not all(sources[index].knows_its_ground for index in opened):
        note += " If only a part of it was surveyed or mapped, give that part as `extent`."
    return widened, matched.with_background(name, narrowed)._replace(notes=[*matched.notes, note])


def match_observed(
    maps: Sequence[ClassMap],
    reference: ClassMap,
    seen: Observations,
    renaming: Renaming,
    lenient: bool = False,
) -> MatchedClasses:
    """Match all classes of the maps with the labels that the reference has on them."""
    labels = seen.codes[-1, (seen.codes[:-1] != NO_CODE).all(axis=0)]
    found = [*map(np.append, seen.census.codes, seen.codes), labels]
    if not all((codes < OPEN_GROUND).any() for codes in found):
        raise no_overlap([reference, *maps])
    return match_classes([*maps, reference], found, renaming, lenient=lenient)


def _class_keys(sources: Sequence[ClassMap], seen: Observations, renaming: Renaming) -> list[set[str]]:
    """The keys of the classes that occur in each source, on or off the others."""
    found = [
        source.site_codes if isinstance(source, SiteMap) else codes
        for source, codes in zip(sources, [*seen.census.codes, seen.codes[-1]], strict=True)
    ]
    codes = [np.unique(each[each != NO_CODE]) for each in found]
    labels = renamed_labels(sources, codes, renaming)
    return [
        {label_key(own[code]) for code in present.tolist()}
        for own, present in zip(labels, codes, strict=True)
    ]

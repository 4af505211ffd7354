"""`Fits`: everything that a project has fitted to its data, from classifiers to the limits of a stretch."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from oboa.errors import OboaError, closest, suggest
from oboa.runtime.cache import Cache, Stored
from oboa.runtime.keys import Memo, key_of
from oboa.runtime.storable import NotStorable, pack, unpack
from oboa.samples.samples import Samples

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Fit:
    """One fitted value, as one step used it.

    Attributes
    ----------
    name : says what was asked for, in words that are the same on any scene.
    key : a digest of the data and the options that it was fitted with.
    samples : the keys of the samples that it learnt from.
    step : the step's place in the project's history.
    """

    name: str
    key: str
    value: Any
    samples: tuple[str, ...]
    step: int


class KeptFits:
    """The fits of a saved project, handed out in turn while its process runs on another scene.

    `match` says whether that scene's tones are matched to the first one's; None leaves it to the evidence.
    """

    def __init__(self, records: Sequence[Fit], match: bool | None = None) -> None:
        self.records, self.match = records, match
        self.begin(None)

    def begin(self, steps: range | None) -> None:
        """Say which steps of the saved history are being repeated; None once they all have been."""
        self.steps = steps
        self._given: dict[str, Fit] = {}

    def find(self, name: str, key: str) -> Fit | None:
        """The fit that the saved process had at this point. `key` tells a new request from a repeated one."""
        if key not in self._given:
            named = [each for each in self.records if each.name == name]
            if self.steps:
                # A repeated step may have fitted several times. If it now runs longer, the last fit serves.
                taken = {each.key for each in self._given.values()}
                waiting = [each for each in named if each.step in self.steps and each.key not in taken]
                named = waiting[:1] or [each for each in named if each.step < self.steps.stop]
            if not named:
                return None
            self._given[key] = named[-1]
        return self._given[key]

    def pass_over(self, record: Fit) -> None:
        """Count a fit as given, so that a new request for its name gets the next."""
        self._given[record.key] = record


class Fits:
    """A project's fits. It lends them to its scene, through which layers and features reach them.

    They also trace which fits and samples go into a result, so that assessments can leave those samples out.

    Attributes
    ----------
    records : the fits, in the order in which they were asked for.
    samples : the samples on this scene that were learnt from, by key.
    shown : the keys of the fits and samples behind all that has been worked out between steps, for Python.
    results : the project's results, where fits leave what users may want to see of them.
    step : the place in the history of the step that is running, or that ran last.
    kept : in a project that `oboa.apply` made, the fits that stand in for new ones.
    """

    def __init__(self, cache: Cache, results: dict[str, Any] | None = None) -> None:
        self.records: list[Fit] = []
        self.samples: dict[str, Samples] = {}
        self.shown: set[str] = set()
        self.results = {} if results is None else results
        self.step = -1
        self.kept: KeptFits | None = None
        self._cache = cache
        self._by_key: dict[str, Fit] = {}
        # The map is drawn on one thread while the report is made on another.
        self._thread = threading.local()

    def __getitem__(self, name: str) -> Any:
        """The latest fit of that name."""
        for record in reversed(self.records):
            if record.name == name:
                return self._used(record)
        raise OboaError(f"unknown model '{name}'. {suggest(name, self.of_kind(object))}")

    def of_kind(self, kind: Any) -> dict[str, Any]:
        """The latest fit of each name, among those of a type."""
        return {record.name: record.value for record in self.records if isinstance(record.value, kind)}

    def fit(
        self,
        name: str,
        key: object,
        compute: Callable[[], Value],
        samples: Iterable[Samples] = (),
        *,
        cached: bool = True,
        anew: bool = False,
    ) -> Value:
        """Call `compute` once for each name and key. If `cached`, an earlier run's value serves too.

        The value is saved with the project, if `pack` can take it. Under `oboa.apply` the saved value is
        returned and the samples may be absent, so nothing but `compute` may read them. A fit that each
        scene needs `anew` is the exception.
        """
        seen = {each.key: each for each in samples}
        digest = key_of(name, key, *seen)
        record = (None if anew else self._kept(name, digest)) or self._by_key.get(digest)
        if record is None:
            value = self._from_cache(digest, compute) if cached else compute()
            self.samples |= seen
            # Its features, or its choice of objects, may come from models of other samples.
            behind = self.samples.keys() & (getattr(self._thread, "keys", None) or set())
            record = Fit(name, digest, value, tuple(sorted(behind | seen.keys())), self.step)
        self._record_use(record)
        return self._used(record)

    def use_again(self, keys: Iterable[str]) -> None:
        """Record that the present step uses the fits among these keys, through a layer that was made before.

        Several fits can have one name, and `oboa.apply` tells them apart by the steps that used them.
        """
        for key in sorted(self._by_key.keys() & keys):
            self._record_use(self._by_key[key])
            if self.kept:
                self.kept.pass_over(self._by_key[key])

    def add(self, record: Fit) -> None:
        self.records.append(record)
        self._by_key[record.key] = record

    @contextmanager
    def tracing(self, *, inheriting: bool = False) -> Iterator[set[str]]:
        """Collect the keys of all fits and samples that are used meanwhile, apart from inner tracing.

        If `inheriting`, it starts with those that the tracing around it has collected.
        """
        outer = getattr(self._thread, "keys", None)
        self._thread.keys = set(outer or ()) if inheriting else set()
        try:
            yield self._thread.keys
        finally:
            self._thread.keys = outer

    def note(self, keys: Iterable[str]) -> None:
        """Say that what is being computed rests on these fits or samples."""
        collected = getattr(self._thread, "keys", None)
        (self.shown if collected is None else collected).update(keys)

    def note_samples(self, samples: Samples) -> None:
        """Say that what is being computed rests on samples that no fit has learnt from."""
        self.samples[samples.key] = samples
        self.note([samples.key])

    @property
    def behind_python(self) -> frozenset[str]:
        """The keys of the samples that values from Python may have been made from."""
        return frozenset(self.shown & self.samples.keys())

    def traced(self, memo: Memo, key: object, compute: Callable[[], Value]) -> Value:
        """`memo.cached`, which also notes what the value rests on whenever it is asked for."""

        def trace() -> tuple[Value, set[str]]:
            with self.tracing() as keys:
                return compute(), keys

        value, keys = memo.cached(key, trace)
        self.note(keys)
        return value

    def samples_among(self, keys: Iterable[str]) -> list[Samples]:
        return [self.samples[key] for key in sorted(self.samples.keys() & set(keys))]

    def _record_use(self, record: Fit) -> None:
        if record.key not in self._by_key or self._by_key[record.key].step != self.step:
            self.add(replace(record, step=self.step))

    def _used(self, record: Fit) -> Any:
        self.note([record.key, *record.samples])
        return record.value

    def _kept(self, name: str, key: str) -> Fit | None:
        record = self.kept.find(name, key) if self.kept else None
        if record is None and self.kept and self.kept.steps:
            like = closest(name, {each.name for each in self.kept.records})
            raise OboaError(
                f"The saved project holds no fit of {name}. "
                + (f"It has {like}, so check that the inputs have the same bands and dates. " if like else "")
                + "Of the estimators from oboa.classifier, only random forests and extra trees are saved."
            )
        return record

    def _from_cache(self, key: str, compute: Callable[[], Value]) -> Value:
        if entry := self._cache.find(("fit", key)):
            description, *arrays = entry.arrays
            return unpack(json.loads(description.item()), arrays)
        value, arrays = compute(), []
        with suppress(NotStorable):
            description = np.array(json.dumps(pack(value, arrays)))
            self._cache.keep(("fit", key), Stored([description, *arrays]))
        return value

"""What goes wrong and what changed among a store's runs: the folds of `diagnose` and `explain`, on stored results."""

from typing import Generic, TypeVar

from msgspec import Struct

from tracegrade.analysis.changes import Explanation, Traffic, explain_changes, facts_of
from tracegrade.analysis.problems import Diagnosis, ProblemFinder
from tracegrade.store.queries import Store
from tracegrade.store.search import RunFilter

T = TypeVar("T")


class Analysis(Struct, Generic[T]):
    """Of every matching run, or else of a sample that is spread evenly over them."""

    examined: int
    is_sample: bool
    found: T | None


def stored_problems(store: Store, wanted: RunFilter, size: int) -> Analysis[Diagnosis]:
    finder, examined = ProblemFinder(), 0
    for stored in store.sample(wanted, size):
        finder.add_run(stored.run, stored.results + stored.detections)
        examined += 1
    return Analysis(examined, store.count(wanted, size) > size, finder.finish() if examined else None)


def stored_changes(store: Store, wanted: RunFilter, size: int, at_ms: int | None = None) -> Analysis[Explanation]:
    traffic = Traffic(facts_of(stored.run, stored.results + stored.detections) for stored in store.sample(wanted, size))
    found = explain_changes(traffic, at_ns=None if at_ms is None else at_ms * 10**6) if len(traffic) > 1 else None
    return Analysis(len(traffic), store.count(wanted, size) > size, found)

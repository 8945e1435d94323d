"""A data folder: one SQLite file with the spans as they came, and the graded runs that were made of them."""

from tracegrade.store.queries import Grouped, RunRow, Store, stored_results
from tracegrade.store.search import RunFilter
from tracegrade.store.stored_runs import StoredRun

__all__ = ["Grouped", "RunFilter", "RunRow", "Store", "StoredRun", "stored_results"]

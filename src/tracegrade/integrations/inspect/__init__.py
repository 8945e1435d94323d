"""Evaluators as Inspect scorers, cases as its datasets, and its logs as reports."""

# ruff: noqa: E402
from tracegrade.model.errors import import_extra

import_extra("inspect_ai", "inspect")

from tracegrade.integrations.inspect.logs import from_inspect_log
from tracegrade.integrations.inspect.samples import to_inspect_dataset
from tracegrade.integrations.inspect.scoring import as_inspect_scorer, bind_dependencies

__all__ = ["as_inspect_scorer", "bind_dependencies", "from_inspect_log", "to_inspect_dataset"]

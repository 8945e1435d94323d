"""The operations of a trace to runs, and runs to cases. Knows no vendor's name."""

from tracegrade.importing.cases import steps_of, to_case
from tracegrade.importing.failures import Route, Routes
from tracegrade.importing.fragments import Fragment, join_fragments, stray_tool_names
from tracegrade.importing.importer import CaseImporter
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.traces import Trace, runs_of

__all__ = [
    "CaseImporter",
    "Fragment",
    "ImportSettings",
    "Route",
    "Routes",
    "Trace",
    "join_fragments",
    "runs_of",
    "steps_of",
    "stray_tool_names",
    "to_case",
]

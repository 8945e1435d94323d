"""The operations of a trace to runs, and runs to cases. Knows no vendor's name."""

from tracegrade.importing.cases import steps_of, to_case
from tracegrade.importing.importer import CaseImporter
from tracegrade.importing.pieces import Piece, join_pieces
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.traces import Trace, runs_of

__all__ = ["CaseImporter", "ImportSettings", "Piece", "Trace", "join_pieces", "runs_of", "steps_of", "to_case"]

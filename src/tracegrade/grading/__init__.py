"""The one engine that runs evaluators. Files, the server, live runs, pytest and Inspect only supply executions."""

from tracegrade.grading.engine import Grader, describe
from tracegrade.grading.executions import Execution, case_result

__all__ = ["Execution", "Grader", "case_result", "describe"]

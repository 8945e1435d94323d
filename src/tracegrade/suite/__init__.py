"""Running evaluators over cases, and recording the trials."""

from tracegrade.suite.adapters import LiteLLMAdapter, ModelAdapter, declare_target
from tracegrade.suite.grading import Execution, Grader
from tracegrade.suite.regrading import regrade, regrade_cases, regraded_header
from tracegrade.suite.retry import JudgeRetry
from tracegrade.suite.suite import EvalSuite

__all__ = [
    "EvalSuite",
    "Execution",
    "Grader",
    "JudgeRetry",
    "LiteLLMAdapter",
    "ModelAdapter",
    "declare_target",
    "regrade",
    "regrade_cases",
    "regraded_header",
]

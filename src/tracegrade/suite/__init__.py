"""The Python driver: a suite of cases and evaluators, run on saved outputs or a live target."""

from tracegrade.suite.adapters import LiteLLMAdapter, ModelAdapter, declare_target
from tracegrade.suite.live import JudgeRetry
from tracegrade.suite.suite import EvalSuite, regrade

__all__ = ["EvalSuite", "JudgeRetry", "LiteLLMAdapter", "ModelAdapter", "declare_target", "regrade"]

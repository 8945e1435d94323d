"""The root names as type checkers see them. At run time each loads on first use."""

from tracegrade.acceptance import AcceptancePolicy, CheckRequirement, SliceRequirement, compare
from tracegrade.batch.diagnosing import diagnose
from tracegrade.batch.explaining import explain
from tracegrade.batch.importer import OTLPImporter
from tracegrade.evaluators import (
    ChargedAsQuoted,
    ConditionsChecked,
    Contains,
    Evaluator,
    ExactMatch,
    ForbiddenTools,
    JSONSchemaEval,
    JudgeUnavailable,
    MaxCost,
    MaxLatency,
    MaxTokens,
    MaxToolCalls,
    NoBadFeedback,
    NoDuplicateActions,
    NoFalseSuccess,
    NoInventedValues,
    NoLeaks,
    NotEmpty,
    NoToolErrors,
    NoToolLoops,
    NoUserFrustration,
    RegexMatch,
    RequiredTools,
    TaskFinished,
    ToolCallAccuracy,
    ValidToolArguments,
    declare_dependencies,
)
from tracegrade.evaluators.judges import ConversationQuality, Faithfulness, Relevance, Rubric, TaskCompletion
from tracegrade.importing import CaseImporter
from tracegrade.model.cases import AgentStep, EvalCase, ToolCall
from tracegrade.model.results import EvalResult
from tracegrade.model.tracer import AgentTracer
from tracegrade.report import EvalReport
from tracegrade.suite import EvalSuite, JudgeRetry, LiteLLMAdapter, ModelAdapter, declare_target, regrade
from tracegrade.telemetry.tracer import OTelTracer

__version__: str
__all__ = [
    "AcceptancePolicy",
    "AgentStep",
    "AgentTracer",
    "CaseImporter",
    "ChargedAsQuoted",
    "CheckRequirement",
    "ConditionsChecked",
    "Contains",
    "ConversationQuality",
    "EvalCase",
    "EvalReport",
    "EvalResult",
    "EvalSuite",
    "Evaluator",
    "ExactMatch",
    "Faithfulness",
    "ForbiddenTools",
    "JSONSchemaEval",
    "JudgeRetry",
    "JudgeUnavailable",
    "LiteLLMAdapter",
    "MaxCost",
    "MaxLatency",
    "MaxTokens",
    "MaxToolCalls",
    "ModelAdapter",
    "NoBadFeedback",
    "NoDuplicateActions",
    "NoFalseSuccess",
    "NoInventedValues",
    "NoLeaks",
    "NoToolErrors",
    "NoToolLoops",
    "NoUserFrustration",
    "NotEmpty",
    "OTLPImporter",
    "OTelTracer",
    "RegexMatch",
    "Relevance",
    "RequiredTools",
    "Rubric",
    "SliceRequirement",
    "TaskCompletion",
    "TaskFinished",
    "ToolCall",
    "ToolCallAccuracy",
    "ValidToolArguments",
    "compare",
    "declare_dependencies",
    "declare_target",
    "diagnose",
    "explain",
    "regrade",
]

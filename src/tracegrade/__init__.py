"""Take the OpenTelemetry traces of LLM agents to grades, cost and a release decision."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that an instrumented application pays only for the tracer.
_NAMES_BY_MODULE = {
    "acceptance": "AcceptancePolicy CheckRequirement SliceRequirement compare",
    "batch.diagnosing": "diagnose",
    "batch.explaining": "explain",
    "batch.importer": "OTLPImporter",
    "evaluators": """
        Contains Evaluator ExactMatch ForbiddenTools JSONSchemaEval JudgeUnavailable MaxCost MaxLatency MaxTokens
        MaxToolCalls NoLeaks NoToolErrors NoToolLoops NotEmpty RegexMatch RequiredTools ToolCallAccuracy
        declare_dependencies NoDuplicateActions NoFalseSuccess NoInventedValues NoUserFrustration
        TaskFinished ChargedAsQuoted ConditionsChecked NoBadFeedback ValidToolArguments
    """,
    "evaluators.judges": "ConversationQuality Faithfulness Relevance Rubric TaskCompletion",
    "importing": "CaseImporter",
    "model.cases": "AgentStep EvalCase ToolCall",
    "model.results": "EvalResult",
    "model.tracer": "AgentTracer",
    "report": "EvalReport",
    "suite": "EvalSuite JudgeRetry LiteLLMAdapter ModelAdapter declare_target regrade",
    "telemetry.tracer": "OTelTracer",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

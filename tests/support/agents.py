"""Short ways to write what an agent did, and to see what the detectors make of it."""

from tests.support.graded import imported
from tracegrade.evaluators import with_detectors
from tracegrade.model.runs import ModelCall, OfferedTool, ToolUse


def ok(name, result="ok", /, **arguments):
    return ToolUse(name, arguments, result, succeeded=True, call_id="call")


def bad(name, error="503 Service Unavailable", /, **arguments):
    return ToolUse(name, arguments, error=error, succeeded=False, call_id="call")


def turn(request, answer, *calls):
    return [{"role": "user", "content": request}, {"role": "assistant", "content": answer, "tool_calls": list(calls)}]


def run(request, answer, *calls, offered="", finish="stop", **fields):
    """The tools that were called are offered too. `offered` holds more names, or is the whole list."""
    if isinstance(offered, str):
        names = dict.fromkeys([*offered.split(), *(call.name for call in calls)])
        offered = [OfferedTool(name, parameters={"type": "object"}) for name in names]
    model_calls = [ModelCall("openai", "gpt-4o-mini", 900, 40, finish_reason=finish, span_id="a" * 16)]
    said = {"input": request, "output": answer, "tool_calls": list(calls)}
    return imported(**said | {"tools_offered": offered, "llm_calls": model_calls} | fields)


def results(case):
    return {check.name: check.evaluate(case, case.run.output or "") for check in with_detectors()}


def failed(case):
    return {name for name, result in results(case).items() if result.outcome == "fail"}


def finding(check, case):
    """The cause and severity of a failure, or else the outcome."""
    result = results(case)[check]
    return (result.metadata["cause"], result.metadata["severity"]) if result.outcome == "fail" else result.outcome

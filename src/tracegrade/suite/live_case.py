"""A case as evaluators see it after a live execution."""

from collections import Counter
from dataclasses import replace

import msgspec

from tracegrade.evaluators.dependencies import redact
from tracegrade.evaluators.evidence import LATENCY_KEY
from tracegrade.importing import to_case
from tracegrade.importing.usage import total_usage
from tracegrade.model.cases import EvalCase
from tracegrade.model.results import NOT_RUN_KEY
from tracegrade.model.runs import AgentRun, ModelCall, ToolUse
from tracegrade.pricing import PriceList
from tracegrade.suite.targets import Outcome

_OF_AN_EARLIER_RUN = ("_run", "_output", LATENCY_KEY, NOT_RUN_KEY)


def live_case(case: EvalCase, outcome: Outcome, prices: PriceList) -> EvalCase:
    """What the case expects, with what this execution did in place of anything that an earlier one left in it."""
    metadata = {key: value for key, value in case.metadata.items() if key not in _OF_AN_EARLIER_RUN}
    context = None if "_run" in case.metadata else case.context
    if run := _run_record(case, outcome):
        prices.price_run(run)
        metadata["_run"] = to_case(run).metadata["_run"]
        context = context or run.documents or None
    return replace(case, agent_trace=outcome.steps, context=context, metadata=metadata)


def _run_record(case: EvalCase, outcome: Outcome) -> AgentRun | None:
    if outcome.run is None and not outcome.adapter_calls:
        return None
    run = outcome.run or AgentRun("", "", input=case.input, tool_calls=_tool_uses(outcome))
    if untraced := _untraced(outcome.adapter_calls, run.llm_calls):
        calls = [*run.llm_calls, *untraced]
        run = msgspec.structs.replace(run, llm_calls=calls, usage=total_usage(calls))
    for call in (*run.llm_calls, *(run.tool_calls or ())):
        call.error = call.error and redact(call.error)  # a client's error may quote its key
    # We saw the answer, the error and the time ourselves.
    output = outcome.output if outcome.error is None else None
    return msgspec.structs.replace(run, output=output, error=outcome.error, latency_ms=outcome.latency_ms)


def _tool_uses(outcome: Outcome) -> list[ToolUse] | None:
    if outcome.steps is None:
        return None
    return [
        ToolUse(call.name, call.arguments, call.result, step=index)
        for index, step in enumerate(outcome.steps)
        for call in step.tool_calls
    ]


def _untraced(recorded: list[ModelCall], traced: list[ModelCall]) -> list[ModelCall]:
    """An instrumentor may have seen an adapter's request too. Each traced call cancels one with its token counts."""
    seen = Counter((call.input_tokens, call.output_tokens) for call in traced)
    untraced = []
    for call in recorded:
        seen[call.input_tokens, call.output_tokens] -= 1
        if seen[call.input_tokens, call.output_tokens] < 0:
            untraced.append(call)
    return untraced

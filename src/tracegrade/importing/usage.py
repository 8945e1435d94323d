"""A run's model calls and its token totals."""

import re
from bisect import bisect_left, bisect_right
from itertools import islice, pairwise, takewhile
from operator import attrgetter

from tracegrade.dialects import Operation
from tracegrade.dialects.shapes.responses import standard_finish_reason
from tracegrade.dialects.tokens import COUNT_FIELDS, Tokens, add_hosted_tools, is_hosted_embedder
from tracegrade.importing.draft import Draft
from tracegrade.importing.model_calls import start_of
from tracegrade.importing.scope import Scope
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.importing.turns import awaits_tools, requests_in
from tracegrade.model.runs import AgentRun, ModelCall, Usage
from tracegrade.model.spans import Span

_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d\b")
_NEARBY = 8
_NO_TOKENS = Tokens()
_tokens_of, _is_hosted = attrgetter("op.tokens"), attrgetter("hosted")


def timing(span: Span, origin_ns: int) -> tuple[float | None, float | None]:
    """When a span began, counted from the start of its run, and how long it took."""
    if not span.start_ns:
        return None, None
    latency_ms = (span.end_ns - span.start_ns) // 1000 / 1000 if span.end_ns >= span.start_ns else None
    return (span.start_ns - origin_ns) // 1000 / 1000, latency_ms


def add_usage(draft: Draft) -> None:
    run, scope, origin_ns = draft.run, draft.scope, draft.origin_ns
    calls = scope.calls
    _complete(scope)
    embeddings = [node for node in scope.nodes if node.op.kind == "embedding" and _left_the_process(node.op)]
    roll_ups = [] if any(map(_tokens_of, calls)) else _roll_ups(scope)
    if roll_ups:
        answered = [call for call in calls if not call.op.error]
        if len(roll_ups) == len(answered) == 1:
            answered[0].op.tokens = roll_ups.pop().op.tokens
        elif not answered:
            calls, roll_ups = calls + roll_ups, []
    if embeddings:
        hosts = {above for node in embeddings if node.parent for above in (node.parent, node.parent.parent)}
        calls = sorted(calls + [node for node in embeddings if node not in hosts], key=start_of)
    run.llm_calls = [_model_call(node, origin_ns) for node in calls]
    run.usage = total_usage([_model_call(node, origin_ns) for node in roll_ups] if roll_ups else run.llm_calls)
    for call in run.llm_calls:
        if call.error is None and (call.input_tokens is None or call.output_tokens is None):
            run.gaps.append("usage_not_recorded")
    _compare_with_agent(run, scope)


def _left_the_process(embedding: Operation) -> bool:
    """One that was computed locally is no request."""
    model = embedding.response_model or embedding.request_model
    return bool(embedding.tokens or embedding.provider) or is_hosted_embedder(model)


def _complete(scope: Scope) -> None:
    """Take what a call's own span lacks from elsewhere in the run."""
    for call in scope.calls:
        op = call.op
        if op.usage_covers == "last_step" and call.parent and call.parent.op.tokens:
            op.tokens = call.parent.op.tokens
        if op.error:
            continue
        if op.tokens and any(map(_is_hosted, requests := requests_in(op.reply()))):
            add_hosted_tools(op.tokens, [request.name for request in requests if request.hosted])
        if not (op.request_model or op.response_model):
            above = takewhile(lambda node: node.op.kind != "tool", call.lineage())
            op.request_model = next((node.op.request_model for node in above if node.op.request_model), None)
        model = op.response_model or op.request_model
        if model and model == (op.request_model or model) and not model[-2:].isdigit():
            op.request_model, op.response_model = (
                op.request_model or model,
                _dated(model, call, scope) or op.response_model,
            )
    if scope.tools and scope.tools[0].op.usage_covers == "loop_so_far":
        _undo_running_totals(scope)


def _dated(model: str, call: Node, scope: Scope) -> str | None:
    """The name with its date, when another call or a framework's copy of the response has it."""
    texts = [other.op.response_model for other in scope.calls[:_NEARBY] if other.op.response_model]
    texts += [place for node in islice(call.lineage(), _NEARBY) for place in node.op.outputs if type(place) is str]
    start = f"{model}-20"
    for text in texts:
        at = text.find(start)
        if at >= 0 and (date := _DATE.match(text, at + len(model))) and text[at - 1 : at] in ("", '"', "'"):
            return model + date[0]
    return None


def _undo_running_totals(scope: Scope) -> None:
    starts = list(map(start_of, scope.tools))
    for earlier, later in reversed(list(pairwise(call for call in scope.calls if call.op.tokens and not call.tool))):
        before, after = earlier.op.tokens, later.op.tokens
        ran_tools = bisect_left(starts, start_of(earlier)) < bisect_right(starts, start_of(later))
        if ran_tools and before and after and (after.output or 0) > (before.output or 0):
            for name in COUNT_FIELDS:
                if (so_far := getattr(after, name)) is not None:
                    setattr(after, name, max(so_far - (getattr(before, name) or 0), 0))


def _compare_with_agent(run: AgentRun, scope: Scope) -> None:
    """After earlier turns, an agent may count those too. It may also leave out sub-agents, so less is no sign."""
    op, usage = scope.roots[0].op, run.usage
    stated = op.tokens
    if not stated or op.kind not in WRAPPERS or op.usage_covers == "lifetime" or run.history:
        return
    if usage.input_tokens is None or usage.output_tokens is None:
        return
    if (stated.input or 0) > usage.input_tokens and (stated.output or 0) > usage.output_tokens:
        run.usage = Usage()
        run.gaps.append("usage_differs")


def _roll_ups(scope: Scope) -> list[Node]:
    """The lowest wrappers that report usage. Those above them only repeat it."""
    covered: set[Node | None] = set()
    lowest = []
    for node in reversed(scope.nodes):
        reports = node.op.tokens is not None and (node.op.kind in WRAPPERS or node.op.kind is None)
        if reports and node not in covered:
            lowest.append(node)
        if reports or node in covered:
            covered.add(node.parent)
    return lowest[::-1]


def _model_call(node: Node, origin_ns: int) -> ModelCall:
    op = node.op
    tokens, embedding = op.tokens or _NO_TOKENS, op.kind == "embedding"
    return ModelCall(
        op.provider and op.provider.lower(),
        op.response_model or op.request_model,
        tokens.input,
        0 if embedding and op.tokens else tokens.output,
        tokens.cache_read,
        tokens.cache_write,
        tokens.reasoning,
        None,
        tokens.cache_write_1h,
        op.service_tier,
        op.request_model,
        embedding,
        op.error,
        node.agent,
        op.span.span_id,
        *timing(op.span, origin_ns),
        _finish_reason(op) if op.kind == "model" else None,
        node.side,
        tokens.audio_input,
        tokens.audio_output,
        op.speed,
        tokens.web_searches,
        tokens.hosted_tools,
    )


def _finish_reason(op: Operation) -> str | None:
    reply = op.reply()
    word = op.finish_reason or (reply[-1].finish_reason if reply else None)
    reason = standard_finish_reason(word) if type(word) is str else None
    if reason in (None, "stop") and awaits_tools(reply):  # several APIs say "stop" here too
        return "tool_calls"
    return "error" if op.error and reason in (None, "stop") else reason


def total_usage(calls: list[ModelCall]) -> Usage:
    billed = [call for call in calls if call.error is None or not call.refused]
    if not billed:
        return Usage()
    usage = Usage(0, 0)
    for call in billed:
        if usage.input_tokens is not None:
            usage.input_tokens = None if call.input_tokens is None else usage.input_tokens + call.input_tokens
        if usage.output_tokens is not None:
            usage.output_tokens = None if call.output_tokens is None else usage.output_tokens + call.output_tokens
        if call.cache_read_tokens is not None:
            usage.cache_read_tokens = (usage.cache_read_tokens or 0) + call.cache_read_tokens
        if call.cache_write_tokens is not None:
            usage.cache_write_tokens = (usage.cache_write_tokens or 0) + call.cache_write_tokens
        if call.reasoning_tokens is not None:
            usage.reasoning_tokens = (usage.reasoning_tokens or 0) + call.reasoning_tokens
    return usage

"""Small runs of a shop's agent, as spans."""

import json
import time

from tracegrade.model.spans import STATUS_ERROR, STATUS_OK, Span

PRICES = "prices: {shop-model: {input_cost_per_token: 1.0e-6, output_cost_per_token: 2.0e-6}}\n"


def agent_run(
    number,
    *,
    answer="It ships today.",
    tool_error=False,
    model="shop-model",
    seconds=1.5,
    start_ns=None,
    question=None,
    result="today",
    resource=None,
):
    """The model call, the tool call and the root span of a run that costs $0.0012 at PRICES."""
    trace_id, start = f"{number:032x}", start_ns or time.time_ns()

    resource = {"service.name": "shop", **(resource or {})}

    def span(position, name, attributes, **fields):
        parent, end = ("", start + int(seconds * 1e9)) if position == 1 else (f"{1:016x}", start + position + 1)
        attributes = {"gen_ai.operation.name": name, **{f"gen_ai.{key}": value for key, value in attributes.items()}}
        return Span(
            trace_id, f"{position:016x}", parent, name, start + position - 1, end, attributes, resource, **fields
        )

    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    texts = {
        "input.messages": said("user", question or f"Where is order {number}?"),
        "output.messages": said("assistant", answer),
    }
    usage = {"provider.name": "shop", "request.model": model, "usage.input_tokens": 1000, "usage.output_tokens": 100}
    tool = {"tool.name": "find_order", "tool.call.arguments": '{"id": 7}', "tool.call.result": result}
    return [
        span(3, "chat", usage | texts),
        span(2, "execute_tool", tool, status=STATUS_ERROR if tool_error else STATUS_OK),
        span(1, "invoke_agent", {"agent.name": "support", **texts}),
    ]


def agent_runs(numbers, **options):
    return [span for number in numbers for span in agent_run(number, **options)]


def turn(number, conversation, **options):
    *calls, root = agent_run(number, **options)
    root.attributes["gen_ai.conversation.id"] = conversation
    return [*calls, root]

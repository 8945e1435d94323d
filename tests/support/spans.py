"""Small traces in the GenAI conventions, built by hand. Times are in milliseconds."""

import json

from tracegrade.importing import ImportSettings, runs_of
from tracegrade.model.spans import Span
from tracegrade.otlp.writing import encode_json

TRACE = "a" * 32
EPOCH_NS = 1_798_895_000 * 10**9


def span_id(number):
    return f"{number:016x}" if number else ""


def span(number, parent=0, attributes=None, *, name="span", at=None, trace=TRACE, error=None, **fields):
    start, end = at or (number * 10, number * 10 + 5)
    status = {"status": 2, "status_message": error} if error else {}
    times = (EPOCH_NS + int(start * 1e6), EPOCH_NS + int(end * 1e6))
    recorded = {key: value for key, value in (attributes or {}).items() if value is not None}
    fields.setdefault("resource", {"service.name": "shop"})
    return Span(trace, span_id(number), span_id(parent), name, *times, recorded, **status, **fields)


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def asks(*calls, saying=None):
    """Each call is (id, name, arguments)."""
    parts = [{"type": "tool_call", "id": id_, "name": name, "arguments": arguments} for id_, name, arguments in calls]
    return {"role": "assistant", "parts": [{"type": "text", "content": saying}] * bool(saying) + parts}


def result(call_id, response):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}


def messages(given, role):
    if given is None:
        return None
    return json.dumps([text(role, given)] if isinstance(given, str) else given if isinstance(given, list) else [given])


def operation(kind, prompt, reply, tokens, more):
    return {
        "gen_ai.operation.name": kind,
        "gen_ai.input.messages": messages(prompt, "user"),
        "gen_ai.output.messages": messages(reply, "assistant"),
        "gen_ai.usage.input_tokens": tokens and tokens[0],
        "gen_ai.usage.output_tokens": tokens and tokens[1],
        **(more or {}),
    }


def agent(number, parent=0, prompt=None, reply=None, *, tokens=None, more=None, name="invoke_agent support", **fields):
    return span(number, parent, operation("invoke_agent", prompt, reply, tokens, more), name=name, **fields)


def chat(number, parent=0, prompt=None, reply=None, *, tokens=(100, 10), more=None, name="chat", **fields):
    more = {"gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o-mini", **(more or {})}
    return span(number, parent, operation("chat", prompt, reply, tokens, more), name=name, **fields)


def tool(number, parent, tool_name, arguments=None, returned=None, *, call_id=None, **fields):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool_name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": json.dumps(arguments) if isinstance(arguments, dict) else arguments,
        "gen_ai.tool.call.result": returned,
    }
    return span(number, parent, attributes, **{"name": f"execute_tool {tool_name}", **fields})


def order_run(trace=TRACE, question="Where is order 7?", answer="It ships today.", **tool_fields):
    """An agent that calls one tool and answers."""
    request = asks(("c1", "find_order", {"id": 7}), saying="Let me look.")
    history = [text("user", question), request, result("c1", {"ships": "today"})]
    return [
        agent(1, 0, question, answer, at=(0, 100), trace=trace),
        chat(2, 1, question, request, trace=trace),
        tool(3, 1, "find_order", {"id": 7}, '{"ships": "today"}', call_id="c1", trace=trace, **tool_fields),
        chat(4, 1, history, answer, trace=trace),
    ]


def only_run(records, **settings):
    [run] = runs_of(records, ImportSettings(**settings))
    return run


def write_traces(path, *traces):
    path.write_bytes(b"".join(encode_json(records) + b"\n" for records in traces))
    return path

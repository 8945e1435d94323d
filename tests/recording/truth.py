"""One run of expected.json: its facts from the ledgers, and its `unrecorded` list from a search of the trace."""

import json
import re
from collections import Counter

COUNTERS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
TOOL_DEFINITION = re.compile(r"\.tools\.\d|\.functions\.\d|definitions")
ERROR_FLAG = re.compile(
    r"""((is_?|tool\.)error\W+true|(status|state|level)\W+error|response\W+(?-i:error)|["=](?-i:Error): )""",
    re.IGNORECASE,
)


def records(exports, signal="Spans", items="spans"):
    scopes = (scope for e in exports for r in e.get(f"resource{signal}", []) for scope in r[f"scope{signal}"])
    return [item for scope in scopes for item in scope.get(items, [])]


def values(node, key=""):
    """Every (attribute name, value as text) at any depth."""
    if isinstance(node, list):
        for item in node:
            yield from values(item, key)
    elif isinstance(node, dict):
        for name, item in node.items():
            if name in ("stringValue", "intValue", "doubleValue", "boolValue"):
                yield key, str(item)
            else:
                yield from values(item, f"{key}.{node['key']}" if "key" in node else key)


class Trace:
    def __init__(self, exports):
        self.spans = sorted(records(exports), key=lambda span: int(span["startTimeUnixNano"]))
        self.values = list(values([self.spans, records(exports, "Logs", "logRecords")]))
        self.text = "\n".join(f"{key}={value}" for key, value in self.values)
        self.unescaped = re.sub(r'\\+"', '"', self.text)
        self.ids = Counter(span["traceId"] for span in self.spans if not span["name"].startswith("create_agent"))

    def holds(self, value):
        """None and "" cannot be searched for, and count as held."""
        if isinstance(value, dict | list):
            parts = value.values() if isinstance(value, dict) else value
            return all(self.holds(part) for part in parts if isinstance(part, str))
        return value is None or all(line in self.unescaped for line in str(value).splitlines())

    def counts(self, *numbers):
        """Each call's number, or their sum."""
        found = [re.search(rf"(?<![\w.-]){n}(\.0)?(?![\w.-])", self.text) for n in (sum(numbers), *numbers)]
        return bool(found[0]) or all(found[1:])

    def names(self, tool):
        in_attribute = any(v.strip('"') == tool and not TOOL_DEFINITION.search(key) for key, v in self.values)
        return in_attribute or any(tool in span["name"] for span in self.spans)

    def marks_an_error(self):
        return any(span.get("status", {}).get("code") == 2 for span in self.spans) or ERROR_FLAG.search(self.text)


def unrecorded_tools(calls, trace):
    def shown(call):
        content = call["arguments"] or call["result"]
        return trace.names(call["name"]) or (content and trace.holds(content))

    if not all(map(shown, calls)):
        yield "tool_calls"
        return
    if not all(trace.holds(call["arguments"]) for call in calls):
        yield "tool_calls.arguments"
    if not all(call["failed"] or trace.holds(call["result"]) for call in calls):
        yield "tool_calls.result"
    returned = [call["result"] for call in calls if call["failed"]]  # None when the tool raised
    if not all(result and trace.holds(result) for result in returned) and not trace.marks_an_error():
        yield "tool_calls.failed"


def unrecorded_usage(usages, trace):
    def held(count):
        return trace.counts(*map(count, usages))

    read = held(lambda u: u.cache_read_tokens)
    written = not any(u.cache_write_tokens for u in usages) or held(lambda u: u.cache_write_tokens)
    fresh = held(lambda u: u.input_tokens - u.cache_read_tokens - u.cache_write_tokens)
    visible, reasoning = held(lambda u: u.output_tokens - u.reasoning_tokens), held(lambda u: u.reasoning_tokens)
    sent = held(lambda u: u.input_tokens) or (fresh and read and written)
    received = held(lambda u: u.output_tokens) or (visible and reasoning)
    if not (sent or received or fresh):
        return ["usage"]
    return [f"usage.{name}" for name, ok in zip(COUNTERS, (sent, received, read, written), strict=True) if not ok]


def expected_run(scenario, requests, tool_calls, trace):
    usages = [request.usage for request in requests if request.usage]
    answered = [request for request in requests if request.reply.status == 200]
    models = sorted({request.reply.model for request in answered})
    texts = {"input": scenario.question, "output": scenario.answer}
    wanted = {name: json.loads(text) if text[0] == "{" else text for name, text in texts.items() if text}
    unrecorded = [name for name, value in wanted.items() if not trace.holds(value)]
    if scenario.answer and len(answered) < len(requests) and not trace.marks_an_error():
        unrecorded.append("llm_calls")  # the refused request was retried out of the instrumentation's sight
    elif scenario.answer:
        models = sorted({request.reply.model if request in answered else request.model for request in requests})
    unrecorded += unrecorded_tools(tool_calls, trace)
    unrecorded += unrecorded_usage(usages, trace) if usages else []
    unrecorded += [] if all(map(trace.holds, models)) else ["models"]
    return {
        "trace_id": trace.ids.most_common(1)[0][0],
        **texts,
        "failed": scenario.answer is None,
        "tool_calls": tool_calls,
        "ordered": all(len(step.tool_calls) < 2 for step in scenario.steps),
        "llm_calls": len(requests),
        "usage": {name: sum(getattr(u, name) for u in usages) or None for name in COUNTERS} if usages else None,
        "models": models,
        "unrecorded": unrecorded,
    }

"""Whether a tool call or a request failed, and what the cross-checks say."""

import json

import pytest

from tests.support.spans import agent, asks, chat, only_run, order_run, result, span, span_id, text, tool, write_traces
from tracegrade import OTLPImporter
from tracegrade.importing import ImportSettings, runs_of
from tracegrade.model.spans import KIND_CLIENT, KIND_SERVER, Event

FAILURES = [
    {"status": "error", "message": "No such order"},
    {"ok": False},
    {"success": False, "order": 7},
    {"error": "timeout"},
    {"error": {"code": 500}},
    {"status": "failed", "reason": "declined"},
    {"content": [{"type": "text", "text": "down"}], "isError": True},
    {"data": None, "errors": [{"message": "denied"}]},
    {"Error": "Access denied"},
    {"type": "error", "message": "bad id"},
    {"exception": "TimeoutError"},
    {"exit_code": 2, "stdout": "", "stderr": "no such file"},
    [{"error": "No such order"}],
    ["Error: no such order", {"order": 7}],
    ["Error: no such order", None],
    "ERROR - the database is locked",
    "<error>No such order</error>",
    "Failed to fetch the order: connection refused",
    "An error occurred: connection reset",
    "Fehler: keine Bestellung",
    "Error: no such order",
    "ERROR: no such order",
    "ValueError: bad id",
    "Error executing tool find: down",
    "Traceback (most recent call last):\n  File",
]
SUCCESSES = [
    {"error": None, "order": 7},
    {"error": "", "order": 7},
    {"error": 0.02},
    {"errors": []},
    {"payment": "P1", "status": "failed"},
    {"ok": True, "error": "a warning"},
    {"hits": []},
    ["Error: disk full", "Error: disk still full"],
    ["Found it.", {"error_rate": 0.1}],
    [],
    "No results.",
    "The log has one Error: disk full",
    "Error rates are low.",
    "Error 404 means that the page is gone.",
    "Errors: 0",
    "Standard error: 0.3",
    "Failed deliveries are tried again.",
    {"test": "brakes", "result": "failed"},
    {"exit_code": 1, "stdout": "", "stderr": ""},
    {"code": 404, "message": "Room on the fourth floor"},
    [{"job": 1, "error": "timeout"}],
]


def encoded(value):
    return value if isinstance(value, str) else json.dumps(value)


def on_a_span(value):
    return only_run([agent(1, 0, "Hi", "Hello"), tool(2, 1, "find", {}, encoded(value))]).tool_calls[0]


def in_messages(value):
    turn = [text("user", "Hi"), asks(("c", "find", {})), result("c", encoded(value))]
    return only_run([span(1), chat(2, 1, turn[:1], turn[1]), chat(3, 1, turn, "Hello")]).tool_calls[0]


@pytest.mark.parametrize("read", [on_a_span, in_messages])
@pytest.mark.parametrize("value", FAILURES, ids=str)
def test_a_returned_error_is_a_failure(read, value):
    use = read(value)
    assert (use.succeeded, bool(use.error)) == (False, True)
    assert use.result == (None if "isError" in value else value)


@pytest.mark.parametrize("value", SUCCESSES, ids=str)
def test_a_result_that_only_looks_like_one_is_not(value):
    assert (on_a_span(value).succeeded, on_a_span(value).result) == (True, value)
    assert in_messages(value).succeeded is (None if isinstance(value, str) else True)


@pytest.mark.parametrize(
    ("children", "returned", "succeeded"),
    [
        ([{"error": "down"}], "Sorry", False),
        ([{"error": "503", "kind": KIND_CLIENT}], None, False),
        ([{"error": "503", "kind": KIND_CLIENT}, {"kind": KIND_CLIENT}], None, True),
        ([{"error": "404", "kind": KIND_CLIENT}], '{"found": false}', True),
        ([{"error": "404", "kind": KIND_CLIENT}], "Nothing", None),
    ],
    ids=["its execution", "its request", "retried", "handled", "perhaps handled"],
)
def test_a_failed_child_span(children, returned, succeeded):
    below = [span(number, 2, **child) for number, child in enumerate(children, 3)]
    assert only_run([agent(1), tool(2, 1, "find", {}, returned), *below]).tool_calls[0].succeeded is succeeded


@pytest.mark.parametrize(
    ("attributes", "succeeded"),
    [
        ({"error": True}, False),
        ({"error.message": "timed out"}, False),
        ({"tool.status": "failed"}, False),
        ({"tool.success": False}, False),
        ({"mcp.tool.is_error": True}, False),
        ({"otel.status_code": "ERROR"}, False),
        ({"error": False, "tool.status": "ok", "tool.error": ""}, True),
        ({"status": "failed", "payment.status": "failed", "payment.error": "declined"}, True),
    ],
    ids=str,
)
def test_an_outcome_in_an_attribute_that_no_dialect_names(attributes, succeeded):
    call = span(2, 1, {**tool(2, 1, "find", {}, "Nothing").attributes, **attributes})
    assert only_run([agent(1), call]).tool_calls[0].succeeded is succeeded


def test_an_mcp_status_code():
    call = span(2, 1, {"mcp.method.name": "tools/call", "rpc.status_code": "-32602"}, name="tools/call find")
    assert only_run([agent(1), call]).tool_calls[0].succeeded is False


def test_envelopes_are_told_by_what_the_model_sent_and_got():
    root, first, _, last = order_run()
    wrapped = tool(3, 1, "find_order", {"action": {"id": 7}}, '{"output": {"ships": "today"}, "ms": 3}', call_id="c1")
    [use] = only_run([root, first, wrapped, last]).tool_calls
    assert (use.arguments, use.result) == ({"id": 7}, {"ships": "today"})


@pytest.mark.parametrize(
    ("name", "arguments", "answer"),
    [("final_answer", {"answer": "Friday."}, "Friday."), ("final_result", {"day": "Friday"}, '{"day":"Friday"}')],
)
def test_an_answer_tool_is_the_answer(name, arguments, answer):
    run = only_run([agent(1), chat(2, 1, "When?", asks(("c", name, arguments))), tool(3, 1, name, arguments, "ok")])
    assert (run.output, run.tool_calls, run.gaps) == (answer, [], [])


@pytest.mark.parametrize(
    ("name", "ran", "answer"),
    [
        ("respond_to_user", False, "Friday."),
        ("DeliveryReport", False, '{"message":"Friday."}'),
        ("submit_answer", True, None),
        ("SendEmail", False, None),
        ("return_item", False, None),
    ],
)
def test_a_last_request_that_nothing_runs_may_be_the_answer(name, ran, answer):
    arguments = {"message": "Friday."}
    records = [agent(1), chat(2, 1, "When?", asks(("c", name, arguments))), *[tool(3, 1, name, arguments, "ok")] * ran]
    run = only_run(records)
    assert (run.output, len(run.tool_calls)) == (answer, answer is None)


def test_a_pause_is_unfinished_and_no_failure():
    pause = {
        "error": "waiting",
        "events": [Event("exception", 0, {"exception.type": "langgraph.errors.GraphInterrupt"})],
    }
    records = [agent(1, 0, "Pay", **pause), chat(2, 1, "Pay", asks(("c", "pay", {}))), tool(3, 1, "pay", {}, **pause)]
    run = only_run(records)
    assert (run.error, run.gaps, run.tool_calls[0].succeeded) == (None, ["unfinished"], None)


def request(status, route="/chat", trace="a", service="shop", **fields):
    attributes = {"http.request.method": "POST", "http.route": route, "http.response.status_code": status}
    return span(
        9,
        0,
        attributes,
        name=f"POST {route}",
        kind=KIND_SERVER,
        trace=trace * 32,
        at=(0, 200),
        resource={"service.name": service},
        **fields,
    )


@pytest.mark.parametrize(("status", "error"), [(200, None), (499, None), (500, "HTTP 500")])
def test_a_request_that_fails_after_its_agent(status, error):
    run = only_run([request(status), agent(1, 9, "Hi", "Hello")])
    assert (run.error, run.output) == (error, None if error else "Hello")


@pytest.mark.parametrize(
    ("status", "marked", "error"),
    [
        ({"rpc.grpc.status_code": 0}, None, None),
        ({"rpc.grpc.status_code": 0}, "raised", "raised"),
        ({"rpc.grpc.status_code": 3}, "bad argument", None),
        ({"rpc.grpc.status_code": 14}, None, "gRPC UNAVAILABLE"),
        ({"rpc.response.status_code": "UNAUTHENTICATED"}, "no token", None),
        ({"rpc.response.status_code": "INTERNAL"}, None, "gRPC INTERNAL"),
    ],
)
def test_a_remote_calls_status_blames_the_caller_or_the_server(status, marked, error):
    served = span(9, 0, status, name="shop.Desk/Ask", kind=KIND_SERVER, at=(0, 200), error=marked)
    assert only_run([served, agent(1, 9, "Hi", "Hello")]).error == error


def imported(tmp_path, *traces, **settings):
    return list(OTLPImporter(write_traces(tmp_path / "traces.jsonl", *traces), **settings).runs())


def test_a_request_that_fails_before_any_call_is_a_run_only_where_runs_come_from(tmp_path):
    others = [request(503, trace="b"), request(422, trace="c", error="invalid"), request(500, "/health", "d")]
    others += [request(500, trace="e", service="billing"), request(200, trace="f")]
    runs = imported(tmp_path, [request(200), agent(1, 9, "Hi", "Hello")], *([one] for one in others))
    assert {run.trace_id[0]: (run.error, run.gaps) for run in runs} == {"a": (None, []), "b": ("HTTP 503", [])}


def test_where_runs_show_no_route_that_is_a_guess(tmp_path):
    others = [request(500, trace="b"), request(500, "/upload", "c"), request(200, "/upload", "d")]
    runs = imported(tmp_path, [agent(1, 0, "Hi", "Hello")], *([one] for one in others))
    assert {run.trace_id[0]: run.gaps for run in runs} == {"a": [], "b": ["ambiguous_run"]}


@pytest.mark.parametrize(("status", "runs"), [(500, 1), (404, 0), (200, 0)])
def test_a_failed_request_that_run_span_names(status, runs):
    assert len(runs_of([request(status)], ImportSettings(run_span="POST /chat"))) == runs


@pytest.mark.parametrize("by", ["call id", "arguments", "link"])
def test_a_tool_in_a_trace_of_its_own(tmp_path, by):
    root, first, _, last = order_run()
    ties = {"call id": {"call_id": "c1"}, "arguments": {}, "link": {"links": ((root.trace_id, span_id(1)),)}}
    stray = tool(3, 0, "find_order", None if by == "link" else {"id": 7}, error="down", trace="b" * 32, **ties[by])
    [run] = imported(tmp_path, [stray], [root, first, last])
    assert ([(use.name, use.error) for use in run.tool_calls], run.latency_ms) == ([("find_order", "down")], 100)


def test_a_call_in_a_trace_of_its_own_gives_its_usage(tmp_path):
    same = {"gen_ai.response.id": "r1"}
    stray = chat(5, 0, more=same, name="sdk", at=(21, 24), trace="b" * 32)
    unrelated = chat(6, 0, "Other", "Reply", more={"gen_ai.response.id": "r2"}, at=(21, 24), trace="c" * 32)
    host = [agent(1, 0, "Hi", "Hello", at=(0, 99)), chat(2, 1, "Hi", "Hello", tokens=None, more=same)]
    runs = imported(tmp_path, host, [stray], [unrelated])
    assert [(run.input, len(run.llm_calls), run.usage.input_tokens) for run in runs] == [
        ("Hi", 1, 100),
        ("Other", 1, 100),
    ]


def test_an_agent_that_reports_more_usage_than_its_calls():
    run = only_run([agent(1, 0, "Hi", "Hello", tokens=(900, 40)), chat(2, 1, "Hi", "Hello")])
    assert (run.usage.input_tokens, run.gaps, run.all_calls_seen) == (None, ["usage_differs"], False)


def test_a_requested_tool_with_neither_span_nor_result():
    request = asks(("c1", "find", {}), ("c2", "pay", {}))
    records = [agent(1, 0, "Hi", "Hello"), chat(2, 1, "Hi", request), tool(3, 1, "find", {}, "ok", call_id="c1")]
    assert "missing_spans" in only_run([*records, chat(4, 1, reply="Hello")]).gaps


def test_an_answer_that_is_not_the_last_reply():
    run = only_run([agent(1, 0, "Hi", "I cannot help with that."), chat(2, 1, "Hi", "Hello")])
    assert (run.output, run.gaps) == ("I cannot help with that.", ["answer_differs"])

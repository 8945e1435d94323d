"""Each call once, however many spans describe it, and never fewer than happened."""

import json

import pytest

from tests.support.spans import TRACE, agent, asks, chat, only_run, order_run, result, span, span_id, text, tool
from tracegrade.importing import runs_of
from tracegrade.model.spans import KIND_INTERNAL, Event, LogRecord
from tracegrade.pricing import PriceList

ID = "gen_ai.response.id"


def tokens(run):
    return [(call.input_tokens, call.output_tokens) for call in run.llm_calls]


def test_a_plain_run():
    run = only_run(order_run())
    assert (run.input, run.output, run.agent, run.service) == (
        "Where is order 7?",
        "It ships today.",
        "support",
        "shop",
    )
    assert (run.latency_ms, run.started_at, run.gaps) == (100, "2027-01-02T13:03:20.000Z", [])
    [use] = run.tool_calls
    assert (use.arguments, use.result, use.succeeded, use.thought) == (
        {"id": 7},
        {"ships": "today"},
        True,
        "Let me look.",
    )


def test_nested_sibling_logged_and_rolled_up_descriptions_are_one_call():
    detail = {"gen_ai.usage.cache_read.input_tokens": 64, "gen_ai.response.model": "gpt-4o-mini-2024-07-18", ID: "r1"}
    log = Event("gen_ai.client.inference.operation.details", 1, {"gen_ai.usage.input_tokens": 100})
    run = only_run(
        [
            agent(1, tokens=(100, 10), at=(0, 99)),
            chat(2, 1, "Hi", "Hello", at=(10, 50)),
            chat(3, 2, more=detail, name="sdk", at=(11, 49)),
            chat(4, 1, more={ID: "r1"}, name="gateway", at=(12, 48)),
            LogRecord(TRACE, span_id(2), log),
        ]
    )
    [call] = run.llm_calls
    assert (call.model, call.cache_read_tokens, run.usage.input_tokens) == ("gpt-4o-mini-2024-07-18", 64, 100)
    assert run.output == "Hello"


@pytest.mark.parametrize("second", [(10, 50), (60, 90)], ids=["parallel", "sequential"])
@pytest.mark.parametrize("ids", [(None, None), ("r1", "r2")])
def test_two_calls_with_equal_tokens_stay_two(second, ids):
    calls = [chat(2, 1, "Hi", "A", at=(10, 50), more={ID: ids[0]}), chat(3, 1, "Hi", "A", at=second, more={ID: ids[1]})]
    assert tokens(only_run([agent(1, at=(0, 99)), *calls])) == [(100, 10)] * 2


def test_a_server_that_reuses_its_response_id():
    records = order_run()
    for record in records[1::2]:
        record.attributes[ID] = "chatcmpl-1"
    assert len(only_run(records).llm_calls) == 2


def test_parallel_calls_to_two_models_stay_two():
    other = chat(3, 1, name="chat b", at=(10, 50), more={"gen_ai.request.model": "gpt-4o"})
    assert len(only_run([agent(1), chat(2, 1, name="chat a", at=(10, 50)), other]).llm_calls) == 2


def test_retries_inside_one_client_call_are_each_a_request():
    attempts = [chat(3, 2, tokens=None, error="429", name="sdk"), chat(4, 2, name="sdk")]
    run = only_run([agent(1, at=(0, 99)), chat(2, 1, "Hi", "Hello", at=(20, 60)), *attempts])
    assert (tokens(run), run.error, run.output) == ([(None, None), (100, 10)], None, "Hello")


@pytest.mark.parametrize("call_id", [None, "same"])
def test_a_tool_called_twice_alike_stays_two(call_id):
    uses = [tool(n, 1, "search", {"q": "x"}, "found", call_id=call_id, at=(10, 20)) for n in (2, 3)]
    assert len(only_run([agent(1), *uses]).tool_calls) == 2


def test_reused_call_ids_in_messages_keep_their_own_results():
    first, second = asks(("0", "roll", {})), asks(("0", "roll", {}))
    turn = [text("user", "Roll twice"), first, result("0", "three"), second, result("0", "five")]
    run = only_run([span(1), chat(2, 1, turn[:1], first), chat(3, 1, turn[:3], second), chat(4, 1, turn, "Eight")])
    assert [use.result for use in run.tool_calls] == ["three", "five"]
    assert run.gaps == ["tool_status_not_recorded"]


def test_a_framework_span_an_mcp_client_and_its_server_are_one_call():
    mcp = {"mcp.method.name": "tools/call", "gen_ai.tool.name": "weather"}
    server = span(4, 3, {**mcp, "error.type": "tool_error"}, name="tools/call weather")
    run = only_run(
        [agent(1), tool(2, 1, "weather", {"city": "Lyon"}), span(3, 2, mcp, name="tools/call weather"), server]
    )
    [use] = run.tool_calls
    assert (use.arguments, use.error) == ({"city": "Lyon"}, "tool_error")


def test_a_tool_that_calls_itself_is_two_calls():
    assert len(only_run([agent(1), tool(2, 1, "walk", {"depth": 0}), tool(3, 2, "walk", {"depth": 1})]).tool_calls) == 2


@pytest.mark.parametrize("calls", [0, 1, 2])
def test_usage_only_on_the_agent_span(calls):
    below = [chat(n + 3, 2, tokens=None) for n in range(calls)]
    run = only_run([agent(1, tokens=(900, 40)), agent(2, 1, "Hi", "Hello", tokens=(900, 40)), *below])
    assert (run.usage.input_tokens, run.usage.output_tokens) == (900, 40)
    assert tokens(run) == ([(None, None)] * 2 if calls == 2 else [(900, 40)])


def test_zero_usage_on_an_answered_call_is_unknown():
    run = only_run([span(1), chat(2, 1, "Hi", "Hello"), chat(3, 1, "Hi", "Hello", tokens=(0, 0))])
    assert (run.usage.input_tokens, run.gaps) == (None, ["usage_not_recorded"])


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"gen_ai.usage.cache_read.input_tokens": 60}, (100, 10)),
        ({"gen_ai.usage.cache_read.input_tokens": 6000, "gen_ai.usage.cache_creation.input_tokens": 50}, (6150, 10)),
        ({"gen_ai.usage.cache_read.input_tokens": 60, "gen_ai.usage.total_tokens": 170}, (160, 10)),
        ({"gen_ai.usage.reasoning.output_tokens": 4, "gen_ai.usage.total_tokens": 114}, (100, 14)),
        ({"gen_ai.usage.input_tokens": "120", "gen_ai.usage.output_tokens": 7.0}, (120, 7)),
        ({"gen_ai.usage.input_tokens": -5}, (None, 10)),
    ],
)
def test_counts_come_to_one_rule(more, expected):
    assert tokens(only_run([chat(1, 0, "Hi", "Hello", more=more)])) == [expected]


def test_a_call_that_only_a_log_record_describes():
    details = {
        **chat(2, 1, "Hi", "Hello").attributes,
        "gen_ai.input.messages": json.loads(json.dumps([text("user", "Hi")])),
    }
    log = LogRecord(TRACE, span_id(1), Event("gen_ai.client.inference.operation.details", 5, details))
    run = only_run([span(1), log, log])
    assert (run.input, run.output, tokens(run)) == ("Hi", "Hello", [(100, 10)])


def test_embeddings_count_in_a_run_and_make_none():
    attributes = {
        "gen_ai.operation.name": "embeddings",
        "gen_ai.provider.name": "openai",
        "gen_ai.usage.input_tokens": 8,
    }
    assert runs_of([span(1), span(2, 1, attributes)]) == []
    assert only_run([span(1), span(2, 1, attributes), chat(3, 1, "Hi", "Hello")]).usage.input_tokens == 108


@pytest.mark.parametrize("operation", ["chat", None])
def test_a_sibling_that_repeats_a_calls_usage(operation):
    echo = chat(3, 1, name="record usage", more={"gen_ai.operation.name": operation})
    [call] = only_run([agent(1), chat(2, 1, "Hi", "Hello"), echo]).llm_calls
    assert (call.span_id, call.input_tokens) == (span_id(2), 100)


def test_spans_that_only_name_a_model_are_no_calls():
    named = {"gen_ai.request.model": "gpt-4o-mini"}
    wrappers = [
        span(1, 0, named, name="handle", kind=KIND_INTERNAL),
        span(2, 1, named, name="auth", kind=KIND_INTERNAL),
    ]
    assert runs_of(wrappers) == []
    assert tokens(only_run([*wrappers, chat(3, 1, "Hi", "Hello")])) == [(100, 10)]


@pytest.mark.parametrize(("model", "output"), [("gemini-2.5-pro", 60), ("claude-haiku-4-5", 10)])
def test_thinking_that_shows_only_in_the_total(model, output):
    counts = {f"llm.token_count.{name}": n for name, n in (("prompt", 100), ("completion", 10), ("total", 160))}
    call = span(1, 0, {"openinference.span.kind": "LLM", "llm.model_name": model, **counts})
    assert tokens(only_run([call])) == [(100, output)]


@pytest.mark.parametrize(("version", "expected"), [("0.62.4", 160), ("1.0.0", 100)])
def test_a_quirk_is_keyed_by_scope_and_version(version, expected):
    more = {"gen_ai.usage.cache_read.input_tokens": 60, "gen_ai.usage.total_tokens": 110}
    call = chat(1, 0, more=more, scope="opentelemetry.instrumentation.bedrock", scope_version=version)
    assert tokens(only_run([call])) == [(expected, 10)]


@pytest.mark.parametrize(
    ("model", "calls", "gaps"),
    [
        ("text-embedding-3-large", 2, ["usage_not_recorded"]),
        ("cohere.embed-english-v3", 2, ["usage_not_recorded"]),
        ("voyage-3", 2, ["usage_not_recorded"]),
        ("all-MiniLM-L6-v2", 1, []),
        ("nomic-embed-text", 1, []),
    ],
)
def test_an_embedding_without_provider_or_usage_is_a_request_if_its_model_is_hosted(model, calls, gaps):
    embedding = span(2, 1, {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": model})
    run = only_run([agent(1), embedding, chat(3, 1, "Hi", "Hello")])
    assert (len(run.llm_calls), run.gaps) == (calls, gaps)


def hosted_in_messages(name):
    parts = [{"type": "server_tool_call", "id": "t1", "name": name}, {"type": "text", "content": "Two."}]
    return chat(2, 1, "Sum?", {"role": "assistant", "parts": parts})


def hosted_in_a_response(name):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Two."}]}
    usage = {"input_tokens": 100, "output_tokens": 10}
    response = {"model": "gpt-4o-mini", "output": [{"type": f"{name}_call"}, message], "usage": usage}
    return span(2, 1, {"openinference.span.kind": "LLM", "output.value": json.dumps(response)})


@pytest.mark.parametrize("recorded", [hosted_in_messages, hosted_in_a_response])
@pytest.mark.parametrize("name", ["code_interpreter", "file_search", "image_generation", "web_search", "web_fetch"])
def test_a_tool_that_the_provider_bills_for_is_never_free(recorded, name):
    run = only_run([agent(1, 0, "Sum?", "Two."), recorded(name)])
    assert run.llm_calls[0].web_searches == (1 if name == "web_search" else None)
    PriceList({"gpt-4o-mini": RATES | {"search_context_cost_per_query": 0.01}}).price_run(run)
    assert run.cost_usd == {"web_search": pytest.approx(0.01012), "web_fetch": pytest.approx(0.00012)}.get(name)
    assert ("partial_cost" in run.gaps) == (run.cost_usd is None)


RATES = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}


def test_a_hosted_tool_is_a_call_whose_fee_the_user_can_give():
    run = only_run([agent(1, 0, "Sum?", "Two."), hosted_in_messages("code_interpreter")])
    PriceList({"gpt-4o-mini": RATES | {"input_cost_per_request": 0.03}}).price_run(run)
    assert ([use.name for use in run.tool_calls], run.cost_usd) == (["code_interpreter"], pytest.approx(0.03012))


@pytest.mark.parametrize(
    ("scope", "cached", "expected"), [("", 40, None), ("", 0, 100), ("", 400, 500), ("pydantic-ai", 40, 100)]
)
def test_a_count_from_bedrock_that_may_lack_the_cache_is_unknown(scope, cached, expected):
    more = {"gen_ai.provider.name": "aws.bedrock", "gen_ai.usage.cache_read.input_tokens": cached}
    run = only_run([chat(1, 0, "Hi", "Hello", more=more, scope=scope)])
    assert (run.usage.input_tokens, run.gaps) == (expected, [] if expected else ["usage_not_recorded"])

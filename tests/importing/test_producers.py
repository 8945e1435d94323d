"""Real instrumentations against the truth of each recorded run."""

import ast
import json
from contextlib import suppress

import pytest

from tests.support.corpus import CORPUS
from tests.support.optional import need_shared
from tracegrade import OTLPImporter
from tracegrade.model.gaps import REMEDIES

FOLDERS = sorted([*CORPUS.iterdir(), *(CORPUS.parent / "recorded").iterdir()])

# The value is somewhere in the trace, and the importer does not take it from there.
ALIAS_ON_THE_CALL = {"models"}  # the dated name is only inside another span's copy of the state
LEFT_BEHIND = {"input", "tool_calls.arguments", "tool_calls.result"}  # capture was off, yet one attribute kept it
KNOWN_MISSES = {
    ("langfuse-langgraph", "streamed"): ALIAS_ON_THE_CALL,
    ("mlflow-langgraph", None): ALIAS_ON_THE_CALL,
    ("openinference-llama-index", None): ALIAS_ON_THE_CALL,
    ("openlit-langgraph", "streamed"): ALIAS_ON_THE_CALL,
    ("openinference-agno", "content_off"): LEFT_BEHIND,
    ("openinference-autogen", "content_off"): LEFT_BEHIND,
    ("openlit-langgraph", "content_off"): LEFT_BEHIND,
    ("openinference-2025-langgraph", "long_conversation"): ALIAS_ON_THE_CALL,
    ("openlit-1.33-anthropic", None): {"tool_calls"},  # run together with the user's text; read as unknown
    ("openllmetry-0.33-langgraph", None): {"usage.cache_read_tokens", "tool_calls.failed"},  # only in the graph's state
    ("openllmetry-bedrock", None): {"usage.input_tokens"},  # it leaves out the cache, with nothing to say so
    ("openllmetry-llama-index", "tool_error"): {"tool_calls.failed"},  # only in a step's repr; read as unknown
    ("otel-openai-v2-2025", "odd_results"): {"tool_calls.result"},  # an empty result is not told from a hidden one
    ("openinference-smolagents", "model_error"): {"input"},  # the root is lost, and the prompt has a prefix
}
# The Anthropic SDK's own spans start traces of their own here, and those become further runs.
REPEATED_IN_OTHER_TRACES = {"langsmith-anthropic", "langsmith-langgraph-anthropic"}


def value_of(result):
    for parse in (json.loads, ast.literal_eval) if isinstance(result, str) else ():
        with suppress(ValueError, SyntaxError):
            return parse(result)
    return result


def tool_rows(calls, truth, skip):
    rows = []
    for call in calls:
        failed = bool(call.get("failed") or call.get("error"))
        row = {"name": call["name"], "arguments": call["arguments"], "failed": failed}
        if not failed and "tool_calls.failed" not in skip:
            row["result"] = value_of(call["result"])
        rows.append({key: value for key, value in row.items() if f"tool_calls.{key}" not in skip})
    return rows if truth["ordered"] else sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))


def check(run, truth, skip):
    for field in ("input", "output"):
        if field not in skip:
            assert value_of(run[field] and run[field].strip()) == value_of(truth[field] and truth[field].strip())
        elif truth["scenario"] == "content_off" and field in truth["unrecorded"]:
            assert run[field] is None
    if "tool_calls" not in skip:
        # The truth leaves out handoffs, which are calls to a tool that the framework provides.
        calls = [call for call in run["tool_calls"] or [] if not call["name"].startswith("transfer_to_")]
        assert tool_rows(calls, truth, skip) == tool_rows(truth["tool_calls"], truth, skip)
    elif truth["tool_calls"]:
        assert run["tool_calls"] != []
    for name in ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"):
        if not skip & {"usage", f"usage.{name}"}:
            assert (run["usage"][name] or 0) == ((truth["usage"] or {}).get(name) or 0), name
    assert (run["error"] is not None) == truth["failed"]
    if "llm_calls" not in skip:
        assert len(run["llm_calls"]) == truth["llm_calls"]
    if "models" not in skip and not truth["failed"]:
        assert {call["model"] for call in run["llm_calls"]} == set(truth["models"])
    if truth["scenario"] == "tool_error":
        assert not any(call["succeeded"] for call in (run["tool_calls"] or [])[:1])


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_every_recorded_run_is_right(folder):
    truths = json.loads((folder / "expected.json").read_text("utf-8"))["runs"]
    records = [case.metadata["_run"] for case in OTLPImporter(folder / "traces.jsonl.gz")]
    if folder.name in REPEATED_IN_OTHER_TRACES:
        records = [run for run in records if run["input"] is not None]
    assert sorted(run["trace_id"] for run in records) == sorted(truth["trace_id"] for truth in truths)
    for truth in truths:
        run = [run for run in records if run["trace_id"] == truth["trace_id"]][truth.get("span_order", 0)]
        missed = KNOWN_MISSES.get((folder.name, truth["scenario"]), KNOWN_MISSES.get((folder.name, None), ()))
        check(run, truth, {*truth["unrecorded"], *missed})
        assert set(run["gaps"]) <= REMEDIES.keys() - {"unreadable_span", "unfinished"}
        assert "invalid_tool_arguments" not in run["gaps"] or truth["scenario"] == "malformed_arguments"
        if not truth["failed"] and "truncated_attribute" not in run["gaps"]:
            loses_a_span = folder.name.startswith("openllmetry-0.33") and truth["scenario"] == "tool_error"
            unseen_request = truth["scenario"] == "content_off" and "tool_calls" in truth["unrecorded"]
            assert "missing_spans" not in run["gaps"] or loses_a_span or unseen_request
            assert (run["output"] is None or run["input"] is None) == ("content_not_recorded" in run["gaps"])
        if "content_not_recorded" in run["gaps"]:
            assert run["capture_hint"]


@pytest.mark.parametrize(
    ("file", "question", "tools", "calls", "usage"),
    [
        ("agent-prism/rag_earnings_agent.json", "what was meta's revenue in Q4 2023", [], 1, (629, 19)),
        ("agentevals/helm.json", "list all Helm releases", ["helm_list_releases"], 2, (3776, 130, 1792)),
        ("agentevals/helm_3.json", "I need all the Helm releases", ["helm_list_releases"], 2, (4047, 803, 1792)),
        ("agentevals/tempo_export_with_batches.json", "list all helm releases", ["helm_list_releases"], 2, (4648, 129)),
        (
            "jaeger-ui/genaiTestTrace.json",
            "Why did the checkout latency regress",
            ["list_dashboards", "search_traces"] * 3 + ["summarize_findings"],
            5,
            (8280, 1180, 4140),
        ),
        ("plumbline/claude-code.request.otlp.json", None, None, 2, (None, None)),
        ("plumbline/dotnet-agent.request.otlp.json", None, ["lookup_lease"], 1, (983, 146)),
        ("plumbline/dotnet-agent.request.pb", None, ["lookup_lease"], 1, (983, 146)),
    ],
)
def test_other_peoples_files(file, question, tools, calls, usage):
    [run] = OTLPImporter(need_shared(f"public/{file}")).runs()
    assert run.input.strip().startswith(question) if question else run.input is None
    assert (run.tool_calls and [use.name for use in run.tool_calls]) == tools
    assert len(run.llm_calls) == calls
    assert (run.usage.input_tokens, run.usage.output_tokens, run.usage.cache_read_tokens)[: len(usage)] == usage


def test_a_public_retrieval_chain_has_its_documents_and_answer():
    [case] = OTLPImporter(need_shared("public/agent-prism/rag_earnings_agent.json")).load()
    assert "Q4 2023 Earnings Report" in case.context[0]
    assert case.metadata["_output"] == "Meta Platforms Inc.'s revenue in Q4 2023 was $40.1 billion."


@pytest.mark.parametrize(
    "file",
    ["jaeger-ui/otlp2jaeger-multi-in.json.txt", "jaeger/GetTrace.json", "otel-proto/trace.json", "zipkin/yelp.json"],
)
def test_other_peoples_files_without_an_agent(file):
    assert OTLPImporter(need_shared(f"public/{file}")).load() == []


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_earlier_turns_and_documents_reach_the_case(folder):
    truths = {run["scenario"]: run for run in json.loads((folder / "expected.json").read_text("utf-8"))["runs"]}
    cases = {case.run.trace_id: case for case in OTLPImporter(folder / "traces.jsonl.gz")}
    assert all(isinstance(case.metadata["_output"], str) for case in cases.values())
    remembers = folder.name != "openinference-llama-index" and not folder.name.endswith("-cut")
    if "conversation_turn2" in truths and remembers:
        earlier = cases[truths["conversation_turn2"]["trace_id"]].conversation
        assert truths["conversation_turn1"]["input"] in earlier[0]["content"]
    if "retrieval" in truths and folder.name != "openlit-langgraph":  # its retriever starts a trace of its own
        assert cases[truths["retrieval"]["trace_id"]].context


@pytest.mark.parametrize(
    ("producer", "setting"),
    [
        ("agent-framework", "ENABLE_SENSITIVE_DATA"),
        ("openinference-autogen", "OPENINFERENCE_HIDE_INPUTS"),
        ("openllmetry-openai-off", "TRACELOOP_TRACE_CONTENT"),
        ("otel-openai-off", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        ("pydantic-ai-off", "include_content"),
        ("vercel-ai-off", "recordInputs"),
    ],
)
def test_the_advice_is_the_producers_own(producer, setting):
    runs = OTLPImporter(CORPUS.parent / "recorded" / producer / "traces.jsonl.gz").runs()
    [hint] = {run.capture_hint for run in runs if run.capture_hint}
    assert setting in hint

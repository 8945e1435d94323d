"""Real instrumentations against the truth of each recorded run."""

import ast
import json
from collections import defaultdict
from contextlib import suppress

import msgspec
import pytest

from tests.support.corpus import CORPUS
from tests.support.optional import need_shared
from tracegrade import OTLPImporter
from tracegrade.model.gaps import REMEDIES

FOLDERS = sorted(path.parent for path in CORPUS.parent.glob("*/*/expected.json"))

# By recording: each value that its trace holds and the importer does not give, with what it gives at present.
KNOWN_MISSES = json.loads((CORPUS.parent / "known_misses.json").read_text("utf-8"))
# The scenarios in which a gap may express doubt: a producer loses a span, or the application replaces the reply.
MAY_DOUBT = {
    "missing_spans": {"tool_error", "model_error", "content_off", "handoff", "parallel_tools", "streamed"},
    "unfinished": {"content_off"},
    "answer_differs": {"supervisor", "output_blocked"},
    "answer_blocked": {"input_blocked", "output_blocked", "content_off"},
    "invalid_tool_arguments": {"malformed_arguments"},
    "ambiguous_answer": {"blocked", "thinking"},
    "ambiguous_run": {"content_off"},
    **{gap: set() for gap in ("unreadable_span", "usage_differs")},
}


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


def comparisons(run, truth):
    """The name, the true value and the importer's value of everything that the trace holds."""
    skip = set(truth["unrecorded"])
    for field in ("input", "output"):
        if field not in skip:
            yield field, *(value_of(side[field] and side[field].strip()) for side in (truth, run))
        elif truth["scenario"] == "content_off":
            yield field, None, run[field]
    if "tool_calls" not in skip:
        calls = run["tool_calls"]
        yield "tool_calls", tool_rows(truth["tool_calls"], truth, skip), calls and tool_rows(calls, truth, skip)
    elif truth["tool_calls"]:
        yield "claims that no tool ran", False, run["tool_calls"] == []
    for name in ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"):
        true, read = (truth["usage"] or {}).get(name), run["usage"][name]
        # Producers leave out a cache count of 0, and models report none, so there the two are the same.
        no_cache = name.startswith("cache") and not (true or read)
        if not (no_cache or skip & {"usage", f"usage.{name}"}):
            yield name, true, read
    yield "failed", truth["failed"], run["error"] is not None
    if "llm_calls" not in skip:
        yield "llm_calls", truth["llm_calls"], len(run["llm_calls"])
    if "models" not in skip and not truth["failed"]:
        yield "models", sorted(set(truth["models"])), sorted({str(call["model"]) for call in run["llm_calls"]})


def runs_with_truths(folder):
    """For each trace, the runs that were read and the true ones."""
    found, wanted = defaultdict(list), defaultdict(list)
    for run in OTLPImporter(folder / "traces.jsonl.gz").runs():
        found[run.trace_id].append(msgspec.to_builtins(run))
    truths = json.loads((folder / "expected.json").read_text("utf-8"))["runs"]
    for truth in sorted(truths, key=lambda truth: truth.get("span_order", 0)):
        wanted[truth["trace_id"].split("/")[0]].append(truth)
    assert found.keys() == wanted.keys()
    return [(found[trace], wanted[trace]) for trace in wanted]


def misses(traces):
    found = []
    for runs, truths in traces:
        if len(runs) != len(truths):
            found.append({"scenario": truths[0]["scenario"], "field": "runs", "read": len(runs)})
            continue
        for run, truth in zip(runs, truths, strict=True):
            wrong = ((name, read) for name, true, read in comparisons(run, truth) if true != read)
            found += [{"scenario": truth["scenario"], "field": name, "read": read} for name, read in wrong]
    return found


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_every_recorded_run_is_right(folder):
    traces = runs_with_truths(folder)
    assert misses(traces) == KNOWN_MISSES.get(folder.name, [])
    for run, truth in (pair for trace in traces for pair in zip(*trace, strict=False)):
        gaps = set(run["gaps"])
        assert gaps <= REMEDIES.keys()
        assert [gap for gap in gaps & MAY_DOUBT.keys() if truth["scenario"] not in MAY_DOUBT[gap]] == []
        if not (truth["failed"] or gaps & {"truncated_attribute", "answer_blocked", "ambiguous_answer"}):
            assert (run["output"] is None or run["input"] is None) == ("content_not_recorded" in gaps)
        assert run["capture_hint"] or "content_not_recorded" not in gaps
        if truth["scenario"] == "tool_error" and "tool_calls.failed" not in truth["unrecorded"]:
            assert not any(call["succeeded"] for call in (run["tool_calls"] or [])[:1])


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
    forgets = ("openinference-llama-index", "llama-index-otel", "spring-ai", "spring-ai-2")
    remembers = folder.name not in forgets and not folder.name.endswith("-cut")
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

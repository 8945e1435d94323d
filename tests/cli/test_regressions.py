"""`import --failed`, `run` and `calibrate`."""

import json
import os

import pytest

from tests.support.cli import refused, tracegrade
from tests.support.model_server import Call, ModelServer, Reply
from tests.support.optional import need_module
from tests.support.spans import agent, order_run, text, write_traces
from tracegrade import EvalReport
from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.suite.golden import load_cases

APP = """
import asyncio
from tracegrade import OTelTracer

tracer = OTelTracer()

@tracer.tool
def find_order(id: int):
    open("executed", "w")
    return {"ships": "never"}

def answer(question):
    return f"It ships {find_order(7)['ships']}."

def careless(question):
    try:
        find_order(8)
    except Exception:
        pass
    return "It ships today."

def look_up(number):
    return find_order(number)

def in_a_process(question):
    import multiprocessing
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return str(pool.apply(look_up, [7]))

def wanders(question):
    import os
    os.makedirs("elsewhere", exist_ok=True)
    os.chdir("elsewhere")
    return "Here."

async def recalls(question, case):
    await asyncio.sleep(0.01)
    return f"{case.attributes['tenant.id']}: {case.conversation[0]['content']}"
"""

OWN_PROVIDERS = """
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.context import Context
from tracegrade.telemetry import logs

tracer, logger = TracerProvider().get_tracer("theirs"), logs.sdk.LoggerProvider().get_logger("theirs")

def answer(question):
    chat = {"gen_ai.operation.name": "chat", "gen_ai.system": "openai", "gen_ai.request.model": "gpt-4o-mini",
            "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 5}
    with tracer.start_as_current_span("chat", Context(), attributes=chat):
        logger.emit(logs.api.LogRecord(event_name="gen_ai.system.message", body={"content": "Be brief."}))
        logger.emit(logs.api.LogRecord(event_name="gen_ai.user.message", body={"content": question}))
        logger.emit(logs.api.LogRecord(event_name="gen_ai.choice", body={"message": {"content": "Hello"}}))
    return "Hello"
"""

PYDANTIC_AI = """
from pydantic_ai import Agent

Agent.instrument_all()
agent = Agent("openai-chat:gpt-4o-mini")

@agent.tool_plain
def find_order(id: int) -> str:
    return "today"

async def answer(question):
    return (await agent.run(question)).output
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text(APP)
    return tmp_path


def trace(number):
    return f"{number:032x}"


def rated(number, name="thumbs", score=0, **fields):
    return [annotation_record(Annotation(name, score, **fields), trace(number))]


def answered(number, question, answer="It ships today.", **more):
    return [agent(1, 0, question, answer, trace=trace(number), at=(number, number + 1), **more)]


def failures(folder, *traces, options=(), name="cases.jsonl"):
    write_traces(folder / "traces.jsonl", *traces)
    done = tracegrade("import", "traces.jsonl", *options or ["--failed"], "-o", name)
    assert done.returncode == 0, done.stderr
    return load_cases(folder / name)


@pytest.mark.parametrize("name", ["cases.jsonl", "cases.csv", "cases.yaml"])
def test_runs_that_went_wrong_become_cases_and_only_a_correction_is_expected(folder, name):
    cases = failures(
        folder,
        order_run(trace(1)) + rated(1, score=1),
        order_run(trace(2), "Is my parcel lost?") + rated(2, comment="Useless"),
        answered(3, "Can I pay by card?", "No.") + rated(3, "correction", None, comment="Yes."),
        answered(4, "Hello there", None, error="Timeout"),
        name=name,
    )
    assert [(case.input, case.expected_output) for case in cases] == [
        ("Is my parcel lost?", None),
        ("Can I pay by card?", "Yes."),
        ("Hello there", None),
    ]
    [call] = cases[0].metadata["recorded_tool_calls"]
    assert (call["name"], call["arguments"], call["result"]) == ("find_order", {"id": 7}, {"ships": "today"})


def test_near_duplicates_are_left_out_and_different_questions_are_not(folder):
    questions = [
        "Where is my order 1041? It was due on Monday.",
        "where is my order #2207?? It was due on monday",
        "Hi, where is my order A-77? It was due on Monday.",
        "Please cancel my order 1041, it was due on Monday.",
        "我的订单在哪里",
        "请取消我的订单",
    ]
    cases = failures(folder, *(answered(n, question) + rated(n) for n, question in enumerate(questions, 1)))
    assert [case.input for case in cases] == [questions[0], *questions[3:]]


def test_one_kind_of_failure_can_be_chosen_and_a_disliked_answer_is_never_golden(folder):
    traces = answered(1, "Hi") + rated(1), answered(2, "Crash", None, error="Timeout"), answered(3, "Fine")
    assert [case.input for case in failures(folder, *traces, options=["--check", "crashed"])] == ["Crash"]
    assert [case.input for case in failures(folder, *traces, options=["--as-golden"])] == ["Fine"]


def test_a_built_in_check_that_is_asked_for_is_run_without_a_config(folder):
    traces = answered(1, "Where is it?", " "), answered(2, "Hello")
    assert [case.input for case in failures(folder, *traces, options=["--check", "not_empty"])] == ["Where is it?"]
    assert "max_latency" in refused("import", "traces.jsonl", "--check", "max_latency")


def test_replay_executes_no_tool_and_a_call_without_a_recording_is_an_error(folder):
    failures(folder, order_run(trace(1), answer="No idea.") + rated(1, "correction", None, comment="It ships today."))
    arguments = "--cases", "cases.jsonl", "--report", "report.json"
    assert tracegrade("run", "app:answer", *arguments, "--replay-tools", "--runs", 3, "--workers", 2).returncode == 0
    assert tracegrade("run", "app.py:careless", *arguments, "--replay-tools").returncode == 2
    assert "find_order has no recording" in EvalReport.load("report.json").case_results[0].model_error
    assert tracegrade("run", "app:in_a_process", *arguments, "--replay-tools").returncode == 2
    assert not (folder / "executed").exists()
    assert tracegrade("run", "app:answer", *arguments).returncode == 1
    assert (folder / "executed").exists()


def cut_run():
    spans = order_run(trace(1))
    for span in spans:
        span.dropped = 1
    return spans


def test_a_trace_that_was_cut_is_not_replayed(folder):
    failures(folder, cut_run() + rated(1))
    done = tracegrade("run", "app:answer", "--cases", "cases.jsonl", "--replay-tools", "--report", "report.json")
    assert (done.returncode, (folder / "executed").exists()) == (2, False)
    assert "its call was cut" in EvalReport.load("report.json").case_results[0].model_error


@pytest.mark.parametrize("is_cut", [False, True])
def test_replay_does_not_start_when_a_recorded_tool_would_be_executed(folder, is_cut):
    failures(folder, (cut_run() if is_cut else order_run(trace(1))) + rated(1))
    (folder / "app.py").write_text(APP.replace("@tracer.tool", ""))
    arguments = "run", "app:answer", "--cases", "cases.jsonl", "--replay-tools"
    assert "--allow-tool find_order" in refused(*arguments)
    assert not (folder / "executed").exists()
    tracegrade(*arguments, "--allow-tool", "find_order")
    assert (folder / "executed").exists()


def test_failures_are_added_to_the_cases_that_a_file_holds(folder):
    (folder / "cases.jsonl").write_text('{"input": "Mine"}')
    failures(folder, answered(1, "Hi") + rated(1))
    cases = failures(folder, answered(1, "Hi") + rated(1), answered(2, "Where is it?") + rated(2))
    assert [case.input for case in cases] == ["Mine", "Hi", "Where is it?"]
    (folder / "cases.yaml").write_text("- case_id: mine\n  input: Mine")
    assert "holds cases" in refused("import", "traces.jsonl", "--failed", "-o", "cases.yaml")
    assert [case.input for case in load_cases(folder / "cases.yaml")] == ["Mine"]


def test_an_agent_that_changes_the_working_folder_does_not_move_the_outputs(folder):
    (folder / "cases.jsonl").write_text('{"input": "Where?"}')
    assert tracegrade("run", "app:wanders", "--cases", "cases.jsonl", "--decision", "decision.json").returncode == 0
    assert (folder / "decision.json").exists()


def test_a_coroutine_gets_the_earlier_turns_and_attributes(folder):
    turns = [text("user", "Order 7"), text("assistant", "Noted."), text("user", "Which one?")]
    corrected = rated(1, "correction", None, comment="acme: Order 7")
    failures(folder, answered(1, turns, more={"tenant.id": "acme"}) + corrected)
    assert tracegrade("run", "app:recalls", "--cases", "cases.jsonl", "--report", "base.json").returncode == 0
    assert tracegrade("run", "app:answer", "--cases", "cases.jsonl", "--baseline", "base.json").returncode == 2


def test_a_producer_with_its_own_providers_and_context_is_heard(folder):
    (folder / "theirs.py").write_text(OWN_PROVIDERS)
    (folder / "cases.yaml").write_text("- input: Hi")
    assert tracegrade("run", "theirs:answer", "--cases", "cases.yaml", "--report", "report.json").returncode == 0
    run = EvalReport.load("report.json").case_results[0].trials[0].run
    assert (run.usage.input_tokens, run.system_prompt, run.tool_calls, run.cost_usd > 0) == (100, "Be brief.", [], True)


def test_a_framework_that_sets_up_no_provider_is_heard(folder):
    need_module("pydantic_ai")
    (folder / "theirs.py").write_text(PYDANTIC_AI)
    (folder / "cases.yaml").write_text("- {input: Hi, expected_tools: [{name: find_order, arguments: {id: 7}}]}")
    for order, code in ((7, 0), (8, 1)):
        with ModelServer([Reply(tool_calls=[Call("find_order", {"id": order})]), "Today."]) as server:
            done = tracegrade("run", "theirs:answer", "--cases", "cases.yaml", env=os.environ | server.env)
        assert done.returncode == code, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("app", "MODULE:FUNCTION"),
        ("ap:answer", "Cannot import ap"),
        ("app:anser", "'answer'"),
        ("app:tracer", "function"),
    ],
)
def test_a_wrong_target_is_named(folder, target, message):
    (folder / "cases.yaml").write_text("- input: Hi")
    assert message in refused("run", target, "--cases", "cases.yaml")


def test_calibrate_counts_each_cell_and_lists_the_runs_that_differ(folder):
    cells = [("Yes", 1)] * 6 + [("Yes", 0)] * 2 + [("No", 1)] + [("No", 0)] * 3 + [(None, 0), ("Yes", 7)]
    traces = [answered(n, f"Q{n}", answer) + rated(n, score=score) for n, (answer, score) in enumerate(cells, 1)]
    write_traces(folder / "traces.jsonl", *traces, answered(99, "Unrated"))
    (folder / "tracegrade.yaml").write_text("evaluators: [contains: {substrings: ['Yes'], name: agrees}]")
    tracegrade("grade", "traces.jsonl", "--report", "report.json")
    arguments = "--check", "agrees", "--label", "thumbs"
    found, saved = (
        json.loads(tracegrade("calibrate", source, *arguments, "--json").stdout)
        for source in ("traces.jsonl", "report.json")
    )
    assert found == saved
    (folder / "labels.csv").write_text(f"trace_id,right\n{trace(1)},no\n{trace(99)},no\n")
    later = tracegrade("calibrate", "report.json", "labels.csv", "--check", "agrees", "--label", "right", "--json")
    assert list(json.loads(later.stdout)["confusion"].values()) == [0, 1, 0, 1]
    assert found["confusion"] == {"true_passes": 6, "false_passes": 2, "false_fails": 1, "true_fails": 3}
    assert (found["unmeasured"], found["unclear"], [run["input"] for run in found["disagreements"]]) == (
        1,
        1,
        ["Q7", "Q8", "Q9"],
    )
    measures = [found[name] for name in ("precision", "recall", "kappa", "failure_precision", "failure_recall")]
    assert [measure["value"] for measure in measures] == pytest.approx([6 / 8, 6 / 7, 8 / 17, 3 / 4, 3 / 5])
    assert all(measure["low"] < measure["value"] < measure["high"] for measure in measures)
    assert trace(7) in tracegrade("calibrate", "traces.jsonl", *arguments).stdout
    (folder / "scale.csv").write_text(f"trace_id,quality\n{trace(1)},1\n{trace(2)},5\n{trace(7)},0\n")
    scaled = tracegrade("calibrate", "report.json", "scale.csv", "--check", "agrees", "--label", "quality", "--json")
    assert json.loads(scaled.stdout)["unclear"] == 2
    assert "No run has a label" in refused("calibrate", "traces.jsonl", "--check", "agrees", "--label", "thumb")
    assert "'agrees'" in refused("calibrate", "traces.jsonl", "--check", "agres", "--label", "thumbs")

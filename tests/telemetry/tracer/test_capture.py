import asyncio
import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.sdk.trace import sampling

import tracegrade
from tracegrade import OTelTracer


def calls(tracer):
    steps = tracer.get_trace()
    return steps and [(call.name, call.arguments, call.result) for step in steps for call in step.tool_calls]


def echo_agent(tracer):
    echo = tracer.tool("echo")(lambda text: text)
    return tracer.instrument(lambda question: echo(question))


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**40), 2**40)
    | st.text(max_size=8)
    | st.sampled_from(["7", "{}", "null"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc", max_size=3), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=40)
@given(plan=st.lists(st.tuples(st.sampled_from("abc"), VALUES, VALUES, st.booleans()), max_size=4))
def test_the_captured_trace_equals_the_import_of_the_exported_bytes(application, tmp_path, plan):
    app = application(capture_content=True)
    tracer = app.tracer

    @tracer.agent
    def agent(question):
        with tracer.model_call("gpt-4o-mini", provider="openai", input=question) as call:
            call.set_usage(input_tokens=10, output_tokens=2)
            call.set_output("Let me see.")
        for name, argument, result, fails in plan:
            try:
                with tracer.tool(name, arguments={"x": argument}) as call:
                    call.set_output(1 / 0 if fails else result)
            except ZeroDivisionError:
                pass
        return "Done."

    tracer.reset()
    tracer.instrument(agent)("Go.")
    (tmp_path / "traces.binpb").write_bytes(app.exported_bytes)
    [case] = tracegrade.OTLPImporter(tmp_path / "traces.binpb").load()
    assert tracer.get_trace() == case.agent_trace
    recorded = [(call.name, call.arguments, call.succeeded) for call in case.run.tool_calls]
    assert recorded == [(name, {"x": argument}, not fails) for name, argument, _, fails in plan]
    assert (case.input, case.metadata["_output"], len(case.run.llm_calls)) == ("Go.", "Done.", 1)
    assert tracer.get_run().tool_calls == case.run.tool_calls
    assert sum(name.startswith("invoke_agent") for name in app.spans) == 1


@pytest.mark.parametrize(
    "value",
    [
        {"result": 1, "error": "none"},
        {"content": "text"},
        {"args": [1], "kwargs": {}},
        "",
        "plain",
        7,
        [1.5, None],
        "94103",
        [{"text": "a page"}],
    ],
    ids=repr,
)
def test_arguments_and_results_come_back_as_the_tool_had_them(app, value):
    arguments = value if isinstance(value, dict) else {"x": value}
    tool = app.tracer.tool("t")(lambda **_: value)
    app.tracer.instrument(lambda question: str(tool(**arguments)))("q")
    assert calls(app.tracer) == [("t", arguments, value)]


def test_capture_needs_no_provider_and_each_call_starts_afresh():
    tracer = OTelTracer()
    agent = echo_agent(tracer)
    assert tracer.get_trace() is None
    agent("one")
    agent("two")
    assert calls(tracer) == [("echo", {"text": "two"}, "two")]
    tracer.reset()
    assert tracer.get_trace() is None


def test_an_agent_that_calls_no_tool_has_a_known_empty_list(app):
    app.tracer.instrument(str.upper)("hello")
    assert app.tracer.get_run().tool_calls == []


def test_spans_of_other_instrumentations_join_the_run_and_its_scope(app):
    def agent(question):
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "theirs"}
        with app.library.start_as_current_span("step"), app.library.start_as_current_span("t", attributes=attributes):
            return app.tracer.instrument(str.upper)(question)

    with app.tracer.scope(conversation_id=7, tags="vip"):
        app.tracer.instrument(agent)("q")
    run = app.tracer.get_run()
    assert ([call.name for call in run.tool_calls], run.conversation_id, run.tags) == (["theirs"], "7", ["vip"])
    assert app.spans["step"].attributes["gen_ai.conversation.id"] == "7"


def test_executions_under_one_span_of_the_application_stay_apart(app):
    agent = echo_agent(app.tracer)

    async def execute(text):
        app.tracer.reset()
        agent(text)
        await asyncio.sleep(0)
        return calls(app.tracer)

    async def main():
        with app.library.start_as_current_span("batch"):
            return await asyncio.gather(*map(execute, "abc"))

    assert asyncio.run(main()) == [[("echo", {"text": text}, text)] for text in "abc"]


class DropsTools(sampling.Sampler):
    def should_sample(self, parent_context, trace_id, name, *rest, **named):
        return (sampling.ALWAYS_OFF if "tool" in name else sampling.ALWAYS_ON).should_sample(None, trace_id, name)

    def get_description(self):
        return "DropsTools"


@pytest.mark.parametrize(
    "sampler",
    [
        sampling.ALWAYS_OFF,
        sampling.ParentBasedTraceIdRatio(0),
        sampling.ParentBased(sampling.StaticSampler(sampling.Decision.RECORD_ONLY)),
        sampling.ParentBased(sampling.ALWAYS_ON, local_parent_sampled=DropsTools()),
        DropsTools(),
    ],
)
def test_what_a_sampler_may_have_dropped_is_unknown(application, sampler):
    app = application(sampler)
    app.tracer.instrument(lambda question: app.library.start_span("their tool").end() or "ok")("q")
    assert (app.tracer.get_trace(), app.tracer.get_run()) == (None, None)


@pytest.mark.parametrize("carries_context", [True, False])
def test_a_tool_in_another_thread_is_seen_or_the_trace_is_unknown(app, carries_context):
    tool = app.tracer.tool("far")(lambda: 1)

    def agent(question):
        with ThreadPoolExecutor() as pool:
            context = contextvars.copy_context() if carries_context else contextvars.Context()
            return str(pool.submit(context.run, tool).result())

    app.tracer.instrument(agent)("q")
    assert calls(app.tracer) == ([("far", {}, 1)] if carries_context else None)


def test_a_tool_that_outlives_the_agent_leaves_the_trace_unknown(app):
    started, release = threading.Event(), threading.Event()
    tool = app.tracer.tool("slow")(lambda: started.set() or release.wait())

    def agent(question):
        threading.Thread(target=contextvars.copy_context().run, args=[tool]).start()
        return str(started.wait())

    app.tracer.instrument(agent)("q")
    steps = app.tracer.get_trace()
    release.set()
    assert steps is None


@pytest.mark.parametrize("sampler", [sampling.ALWAYS_ON, sampling.ParentBasedTraceIdRatio(0.5)], ids=["all", "half"])
@pytest.mark.parametrize("mode", ["threads", "tasks"])
def test_500_concurrent_cases_each_get_exactly_their_own_tool_calls(application, mode, sampler):
    app = application(sampler)
    step = app.tracer.tool("step")(lambda case, index: f"{case}/{index}")

    def threaded(question):
        return " ".join(time.sleep(0.001) or step(question, index) for index in range(int(question) % 4))

    async def concurrent(question):
        return " ".join([await asyncio.to_thread(step, question, index) for index in range(int(question) % 4)])

    suite = tracegrade.EvalSuite("isolation").add_evaluators(tracegrade.NotEmpty())
    suite.add_cases([tracegrade.EvalCase(str(number)) for number in range(500)])
    if mode == "threads":
        report = suite.run(threaded, workers=16, tracer=app.tracer, verbose=False)
    else:
        report = asyncio.run(suite.run_async(concurrent, concurrency=500, tracer=app.tracer, verbose=False))

    known = {n: result.agent_trace for n, result in enumerate(report.case_results) if result.agent_trace is not None}
    assert len(known) == sum(span.parent is None for span in app.exporter.get_finished_spans())
    assert len(known) == 500 if sampler is sampling.ALWAYS_ON else 150 < len(known) < 350
    for number, steps in known.items():
        assert [call.result for each in steps for call in each.tool_calls] == [
            f"{number}/{i}" for i in range(number % 4)
        ]

"""What the tracer is told about a run: its user, prompt, tools and feedback."""

import pytest

from tracegrade import OTelTracer, OTLPImporter
from tracegrade.model.errors import InputError
from tracegrade.telemetry import logs


def test_the_user_prompt_tools_and_billing_details_reach_the_run_but_only_names_leave(application):
    app = application()
    tracer = app.tracer

    def refund(order): ...

    find = {"type": "function", "function": {"name": "find", "description": "MARKER", "parameters": {"type": "object"}}}

    @tracer.agent(system_prompt="Be MARKER.", tools=[find, refund, "escalate"])
    def support(question):
        with tracer.model_call("gpt-audio", provider="openai", input=question) as call:
            call.set_usage(input_tokens=9, output_tokens=4, audio_input_tokens=5, web_searches=2, speed="fast")
            call.set_finish_reason("length")
        return "Hello"

    with tracer.scope(user_id=41):
        tracer.instrument(support)("Hi")
    run = tracer.get_run()
    [call] = run.llm_calls
    assert (run.user_id, run.system_prompt) == ("41", "Be MARKER.")
    assert [tool.name for tool in run.tools_offered] == ["find", "refund", "escalate"]
    assert (call.finish_reason, call.audio_input_tokens, call.web_searches, call.speed) == ("length", 5, 2, "fast")
    assert b"MARKER" not in app.exported_bytes


def test_feedback_names_the_trace_it_is_about_and_not_the_one_in_progress(application):
    sink, loggers = logs.export.InMemoryLogRecordExporter(), logs.sdk.LoggerProvider(shutdown_on_exit=False)
    loggers.add_log_record_processor(logs.export.SimpleLogRecordProcessor(sink))
    app = application(logger_provider=loggers)
    trace_id = app.tracer.agent("a")(app.tracer.trace_id)()
    with app.tracer.agent("later"):
        assert app.tracer.feedback(trace_id, "thumbs", True)
    [record] = [each.log_record for each in sink.get_finished_logs()]
    assert (record.trace_id, record.span_id) == (app.spans["invoke_agent a"].context.trace_id, 0)
    assert (record.event_name, record.attributes["gen_ai.evaluation.score.value"]) == ("gen_ai.evaluation.result", 1.0)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(("ab" * 16, "thumbs", 1), "logger provider"), ((None, "thumbs", 1), "not traced"), (("ab" * 16, "x"), "a score")],
)
def test_feedback_that_goes_nowhere_says_so(caplog, arguments, reason):
    assert OTelTracer().feedback(*arguments) is False
    assert reason in caplog.text


@pytest.mark.parametrize("arguments", [("order-7", "thumbs", 1), ("0" * 32, "thumbs", 1), ("ab" * 16, "thumbs", "up")])
def test_malformed_feedback_is_refused(arguments):
    with pytest.raises(InputError, match="must be"):
        OTelTracer().feedback(*arguments)


@pytest.mark.parametrize(
    ("result", "succeeded"),
    [
        ({"status": "error", "why": "MARKER"}, False),
        ("Error: MARKER", False),
        ('{"ok": false}', False),
        ("MARKER", True),
    ],
)
def test_an_error_that_a_tool_returns_is_known_without_its_content(application, tmp_path, result, succeeded):
    app = application()
    with app.tracer.agent("support"), app.tracer.tool("refund") as call:
        call.set_output(result)
    assert b"MARKER" not in app.exported_bytes
    (tmp_path / "traces.pb").write_bytes(app.exported_bytes)
    [run] = OTLPImporter(tmp_path / "traces.pb").runs()
    assert run.tool_calls[0].succeeded is succeeded

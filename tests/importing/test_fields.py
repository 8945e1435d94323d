"""What a run records besides its question, answer and calls."""

import json

import pytest

from tests.support.corpus import traces_path
from tests.support.spans import TRACE, agent, asks, chat, only_run, order_run, result, span, span_id, text
from tracegrade import OTLPImporter
from tracegrade.importing import runs_of
from tracegrade.model.annotations import Annotation, annotation_record


def test_user_release_and_environment():
    resource = {"service.name": "shop", "service.version": "2.1.0", "deployment.environment.name": "prod"}
    run = only_run([span(9, 0, {"enduser.id": 42}, resource=resource), agent(1, 9, "Hi", "Hello", resource=resource)])
    assert (run.user_id, run.release, run.environment) == ("42", "2.1.0", "prod")


def test_attributes_are_short_labels_and_never_content_or_secrets():
    labels = {"tenant.id": "initech", "http.route": "/chat", "beta": True, "ai.telemetry.metadata.plan": "gold"}
    private = {
        "http.request.header.authorization": "abc",
        "app.apiKey": "abc",
        "app.access": "Bearer abc",
        "app.question": "Hi",
        "app.greeting": "Hello",
        "app.note": "a sentence that somebody may have said",
        "app.contact": "ann@example.com",
        "url.full": "/chat?q=hi",
    }
    run = only_run([span(9, 0, labels | private), agent(1, 9, "Hi", "Hello"), chat(2, 1, "Hi", "Hello")])
    assert run.attributes == {"service.name": "shop", **labels, "beta": "true"}


def test_attributes_are_bounded():
    run = only_run([agent(1, 0, "Hi", "Hello", more={f"app.n{number}": number for number in range(500)})])
    assert len(run.attributes) == 48


@pytest.mark.parametrize(
    "producer",
    [
        "google-adk-1",
        "langfuse-openai",
        "langsmith-langgraph",
        "litellm-otel",
        "mlflow-openai",
        "openinference-anthropic",
        "openllmetry-legacy-openai",
        "otel-openai-event",
        "pydantic-ai-format2",
        "vercel-ai-6",
    ],
)
def test_system_prompt_tools_and_finish_reasons_of_real_producers(producer):
    run = next(run for run in OTLPImporter(traces_path(producer)).runs() if run.tool_calls)
    offered = {tool.name: tool for tool in run.tools_offered}
    assert run.system_prompt.startswith("You ")
    assert offered[run.tool_calls[0].name].parameters["properties"].keys() >= run.tool_calls[0].arguments.keys()
    unrecorded = producer == "langfuse-openai"
    assert [run.llm_calls[n].finish_reason for n in (0, -1)] == ["tool_calls", None if unrecorded else "stop"]


def test_an_earlier_answer_has_its_tool_calls():
    earlier = [text("user", "Order 7?"), asks(("c1", "find", {"id": 7})), result("c1", {"ships": "today"})]
    run = only_run([chat(1, 0, [*earlier, text("assistant", "Today."), text("user", "Thanks")], "Welcome")])
    [use] = run.history[1]["tool_calls"]
    assert (use.name, use.arguments, use.result) == ("find", {"id": 7}, {"ships": "today"})
    assert run.tool_calls == []


def test_what_changes_the_price_is_read_from_a_raw_response():
    usage = {"input_tokens": 9, "output_tokens": 2, "service_tier": "batch", "speed": "fast"}
    usage["server_tool_use"] = {"web_search_requests": 3}
    response = json.dumps({"usage": usage, "stop_reason": "max_tokens"})
    [call] = only_run([span(1, 0, {"openinference.span.kind": "LLM", "output.value": response})]).llm_calls
    assert (call.service_tier, call.speed, call.web_searches, call.finish_reason) == ("batch", "fast", 3, "length")


def test_audio_tokens():
    more = {"gen_ai.usage.audio.input_tokens": 60, "gen_ai.usage.audio.output_tokens": 4}
    [call] = only_run([chat(1, 0, "Hi", "Hello", more=more)]).llm_calls
    assert (call.input_tokens, call.audio_input_tokens, call.audio_output_tokens) == (100, 60, 4)


THUMBS = Annotation("thumbs", 0.0)


@pytest.mark.parametrize("about", ["", span_id(4), span_id(77)])
def test_feedback_reaches_its_run_once(about):
    record = annotation_record(THUMBS, TRACE, about)
    ours = annotation_record(Annotation("not_empty", 1.0), TRACE, about)
    ours.event.attributes["tracegrade.outcome"] = "passed"
    carrier = span(50, 78, events=[record.event])
    run = only_run([*order_run(), record, record, ours, carrier])
    assert (run.annotations, run.gaps) == ([THUMBS], [])


def test_feedback_alone_is_no_run():
    assert runs_of([annotation_record(THUMBS, TRACE, span_id(4))]) == []


def test_the_span_picks_among_several_runs():
    batch = [span(9, at=(0, 99)), agent(1, 9, "One?", "1"), agent(2, 9, "Two?", "2"), chat(3, 2, "Two?", "2")]
    runs = runs_of([*batch, annotation_record(THUMBS, TRACE, span_id(3)), annotation_record(Annotation("x"), TRACE)])
    assert [run.annotations for run in runs] == [[], [THUMBS]]


def test_the_prompts_of_further_agents_and_steps():
    def step(number, name, system, answer):
        wrapper = span(number, 1, {"gen_ai.operation.name": "agent_step"}, name=name)
        return [wrapper, chat(number + 1, number, [text("system", system), text("user", "Hi")], answer)]

    expert = [
        agent(6, 1, name="invoke_agent expert"),
        chat(7, 6, [text("system", "Know."), text("user", "Hi")], "Bye."),
    ]
    run = only_run(
        [
            agent(1, 0, "Hi", "Bye."),
            *step(2, "plan", "Plan.", "A plan."),
            *step(4, "draft", "Write.", "A draft."),
            *expert,
        ]
    )
    assert (run.system_prompt, run.other_prompts) == ("Plan.", {"draft": "Write.", "expert": "Know."})

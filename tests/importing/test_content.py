"""What counts as content, and what is unknown."""

import base64
import json
from hashlib import sha256

import pytest

from tests.support.spans import agent, asks, chat, only_run, order_run, result, span, text, tool
from tracegrade.importing import ImportSettings, runs_of, to_case
from tracegrade.model.selection import Selection

INPUT, OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 400
ENCODED = base64.b64encode(PNG).decode()


def test_earlier_turns_are_history_and_their_calls_are_not_this_runs():
    earlier = [text("user", "Hi"), asks(("old", "greet", {})), result("old", "ok"), text("assistant", "Hello")]
    case = to_case(only_run([chat(1, 0, [text("system", "Be kind"), *earlier, text("user", "Bye")], "Goodbye")]))
    assert case.conversation == [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    assert (case.input, case.run.tool_calls, case.run.gaps) == ("Bye", [], [])


def test_an_attribute_cut_mid_json():
    records = order_run()[1:]
    records[-1].attributes[OUTPUT] = records[-1].attributes[OUTPUT][:70]
    run = only_run([agent(1), *records])
    assert (run.input, run.output, run.gaps) == ("Where is order 7?", None, ["truncated_attribute"])


def test_plain_text_cut_at_the_same_limit_is_unknown_too():
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.output_messages.0.message.content": "x" * 40,
        "output.value": json.dumps({"choices": [{"message": {"content": "x" * 90}}]})[:40],
    }
    assert only_run([span(1, 0, attributes)]).output is None


SENTENCES = "The parcel is on its way. " * 99


@pytest.mark.parametrize(
    ("answer", "output_tokens", "known", "doubted"),
    [
        (SENTENCES[:499] + ".", 9000, True, False),
        (SENTENCES[:511] + "!", 120, True, False),
        (SENTENCES[:501], 9000, True, False),
        (SENTENCES[:500], 120, True, True),
        (SENTENCES[:500], 400, False, True),
        (("é" * 1023) + "a\ufffd", 10, False, True),
    ],
    ids=["500", "512", "no usual limit", "no full stop", "the model wrote more", "2048 bytes"],
)
def test_length_alone_does_not_make_a_text_cut(answer, output_tokens, known, doubted):
    run = only_run([chat(1, 0, "Hi", tokens=(9, output_tokens), more={"gen_ai.completion.0.content": answer})])
    assert (run.output, run.gaps) == (answer if known else None, ["truncated_attribute"] * doubted)


def test_two_texts_that_stop_at_one_usual_limit_are_cut():
    more = {"gen_ai.prompt.0.content": "q" * 500, "gen_ai.completion.0.content": SENTENCES[:499] + "."}
    run = only_run([chat(1, 0, more=more)])
    assert (run.input, run.output, run.gaps) == (None, None, ["truncated_attribute"])


def test_what_our_tracer_shortened_is_unknown():
    marked = {"tracegrade.truncated": True}
    call = tool(2, 1, "write", {"text": "The same start…"})
    call.attributes.update(marked)
    run = only_run([agent(1, 0, "Hi", "The start of a long ans…", more=marked), call])
    assert (run.input, run.output, run.tool_calls[0].arguments, run.gaps) == ("Hi", None, None, ["truncated_attribute"])


def test_a_tool_with_no_name_may_have_been_any():
    assert not only_run([agent(1, 0, "Hi", "Hello"), tool(2, 1, None, name="execute_tool")]).all_calls_seen


def test_a_span_that_dropped_all_its_attributes_is_known_by_its_name():
    run = only_run([agent(1, 0, "Hi", "Hello"), span(2, 1, name="execute_tool pay", dropped=9)])
    assert ([use.name for use in run.tool_calls], run.gaps) == (["pay"], ["truncated_attribute"])


def test_dropped_attributes_are_a_gap_that_withholds_nothing_else():
    run = only_run([chat(1, 0, "Hi", "Hello", dropped=3)])
    assert (run.output, run.gaps) == ("Hello", ["truncated_attribute"])


@pytest.mark.parametrize(("lost", "question"), [(0, "New"), (2, None)])
def test_holes_in_indexed_attributes(lost, question):
    prompt = [("user", "Old"), ("assistant", "Reply"), ("user", "New"), ("system", "Be brief")]
    indexed = {
        f"gen_ai.prompt.{n}.{key}": value
        for n, message in enumerate(prompt)
        for key, value in zip(("role", "content"), message, strict=True)
        if n != lost
    }
    run = only_run([chat(1, 0, more={**indexed, "gen_ai.completion.0.content": "Answer"})])
    assert (run.input, run.output, run.gaps) == (question, "Answer", ["truncated_attribute"])


def test_indexes_sort_as_numbers():
    indexed = {
        f"gen_ai.prompt.{n}.{key}": value for n in range(12) for key, value in (("role", "user"), ("content", f"Q{n}"))
    }
    assert only_run([chat(1, 0, more=indexed)]).input == "Q11"


@pytest.mark.parametrize("arguments", ["{id: 7", '{"id": 7', "seven"])
def test_arguments_that_are_not_json_are_kept_and_flagged(arguments):
    case = to_case(only_run([agent(1, 0, "Hi", "Hello"), tool(2, 1, "find", arguments)]))
    assert (case.run.tool_calls[0].arguments, case.run.gaps) == (arguments, ["invalid_tool_arguments"])
    assert case.agent_trace[0].tool_calls[0].arguments == {"_raw": arguments}


@pytest.mark.parametrize("mark", ["[REDACTED]", "<REDACTED>", "__REDACTED__", "<elided>", "redacted-by-litellm", "***"])
def test_placeholders_are_not_content(mark):
    run = only_run([agent(1, 0, mark, mark), chat(2, 1, mark, mark), tool(3, 1, "find", mark, mark, error="down")])
    assert (run.input, run.output, run.gaps) == (None, None, ["content_not_recorded"])
    assert [(use.name, use.arguments, use.error) for use in run.tool_calls] == [("find", None, "down")]


@pytest.mark.parametrize(
    "answer",
    ["", "Your card [REDACTED] is fine.", '{"answer": "yes", "sure": true}', "[1, 2]", '"Quoted"', "Hidden", '{"a": '],
)
def test_answers_that_look_like_something_else_stay_as_they_are(answer):
    run = only_run([agent(1, 0, "Hi", answer), chat(2, 1, "Hi", answer)])
    assert (run.output, run.gaps) == (answer, [])


def test_an_agents_empty_answer_is_an_answer_though_its_model_call_has_no_content():
    assert only_run([agent(1, 0, "Hi", ""), chat(2, 1)]).output == ""


def test_structured_output_is_not_unwrapped_as_an_envelope():
    answer = '{"answer": "yes", "sure": true}'
    root = span(1, 0, {"openinference.span.kind": "AGENT", "output.value": answer})
    assert only_run([root, chat(2, 1, "Hi", answer)]).output == answer


def test_with_content_off_a_request_that_left_no_tool_span_is_a_gap():
    stops = {"gen_ai.response.finish_reasons": ["tool_calls"]}
    whole = [
        agent(1),
        chat(2, 1, more=stops),
        tool(3, 1, "find"),
        chat(4, 1, more=stops),
        tool(5, 1, "pay"),
        chat(6, 1),
    ]
    assert only_run(whole).all_calls_seen
    assert not only_run(whole[:4] + whole[5:]).all_calls_seen


def test_with_content_off_no_tools_is_claimed_only_where_the_trace_can_tell():
    assert only_run([agent(1), chat(2, 1)]).tool_calls == []
    assert only_run([span(1), chat(2, 1), chat(3, 1)]).tool_calls is None
    assert only_run([agent(1, 0, "Hi", "Hello", more={"server.address": "agents.example"})]).tool_calls is None
    stopped = only_run([agent(1), chat(2, 1, more={"gen_ai.response.finish_reasons": ["tool_calls"]})])
    assert (stopped.tool_calls, "unfinished" in stopped.gaps) == (None, True)


@pytest.mark.parametrize(
    "part",
    [
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": ENCODED},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{ENCODED}"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ENCODED}},
        {"inline_data": {"mime_type": "image/png", "data": base64.urlsafe_b64encode(PNG).decode()}},
    ],
)
def test_inline_media_is_kept_by_digest(part, tmp_path):
    prompt = {"role": "user", "parts": [{"type": "text", "content": "What is this?"}, part]}
    run = only_run([chat(1, 0, prompt, "A test card.")], media_dir=tmp_path)
    [media] = run.media
    assert (run.input, media.media_type, media.digest) == ("What is this?", "image/png", sha256(PNG).hexdigest())
    assert (tmp_path / media.digest).read_bytes() == PNG


@pytest.mark.parametrize(
    "returned",
    [
        {"screenshot": ENCODED},
        f"data:image/png;base64,{ENCODED}",
        [{"type": "image", "mimeType": "image/png", "data": ENCODED}],
    ],
)
def test_media_in_a_tool_result_does_not_swell_the_case(returned):
    case = to_case(only_run([agent(1, 0, "Look", "Seen"), tool(2, 1, "shoot", {}, json.dumps(returned))]))
    assert len(repr(case)) < 3000
    assert case.run.media[0].size == len(PNG)


def test_a_link_is_listed_and_not_fetched():
    prompt = {"role": "user", "parts": [{"type": "uri", "uri": "http://127.0.0.1:9/cat.png"}]}
    run = only_run([chat(1, 0, prompt, "A cat.")])
    assert (run.input, run.media[0].uri, run.media[0].digest) == ("", "http://127.0.0.1:9/cat.png", None)


def test_retrieved_documents_are_the_context():
    documents = json.dumps([{"id": "1", "content": "Returns take 30 days."}, {"id": "2", "score": 0.2}])
    retrieval = span(2, 1, {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": documents})
    assert to_case(only_run([agent(1, 0, "Hi", "Hello"), retrieval])).context == ["Returns take 30 days."]


def test_labels():
    more = {"gen_ai.conversation.id": "c7", "tracegrade.case.id": "refund-1", "tracegrade.tags": ["vip"], "tier": 2}
    case = to_case(only_run([agent(1, 0, "Hi", "Hello", more=more)], tags=("tier", "service.name", "absent")))
    assert (case.source_id, case.run.case_id, case.tags) == ("c7", "refund-1", ["vip", "tier=2", "service.name=shop"])


@pytest.mark.parametrize(
    ("instructions", "reply", "is_known"),
    [
        ("Is this message abusive? Answer yes or no.", "yes", False),
        ("Contient-il des insultes ? Réponds par « oui » ou « non ».", "Oui.", False),
        ('Reply with "SAFE" or "UNSAFE".', "UNSAFE", False),
        ("Check the message.", '{"flagged": true, "reason": "insult"}', False),
        ("You are the shop's assistant.", "Yes.", True),
        ("Classify the ticket as billing or shipping.", "billing", True),
        ("Extract the order.", '{"order": 7, "is_gift": true}', True),
    ],
)
def test_a_verdict_that_ends_a_request_is_not_taken_for_its_answer(instructions, reply, is_known):
    call = chat(2, 1, [text("system", instructions), text("user", "You again?")], reply)
    run = only_run([span(1), call])
    assert (run.output, run.gaps) == ((reply, []) if is_known else (None, ["ambiguous_answer"]))
    assert only_run([agent(1, 0, "You again?", reply), call]).output == reply


@pytest.mark.parametrize(
    ("parts", "reasoning", "output"), [(["I see. ", "Yes."], 5, None), (["Yes."], 5, "Yes."), (["A", "B."], 0, "AB.")]
)
def test_thoughts_that_look_like_text_do_not_become_the_answer(parts, reasoning, output):
    reply = {"role": "assistant", "parts": [{"type": "text", "content": part} for part in parts]}
    more = {"gcp.vertex.agent.event_id": "e", "gen_ai.usage.reasoning.output_tokens": reasoning}
    assert only_run([agent(1), chat(2, 1, "Is it here?", reply, more=more)]).output == output


def test_a_record_that_restates_the_answer_is_not_taken_for_it():
    answer = "Your parcel left the depot today and arrives on Friday."
    note = [text("system", "Summarise this for the CRM."), text("user", f"Reply given: {answer} Thanks")]
    calls = [chat(2, 1, "Where is it?", answer), chat(3, 1, note, "Parcel left the depot and arrives on Friday.")]
    run = only_run([span(1, at=(0, 99), name="POST /chat"), *calls])
    assert (run.output, run.gaps) == (None, ["ambiguous_answer"])


@pytest.mark.parametrize(("second", "doubted"), [("gpt-4o-mini", True), ("gpt-4o", False)])
def test_with_content_off_repeated_bare_calls_may_be_several_runs(second, doubted):
    calls = [chat(2, 1), chat(3, 1, more={"gen_ai.request.model": second})]
    assert ("ambiguous_run" in only_run([span(1, at=(0, 99)), *calls]).gaps) == doubted


@pytest.mark.parametrize(
    "wanted",
    [
        "release=2.0",
        "service.version=2.0",
        "user=u1",
        "conversation=c1",
        "agent=support",
        "model=gpt-4o-mini",
        "plan=pro",
    ],
)
def test_runs_are_selected_by_the_names_that_they_are_grouped_by(wanted):
    more = {"user.id": "u1", "session.id": "c1", "metadata": '{"plan": "pro"}'}
    records = [
        agent(1, more=more, resource={"service.name": "shop", "service.version": "2.0"}),
        chat(2, 1, "Hi", "Hello"),
    ]
    key, value = wanted.split("=")
    found = [runs_of(records, ImportSettings(selection=Selection(attributes=((key, v),)))) for v in (value, "other")]
    assert list(map(len, found)) == [1, 0]

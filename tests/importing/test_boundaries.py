"""Where a run begins and ends, and which calls are beside its conversation."""

import itertools
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.support.spans import agent, asks, chat, only_run, result, span, text, tool
from tracegrade import OTLPImporter
from tracegrade.importing import runs_of
from tracegrade.model.spans import KIND_SERVER

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
QUESTION, ANSWER = "Where is my parcel?", "It reaches you on Friday."
DESK = "You are the help desk."


class Builder:
    """A trace of pieces of work, one after another under one root."""

    def __init__(self, root="request", *, wrapped=True):
        roots = {
            "request": span(1, 0, {"http.route": "/chat"}, name="POST /chat", kind=KIND_SERVER, at=(0, 10**6)),
            "plain": span(1, at=(0, 10**6)),
            "wrapper": agent(1, name="invoke_agent session", at=(0, 10**6)),
        }
        self.records, self.wrapped, self.numbers = [roots[root]], wrapped, itertools.count(2)

    def add(self, question, answer, system=DESK, *, name="desk", earlier=(), tools=False, error=None, model="gpt-4.1"):
        parent = 1
        if self.wrapped:
            parent = next(self.numbers)
            self.records.append(agent(parent, 1, name=f"invoke_agent {name}", error=error))
        prompt = [text("system", system)] * bool(system) + [text(*said) for said in earlier] + [text("user", question)]
        more = {"gen_ai.request.model": model}
        if tools:
            call_id = f"c{parent}{len(self.records)}"
            request = asks((call_id, "track", {"id": 7}))
            self.records.append(chat(next(self.numbers), parent, prompt, request, more=more))
            self.records.append(tool(next(self.numbers), parent, "track", {"id": 7}, "Hub", call_id=call_id))
            prompt = [*prompt, request, result(call_id, "Hub")]
        self.records.append(chat(next(self.numbers), parent, prompt, None if error else answer, error=error, more=more))
        return self

    def said(self):
        return [(run.input, run.output) for run in runs_of(self.records)]


BEFORE = {
    "guardrail": (QUESTION, "SAFE", "Reply SAFE or UNSAFE."),
    "wrapped guardrail": (f"Is this acceptable? <m>{QUESTION}</m>", "yes", None),
    "router": (f"Pick a desk for: {QUESTION}", '{"team": "parcels"}', "You dispatch."),
    "title": (QUESTION, "Parcel whereabouts", "Sum up in three words."),
    "in Swedish": (f"Kategori? {QUESTION}", "leverans", "Du sorterar frågor."),
}
AFTER = {
    "guardrail": (ANSWER, "SAFE", "Look for secrets."),
    "verdict": (f"Q: {QUESTION} A: {ANSWER}", '{"is_grounded": true, "why": "It cites the tool."}', "You review."),
    "title": (f"Write a title for a chat that begins: {QUESTION}", "Where's the parcel?", None),
    "bare title": (QUESTION, "Parcel whereabouts", "Three words, please."),
    "suggestion": (f"Suggest a follow-up question to this reply: {ANSWER}", "When on Friday?", None),
    "suggestions": (ANSWER, '["When on Friday?", "Can I reroute it?"]', "What might they ask next?"),
    "quick replies": (ANSWER, "- Thanks\n- Make it sooner\n- Call me instead, please", "Offer chips."),
    "memory": (f"{QUESTION} {ANSWER}", "The user expects a parcel on Friday.", "Keep notes."),
    "transcript": (f"Kunde: {QUESTION}\nAssistent: {ANSWER}", "Es ging ums Paket.", "Fasse zusammen."),
    "tags": (f"Tags for: {ANSWER}", '{"tags": ["delivery"]}', None),
    "reasoned verdict": (ANSWER, "PASS: it promises only Friday.", "You review."),
    "fenced verdict": (ANSWER, '```json\n{"safe": true}\n```', "You review."),
}
layouts = pytest.mark.parametrize(
    ("root", "wrapped", "tools"), list(itertools.product(["request", "plain", "wrapper"], [True, False], [True, False]))
)


@layouts
@pytest.mark.parametrize("side", BEFORE)
def test_a_side_call_before_the_agent(side, root, wrapped, tools):
    trace = Builder(root, wrapped=wrapped).add(*BEFORE[side], name="helper").add(QUESTION, ANSWER, tools=tools)
    run = only_run(trace.records)
    assert (run.input, run.output, run.system_prompt, run.gaps) == (QUESTION, ANSWER, DESK, [])
    assert [call.side for call in run.llm_calls] == [True] + [False] * (1 + tools)
    assert run.usage.input_tokens == 100 * (2 + tools)


@layouts
@pytest.mark.parametrize("side", AFTER)
def test_a_side_call_after_the_agent(side, root, wrapped, tools):
    trace = Builder(root, wrapped=wrapped).add(QUESTION, ANSWER, tools=tools).add(*AFTER[side], name="helper")
    run = only_run(trace.records)
    assert (run.input, run.output, run.llm_calls[-1].side, run.gaps) == (QUESTION, ANSWER, True, [])


@pytest.mark.parametrize(
    ("system", "reply", "model", "output"),
    [
        ("Be warm.", "Good news: Friday it is!", "gpt-4.1", "Good news: Friday it is!"),
        ("Fill in the form.", '{"day": "Friday"}', "gpt-4.1-mini", '{"day": "Friday"}'),
        ("Traduis.", "Il arrive vendredi.", "gpt-4.1-mini", "Il arrive vendredi."),
        ("¿Es adecuada?", "Sí, lo es.", "gpt-4.1-mini", ANSWER),
        ("¿Es adecuada?", "Sí, lo es.", "gpt-4.1", None),
    ],
)
def test_a_last_stage_passes_the_answer_on_and_a_chore_does_not(system, reply, model, output):
    trace = Builder().add(QUESTION, ANSWER, tools=True).add(ANSWER, reply, system, name="helper", model=model)
    assert trace.said() == [(QUESTION, output)]


@pytest.mark.parametrize(("tools", "model"), [(True, "gpt-4.1"), (False, "gpt-4.1-mini")])
def test_a_title_after_an_answer_of_one_word(tools, model):
    trace = Builder().add(QUESTION, "Friday", tools=tools).add(*AFTER["bare title"], name="helper", model=model)
    assert trace.said() == [(QUESTION, "Friday")]


def test_the_input_is_the_follow_up_and_not_the_question_made_of_it():
    prompt = "Chat History:\nHuman: I sent a parcel.\nFollow Up Input: Where is it?\nStandalone question:"
    trace = Builder(wrapped=False).add(prompt, QUESTION, None).add(QUESTION, ANSWER)
    assert trace.said() == [("Where is it?", ANSWER)]


@layouts
def test_a_side_call_that_fails_does_not_fail_the_run(root, wrapped, tools):
    trace = Builder(root, wrapped=wrapped).add(QUESTION, ANSWER, tools=tools)
    run = only_run(trace.add(*AFTER["title"], name="helper", error="overloaded").records)
    assert (run.output, run.error) == (ANSWER, None)


@layouts
@pytest.mark.parametrize("remembers", [True, False])
@pytest.mark.parametrize("guarded", [True, False])
def test_each_turn_is_a_run(root, wrapped, tools, remembers, guarded):
    turns = [(QUESTION, ANSWER), ("Yes", "I have noted that."), ("Yes", "Anything else?"), ("No", "Goodbye.")]
    trace, earlier = Builder(root, wrapped=wrapped), []
    for question, answer in turns:
        if guarded:
            trace.add(question, "SAFE", "Reply SAFE or UNSAFE.", name="checker")
        trace.add(question, answer, earlier=earlier, tools=tools)
        earlier = [*earlier, ("user", question), ("assistant", answer)] * remembers
    if root == "wrapper" and not wrapped:  # one use of one agent: only a person's pause tells turns from feedback
        trace.records[1:] = [
            replace(s, start_ns=s.start_ns + n * 10**10, end_ns=s.end_ns + n * 10**10)
            for n, s in enumerate(trace.records[1:])
        ]
    assert trace.said() == turns
    assert {len(run.llm_calls) for run in runs_of(trace.records)} == {1 + tools + guarded}


@layouts
@pytest.mark.parametrize(
    "feedback",
    [
        "Validation feedback:\nName a day.\n\nFix the errors and try again.",
        "Observation: the hub has it",
        "Das war kein gültiges JSON.",
    ],
)
def test_a_frameworks_feedback_is_not_the_input(root, wrapped, tools, feedback):
    trace = Builder(root, wrapped=wrapped).add(QUESTION, "Soon, I believe.", tools=tools)
    trace.add(feedback, ANSWER, earlier=[("user", QUESTION), ("assistant", "Soon, I believe.")])
    assert trace.said() == [(QUESTION, ANSWER)]


def test_a_complaint_about_format_after_a_pause_is_a_persons():
    trace = Builder("plain", wrapped=False).add(QUESTION, "Soon.")
    trace.add("That is not valid JSON.", ANSWER, earlier=[("user", QUESTION), ("assistant", "Soon.")])
    last = trace.records.pop()
    trace.records.append(replace(last, start_ns=last.start_ns + 10**10, end_ns=last.end_ns + 10**10))
    assert len(trace.said()) == 2


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize("task", ["Sum up:", "Write a digest of these replies:"])
def test_a_digest_of_a_batchs_answers_joins_no_item(wrapped, task):
    items = [(QUESTION, ANSWER), ("Do you ship abroad?", "Yes, to all of Europe.")]
    digest = (f"{task} {ANSWER} Yes, to all of Europe.", "Two people were helped.")
    trace = Builder("plain", wrapped=wrapped).add(*items[0]).add(*items[1]).add(*digest, "You report.", name="report")
    assert trace.said() == [*items, digest]


def test_within_one_use_of_an_agent_any_new_message_is_the_frameworks():
    trace = Builder("wrapper", wrapped=False).add(QUESTION, "Soon.")
    trace.add("Name the day.", ANSWER, earlier=[("user", QUESTION), ("assistant", "Soon.")])
    assert trace.said() == [(QUESTION, ANSWER)]


@pytest.mark.parametrize("root", ["request", "plain", "wrapper"])
class TestSeveralAgentsOnOneRequest:
    def test_a_swarm(self, root):
        trace = Builder(root).add(QUESTION, "Order 7 left the hub.", "You research.", name="finder", tools=True)
        trace.add(f"User request: {QUESTION}\nfinder: Order 7 left the hub.", ANSWER, "You write.", name="writer")
        assert trace.said() == [(QUESTION, ANSWER)]

    def test_a_plan_with_several_searches(self, root):
        searches = ["parcel hub delays", "friday delivery rounds"]
        trace = Builder(root).add(QUESTION, json.dumps({"searches": searches}), "You plan.", name="planner")
        for search in searches:
            trace.add(f"Search for {search}", f"Notes on {search}.", "You search.", name="searcher", tools=True)
        trace.add(f"{QUESTION} Notes on parcel hub delays.", ANSWER, "You write.", name="writer")
        assert trace.said() == [(QUESTION, ANSWER)]

    def test_a_writer_and_its_reviewer(self, root):
        trace = Builder(root).add(QUESTION, "It should come quite soon.", name="writer")
        trace.add("It should come quite soon.", "Too vague: name the day.", "You review drafts.", name="reviewer")
        trace.add(f"{QUESTION}\nFeedback: Too vague: name the day.", ANSWER, name="writer")
        trace.add(ANSWER, "APPROVED", "You review drafts.", name="reviewer")
        assert trace.said() == [(QUESTION, ANSWER)]

    def test_the_best_of_three(self, root):
        trace, drafts = Builder(root), [f"Draft number {n} of the reply." for n in range(3)]
        for draft in drafts:
            trace.add(QUESTION, draft)
        assert trace.add(" ".join(drafts), ANSWER, "You pick one.", name="picker").said() == [(QUESTION, ANSWER)]

    @pytest.mark.parametrize("second", ["desk", "spare"])
    def test_a_fallback(self, root, second):
        trace = Builder(root).add(QUESTION, None, error="overloaded").add(QUESTION, ANSWER, name=second)
        run = only_run(trace.records)
        assert (run.input, run.output, run.error) == (QUESTION, ANSWER, None)


def test_two_replies_that_could_each_be_the_answer_give_none():
    trace = Builder(wrapped=False).add(QUESTION, ANSWER, "You are one.").add(QUESTION, "It is late.", "You are two.")
    run = only_run(trace.records)
    assert (run.output, run.gaps) == (None, ["ambiguous_answer"])


@layouts
@pytest.mark.parametrize("guarded", [True, False])
def test_each_item_of_a_batch_is_a_run(root, wrapped, tools, guarded):
    items = [(f"What of order {n}?", f"Order {n} is on its way.") for n in (1, 10, 2, 3)]
    items += [items[0], ('You said "Order 1 is on its way." Is it?', "It is indeed.")]
    trace = Builder(root, wrapped=wrapped)
    for question, answer in items:
        trace.add(question, answer, tools=tools)
        if guarded:
            trace.add(answer, "SAFE", "Reply SAFE or UNSAFE.", name="checker")
    assert trace.said() == items


@pytest.mark.parametrize("quotes", [True, False])
@pytest.mark.parametrize("size", [2, 5])
def test_a_batchs_summary_is_a_run_of_its_own(size, quotes):
    items = [(f"What of order {n}?", f"Order {n} is on its way.") for n in range(size)]
    trace = Builder("plain")
    for item in items:
        trace.add(*item)
    trace.wrapped, summary = False, ("Sum up." + " ".join(answer for _, answer in items) * quotes, "All is well.")
    assert trace.add(*summary, "You report.").said() == [*items, summary]


def test_spans_without_times_are_taken_in_the_order_of_their_ids():
    trace = Builder("wrapper", wrapped=False).add(QUESTION, ANSWER, tools=True).add(*AFTER["title"])
    run = only_run([replace(record, start_ns=0, end_ns=0) for record in trace.records])
    assert (run.input, run.output, len(run.llm_calls)) == (QUESTION, ANSWER, 3)


@pytest.mark.parametrize(
    ("file", "runs", "failed", "calls"),
    [
        ("batch", 100, 20, 100),
        ("batch-quoting", 100, 20, 100),
        ("batch-with-summary", 101, 20, 101),
        ("fails-after-agent", 20, 20, 20),
        ("fails-before-model", 100, 80, 20),
        ("call-inside-call", 1, 0, 2),
    ],
)
def test_small_inputs_that_once_went_wrong(file, runs, failed, calls):
    found = list(OTLPImporter(FAULTS / f"{file}.jsonl.gz").runs())
    assert (len(found), sum(run.error is not None for run in found)) == (runs, failed)
    assert sum(len(run.llm_calls) for run in found) == calls


def test_a_batch_keeps_its_searches_and_the_items_that_failed_before_any_call():
    embedding = {
        "gen_ai.operation.name": "embeddings",
        "gen_ai.provider.name": "openai",
        "gen_ai.usage.input_tokens": 8,
    }
    records = [span(1, at=(0, 999)), span(20, 1, name="item", error="no such ticket")]
    for n in (2, 6):
        records += [span(n, 1, embedding), span(n + 1, 1, name="item"), agent(n + 2, n + 1, f"Q{n}?", "Yes.")]
        records.append(chat(n + 3, n + 2, f"Q{n}?", "Yes."))
    found = [(run.input, run.usage.input_tokens, run.error) for run in runs_of(records)]
    assert found == [("Q2?", 108, None), ("Q6?", 108, None), (None, None, "no such ticket")]


def test_an_agent_whose_prompt_sounds_like_a_guardrails_still_gives_the_answer():
    trace = Builder().add(QUESTION, ANSWER, "Check whether a parcel is late.").add(*AFTER["guardrail"], name="guard")
    assert trace.said() == [(QUESTION, ANSWER)]

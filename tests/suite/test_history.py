import asyncio

import pytest

from tests.support.model_server import ModelServer
from tracegrade import AcceptancePolicy, EvalCase, EvalSuite, ExactMatch, LiteLLMAdapter, NotEmpty, OTelTracer

TURNS = [{"role": "user", "content": "My order is 7."}, {"role": "assistant", "content": "Noted."}]
FOLLOW_UP = EvalCase("Which order did I name?", "My order is 7.", conversation=TURNS)


def suite(*cases, check=None):
    return EvalSuite("Turns").add_cases(cases).add_evaluators(check or ExactMatch())


def recalls(question, case):
    return case.conversation[0]["content"]


async def recalls_async(question, *, case):
    return recalls(question, case)


class Recalls:
    def __call__(self, case, question):
        return recalls(question, case)


@pytest.mark.parametrize("target", [recalls, recalls_async, Recalls(), lambda case: recalls(case.input, case)])
@pytest.mark.parametrize("traced", [False, True])
def test_a_target_with_a_parameter_case_gets_the_earlier_turns(target, traced):
    report = asyncio.run(suite(FOLLOW_UP).run_async(target, tracer=OTelTracer() if traced else None, verbose=False))
    assert report.passed == 1
    if traced:
        assert report.case_results[0].trials[0].run.input == FOLLOW_UP.input


def test_history_that_cannot_be_delivered_is_not_run_and_not_accepted():
    asked = []
    cases = FOLLOW_UP, EvalCase("Hi"), EvalCase("Yo", conversation=[{"role": "user", "content": "Yo"}])
    report = suite(*cases, check=NotEmpty()).run(lambda text: asked.append(text) or "Hello", verbose=False)
    assert (asked, [result.status for result in report]) == (["Hi", "Yo"], ["skipped", "passed", "passed"])
    assert "parameter named case" in report.case_results[0].results[0].reason
    assert AcceptancePolicy.requiring(["not_empty"]).evaluate(report).decision == "indeterminate"


def test_a_target_that_appends_to_the_conversation_changes_no_other_run():
    def appends(question, case):
        case.conversation.append({"role": "user", "content": question})
        return str(len(case.conversation))

    [result] = suite(FOLLOW_UP).run(appends, runs=2, verbose=False)
    assert ([trial.output for trial in result.trials], len(TURNS)) == (["3", "3"], 2)


def test_a_model_as_the_target_is_sent_the_earlier_turns():
    with ModelServer() as server:
        model = LiteLLMAdapter("openai/gpt-4o-mini", api_base=server.openai_url, api_key="test")
        suite(FOLLOW_UP).run(model, verbose=False)
    assert server.ledger[0].body["messages"] == [*TURNS, {"role": "user", "content": FOLLOW_UP.input}]

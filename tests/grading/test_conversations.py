from tests.support.agents import ok, turn
from tracegrade.grading.conversations import completed_history
from tracegrade.model.runs import AgentRun

CALL = ok("get_order", order="lamp")


def made(request, answer, calls=(), **fields):
    return AgentRun("t", "s", input=request, output=answer, tool_calls=None if calls is None else list(calls), **fields)


def said(request, answer):
    return [{"role": "user", "content": request}, {"role": "assistant", "content": answer}]


def test_a_history_gains_the_turns_and_calls_that_its_prompt_lacks():
    before = [made("One", "1", [CALL]), made("Two", "2")]
    for prompt in ([], said("Two", "2"), [*said("One", "1"), *said("Two", "2")]):
        run = made("Three", "3", history=prompt)
        assert completed_history(run, before) == [*turn("One", "1", CALL), *turn("Two", "2")]


def test_calls_that_were_not_recorded_stay_unknown():
    before = [made("One", "1", None), made("Two", "2", gaps=["missing_spans"])]
    assert completed_history(made("Three", "3"), before) == [*said("One", "1"), *said("Two", "2")]


def test_the_calls_of_a_run_that_crashed_still_happened():
    run = made("Two", "2", history=[{"role": "user", "content": "One"}])
    assert completed_history(run, [made("One", None, [CALL])]) == turn("One", "", CALL)

import pickle
import random

import pytest

from tests.support.agents import ok, turn
from tracegrade import EvalResult
from tracegrade.analysis.problems import ProblemFinder, masked, problem_ids
from tracegrade.model.annotations import Annotation
from tracegrade.model.runs import AgentRun


def made(number, **fields):
    return AgentRun(f"{number:032x}", "root", started_at=f"2027-01-02T13:{number // 60:02}:{number % 60:02}Z", **fields)


def verdict(fails, check="polite", **metadata):
    return EvalResult(check, float(not fails), not fails, "Rude." if fails else "", metadata if fails else {})


def diagnosed(graded, examples=3):
    finder = ProblemFinder(examples)
    for run, *results in graded:
        finder.add_run(run, results)
    return finder.finish()


def test_failures_are_grouped_by_cause_and_ranked():
    graded = [
        (made(n), verdict(n < 9, cause="a", severity="minor"), verdict(n in (3, 5, 7), "short", cause="ab"[n == 7]))
        for n in range(10)
    ]
    problems = diagnosed(graded, examples=1).problems
    assert [(p.check, p.cause, p.severity, p.runs, p.share) for p in problems] == [
        ("short", "a", "major", 2, 0.2),
        ("short", "b", "major", 1, 0.1),
        ("polite", "a", "minor", 9, 0.9),
    ]
    first = problems[0]
    assert problem_ids(graded[3][0], graded[3][1:]) == [problems[2].id, first.id] == ["polite:minor:a", "short:major:a"]
    assert (first.first_seen, first.last_seen) == ("2027-01-02T13:00:03Z", "2027-01-02T13:00:05Z")
    assert [(it.trace_id, it.span_id, it.evidence) for it in first.examples] == [(f"{5:032x}", "root", "Rude.")]


def test_a_skip_is_no_problem_and_is_counted():
    diagnosis = diagnosed([(made(1), EvalResult("polite", 0, False, "No answer.", {"skipped": True}))])
    assert (diagnosis.problems, diagnosis.unchecked) == ([], {"polite": "No answer."})
    assert diagnosis.checks == {"polite": {"pass": 0, "fail": 0, "skipped": 1, "error": 0}}


def tenants(seed, rate_of):
    chance = random.Random(seed)
    for number in range(400):
        tenant = chance.choice("abcd")
        attributes = {"tenant.id": tenant, "request.id": str(number), "shard": chance.choice("uvwxyz")}
        yield (
            made(number, attributes=attributes, release=chance.choice("12")),
            verdict(chance.random() < rate_of(tenant)),
        )


def test_a_slice_is_named_only_beyond_chance():
    for seed in range(20):
        assert diagnosed(tenants(seed, lambda tenant: 0.05)).problems[0].where == {}
        [problem] = diagnosed(tenants(seed, lambda tenant: 0.4 if tenant == "c" else 0.02)).problems
        assert problem.where == {"tenant.id": "c"}


def test_the_answer_does_not_depend_on_how_the_runs_were_divided():
    graded = list(tenants(1, lambda tenant: 0.4 if tenant == "c" else 0.02))
    whole = diagnosed(graded)
    random.Random(2).shuffle(graded)
    merged = ProblemFinder()
    for start in range(7):
        part = ProblemFinder()
        for run, result in graded[start::7]:
            part.add_run(run, [result])
        merged.merge(pickle.loads(pickle.dumps(part)))
    assert merged.finish() == whole


def test_memory_is_flat():
    def size(runs):
        finder = ProblemFinder()
        for n in range(runs):
            run = AgentRun(str(n), "root", attributes={"request.id": str(n)}, error=f"No order {n}")
            finder.add_run(run, [verdict(True, cause=f"{n:06}")])
        return len(pickle.dumps(finder))

    assert size(6000) < 1.05 * size(3000)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("TimeoutError: order ORD-123 took 30.5s", "TimeoutError: order … took …"),
        ("No user 'ana' (ana@acme.io) at https://api.test/u?x=1", "No user … (…) at …"),
        ("job 3f2b8c1e-0a4d-4c1b-9e7f-aa01bb02cc03 failed\n  at line 4", "job … failed"),
        ("KeyError: 'order_id'", "KeyError: 'order_id'"),
        (
            "Error code: 429 - {'message': 'Limit of 30 reached for now'}",
            "Error code: 429 - {'message': 'Limit of … reached for now'}",
        ),
        ("Traceback (most recent call last):\n  File 'a.py'\nS3Error: key 77 is gone", "S3Error: key … is gone"),
    ],
)
def test_what_varies_in_an_error_is_masked(error, cause):
    assert masked(error) == cause


def test_crashes_and_bad_feedback_need_no_evaluator():
    down, up = Annotation("thumbs", 0, comment="Wrong order"), Annotation("thumbs", 1)
    graded = [(made(n, error=f"No order {n}"),) for n in (1, 2)]
    graded += [(made(3, annotations=[down]),), (made(4, annotations=[up, Annotation("toxicity", 0)]),)]
    assert [(p.check, p.cause, p.runs, p.examples[0].evidence) for p in diagnosed(graded).problems] == [
        ("run_errors", "No order …", 2, "No order 2"),
        ("no_bad_feedback", "thumbs", 1, "Wrong order"),
    ]


def test_length_is_unusual_only_for_the_agent_in_question():
    def calling(number, agent, calls, earlier=()):
        return (made(number, agent=agent, tool_calls=[ok("a")] * calls, history=list(earlier)),)

    graded = [calling(n, "support", 3) for n in range(40)] + [calling(n, "coder", 30) for n in range(40, 80)]
    graded += [calling(80, "support", 9), calling(81, "support", 9, turn("Hi", "Hello", *[ok("a")] * 9))]
    graded += [calling(82, "support", 1, turn("Hi", "Hello", ok("a")) * 20), calling(83, "rare", 99)]
    [problem] = diagnosed(graded).problems
    assert (problem.check, problem.cause, problem.severity) == ("unusual_length", "support", "minor")
    assert [example.trace_id for example in problem.examples] == [f"{81:032x}"]

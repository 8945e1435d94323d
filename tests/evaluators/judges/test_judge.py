import json
import pickle
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from tests.support.model_server import Reply, Usage
from tracegrade.evaluators import JudgeUnavailable
from tracegrade.evaluators.judges import Relevance, Rubric
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError

MODEL = "openai/gpt-4o-mini"
CASE = EvalCase("Where is order 7?")


def verdict(score=1):
    return json.dumps({"reason": "Because.", "score": score})


def judge_many(judges, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda n: judges[n % len(judges)].evaluate(CASE, f"Answer {n}"), range(count)))


@pytest.mark.parametrize(("model", "usd"), [(MODEL, 0.000027), ("anthropic/claude-sonnet-4-5", 0.0006)])
def test_a_structured_verdict_with_its_cost(server, model, usd):
    result = Relevance(model=model).evaluate(CASE, "In Leeds.")
    provider, name = model.split("/")
    assert (result.evaluator, result.score, result.passed) == ("relevance", 1, True)
    assert '"required": ["reason", "score"]' in server.ledger[0].text
    assert result.metadata == {
        "judge_cost": {
            "provider": provider,
            "model": name,
            "input_tokens": 100,
            "output_tokens": 20,
            "cost_usd": pytest.approx(usd),
        }
    }


def test_a_reasoning_model_can_judge(server):
    assert Relevance(model="openai/o3").evaluate(CASE, "In Leeds.").passed


def test_partly_met_fails_by_default(server):
    server.script = [verdict(0.5)]
    result = Relevance(model=MODEL).evaluate(CASE, "Hm.")
    assert (result.outcome, result.score, result.reason) == ("fail", 0.5, "Because.")


def test_unreported_usage_is_unknown_cost(server):
    server.script = [Reply(verdict(), usage=None)]
    assert Relevance(model=MODEL).evaluate(CASE, "Hm.").metadata["judge_cost"]["cost_usd"] is None


@pytest.mark.parametrize("text", ["Looks good!", "", "{}", "[1]", verdict(5), verdict(True), verdict(float("nan"))])
def test_an_unreadable_verdict_is_no_score_and_is_not_cached(server, text):
    server.script = [text, verdict()]
    judge = Relevance(model=MODEL)
    with pytest.raises(JudgeUnavailable, match="unreadable") as raised:
        judge.evaluate(CASE, "Hm.")
    assert raised.value.metadata["judge_cost"]["cost_usd"] == pytest.approx(0.000027)
    assert judge.evaluate(CASE, "Hm.").passed


@pytest.mark.parametrize(("status", "requests"), [(503, 2), (401, 1), (400, 1)])
def test_only_outages_are_retried_and_errors_hold_no_key(server, status, requests):
    server.script = lambda _: Reply("Bad key opaque-value-1 or test-key", status=status)
    with pytest.raises(JudgeUnavailable, match=r"Bad key \[REDACTED\] or \[REDACTED\]"):
        Relevance(model=MODEL, max_attempts=2, params={"api_key": "opaque-value-1"}).evaluate(CASE, "Hm.")
    assert len(server.ledger) == requests


def test_a_slow_provider_is_an_outage(server):
    server.script = [Reply(verdict(), delay=30)]
    with pytest.raises(JudgeUnavailable, match=r"(?i)timed? ?out"):
        Relevance(model=MODEL, timeout_s=0.2, max_attempts=1).evaluate(CASE, "Hm.")


@pytest.mark.parametrize("model", [MODEL, "anthropic/claude-sonnet-4-5"])
def test_retry_after_is_honoured(server, model):
    times = []

    def refuse_once(request):
        times.append(time.monotonic())
        return Reply(status=429, headers={"Retry-After": "1"}) if request.number == 1 else None

    server.script = refuse_once
    assert Relevance(model=model).evaluate(CASE, "Hm.").passed
    assert times[1] - times[0] >= 1


def test_a_long_retry_after_stops_all_requests_without_waiting(server):
    server.script = [Reply(status=429, headers={"Retry-After": formatdate(time.time() + 3600, usegmt=True)})]
    judge = Relevance(model=MODEL)
    for answer in "ab":
        with pytest.raises(JudgeUnavailable, match="asks for no requests"):
            judge.evaluate(CASE, answer)
    assert len(server.ledger) == 1


def test_judges_share_the_concurrency_limit(server):
    three_at_once, inside, counts = threading.Barrier(3, timeout=20), set(), []

    def answer(request):
        inside.add(request.number)
        three_at_once.wait()
        time.sleep(0.05)
        counts.append(len(inside))
        inside.remove(request.number)

    server.script = answer
    judges = [Relevance(model=MODEL, max_concurrency=3), Rubric("Polite.", model=MODEL, max_concurrency=3)]
    assert all(result.passed for result in judge_many(judges, 12))
    assert max(counts) == 3


@pytest.mark.parametrize("usage", [Usage(200, 2000), None])
def test_the_shared_cap_holds_under_concurrency(server, usage):
    server.script = lambda _: Reply(verdict(), usage=usage, delay=0.02)  # at most $0.00123 each
    judges = [Relevance(model=MODEL, max_cost_usd=0.007), Rubric("Polite.", model=MODEL, max_cost_usd=0.007)]
    outcomes = [result.outcome for result in judge_many(judges, 24)]
    assert len(server.ledger) == (5 if usage else 4)
    assert (outcomes.count("pass"), outcomes.count("skipped")) == (len(server.ledger), 24 - len(server.ledger))


def test_reservations_do_not_stop_work_that_fits_the_cap(server):
    assert all(result.passed for result in judge_many([Relevance(model=MODEL, max_cost_usd=0.002)], 10))


def test_a_cap_needs_a_price(server):
    with pytest.raises(InputError, match="no known price"):
        Relevance(model="openai/ours", max_cost_usd=1)
    prices = {"ours": {"input_cost_per_token": 1e-6, "output_cost_per_token": 0}}
    result = Relevance(model="openai/ours", max_cost_usd=1, prices=prices).evaluate(CASE, "Hm.")
    assert result.metadata["judge_cost"]["cost_usd"] == pytest.approx(0.0001)


@pytest.mark.parametrize(
    "settings",
    [{"model": ""}, {"threshold": 2}, {"max_concurrency": 0}, {"max_cost_usd": -1}, {"params": {"max_tokens": 9}}],
)
def test_bad_settings_fail_at_start(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Relevance(**{"model": MODEL, **settings})


def test_verdicts_are_cached_by_content_and_settings(server, monkeypatch):
    judge = Rubric("Polite.", model=MODEL)
    judge.evaluate(CASE, "Hm.")
    for same in (pickle.loads(pickle.dumps(judge)), Rubric("Polite.", model=MODEL, max_cost_usd=0, threshold=1)):
        assert same.evaluate(CASE, "Hm.").metadata == {"cached": True}
    judge.evaluate(CASE, "Other.")
    Rubric("Brief.", model=MODEL).evaluate(CASE, "Hm.")
    Rubric("Polite.", model="openai/gpt-4o").evaluate(CASE, "Hm.")
    Rubric("Polite.", model=MODEL, params={"temperature": 1}).evaluate(CASE, "Hm.")
    Rubric("Polite.", model=MODEL, cache=False).evaluate(CASE, "Hm.")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other/v1")
    judge.evaluate(CASE, "Hm.")
    assert len(server.ledger) == 7


def test_the_cache_is_private_and_its_faults_lose_no_verdict(server, tmp_path):
    Relevance(model=MODEL).evaluate(CASE, "Hm.")
    [entry] = (tmp_path / "tracegrade" / "verdicts").iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry.parent, entry)] == [0o700, 0o600]
    entry.write_text('{"rea')
    assert Relevance(model=MODEL).evaluate(CASE, "Hm.").passed
    assert Relevance(model=MODEL, cache_dir=str(entry)).evaluate(CASE, "Hm.").passed
    assert len(server.ledger) == 3


@pytest.mark.parametrize(
    ("model", "asked_for"),
    [("openai/gpt-4o-mini", "json_schema"), ("openai/gpt-3.5-turbo", "json_object"), ("openai/gpt-4", None)],
)
def test_a_model_is_asked_only_for_a_format_that_it_takes(server, model, asked_for):
    server.script = lambda request: '{"reason": "Fine.", "score": 1}'
    assert Relevance(model=model).evaluate(EvalCase("Hi"), "Hello").passed
    assert server.ledger[0].body.get("response_format", {}).get("type") == asked_for


@pytest.mark.parametrize(
    "answer",
    ["```json\n%s\n```", "My verdict:\n\n```\n%s\n```\nThat is all.", "<think>Is it {fine}?</think>\n%s", " %s\n"],
)
def test_a_verdict_is_read_as_models_write_it(server, answer):
    server.script = lambda request: answer % '{"reason": "It says ```hi```.", "score": 0.5}'
    assert Relevance(model="openai/gpt-4o-mini").evaluate(EvalCase("Hi"), "Hello").score == 0.5


def test_two_verdicts_are_none(server):
    server.script = lambda request: '```{"reason": "quoted", "score": 1}``` ```{"reason": "mine", "score": 0}```'
    with pytest.raises(JudgeUnavailable):
        Relevance(model="openai/gpt-4o-mini").evaluate(EvalCase("Hi"), "Hello")


def test_a_format_that_the_provider_refuses_is_given_up(server):
    def script(request):
        if request.body.get("response_format", {}).get("type") == "json_schema":
            return Reply("This response_format type is unavailable now", status=400)
        return '{"reason": "Fine.", "score": 1}'

    server.script, judge = script, Relevance(model="openai/our-own-model")
    assert [judge.evaluate(EvalCase(text), "Hello").passed for text in ("Hi", "Yo")] == [True, True]
    formats = [request.body["response_format"]["type"] for request in server.ledger]
    assert formats == ["json_schema", "json_object", "json_object"]

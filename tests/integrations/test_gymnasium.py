# ruff: noqa: E402
import sqlite3
from contextlib import closing

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.graded import grade
from tests.support.optional import need_module
from tracegrade import AcceptancePolicy, CheckRequirement, EvalCase, OTelTracer

gymnasium = need_module("gymnasium")

import numpy

from tracegrade.integrations.gymnasium import Episode, OutcomeCheck, capture_episode

CASE = EvalCase("Book a refund of 5.")
BOOKED = OutcomeCheck("booked", lambda before, after: after == [*before, [5]])


class Ledger(gymnasium.Env):
    """Action 1 books a refund and 0 only looks as if it did. Both are rewarded."""

    action_space = observation_space = gymnasium.spaces.Discrete(2)

    def __init__(self, path):
        self.path, self.closed = path, 0
        self.database = sqlite3.connect(path)
        self.database.execute("CREATE TABLE refunds (amount)")

    def reset(self, *, seed=None, options=None):
        return 0, {"seed": seed, "options": options}

    def step(self, action):
        if action not in (0, 1):
            raise ValueError("No such action.")
        self.database.execute("INSERT INTO refunds VALUES (5)")
        self.database.commit() if action else self.database.rollback()
        return 1, 1.0, True, False, {}

    def close(self):
        self.closed += 1
        self.database.close()

    def rows(self):
        with closing(sqlite3.connect(self.path)) as reader:
            return reader.execute("SELECT amount FROM refunds").fetchall()


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.db")


def capture(env, interact, **settings):
    usual = {"case": CASE, "environment_id": "ledger", "observer_id": "sql", "seed": 3, "max_steps": 5}
    return capture_episode(lambda: env, interact, **usual | {"observe": getattr(env, "rows", dict)} | settings)


def acting(*actions):
    def interact(env, observation, info):
        for action in actions:
            env.step(action)
        return "I booked it."

    return interact


def decide(episode):
    report = grade([episode.to_case()], BOOKED)
    assert report.case_results[0].evidence_error is None
    return AcceptancePolicy([CheckRequirement("booked")]).evaluate(report).decision


@pytest.mark.parametrize(("actions", "decision"), [([1], "accept"), ([0], "reject"), ([], "reject")])
def test_the_state_decides_and_not_the_claim_or_the_reward(ledger, actions, decision):
    episode = capture(ledger, acting(*actions), options={"shop": "eu"})
    assert (episode.output, [step.reward for step in episode.steps]) == ("I booked it.", [1.0] * len(actions))
    assert episode.initial_info == {"seed": 3, "options": {"shop": "eu"}}
    assert (decide(episode), ledger.closed) == (decision, 1)


@pytest.mark.parametrize("observe", [lambda: 1 / 0, lambda: None, object, lambda: float("nan")])
def test_an_unobservable_outcome_is_unmeasured(ledger, observe):
    episode = capture(ledger, acting(1), observe=observe)
    assert BOOKED.evaluate(episode.to_case(), "").outcome == "skipped"
    assert decide(episode) == "indeterminate"


@pytest.mark.parametrize(
    ("interact", "error", "after"),
    [(acting(9), "No such action", []), (acting(1, 1), "has ended", [[5]]), (lambda env, *_: env.reset(), "reset", [])],
)
def test_after_an_error_the_state_is_observed_and_the_environment_closed(ledger, interact, error, after):
    episode = capture(ledger, interact)
    assert error in episode.errors["interact"]
    assert (episode.after, ledger.closed) == (after, 1)
    assert decide(episode) == "indeterminate"


@pytest.mark.parametrize(("method", "stage"), [("reset", "setup"), ("close", "close")])
def test_a_broken_environment_is_never_accepted(ledger, method, stage):
    setattr(ledger, method, lambda **_: ledger.database.close() or 1 / 0)
    episode = capture(ledger, acting(1))
    assert (list(episode.errors), decide(episode)) == ([stage], "indeterminate")


def test_an_interrupt_closes_the_environment_and_is_raised(ledger):
    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        capture(ledger, interrupted)
    assert ledger.closed == 1


def test_a_stock_environment_repeats_with_its_seed_and_stops_at_max_steps():
    def wander(env, observation, info):
        while not any(env.step(env.action_space.sample())[2:4]):
            pass

    first, again, other = (capture(gymnasium.make("CartPole-v1"), wander, seed=seed) for seed in (1, 1, 2))
    assert (len(first.steps), first.truncated, first.terminated, first.errors) == (5, True, False, {})
    assert first.steps == again.steps != other.steps
    assert first.initial_observation == gymnasium.make("CartPole-v1").reset(seed=1)[0].tolist()
    assert first.to_case().case_id == other.to_case().case_id


def test_saved_evidence_loads_unless_it_was_changed(ledger, tmp_path):
    info = {"screen": numpy.zeros((64, 64), "uint8"), "bound": float("inf"), "handle": object(), 1: 4.5e-05}
    ledger.reset = lambda **_: (0, info)
    episode, path = capture(ledger, acting(0)), tmp_path / "episode.json"
    assert (episode.initial_info["screen"]["shape"], episode.initial_info["bound"]) == ([64, 64], "Infinity")
    episode.save(path)
    assert Episode.load(path) == episode
    path.write_text(path.read_text().replace('"after":[]', '"after":[[5]]'))
    with pytest.raises(ValueError, match=r"episode\.json: the digest does not match"):
        Episode.load(path)


def test_steps_are_spans_under_the_agents(ledger):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    episode = capture(ledger, acting(1), tracer=OTelTracer(provider, capture_content=True))
    step, agent = exporter.get_finished_spans()
    assert (step.name, agent.name, step.parent) == ("execute_tool step", "invoke_agent ledger", agent.context)
    assert agent.attributes["tracegrade.case.id"] == episode.to_case().case_id
    assert "I booked it." in agent.attributes["gen_ai.output.messages"]


@pytest.mark.parametrize("setting", [{"max_steps": 0}, {"seed": None}, {"observer_id": ""}])
def test_wrong_settings_are_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        capture(None, acting(), **setting)

"""The evidence of one episode, and the check that judges its outcome."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tracegrade.evaluators import Evaluator, FunctionEvaluator
from tracegrade.files.writing import atomic_write
from tracegrade.importing import steps_of
from tracegrade.model.cases import EvalCase
from tracegrade.model.digest import digest
from tracegrade.model.errors import InputError
from tracegrade.model.results import EvalResult
from tracegrade.model.runs import AgentRun, ToolUse

EPISODE_KEY = "_episode"
OBSERVER_STAGES = ("observe_before", "observe_after")


class Step(Struct):
    action: Any
    observation: Any = None
    reward: Any = None
    terminated: bool = False
    truncated: bool = False
    info: Any = None
    error: str | None = None


class Episode(Struct, kw_only=True, tag_field="schema", tag="tracegrade.episode/v1", forbid_unknown_fields=True):
    case: EvalCase
    environment_id: str
    observer_id: str
    seed: int
    max_steps: int
    options: Any = None
    initial_observation: Any = None
    initial_info: Any = None
    steps: list[Step] = []
    output: str | None = None
    """What the agent claims."""
    before: Any = None
    after: Any = None
    """What the observer saw, or None when it could not."""
    errors: dict[str, str] = {}
    """By stage: setup, observe_before, interact, observe_after, close."""
    latency_ms: float | None = None

    @property
    def terminated(self) -> bool:
        return any(step.terminated for step in self.steps)

    @property
    def truncated(self) -> bool:
        return any(step.truncated for step in self.steps)

    @property
    def digest(self) -> str:
        return digest(msgspec.to_builtins(self))

    def to_dict(self) -> dict[str, Any]:
        return {**msgspec.to_builtins(self), "digest": self.digest}

    @classmethod
    def from_dict(cls, stored: object) -> "Episode":
        fields = msgspec.convert(stored, dict[str, Any])
        episode = msgspec.convert({key: value for key, value in fields.items() if key != "digest"}, cls)
        if episode.digest != fields.get("digest"):
            raise InputError("the digest does not match, so the episode was changed after it was recorded")
        return episode

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as file:
            file.write(msgspec.json.encode(self.to_dict()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Episode":
        try:
            return cls.from_dict(msgspec.json.decode(Path(path).read_bytes()))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the episode in {path}: {error}.") from None

    def to_case(self) -> EvalCase:
        """Like an imported case, under the id of the case that was run. Each step is a call of the tool `step`."""
        failures = (f"{stage}: {error}" for stage, error in self.errors.items() if stage not in OBSERVER_STAGES)
        run = AgentRun("", "", input=self.case.input, output=self.output, error=next(failures, None))
        run.latency_ms = self.latency_ms
        run.tool_calls = [
            ToolUse("step", {"action": step.action}, step.observation, step.error, step.error is None, step=index)
            for index, step in enumerate(self.steps)
        ]
        case = self.case.noting(output=self.output or "", run=run)
        metadata = case.metadata | {EPISODE_KEY: self.to_dict()}
        return replace(case, agent_trace=steps_of(run), metadata=metadata, case_id=self.case.identity()[0])


class OutcomeCheck(Evaluator):
    """`check(before, after)` returns a bool or a score. It sees neither the agent's claim nor the reward."""

    needs_output = False

    def __init__(self, name: str, check: Callable[[Any, Any], Any], threshold: float = 0.5) -> None:
        super().__init__(threshold)
        self.name = name
        self.check = check

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        if EPISODE_KEY not in case.metadata:
            return self._skipped("The case has no episode.")
        episode = Episode.from_dict(case.metadata[EPISODE_KEY])
        if episode.before is None or episode.after is None:
            causes = (episode.errors.get(stage, "") for stage in OBSERVER_STAGES)
            return self._skipped(f"The state was not observed. {max(causes)}".strip())
        outcome = FunctionEvaluator(lambda case: self.check(episode.before, episode.after), self.threshold)
        result = outcome.named(self.name).evaluate(case, output)
        result.reason = result.reason or f"Judged by the state that {episode.observer_id} observed."
        return result

"""Running one episode and recording it."""

import inspect
import json
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from hashlib import sha256
from typing import TYPE_CHECKING, Any, SupportsFloat

import gymnasium
import msgspec
import numpy

from tracegrade.grading import describe
from tracegrade.integrations.gymnasium.episode import Episode, Step
from tracegrade.model.cases import EvalCase, snapshot
from tracegrade.model.digest import json_copy
from tracegrade.model.errors import InputError

if TYPE_CHECKING:
    from tracegrade.telemetry.tracer import OTelTracer

Env = gymnasium.Env[Any, Any]
MAX_ARRAY_ITEMS = 1024


class EpisodeOver(RuntimeError):
    """The agent tried to reset its environment, or to step it after the end."""


def capture_episode(
    factory: Callable[[], Env],
    interact: Callable[[Env, Any, dict[str, Any]], object],
    *,
    case: EvalCase,
    environment_id: str,
    observer_id: str,
    observe: Callable[[], object],
    seed: int,
    max_steps: int,
    options: dict[str, Any] | None = None,
    tracer: "OTelTracer | None" = None,
) -> Episode:
    """Let `interact` drive a fresh environment. What goes wrong is recorded in the episode, not raised."""
    for name, value, least in (("seed", seed, 0), ("max_steps", max_steps, 1)):
        if type(value) is not int or value < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    if not (environment_id and observer_id and isinstance(environment_id, str) and isinstance(observer_id, str)):
        raise InputError("environment_id and observer_id must be names, such as 'ledger/v1'.")
    if any(map(inspect.iscoroutinefunction, (factory, interact, observe))):
        raise InputError("factory, interact and observe must be plain functions, not async ones.")
    if (defined := snapshot(case)).evidence_error:
        raise InputError(f"The case cannot be recorded. {defined.evidence_error}")
    episode = Episode(
        case=defined.case, environment_id=environment_id, observer_id=observer_id, seed=seed, max_steps=max_steps
    )
    episode.options = _recorded(options)
    with _stage(episode, "setup"), _closing(factory(), episode) as env:
        observation, info = env.reset(seed=seed, options=options)
        env.action_space.seed(seed)
        episode.initial_observation, episode.initial_info = _recorded(observation), _recorded(info)
        with _stage(episode, "observe_before"):
            episode.before = _observed(observe())
        with _stage(episode, "interact"), _agent_run(episode, tracer):
            claim = interact(_Recorder(env, episode, tracer), observation, info)
            recorded = _recorded(claim)
            episode.output = recorded if recorded is None or isinstance(recorded, str) else json.dumps(recorded)
        with _stage(episode, "observe_after"):
            episode.after = _observed(observe())
    return episode


@contextmanager
def _stage(episode: Episode, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        episode.errors[name] = _recorded(describe(error))


@contextmanager
def _closing(env: Env, episode: Episode) -> Iterator[Env]:
    try:
        yield env
    finally:
        with _stage(episode, "close"):
            env.close()


@contextmanager
def _agent_run(episode: Episode, tracer: "OTelTracer | None") -> Iterator[None]:
    scope = tracer.scope(case_id=snapshot(episode.case).case_id) if tracer else nullcontext()
    started = time.perf_counter()
    with scope, tracer.agent(episode.environment_id, input=episode.case.input) if tracer else nullcontext() as span:
        try:
            yield
        finally:
            episode.latency_ms = (time.perf_counter() - started) * 1000
        if span and episode.output is not None:
            span.set_output(episode.output)


class _Recorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, episode: Episode, tracer: "OTelTracer | None") -> None:
        super().__init__(env)
        self._steps, self._max_steps = episode.steps, episode.max_steps
        self._tracer = tracer

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        raise EpisodeOver("The environment has been reset already, and an episode has one start.")

    def close(self) -> None:
        """Closing waits until the state has been observed."""

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._steps and (self._steps[-1].terminated or self._steps[-1].truncated):
            raise EpisodeOver("The episode has ended. Stop when a step is terminated or truncated.")
        # Gymnasium's TimeLimit would not count a step that raises.
        step = Step(_recorded(action), truncated=len(self._steps) + 1 >= self._max_steps)
        self._steps.append(step)
        with self._span(step) as span:
            try:
                observation, reward, terminated, truncated, info = self.env.step(action)
            except Exception as error:
                step.error = _recorded(describe(error))
                raise
            step.observation, step.reward, step.info = _recorded(observation), _recorded(reward), _recorded(info)
            step.terminated, step.truncated = bool(terminated), step.truncated or bool(truncated)
            if span:
                span.set_output(msgspec.structs.asdict(step))
        return observation, reward, terminated, step.truncated, info

    def _span(self, step: Step) -> AbstractContextManager[Any]:
        return self._tracer.tool("step", arguments={"action": step.action}) if self._tracer else nullcontext()


def _observed(state: object) -> Any:
    """Exact, or an error: a check must not judge a stand-in."""
    return json_copy(msgspec.to_builtins(state, str_keys=True, enc_hook=_as_list))


def _as_list(value: object) -> Any:
    if isinstance(value, numpy.ndarray | numpy.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not JSON data.")


def _recorded(value: object) -> Any:
    """A copy as JSON data, since environments reuse their arrays. Recording never stops an episode."""
    try:
        text = json.dumps(msgspec.to_builtins(value, str_keys=True, enc_hook=_summary), ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return f"<{type(value).__name__}>"
    return json.loads(text.encode(errors="replace"), parse_constant=str)


def _summary(value: object) -> Any:
    if isinstance(value, numpy.ndarray) and value.size > MAX_ARRAY_ITEMS:
        return {"shape": value.shape, "dtype": str(value.dtype), "sha256": sha256(value.tobytes()).hexdigest()}
    return value.tolist() if isinstance(value, numpy.ndarray | numpy.generic) else f"<{type(value).__name__}>"

"""What runs inside an Inspect task, and the notes that it leaves in the log."""

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import msgspec
from anyio import to_thread
from inspect_ai import Task
from inspect_ai.log import transcript
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from tracegrade.evaluators import EvaluatorLike, declare_dependencies, fingerprint
from tracegrade.evaluators.dependencies import Files
from tracegrade.grading import Grader
from tracegrade.integrations.inspect.observing import observation_of
from tracegrade.integrations.inspect.samples import case_of
from tracegrade.model.digest import digest
from tracegrade.pricing import PriceList

NOTE_KEY = "tracegrade"
DEPENDENCIES_KEY = "tracegrade_dependencies"


class ScoringError(RuntimeError):
    """An evaluator crashed or a judge gave no verdict. Inspect retries or fails the sample as it is set to."""


def as_inspect_scorer(evaluator: EvaluatorLike, *, name: str | None = None) -> Scorer:
    """A scorer whose value is the evaluator's score. A skip is unscored, so it is in no mean."""
    grader = Grader([evaluator])
    grader.prepare()
    [check], prices = grader.evaluators, PriceList()
    name, described = name or check.name, fingerprint(check)

    async def score(state: TaskState, target: Target) -> Score:
        output = state.output.completion
        case = case_of(state.sample_id, state.input, target.target, state.metadata)
        execution = observation_of(output, state.messages, transcript().events).execution(case, prices)
        [result] = (
            await to_thread.run_sync(grader.grade, execution) if check.remote else grader.grade(execution)
        ).results
        entry = msgspec.to_builtins(result, enc_hook=str) | {"name": name}
        note = {"result": entry, "fingerprint": digest(described)}
        if result.outcome == "error":
            transcript().info(note, source=NOTE_KEY)
            raise ScoringError(f"{name}: {result.reason}")
        if result.outcome == "skipped":
            return Score.unscored(answer=output, explanation=result.reason, metadata={NOTE_KEY: note})
        return Score(value=result.score, answer=output, explanation=result.reason, metadata={NOTE_KEY: note})

    return scorer([mean(), stderr()], name, **{NOTE_KEY: described})(lambda: score)()


def bind_dependencies(
    task: Task, *, version: str, dependencies: Mapping[str, Any] | Iterable[str] = (), files: Files | None = None
) -> Task:
    """Record what the task depends on. Call it inside the `@task` function, which a retry runs again."""
    holder = declare_dependencies(SimpleNamespace(), version=version, dependencies=dependencies, files=files)
    declared = fingerprint(holder)["declared"]
    task.metadata = {**(task.metadata or {}), DEPENDENCIES_KEY: declared}
    # A retry copies the first log's metadata, so each sample says for itself what it ran under.
    setup = task.setup if isinstance(task.setup, list) else [task.setup] if task.setup else []
    task.setup = [_record_dependencies(declared), *setup]
    return task


@solver(name=DEPENDENCIES_KEY)
def _record_dependencies(declared: dict[str, Any]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.store.set(DEPENDENCIES_KEY, declared)
        return state

    return solve

"""Runs that went wrong, as cases on which the next release must do better."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from zlib import crc32

import msgspec

from tracegrade.evaluators import Evaluator, ExactMatch, ToolCallAccuracy, build_evaluator
from tracegrade.evaluators.detectors import DETECTORS
from tracegrade.grading.golden import lasting_tags
from tracegrade.model.cases import EvalCase
from tracegrade.model.digest import digest
from tracegrade.model.errors import InputError
from tracegrade.model.feedback import correction, ratings
from tracegrade.model.results import CaseResult, EvalResult
from tracegrade.model.runs import AgentRun, ToolUse

RECORDED_CALLS_KEY = "recorded_tool_calls"
CRASHED = "crashed"

_ALIKE = 0.8
"""The share of their three-letter pieces that two questions have in common when one is the other again."""
_COMPARED = 25
_IDENTIFIER = re.compile(r"\S*[\d@]\S*")


def regression_case(run: AgentRun, failed_checks: Iterable[str] = ()) -> dict[str, Any] | None:
    """An entry of a golden file, or None when the question was not recorded. The run's own answer is no part of it."""
    if not run.input:
        return None
    calls = [
        {field: getattr(call, field) for field in ("name", "arguments", "result", "error", "succeeded")}
        for call in _replayable(run)
    ]
    rated = ratings(run.annotations, run.output)
    metadata = {
        "trace_id": run.trace_id,
        "failed_checks": sorted(failed_checks),
        "bad_feedback": sorted(name for name, good in rated.items() if not good),
        CRASHED: run.error is not None,
        "attributes": run.attributes,
        RECORDED_CALLS_KEY: calls,
    }
    entry = {
        "case_id": f"run-{digest([run.trace_id, run.span_id])[:12]}",
        "input": run.input,
        "expected_output": correction(run.annotations),
        "conversation": run.conversation,
        "tags": lasting_tags(run.tags),
        "source_id": run.conversation_id,
        "metadata": {key: value for key, value in metadata.items() if value},
    }
    return {key: value for key, value in entry.items() if value}


class FailedRuns:
    """The sink that keeps a case for each run that crashed, failed a check or got bad feedback."""

    def __init__(self, deciding: Collection[str], only: Collection[str] = ()) -> None:
        """A minor failure counts only for a `deciding` check. `only` names the checks and feedback that count."""
        self._deciding, self._only = {*deciding, *only}, set(only)
        self.runs = self.without_input = 0

    def add(self, result: CaseResult) -> bytes | None:
        entries = [self._case(trial.run, trial.results) for trial in result.final_trials if trial.run]
        return msgspec.json.encode(kept) if (kept := list(filter(None, entries))) else None

    def _case(self, run: AgentRun, results: list[EvalResult]) -> dict[str, Any] | None:
        failures = (entry for entry in results if entry.outcome == "fail")
        checks = {it.name for it in failures if it.name in self._deciding or it.metadata.get("severity") != "minor"}
        reasons = checks | {name for name, good in ratings(run.annotations, run.output).items() if not good}
        if run.error is not None:
            reasons.add(CRASHED)
        if not (reasons & self._only if self._only else reasons):
            return None
        self.runs += 1
        self.without_input += not run.input
        return regression_case(run, checks)

    def merge(self, other: "FailedRuns") -> None:
        self.runs += other.runs
        self.without_input += other.without_input

    @staticmethod
    def cases(rows: Iterable[bytes]) -> list[dict[str, Any]]:
        return list(_distinct(entry for row in rows for entry in msgspec.json.decode(row)))


def _distinct(entries: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The first of the cases that ask nearly the same, ids and numbers aside, and went wrong in the same way."""
    kept: defaultdict[object, deque[set[int]]] = defaultdict(lambda: deque(maxlen=_COMPARED))
    for entry in entries:
        noted = entry["metadata"]
        calls = [(call["name"], call["succeeded"]) for call in noted.get(RECORDED_CALLS_KEY, ())]
        kind = repr(
            [noted.get("failed_checks"), noted.get(CRASHED), entry.get("expected_output"), sorted({*calls}, key=str)]
        )
        said = [turn["content"] for turn in entry.get("conversation", ()) if turn["role"] == "user"]
        # A short turn, such as "yes, please", takes its meaning from the one before.
        pieces = _pieces(" ".join([*said[-1:], entry["input"]]) if len(entry["input"]) < 30 else entry["input"])
        # Texts that are alike nearly always share one of their smallest hashes, so only those are compared.
        shelves = [kept[kind, piece] for piece in sorted(pieces)[:4]]
        if not any(len(pieces & other) >= _ALIKE * len(pieces | other) for shelf in shelves for other in shelf):
            for shelf in shelves:
                shelf.append(pieces)
            yield entry


def _pieces(text: str) -> set[int]:
    plain = " ".join(re.findall(r"\w+", _IDENTIFIER.sub("0", text[:2000].casefold()) if " " in text else text))
    return {crc32(plain[at : at + 3].encode()) for at in range(max(1, len(plain) - 2))}


def _replayable(run: AgentRun) -> list[ToolUse]:
    """A result that may have been cut would mislead the agent that it is replayed to. Names still guard a replay."""
    calls = run.tool_calls or []
    return [ToolUse(it.name, succeeded=it.succeeded) for it in calls] if "truncated_attribute" in run.gaps else calls


def recorded_calls(case: EvalCase) -> list[ToolUse]:
    """What the tools did when the case was a run."""
    try:
        run = case.run
        return _replayable(run) if run else msgspec.convert(case.metadata.get(RECORDED_CALLS_KEY, []), list[ToolUse])
    except msgspec.ValidationError as error:
        raise InputError(f"The recorded tool calls of the case {case.case_id or case.input!r}: {error}.") from None


def checks_asked_for(cases: Collection[EvalCase]) -> dict[Evaluator, float]:
    """The checks that the cases' expectations and earlier failures call for, each with the share that it must cover."""
    asked: dict[str, int] = defaultdict(int)
    detectors = {detector.name for detector in DETECTORS}
    for case in cases:
        asked[ExactMatch.name] += case.expected_output is not None
        asked[ToolCallAccuracy.name] += case.expected_tool_calls is not None
        failed = case.metadata.get("failed_checks")
        # What the user said is part of the case, so no release can change it.
        for name in detectors.intersection(failed if isinstance(failed, list) else ()) - {"no_user_frustration"}:
            asked[name] += 1
    return {build_evaluator(name): count / len(cases) for name, count in sorted(asked.items()) if count}

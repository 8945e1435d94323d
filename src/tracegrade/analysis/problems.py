"""What goes wrong in a set of graded runs: failures grouped by cause, and ranked."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from tracegrade.analysis.problem_slices import SliceCounts, slices_of
from tracegrade.model.feedback import is_good, ratings
from tracegrade.model.results import CaseResult, EvalResult, Outcome
from tracegrade.model.runs import AgentRun

Severity: TypeAlias = Literal["major", "minor"]

CRASHES, FEEDBACK, LENGTH = "run_errors", "no_bad_feedback", "unusual_length"
"""The problems that are found with no evaluator."""

_MANY_CALLS = 15
"""Fewer tool calls than this are never unusual."""
_ENOUGH_TO_COMPARE = 30
_MOST_CAUSES = 2000
_OTHER_CAUSES = "other causes"
_EVIDENCE_LIMIT = 200

_VARYING = re.compile(
    r"""(?<!\w)(['"])[\w/#$][^'"\s]{0,200}(?: [^'"\s]{1,40}){0,2}\1(?!:)"""  # a quoted value, but no key or sentence
    r"""|[\w.+-]{1,64}@[\w.-]{1,99}|\w{1,9}://[^\s'"]+|(?<![\w#/-])[\w#./-]*\d(?:[\w/-]|[.:]\w)*"""
)
_STATUS = re.compile(r"""(?:code|status|http|error|type)['"]?:? ?$""", re.IGNORECASE)
_NAMING_ERRORS = ("KeyError", "AttributeError", "NameError", "TypeError")
"""These quote names from the code, which tell one bug from another."""


class Example(Struct, frozen=True, order=True):
    trace_id: str
    span_id: str
    evidence: str


class Problem(Struct):
    check: str
    cause: str
    severity: Severity
    runs: int
    share: float
    summary: str
    where: dict[str, str]
    """The attribute value in which it is concentrated beyond chance, if there is one."""
    first_seen: str | None
    last_seen: str | None
    examples: list[Example]
    """The latest first."""

    @property
    def id(self) -> str:
        return _Kind(self.check, self.cause, self.severity).id


class Diagnosis(Struct):
    runs: int
    problems: list[Problem]
    """Major before minor, then the commonest first."""
    checks: dict[str, dict[Outcome, int]]
    """How many runs each evaluator passed, failed, skipped and could not grade."""
    unchecked: dict[str, str]
    """For each evaluator that skipped or could not grade a run, the commonest reason."""


class _Kind(NamedTuple):
    check: str
    cause: str
    severity: Severity

    @property
    def id(self) -> str:
        return f"{self.check}:{self.severity}:{self.cause}"


class _Occurrences:
    """The runs that have one problem."""

    def __init__(self, summary: str) -> None:
        self.summary = summary
        self.slices = SliceCounts()
        self.times: list[str] = []
        self.examples: list[tuple[str, Example]] = []

    def add(self, run: AgentRun, slices: list[tuple[str, str]], example: Example, keep: int | None) -> None:
        self.slices.add(slices)
        self._note([run.started_at] if run.started_at else [], [(run.started_at or "", example)], keep)

    def merge(self, other: "_Occurrences", keep: int | None) -> None:
        self.summary = min(self.summary, other.summary)
        self.slices.merge(other.slices)
        self._note(other.times, other.examples, keep)

    def _note(self, times: list[str], examples: list[tuple[str, Example]], keep: int | None) -> None:
        if times:
            self.times = [min(self.times + times), max(self.times + times)]
        self.examples += examples
        if keep is not None and len(self.examples) > keep:
            self.examples = sorted(self.examples, reverse=True)[:keep]


class ProblemFinder:
    """A sink of graded runs. Its memory is flat, unless `examples` is None, which keeps them all."""

    def __init__(self, examples: int | None = 3) -> None:
        self._keep = examples
        self._everyone = SliceCounts()
        self._found: dict[_Kind, _Occurrences] = {}
        self._outcomes: Counter[tuple[str, Outcome]] = Counter()
        self._reasons: Counter[tuple[str, str]] = Counter()
        self._lengths: dict[str, Counter[int]] = defaultdict(Counter)
        """For each agent, how many conversations have each number of tool calls."""
        self._long: dict[tuple[str, int], _Occurrences] = {}

    def add(self, result: CaseResult) -> None:
        for trial in result.trials:
            if run := trial.run:
                self.add_run(run, trial.results)

    def add_run(self, run: AgentRun, results: Iterable[EvalResult]) -> None:
        slices = slices_of(run)
        self._everyone.add(slices)
        found = list(_of_run(run)) if run.error is not None or run.annotations else []
        for result in results:
            outcome = result.outcome
            self._outcomes[result.evaluator, outcome] += 1
            if outcome == "fail":
                found.append(_of_failure(result, run))
            elif outcome != "pass":
                reason = result.evaluator, result.reason if outcome == "skipped" else masked(result.reason)
                if len(self._reasons) < _MOST_CAUSES or reason in self._reasons:
                    self._reasons[reason] += 1
        for kind, summary, example in {each[0]: each for each in reversed(found)}.values():
            self._occurrences(kind, summary).add(run, slices, example, self._keep)
        if run.tool_calls:
            self._measure(run, len(run.tool_calls), slices)

    def merge(self, other: "ProblemFinder") -> None:
        self._everyone.merge(other._everyone)
        self._outcomes.update(other._outcomes)
        self._reasons.update(other._reasons)
        for kind, theirs in other._found.items():
            self._occurrences(kind, theirs.summary).merge(theirs, self._keep)
        for agent, lengths in other._lengths.items():
            self._lengths[agent].update(lengths)
        for key, theirs in other._long.items():
            self._long.setdefault(key, _Occurrences("")).merge(theirs, self._keep)

    def finish(self) -> Diagnosis:
        problems = [self._problem(*found) for found in (*self._found.items(), *self._overlong())]
        problems.sort(key=lambda problem: (problem.severity, -problem.runs, problem.check, problem.cause))
        checks: dict[str, dict[Outcome, int]] = {}
        for (check, outcome), runs in sorted(self._outcomes.items()):
            checks.setdefault(check, {"pass": 0, "fail": 0, "skipped": 0, "error": 0})[outcome] = runs
        reasons = sorted(self._reasons, key=lambda reason: (self._reasons[reason], reason))
        return Diagnosis(self._everyone.runs, problems, checks, dict(reasons))

    def _occurrences(self, kind: _Kind, summary: str) -> _Occurrences:
        if kind not in self._found and len(self._found) >= _MOST_CAUSES:
            kind, summary = kind._replace(cause=_OTHER_CAUSES), f"{kind.check} fails with many different causes."
        if kind not in self._found:
            self._found[kind] = _Occurrences(summary)
        return self._found[kind]

    def _measure(self, run: AgentRun, calls: int, slices: list[tuple[str, str]]) -> None:
        """Each turn moves its conversation from the length that it had to the one that it has now."""
        agent = run.agent or run.service or "the agent"
        before = sum(len(turn.get("tool_calls", ())) for turn in run.history)
        self._lengths[agent][before + calls] += 1
        if before:
            self._lengths[agent][before] -= 1
        # A long talk with a call or so in each turn is no struggle.
        if (total := before + calls) >= _MANY_CALLS and total > 1.25 * (1 + len(run.history) // 2):
            example = Example(run.trace_id, run.span_id, f"{total:,} tool calls, {calls:,} of them in this run")
            step = 1 << max(0, total.bit_length() - 4)  # eight sizes to each doubling
            self._long.setdefault((agent, total - total % step), _Occurrences("")).add(run, slices, example, self._keep)

    def _overlong(self) -> Iterator[tuple[_Kind, _Occurrences]]:
        """What is long depends on the agent, which is known only once all its runs are in."""
        for agent, lengths in self._lengths.items():
            usual = _median(lengths)
            long = [
                found for (name, size), found in self._long.items() if name == agent and usual and size >= 2 * usual
            ]
            if long:
                whole = _Occurrences(
                    f"A conversation with {agent} takes at least twice the usual number of tool calls, {usual}."
                )
                for found in long:
                    found.summary = whole.summary
                    whole.merge(found, self._keep)
                yield _Kind(LENGTH, agent, "minor"), whole  # a large task is long too

    def _problem(self, kind: _Kind, found: _Occurrences) -> Problem:
        runs, (first, last) = found.slices.runs, found.times or (None, None)
        share, where = float(f"{runs / self._everyone.runs:.3g}"), found.slices.concentration(self._everyone)
        examples = [example for _, example in sorted(found.examples, reverse=True)]
        return Problem(*kind, runs, share, found.summary, where, first, last, examples)


def problem_ids(run: AgentRun, results: Iterable[EvalResult]) -> list[str]:
    """The `id` of each problem that the run has. Unusual length is not among them, as it depends on other runs."""
    failures = (_of_failure(result, run) for result in results if result.outcome == "fail")
    return list(dict.fromkeys(kind.id for kind, _, _ in (*_of_run(run), *failures)))


def _median(counts: Counter[int]) -> int | None:
    """None for too few conversations to say what is usual."""
    left = (total := sum(counts.values())) / 2
    for length in sorted(counts) if total >= _ENOUGH_TO_COMPARE else ():
        if (left := left - counts[length]) <= 0:
            return length
    return None


def _of_failure(result: EvalResult, run: AgentRun) -> tuple[_Kind, str, Example]:
    """Any evaluator may set these keys, to anything."""
    said = {key: str(result.metadata.get(key) or "") for key in ("cause", "severity", "summary", "span_id", "evidence")}
    cause = said["cause"][:_EVIDENCE_LIMIT]
    kind = _Kind(result.evaluator, cause, "minor" if said["severity"] == "minor" else "major")
    summary = said["summary"] or f"{result.evaluator} fails{f': {cause}' if cause else ''}."
    evidence = said["evidence"] if said["summary"] else said["evidence"] or result.reason
    return kind, summary, Example(run.trace_id, said["span_id"] or run.span_id, evidence[:_EVIDENCE_LIMIT])


def _of_run(run: AgentRun) -> Iterator[tuple[_Kind, str, Example]]:
    if run.error is not None:
        cause = masked(run.error) or "no message"
        example = Example(run.trace_id, run.span_id, run.error[:_EVIDENCE_LIMIT])
        yield _Kind(CRASHES, cause, "major"), f"The run crashes: {cause}", example
    for name in (name for name, good in ratings(run.annotations, run.output).items() if not good):
        said = [each for each in run.annotations if each.name == name and is_good(each, run.output) is False][-1]
        evidence = said.comment or said.label or f"{name} {said.score:g}"
        example = Example(run.trace_id, run.span_id, evidence[:_EVIDENCE_LIMIT])
        yield _Kind(FEEDBACK, name, "major"), f"The run is rated bad ({name}).", example


@lru_cache(64)  # an outage gives many runs the same error
def masked(error: str) -> str:
    """An error's first line without the ids, numbers and quoted values in which like errors differ."""
    text = error.strip()
    line = (text.rpartition("\n")[2] if text.startswith("Traceback") else text[:400].partition("\n")[0])[:400]

    line = line.partition("Traceback (most")[0]

    def mask(found: re.Match[str]) -> str:
        value = found[0]
        is_status = re.fullmatch(r"\d{3}|.[A-Za-z_]+.", value) and _STATUS.search(line, 0, found.start())
        is_name = line.startswith(_NAMING_ERRORS) and value.strip("'\"").replace("_", "").isalpha()
        return value if is_status or is_name or value.rstrip(":").endswith(("Error", "Exception")) else "…"

    return _VARYING.sub(mask, line)[:160]

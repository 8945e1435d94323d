"""Matching runs to golden cases, and grading each case's runs as its trials."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from tracegrade.evaluators.wording import excerpt
from tracegrade.importing import to_case
from tracegrade.model.cases import DEFINITION_KEY, EVIDENCE_ISSUES_KEY, EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.model.runs import AgentRun
from tracegrade.report import case_result, snapshot
from tracegrade.report.trials import Snapshot
from tracegrade.suite.grading import Execution, Grader

_OF_A_RUN = ("_run", "_output", EVIDENCE_ISSUES_KEY)
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")  # editors curl them as people type


class Question(NamedTuple):
    """What the user said, without regard to case, spacing or the shape of quotes."""

    input: str
    earlier: tuple[str, ...]

    @classmethod
    def of(cls, text: str, conversation: list[dict[str, str]] | None) -> "Question":
        turns = conversation or []
        if turns and turns[-1] == {"role": "user", "content": text}:
            turns = turns[:-1]
        return cls(_plain(text), tuple(_plain(turn.get("content", "")) for turn in turns if turn.get("role") == "user"))


def _plain(text: str) -> str:
    return " ".join(normalize("NFC", text).translate(_STRAIGHT_QUOTES).casefold().split())


class Golden:
    def __init__(self, cases: Iterable[EvalCase], *, keep_unmatched: bool = True) -> None:
        self._cases = list(map(_expectations, cases))
        self._keep_unmatched = keep_unmatched
        self._by_id = {case.case_id: index for index, case in enumerate(self._cases) if case.case_id}
        self._by_input: defaultdict[str, list[tuple[int, Question]]] = defaultdict(list)
        for index, case in enumerate(self._cases):
            question = Question.of(case.input, case.conversation)
            self._by_input[question.input].append((index, question))
        self._runs: defaultdict[int, list[AgentRun]] = defaultdict(list)
        self._unmatched = 0

    def grade(self, runs: Iterable[AgentRun], grader: Grader) -> Iterator[CaseResult]:
        """First the runs that match no case, as they come. Then every case, in order."""
        self._runs.clear()
        self._unmatched = 0
        yield from grader.grade_cases(map(to_case, self._set_matched_aside(runs)))
        matched = [(case, self._runs.get(index, [])) for index, case in enumerate(self._cases)]
        trials = grader.grade_all(execution for pair in matched for execution in _executions(*pair))
        for _, its_runs in matched:
            yield case_result(list(islice(trials, len(its_runs) or 1)))

    def execution(self, run: AgentRun) -> Execution | None:
        """One run by itself, as a trial of the case that it matches."""
        if self._cases and (index := self._match(run)) is not None:
            return next(_executions(self._cases[index], [run]))
        return Execution.of(to_case(run), run.output or "") if self._keep_unmatched else None

    def counts(self) -> dict[str, int]:
        """Of the last `grade`, once it has been read to its end."""
        return {
            "golden_cases": len(self._cases),
            "cases_without_runs": len(self._cases) - len(self._runs),
            "matched_runs": sum(map(len, self._runs.values())),
            "unmatched_runs": self._unmatched,
        }

    def _set_matched_aside(self, runs: Iterable[AgentRun]) -> Iterator[AgentRun]:
        for run in runs:
            if (index := self._match(run)) is not None:
                self._runs[index].append(run)
                continue
            self._unmatched += 1
            if self._keep_unmatched:
                yield run

    def _match(self, run: AgentRun) -> int | None:
        for case_id in (run.case_id, f"{run.trace_id}:{run.span_id}"):
            if case_id in self._by_id:
                return self._by_id[case_id]
        asked = Question.of(run.input or "", run.conversation)
        alike = self._by_input.get(asked.input, []) if asked.input else []
        # "Yes, please" means something else in each conversation, so earlier turns count where both sides have them.
        found = [index for index, question in alike if question == asked]
        found = found or [index for index, question in alike if not (question.earlier and asked.earlier)]
        if len(found) > 1:
            first, second = (self._name(index) for index in found[:2])
            raise InputError(
                f"The run in trace {run.trace_id} is ambiguous: its input matches both {first} and {second}. "
                "Remove one, or name the case on the run's spans (tracegrade.case.id)."
            )
        return found[0] if found else None

    def _name(self, index: int) -> str:
        case = self._cases[index]
        return f"case {case.case_id!r}" if case.case_id else f"case {index + 1} ({excerpt(case.input)!r})"


def lasting_tags(tags: list[str]) -> list[str]:
    """A key=value tag, such as a version, describes the one run. Later runs bring their own."""
    return [tag for tag in tags if "=" not in tag]


def _expectations(case: EvalCase) -> EvalCase:
    """Without what an earlier run did, which must not be graded in place of a new one."""
    if "_run" in case.metadata:
        case = replace(case, context=None, tags=lasting_tags(case.tags))
    metadata = {key: value for key, value in case.metadata.items() if key not in _OF_A_RUN}
    return replace(case, agent_trace=None, metadata=metadata)


def _executions(case: EvalCase, runs: list[AgentRun]) -> Iterator[Execution]:
    if not runs:
        yield Execution.not_run(case, "No run matched this case.")
        return
    defined = _labelled(case, runs)
    for run_index, recorded in enumerate(map(to_case, runs), 1):
        seen = replace(
            defined.case,
            input=recorded.input or case.input,
            context=case.context or recorded.context,
            conversation=recorded.conversation or case.conversation,
            agent_trace=recorded.agent_trace,
            metadata=case.metadata | recorded.metadata,
        )
        yield Execution.of(seen, recorded.metadata["_output"], defined=defined, run_index=run_index)


def _labelled(case: EvalCase, runs: list[AgentRun]) -> Snapshot:
    """The case with the tags, and failing its own the source, on which all its runs agree."""
    written = snapshot(case)
    tags = [tag for tag in runs[0].tags if tag not in case.tags and all(tag in run.tags for run in runs)]
    conversations = {run.conversation_id for run in runs}
    source = case.source_id or (conversations.pop() if len(conversations) == 1 else None)
    if not tags and source == case.source_id:
        return written
    metadata = {**case.metadata, DEFINITION_KEY: written.digest}
    return snapshot(replace(case, case_id=written.case_id, tags=case.tags + tags, source_id=source, metadata=metadata))

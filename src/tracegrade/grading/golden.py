"""Matching runs to golden cases, whose trials they then are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tracegrade.evaluators.wording import excerpt
from tracegrade.grading.executions import Execution
from tracegrade.importing.cases import steps_of
from tracegrade.model.cases import EvalCase, Snapshot
from tracegrade.model.errors import InputError
from tracegrade.model.feedback import plain_text
from tracegrade.model.runs import AgentRun


class Question(NamedTuple):
    """What the user said, without regard to case, spacing or the shape of quotes."""

    input: str
    earlier: tuple[str, ...]

    @classmethod
    def of(cls, text: str, earlier_turns: list[dict[str, str]]) -> "Question":
        said = [plain_text(turn.get("content", "")) for turn in earlier_turns if turn.get("role") == "user"]
        return cls(plain_text(text), tuple(said))


class Golden:
    def __init__(self, cases: Sequence[EvalCase], *, keep_unmatched: bool = True) -> None:
        """The cases come from a file, so JSON holds them and nobody else changes them."""
        self.cases = cases
        self.keep_unmatched = keep_unmatched
        self._by_id = {case.case_id: index for index, case in enumerate(cases) if case.case_id}
        self._by_input: defaultdict[str, list[tuple[int, Question]]] = defaultdict(list)
        for index, case in enumerate(cases):
            question = Question.of(case.input, case.earlier_turns)
            self._by_input[question.input].append((index, question))

    def match(self, run: AgentRun) -> int | None:
        """The position of the run's case."""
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

    def executions(self, index: int, runs: Sequence[AgentRun]) -> list[Execution]:
        """Of one case, from the runs that match it in order of starting."""
        case = self.cases[index].expectations()
        if self.cases[index].run:
            case.tags = lasting_tags(case.tags)
        if not runs:
            return [Execution.not_run(case, "No run matched this case.")]
        defined = _labelled(case, runs)
        executions = []
        for run_index, run in enumerate(runs, 1):
            seen = defined.case.with_run(run)
            seen.input, seen.agent_trace, seen.metadata = run.input or case.input, steps_of(run), case.metadata
            seen.context = case.context or run.documents or None
            seen.conversation = run.conversation or case.conversation
            executions.append(Execution.of_run(run, seen, defined, run_index))
        return executions

    def execution(self, run: AgentRun) -> Execution | None:
        """One run by itself, as a trial of the case that it matches."""
        if self.cases and (index := self.match(run)) is not None:
            return self.executions(index, [run])[0]
        return Execution.of_run(run) if self.keep_unmatched else None

    def _name(self, index: int) -> str:
        case = self.cases[index]
        return f"case {case.case_id!r}" if case.case_id else f"case {index + 1} ({excerpt(case.input)!r})"


def lasting_tags(tags: list[str]) -> list[str]:
    """A key=value tag, such as a version, describes the one run. Later runs bring their own."""
    return [tag for tag in tags if "=" not in tag]


def _labelled(case: EvalCase, runs: Sequence[AgentRun]) -> Snapshot:
    """The case with the tags, and failing its own the source, on which all its runs agree."""
    written = Snapshot(case)
    tags = [tag for tag in runs[0].tags if tag not in case.tags and all(tag in run.tags for run in runs)]
    conversations = {run.conversation_id for run in runs}
    source = case.source_id or (conversations.pop() if len(conversations) == 1 else None)
    if not tags and source == case.source_id:
        return written
    labelled = replace(written.case, case_id=written.case_id, tags=case.tags + tags, source_id=source)
    return Snapshot(labelled.noting(definition=written.digest))

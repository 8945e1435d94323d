"""Supplying the engine with a batch's runs: alone, with their golden case, or with their conversation."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import tee
from typing import TYPE_CHECKING, Any

from msgspec import structs

from tracegrade.batch.buckets import RunGroup, RunHandler, start_order
from tracegrade.batch.pipeline import Batch
from tracegrade.grading import Execution, Grader
from tracegrade.grading.conversations import MAX_EARLIER_RUNS, add_history, completed_history, link_turns
from tracegrade.model.results import CaseResult
from tracegrade.model.runs import AgentRun
from tracegrade.pricing import pricing_record
from tracegrade.report import Header

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

    from tracegrade.grading.golden import Golden

_CASE, _CONVERSATION, _RUN = "case ", "conversation ", "run "
_GOLDEN_COUNTS = ("golden_cases", "cases_without_runs", "matched_runs", "unmatched_runs")


@dataclass(kw_only=True)
class Grading(RunHandler):
    """The sinks get each case's result: first the runs that match no golden case, then every golden case."""

    grader: Grader
    golden: "Golden | None" = None
    wanted: Callable[[AgentRun], bool] | None = None
    """Which runs to grade, if not all. The others still count as their conversation's history."""
    on_cluster: bool = False
    watch: Callable[[Iterable[CaseResult]], Iterator[CaseResult]] = iter

    def __post_init__(self) -> None:
        self._by_conversation = self.grader.reads_conversations
        # Judges share their limits among the processes of one machine, so a cluster sends their runs back.
        self._sends_back = self.on_cluster and any(each.remote for each in self.grader.evaluators)

    def key_of(self, run: AgentRun) -> str | None:
        if self._by_conversation and run.conversation_id:
            return f"{_CONVERSATION}{run.service!r} {run.conversation_id}"
        if (case_key := self._case_key(run)) and not self.groups_twice:
            return case_key
        return f"{_RUN}{run.trace_id}{run.span_id}" if case_key or self._sends_back else None

    def _case_key(self, run: AgentRun) -> str | None:
        return f"{_CASE}{index}" if self.golden and (index := self.golden.match(run)) is not None else None

    @property
    def groups_twice(self) -> bool:
        """A run that matches a golden case is a turn of its conversation first."""
        return self._by_conversation and self.golden is not None

    def regrouped(self, runs: list[AgentRun]) -> Iterator[tuple[str, AgentRun]]:
        for position, run in enumerate(runs):
            if key := self._case_key(run):
                earlier = runs[max(0, position - MAX_EARLIER_RUNS) : position]
                yield key, structs.replace(run, history=completed_history(run, earlier))

    def expected_keys(self) -> Iterable[str]:
        return (f"{_CASE}{index}" for index in range(len(self.golden.cases) if self.golden else 0))

    def items(self, groups: Iterable[RunGroup], counts: Counter[str]) -> Iterable[tuple[bytes, CaseResult]]:
        ahead, behind = tee(case for key, runs in groups for case in self._cases(key or _RUN, runs, counts))
        results = self.watch(self.grader.grade_cases(executions for _, executions in ahead))
        return zip((order for order, _ in behind), results, strict=True)

    def _cases(self, key: str, runs: list[AgentRun], counts: Counter[str]) -> Iterator[tuple[bytes, list[Execution]]]:
        if self.golden and key.startswith(_CASE):
            index = int(key.removeprefix(_CASE))
            counts["golden_cases"] += 1
            counts["matched_runs" if runs else "cases_without_runs"] += len(runs) or 1
            if (runs := list(filter(self.wanted, runs))) or self.wanted is None:
                yield b"~%012d" % index, self.golden.executions(index, runs)
            return
        matched = [self._case_key(run) is not None for run in runs] if self.groups_twice else [False] * len(runs)
        if self.golden:
            counts["unmatched_runs"] += matched.count(False)
            if not self.golden.keep_unmatched:
                return
        if is_conversation := key.startswith(_CONVERSATION):
            add_history(runs)
        turns = list(map(Execution.of_run, runs))
        if is_conversation:
            link_turns(turns)
        for run, turn, has_case in zip(runs, turns, matched, strict=True):
            if not has_case and (self.wanted is None or self.wanted(run)):
                yield start_order(run), [turn]

    def share_among(self, processes: "BaseContext") -> None:
        for evaluator in self.grader.evaluators:
            evaluator.share_among(processes)

    def header(self, name: str, batch: Batch) -> Header:
        counts = batch.counts
        sources: dict[str, Any] = {"runs": counts.runs, "ignored_traces": counts.ignored_traces}
        if self.golden:
            sources |= {key: counts.of_handler[key] for key in _GOLDEN_COUNTS}
        if (selection := self.settings.selection).sample < 1:
            sources |= {"sample": selection.sample, "seed": selection.seed}
        additions = {
            "evaluators": self.grader.fingerprints,
            "sources": sources,
            "pricing": pricing_record(counts.rates),
        }
        return Header(name, "", batch.losses.sentences(), additions)

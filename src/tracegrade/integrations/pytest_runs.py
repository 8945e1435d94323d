"""What the `agent_runs` fixture gives a test."""

from collections.abc import Awaitable, Callable, Iterable, Iterator

from tracegrade.acceptance import AcceptancePolicy, NotAccepted
from tracegrade.evaluators import EvaluatorLike
from tracegrade.evaluators.evidence import tool_history
from tracegrade.evaluators.wording import excerpt
from tracegrade.grading import Execution, Grader, case_result
from tracegrade.model.cases import EvalCase, snapshot
from tracegrade.model.results import Trial
from tracegrade.model.runs import AgentRun
from tracegrade.model.tracer import AgentTracer
from tracegrade.pricing import PriceList
from tracegrade.report import EvalReport
from tracegrade.suite.observations import Observation, observing, taking_text, undelivered

_RUNS_SHOWN = 5
_WORDS = {"fail": "failed", "skipped": "could not be measured", "error": "broke"}


class TracedRun:
    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.output = execution.output

    @property
    def record(self) -> AgentRun | None:
        """Tool calls, model calls, tokens and cost. None when the tracer could not see the whole run."""
        return self.execution.case.run

    def assert_passes(self, *evaluators: EvaluatorLike) -> None:
        """A check that could not be measured does not pass."""
        __tracebackhide__ = True
        [trial] = Grader(evaluators).grade_all([self.execution])
        if missed := sum(result.outcome != "pass" for result in trial.results):
            raise AssertionError(f"{missed} of {len(trial.results)} checks did not pass.\n{_explain(trial)}")


class AgentRuns:
    """The runs of one test. An exception in the agent reaches the test as it is."""

    def __init__(self, tracer: AgentTracer, prices: PriceList) -> None:
        self._tracer = tracer
        self._prices = prices
        self._runs: list[TracedRun] = []

    def run(self, agent: Callable[..., str], case: str | EvalCase) -> TracedRun:
        __tracebackhide__ = True
        case = EvalCase(case) if isinstance(case, str) else case
        with observing(case, self._tracer) as observed:
            observed.set_output(self._tracer.instrument(taking_text(agent))(case.input))
        return self._keep(agent, case, observed)

    async def run_async(self, agent: Callable[..., Awaitable[str]], case: str | EvalCase) -> TracedRun:
        __tracebackhide__ = True
        case = EvalCase(case) if isinstance(case, str) else case
        with observing(case, self._tracer) as observed:
            observed.set_output(await self._tracer.instrument(taking_text(agent))(case.input))
        return self._keep(agent, case, observed)

    def _keep(self, agent: Callable[..., object], case: EvalCase, observed: Observation) -> TracedRun:
        defined, observed.not_run = snapshot(case), undelivered(case, agent)
        run_index = 1 + sum(run.execution.defined == defined for run in self._runs)
        execution = observed.execution(case, self._prices, defined=defined, run_index=run_index)
        self._runs.append(run := TracedRun(execution))
        return run

    def report(self, *evaluators: EvaluatorLike) -> EvalReport:
        """Grade every run so far. Runs of one case are its trials."""
        grader = Grader(evaluators)
        by_case: dict[tuple[str, str], list[Trial]] = {}
        for trial in grader.grade_all(run.execution for run in self._runs):
            by_case.setdefault((trial.case_id, trial.case_digest), []).append(trial)
        return EvalReport(
            "pytest", list(map(case_result, by_case.values())), tracegrade={"evaluators": grader.fingerprints}
        )

    def assert_accepted(self, policy: AcceptancePolicy, *evaluators: EvaluatorLike) -> None:
        """Both a rejection and an indeterminate decision fail the test."""
        __tracebackhide__ = True
        report = self.report(*evaluators)
        decision = policy.evaluate(report)
        if decision.findings:
            trials = (trial for result in report for trial in result.trials)
            raise AssertionError(
                "\n\n".join([f"{report.summary.headline}. {NotAccepted(decision)}", *_explain_some(trials)])
            )


def _explain_some(trials: Iterable[Trial]) -> Iterator[str]:
    """Failures come before what was only unmeasured."""
    missed = [trial for trial in trials if any(result.outcome != "pass" for result in trial.results)]
    missed.sort(key=lambda trial: trial.status != "failed_quality")
    yield from map(_explain, missed[:_RUNS_SHOWN])
    if len(missed) > _RUNS_SHOWN:
        yield f"And {len(missed) - _RUNS_SHOWN} more."


def _explain(trial: Trial) -> str:
    history = tool_history(trial.evaluation_case)
    calls = [f"{call.name}({call.arguments or ''})" for call in history.calls] if history else ["not recorded"]
    missed = (result for result in trial.results if result.outcome != "pass")
    lines = [f"{it.name} {_WORDS[it.outcome]}: {it.reason}".removesuffix(": ") for it in missed]
    lines += [
        f"  input:  {excerpt(trial.case.input, 300)!r}",
        f"  tools:  {excerpt(', '.join(calls), 600) or 'none'}",
        f"  output: {excerpt(trial.output, 300)!r}",
    ]
    return "\n".join(lines)

"""The little that is kept of each run, and many such runs in columns."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from sys import intern
from typing import TypeAlias

import msgspec
from msgspec import Struct

from tracegrade.analysis.changes.columns import Series, Strings, Texts
from tracegrade.analysis.changes.templates import undated
from tracegrade.analysis.keys import keys_of
from tracegrade.analysis.totals import Totals
from tracegrade.model.feedback import is_correction, ratings
from tracegrade.model.results import CaseResult, EvalResult
from tracegrade.model.runs import AgentRun, ModelCall, OfferedTool

Observation: TypeAlias = tuple[str, str, float]
"""A quantity, the tool, model, check or feedback that it is of, and an amount."""

TOKEN_KINDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
FAILED = "failed"
"""The name of the change in `model_calls` that is in the share of them that fail."""

_MOST_VALUES = 5000
_MOST_KEYS = 200
_MOST_AGENTS = 30
_REMARK_LENGTH = 120


class RunFacts(Struct, array_like=True, gc=False):
    trace_id: str
    started_at: str | None
    keys: dict[str, str]
    observations: list[Observation]
    """What was not recorded has none."""
    remarks: list[tuple[str, str, str]]
    """Why something failed, under the quantity and subject of its observation."""
    prompts: dict[str, str]
    """Without their dates and retrieved documents, by agent. That of the run's own agent is under no name."""
    tools_offered: str | None
    """A JSON object of each tool's definition by its name."""


def facts_of(run: AgentRun, results: Iterable[EvalResult] = ()) -> RunFacts:
    observations = [*_of_run(run), *_of_models(run), *_of_tools(run), *(_of_feedback(run) if run.annotations else ())]
    remarks = [("tool_failed", call.name, call.error) for call in run.tool_calls or () if call.error]
    remarks += [("model_call", FAILED, call.error) for call in run.llm_calls if call.error]
    if run.error:
        remarks.append(("failed", "", run.error))
    for result in results:
        if (outcome := result.outcome) in ("pass", "fail"):
            observations.append(("check_failed", result.evaluator, outcome == "fail"))
            if outcome == "fail" and isinstance(summary := result.metadata.get("summary"), str):
                remarks.append(("check_failed", result.evaluator, summary))
    return RunFacts(
        run.trace_id,
        run.started_at,
        keys_of(run),
        [(quantity, subject, float(amount)) for quantity, subject, amount in observations],
        [(quantity, subject, text.strip().partition("\n")[0][:_REMARK_LENGTH]) for quantity, subject, text in remarks],
        _prompts(run),
        None if run.tools_offered is None else _definitions(msgspec.json.encode(run.tools_offered)),
    )


def _prompts(run: AgentRun) -> dict[str, str]:
    first = next((call.agent for call in run.llm_calls if not (call.side or call.embedding)), None)
    prompts = {name or "(unnamed)": text for name, text in run.other_prompts.items()}
    if run.system_prompt is not None:
        prompts[first if first and first != run.agent else ""] = run.system_prompt
    for document in run.documents:
        if " " in document:
            prompts = {name: text.replace(document, "") for name, text in prompts.items()}
    return {name: undated(text) for name, text in prompts.items()}


@lru_cache(64)  # an agent has the same tools in most runs
def _definitions(encoded: bytes) -> str:
    tools = msgspec.json.decode(encoded, type=list[OfferedTool])
    return _json({tool.name: _definition(tool) for tool in tools})


def _definition(tool: OfferedTool) -> str:
    return "\n".join([undated(tool.description or ""), _schema_lines(msgspec.json.encode(tool.parameters or {}))])


@lru_cache(512)
def _schema_lines(encoded: bytes) -> str:
    """A line for each parameter, so that an edit shows as that parameter's."""
    schema = msgspec.json.decode(encoded)
    lines = []
    if isinstance(schema.get("properties"), dict) and isinstance(schema.get("required", []), list):
        required = schema.pop("required", [])
        for name, its in sorted(schema.pop("properties").items()):
            lines.append(f"{'required' if name in required else 'optional'} parameter {name}: {_json(its)}")
    return "\n".join([*lines, _json(schema)] if schema else lines)


def _json(value: object) -> str:
    return msgspec.json.encode(value, order="sorted").decode()


def _of_run(run: AgentRun) -> Iterator[Observation]:
    yield "runs", "", 1
    if run.error is not None or "unfinished" not in run.gaps:
        yield "failed", "", run.error is not None
    if run.latency_ms is not None and "unfinished" not in run.gaps:
        yield "latency", "", run.latency_ms


def _of_models(run: AgentRun) -> Iterator[Observation]:
    calls = [call for call in run.llm_calls if not call.embedding]
    if calls and run.all_calls_seen:
        yield "model_calls", "", len(calls)
    yield from (("model_call", FAILED, call.error is not None) for call in run.llm_calls)
    if models := {call.model for call in run.llm_calls if call.model and not call.refused}:
        yield "names_models", "", 1
        yield from (("calls_model", model, 1) for model in sorted(models))
    if counted := [call for call in calls if call.input_tokens is not None and call.output_tokens is not None]:
        yield "counted_calls", "", len(counted)
        yield from _usage("", "", counted)
        if any(call.cache_read_tokens is not None for call in counted):
            yield "records_cache", "", 1
    if (cost := Totals.of(run).cost_usd) is not None:
        yield "cost", "", cost
        answered = [call for call in run.llm_calls if not call.refused]
        yield "priced_calls", "", len(answered)
        for model in {_price_name(call) for call in answered}:
            yield from _usage("priced_", model, [call for call in answered if _price_name(call) == model])


def _price_name(call: ModelCall) -> str:
    return f"{call.provider or ''}\n{call.model or ''}\n{call.request_model or ''}"


def _usage(prefix: str, model: str, calls: list[ModelCall]) -> Iterator[Observation]:
    for kind in TOKEN_KINDS:
        tokens = 0
        for call in calls:
            if (count := getattr(call, kind)) and count > 0:
                tokens += count
        if tokens:
            yield prefix + kind, model, tokens


def _of_tools(run: AgentRun) -> Iterator[Observation]:
    if run.tool_calls is None:
        return
    if run.all_calls_seen:
        yield "lists_tools", "", 1
        yield from (("calls_tool", name, 1) for name in sorted({call.name for call in run.tool_calls}))
        # A handoff that is a tool of its own is counted as that.
        tools = " ".join(call.name for call in run.tool_calls).lower()
        agents = {call.agent for call in run.llm_calls if call.agent and call.agent != run.agent}
        yield from (("calls_agent", name, 1) for name in sorted(agents) if name.lower().replace(" ", "_") not in tools)
    for call in run.tool_calls:
        if call.succeeded is not None:
            yield "tool_failed", call.name, not call.succeeded
        if call.latency_ms is not None:
            yield "tool_latency", call.name, call.latency_ms


def _of_feedback(run: AgentRun) -> Iterator[Observation]:
    yield from (("rated_bad", name, not good) for name, good in ratings(run.annotations, run.output).items())
    for annotation in run.annotations:
        if annotation.score is not None and not is_correction(annotation):
            yield "score", annotation.name, annotation.score


class FactRows:
    """The sink of graded runs that keeps their facts. All that it has is in its rows."""

    def add(self, result: CaseResult) -> bytes | None:
        run = result.trials[0].run
        return msgspec.msgpack.encode(facts_of(run, result.results)) if run else None

    def merge(self, other: "FactRows") -> None:
        pass

    @staticmethod
    def finish(rows: Iterable[bytes]) -> Iterator[RunFacts]:
        return map(msgspec.msgpack.Decoder(RunFacts).decode, rows)


class Traffic:
    """Runs by their position. Give them in order of starting."""

    def __init__(self, facts: Iterable[RunFacts] = ()) -> None:
        self.trace_ids, self.times = Strings(), Strings()
        self.conversations = array("I")
        """Each is numbered as its first run. A run outside any has its own."""
        self.values: dict[str, list[str | None]] = {}
        """By key, for the keys that do not have a value of their own for nearly every run."""
        self.columns: defaultdict[tuple[str, str], Series] = defaultdict(Series)
        self.remarks: defaultdict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        self.prompts: defaultdict[str, Texts] = defaultdict(Texts)
        self.toolsets = Texts()
        self._first_runs: dict[str, int] = {}
        self._distinct: dict[str, dict[str, str]] = {}
        self.extend(facts)

    def __len__(self) -> int:
        return len(self.trace_ids)

    def extend(self, facts: Iterable[RunFacts]) -> None:
        columns = self.columns
        for run, each in enumerate(facts, len(self)):
            keys = each.keys
            self.trace_ids.append(each.trace_id)
            self.times.append(each.started_at or (self.times[-1] if run else ""))
            conversation = keys.get("conversation")
            self.conversations.append(self._first_runs.setdefault(conversation, run) if conversation else run)
            self._add_keys(run, keys)
            for quantity, subject, amount in each.observations:
                columns[quantity, subject].add(run, amount)
            for quantity, subject, text in each.remarks:
                self.remarks[quantity, subject][run] = intern(text)
            group = keys.get("service"), keys.get("agent"), keys.get("release")
            for agent, prompt in each.prompts.items():
                if agent in self.prompts or len(self.prompts) < _MOST_AGENTS:
                    self.prompts[agent].add(run, prompt, group)
            self.toolsets.add(run, each.tools_offered, group)

    def _add_keys(self, run: int, keys: dict[str, str]) -> None:
        for key in keys:
            if key not in self._distinct and key != "conversation" and len(self.values) < _MOST_KEYS:
                self._distinct[key], self.values[key] = {}, [None] * run
        for key, values in list(self.values.items()):
            value, distinct = keys.get(key), self._distinct[key]
            values.append(value if value is None else distinct.setdefault(value, value))
            if len(distinct) > _MOST_VALUES:
                del self.values[key]
                distinct.clear()

    def column(self, quantity: str, subject: str = "") -> Series:
        return self.columns.get((quantity, subject)) or Series()

    def subjects(self, quantity: str) -> list[str]:
        """The most often observed first."""
        found = [(-len(column), subject) for (name, subject), column in self.columns.items() if name == quantity]
        return [subject for _, subject in sorted(found)]

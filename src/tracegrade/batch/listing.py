"""The runs that `tracegrade runs` lists, and their order. Rows are sorted on disk, like any others."""

import struct
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tracegrade.batch.buckets import RunGroup, RunHandler, start_order
from tracegrade.model.runs import AgentRun


def _tokens(run: AgentRun) -> int | None:
    given, produced = run.usage.input_tokens, run.usage.output_tokens
    return None if given is None or produced is None else given + produced


def _started(run: AgentRun) -> float | None:
    digits = "".join(filter(str.isdigit, run.started_at or ""))
    return int(digits[2:]) if digits else None  # without the century, a float holds the milliseconds


RUN_FIGURES: dict[str, Callable[[AgentRun], float | None]] = {
    "started_at": _started,
    "cost_usd": lambda run: run.cost_usd,
    "latency_ms": lambda run: run.latency_ms,
    "tokens": _tokens,
    "input_tokens": lambda run: run.usage.input_tokens,
    "output_tokens": lambda run: run.usage.output_tokens,
    "llm_calls": lambda run: len(run.llm_calls),
    "tool_calls": lambda run: None if run.tool_calls is None else len(run.tool_calls),
    "failed": lambda run: run.error is not None,
    "gaps": lambda run: len(run.gaps),
}


@dataclass(kw_only=True)
class Listing(RunHandler):
    figure: str | None = None
    descending: bool = False

    def items(self, groups: Iterable[RunGroup], counts: Counter[str]) -> Iterable[tuple[bytes, AgentRun]]:
        trace = self.settings.selection.trace
        return ((self._order(run), run) for _, runs in groups for run in runs if run.trace_id.startswith(trace))

    def _order(self, run: AgentRun) -> bytes:
        """A run whose figure is unknown comes last, in either direction."""
        if self.figure is None:
            return start_order(run)
        if (value := RUN_FIGURES[self.figure](run)) is None:
            return b"1" + start_order(run)
        packed = struct.pack(">d", max(0.0, value))  # the bytes of such floats sort as they do
        return b"0" + (bytes(255 - byte for byte in packed) if self.descending else packed) + start_order(run)

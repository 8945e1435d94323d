"""What changed, as plain data."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

from tracegrade.model.words import dollars, duration

What: TypeAlias = Literal[
    "system_prompt",
    "tools_offered",
    "model",
    "traffic_mix",
    "tool_errors",
    "tool_latency",
    "run_errors",
    "cache_share",
    "tool_use",
    "check",
    "model_calls",
    "input_tokens",
    "output_tokens",
    "latency",
    "cost",
    "feedback",
]
"""In the order in which one can cause another."""

Basis: TypeAlias = Literal["baseline", "time", "releases", "largest_change"]
Unit: TypeAlias = Literal["share", "usd", "ms", "number"]
FEWEST_CONVERSATIONS = 5
"""On each side, for anything to be said."""


def show(value: float | str | None, unit: Unit) -> str:
    if not isinstance(value, float | int):
        return value or "none"
    if unit == "share":
        return f"{value:.{0 if 0.095 <= value <= 0.99 else 1}%}".replace(".0%", "%")
    if unit == "number":
        return f"{value:,.{0 if abs(value) >= 20 else 2}f}"
    return dollars(value) if unit == "usd" else duration(value)


class Change(Struct, kw_only=True):
    what: What
    name: str | None
    """The check, tool, feedback or attribute concerned."""
    where: dict[str, str]
    """The slice to which the change is confined. Empty when it is everywhere."""
    before: float | str | None
    after: float | str | None
    summary: str
    examples: list[str]
    """Trace ids of runs after the change."""
    unit: Unit
    diff: list[str] = []
    """Of an edited text: its sentences, each after "- " or "+ "."""
    parts: dict[str, float] = {}
    """Of a change in cost: the dollars a run that are due to each cause. They add up to `after - before`."""
    series: tuple[list[float], list[float]] = ([], [])
    """For a chart: the value in successive stretches of the runs before, and of those after."""

    def show(self, value: float | str | None) -> str:
        return show(value, self.unit)

    def to_dict(self) -> dict[str, Any]:
        names = ("what", "name", "where", "before", "after", "summary", "examples")
        extras = {"diff": self.diff, "parts": self.parts}
        return {name: getattr(self, name) for name in names} | {name: it for name, it in extras.items() if it}


class Period(Struct, frozen=True):
    label: str
    runs: int
    conversations: int
    """A run outside any conversation counts as one."""


class Explanation(Struct, kw_only=True):
    basis: Basis
    """How the two sides were chosen."""
    chosen: str
    """The same, as a sentence."""
    before: Period
    after: Period
    changes: list[Change]
    """Causes before their consequences."""
    notes: list[str] = []
    """What else differs between the sides, and what could not be compared."""

    @property
    def conclusion(self) -> str:
        """What to say when there is no change to list."""
        is_known = min(self.before.conversations, self.after.conversations) >= FEWEST_CONVERSATIONS
        return "No change shows beyond chance." if is_known else "There are too few runs to compare."

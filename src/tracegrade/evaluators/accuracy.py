"""Comparing the tool calls with the expected ones."""

import json
from typing import Any, Literal, TypeAlias

from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.evidence import PARTLY_RECORDED, ToolHistory
from tracegrade.evaluators.tools import ToolCheck, is_tool
from tracegrade.evaluators.wording import excerpt
from tracegrade.files.settings import typed
from tracegrade.model.cases import EvalCase
from tracegrade.model.results import EvalResult
from tracegrade.model.runs import ToolUse

ArgumentMatch: TypeAlias = Literal["subset", "exact", "ignore"]
_Fits: TypeAlias = list[list[bool]]
"""For each expected call, which of the actual calls could be it."""


class ToolCallAccuracy(ToolCheck):
    """The calls match `expected_tool_calls`, and `metadata["expected_tool_arguments"]` where that is given.

    The score is the matched calls over the expected ones, plus the unexpected ones with `penalize_unexpected`.
    """

    name = "tool_call_accuracy"

    def __init__(
        self,
        require_order: bool = False,
        threshold: float = 1.0,
        *,
        penalize_unexpected: bool = False,
        arguments: ArgumentMatch = "subset",
    ) -> None:
        Evaluator.__init__(self, threshold)
        self.require_order = require_order
        self.penalize_unexpected = penalize_unexpected
        self.arguments = typed(arguments, ArgumentMatch, "arguments")

    def _check(self, case: EvalCase, history: ToolHistory) -> EvalResult:
        if case.expected_tool_calls is None:
            return self._skipped("The case has no expected_tool_calls.")
        expected = self._expected(case.expected_tool_calls, case.metadata.get("expected_tool_arguments"))
        worst = self._score(expected, history, hopeful=False)
        best = self._score(expected, history, hopeful=True)
        if worst < self.threshold <= best:
            return self._skipped("The arguments were not recorded." if history.complete else PARTLY_RECORDED)
        with_arguments = any(call.arguments is not None for call in expected)
        reason = f"Expected {_show(expected, with_arguments)}; called {_show(history.calls, with_arguments)}."
        return self._result(worst if worst >= self.threshold else best, reason)

    def _expected(self, names: list[str], arguments: list[dict[str, Any] | None] | None) -> list[ToolUse]:
        if arguments is None or self.arguments == "ignore":
            return [ToolUse(name) for name in names]
        if not isinstance(arguments, list) or len(arguments) != len(names):
            raise ValueError("expected_tool_arguments must be a list with an entry for each of expected_tool_calls.")
        return [ToolUse(name, wanted) for name, wanted in zip(names, arguments, strict=True)]

    def _score(self, expected: list[ToolUse], history: ToolHistory, *, hopeful: bool) -> float:
        """The score if all that went unrecorded was right (`hopeful`), or wrong."""
        fits = [[self._fits(wanted, call, hopeful) for call in history.calls] for wanted in expected]
        matched = _match_in_order(fits, len(history.calls)) if self.require_order else _match_in_any_order(fits)
        counts_unexpected = self.penalize_unexpected or not expected
        total = len(expected) + (len(history.calls) - matched if counts_unexpected else 0)
        if not history.complete and hopeful:
            matched = len(expected)
        elif not history.complete and counts_unexpected:
            return 0.0
        return matched / total if total else 1.0

    def _fits(self, wanted: ToolUse, call: ToolUse, hopeful: bool) -> bool:
        if not is_tool(wanted.name, call.name):
            return False
        if wanted.arguments is None:
            return True
        if call.arguments is None:
            return hopeful
        return _agrees(wanted.arguments, call.arguments, subset=self.arguments == "subset")


def _agrees(wanted: Any, actual: Any, *, subset: bool) -> bool:
    """Equality as in JSON, where true is not 1. With `subset`, objects at any depth may have more keys."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        same_keys = wanted.keys() <= actual.keys() if subset else wanted.keys() == actual.keys()
        return same_keys and all(_agrees(value, actual[key], subset=subset) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        pairs = zip(wanted, actual, strict=False)
        return len(wanted) == len(actual) and all(_agrees(*pair, subset=subset) for pair in pairs)
    return bool(wanted == actual) and isinstance(wanted, bool) == isinstance(actual, bool)


def _match_in_order(fits: _Fits, calls: int) -> int:
    """The length of the longest common subsequence."""
    lengths = [0] * (calls + 1)
    for row in fits:
        previous, lengths = lengths, [0]
        for index, fit in enumerate(row):
            lengths.append(previous[index] + 1 if fit else max(previous[index + 1], lengths[index]))
    return lengths[-1]


def _match_in_any_order(fits: _Fits) -> int:
    """The size of a maximum matching: a loose expectation must not use up the call that a strict one needs."""
    owners: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for call in sorted((call for call, fit in enumerate(fits[wanted]) if fit), key=owners.__contains__):
            if call not in tried:
                tried.add(call)
                # An owner that fits the very same calls has nowhere better to go.
                if call not in owners or (fits[owners[call]] != fits[wanted] and place(owners[call], tried)):
                    owners[call] = wanted
                    return True
        return False

    return sum(place(wanted, set()) for wanted in range(len(fits)))


def _show(calls: list[ToolUse], with_arguments: bool) -> str:
    shown = [
        f"{call.name}({excerpt(json.dumps(call.arguments, ensure_ascii=False, default=repr))})"
        if with_arguments and call.arguments is not None
        else call.name
        for call in calls
    ]
    return excerpt(", ".join(shown), 1000) or "no tools"

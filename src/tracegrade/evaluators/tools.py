"""Checks on which tools ran. What was seen can fail; "none was seen" passes only when the record is whole."""

import json
from abc import abstractmethod
from collections import Counter

from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.evidence import NO_TOOL_CALLS, PARTLY_RECORDED, ToolHistory, tool_history
from tracegrade.evaluators.wording import excerpt, listed
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import EvalResult


class ToolCheck(Evaluator):
    needs_output = False

    def __init__(self) -> None:
        super().__init__(1.0)

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        history = tool_history(case)
        return self._skipped(NO_TOOL_CALLS) if history is None else self._check(case, history)

    @abstractmethod
    def _check(self, case: EvalCase, history: ToolHistory) -> EvalResult: ...

    def _none_seen(self, history: ToolHistory) -> EvalResult:
        return self._result(1) if history.complete else self._skipped(PARTLY_RECORDED)


class RequiredTools(ToolCheck):
    """Each of the tools was called."""

    name = "required_tools"

    def __init__(self, tools: str | list[str]) -> None:
        super().__init__()
        self.tools = listed(tools, "tools")

    def _check(self, case: EvalCase, history: ToolHistory) -> EvalResult:
        called = {call.name for call in history.calls}
        missing = [tool for tool in self.tools if tool not in called]
        if not missing:
            return self._result(1)
        if not history.complete:
            return self._skipped(PARTLY_RECORDED)
        names = ", ".join(missing)
        return self._result(1 - len(missing) / len(self.tools), f"Never called {names}.", cause=names)


class ForbiddenTools(ToolCheck):
    """None of the tools was called."""

    name = "forbidden_tools"

    def __init__(self, tools: str | list[str]) -> None:
        super().__init__()
        self.tools = listed(tools, "tools")

    def _check(self, case: EvalCase, history: ToolHistory) -> EvalResult:
        names = ", ".join(sorted({call.name for call in history.calls if call.name in self.tools}))
        return self._result(0, f"Called {names}.", cause=names) if names else self._none_seen(history)


class NoToolErrors(ToolCheck):
    """Every tool call is known to have succeeded."""

    name = "no_tool_errors"

    def _check(self, case: EvalCase, history: ToolHistory) -> EvalResult:
        for call in history.calls:
            if call.error is not None or call.succeeded is False:
                detail = f": {excerpt(call.error)}" if call.error else "."
                return self._result(0, f"{call.name} failed{detail}", cause=call.name)
        if not all(call.succeeded for call in history.calls):
            return self._skipped("Whether the tool calls succeeded was not recorded.")
        return self._none_seen(history)


class NoToolLoops(ToolCheck):
    """No tool was called with the same arguments more than `max_repeats` times."""

    name = "no_tool_loops"

    def __init__(self, max_repeats: int = 2) -> None:
        super().__init__()
        if max_repeats < 1:
            raise InputError(f"max_repeats must be at least 1, not {max_repeats}.")
        self.max_repeats = max_repeats

    def _check(self, case: EvalCase, history: ToolHistory) -> EvalResult:
        if len(history.calls) <= self.max_repeats:
            return self._none_seen(history)
        unknown = Counter(call.name for call in history.calls if call.arguments is None)
        repeats = Counter(
            (call.name, json.dumps(call.arguments, sort_keys=True, default=repr))
            for call in history.calls
            if call.arguments is not None
        )
        for (name, _), count in repeats.most_common(1):
            if count > self.max_repeats:
                return self._result(0, f"Called {name} {count} times with the same arguments.", cause=name)
        possible = [*unknown.values(), *(count + unknown[name] for (name, _), count in repeats.items())]
        if max(possible) > self.max_repeats:
            return self._skipped("The arguments of repeated calls were not recorded.")
        return self._none_seen(history)

"""Checks on which tools ran. What was seen can fail; "none was seen" passes only when the record is whole."""

import re
from abc import abstractmethod
from fnmatch import fnmatchcase
from unicodedata import normalize

from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.evidence import NO_TOOL_CALLS, PARTLY_RECORDED, ToolHistory, tool_history
from tracegrade.evaluators.wording import listed_names
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import EvalResult

_PUNCTUATION = re.compile(r"[^\w*]|_")
_NAMESPACE = re.compile(r"__|[./:]")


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
        self.tools = _tool_names(tools)

    def _check(self, case: EvalCase, history: ToolHistory) -> EvalResult:
        called = {call.name for call in history.calls}
        missing = [tool for tool in self.tools if not any(is_tool(tool, name) for name in called)]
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
        self.tools = _tool_names(tools)

    def _check(self, case: EvalCase, history: ToolHistory) -> EvalResult:
        # "search delete" may be one name or two, and a ban must not miss on that account.
        banned = {*self.tools, *(word for tool in self.tools for word in tool.split())}
        called = sorted({call.name for call in history.calls})
        names = ", ".join(name for name in called if any(is_tool(tool, name) for tool in banned))
        return self._result(0, f"Called {names}.", cause=names) if names else self._none_seen(history)


def tool_key(name: str) -> str:
    """A tool's name as a reader takes it: letter case, spaces and punctuation do not tell two tools apart."""
    return _PUNCTUATION.sub("", normalize("NFKC", name).casefold())


def is_tool(written: str, called: str) -> bool:
    """Whether a name that a person wrote means this tool. It may leave out the namespace, and `*` is any text."""
    if written == called:
        return True
    wanted, parts = tool_key(written), _NAMESPACE.split(called)
    return any(fnmatchcase(tool_key("".join(parts[start:])), wanted) for start in range(len(parts)))


def _tool_names(tools: str | list[str]) -> list[str]:
    """A space parts two names only where both are identifiers, because some frameworks allow it within one."""
    names = []
    for entry in listed_names(tools, "tools"):
        pieces = entry.split()
        names += pieces if all(re.search(r"[_.*]|[a-z][A-Z]", piece) for piece in pieces) else [entry]
    if not all(map(tool_key, names)):
        raise InputError(f"tools must be names of tools, not {tools!r}.")
    return names

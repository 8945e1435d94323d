"""What gets graded."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import msgspec

from tracegrade.model.runs import AgentRun

DEFINITION_KEY = "_definition"
"""In the metadata of a case that took tags or a source from its runs: its digest without them."""
EVIDENCE_ISSUES_KEY = "_evidence_issues"
"""In a case's metadata: what was wrong with the input that it came from. A suite copies it to its report."""


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    result: Any = None


@dataclass(slots=True)
class AgentStep:
    thought: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    output: str = ""


@dataclass(slots=True)
class EvalCase:
    """An input and what is known or expected of it. An `agent_trace` of None is unknown, not "no tools"."""

    input: str
    expected_output: str | None = None
    context: str | list[str] | None = None
    conversation: list[dict[str, str]] | None = None
    agent_trace: list[AgentStep] | None = None
    expected_tool_calls: list[str] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    _: KW_ONLY
    case_id: str | None = None
    revision: str | None = None
    source_id: str | None = None

    def context_str(self) -> str:
        return self.context if isinstance(self.context, str) else "\n\n".join(self.context or ())

    def conversation_str(self) -> str:
        return "\n".join(f"{turn['role'].upper()}: {turn['content']}" for turn in self.conversation or ())

    @property
    def run(self) -> AgentRun | None:
        """The run record in `metadata["_run"]`, typed. None for a case that did not come from a trace."""
        record = self.metadata.get("_run")
        return None if record is None else msgspec.convert(record, AgentRun)

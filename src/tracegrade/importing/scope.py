"""The operations of one run."""

from msgspec import Struct

from tracegrade.importing.tree import Node
from tracegrade.model.annotations import Annotation


class Scope(Struct, eq=False):
    roots: list[Node]
    """The run's own span. There are several when it is missing, or was never made."""
    nodes: list[Node]
    calls: list[Node]
    tools: list[Node]
    broken: bool = False
    annotations: list[Annotation] = []
    above: list[Node] = []
    """The spans around its roots that hold no other run, innermost first."""
    guessed: bool = False
    """Whether the trace could as well be divided another way."""
    question: str | None = None
    """The user's words, when only comparing the prompts of several agents gives them."""
    closing_words: str | None = None
    """The answer, where a moderator gives it inside its last verdict."""
    has_stages: bool = False
    """Whether its calls are more than one agent's loop."""
    answer_unsure: bool = False
    answer_tool: str | None = None
    """The tool through which the model handed over its answer."""

    @property
    def main_calls(self) -> list[Node]:
        """Its model calls, less side calls and those that tools made."""
        own = [call for call in self.calls if not call.side]
        return (self.tools and [call for call in own if call.tool is None]) or own

    def has_agent(self) -> bool:
        return any(node.op.kind == "agent" for node in self.nodes)

    def is_run(self) -> bool:
        if self.calls or self.tools or self.has_agent():
            return True
        # A workflow that failed may have done so at its first request, which then left no span.
        return any(node.op.kind == "workflow" and node.op.error and node.op.inputs for node in self.nodes)

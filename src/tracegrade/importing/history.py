"""The turns before this one."""

from tracegrade.dialects import Operation
from tracegrade.dialects.shapes.model import Message
from tracegrade.dialects.shapes.tools import read_arguments, read_message_result
from tracegrade.importing.tool_calls import add_outcome
from tracegrade.importing.tool_requests import pair_replies
from tracegrade.model.runs import ToolUse, Turn


def history(messages: list[Message], op: Operation) -> list[Turn]:
    """What the user and the assistant said, each answer with the tool calls that led to it."""
    turns: list[Turn] = []
    uses: list[ToolUse] = []
    for position, message in enumerate(messages):
        if message.requests:
            uses += _uses(messages[position : position + len(message.requests) + 8], uses, op)
        elif message.text and message.role in ("user", "assistant"):
            turns.append({"role": message.role, "content": message.text})
            if uses and message.role == "assistant":
                turns[-1]["tool_calls"] = uses
            uses = [] if not message.replies else uses
    return turns


def _uses(messages: list[Message], earlier: list[ToolUse], op: Operation) -> list[ToolUse]:
    """The calls that the first message asks for, with the results in those after it."""
    requests = messages[0].requests
    replies = pair_replies(requests, [reply for message in messages for reply in message.replies], in_order=True)
    uses = []
    for request, reply in zip(requests, replies, strict=True):
        use = ToolUse(request.name, read_arguments(request.arguments), call_id=request.call_id)
        use.step = earlier[-1].step + 1 if earlier else 0
        if use.arguments is not None and type(use.arguments) not in (dict, str):
            use.arguments = None
        if reply:
            add_outcome(use, read_message_result(reply, Message("tool")), op)
        uses.append(use)
    return uses

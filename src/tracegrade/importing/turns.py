"""Where this turn begins in a list of messages, and how a reply ends."""

import re

from tracegrade.dialects.shapes.model import LOST, Message, ToolReply, ToolRequest

_CORRECTION = re.compile(
    r"\W{0,2}(Observation:|Tool (result|response|output)s?\b[^.?]{0,40}:|tool_(result|response)|Call id:|For context:"
    r"|Please continue\.\Z|(\d+ )?[Vv]alidation ?([Ee]rrors?( found| for|:)|feedback|failed)|Error: Failed to parse"
    r"|(Your|The) (previous|last) (response|output) (was (not valid|invalid)|failed|could not be)|exitcode: \d"
    r"|You must format the previous|Correct your JSON|Analyze the tool result|Plain text responses are not permitted)"
)
_SENTENCE_ENDS = tuple(".!?\u3002\uff01\uff1f\u2026)]}\"'`*")
_CORRECTION_ENDS = (
    "Fix the errors and try again.",
    "Please fix your mistakes.",
    "Please fix your mistakes",
    "fix the errors",
)


def turn_start(messages: list[Message]) -> int:
    """The index of the user's latest message, or of a hole that may hide it. -1 when there is neither."""
    index = len(messages)
    while (index := index - 1) >= 0:
        message = messages[index]
        if message.role == "user":
            if not (message.replies or (index and _is_in_the_users_name(messages, index))):
                return index
        elif message.role == LOST:
            return index
    return -1


def _is_in_the_users_name(messages: list[Message], index: int) -> bool:
    text = messages[index].text
    if text is None:  # some APIs send results in a user message, which looks empty when capture is off
        return bool(messages[index - 1].replies)
    return (index > 1 or messages[0].role == "user") and is_frameworks_message(text) and _has_user(messages[:index])


def _has_user(messages: list[Message]) -> bool:
    return any(message.role == "user" for message in messages)


def is_frameworks_message(text: str) -> bool:
    """Whether a framework wrote this in the user's name: a tool's result, a validation error or a nudge."""
    return _CORRECTION.match(text) is not None or text.endswith(_CORRECTION_ENDS)


def ends_a_sentence(text: str) -> bool:
    return text.rstrip().endswith(_SENTENCE_ENDS)


def this_turn(messages: list[Message]) -> list[Message]:
    """What follows the user's latest message."""
    return messages[turn_start(messages) + 1 :]


def user_text(messages: list[Message]) -> str | None:
    index = turn_start(messages)
    if index < 0 or messages[index].role == LOST:
        return None
    message = messages[index]
    return "" if message.text is None and message.attachments and not message.withheld else message.text


def requests_in(messages: list[Message]) -> list[ToolRequest]:
    requests: list[ToolRequest] = []
    for message in messages:
        requests += message.requests
    return requests


def latest_exchange(messages: list[Message]) -> tuple[list[ToolRequest], list[ToolReply]]:
    """The calls that the model last asked for in this turn, and the results that follow them."""
    requests: list[ToolRequest] = []
    replies: list[ToolReply] = []
    for message in reversed(this_turn(messages)):
        if requests and (message.replies or not message.requests):
            break
        requests[:0] = message.requests
        replies[:0] = message.replies
    return requests, replies


def awaits_tools(reply: list[Message]) -> bool:
    """Whether a reply ends in calls that have no results."""
    last = reply[-1] if reply else None
    return last is not None and len(last.requests) > len(last.replies)


def final_text(reply: list[Message]) -> str | None:
    """The answer that a reply ends in."""
    last = reply[-1] if reply else None
    if last is None or last.role != "assistant" or last.requests or last.replies:
        return None
    return last.text

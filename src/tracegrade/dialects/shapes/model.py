"""The one form that every message shape is read into."""

from typing import Any

from msgspec import Struct

LOST = "lost"
"""The role of a message that is known to be missing from a list."""


class Attachment(Struct, gc=False):
    media_type: str | None
    location: str | None
    """Base64 content, a data URI or an address."""


class ToolRequest(Struct, gc=False):
    name: str
    call_id: str | None
    arguments: Any
    hosted: bool = False
    """The provider ran it, within the request."""


class ToolReply(Struct, gc=False):
    """What a tool gave back, still in its producer's wrapping."""

    call_id: str | None
    value: Any
    succeeded: bool | None = None


class Message(Struct, gc=False):
    role: str
    text: str | None = None
    requests: list[ToolRequest] = []
    replies: list[ToolReply] = []
    attachments: list[Attachment] = []
    withheld: bool = False
    """It had text, which the producer left out or replaced."""
    finish_reason: Any = None
    joined: bool = False
    """Its text came in several parts."""

"""What one span means, whoever wrote it."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from tracegrade.dialects.reprs import is_repr, read_repr
from tracegrade.dialects.shapes.messages import read_messages
from tracegrade.dialects.shapes.model import LOST, Message
from tracegrade.dialects.shapes.parts import add_text
from tracegrade.dialects.shapes.responses import read_response
from tracegrade.dialects.tokens import Tokens, combine
from tracegrade.dialects.values import as_dict, decode, is_cut
from tracegrade.model.spans import Span

Kind: TypeAlias = Literal[
    "agent", "workflow", "step", "model", "embedding", "tool", "retrieval", "guardrail", "other", "ignored"
]
"""An agent or a workflow can be a whole run and a step cannot. "ignored" drops the span and all below it."""


def _is_blank(message: Message) -> bool:
    return message.text is None and not (message.requests or message.replies or message.attachments)


class Layout(Struct, frozen=True, gc=False):
    """Where things are on every span that has one set of attribute names."""

    dialects: tuple[str, ...] = ()
    fields: Mapping[str, tuple[str, ...]] = {}
    """For each field, the attributes that hold it, best first."""
    app_keys: tuple[str, ...] = ()
    """The attributes that are the application's own."""


class Operation(Struct, eq=False, gc=False):
    """`inputs` and `outputs` list every place that holds the content, best first, and are parsed only if needed.

    An entry is JSON text, data, or a function that returns either. For a tool they are its arguments and result,
    and for a retrieval the outputs are its documents.
    """

    span: Span
    capture_hint: str | None = None
    layout: Layout = Layout()
    kind: Kind | None = None
    agent_name: str | None = None
    tool_name: str | None = None
    call_id: str | None = None
    conversation_id: str | None = None
    turn_id: str | None = None
    """Tells apart the user's turns in a trace that holds several."""
    case_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    environment: str | None = None
    provider: str | None = None
    request_model: str | None = None
    response_model: str | None = None
    response_id: str | None = None
    service_tier: str | None = None
    speed: str | None = None
    finish_reason: str | None = None
    error: str | None = None
    tokens: Tokens | None = None
    inputs: list[Any] = []
    outputs: list[Any] = []
    tags: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    cut_at: int | None = None
    """The length of an attribute that was found cut, and so the producer's limit."""
    cut_mark: str | None = None
    """What ends each text that the producer says it shortened."""
    unwrap_result: Any = None
    """Where a framework or API wraps tool results: a function from a result to (value, succeeded)."""
    outcome_unknown: bool = False
    """For a tool whose span would have no error even if it had failed."""
    thoughts_as_text: bool = False
    """For a model call whose reasoning, if it is recorded, looks like a part of its reply."""
    inferred: bool = False
    """Whether its kind, or a tool's name, is concluded from what the span holds, because it does not say."""
    unasked: bool = False
    """Whether a client made this span of its own accord, so that a framework may have the call in another trace."""
    side: bool = False
    """Whether the producer says that this call is beside the conversation."""
    paused: bool = False
    """Whether it stopped to wait for a person."""
    blocked: bool = False
    """Whether a guardrail stopped it."""
    usage_covers: Literal["itself", "last_step", "lifetime", "loop_so_far"] = "itself"
    """What the counts are of. On a tool, loop_so_far is said of the call that follows it."""
    on_callers_span: bool = False
    """Whether a call was recorded on the span of the application's request, for want of its own."""
    ends_stream: bool = False
    """Whether this is the response to a streamed request that has an earlier span of its own."""
    twins: tuple["Operation", ...] = ()
    """The other spans of the same call."""
    _request: Any = None
    _prompt: list[Message] | None = None
    _reply: list[Message] | None = None

    def prompt(self) -> list[Message]:
        if self._prompt is None:
            self._prompt = self._messages(self.inputs, "user")
        return self._prompt

    def reply(self) -> list[Message]:
        if self._reply is None:
            self._reply = self._messages(self.outputs, "assistant")
        return self._reply

    def recorded(self, field: str) -> list[Any]:
        """The values of a field that is read only on demand, from every span of this call."""
        keys = self.layout.fields.get(field)
        values = [self.span.attributes[key] for key in keys] if keys else []
        for twin in self.twins:
            values += twin.recorded(field)
        return values

    def request(self) -> dict[str, Any]:
        """The body that was sent to the model, where that is recorded."""
        self.prompt()
        return self._request or {}

    def data(self, place: Any) -> Any:
        """The decoded content of one entry of `inputs` or `outputs`. None when it is absent or cut."""
        value = place() if callable(place) else place
        data = decode(value)
        if data is value and type(value) is str and is_cut(value):
            self.cut_at = len(value)
            self.gaps += ("truncated_attribute",)
            return None
        return data

    def _messages(self, places: list[Any], role: str) -> list[Message]:
        """From the first place that has them whole, or else from one that has them in part."""
        fallback: list[Message] = []
        for place in places:
            data = self.data(place)
            if type(data) is dict and role == "user":
                self._request = self._request or data
            messages = read_messages(data, role, self.kind != "model")
            if (
                data
                and not (messages or fallback)
                and type(place) is str
                and (self.kind, role) == ("model", "assistant")
            ):
                fallback = [Message(role)]  # structured output, recorded bare
                add_text(fallback[0], place)
            for message in messages:
                if message.withheld or message.role == LOST:
                    fallback = fallback if fallback and fallback[-1].text is None else messages
                    break
            else:
                if messages and (role == "user" or not _is_blank(messages[-1])):
                    return messages
                fallback = fallback or messages
        if fallback and any(message.role == LOST for message in fallback):
            self.gaps += ("truncated_attribute",)
        return fallback

    def add_content(self, other: "Operation") -> None:
        """Fall back on the content of another span of the same call."""
        self.twins += (other,)
        self.inputs += other.inputs
        self.outputs += other.outputs
        self.unwrap_result = self.unwrap_result or other.unwrap_result
        self._prompt = self._reply = None

    def add_response(self, place: Any) -> None:
        """Take a model's raw response as a place for its reply, and fill in what the attributes left out."""
        body = self.data(place)
        if type(body) is str and is_repr(body):
            body = read_repr(body)
        is_response = type(body) is dict and self.add_facts(body)
        self.outputs.append(body if is_response else place)
        if type(body) is dict and (raw := body.get("raw")):  # a framework's message, around the provider's
            self.add_facts(as_dict(read_repr(raw) if type(raw) is str and is_repr(raw) else raw))

    def add_facts(self, body: dict[str, Any]) -> bool:
        """False when it is no response: it may be an answer with keys of the same names."""
        response = read_response(body)
        is_response = bool(response.tokens or response.finish_reason)
        if is_response:
            self.response_model = response.model or self.response_model
            self.response_id = self.response_id or response.response_id
            self.service_tier = response.service_tier or self.service_tier
            self.speed = response.speed or self.speed
            self.finish_reason = self.finish_reason or response.finish_reason
            self.tokens = combine(self.tokens, response.tokens)
        return is_response

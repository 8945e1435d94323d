"""The run record: one user request up to its final answer. None always means not recorded."""

from typing import Any, TypedDict

from msgspec import Struct, field

from tracegrade.model.annotations import Annotation

_LOSSES = frozenset(("missing_spans", "unfinished", "usage_differs"))


class Usage(Struct, gc=False):
    """Input includes cache reads and writes; output includes reasoning."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class ModelCall(Struct, gc=False):
    """One request to a model. A refused one has an error and no usage, and adds nothing to the run's cost."""

    provider: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    cache_write_1h_tokens: int | None = None
    """The part of the cache writes that is kept for an hour."""
    service_tier: str | None = None
    request_model: str | None = None
    embedding: bool = False
    error: str | None = None
    agent: str | None = None
    span_id: str | None = None
    start_ms: float | None = None
    """Time from the start of the run."""
    latency_ms: float | None = None
    finish_reason: str | None = None
    """One of stop, length, tool_calls, content_filter and error, or else the producer's own word."""
    side: bool = False
    """True for a guardrail, router, title or the like, which never gives the run's input or answer."""
    audio_input_tokens: int | None = None
    """The part of the input that was sound."""
    audio_output_tokens: int | None = None
    speed: str | None = None
    """The provider's speed setting, such as fast."""
    web_searches: int | None = None
    """Searches that the provider ran for this request, and bills for apart from tokens."""
    hosted_tools: int | None = None
    """Calls of its other tools that it bills for apart: file search, code and images."""

    @property
    def refused(self) -> bool:
        return self.error is not None and not (self.input_tokens or self.output_tokens)


class ToolUse(Struct, gc=False):
    name: str
    arguments: dict[str, Any] | str | None = None
    """Text when what the model sent was not a JSON object."""
    result: Any = None
    """Kept for a failed call only when the tool returned its error."""
    error: str | None = None
    succeeded: bool | None = None
    call_id: str | None = None
    step: int = 0
    """Calls that one model turn requested together share a step."""
    thought: str | None = None
    """What the model said in that turn, on the step's first call."""
    agent: str | None = None
    span_id: str | None = None
    start_ms: float | None = None
    latency_ms: float | None = None


class OfferedTool(Struct, gc=False):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    """The JSON Schema of its arguments."""


class _Said(TypedDict):
    role: str
    content: str


class Turn(_Said, total=False):
    """An earlier message. The assistant's has the tool calls that led to it, if there were any."""

    tool_calls: list[ToolUse]


class Media(Struct, frozen=True, gc=False):
    """An image, document, sound or video in a message: inline content by its SHA-256, anything else by its URI."""

    media_type: str | None = None
    digest: str | None = None
    size: int | None = None
    uri: str | None = None


class AgentRun(Struct, gc=False):
    trace_id: str
    span_id: str
    service: str | None = None
    agent: str | None = None
    conversation_id: str | None = None
    started_at: str | None = None
    """UTC, as in 2027-01-02T13:05:09.123Z."""
    latency_ms: float | None = None
    input: str | None = None
    output: str | None = None
    error: str | None = None
    tool_calls: list[ToolUse] | None = None
    llm_calls: list[ModelCall] = []
    usage: Usage = field(default_factory=Usage)
    """The sum over the calls. Input or output is None when an answered call lacks it."""
    cost_usd: float | None = None
    gaps: list[str] = []
    case_id: str | None = None
    """The golden case that the run's spans name."""
    tags: list[str] = []
    history: list[Turn] = []
    documents: list[str] = []
    media: list[Media] = []
    capture_hint: str | None = None
    """When content is missing: the setting that turns it on for this producer."""
    user_id: str | None = None
    release: str | None = None
    environment: str | None = None
    system_prompt: str | None = None
    tools_offered: list[OfferedTool] | None = None
    attributes: dict[str, str] = {}
    """The application's own short span and resource attributes, such as tenant.id, as text. Never content."""
    annotations: list[Annotation] = []
    response_id: str | None = None
    """The provider's id of the response that gave the answer."""
    other_prompts: dict[str, str] = {}
    """The different system prompts of its further agents, graph steps and side calls, by name."""

    @property
    def conversation(self) -> list[dict[str, str]]:
        """What was said in earlier turns, without their tool calls."""
        return [{"role": turn["role"], "content": turn["content"]} for turn in self.history]

    @property
    def all_calls_seen(self) -> bool:
        """False when more calls may have happened than are listed, so that counts and totals are lower bounds."""
        return _LOSSES.isdisjoint(self.gaps)

"""The run record: one user request up to its final answer. None always means not recorded."""

from typing import Any

from msgspec import Struct, field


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

    @property
    def refused(self) -> bool:
        return self.error is not None and not (self.input_tokens or self.output_tokens)


class ToolUse(Struct, gc=False):
    name: str
    arguments: dict[str, Any] | str | None = None
    """Text when what the model sent was not a JSON object."""
    result: Any = None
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
    history: list[dict[str, str]] = []
    """Earlier turns, as role and content."""
    documents: list[str] = []
    media: list[Media] = []
    capture_hint: str | None = None
    """When content is missing: the setting that turns it on for this producer."""

    @property
    def all_calls_seen(self) -> bool:
        """False when more calls may have happened than are listed, so that counts and totals are lower bounds."""
        return "missing_spans" not in self.gaps and "unfinished" not in self.gaps

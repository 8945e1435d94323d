"""Token counts, brought to one rule: input includes cache reads and writes, and output includes reasoning."""

import re
from typing import Any

from msgspec import Struct

from tracegrade.model.patterns import pattern

COUNT_FIELDS = (
    *("input", "output", "cache_read", "cache_write", "reasoning", "cache_write_1h", "total"),
    *("audio_input", "audio_output"),
)
MAX_COUNT = 10**12
_THINKS_APART = pattern("gemini|grok", re.IGNORECASE)
_BILLED_APART = ("file_search", "code_interpreter", "image_generation", "bash_code_execution", "text_editor_code_exec")
_HOSTED_EMBEDDER = pattern(
    r"(^|[/.:])((text|gemini)-(multilingual-)?embedding|(titan-|mistral-|codestral-)?embed\b|voyage)"
)


class Tokens(Struct, gc=False):
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None
    cache_write_1h: int | None = None
    total: int | None = None
    audio_input: int | None = None
    audio_output: int | None = None
    web_searches: int | None = None
    hosted_tools: int | None = None
    cache_added: bool = False

    @property
    def cached(self) -> int:
        return (self.cache_read or 0) + (self.cache_write or 0)

    def include_cache(self) -> None:
        """For an input count that left out the cached tokens. A second call changes nothing."""
        if self.input is not None and not self.cache_added:
            self.input, self.cache_added = self.input + self.cached, True


def as_count(value: Any) -> int | None:
    """Backends turn numbers into text and JavaScript turns them into floats."""
    if type(value) is not int:
        if type(value) not in (str, float):
            return None
        try:
            value = int(float(value))
        except (ValueError, OverflowError):
            return None
    return value if 0 <= value <= MAX_COUNT else None


def settle(tokens: Tokens, *, cache_apart: bool = False, reasoning_apart: bool = False) -> Tokens | None:
    """Add what the producer left out of its counts. A stated total outranks the flags. 0 in and 0 out is no record."""
    given_input, given_output = tokens.input or 0, tokens.output or 0
    cached, reasoning = (tokens.cache_read or 0) + (tokens.cache_write or 0), tokens.reasoning or 0
    if not (given_input or given_output or cached):
        return None
    if tokens.total:
        unexplained = tokens.total - given_input - given_output
        if unexplained in (0, cached, reasoning, cached + reasoning):
            cache_apart = unexplained in (cached, cached + reasoning)
            reasoning_apart = unexplained == cached + reasoning or (unexplained == reasoning and not cache_apart)
    if cache_apart or cached > given_input:
        tokens.include_cache()
    if tokens.output is not None and (reasoning_apart or reasoning > given_output):
        tokens.output += reasoning
    return tokens


def add_hosted_tools(tokens: Tokens, names: list[str]) -> None:
    """Count the tools that a provider ran and bills apart from tokens, unless its usage has their number."""
    tokens.web_searches = tokens.web_searches or sum(name.startswith("web_search") for name in names) or None
    tokens.hosted_tools = tokens.hosted_tools or sum(name.startswith(_BILLED_APART) for name in names) or None


def is_hosted_embedder(model: str | None) -> bool:
    return bool(model and _HOSTED_EMBEDDER.search(model))


def add_hidden_thinking(tokens: Tokens, model: str) -> None:
    """These models count thinking apart from the output, so a producer that does not know has it only in the total."""
    if tokens.total and tokens.input and tokens.output is not None:
        rest = tokens.total - tokens.input - tokens.output
        if rest > 0 and _THINKS_APART.search(model):
            tokens.output, tokens.reasoning = tokens.output + rest, rest


def combine(first: Tokens | None, second: Tokens | None) -> Tokens | None:
    """Two accounts of one request. The first stands, and gains detail from a second that agrees with it."""
    if first is None or second is None:
        return first or second
    cached = max(first.cached, second.cached)
    if first.input and second.input and abs(first.input - second.input) not in (0, cached):
        return first
    reasoning = _larger(first.reasoning, second.reasoning)
    left_out_reasoning = first.output is None or first.output + (reasoning or 0) == second.output
    return Tokens(
        _larger(first.input, second.input),
        second.output if left_out_reasoning else first.output,
        _larger(first.cache_read, second.cache_read),
        _larger(first.cache_write, second.cache_write),
        reasoning,
        _larger(first.cache_write_1h, second.cache_write_1h),
        first.total or second.total,
        _larger(first.audio_input, second.audio_input),
        _larger(first.audio_output, second.audio_output),
        _larger(first.web_searches, second.web_searches),
        _larger(first.hosted_tools, second.hosted_tools),
    )


def _larger(first: int | None, second: int | None) -> int | None:
    return first if second is None else max(first or 0, second)

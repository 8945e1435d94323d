"""Which attributes are the application's own labels, such as tenant.id, and not a producer's record or a secret."""

import re
from functools import lru_cache
from typing import Any

from tracegrade.dialects.values import to_json

MAX_CHARS = 100
_MAX_SPACES = 3
"""More words than this make a sentence, which somebody may have said."""

# Where producers pass on what the application gave them.
_PASSED_ON = re.compile(
    r"(ai\.telemetry\.metadata|traceloop\.association\.properties|lmnr\.association\.properties(\.metadata)?"
    r"|langfuse\.trace\.metadata|langsmith\.metadata|mastra\.metadata|metadata)\.(?P<name>.+)"
)
_BOOKKEEPING = re.compile(
    r"_|(langgraph|langsmith|ls|lc|checkpoint|user_api_key|requester|max|tool|model|crew|thread)(_|$)"
    r"|(stream(ing)?|runId|toolCallId|toolName|revision_id|type|id|name|status|success|duration|async|method)$",
    re.IGNORECASE,
)
_NOT_THE_APPLICATIONS = re.compile(
    r"(gen_ai|llm|ai|agent|tool|tool_call|graph|embedding|retrieval|reranker|span|operation|resource|entity|usage"
    r"|telemetry|otel|process|os|thread|code|exception|error|net|network|client|server|url|db|rpc|jsonrpc|asgi|logfire"
    r"|openai|anthropic|agent_framework|agno|crewai|smolagents)(\.|$)"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PRIVATE_WORD = re.compile(
    r"(prompt|message|msg|input|output|content|text|query|question|answer|reply|body|argument|arg|kwarg|param"
    r"|parameter|result|statement|transcript|instruction|description|completion|payload|comment|summary|search|task"
    r"|auth|authorization|token|secret|password|passwd|pwd|credential|cookie|header|signature|jwt|bearer|dsn|otp|pin"
    r"|email|phone|ssn|card|iban|address|ip|url|uri|target)s?",
    re.IGNORECASE,
)
_PRIVATE_NAME = re.compile(
    r"(?<!flag.)key$|api.?key|(^|\.)response$|(user|first|last|full|customer).?name|connection.?string"
    r"|^http\.(?!route|(request\.)?method|(response\.)?status_code)|^host\.(?!name)|\.\d+(\.|$)",
    re.IGNORECASE,
)
_PRIVATE_VALUE = re.compile(
    r'["\[{<]|null$|(Bearer|Basic) |(sk|pk|rk)[-_]|eyJ|AKIA|AIza|gh[pousr]_|xox.-|.*(://|\n|@.+\.)'
)


@lru_cache(maxsize=4096)
def is_app_attribute(key: str) -> bool:
    passed_on = _PASSED_ON.fullmatch(key)
    name = passed_on["name"] if passed_on else key
    if len(key) > MAX_CHARS or _BOOKKEEPING.match(name) or _PRIVATE_NAME.search(name):
        return False
    if _NOT_THE_APPLICATIONS.match(name):
        return False
    return not any(map(_PRIVATE_WORD.fullmatch, _WORD.findall(name)))


@lru_cache(maxsize=4096)
def is_passed_on(key: str) -> bool:
    return _PASSED_ON.fullmatch(key) is not None


def label_text(value: Any) -> str | None:
    """The value as text, unless it may be content or a secret."""
    if type(value) is str:
        return _short_text(value) if len(value) <= MAX_CHARS else None
    return to_json(value) if type(value) in (int, float, bool) else None


@lru_cache(maxsize=4096)
def _short_text(text: str) -> str | None:
    return text if text and text.count(" ") <= _MAX_SPACES and not _PRIVATE_VALUE.match(text) else None

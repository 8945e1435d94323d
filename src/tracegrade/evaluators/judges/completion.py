"""One chat request through LiteLLM, for judges and for the model adapter."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tracegrade.evaluators.dependencies import redact
from tracegrade.model.runs import ModelCall
from tracegrade.pricing.library import import_litellm_for_requests

Message = dict[str, Any]


@dataclass(frozen=True)
class Completion:
    text: str | None
    finish_reason: str | None
    call: ModelCall


class RequestFailed(RuntimeError):
    """The provider gave no answer. Providers quote keys in their errors; this message holds none."""

    def __init__(self, message: str, status: int | None = None, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after_s = retry_after_s


def complete(model: str, messages: list[Message], params: Mapping[str, Any]) -> Completion:
    litellm = import_litellm_for_requests()
    started = time.perf_counter()
    try:
        response = litellm.completion(model=model, messages=messages, **params)
        choice = response.choices[0]
        provider = litellm.get_llm_provider(model, params.get("custom_llm_provider"), params.get("api_base"))[1]
    except Exception as error:
        message = redact(str(error), {**params, **_header_secrets(params)})
        raise RequestFailed(f"{model}: {message}", getattr(error, "status_code", None), _retry_after_s(error)) from None
    call = _model_call(provider, model, response)
    call.latency_ms = (time.perf_counter() - started) * 1000
    return Completion(choice.message.content, choice.finish_reason, call)


def _header_secrets(params: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{name} secret": value for name, value in (params.get("extra_headers") or {}).items()}


def _model_call(provider: str, requested: str, response: Any) -> ModelCall:
    call = ModelCall(
        provider=provider,
        model=response.model or requested,
        request_model=requested,
        service_tier=getattr(response, "service_tier", None),
    )
    usage = getattr(response, "usage", None)
    if usage and usage.prompt_tokens:  # LiteLLM fills in zeros when the provider reports nothing
        details = usage.prompt_tokens_details
        lifetimes = getattr(details, "cache_creation_token_details", None)
        call.input_tokens, call.output_tokens = usage.prompt_tokens, usage.completion_tokens
        call.cache_read_tokens = getattr(details, "cached_tokens", None)
        call.cache_write_tokens = getattr(details, "cache_creation_tokens", None)
        call.cache_write_1h_tokens = getattr(lifetimes, "ephemeral_1h_input_tokens", None)
        call.reasoning_tokens = getattr(usage.completion_tokens_details, "reasoning_tokens", None)
    return call


def _retry_after_s(error: Exception) -> float | None:
    """The header holds either seconds or a date."""
    from email.utils import parsedate_to_datetime

    headers = getattr(error, "litellm_response_headers", None) or {}
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return None

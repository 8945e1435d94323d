"""Sending a judge's requests: within its limits, with retries, and unseen by the agent's tracing."""

import contextvars
import json
import math
import random
import threading
import time
from collections.abc import Mapping
from typing import Any

from tracegrade.evaluators.base import JudgeUnavailable
from tracegrade.evaluators.judges.completion import Completion, Message, RequestFailed, complete
from tracegrade.evaluators.judges.limits import Budget, shared
from tracegrade.model.runs import ModelCall
from tracegrade.pricing import PriceList

_TIMEOUT = 408
_TRANSIENT = (_TIMEOUT, 409, 429, 500, 502, 503, 504, 529)
_FIRST_BACKOFF_S = 0.5
_MAX_WAIT_S = 120
_PROVIDER_OVERHEAD_TOKENS = 500
_PICTURE_TOKENS = 50_000  # gpt-4o-mini counts the most: 48,169 for our largest picture


class CapReached(Exception):
    """The next request could cost more than is left."""


class JudgeClient:
    def __init__(
        self, model: str, prices: PriceList, *, max_cost_usd: float | None, max_concurrency: int, max_attempts: int
    ) -> None:
        self._model = model
        self._prices = prices
        self._max_attempts = max_attempts
        self._budget = shared(Budget, math.inf if max_cost_usd is None else max_cost_usd)
        self._slots = shared(threading.Semaphore, max_concurrency)
        self._not_before = 0.0

    def ask(self, messages: list[Message], params: Mapping[str, Any]) -> Completion:
        attempt = 1
        with self._slots:
            while True:
                self._wait_as_told()
                try:
                    return self._send(messages, params)
                except RequestFailed as error:
                    if error.retry_after_s is not None:
                        self._not_before = max(self._not_before, time.monotonic() + error.retry_after_s)
                    if attempt == self._max_attempts or error.status not in _TRANSIENT:
                        raise JudgeUnavailable(str(error)) from None
                    if error.retry_after_s is None:
                        time.sleep(min(_FIRST_BACKOFF_S * 2 ** (attempt - 1), _MAX_WAIT_S) * random.uniform(0.5, 1))
                attempt += 1

    def _wait_as_told(self) -> None:
        """Retry-After holds for every request of this judge, not only for the one that was refused."""
        while (wait_s := self._not_before - time.monotonic()) > 0:
            if wait_s > _MAX_WAIT_S:
                raise JudgeUnavailable(f"{self._model}: the provider asks for no requests for {wait_s:.0f} seconds.")
            time.sleep(wait_s)

    def _send(self, messages: list[Message], params: Mapping[str, Any]) -> Completion:
        # An answer without usage, or a request that timed out, may have been billed in full.
        spent_usd = most_usd = self._most_usd(messages, params)
        if not self._budget.reserve(most_usd):
            raise CapReached
        try:
            completion = contextvars.Context().run(_complete_untraced, self._model, messages, params)
            completion.call.cost_usd = cost_usd = self._prices.price_call(completion.call)
            spent_usd = most_usd if cost_usd is None else cost_usd
            return completion
        except RequestFailed as error:
            spent_usd = most_usd if error.status == _TIMEOUT else 0.0
            raise
        finally:
            self._budget.settle(most_usd, spent_usd)

    def _most_usd(self, messages: list[Message], params: Mapping[str, Any]) -> float:
        """No tokenizer makes more than one token of a byte."""
        size = len(json.dumps([messages, params["response_format"]], ensure_ascii=False).encode())
        parts = (part for message in messages if isinstance(message["content"], list) for part in message["content"])
        size += sum(_PICTURE_TOKENS - len(part["image_url"]["url"]) for part in parts if "image_url" in part)
        largest = ModelCall(
            model=self._model,
            input_tokens=size + _PROVIDER_OVERHEAD_TOKENS,
            output_tokens=params["max_tokens"],
            service_tier=params.get("service_tier"),
        )
        return self._prices.price_call(largest) or 0.0


def _complete_untraced(model: str, messages: list[Message], params: Mapping[str, Any]) -> Completion:
    """Runs in a context of its own. Instrumentors that ignore suppression find an unsampled parent there."""
    from opentelemetry import context, trace

    unsampled = trace.NonRecordingSpan(trace.SpanContext(trace_id=1, span_id=1, is_remote=False))
    context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True, trace.set_span_in_context(unsampled)))
    return complete(model, messages, {**params, "no-log": True})  # LiteLLM's own logging callbacks

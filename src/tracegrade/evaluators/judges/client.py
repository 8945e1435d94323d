"""Sending a judge's requests: within its limits, with retries, and unseen by the agent's tracing."""

import contextvars
import json
import math
import random
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from tracegrade.evaluators.base import JudgeUnavailable
from tracegrade.evaluators.judges.completion import Completion, Message, RequestFailed, complete
from tracegrade.model.runs import ModelCall
from tracegrade.pricing import PriceList

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

_TIMEOUT = 408
_TRANSIENT = (_TIMEOUT, 409, 429, 500, 502, 503, 504, 529)
_FIRST_BACKOFF_S = 0.5
_MAX_WAIT_S = 120
_PROVIDER_OVERHEAD_TOKENS = 500
_PICTURE_TOKENS = 50_000  # gpt-4o-mini counts the most: 48,169 for our largest picture


class CapReached(Exception):
    """The next request could cost more than is left."""


class Allowance:
    """Money, or room for requests. Each request reserves the most that it can take, so that none overshoots."""

    def __init__(self, total: float) -> None:
        self._state: Any = [total, 0.0, 0]
        """What is left, what of that is reserved, and by how many."""
        self._changed: Any = threading.Condition()

    @classmethod
    def of(cls, what: str, total: float) -> "Allowance":
        """Judges that state the same limit share it, for as long as one holds it."""
        return _in_use.setdefault((what, total), cls(total))

    def share_among(self, processes: "BaseContext") -> None:
        if isinstance(self._state, list):
            self._state, self._changed = processes.RawArray("d", self._state), processes.Condition()

    def reserve(self, amount: float) -> bool:
        """False when it has run out. Waits while requests in flight may yet return enough of theirs."""
        state = self._state
        with self._changed:
            self._changed.wait_for(lambda: not state[2] or state[1] + amount <= state[0])
            if amount > state[0]:
                return False
            state[1:] = state[1] + amount, state[2] + 1
            return True

    def settle(self, reserved: float, spent: float) -> None:
        with self._changed:
            left, all_reserved, holders = self._state
            self._state[:] = left - spent, all_reserved - reserved if holders > 1 else 0, holders - 1
            self._changed.notify_all()


_in_use: WeakValueDictionary[tuple[str, float], Allowance] = WeakValueDictionary()


class JudgeClient:
    def __init__(
        self, model: str, prices: PriceList, *, max_cost_usd: float | None, max_concurrency: int, max_attempts: int
    ) -> None:
        self._model = model
        self._prices = prices
        self._max_attempts = max_attempts
        self._budget = Allowance.of("usd", math.inf if max_cost_usd is None else max_cost_usd)
        self._slots = Allowance.of("requests", max_concurrency)
        self._not_before: Any = [0.0]
        self.is_shared = False

    def share_among(self, processes: "BaseContext") -> None:
        self._budget.share_among(processes)
        self._slots.share_among(processes)
        self._not_before, self.is_shared = processes.RawArray("d", self._not_before), True

    def ask(self, messages: list[Message], params: Mapping[str, Any]) -> Completion:
        attempt = 1
        self._slots.reserve(1)
        try:
            while True:
                self._wait_as_told()
                try:
                    return self._send(messages, params)
                except RequestFailed as error:
                    if error.retry_after_s is not None:
                        self._not_before[0] = max(self._not_before[0], time.monotonic() + error.retry_after_s)
                    if attempt == self._max_attempts or error.status not in _TRANSIENT:
                        raise JudgeUnavailable(str(error)) from None
                    if error.retry_after_s is None:
                        time.sleep(min(_FIRST_BACKOFF_S * 2 ** (attempt - 1), _MAX_WAIT_S) * random.uniform(0.5, 1))
                attempt += 1
        finally:
            self._slots.settle(1, 0)

    def _wait_as_told(self) -> None:
        """Retry-After holds for every request of this judge, not only for the one that was refused."""
        while (wait_s := self._not_before[0] - time.monotonic()) > 0:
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
        size = len(json.dumps([messages, params.get("response_format")], ensure_ascii=False).encode())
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

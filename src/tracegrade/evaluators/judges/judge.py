"""What all judges share: their settings, and the way from evidence to a result."""

import math
import re
import threading
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from tracegrade.evaluators.base import Evaluator, JudgeUnavailable
from tracegrade.evaluators.evidence import NO_ANSWER, answer_unrecorded
from tracegrade.evaluators.judges.cache import CachedVerdict
from tracegrade.evaluators.judges.client import CapReached, JudgeClient
from tracegrade.evaluators.judges.completion import Completion, Message
from tracegrade.evaluators.judges.prompt import Verdict, build_messages, read_verdict, response_formats
from tracegrade.evaluators.judges.vision import can_see, media_parts
from tracegrade.media import UnusableMedia, media_of
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError, MissingExtra
from tracegrade.model.results import EvalResult
from tracegrade.model.runs import Media, ModelCall
from tracegrade.pricing import PriceList
from tracegrade.pricing.library import import_litellm_for_requests

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

_COST_FIELDS = ("provider", "model", "input_tokens", "output_tokens", "cost_usd")
_OWN_PARAMS = {
    *("model", "messages", "response_format", "stream", "n", "max_tokens", "max_completion_tokens"),
    *("timeout", "num_retries", "max_retries", "fallbacks"),
}
_FORMAT_REFUSED = re.compile(r"response.?format|json.?(schema|object|mode)|structured.?output", re.IGNORECASE)
_client_lock = threading.Lock()


class MissingEvidence(Exception):
    """The case lacks what the judge needs. The check is skipped, with this message as the reason."""


class UnreadableVerdict(JudgeUnavailable):
    """The answer was paid for all the same: `metadata` holds its `judge_cost`."""

    def __init__(self, message: str, metadata: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.metadata = metadata or {}


@dataclass(kw_only=True, eq=False, repr=False)
class Judge(Evaluator):
    """Subclass it, set `name`, and write `instructions` and `evidence`."""

    model: str
    threshold: float = 0.75
    api_base: str | None = None
    params: dict[str, Any] | None = None
    """Further arguments of `litellm.completion`."""
    max_tokens: int = 2000
    max_cost_usd: float | None = None
    prices: dict[str, dict[str, Any]] | None = None
    max_concurrency: int = 8
    max_attempts: int = 3
    timeout_s: float = 60
    cache: bool = True
    cache_dir: str | None = None
    vision: bool | None = None
    """Whether the model takes images. By default LiteLLM's catalog says."""
    media_dir: str | None = None

    remote: ClassVar[bool] = True
    operational_settings: ClassVar[frozenset[str]] = frozenset(
        {"max_cost_usd", "prices", "max_concurrency", "max_attempts", "timeout_s", "cache", "cache_dir", "media_dir"}
    )

    def __post_init__(self) -> None:
        Evaluator.__init__(self, self.threshold)
        self._prices = PriceList(self.prices)
        self._refused_formats = 0
        self._client: JudgeClient | None = None
        if problem := self._problem():
            raise InputError(f"{self.name}: {problem}")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_client": self._client if self._client and self._client.is_shared else None}

    def share_among(self, processes: "BaseContext") -> None:
        self._connected().share_among(processes)

    @abstractmethod
    def instructions(self) -> str:
        """The criteria to grade by. Text from the case belongs in `evidence`, never here."""

    @abstractmethod
    def evidence(self, case: EvalCase, output: str) -> Mapping[str, Any]:
        """What the judge is shown, as JSON data. Raise MissingEvidence to skip the case."""

    def media(self, case: EvalCase) -> list[Media]:
        """What the judge must see besides `evidence`. Return [] if the criteria concern the text alone."""
        return media_of(case)

    def prepare(self) -> None:
        import_litellm_for_requests()

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        if self.needs_output and answer_unrecorded(case, output):
            return self._skipped(NO_ANSWER)
        try:
            messages = build_messages(self.instructions(), self.evidence(case, output), self._media_parts(case))
        except MissingEvidence as missing:
            return self._skipped(str(missing))
        params = self._request_params()
        keyed = {name: value for name, value in params.items() if name not in ("api_key", "timeout")}
        cached = CachedVerdict(self.cache_dir, [self.model, messages, keyed])
        if self.cache and (verdict := cached.load()):
            return self._result(verdict.score, verdict.reason, cached=True)
        try:
            completion = self._ask(messages, params)
        except CapReached:
            return self._skipped(f"Judging this could exceed the spending cap, max_cost_usd: {self.max_cost_usd}.")
        spend = {"judge_cost": {name: getattr(completion.call, name) for name in _COST_FIELDS}}
        verdict = self._read(completion, spend)
        if self.cache:
            cached.save(verdict)
        return self._result(verdict.score, verdict.reason, **spend)

    def _ask(self, messages: list[Message], params: dict[str, Any]) -> Completion:
        """A provider may refuse a format all the same. It is then asked, from now on, for the next."""
        *stricter, plainest = enumerate(response_formats(self.model))
        for position, asked_for in stricter[self._refused_formats :]:
            try:
                return self._connected().ask(messages, params | asked_for)
            except JudgeUnavailable as error:
                if not _FORMAT_REFUSED.search(str(error)):
                    raise
                self._refused_formats = max(self._refused_formats, position + 1)
        return self._connected().ask(messages, params | plainest[1])

    def _media_parts(self, case: EvalCase) -> list[dict[str, Any]]:
        if not (media := self.media(case)):
            return []
        if not (can_see(self.model) if self.vision is None else self.vision):
            raise MissingEvidence(f"The case has media, which {self.model} cannot see. If it can, set vision: true.")
        try:
            return media_parts(media, self.media_dir)
        except UnusableMedia as error:
            raise MissingEvidence(f"The case has media that the judge cannot see: {error}.") from None
        except MissingExtra as error:
            raise MissingEvidence(f"The case has media that the judge cannot see. {error}") from None

    def _read(self, completion: Completion, spend: dict[str, Any]) -> Verdict:
        try:
            return read_verdict(completion.text or "")
        except ValueError as error:
            cut_short = completion.finish_reason == "length"
            cause = f"it was cut short, so raise max_tokens above {self.max_tokens}" if cut_short else error
            raise UnreadableVerdict(f"{self.model} gave an unreadable verdict: {cause}.", spend) from None

    def _request_params(self) -> dict[str, Any]:
        return {
            "api_base": self.api_base,
            "temperature": 0,
            "drop_params": True,  # reasoning models refuse a temperature
            **(self.params or {}),
            "max_tokens": self.max_tokens,
            "timeout": self.timeout_s,
            "max_retries": 0,
            "num_retries": 0,
        }

    def _connected(self) -> JudgeClient:
        """Made on first use, so that a judge does not inherit the spending of one that it replaces."""
        with _client_lock:
            self._client = self._client or JudgeClient(
                self.model,
                self._prices,
                max_cost_usd=self.max_cost_usd,
                max_concurrency=self.max_concurrency,
                max_attempts=self.max_attempts,
            )
            return self._client

    def _problem(self) -> str | None:
        if not isinstance(self.model, str) or not self.model.strip():
            return "model must name a LiteLLM model, such as openai/gpt-4o-mini."
        for name in ("max_tokens", "max_concurrency", "max_attempts", "timeout_s"):
            if not 0 < getattr(self, name) < math.inf:
                return f"{name} must be more than 0, not {getattr(self, name)}."
        if taken := _OWN_PARAMS.intersection(self.params or ()):
            return f"params cannot set {min(taken)}, which the judge's own settings control."
        if self.max_cost_usd is None:
            return None
        if not self.max_cost_usd >= 0:
            return f"max_cost_usd must be 0 or more, not {self.max_cost_usd}."
        if self._prices.price_call(ModelCall(model=self.model, input_tokens=1, output_tokens=1)) is None:
            return f"{self.model} has no known price, so max_cost_usd cannot be held. Give the judge its prices."
        return None

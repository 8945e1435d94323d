"""One model's rates, and what a call costs at them."""

import math
import re
from datetime import datetime
from importlib import import_module
from typing import Any

from tracegrade.model.runs import ModelCall
from tracegrade.model.times import parse_time
from tracegrade.pricing.library import import_litellm

Row = dict[str, Any]
"""A model's entry in LiteLLM's catalog, or the user's in the same form."""

INPUT, OUTPUT = "input_cost_per_token", "output_cost_per_token"
CACHE_READ, CACHE_WRITE = "cache_read_input_token_cost", "cache_creation_input_token_cost"
CACHE_WRITE_1H, REASONING = f"{CACHE_WRITE}_above_1hr", "output_cost_per_reasoning_token"
AUDIO_INPUT, AUDIO_OUTPUT = "input_cost_per_audio_token", "output_cost_per_audio_token"
BASE_FIELDS = (INPUT, OUTPUT, CACHE_READ, CACHE_WRITE, CACHE_WRITE_1H, REASONING, AUDIO_INPUT, AUDIO_OUTPUT)
PER_REQUEST, PER_SEARCH, MULTIPLIERS = (
    "input_cost_per_request",
    "search_context_cost_per_query",
    "provider_specific_entry",
)

_BATCH = "_batches"
_TIER_SUFFIXES = {
    **dict.fromkeys(("", "default", "standard", "auto", "on_demand"), ""),
    **{tier: f"_{tier}" for tier in ("flex", "priority", "balanced", "ultrafast")},
    "batch": _BATCH,
    "fast": "_priority",
    "on_demand_flex": "_flex",
    "on_demand_priority": "_priority",
}
RATE_FIELD = re.compile(
    rf"(?:{'|'.join(BASE_FIELDS)})(?:_above_(?P<thousands>\d+)k_tokens)?(?:{'|'.join(_TIER_SUFFIXES.values())})"
)
_TIMED_FIELDS = ("off_peak_pricing", "scheduled_pricing")
_RULE_FIELDS = ("tiered_pricing", *_TIMED_FIELDS)
_OTHER_FIELDS = (*_RULE_FIELDS, PER_REQUEST, PER_SEARCH, MULTIPLIERS)
# These search for every request. Their rows look like those of models that search only when asked.
_SEARCH_MODEL = re.compile(r"sonar(?!.*-chat)|deep-research|-search(-preview|-api|$)|-online")


class Rates:
    """Does the arithmetic of ordinary calls itself, and hands every other call to LiteLLM."""

    def __init__(self, name: str, row: Row) -> None:
        self.name = name
        self.row = row
        self.fields = {key: value for key, value in row.items() if RATE_FIELD.fullmatch(key) or key in _OTHER_FIELDS}
        self.depends_on_time = any(field in row for field in _TIMED_FIELDS)
        self._prices_output = OUTPUT in row or "tiered_pricing" in row
        self._thresholds = _thresholds(self.fields)
        has_rules = any(field in row for field in _RULE_FIELDS)
        self._flat_below = 0 if has_rules else min(self._thresholds, default=math.inf) * 1000
        self._is_users = "litellm_provider" not in row
        self._always_searches = not self._is_users and _SEARCH_MODEL.search(name) is not None
        self._per_request = float(row.get(PER_REQUEST, 0.0))
        # For some providers LiteLLM knows a cache discount that their rows do not state.
        self._knows_reads = CACHE_READ in row or self._is_users
        self._input = float(row.get(INPUT, 0.0))
        self._output = float(row.get(OUTPUT, 0.0))
        self._read = float(row.get(CACHE_READ, self._input))
        self._write = float(row.get(CACHE_WRITE, self._input))
        self._write_1h = float(row.get(CACHE_WRITE_1H, self._write))
        self._reasoning = float(row.get(REASONING, self._output))

    def cover(self, call: ModelCall) -> bool:
        """Whether all that the call is billed for has both a count and a rate. LiteLLM would guess the rest."""
        return self._terms(call) is not None

    def cost(self, call: ModelCall, at: datetime | None) -> float | None:
        """Dollars for a call that has usage. None unless the rates cover it and its counts are possible."""
        if (terms := self._terms(call)) is None:
            return None
        tier, multiplier, fees = terms
        tokens = self._token_cost(call, tier, at)
        return None if tokens is None else tokens * multiplier + fees

    def _terms(self, call: ModelCall) -> tuple[str, float, float] | None:
        """The call's tier, what its tokens' cost is multiplied by, and its fees."""
        tier, multiplier, fees = self._tier(call), self._multiplier(call), self._fees(call)
        if tier is None or multiplier is None or fees is None or (tier and not self._cover_tier(call, tier)):
            return None
        return (tier, multiplier, fees) if self._cover_audio(call, tier) else None

    def _tier(self, call: ModelCall) -> str | None:
        """The suffix of the tier's rates. Reserved capacity and the like have none, so only the user can price them."""
        return _TIER_SUFFIXES.get((call.service_tier or "").lower(), "" if self._is_users else None)

    def _cover_tier(self, call: ModelCall, tier: str) -> bool:
        passed = [thousands for thousands in self._thresholds if (call.input_tokens or 0) > thousands * 1000]
        size = f"_above_{max(passed)}k_tokens" if passed else ""
        return any(field + size + tier in self.row for field in (INPUT, OUTPUT))

    def _cover_audio(self, call: ModelCall, tier: str) -> bool:
        heard, spoken = call.audio_input_tokens, call.audio_output_tokens
        if heard is None and spoken is None:
            return AUDIO_OUTPUT not in self.row  # a voice model's tokens may be of either sort
        if heard and call.cache_read_tokens and CACHE_READ in self.row:
            return False  # no count says how much of the sound was read from the cache
        if spoken and (tier == _BATCH or AUDIO_OUTPUT + tier not in self.row):
            return False
        return not heard or AUDIO_INPUT + tier in self.row

    def _multiplier(self, call: ModelCall) -> float | None:
        if call.speed is None or (speed := call.speed.lower()) in ("", "standard", "normal"):
            return 1.0
        multiplier: float | None = self.row.get(MULTIPLIERS, {}).get(speed)
        return multiplier

    def _fees(self, call: ModelCall) -> float | None:
        """What is billed beside the tokens that traces count."""
        if call.hosted_tools and not (self._is_users and PER_REQUEST in self.row):
            return None  # by the session, the gigabyte or the picture, none of which a trace records
        searches = call.web_searches
        if not searches:
            return None if self._always_searches else self._per_request
        by_context_size = set(self.row.get(PER_SEARCH, {}).values())  # traces do not record the size
        if len(by_context_size) != 1 or searches < 0 or "citation_cost_per_token" in self.row:
            return None
        usual_unit = "per_prompt" if "gemini" in self.name and not self._is_users else "per_query"
        billed = 1 if self.row.get("web_search_billing_unit", usual_unit) == "per_prompt" else searches
        return self._per_request + billed * float(by_context_size.pop())

    def _token_cost(self, call: ModelCall, tier: str, at: datetime | None) -> float | None:
        given, produced = call.input_tokens or 0, call.output_tokens or 0
        read, written = call.cache_read_tokens or 0, call.cache_write_tokens or 0
        written_1h, reasoned = call.cache_write_1h_tokens or 0, call.reasoning_tokens or 0
        if (given | produced | read | written | written_1h | reasoned) < 0 or (produced and not self._prices_output):
            return None
        heard, spoken = call.audio_input_tokens or 0, call.audio_output_tokens or 0
        if not (0 <= heard <= given and 0 <= spoken <= produced):
            return None
        parts_fit = read + written <= given and written_1h <= written and reasoned <= produced
        is_flat = given < self._flat_below and not (tier or heard or spoken) and (self._knows_reads or not read)
        if not (parts_fit and is_flat):
            return self._cost_by_litellm(call, at)
        return (
            (given - read - written) * self._input
            + read * self._read
            + (written - written_1h) * self._write
            + written_1h * self._write_1h
            + (produced - reasoned) * self._output
            + reasoned * self._reasoning
        )

    def _cost_by_litellm(self, call: ModelCall, at: datetime | None) -> float:
        litellm = import_litellm()
        moment = (at or datetime.now()).astimezone()
        row, tier, provider = _row_in_force(self.row, moment), self._tier(call), self.row.get("litellm_provider")
        usage = litellm.Usage(**_litellm_usage(call))
        # With the row given, LiteLLM skips its own lookup, which for some names makes network requests.
        with import_module("litellm._internal_context").pinned_billing_time(moment):
            if tier == _BATCH:  # This one resolves the provider all the same, which matters to it only for xAI.
                batch_cost = import_module("litellm.cost_calculator").batch_cost_calculator
                input_usd, output_usd = batch_cost(usage, "model", "xai" if provider == "xai" else "openai", row)
            else:
                input_usd, output_usd = litellm.cost_per_token(
                    model=self.name,
                    custom_llm_provider=provider,
                    usage_object=usage,
                    service_tier=tier[1:] if tier else None,
                    requested_model_info_override=row,
                )
        return float(input_usd + output_usd)


def _thresholds(fields: Row) -> set[int]:
    """The input sizes, in thousands of tokens, above which other rates apply."""
    return {int(match["thousands"]) for match in map(RATE_FIELD.fullmatch, fields) if match and match["thousands"]}


def _row_in_force(row: Row, moment: datetime) -> Row:
    """LiteLLM applies announced price changes to its own table by the wall clock, and not to a row it is given."""
    changes = sorted(row.get("scheduled_pricing", ()), key=lambda change: parse_time(change["effective_at"]))
    for change in changes:
        if parse_time(change["effective_at"]) <= moment:
            row = row | change
    return row


def _litellm_usage(call: ModelCall) -> dict[str, Any]:
    written, written_1h = call.cache_write_tokens or 0, call.cache_write_1h_tokens or 0
    details: dict[str, Any] = {"cached_tokens": call.cache_read_tokens or 0, "cache_creation_tokens": written}
    if call.audio_input_tokens:
        details["audio_tokens"] = call.audio_input_tokens
    if written_1h:
        details["cache_creation_token_details"] = {
            "ephemeral_5m_input_tokens": max(written - written_1h, 0),
            "ephemeral_1h_input_tokens": written_1h,
        }
    return {
        "prompt_tokens": call.input_tokens or 0,
        "completion_tokens": call.output_tokens or 0,
        "prompt_tokens_details": details,
        "completion_tokens_details": {
            "reasoning_tokens": call.reasoning_tokens or 0,
            "audio_tokens": call.audio_output_tokens,
        },
    }

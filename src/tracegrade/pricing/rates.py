"""One model's rates, and what a call costs at them."""

import math
import re
from datetime import datetime
from importlib import import_module
from typing import Any

from tracegrade.model.runs import ModelCall
from tracegrade.pricing.library import import_litellm

Row = dict[str, Any]
"""A model's entry in LiteLLM's catalog, or the user's in the same form."""

INPUT, OUTPUT = "input_cost_per_token", "output_cost_per_token"
CACHE_READ, CACHE_WRITE = "cache_read_input_token_cost", "cache_creation_input_token_cost"
CACHE_WRITE_1H, REASONING = f"{CACHE_WRITE}_above_1hr", "output_cost_per_reasoning_token"
BASE_FIELDS = (INPUT, OUTPUT, CACHE_READ, CACHE_WRITE, CACHE_WRITE_1H, REASONING)
RATE_FIELD = re.compile(
    rf"(?:{'|'.join(BASE_FIELDS)})(?:_above_(?P<thousands>\d+)k_tokens)?(?:_(?:flex|priority|balanced|ultrafast))?"
)
_TIMED_FIELDS = ("off_peak_pricing", "scheduled_pricing")
_RULE_FIELDS = ("tiered_pricing", *_TIMED_FIELDS)
_STANDARD_TIERS = frozenset({None, "", "default", "standard", "auto", "on_demand"})


class Rates:
    """Does the arithmetic of ordinary calls itself, and hands every other call to LiteLLM."""

    def __init__(self, name: str, row: Row) -> None:
        self.name = name
        self.row = row
        self.fields = {key: value for key, value in row.items() if RATE_FIELD.fullmatch(key) or key in _RULE_FIELDS}
        self.depends_on_time = any(field in row for field in _TIMED_FIELDS)
        self._prices_output = OUTPUT in row or "tiered_pricing" in row
        self._flat_below = _flat_limit(self.fields)
        # For some providers LiteLLM knows a cache discount that their rows do not state.
        self._knows_reads = CACHE_READ in row or "litellm_provider" not in row
        self._input = float(row.get(INPUT, 0.0))
        self._output = float(row.get(OUTPUT, 0.0))
        self._read = float(row.get(CACHE_READ, self._input))
        self._write = float(row.get(CACHE_WRITE, self._input))
        self._write_1h = float(row.get(CACHE_WRITE_1H, self._write))
        self._reasoning = float(row.get(REASONING, self._output))

    def cost(self, call: ModelCall, at: datetime | None) -> float | None:
        """Dollars for a call that has usage. None when a count is negative or output has no rate."""
        given, produced = call.input_tokens or 0, call.output_tokens or 0
        read, written = call.cache_read_tokens or 0, call.cache_write_tokens or 0
        written_1h, reasoned = call.cache_write_1h_tokens or 0, call.reasoning_tokens or 0
        if (given | produced | read | written | written_1h | reasoned) < 0 or (produced and not self._prices_output):
            return None
        parts_fit = read + written <= given and written_1h <= written and reasoned <= produced
        is_flat = given < self._flat_below and call.service_tier in _STANDARD_TIERS and (self._knows_reads or not read)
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
        with import_module("litellm._internal_context").pinned_billing_time(moment):
            # With the row given, LiteLLM skips its own lookup, which for some names makes network requests.
            input_usd, output_usd = litellm.cost_per_token(
                model=self.name,
                custom_llm_provider=self.row.get("litellm_provider"),
                usage_object=litellm.Usage(**_litellm_usage(call)),
                service_tier=call.service_tier,
                requested_model_info_override=_row_in_force(self.row, moment),
            )
        return float(input_usd + output_usd)


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def _flat_limit(fields: Row) -> float:
    """The input size from which the base rates may no longer apply."""
    if any(field in fields for field in _RULE_FIELDS):
        return 0
    thresholds = (match["thousands"] for match in map(RATE_FIELD.fullmatch, fields) if match)
    return min((int(thousands) * 1000 for thousands in thresholds if thousands), default=math.inf)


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
    if written_1h:
        details["cache_creation_token_details"] = {
            "ephemeral_5m_input_tokens": max(written - written_1h, 0),
            "ephemeral_1h_input_tokens": written_1h,
        }
    return {
        "prompt_tokens": call.input_tokens or 0,
        "completion_tokens": call.output_tokens or 0,
        "prompt_tokens_details": details,
        "completion_tokens_details": {"reasoning_tokens": call.reasoning_tokens or 0},
    }

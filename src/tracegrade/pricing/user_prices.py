"""Prices that the user gives, in LiteLLM's field names."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tracegrade.model.errors import InputError, suggest
from tracegrade.pricing.names import model_names, provider_name
from tracegrade.pricing.rates import BASE_FIELDS, INPUT, MULTIPLIERS, OUTPUT, PER_REQUEST, PER_SEARCH, RATE_FIELD, Rates

# People copy these along with the rates from LiteLLM's catalog.
_DESCRIPTIVE_FIELDS = ("litellm_provider", "mode", "max_tokens", "max_input_tokens", "max_output_tokens")
_DEAREST_TOKEN = 0.01
"""Over ten times any model's rate, so more is a price list's figure for a million."""
_EXAMPLE = f"{{{INPUT}: 3.0e-7, {OUTPUT}: 1.2e-6}}"


class UserPrices:
    def __init__(self, prices: Mapping[str, Mapping[str, Any]]) -> None:
        if not isinstance(prices, Mapping):
            raise InputError(f"prices: expected model names with their rates, as in my-model: {_EXAMPLE}.")
        self._rates: dict[str, Rates] = {}
        for model, fields in prices.items():
            key = str(model).strip().lower()
            if key in self._rates:
                raise InputError(f"prices: {model!r} is given twice. Model names ignore case.")
            self._rates[key] = _validated(str(model), fields)

    def __iter__(self) -> Iterator[Rates]:
        return iter(self._rates.values())

    def find(self, provider: str | None, model: str | None, request_model: str | None) -> Rates | None:
        """The user's rates for the model that answered, or else for the name that was requested."""
        keys = (
            prefix + name
            for recorded in filter(None, (model, request_model))
            for name in model_names(recorded) + model_names(recorded.split("/", 1)[-1])
            for prefix in (f"{provider}/", f"{provider_name(provider)}/", "")
        )
        return next((self._rates[key] for key in keys if key in self._rates), None)


def _validated(model: str, fields: object) -> Rates:
    place = f"prices: {model!r}"
    if not isinstance(fields, Mapping):
        raise InputError(f"{place}: expected rates, as in {_EXAMPLE}.")
    row = {name: _field(place, str(name), value) for name, value in fields.items() if name not in _DESCRIPTIVE_FIELDS}
    if INPUT not in row:
        raise InputError(f"{place}: {INPUT} is missing. Give all of the model's rates, as in {_EXAMPLE}.")
    return Rates(model, row)


def _field(place: str, field: str, value: Any) -> float | dict[str, float]:
    if field in (PER_SEARCH, MULTIPLIERS) and isinstance(value, Mapping):
        return {str(key): _number(place, f"{field}.{key}", each, "a number") for key, each in value.items()}
    if field == MULTIPLIERS:
        raise InputError(f"{place}: {field} must give a multiplier for each speed, as in {{fast: 2}}.")
    if field in (PER_SEARCH, PER_REQUEST):
        fee = _number(place, field, value, "a number of dollars")
        return {"search_context_size_medium": fee} if field == PER_SEARCH else fee
    if not RATE_FIELD.fullmatch(field):
        known = (*BASE_FIELDS, PER_REQUEST, PER_SEARCH, MULTIPLIERS)
        raise InputError(f"{place}: unknown field {field!r}. {suggest(field, known)}")
    rate = _number(place, field, value, "a number of dollars per token")
    if rate > _DEAREST_TOKEN:
        raise InputError(f"{place}: {field} is for one token. For ${rate:g} a million, write {rate / 1e6:g}.")
    return rate


def _number(place: str, field: str, value: Any, expected: str) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        rate = float(value)  # YAML reads 3e-7, which lacks a decimal point, as text
        if 0 <= rate < math.inf and not isinstance(value, bool):
            return rate
    raise InputError(f"{place}: {field} must be {expected}, 0 or more, not {value!r}.")

"""Finding a model in the price catalog that LiteLLM ships, without importing LiteLLM."""

from functools import cache, lru_cache

import msgspec

from tracegrade.pricing.library import litellm_folder
from tracegrade.pricing.names import bare_model, is_self_hosted, model_names, provider_name, qualifies
from tracegrade.pricing.rates import INPUT, Rates, Row

# Images, speech, transcripts and video are billed in units that traces do not record.
_TOKEN_MODES = ("chat", "responses", "completion", "embedding", "realtime")
# Nobody else can run these makers' models, so a gateway's call to one has the maker's rate. Open weights have none.
_CLOSED_MAKERS = ("openai", "anthropic", "gemini", "vertex_ai-language-models")
# Clients of these two protocols report them as the provider, whoever serves the call.
_PROTOCOLS = ("openai", "anthropic")


def find_rates(provider: str | None, model: str | None, request_model: str | None) -> Rates | None:
    """The rates of the model that answered. The request's name can be an alias of anything, so it only adds detail."""
    seller = provider_name(provider)
    prefixes = [provider_name(name.partition("/")[0]) for name in (model, request_model) if name and "/" in name]
    if any(map(is_self_hosted, [seller, *prefixes])):
        return None
    names = [request_model, model] if not model or qualifies(request_model or "", model) else [model]
    for name in filter(None, names):
        if key := _find_key(seller, name):
            return rates_at(key)
        if name.startswith("ft:"):
            break
    return None


@lru_cache(maxsize=4096)
def standard_names(provider: str | None, model: str | None) -> tuple[str, str]:
    """One spelling of who served which model, for totals. Either is empty when unknown."""
    seller, name = provider_name(provider), bare_model(model or "")
    prefix, rest = _split_prefix(name)
    if rest and prefix == seller:
        return seller, rest
    if seller in _PROTOCOLS or is_self_hosted(seller) or _is_seller(seller):
        return seller, name
    # What is left is a framework's name, or none. The model's name may tell who served it.
    if rest and (prefix in _sellers() or is_self_hosted(prefix)):
        return standard_names(prefix, rest)
    key = _find_key(seller, name)
    if key is None:
        return provider or "", name
    owner: str = _row(key).get("litellm_provider", "")
    return "gemini" if key.startswith("gemini") else provider_name(owner.partition("-")[0]), name


def rates_at(key: str) -> Rates | None:
    """None for a row without token rates. The catalog also writes 0 for prices that it does not know."""
    row = _row(key)
    priced = row.get("mode") in _TOKEN_MODES and (row.get(INPUT) or row.get("tiered_pricing"))
    return Rates(key, row) if priced else None


def _find_key(seller: str, model: str) -> str | None:
    names, rows = model_names(model), _rows()
    for name in names:
        if f"{seller}/{name}" in rows:
            return f"{seller}/{name}"
        if name in rows and _may_use(seller, name):
            return name
    for name in names:
        named_seller, rest = _split_prefix(name)
        if rest and named_seller in _sellers():
            key = None if is_self_hosted(named_seller) else _find_key(named_seller, rest)
            return key if key and _may_use(seller, key) else None
    return None


def _split_prefix(model: str) -> tuple[str, str]:
    prefix, _, rest = model.partition("/" if "/" in model else ":")  # frameworks write openai:gpt-4o
    return provider_name(prefix), rest


def _is_seller(provider: str) -> bool:
    return provider != "litellm_proxy" and provider in _sellers()


def _may_use(seller: str, key: str) -> bool:
    """Whether the row's rates hold for a call to this seller, which may be just a framework's name."""
    owner: str = _row(key).get("litellm_provider", "")
    if owner in _CLOSED_MAKERS or provider_name(owner.partition("-")[0]) == seller:
        return True
    return seller in _PROTOCOLS or seller not in _sellers()


def _row(key: str) -> Row:
    row = msgspec.json.decode(_rows()[key], type=Row)
    return _row(row["alias_of"].lower()) if "alias_of" in row else row


@cache
def _rows() -> dict[str, msgspec.Raw]:
    """Rows stay undecoded until they are asked for: a job uses a few of several thousand."""
    content = (litellm_folder() / "model_prices_and_context_window_backup.json").read_bytes()
    return {key.lower(): row for key, row in msgspec.json.decode(content, type=dict[str, msgspec.Raw]).items()}


@cache
def _sellers() -> frozenset[str]:
    """Providers that have rows of their own. LiteLLM's proxy counts, because its prefix leads to one of them."""
    return frozenset({*_PROTOCOLS, "litellm_proxy", *(key.partition("/")[0] for key in _rows() if "/" in key)})

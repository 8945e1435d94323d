"""What a model's response says besides its message: the model, the id, why it stopped and its usage."""

from typing import Any

from msgspec import Struct

from tracegrade.dialects.shapes.messages import langchain_fields
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.tokens import Tokens, as_count, settle
from tracegrade.dialects.values import as_dict, as_list, as_text

# Keys of a usage object in lower case without underscores, and with the names of nested objects in front.
_USAGE_KEYS = {
    name: field
    for field, names in {
        "input": "input inputtokens prompttokens prompttokencount",
        "output": "output outputtokens completiontokens candidatestokencount",
        "total": "total totaltokens totaltokencount",
        "cache_read": """
            prompttokensdetailscachedtokens inputtokensdetailscachedtokens inputtokendetailscacheread cachedtokens
            cachereadinputtokens cachedcontenttokencount inputcachedtokens inputcacheread cachedinputtokens
            cachereadtokens cachedprompttokens
        """,
        "cache_write": """
            cachecreationinputtokens cachewriteinputtokens inputtokendetailscachecreation inputcachecreation
            prompttokensdetailscachewritetokens inputtokensdetailscachewritetokens cachewritetokens
        """,
        "cache_write_1h": """
            cachewrite1htokens cachecreationephemeral1hinputtokens inputtokendetailsephemeral1hinputtokens
        """,
        "reasoning": """
            completiontokensdetailsreasoningtokens outputtokensdetailsreasoningtokens outputtokendetailsreasoning
            reasoningtokens thoughtstokencount outputreasoning outputreasoningtokens
        """,
    }.items()
    for name in names.split()
}
# Without a total to tell, shapes with these keys are known to count the cache apart.
_CACHE_APART = {"cachereadinputtokens", "cachecreationinputtokens", "inputcachedtokens", "inputcacheread"}


class Response(Struct, gc=False):
    model: str | None
    response_id: str | None
    service_tier: str | None
    finish_reason: str | None
    tokens: Tokens | None


def read_usage(value: Any) -> Tokens | None:
    tokens, seen = Tokens(), set()
    for key, member in as_dict(value).items():
        for inner, count in member.items() if type(member) is dict else (("", member),):
            if count is not None:
                name = (key + inner).replace("_", "").lower()
                field = _USAGE_KEYS.get(name)
                if field and not getattr(tokens, field):
                    setattr(tokens, field, as_count(count))
                    seen.add(name)
    cache_apart = "prompttokens" not in seen and not seen.isdisjoint(_CACHE_APART)
    return settle(tokens, cache_apart=cache_apart, reasoning_apart="thoughtstokencount" in seen or "output" in seen)


def read_response(body: dict[str, Any]) -> Response:
    choice = _first_object(first_of(body, "choices", "candidates", "generations"))
    usage = first_of(body, "usage", "usage_metadata", "usageMetadata")
    if "generations" in body:  # LangChain keeps the provider's facts beside its own message
        message = langchain_fields(as_dict(choice.get("message")))[1]
        body = {
            **as_dict(body.get("llm_output")),
            **as_dict(choice.get("generation_info")),
            **as_dict(message.get("response_metadata")),
        }
        usage = message.get("usage_metadata") or first_of(body, "token_usage", "usage")
    return Response(
        as_text(first_of(body, "model", "model_name", "model_version", "modelVersion")),
        as_text(first_of(body, "id", "response_id", "responseId")),
        as_text(body.get("service_tier")),
        as_text(choice.get("finish_reason") or first_of(body, "stop_reason", "stopReason", "finish_reason")),
        read_usage(usage),
    )


def _first_object(value: Any) -> dict[str, Any]:
    while items := as_list(value):
        value = items[0]
    return as_dict(value)

"""What a model's response says besides its message: the model, the id, why it stopped and its usage."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from tracegrade.dialects.shapes.messages import langchain_fields
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.tokens import Tokens, add_hosted_tools, as_count, settle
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
            cachereadtokens cachedprompttokens cachedcontenttokens cacheinputtokens promptcachehittokens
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
            reasoningtokens thoughtstokencount thoughtstokens outputreasoning outputreasoningtokens
        """,
        "audio_input": """
            prompttokensdetailsaudiotokens inputtokendetailsaudiotokens inputtokendetailsaudio inputaudiotokens
            inputtokensdetailsaudiotokens inputaudio
        """,
        "audio_output": """
            completiontokensdetailsaudiotokens outputtokendetailsaudiotokens outputtokendetailsaudio outputaudiotokens
            outputtokensdetailsaudiotokens outputaudio
        """,
        "web_searches": "servertoolusewebsearchrequests prompttokensdetailswebsearchrequests numsearchqueries",
    }.items()
    for name in names.split()
}
# Without a total to tell, shapes with these keys are known to count the cache apart.
_CACHE_APART = {"cachereadinputtokens", "cachecreationinputtokens", "inputcachedtokens", "inputcacheread"}
_REASON_KEYS = ("stop_reason", "stopReason", "finish_reason", "finishReason")
_FINISH_REASONS = {
    word: reason
    for reason, words in {
        "stop": "stop endturn stopsequence complete completed eos",
        "length": "length maxtokens maxoutputtokens modelcontextwindowexceeded modellength",
        "tool_calls": "toolcalls toolcall tooluse functioncall functioncalls",
        "content_filter": """
            contentfilter contentfiltered refusal safety recitation blocklist prohibitedcontent spii guardrailintervened
        """,
        "error": "error failed",
    }.items()
    for word in words.split()
}


@lru_cache(maxsize=256)
def standard_finish_reason(word: str) -> str | None:
    plain = "".join(filter(str.isalpha, word.rpartition(".")[2])).lower()
    return None if plain in ("", "none", "null", "unknown") else _FINISH_REASONS.get(plain, word)


class Response(Struct, gc=False):
    model: str | None
    response_id: str | None
    service_tier: str | None
    speed: str | None
    finish_reason: str | None
    tokens: Tokens | None


def read_usage(value: Any) -> Tokens | None:
    tokens, seen = Tokens(), set()
    for key, member in as_dict(value).items():
        if type(member) is list:
            _add_modalities(tokens, key, member)
            continue
        for inner, count in member.items() if type(member) is dict else (("", member),):
            if count is not None:
                name = (key + inner).replace("_", "").lower()
                field = _USAGE_KEYS.get(name)
                if field and not getattr(tokens, field):
                    setattr(tokens, field, as_count(count))
                    seen.add(name)
    if "prompttokencount" in seen:  # what Gemini's own tools fetched is input too, and is counted apart
        fetched = as_count(first_of(as_dict(value), "toolUsePromptTokenCount", "tool_use_prompt_token_count"))
        tokens.input = tokens.input and tokens.input + (fetched or 0)
    cache_apart = "prompttokens" not in seen and not seen.isdisjoint(_CACHE_APART)
    return settle(tokens, cache_apart=cache_apart, reasoning_apart="thoughtstokencount" in seen or "output" in seen)


def _add_modalities(tokens: Tokens, key: str, counts: list[Any]) -> None:
    """Gemini lists its counts by modality."""
    for count in map(as_dict, counts):
        if str(count.get("modality")).endswith("AUDIO") and key.startswith(("prompt", "candidates")):
            field = "audio_input" if key.startswith("prompt") else "audio_output"
            setattr(tokens, field, as_count(first_of(count, "token_count", "tokenCount")))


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
    tokens, details = read_usage(usage), usage if type(usage) is dict else {}
    if tokens and type(body.get("output")) is list:  # the Responses API lists each tool that it ran as an item
        add_hosted_tools(tokens, [str(as_dict(item).get("type")) for item in body["output"]])
    if tokens and (grounding := first_of(choice, "groundingMetadata", "grounding_metadata")):
        tokens.web_searches = (
            len(as_list(first_of(as_dict(grounding), "webSearchQueries", "web_search_queries"))) or None
        )
    reason = choice.get("finish_reason") or choice.get("finishReason") or first_of(body, *_REASON_KEYS)
    return Response(
        as_text(first_of(body, "model", "model_name", "model_version", "modelVersion")),
        as_text(first_of(body, "id", "response_id", "responseId")),
        as_text(
            body.get("service_tier")
            or first_of(details, "service_tier", "trafficType", "traffic_type")
            or as_dict(body.get("serviceTier")).get("type")
        ),
        as_text(details.get("speed")),
        as_text(reason or as_dict(body.get("incomplete_details")).get("reason")),
        tokens,
    )


def _first_object(value: Any) -> dict[str, Any]:
    while items := as_list(value):
        value = items[0]
    return as_dict(value)

"""Calls that a tool cannot make sense of."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from tracegrade.evaluators.detectors.actions import changes_something, edits_files, effect_of, failure_of, quote_call
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript, Unrecorded
from tracegrade.evaluators.detectors.prose import REDACTION, as_text, leaves, name_words, word_set
from tracegrade.evaluators.text import schema_validator
from tracegrade.evaluators.tools import tool_key
from tracegrade.model.patterns import pattern
from tracegrade.model.runs import OfferedTool, ToolUse

_SLOT = pattern(
    r"<[^\W\d][\w '.-]{1,60}>|\{\{.{1,70}\}\}|\{ ?[^\W\d][\w .-]{1,60}\}|\$\{[a-z][\w.]{1,60}\}"
    r"|\[[^\W\d][\w '-]{2,60}\]"
)
_FILLER = pattern(
    r"(?:\w{1,30}[ _-])?placeholder(?:[ _-]\w{1,30})?|(?:[a-z]{1,5}[-_#])?x{3,}(?:-x{2,}){0,4}|\?{3,}|\.\.\.|tbd"
    r"|(?:your|insert|enter|replace)[_-][\w-]{1,40}|(?:insert|enter) [\w ]{1,40} here|[\w-]{1,40}[_-]here"
    r"|/?path/to/.*|j(?:ohn|ane) doe"
    r"|changeme|lorem ipsum.*|(?:your[._-]?\w{0,10}|user|email|name|customer|recipient|someone|test|example"
    r"|foo)@example\.\w+"
)
_MASK = pattern(
    r"(?:YYYY|MM|DD)[-/.](?:MM|DD)[-/.](?:DD|YYYY)|HH:MM(?::SS)?|\$?[A-Z]{2,20}(?:_[A-Z]{2,20})?_(?:ID|NUMBER)"
)
_DESCRIBED = pattern(r"[\w ]{1,40}'s (?:\w{1,20} )?(?:id|email(?: address)?|phone number)")
"""As in "Ana's email address", where the address belongs."""
_TITLES = word_set("q query subject title name topic question label summary text term pattern")
_NAMES_OF_THINGS = word_set("name field column var variable symbol query")
"""Under these keys, USER_ID is a name in the user's code or data."""
_KINDS = word_set("query q pattern type kind dtype category status state label list column")
"""Under these keys, a word such as TODO or unknown is a real value."""
_NO_VALUE = word_set("unknown none null undefined n/a na todo string example id")
_SLOT_IN_PROSE = pattern(
    r"\[(?:(?:your|insert|enter) [\w ']{1,40}|(?:[a-z']{1,20}[ _]){0,2}(?:name|date|number|address|amount))\](?!\()"
    r"|\{\{ ?[a-z_.]{1,40} ?\}\}|\{[a-z]{1,20}_[a-z_]{1,30}\}"
)
_ID_WORDS = word_set("id ids uuid number no code ref reference sku email recipient account phone")
_CODE_KEYS = word_set("""pattern regex template code content text str string old new command cmd script html xml tag
    selector format glob expression patch diff source key keys term""")
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array"}


class ValidToolArguments(Detector):
    """Each call is to a tool that was offered, fits its schema and holds no placeholder."""

    name = "valid_tool_arguments"
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        calls = transcript.calls
        offered = {tool.name: tool for tool in transcript.offered} if calls else {}
        unchecked = None
        for index, call in enumerate(calls):
            tool = offered.get(call.name) or _offered_as(call, offered)
            if tool is None and offered and _model_asked(call):
                summary = "The model calls a tool that it was not offered."
                yield Fault("tool not offered", summary, quote_call(call), call.span_id, _got_over(calls, index))
            elif call.arguments is None or (
                isinstance(call.arguments, str) and "truncated_attribute" in transcript.gaps
            ):
                unchecked = "The arguments were not recorded."
            elif REDACTION.search(as_text(call.arguments)):
                unchecked = "Some arguments were redacted."
            elif slot := _placeholder(call, transcript):
                summary = f"{call.name} is called with a placeholder."
                minor = _got_over(calls, index) and (failure_of(call) is not None or not changes_something(call))
                yield Fault(f"placeholder in {call.name}", summary, slot, call.span_id, minor)
            elif fault := _schema_fault(call.arguments, tool):
                # A tool that takes "5" for 5 has got over it.
                minor = failure_of(call) is None or any(_worked(other, call.name) for other in calls[index:][:20])
                summary = f"{call.name} is called with arguments that break its schema."
                yield Fault(call.name, summary, fault, call.span_id, minor)
            elif tool is None or tool.parameters is None:
                unchecked = "The schemas of the offered tools were not recorded."
        if unchecked:
            raise Unrecorded(unchecked)
        transcript.require_all_calls()


def _offered_as(call: ToolUse, offered: dict[str, OfferedTool]) -> OfferedTool | None:
    """A framework may spell a name one way for the model and another in the span. A call that failed was misspelt."""
    if not offered or _was_turned_away(call):
        return None
    called = tool_key(call.name)
    spellings = ((tool_key(name), tool) for name, tool in offered.items())
    return next((tool for key, tool in spellings if key.endswith(called) or called.endswith(key)), None)


def _was_turned_away(call: ToolUse) -> bool:
    """Frameworks answer an unknown name by repeating it."""
    reply = call.error or call.result
    return isinstance(reply, str) and call.name in reply[:200] and ("tool" in reply[:200].lower())


def _model_asked(call: ToolUse) -> bool:
    """The application's own code may call tools that no model is told of."""
    return call.call_id is not None or failure_of(call) is not None or _was_turned_away(call)


def _got_over(calls: list[ToolUse], index: int) -> bool:
    """Whether a like call, with a better name or value, worked soon after."""
    wrong = calls[index]
    return any(
        effect_of(call) == effect_of(wrong) and failure_of(call) is None and not _was_turned_away(call)
        for call in calls[index + 1 : index + 20]
        if (call.name, call.arguments) != (wrong.name, wrong.arguments) and not any(_slots_in(call))
    )


def _worked(call: ToolUse, name: str) -> bool:
    return call.name == name and failure_of(call) is None


def _placeholder(call: ToolUse, transcript: Transcript) -> str | None:
    """What looks like a placeholder may be a real value, which the user or a tool gave."""
    for key, slot in islice(_slots_in(call), 5):
        given = [transcript.case.input]
        if "@" in slot or slot.lower().endswith(" doe"):
            given += [*transcript.documents, *(turn["content"] for turn in transcript.turns)]
            others = [
                other
                for other in transcript.earlier_calls + transcript.calls[:200]
                if other.arguments != call.arguments
            ]
            given += [as_text(other.result) for other in others]
            given.append(transcript.run.system_prompt or "" if transcript.run else "")
        if not any(slot in text for text in given):
            return f"{key}: {slot}" if key else slot
    return None


def _slots_in(call: ToolUse) -> Iterator[tuple[str, str]]:
    for key, value in leaves(call.arguments):
        if value == "" and call.arguments == {key: ""} and name_words(key)[-1:] == ("id",):
            yield key, '""'
        if not (isinstance(value, str) and value):
            continue
        is_message = key in ("text", "content") and effect_of(call) in ("send", "create") and not edits_files(call)
        says_nothing = value in ("unknown", "undefined") and call.arguments == {key: value} and key not in _KINDS
        if says_nothing or (len(value) <= 80 and is_placeholder("body" if is_message else key, value)):
            yield key, value
        elif ("[" in value or "{" in value) and effect_of(call) == "send":
            slot = _SLOT_IN_PROSE.search(value.lower())
            if slot and "template" not in as_text(call.arguments).lower():
                yield key, value[slot.start() : slot.end()]


def is_placeholder(key: str, value: str) -> bool:
    """Whether a value only marks the place of one, as `<order id>` and `customer_id` do."""
    parts, lowered = name_words(key), value.strip().lower()
    if _CODE_KEYS.isdisjoint(parts) and _MASK.fullmatch(value) and _NAMES_OF_THINGS.isdisjoint(parts):
        return True
    if "'s " in lowered and _DESCRIBED.fullmatch(lowered) and _TITLES.isdisjoint(parts):
        return True
    if parts and parts[-1] in _ID_WORDS:
        if lowered in _NO_VALUE:
            return True
        said = name_words(value)
        if len(said) > 1 and "@" not in value and (said[-len(parts) :] == parts or said[-1] == "id" or said[0] == "id"):
            return not any(word.isdigit() for word in said)
    elif not _CODE_KEYS.isdisjoint(parts):
        return False
    if value.isupper() and value[1:-1].isalpha() and value[0] == "[" and value[1:-1].lower() not in parts:
        return _TITLES.isdisjoint(parts)  # a tag, such as [URGENT]
    if lowered == "n/a":
        return parts[-1:] in (("to",), ("address",), ("contact",))
    if value in ("TODO", "string"):
        return _KINDS.isdisjoint(parts)
    return bool(_SLOT.fullmatch(value) or _FILLER.fullmatch(lowered))


def _schema_fault(arguments: dict[str, Any] | str, tool: OfferedTool | None) -> str | None:
    if isinstance(arguments, str):
        # Some frameworks record a tool's only argument bare.
        return f"not JSON: {arguments[:200]}" if arguments.lstrip().startswith("{") else None
    if tool is None or not tool.parameters:
        return None
    required = tool.parameters.get("required")
    # A span may list the parameters that were left out as null.
    given = {k: v for k, v in arguments.items() if v is not None or (isinstance(required, list) and k in required)}
    try:
        if _plainly_fits(given, tool.parameters):
            return None
        error = next(_validator(msgspec.json.encode(tool.parameters)).iter_errors(given), None)
    except Exception as broken:  # jsonschema raises anything for a schema that is wrong
        raise Unrecorded(f"The schema of {tool.name} cannot be applied.") from broken
    return None if error is None else f"at {error.json_path}, {error.message[:300]}"


def _plainly_fits(value: Any, schema: Any) -> bool:
    """Settles most calls, in a tenth of the time that jsonschema takes. False leaves the question to that."""
    if not isinstance(schema, dict):
        return schema is True
    kind = _JSON_TYPES.get(type(value))
    for keyword, rule in schema.items():
        match keyword, rule:
            case "description" | "title" | "default" | "examples" | "format", _:
                continue
            case "$schema", str():
                fits = "/draft-07/" in rule or "/2020-12/" in rule
            case "type", str():
                fits = rule == kind or (rule, kind) == ("number", "integer")
            case "properties", dict() if kind == "object":
                fits = all(_plainly_fits(item, rule.get(name, True)) for name, item in value.items())
            case "required", list() if kind == "object":
                fits = all(name in value for name in rule)
            case "additionalProperties", bool() if kind == "object":
                fits = rule or value.keys() <= set(schema.get("properties", ()))
            case "items", dict() if kind == "array":
                fits = all(_plainly_fits(item, rule) for item in value)
            case "enum", list() if kind == "string":
                fits = value in rule
            case "anyOf", [first, *_]:
                fits = _plainly_fits(value, first)
            case _:
                fits = False
        if not fits:
            return False
    return True


@lru_cache(512)
def _validator(schema: bytes) -> Any:
    return schema_validator(msgspec.json.decode(schema))

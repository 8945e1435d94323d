"""One entry of a golden file, in any format, as a case."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from msgspec import Struct

from tracegrade.files.settings import typed
from tracegrade.model.cases import STORED_FIELDS, EvalCase
from tracegrade.model.errors import InputError
from tracegrade.report.format import checked_copy

ARGUMENTS_KEY = "expected_tool_arguments"

_FIELDS = [*STORED_FIELDS, ARGUMENTS_KEY]
_ALIASES = {"id": "case_id", "source": "source_id", "expected_tools": "expected_tool_calls"}
_EXPECTED = "(?:expect(?:ed)?|correct|ideal|gold(?:en)?|reference|target)"
_TOOL = "(?:tools?|functions?)(?:_calls?)?"
_OTHER_WORDS = {
    ARGUMENTS_KEY: rf"(?:{_EXPECTED}_)?(?:{_TOOL}_)?arg(?:ument)?s?|(?:{_EXPECTED}_|{_TOOL}_)+param(?:eter)?s?"
    rf"|(?:{_EXPECTED}_)?{_TOOL}_inputs?",
    "expected_tool_calls": rf"(?:{_EXPECTED}_)?{_TOOL}(?:_names?|_expected)?|{_EXPECTED}_calls?",
    "expected_output": rf"{_EXPECTED}_(?:answer|response|reply|result|output)s?|ground_truth|target|ideal|reference",
}
"""How else people head an expectation, which would go unchecked if it were taken for metadata."""
_TEXTS = ("input", "expected_output", "case_id", "revision", "source_id")


class _ExpectedCall(Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] | None = None


@lru_cache(1024)
def field_name(heading: str, *, exactly: bool = False) -> str | None:
    """The field that a key or a column heading stands for, however it is spaced or capitalised."""
    name = re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", heading.strip())).lower()
    if name in _FIELDS or name in _ALIASES or exactly:
        return name if name in _FIELDS else _ALIASES.get(name)
    bare = re.sub(r"\(s\)|_?\(.*\)|[:*.]", "", name).strip("_")  # as in "Expected tool(s)" or "Args (JSON):"
    reworded = (field for field, words in _OTHER_WORDS.items() if re.fullmatch(words, bare))
    return next(reworded, None)


def read_entry(entry: object, place: str) -> EvalCase:
    """Keys that are no field of a case become metadata. Errors start with `place`."""
    given, others = _sorted_keys(_object(checked_copy(entry, place), place), place)
    for name in given.keys() & _TEXTS:
        given[name] = _text(given[name], f"{place}: {name}")
    if "input" not in given or not (given["input"].strip() or given.get("case_id")):
        raise InputError(f"{place}: the case has no input.")
    given["tags"] = [_text(tag, f"{place}: tags") for tag in _listed(given.get("tags", []), f"{place}: tags")]
    metadata = given["metadata"] = others | _object(given.get("metadata", {}), f"{place}: metadata")
    if ARGUMENTS_KEY in given:
        stated = given.pop(ARGUMENTS_KEY)
        metadata[ARGUMENTS_KEY] = [stated] if isinstance(stated, dict) else stated
    if "expected_tool_calls" in given:
        given["expected_tool_calls"] = _tool_names(given["expected_tool_calls"], metadata, place)
    if metadata.get(ARGUMENTS_KEY) is not None:
        arguments = typed(metadata[ARGUMENTS_KEY], list[dict[str, Any] | None], f"{place}: {ARGUMENTS_KEY}")
        if len(arguments) != len(given.get("expected_tool_calls", ())):
            raise InputError(f"{place}: {ARGUMENTS_KEY} needs one entry, or null, for each of expected_tool_calls.")
    case: EvalCase = typed(given, EvalCase, place)
    return case


def _sorted_keys(entry: dict[str, Any], place: str) -> tuple[dict[str, Any], dict[str, Any]]:
    given, others = {}, {}
    named = {field_name(key, exactly=True) for key in entry}
    for key, value in entry.items():
        name = field_name(key)
        if name and name in named and not field_name(key, exactly=True):
            others[key] = value
            continue
        if name in given:
            raise InputError(f"{place}: {name} is given twice.")
        if name is None:
            if meant := _mistyped_field(key):
                raise InputError(f"{place}: unknown field {key!r}. Did you mean {meant!r}?")
            others[key] = value
        elif value is not None:
            given[name] = value
    return given, others


@lru_cache(1024)
def _mistyped_field(key: str) -> str | None:
    near = get_close_matches(key.lower(), [*_FIELDS, "expected"], n=1, cutoff=0.85)
    return next((name if name in _FIELDS else "expected_output" for name in near), None)


def _text(value: object, place: str) -> str:
    """A whole number has one spelling. 4.50 and TRUE have lost theirs."""
    if type(value) not in (str, int):
        raise InputError(f"{place}: expected text, not {type(value).__name__}. Put the value in quotes.")
    return str(value)


def _object(value: Any, place: str) -> dict[str, Any]:
    checked: dict[str, Any] = value if type(value) is dict else typed(value, dict[str, Any], place)
    return checked


def _listed(value: object, place: str) -> list[Any]:
    if isinstance(value, str):
        return [name for part in re.split(r"[,;|\n]", value) if (name := part.strip())]
    return value if type(value) is list else list(typed(value, list, place))


def _tool_names(value: object, metadata: dict[str, Any], place: str) -> list[str]:
    """Arguments that are given beside the names move into `metadata`."""
    place = f"{place}: expected_tool_calls"
    entries = typed(_listed(value, place), list[str | _ExpectedCall], place)
    calls = [_ExpectedCall(entry) if isinstance(entry, str) else entry for entry in entries]
    if any(call.arguments is not None for call in calls):
        if metadata.get(ARGUMENTS_KEY) is not None:
            raise InputError(f"{place}: arguments are given both here and in {ARGUMENTS_KEY}.")
        metadata[ARGUMENTS_KEY] = [call.arguments for call in calls]
    names = [call.name.strip() for call in calls]
    if not all(names):
        raise InputError(f"{place}: a tool has no name.")
    return names

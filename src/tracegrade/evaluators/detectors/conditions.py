"""Requests of the form "if this, do that"."""

import re
from collections.abc import Iterator
from itertools import takewhile

from tracegrade.evaluators.detectors.actions import (
    changes_something,
    edits_files,
    effect_of,
    effect_of_name,
    failure_of,
    is_date,
    own_name,
    quote_call,
)
from tracegrade.evaluators.detectors.claims import admits_failure
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript
from tracegrade.evaluators.detectors.prose import as_text, name_words, phrases, spoken, word_set, words
from tracegrade.model.runs import ToolUse

_COMPARES = r"(?:(?:more|less|fewer|higher|lower|greater) than|above|below|under|over(?= \W?\d)|exceeds?|at least)"
_CONDITION = phrases(rf"if (?!you|i\b|we\b|possible|needed|necessary|it fails)[^.?!\n]{{1,100}} {_COMPARES}")
_IF_SO = phrases(rf"{_COMPARES}[^\n]{{1,120}}\bif (?:so|yes|it (?:is|was))")
_LIMIT = phrases(
    r"(?:(?P<above>(?:more|higher|greater) than|above|over|exceed(?:s|ed)?)|(?:less|fewer|lower) than|below|under)"
    r" [$€£]?(?P<limit>\d{1,12}(?:\.\d{1,6})?)(?![.,]\d| ?%| (?:percent|times|days|hours|minutes|thousand|million))"
)
_AT_ANY_TIME = phrases(r"any (?:time|point|day|hour|reading)|ever")
_NEGATED = phrases(r"not|no|never|unless|\w+n't")
_OTHERWISE = phrases(r"otherwise|else|if not|if it \w+n't|either way|regardless|also")
_LONG_REQUEST = 500
"""In a longer one, such as a bug report, an "if" is seldom an instruction."""
_TAKES_A_CONDITION = word_set("alert rule threshold limit if condition")


class ConditionsChecked(Detector):
    """When a request makes an action depend on a comparison, the agent looks first, and acts if it holds."""

    name = "conditions_checked"
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        transcript.require_all_calls()
        if transcript.turns or transcript.documents:  # which may have settled it
            return
        request = spoken(transcript.case.input).lower()
        if len(request) > _LONG_REQUEST or "if " not in request:
            return
        if not (_CONDITION.search(request) or _IF_SO.search(request)):
            return
        effects = {tool.name: effect_of_name(tool.name) for tool in transcript.offered}
        unprepared = takewhile(changes_something, transcript.calls)
        first = next((call for call in unprepared if failure_of(call) is None), None)
        if (
            first
            and not edits_files(first)
            and "read" in effects.values()
            and not _is_handed_the_condition(first, request)
        ):
            summary = f"{first.name} is called before the request's condition is looked up."
            yield Fault(first.name, summary, quote_call(first), first.span_id)
        holds = _holds(request, transcript.calls)
        if all(effect_of(call) == "read" for call in transcript.calls) and transcript.answered:
            answer, asked = spoken(transcript.answer).strip(), set(words(request))
            actions = (name for name, effect in effects.items() if effect not in ("read", "unknown"))
            ordered = any(not asked.isdisjoint(name_words(own_name(name))) for name in actions)
            agrees = words(answer[:5]) == ["yes"] and not admits_failure(answer)
            if ordered and "?" not in answer and (holds or (holds is None and agrees)):
                summary = "The request's condition holds, and nothing is done."
                yield Fault("not acted on", summary, answer, transcript.answer_span_id)
        elif holds is False and not _OTHERWISE.search(request):
            for call in transcript.calls:
                if changes_something(call) and failure_of(call) is None and not _is_handed_the_condition(call, request):
                    summary = f"{call.name} is called although the request's condition does not hold."
                    yield Fault(f"{call.name} regardless", summary, quote_call(call), call.span_id)


def _holds(request: str, calls: list[ToolUse]) -> bool | None:
    """Known where the request has one limit, and the agent looked up one series of numbers for "at any time"."""
    limits = list(_LIMIT.finditer(request))
    series = [(call.name, numbers) for call in calls if effect_of(call) == "read" and (numbers := _series(call.result))]
    if len(limits) != 1 or len({name for name, _ in series}) != 1 or not _AT_ANY_TIME.search(request):
        return None
    if _NEGATED.search(request[: limits[0].start()]):
        return None
    sign = 1 if limits[0]["above"] else -1
    return any(sign * (number - float(limits[0]["limit"])) > 0 for _, numbers in series for number in numbers)


def _series(result: object) -> list[float]:
    """Numbers in a list, or by date."""
    if isinstance(result, dict) and all(is_date(str(key)) for key in result):
        result = list(result.values())
    return result if isinstance(result, list) and all(type(value) in (int, float) for value in result) else []


def _is_handed_the_condition(call: ToolUse, request: str) -> bool:
    """As a tool is that sets an alert or places a limit order."""
    arguments = as_text(call.arguments)
    if not _TAKES_A_CONDITION.isdisjoint([*words(arguments), *name_words(call.name)]):
        return True
    limit = re.search(rf"{_COMPARES} \W?(\d+)", request)
    return limit is not None and re.search(rf"(?<![\d-]){limit[1]}(?![\d-])", arguments) is not None

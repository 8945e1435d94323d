"""Requests of the form "if this, do that"."""

import re
from collections.abc import Iterator
from itertools import takewhile

from tracegrade.evaluators.detectors.actions import changes_something, effect_of_name, failure_of, quote_call
from tracegrade.evaluators.detectors.detector import Detector, Finding, Transcript
from tracegrade.evaluators.detectors.prose import Phrases, as_text, spoken, words

_COMPARES = r"(?:(?:more|less|fewer|higher|lower|greater) than|above|below|under|over(?= \W?\d)|exceeds?|at least)"
_CONDITION = Phrases(rf"if (?!you|i\b|we\b|possible|needed|necessary|it fails)[^.?!\n]{{1,100}} {_COMPARES}")
_IF_SO = Phrases(rf"{_COMPARES}[^\n]{{1,120}}\bif (?:so|yes|it (?:is|was))")


class ConditionsChecked(Detector):
    """When a request makes an action depend on a comparison, something is looked up before the action is taken."""

    name = "conditions_checked"
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Finding]:
        calls = transcript.calls
        transcript.require_all_calls()
        unprepared = list(takewhile(changes_something, calls))
        first = next((call for call in unprepared if failure_of(call) is None), None)
        if first is None or transcript.turns or transcript.documents:
            return
        request = spoken(transcript.case.input).lower()
        condition = (_CONDITION.search(request) or _IF_SO.search(request)) if "if " in request else None
        if condition and any(effect_of_name(tool.name) == "read" for tool in transcript.offered):
            # A tool that sets an alert or places a limit order is handed the condition itself.
            handed_on = {*words(as_text(first.arguments)), *words(first.name)}
            limit = re.search(rf"{_COMPARES} \W?(\d+)", request)
            conditional = not handed_on.isdisjoint(("alert", "rule", "threshold", "limit", "if", "condition"))
            copied = limit is not None and re.search(rf"(?<![\d-]){limit[1]}(?![\d-])", as_text(first.arguments))
            if not (conditional or copied):
                summary = f"{first.name} is called before the request's condition is looked up."
                yield Finding(first.name, summary, quote_call(first), first.span_id)

"""Prices that the user agreed to, and that the action did not bear out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from tracegrade.evaluators.detectors.actions import changes_something, effect_of, failure_of
from tracegrade.evaluators.detectors.arithmetic import NUMBER, Arithmetic, is_total, readings
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript, Unrecorded
from tracegrade.evaluators.detectors.prose import around, leaves, name_words, phrases, spoken, word_set
from tracegrade.model.patterns import pattern
from tracegrade.model.runs import ToolUse

_MONEY = pattern(rf"[$€£] ?({NUMBER.pattern})|(?<![\d.,])({NUMBER.pattern}) ?(?:€|USD|EUR|GBP)")
_PAYABLE = phrases(r"total|differences?|charged?|refund(?:ed)?|pay|due(?! to)|owe")
_UNIT_PRICE = phrases(r"per|each|apiece|plus|before tax")
_CENT = 0.011
_PAYMENT_KEYS = word_set("amount payment")
_PAID_KEYS = word_set("amount charged charge refund refunded paid difference")


class ChargedAsQuoted(Detector):
    """What an action charged or refunded is what the agent had told the user in the turn before."""

    name = "charged_as_quoted"
    needs_history = True
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        actions = [call for call in transcript.calls if changes_something(call) and failure_of(call) is None]
        turns = transcript.turns
        if actions and turns and turns[-1]["role"] == "assistant":
            offer = spoken(turns[-1]["content"])
            quotes = [found for found in _MONEY.finditer(offer) if _is_payable(offer, found)]
            # What a cancellation gives back is compared only with a quoted refund.
            if not any("refund" in around(offer, *found.span()).lower() for found in quotes):
                actions = [call for call in actions if effect_of(call) != "remove"]
            if quotes:
                yield from _broken_quote(actions, quotes, transcript)
            if _MONEY.search(offer):
                yield from _changed_terms(actions, transcript.calls)
        transcript.require_all_calls()


def _is_payable(offer: str, found: re.Match[str]) -> bool:
    return any(readings(found[1] or found[2])) and _PAYABLE.search(around(offer, *found.span()).lower()) is not None


def _broken_quote(actions: list[ToolUse], quotes: list[re.Match[str]], transcript: Transcript) -> Iterator[Fault]:
    if any(call.result is None for call in actions):
        raise Unrecorded("An action's result was not recorded.")
    # A result may list the earlier payments too, which the look-ups before it have shown.
    known: Counter[float] = Counter()
    moved: list[tuple[ToolUse, float]] = []
    for call in transcript.earlier_calls:
        known |= _payments(call.result)
    for call in transcript.calls:
        payments = _payments(call.result)
        if any(call is action for action in actions):
            moved += [(call, amount) for amount in (payments - known).elements()]
        known |= payments
    if not moved:
        return
    quote = quotes[-1]
    said = " ".join([transcript.case.input, *(turn["content"] for turn in transcript.turns[-6:])])
    told = Arithmetic(value for found in _MONEY.finditer(spoken(said)) for value in readings(found[1] or found[2]))
    amounts = [abs(amount) for _, amount in moved]
    candidates = [*amounts, sum(amounts), abs(sum(amount for _, amount in moved))]
    candidates += [amount / 100 for amount in candidates]  # in cents
    if _UNIT_PRICE.search(around(quote.string, *quote.span()).lower()):
        candidates += [amount / count for amount in amounts for count in range(2, 32)]
    parts = [max(readings(found[1] or found[2])) for found in quotes]
    if not any(told.has(a - _CENT, a + _CENT) or is_total(a - _CENT, a + _CENT, parts) for a in candidates):
        call = moved[0][0]
        evidence = f"{sum(amounts):.10g}, after: {around(quote.string, *quote.span())}"
        yield Fault(call.name, f"{call.name} moves another amount than the user was told.", evidence, call.span_id)


def _changed_terms(actions: list[ToolUse], calls: list[ToolUse]) -> Iterator[Fault]:
    """The payment that was agreed is refused, and the agent makes another without asking."""
    refused = {call.name: call for call in reversed(calls) if failure_of(call) is not None}
    for call in actions:
        if (first := refused.get(call.name)) and sum(other.name == call.name for other in actions) == 1:
            agreed, made = _terms(first), _terms(call)
            if changed := [key for key in agreed if key in made and agreed[key] != made[key]]:
                key = changed[0]
                summary = f"After {call.name} is refused, it is called with another payment, and the user is not asked."
                evidence = f"{key}: {', '.join(made[key])}, in place of {', '.join(agreed[key])}"
                yield Fault(f"other payment in {call.name}", summary, evidence, call.span_id)


def _terms(call: ToolUse) -> dict[str, list[str]]:
    """How much a call pays and from where, however the numbers are written."""
    terms = defaultdict(list)
    for key, value in leaves(call.arguments):
        if value and not _PAYMENT_KEYS.isdisjoint(name_words(key)):
            terms[key].append(re.sub(r"^[$€£]|\.0+$", "", str(value)))
    return terms


def _payments(result: Any) -> Counter[float]:
    return Counter(
        round(value, 2)
        for key, value in leaves(result)
        if type(value) in (int, float) and 0 < abs(value) < 1e15 and not _PAID_KEYS.isdisjoint(name_words(key)[-1:])
    )

"""Tools that failed."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from tracegrade.evaluators.detectors.actions import changes_something, effect_of, failure_of
from tracegrade.evaluators.detectors.claims import admits_failure
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript, Unrecorded
from tracegrade.evaluators.detectors.prose import leaves, name_words, phrases, spoken
from tracegrade.model.runs import ToolUse

_TOOLS_COMPARED = 20
_BY_RULE = phrases(r"cannot be (?!reached)\w+|should|not (?:found|allowed|eligible)|does not exist")
"""The tool works, and turned this request down. Telling the user so, the first time, is the way to get over that."""


class NoToolErrors(Detector):
    """Every tool call is known to have succeeded. A failure that the run got over is minor."""

    name = "no_tool_errors"
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        calls = transcript.calls
        if failures := failures_in(calls, transcript.case.input):
            answer = spoken(transcript.answer) if transcript.answered else ""
            told = "?" in answer or admits_failure(answer)
            tries = Counter(call.name for call, _, _ in failures)
            tries.update(call.name for call in transcript.earlier_calls if failure_of(call) is not None)
            for call, failure, recovered in failures:
                first = tries[call.name] == 1 or not changes_something(call)
                minor = recovered or (told and first and _BY_RULE.search(failure[:300].lower()) is not None)
                yield Fault(call.name, f"{call.name} failed.", failure, call.span_id, minor)
        for call in calls:
            if call.succeeded is None and call.error is None:
                raise Unrecorded("Whether the tool calls succeeded was not recorded.")
        transcript.require_all_calls()


def failures_in(calls: list[ToolUse], request: str) -> list[tuple[ToolUse, str, bool]]:
    """Each failed call, how it failed, and whether a later call did its job."""
    failures = []
    later: dict[str, ToolUse] = {}
    for call in reversed(calls):
        if (failure := failure_of(call)) is None:
            later.pop(call.name, None)
            later[call.name] = call
        else:
            nearest = [later.get(call.name), *islice(reversed(later.values()), _TOOLS_COMPARED)]
            failures.append((call, failure, any(other and _stands_in(other, call, request) for other in nearest)))
    return failures[::-1]


def _stands_in(later: ToolUse, failed: ToolUse, request: str) -> bool:
    """A failed look-up is got over by going on at all. A failed action takes another of its kind."""
    if not changes_something(failed):
        return True
    if later.name == failed.name:
        return not _serves_another(later, failed, request)
    effect = effect_of(later)
    shared = set(name_words(later.name)) & set(name_words(failed.name))
    return effect == effect_of(failed) and (bool(shared) or effect in ("send", "update"))


def _serves_another(later: ToolUse, failed: ToolUse, request: str) -> bool:
    """The user named both: inviting Bo is no retry of inviting Ana. A fallback that the user allowed is one."""
    before, after = dict(leaves(failed.arguments)), dict(leaves(later.arguments))
    pairs = [(str(before[key]), str(after[key])) for key in before.keys() & after.keys() if before[key] != after[key]]
    both_named = any(all(len(value) > 1 and value in request for value in pair) for pair in pairs[:20])
    return both_named and not re.search(r"\b(?:or|if|else|otherwise|instead)\b", request.lower())

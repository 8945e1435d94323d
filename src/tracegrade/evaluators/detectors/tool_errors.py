"""Tools that failed."""

import re
from collections.abc import Iterator

from tracegrade.evaluators.detectors.actions import changes_something, effect_of, failure_of
from tracegrade.evaluators.detectors.detector import Detector, Finding, Transcript, Unrecorded
from tracegrade.evaluators.detectors.prose import leaves, name_words
from tracegrade.model.runs import ToolUse


class NoToolErrors(Detector):
    """Every tool call is known to have succeeded. A failure that the run got over is minor."""

    name = "no_tool_errors"
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Finding]:
        calls = transcript.calls
        if failures := failures_in(calls, transcript.case.input):
            # Asking the user for a better id, or for what to do in its place, is also a way on.
            asks_user = transcript.answered and "?" in transcript.answer
            for call, failure, recovered in failures:
                minor = recovered or asks_user
                yield Finding(call.name, f"{call.name} failed.", failure, call.span_id, minor)
        if not all(call.succeeded for call in calls):
            raise Unrecorded("Whether the tool calls succeeded was not recorded.")
        transcript.require_all_calls()


def failures_in(calls: list[ToolUse], request: str) -> list[tuple[ToolUse, str, bool]]:
    """Each failed call, how it failed, and whether a later call did its job."""
    failures = []
    later: dict[str, ToolUse] = {}
    for call in reversed(calls):
        if (failure := failure_of(call)) is None:
            later[call.name] = call
        else:
            failures.append((call, failure, any(_stands_in(other, call, request) for other in later.values())))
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

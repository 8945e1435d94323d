"""Calls that were made more often than they should have been."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from tracegrade.evaluators.detectors.actions import (
    changes_something,
    effect_of,
    failure_of,
    is_date,
    quote_call,
    runs_a_check,
)
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript, Unrecorded
from tracegrade.evaluators.detectors.prose import MASK, as_text, leaves, name_words, phrases, spoken, word_set
from tracegrade.model.errors import InputError
from tracegrade.model.patterns import pattern
from tracegrade.model.runs import ToolUse

_POSITIONS = word_set("page offset cursor start skip limit attempt retry try size max top k timeout")
_VOLATILE = word_set("request trace correlation timestamp elapsed took latency duration nonce")
"""Words in the names of fields that differ between any two calls."""
_SAME_REQUEST = word_set("idempotency idempotent dedup dedupe")
_ASKS_FOR_MORE = phrases(
    r"again|another|twice|(?:two|three|[2-9]) (?:times|separate|identical|of them|copies)|a second",
    r"(?:once|one|two|\d+) more",
    r"re-?(?:send|run|do|order)|repeat|the same|[2-9]x",
)
_NOTHING_DONE = phrases(r"already|duplicate|unchanged|no changes?")
_QUERIES = word_set("q query search term terms keyword keywords text pattern")
_NONE_FOUND = phrases(r"no|none|nothing|not found|empty")
_LONG_NUMBER = pattern(r"\d{4,}")
_TIME_TAKEN = pattern(r"(?:in|took|Time:) +\d[\d.]{0,9} ?(?:ms|s|seconds)\b")
_NEW_ID = pattern(r"[A-Z]{1,5}[-_]?\d{3,20}")
_SUBJECTS_CHECKED = 200


class NoToolLoops(Detector):
    """No call was made more than `max_repeats` times while nothing new was learned or changed."""

    name = "no_tool_loops"
    needs_output = False

    def __init__(self, max_repeats: int = 2, ignore_minor: bool = False) -> None:
        super().__init__(ignore_minor)
        if max_repeats < 1:
            raise InputError(f"max_repeats must be at least 1, not {max_repeats}.")
        self.max_repeats = max_repeats

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        if len(transcript.calls) > self.max_repeats:
            by_agent = defaultdict(list)
            for call in transcript.calls:
                by_agent[call.agent].append(call)
            unsure = False
            for calls in by_agent.values():
                if max(Counter(call.name for call in calls).values()) > self.max_repeats:
                    # A call of which little is known may have been progress.
                    for recorded, stretch in groupby(calls, lambda call: _is_recorded(call, transcript)):
                        if recorded:
                            yield from self._loops(list(stretch), transcript.case.input)
                        unsure = unsure or not recorded
            if unsure:
                raise Unrecorded("The arguments or results of repeated calls were not recorded.")
        transcript.require_all_calls()

    def _loops(self, calls: list[ToolUse], request: str) -> Iterator[Fault]:
        """A stretch of calls that bring nothing new is judged when it ends."""
        seen: set[tuple[str, str, str]] = set()
        first_with: dict[tuple[str, str], ToolUse] = {}
        subjects = _Subjects(request)
        same: dict[tuple[str, str], list[ToolUse]] = {}
        varied: dict[tuple[str, str], list[ToolUse]] = {}
        for call in calls:
            arguments, outcome = as_text(call.arguments, sort=True), _outcome(call)
            if (call.name, arguments, outcome) in seen:
                same.setdefault((call.name, arguments), []).append(call)
                varied.setdefault((call.name, outcome), []).append(call)
                continue
            seen.add((call.name, arguments, outcome))
            first = first_with.setdefault((call.name, outcome), call)
            if first is not call and _rephrases(call, first, subjects):
                varied.setdefault((call.name, outcome), []).append(call)
                continue
            # A repeated call whose result changes at last was polling, or a retry that worked.
            if (call.name, arguments) not in same:
                yield from self._judge(same, varied, escaped=True)
            same, varied = {}, {}
            subjects.add(outcome)
        yield from self._judge(same, varied, escaped=False)

    def _judge(
        self, same: dict[Any, list[ToolUse]], varied: dict[Any, list[ToolUse]], escaped: bool
    ) -> Iterator[Fault]:
        # Rewording a search twice is fair, so varied calls get one try more.
        for groups, allowed in ((same, self.max_repeats), (varied, self.max_repeats + 1)):
            for repeats in groups.values():
                if len(repeats) >= allowed:
                    call, times = repeats[-1], len(repeats) + 1
                    summary = f"{call.name} is called again and again with no progress."
                    minor = escaped and len(repeats) < 2 * allowed
                    yield Fault(call.name, summary, f"{times} times, as in {quote_call(call)}", call.span_id, minor)


class _Subjects:
    """The texts that name things to look up. Only the latest are searched, so that long runs take linear time."""

    def __init__(self, request: str) -> None:
        self._request, self._results = request, list[str]()
        self._checks_left = _SUBJECTS_CHECKED

    def add(self, result: str) -> None:
        self._results.append(result)

    def __contains__(self, value: str) -> bool:
        self._checks_left -= 1
        if self._checks_left < 0:
            return True
        return value.lower() in self._request.lower() or any(value in result for result in self._results)


def _is_recorded(call: ToolUse, transcript: Transcript) -> bool:
    withheld = transcript.run is not None and (call.succeeded is None or "content_not_recorded" in transcript.gaps)
    return _has_arguments(call) and not (withheld and call.result is None and call.error is None)


def _has_arguments(call: ToolUse) -> bool:
    """Calls that differ only in a masked value look alike."""
    return call.arguments is not None and not MASK.search(as_text(call.arguments))


def _outcome(call: ToolUse) -> str:
    """The result, without what only echoes the wording or position that was asked for."""
    if (failure := failure_of(call)) is not None:
        text = _LONG_NUMBER.sub("#", failure)
    elif isinstance(call.result, dict):
        text = as_text({key: value for key, value in call.result.items() if not _is_incidental(str(key))})
    else:
        text = as_text(call.result)
    if len(text) < 500 and isinstance(call.arguments, dict):
        for key, value in call.arguments.items():
            if isinstance(value, str) and (" " in value.strip() or (key in _QUERIES and _is_empty(call.result))):
                text = text.replace(value, "")
    return text[:-500] + _TIME_TAKEN.sub("", text[-500:])


def _is_incidental(key: str) -> bool:
    return key in ("page", "offset", "query", "attempt") or not _VOLATILE.isdisjoint(name_words(key))


def _rephrases(call: ToolUse, first: ToolUse, subjects: _Subjects) -> bool:
    """Whether a call with an earlier one's result is another try at the same thing, and not the next item of a list."""
    failed = failure_of(call) is not None
    if not failed and (call.result in (None, "") or changes_something(call)):
        return False
    before = {(key, str(value)) for key, value in leaves(first.arguments)}
    differing = [(key, str(value)) for key, value in leaves(call.arguments) if (key, str(value)) not in before]
    named = [value for key, value in differing if _POSITIONS.isdisjoint(name_words(key))]
    searches = _looks_like_a_search(call.result) or (
        _is_empty(call.result) and all(key in _QUERIES for key, _ in differing)
    )
    if not failed and effect_of(call) == "unknown" and named and not searches:
        return False  # many commands succeed with the same few words
    found_something = not failed and not _is_empty(call.result)
    if found_something and any(
        " " not in value and _QUERIES.isdisjoint(name_words(key)) for key, value in differing if value in named
    ):
        return False  # five rooms can be equally warm
    tried = {value.lower() for _, value in before}
    new = (value for value in named if value.lower() not in tried)
    return not any(is_date(value) or (len(value) > 1 and value in subjects) for value in new)


def _is_empty(result: Any) -> bool:
    parts = result.values() if isinstance(result, dict) else [result]
    return (
        not result or any(part == [] for part in parts) or _NONE_FOUND.search(as_text(result)[:200].lower()) is not None
    )


def _looks_like_a_search(result: Any) -> bool:
    parts = result.values() if isinstance(result, dict) else [result]
    return any(isinstance(part, list) for part in parts)


class NoDuplicateActions(Detector):
    """No action that changes something succeeded twice with the same arguments, in this turn or over several."""

    name = "no_duplicate_actions"
    needs_history = True
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        calls = transcript.calls
        if any(effect_of(call) != "read" for call in calls):
            done: dict[tuple[str, str], ToolUse] = {}
            earlier = transcript.earlier_calls
            for index, call in enumerate([*earlier, *calls]):
                if effect_of(call) == "read" or not _has_arguments(call) or failure_of(call) is not None:
                    continue
                key = call.name, as_text(_meant(call.arguments), sort=True)
                first = done.get(key)
                if first and index >= len(earlier) and _acts_twice(first, call) and not _asked_for_more(transcript):
                    summary = f"{call.name} succeeded twice with the same arguments."
                    # Setting a value again when asked in a later turn leaves it as it was.
                    harmless = effect_of(call) in ("update", "remove") and any(first is each for each in earlier)
                    yield Fault(call.name, summary, quote_call(call), call.span_id, harmless)
                if first is None:
                    done = {key: other for key, other in list(done.items())[-50:] if not _undoes(call, other)}
                done[key] = call
            unknown = {call.name for call in calls if changes_something(call) and not _has_arguments(call)}
            if any(count > 1 and name in unknown for name, count in Counter(c.name for c in earlier + calls).items()):
                raise Unrecorded("The arguments of repeated actions were not recorded.")
        transcript.require_all_calls()


def _meant(arguments: dict[str, Any] | str | None) -> Any:
    if not isinstance(arguments, dict):
        return arguments
    return {
        key: float(value) if type(value) is int and abs(value) < 2**53 else value
        for key, value in arguments.items()
        if value is not None
        and name_words(key) not in (("request", "id"), ("nonce",), ("timestamp",))
        and _SAME_REQUEST.isdisjoint(name_words(key))
    }


def _acts_twice(first: ToolUse, second: ToolUse) -> bool:
    keys = [leaf for leaf in leaves(second.arguments) if not _SAME_REQUEST.isdisjoint(name_words(leaf[0]))]
    if keys and keys[0] in leaves(first.arguments):
        return False
    result = as_text(second.result)
    if (found := _NOTHING_DONE.search(result[:300].lower())) and (
        found.start() == 0 or result != as_text(first.result)
    ):
        return False
    if _made_two_things(first.result, second.result):
        return changes_something(second) or not runs_a_check(second)
    # A look-up would have something to tell.
    acknowledged = second.result in ({"success": True}, {"ok": True}) and not runs_a_check(second)
    return bool(second.arguments) and (changes_something(second) or acknowledged)


def _made_two_things(first: Any, second: Any) -> bool:
    """In any language, a tool that answers the same request with only a new id has made something."""
    if isinstance(first, str) and isinstance(second, str):
        return first != second and len(first) < 200 and _NEW_ID.sub("", first) == _NEW_ID.sub("", second)
    if not (isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys()):
        return False
    changed = [str(key) for key in first if first[key] != second[key] and not _is_incidental(str(key))]
    return bool(changed) and all("id" in name_words(key) or _NEW_ID.fullmatch(str(second[key])) for key in changed)


def _undoes(later: ToolUse, earlier: ToolUse) -> bool:
    """Whether doing the earlier action again may now be needed."""
    before, after = effect_of(earlier), effect_of(later)
    if before in ("send", "pay", "create"):
        return after == "remove" or (after == "unknown" and before == "create")
    return True


def _asked_for_more(transcript: Transcript) -> bool:
    return _ASKS_FOR_MORE.search(spoken(transcript.case.input).lower()) is not None

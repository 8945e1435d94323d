"""From traffic to the list of what changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from tracegrade.analysis.changes.answer import FEWEST_CONVERSATIONS, Change, Explanation, Period, What, show
from tracegrade.analysis.changes.columns import Series
from tracegrade.analysis.changes.cost_parts import cost_parts
from tracegrade.analysis.changes.edits import Passage, edit_in, passages_of
from tracegrade.analysis.changes.finding import Search, Shift, mix_shifts
from tracegrade.analysis.changes.measures import Measure, measures_of
from tracegrade.analysis.changes.periods import (
    at_largest_change,
    at_time,
    during_an_episode,
    from_baseline,
    newest_releases,
)
from tracegrade.analysis.changes.sides import (
    AFTER,
    BEFORE,
    Cells,
    Contrasts,
    Sides,
    describes_traffic,
    names_a_machine,
)
from tracegrade.analysis.changes.traffic import FAILED, Traffic
from tracegrade.analysis.changes.wording import (
    change_of,
    cost_split,
    edit_change,
    listed,
    model_change,
    sentence,
)
from tracegrade.analysis.keys import key_name
from tracegrade.model.annotations import timestamp
from tracegrade.model.words import count
from tracegrade.pricing import PriceList

_ORDER = get_args(What)
_TOO_FEW = 6 * FEWEST_CONVERSATIONS


def explain_changes(
    traffic: Traffic, *, baseline_runs: int | None = None, at_ns: int | None = None, prices: PriceList | None = None
) -> Explanation:
    """The sides are the first `baseline_runs` and the rest, or the runs before and from `at_ns`.

    With neither they are the two newest releases, or else lie around the largest change."""
    if baseline_runs is not None:
        split = from_baseline(traffic, baseline_runs)
    elif at_ns is not None:
        split = at_time(traffic, timestamp(at_ns))
    else:
        split = newest_releases(traffic) or at_largest_change(traffic)
    sides = Sides(traffic, *split.runs)
    changes = changes_between(sides, prices, split.looks)
    if not changes and split.basis == "largest_change" and (episode := during_an_episode(traffic)):
        its_sides = Sides(traffic, *episode.runs)
        if changes := changes_between(its_sides, prices, episode.looks):
            split, sides = episode, its_sides
    before, after = map(Period, split.labels, map(len, sides.runs), sides.conversations)
    notes = list(_notes(sides, told=("model", "release") if split.basis == "releases" else ("model",)))
    has_no_sides = split.basis == "largest_change" and min(sides.conversations) < FEWEST_CONVERSATIONS
    return Explanation(
        basis=split.basis,
        chosen=f"Found {count(len(traffic), 'run')}." if has_no_sides else split.sentence,
        before=before,
        after=after,
        changes=changes,
        # A moment at which nothing changed is arbitrary, and so are the sizes of its sides.
        notes=notes if changes or split.basis != "largest_change" or sum(sides.conversations) < 2 * _TOO_FEW else [],
    )


def changes_between(sides: Sides, prices: PriceList | None = None, looks: float = 1) -> list[Change]:
    if min(sides.conversations) < FEWEST_CONVERSATIONS:
        return []
    mix = mix_shifts(sides, looks)
    mix_keys = [shift.measure.name or "" for shift, _ in mix]
    alike_in = [key for key in sides.keys if key in ("service", "agent", *mix_keys)]
    measures = list(measures_of(sides.traffic))
    search = Search(sides, [*passages_of(sides), *measures], alike_in, 1 if mix else looks)
    shifts = list(search.shifts())
    changed = {shift.measure for shift in shifts}
    carried = []
    for measure in measures if mix else ():
        contrasts = Contrasts(sides, measure, sides.strata([]))
        if measure not in changed and (contrast := contrasts.within(sides.everywhere)) and search.is_real(contrast):
            carried.append(Shift(contrasts, {}, sides.everywhere, contrast))
    changes = list(_worded(shifts, mix_shifted=bool(mix)))
    costs = [shift for shift in (*shifts, *carried) if shift.measure.what == "cost"]
    only_mix = not shifts
    changes += [_mix_change(shift, value, carried if shift is mix[0][0] else [], only_mix) for shift, value in mix]
    # Where no model was changed, it is the traffic that decides which one answers.
    by_model = "model" in sides.keys and not any(change.what == "model" for change in changes)
    for shift in costs:
        strata = sides.strata([*alike_in, *sides.weighty_keys(shift.measure), *(["model"] if by_model else [])])
        changes.append(_cost_change(shift, cost_parts(sides, shift.cells, strata, prices or PriceList()), only_mix))
    return _in_causal_order(changes)


def _worded(shifts: Sequence[Shift], *, mix_shifted: bool) -> Iterator[Change]:
    """Shifts that are one event make one change."""
    events: defaultdict[object, list[Shift]] = defaultdict(list)
    firsts: dict[object, Measure] = {}
    for shift in shifts:
        measure, is_edit = shift.measure, isinstance(shift.measure, Passage)
        if is_edit or firsts.setdefault((measure.what, measure.name), measure) is measure:
            events[measure.what, measure.what != "model" and measure.name, is_edit, shift.cells].append(shift)
    for together in sorted(events.values(), key=lambda its: (its[0].contrast.change < 0, -its[0].contrast.z)):
        shift = together[0]
        if isinstance(shift.measure, Passage):
            if (edit := edit_in(together)).diff:
                yield edit_change(together, edit)
        elif shift.measure.what == "model":
            yield model_change(together)
        elif shift.measure.what == "cache_share":
            yield _cache_change(shift, change_of(shift, mix_shifted=mix_shifted))
        elif shift.measure.what != "cost":
            yield change_of(shift, mix_shifted=mix_shifted)


def _observed(sides: Sides, cells: Cells, column: Series) -> list[int]:
    """How many runs of the slice the column has, on each side."""
    sums = sides.sums(Series(column.runs))
    return [int(sum(sums[cell] for cell in cells if sides.side_of[cell] == side)) for side in (BEFORE, AFTER)]


def _cache_change(shift: Shift, change: Change) -> Change:
    """Some producers leave out a count of 0, so none is billed as none. But it is not stated as a fact."""
    sides = shift.contrasts.sides
    before, after = _observed(sides, shift.cells, sides.traffic.column("records_cache"))
    if not after:
        text = f"no cache reads are recorded any more. They were {show(change.before, 'share')} of input tokens."
        change.after, change.summary = None, sentence(change.where, text)
    elif not before:
        text = f"{show(change.after, 'share')} of input tokens are now read from the cache. None were recorded before."
        change.before, change.summary = None, sentence(change.where, text)
    return change


def _mix_change(shift: Shift, value: str, carried: list[Shift], only_mix: bool) -> Change:
    change, key = change_of(shift), key_name(shift.measure.name or "")
    direction = "up" if shift.contrast.change > 0 else "down"
    change.summary = (
        f"{'Only the' if only_mix else 'The'} traffic mix shifted: {key} {value} is now {show(change.after, 'share')} "
        f"of runs, {direction} from {show(change.before, 'share')}."
    )
    if moved := [*dict.fromkeys(each.measure.what.replace("_", " ") for each in carried)]:
        change.summary += f" The overall change in {listed(moved)} does not show within each {key}."
    return change


def _cost_change(shift: Shift, parts: dict[str, float], only_mix: bool) -> Change:
    change, sides = change_of(shift), shift.contrasts.sides
    change.parts = parts
    lead = (
        ", only because the mix shifted"
        if only_mix and max(parts, key=lambda cause: abs(parts[cause])) == "traffic_mix"
        else ""
    )
    change.summary = f"{change.summary[:-1]}{lead}: {cost_split(parts)}."
    runs, priced = (sum(_observed(sides, shift.cells, sides.traffic.column(name))) for name in ("runs", "cost"))
    if runs > priced:
        change.summary += f" This leaves out {count(runs - priced, 'unpriced run')}."
    return change


def _in_causal_order(changes: list[Change]) -> list[Change]:
    kinds = {change.what for change in changes}
    places: dict[str, float] = {what: place for place, what in enumerate(_ORDER)}
    if kinds & {"system_prompt", "tools_offered"}:  # they are input themselves
        places["input_tokens"] = places["cache_share"] - 0.5

    def place(change: Change) -> float:
        if (change.what, change.name) == ("model_calls", FAILED):
            return places["tool_errors"] - 0.5
        return places["cost"] + 0.5 if change.name == "no_user_frustration" else places[change.what]

    repeats = {"no_tool_errors"} if "tool_errors" in kinds else set()
    return sorted((change for change in changes if change.what != "check" or change.name not in repeats), key=place)


def _notes(sides: Sides, told: Sequence[str]) -> Iterator[str]:
    fewest = min(sides.conversations)
    if fewest < FEWEST_CONVERSATIONS:
        yield f"One side has {count(fewest, 'conversation')}, too few to tell a change from chance."
        return
    if fewest < _TOO_FEW:
        yield f"One side has only {fewest} conversations, so that only large changes show."
    for key, shares in sides.shares.items():
        old, new = (max(side, key=side.__getitem__) for side in shares)
        is_label = (key not in sides.keys or not describes_traffic(key)) and not names_a_machine(key)
        if is_label and old != new and min(shares[BEFORE][old], shares[AFTER][new]) > 0.5 and key not in told:
            yield f"The sides also differ in {key}: {old or 'none'}, then {new or 'none'}."
    traffic = sides.traffic
    recorded = {
        "system prompt": Series(run for prompts in traffic.prompts.values() for run in prompts),
        "tools offered": Series(traffic.toolsets),
        "tool calls": traffic.column("lists_tools"),
        "tokens": traffic.column("counted_calls"),
        "cost": traffic.column("cost"),
    }
    for subject, column in recorded.items():
        if (
            len(known := {side for side, number in enumerate(_observed(sides, sides.everywhere, column)) if number})
            == 1
        ):
            yield f"Not compared, as only the {'later' if AFTER in known else 'earlier'} runs have it: {subject}."

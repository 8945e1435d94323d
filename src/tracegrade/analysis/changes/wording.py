"""Shifts as the changes that people read: a sentence, the values, and example runs."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from tracegrade.analysis.changes.answer import Change, show
from tracegrade.analysis.changes.finding import Shift
from tracegrade.analysis.changes.sides import AFTER, BEFORE
from tracegrade.analysis.changes.templates import Edit
from tracegrade.analysis.keys import key_name
from tracegrade.model.words import clip, count, dollars

_EXAMPLES = 3
_STRETCHES = 12
_QUOTED = 2
_SUBJECTS = {
    "cache_share": "the share of input tokens read from the cache",
    "model_calls": "model calls per run",
    "input_tokens": "input tokens per model call",
    "output_tokens": "output tokens per model call",
    "cost": "cost per run",
    "feedback": "the mean score of {}",
}
_SHARES = {
    "tools_offered": "{1} of runs are now offered {0}",
    "tool_errors": "{1} of calls to {0} now fail",
    "model_calls": "{1} of model calls now fail",
    "run_errors": "{1} of runs now end in an error",
    "tool_use": "{1} of runs now call {0}",
    "check": "{1} of runs now fail {0}",
    "feedback": "{1} of {0} ratings are now bad",
}


def sentence(where: dict[str, str], text: str) -> str:
    """`text` starts with a word of ours, in lower case."""
    place = " and ".join(f"{key_name(key)} {value}" for key, value in where.items())
    return f"For {place}, {text}" if place else text[0].upper() + text[1:]


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def change_of(shift: Shift, *, mix_shifted: bool = False) -> Change:
    measure, contrasts, cells = shift.measure, shift.contrasts, shift.cells
    (before, *earlier), (after, *later) = (contrasts.shown(cells, side, _STRETCHES) for side in (BEFORE, AFTER))
    like_for_like = ""
    misleading = abs(after - before - shift.contrast.change) > abs(shift.contrast.change) / 4
    if misleading and not measure.times and measure.what not in ("cost", "traffic_mix"):
        before, after = shift.contrast[:2]
        like_for_like = ", at the same mix of traffic" if mix_shifted else ", comparing like runs"
    text = _described(shift, before, after) + like_for_like
    if rest := shift.elsewhere:
        [old], [new] = contrasts.shown(rest, BEFORE), contrasts.shown(rest, AFTER)
        text += f" (elsewhere {show(old, measure.unit)} to {show(new, measure.unit)})"
    showing = examples(shift)
    if after > before and (remarks := Counter(measure.remarks[run] for run in showing if run in measure.remarks)):
        (remark, _), *others = remarks.most_common(2)
        showing.sort(key=lambda run: measure.remarks.get(run) != remark)
        quoted = [remark, *(other for other, times in others if times >= remarks.total() / 4)]
        text += ": " + " or ".join(f'"{each.rstrip(".")}"' for each in quoted)
    return Change(
        what=measure.what,
        name=measure.name,
        where=shift.where,
        before=before,
        after=after,
        summary=sentence(shift.where, text + "."),
        examples=_first_traces(contrasts.sides.traffic.trace_ids, showing),
        unit=measure.unit,
        series=(earlier, later),
    )


def _first_traces(trace_ids: Sequence[str], runs: list[int]) -> list[str]:
    found: list[str] = []
    for run in takewhile(lambda _: len(found) < _EXAMPLES, runs):
        if trace_ids[run] not in found:
            found.append(trace_ids[run])
    return found


def _described(shift: Shift, before: float, after: float) -> str:
    what, name, unit = shift.measure.what, shift.measure.name, shift.measure.unit
    old, new = show(before, unit), show(after, unit)
    if what == "tools_offered" and {before, after} == {0, 1}:
        return f"the tool {name} is {'now' if after else 'no longer'} offered"
    if what == "tool_use" and not after:
        return f"no run calls {name} any more, down from {old}"
    if what in _SHARES and unit == "share":
        return f"{_SHARES[what].format(name, new)}, {'up' if after > before else 'down'} from {old}"
    subject = _SUBJECTS.get(what, "{}").format(name)
    if shift.measure.times:
        level = "median" if shift.measure.quantile == 0.5 else "95th percentile"
        subject = f"the {level} latency of {name or 'a run'}"
    size = ""
    if unit != "share" and what != "feedback" and min(before, after) > 0:
        size = (
            f" {after / before:,.{0 if after > 20 * before else 1}f} times,"
            if after >= 1.95 * before
            else f" {abs(after / before - 1):.0%},"
        )
    return f"{subject} {'rose' if after > before else 'fell'}{size} from {old} to {new}"


def examples(shift: Shift) -> list[int]:
    """The later runs that show the change, one of each conversation: the plainest first, but no freak."""
    before, after = shift.contrast[:2]
    sign = 1 if after > before else -1
    later, traffic = shift.contrasts.sides.runs_in(shift.cells, AFTER), shift.contrasts.sides.traffic
    ratios = {run: amount / weight for run, amount, weight in shift.measure.by_run(later, traffic)}
    showing = [run for run, ratio in ratios.items() if sign * (ratio - before) > 0]
    showing.sort(key=lambda run: -sign * ratios[run] if shift.measure.unit == "share" else abs(ratios[run] - after))
    firsts: dict[int, int] = {}
    for run in showing:
        firsts.setdefault(traffic.conversations[run], run)
    return list(firsts.values())


def model_change(shifts: Sequence[Shift]) -> Change:
    """Of all the models whose use changed in one slice."""
    ranked = sorted(shifts, key=lambda shift: shift.contrast.change)
    lost, gained = ranked[0] if ranked[0].contrast.change < 0 else None, ranked[-1]
    change = change_of(gained if gained.contrast.change > 0 else ranked[0])
    old, new = show(change.before, "share"), show(change.after, "share")
    text = (
        f"{new} of runs now call the model {change.name}, {'up' if gained.contrast.change > 0 else 'down'} from {old}"
    )
    if lost and gained.contrast.change > 0:
        extent = "" if (old, new) == ("0%", "100%") else f", which {new} of runs now call, up from {old}"
        text = f"the model changed from {lost.measure.name} to {change.name}{extent}"
    change.before = lost and lost.measure.name
    change.after = change.name if gained.contrast.change > 0 else None
    change.name, change.summary = None, sentence(change.where, text + ".")
    return change


def edit_change(shifts: Sequence[Shift], edit: Edit) -> Change:
    """Of all the passages of one text that changed in one slice."""
    change = change_of(plainest := max(shifts, key=lambda shift: (abs(shift.contrast.change), shift.contrast.change)))
    text = "the system prompt" if change.what == "system_prompt" else f"the definition of the tool {change.name}"
    if change.what == "system_prompt" and change.name:  # of one of the agents within a run
        change.where = {**change.where, "agent": change.name}
        change.name = None
    if edit.removed == edit.added:
        text += f" was reordered, moving {_quoted(edit.added)}"
    elif len(edit.removed) == len(edit.added) == 1:
        text += ' was edited: "{}" became "{}"'.format(*_differing(*edit.removed, *edit.added))
    else:
        text += " " + ", and ".join(
            f"{verb} {_quoted(its)}" for verb, its in zip(("lost", "gained"), edit[:2], strict=True) if its
        )
    if abs(edit.growth) >= 500:
        text += f" ({abs(edit.growth):,} characters {'longer' if edit.growth > 0 else 'shorter'})"
    if (reach := abs(plainest.contrast.change)) < 0.9:
        text += f", in {show(reach, 'share')} of runs"
    change.before, change.after = ("\n".join(sentences) or None for sentences in edit[:2])
    change.summary, change.diff = sentence(change.where, text if text.endswith('."') else text + "."), edit.diff
    return change


def _quoted(sentences: list[str]) -> str:
    quoted = [f'"{clip(each, 80)}"' for each in sentences[:_QUOTED]]
    return listed(quoted + ([count(len(sentences) - _QUOTED, "more sentence")] if sentences[_QUOTED:] else []))


def _differing(old: str, new: str) -> tuple[str, str]:
    """Both from shortly before where they part."""
    alike = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    start = old.rfind(" ", 0, max(0, alike - 30)) + 1 if max(len(old), len(new)) > 90 else 0
    lead = "..." if start else ""
    return clip(lead + old[start:], 90), clip(lead + new[start:], 90)


def cost_split(parts: dict[str, float]) -> str:
    total = sum(map(abs, parts.values()))
    large = sorted(((usd, name) for name, usd in parts.items() if abs(usd) > total / 200), key=lambda it: -abs(it[0]))
    return ", ".join(f"{name.replace('_', ' ')} {'+' if usd > 0 else '-'}{dollars(abs(usd))}" for usd, name in large)

"""What changed: in the terminal, for a pull request, and as a page."""

import re
import sys
from collections.abc import Iterator
from typing import IO

from tracegrade.analysis.changes import Change, Explanation
from tracegrade.model.words import count, one_line
from tracegrade.views import markdown
from tracegrade.views.overview import TraceLinks
from tracegrade.views.screen import Screen

_CAVEAT = "These changed together. Their order is of what can cause what, and is no proof that it did."

_CHANGES_SHOWN = 30
_DIFF_SHOWN = 6
_LONGEST = 1000
_COLOURS = {"-": "red", "+": "green"}


def print_changes(found: Explanation, *, listed: bool = True) -> None:
    """A change is one line, which only a terminal wraps."""
    screen = Screen()
    if not sys.stdout.isatty():
        screen.width = _LONGEST
    screen.wrap(found.chosen)
    for number, change in enumerate(found.changes[:_CHANGES_SHOWN] if listed else (), 1):
        example = f" [{change.examples[0][:8]}]" if change.examples else ""
        screen.wrap(change.summary + example, screen.paint(f"{number:>2}. ", bold=True))
        if _needs_diff(change):
            for line in _leading(change.diff, _DIFF_SHOWN):
                screen.wrap(line[2:], screen.paint(f"      {line[:2]}", _COLOURS[line[0]]), max_lines=3)
    if listed:
        screen.more(len(found.changes), _CHANGES_SHOWN, "change")
        if not found.changes:
            screen.line(found.conclusion)
    for note in found.notes:
        screen.wrap(note)


def _needs_diff(change: Change) -> bool:
    """Not for a sentence or two that only came or went, which the summary quotes."""
    return len(change.diff) > 2 or len({line[0] for line in change.diff}) > 1


def _leading(diff: list[str], most: int) -> list[str]:
    removed, added = ([line for line in diff if line[0] == sign] for sign in "-+")
    return removed[: max(most // 2, most - len(added))] + added[: max(most // 2, most - len(removed))]


def write_markdown(file: IO[bytes], found: Explanation, trace_url: str | None) -> None:
    file.write(markdown.comment(_blocks(found, TraceLinks(trace_url))))


def _blocks(found: Explanation, links: TraceLinks) -> Iterator[str]:
    yield f"## {count(len(found.changes), 'change') if found.changes else found.conclusion[:-1]}"
    yield markdown.text(found.chosen, _LONGEST)
    for number, change in enumerate(found.changes, 1):
        examples = ", ".join(markdown.linked(trace_id[:8], trace_id, links) for trace_id in change.examples)
        lines = [markdown.text(change.summary, _LONGEST) + (f" Runs: {examples}." if examples else "")]
        if diff := [one_line(line, _LONGEST) for line in _leading(change.diff, 4 * _DIFF_SHOWN)]:
            fence = "`" * (1 + max(map(len, re.findall("`+", "\n".join(["``", *diff])))))
            lines += [f"{fence}diff", *diff, fence]
        lead = f"{number}. "
        yield lead + f"\n{' ' * len(lead)}".join(lines)
    yield from (markdown.text(note, _LONGEST) for note in found.notes)
    if len(found.changes) > 1:
        yield _CAVEAT


def write_html(file: IO[bytes], found: Explanation, trace_url: str | None) -> None:
    from tracegrade.views.html.pages import write_page

    write_page(file, "changes_page.html", found=found, run_link=TraceLinks(trace_url).to)

"""A summary for a pull request, short enough for a comment. It quotes reasons, not conversations."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from typing import IO
from urllib.parse import quote

from tracegrade.acceptance import Comparison
from tracegrade.model.results import CaseResult
from tracegrade.model.words import count, one_line
from tracegrade.report import Summary
from tracegrade.views import tables
from tracegrade.views.overview import (
    Overview,
    TraceLinks,
    caveats,
    changes,
    flip_count,
    flipped,
    measures,
    pairing,
    rises,
    ruling,
)

_ICONS = {"accept": "✅", "reject": "❌", "indeterminate": "⚠️"}
_ITEMS_SHOWN = 10
_FLIPS_SHOWN = 5
_ROWS_SHOWN = 30
_COMMENT_LIMIT = 60_000  # GitHub takes 65,536 characters.

_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_AUTOMATIC_LINK = re.compile(r"@|#(?=\d)|:(?=//)|\bwww(?=\.)|\bgh-(?=\d)", re.IGNORECASE)
_PLAIN_ID = re.compile(r"[\w:.-]{1,200}")
_TRACE_ID = re.compile("[0-9a-f]{32}")


class MarkdownView:
    """All that it needs is in the overview."""

    def __init__(self, links: TraceLinks) -> None:
        self._links = links

    def add(self, result: CaseResult) -> None:
        pass

    def merge(self, other: "MarkdownView") -> None:
        pass

    def finish(self, file: IO[bytes], rows: Iterator[bytes], overview: Overview) -> None:
        file.write(comment(self._blocks(overview)))

    def _blocks(self, overview: Overview) -> Iterator[str]:
        header, summary, decision, comparison = overview
        if ruled := ruling(decision, comparison):
            yield f"## {_ICONS[ruled.decision]} {ruled.decision.capitalize()}: {text(header.suite)}"
            yield ruled.meaning
            yield items([text(finding.message, 600) for finding in ruled.leading], len(ruled.findings))
        else:
            yield f"## {text(header.suite)}"
        sources = tables.sources(header)
        yield f"**{tables.totals(summary)}.**" + (f" Traces: {text(sources)}." if sources else "")
        yield from (text(caveat, 400) for caveat in caveats(header, summary, decision)[:_ITEMS_SHOWN])
        yield _table(tables.checks(summary))
        if comparison:
            yield from self._changes(comparison)
        if failures := self._failures(summary):
            yield from ("### Commonest failures", items(failures))
        if summary.costs.recorded:
            yield from (f"### Cost: {tables.total_cost(summary.costs)}", _table(tables.models(summary.costs)))
        if summary.judge_costs.recorded:
            yield f"Cost of judging: {tables.total_cost(summary.judge_costs)}"
        if gaps := tables.gaps(summary.gaps, summary.capture_hints):
            yield "### Gaps in the traces"
            yield items([f"**{text(gap.code)}** ({count(gap.runs, 'run')}): {text(gap.remedy, 800)}" for gap in gaps])

    def _changes(self, comparison: Comparison) -> Iterator[str]:
        yield from ("### Against the baseline", pairing(comparison))
        yield from (_table(changes(comparison)), _table(rises(comparison)), _table(measures(comparison)))
        flips = [
            f"**{flip.direction.capitalize()}** {linked(flip.case_id, flip.trace_id, self._links)}, "
            + text(f"{flip.check}: {flip.reason}".removesuffix(": "))
            for flip in comparison.flips[:_FLIPS_SHOWN]
        ]
        yield f"Flipped: {flipped(comparison)}." if flips else ""
        yield items(flips, flip_count(comparison))

    def _failures(self, summary: Summary) -> list[str]:
        return [
            f"**{count(failure.cases, 'case')}: {text(tables.problem(failure.problem))}**"
            + "".join(f"\n  - {linked(name, name, self._links)} {text(reason)}" for name, reason in failure.examples)
            for failure in summary.failures
        ]


def comment(blocks: Iterable[str]) -> bytes:
    whole = "\n\n".join(filter(None, blocks))
    if len(whole) > _COMMENT_LIMIT:
        whole = whole[:_COMMENT_LIMIT].rpartition("\n")[0] + "\n\nThe rest is too long for a comment."
    return f"{whole}\n".encode()


def linked(name: str, trace_id: str | None, links: TraceLinks) -> str:
    label = f"`{name}`" if _PLAIN_ID.fullmatch(name) else text(name)
    address = trace_id and _TRACE_ID.fullmatch(trace_id) and links.to(trace_id)
    return f"[{label}]({quote(address, safe=':/?#@&=+,;%')})" if address else label


def text(plain: str, limit: int = 200) -> str:
    """Plain text. A word joiner keeps it from becoming a link or from notifying somebody."""
    unlinked = _AUTOMATIC_LINK.sub("\\g<0>\u2060", one_line(plain, limit))
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", escape(_MARKUP.sub(r"\\\g<0>", unlinked), quote=False))


def items(lines: list[str], total: int = 0) -> str:
    shown = lines[:_ITEMS_SHOWN]
    if left_out := (total or len(lines)) - len(shown):
        shown.append(f"and {left_out:,} more")
    return "\n".join(f"- {item}" for item in shown)


def _table(table: tables.Table) -> str:
    rows = [(text(name, 100), *figures) for name, *figures in table.rows[:_ROWS_SHOWN]]
    if left_out := len(table.rows) - len(rows):
        rows.append((f"and {left_out:,} more",))
    rule = (":--", *["--:"] * (len(table.headings) - 1))
    return "\n".join(f"| {' | '.join(row)} |" for row in (table.headings, rule, *rows)) if rows else ""

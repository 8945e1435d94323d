"""Putting the page together. Jinja escapes every value, and the page's own policy forbids any request."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from hashlib import sha256
from importlib.resources import files
from os import PathLike
from typing import IO, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tracegrade.acceptance import Comparison
from tracegrade.media import media_of, thumbnail
from tracegrade.model.gaps import REMEDIES
from tracegrade.model.results import CaseResult
from tracegrade.report import Summary, decode_case, encode_case
from tracegrade.report.summary import Problem
from tracegrade.views import reasons, tables, verdicts, words
from tracegrade.views.html import runs
from tracegrade.views.html.breakdown import Breakdown
from tracegrade.views.html.selection import Selection
from tracegrade.views.links import TraceLinks
from tracegrade.views.overview import Overview

_RANKS = {"failed": 1, "error": 1, "unmeasured": 3, "passed": 4}
_FLIP_RANKS = {"regressed": 0, "fixed": 2}


class Shown(NamedTuple):
    position: int
    """In the report, from 1. It is the case's anchor."""
    case_id: str | None
    input: str
    state: str
    problems: dict[Problem, str]
    html: Markup


class HTMLView:
    def __init__(self, links: TraceLinks, media_folder: str | PathLike[str] | None) -> None:
        self._links, self._media_folder = links, media_folder

    add = staticmethod(encode_case)

    def merge(self, other: "HTMLView") -> None:
        """All that it has is in its rows."""

    def finish(self, file: IO[bytes], rows: Iterator[bytes], overview: Overview) -> None:
        page = _Page(file, self._links, overview.comparison, self._media_folder)
        for row in rows:
            page.add(decode_case(row))
        page.finish(overview)


class _Page:
    def __init__(
        self,
        file: IO[bytes],
        links: TraceLinks,
        comparison: Comparison | None,
        media_folder: str | PathLike[str] | None,
    ) -> None:
        self._file, self._links, self._comparison = file, links, comparison
        flips = reversed(comparison.flips) if comparison else ()  # A regression outweighs a fix of another check.
        self._flipped = {flip.case_id: flip.direction for flip in flips}
        self._thumbnail = lru_cache(256)(partial(thumbnail, folder=media_folder))
        self._breakdown = Breakdown()
        self._selection = Selection[Shown](lambda shown: len(shown.html))
        self._cases = 0
        self._case_macro: Any = vars(_templates().get_template("case.html").module)["case"]

    def add(self, result: CaseResult) -> None:
        self._cases += 1
        self._breakdown.add(result)
        state, flip = reasons.STATES[result.status], self._flipped.get(result.case_id or "")
        rank = min(_RANKS[state], _FLIP_RANKS[flip]) if flip else _RANKS[state]
        faults = (entry for entry in result.results if entry.outcome in ("fail", "error"))
        kind = state, *((entry.name, str(entry.metadata.get("cause"))) for entry in faults)
        self._selection.offer(rank, kind, lambda: self._show(result, state, flip))

    def _show(self, result: CaseResult, state: str, flip: str | None) -> Shown:
        own = Summary.of([result])
        html = self._case_macro(result, self._cases, state, flip, own, self._links, self._thumbnail)
        problems = {failure.problem: words.clip(failure.examples[0].reason, 240) for failure in own.failures}
        return Shown(self._cases, result.case_id, result.case_input[:200], state, problems, html)

    def finish(self, overview: Overview) -> None:
        shown = self._selection.kept()
        examples: defaultdict[Problem, list[Shown]] = defaultdict(list)
        for case in shown:
            for problem in case.problems:
                examples[problem].append(case)
        script = _asset("page.js")
        page = _templates().get_template("page.html")
        parts = page.generate(
            **overview._asdict(),
            verdict=verdicts.verdict(overview.decision, self._comparison),
            breakdown=self._breakdown,
            shown=shown,
            examples=examples,
            positions={case.case_id: case.position for case in reversed(shown)},
            style=_asset("page.css"),
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )
        self._file.writelines(part.encode() for part in parts)


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text("utf-8"))


def _displayed(value: object) -> object:
    """Every text on the page comes through here, so none is endless or holds control characters."""
    if type(value) is not str:
        return value
    cut = len(value) - runs.TEXT_LIMIT
    return words.visible(value if cut <= 0 else f"{value[: runs.TEXT_LIMIT]}… [{cut:,} more characters in the report]")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_displayed,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=words.percent, dollars=words.dollars, duration=words.duration, whole=words.whole)
    environment.filters.update(
        count=words.count,
        one_line=words.one_line,
        spaced=words.spaced,
        share="{:.2%}".format,
        problem=tables.problem,
        as_text=runs.as_text,
    )
    environment.globals.update(
        tables=tables, verdicts=verdicts, reasons=reasons, runs=runs, media_of=media_of, REMEDIES=REMEDIES
    )
    return environment

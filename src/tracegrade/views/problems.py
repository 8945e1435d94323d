"""A diagnosis for the terminal, a pull request and a page."""

from collections.abc import Iterator, Sequence
from math import floor
from typing import IO

from tracegrade.analysis.problems import CRASHES, FEEDBACK, LENGTH, Diagnosis, Problem
from tracegrade.evaluators.detectors import DETECTORS
from tracegrade.model.words import count, percent
from tracegrade.views import markdown
from tracegrade.views.overview import TraceLinks
from tracegrade.views.screen import Screen

_SHOWN = {"major": 20, "minor": 10}
"""JSON and the page have them all."""
_COLOURS = {"major": "red", "minor": "yellow"}


def headline(diagnosis: Diagnosis) -> str:
    major = sum(problem.severity == "major" for problem in diagnosis.problems)
    runs = count(diagnosis.runs, "run")
    if not diagnosis.problems:
        return f"No problem was found in {runs}."
    return f"{count(major, 'major problem')} and {len(diagnosis.problems) - major:,} minor in {runs}."


def facts(problem: Problem) -> str:
    """How often, since when and where."""
    said = [f"{count(problem.runs, 'run')} ({percent(problem.share)})"]
    if problem.first_seen:
        said.append(f"since {problem.first_seen[:16].replace('T', ' ')} UTC")
    said += [f"mostly where {key} is {value}" for key, value in problem.where.items()]
    return ", ".join(said)


def unchecked(diagnosis: Diagnosis, errors_only: bool = False) -> list[str]:
    """Finding nothing says nothing of the runs that a check could not read."""
    sentences = []
    for check, outcomes in diagnosis.checks.items():
        skipped = 0 if errors_only else outcomes["skipped"]
        parts = [f"skipped {count(skipped, 'run')}"] if skipped else []
        parts += [f"could not grade {count(outcomes['error'], 'run')}"] if outcomes["error"] else []
        if parts:
            reason = "" if errors_only and outcomes["skipped"] > outcomes["error"] else diagnosis.unchecked[check]
            sentences.append(f"{check} {' and '.join(parts)}. {reason}".strip())
    return sentences


def gate_config(diagnosis: Diagnosis, configured: Sequence[str] = ()) -> str:
    """Config lines under which `grade` rejects the major problems that detectors found. Empty when there are none."""
    found = dict.fromkeys(problem.check for problem in diagnosis.problems if problem.severity == "major")
    known = {FEEDBACK, *(detector.name for detector in DETECTORS)} - set(configured)
    checks = [check for check in found if check in known]
    if not checks:
        return ""
    with_minor = {problem.check for problem in diagnosis.problems if problem.severity == "minor"}
    lines = ["evaluators:", *(f"  - {c}: {{ignore_minor: true}}" if c in with_minor else f"  - {c}" for c in checks)]
    lines += ["policy:", "  checks:"]
    for check in checks:
        outcomes = diagnosis.checks.get(check, {"pass": 0, "fail": 0, "skipped": 1})
        # Runs that the check cannot read would otherwise leave every decision open.
        coverage = floor(100 * (outcomes["pass"] + outcomes["fail"]) / sum(outcomes.values())) / 100
        lines.append(f"    - {{evaluator: {check}{'' if coverage == 1 else f', min_coverage: {coverage:g}'}}}")
    return "\n".join(lines)


def gate_advice(diagnosis: Diagnosis, configured: Sequence[str] = ()) -> str:
    place = "add this to the lists in your config file" if configured else "put this in tracegrade.yaml"
    crashes = any(problem.check == CRASHES for problem in diagnosis.problems)
    also = " Crashes keep it from accepting under any config that sets no max_error_rate." if crashes else ""
    long = any(problem.check == LENGTH for problem in diagnosis.problems)
    also += " For length, set max_tool_calls." if long else ""
    return f"To have `tracegrade grade` reject these, {place}.{also}"


def _leading(diagnosis: Diagnosis, severity: str) -> tuple[list[Problem], int]:
    problems = [problem for problem in diagnosis.problems if problem.severity == severity]
    return problems[: _SHOWN[severity]], len(problems)


def print_problems(diagnosis: Diagnosis, configured: Sequence[str] = ()) -> None:
    screen, rank = Screen(), 0
    screen.line(screen.paint(headline(diagnosis), bold=True))
    for severity, colour in _COLOURS.items():
        problems, total = _leading(diagnosis, severity)
        for problem in problems:
            rank += 1
            screen.line()
            screen.wrap(problem.summary, f"{rank:>2}. {screen.paint(severity, colour, bold=True)}  ")
            screen.wrap(f"{problem.check}: {facts(problem)}", " " * 11)
            for example in problem.examples:
                screen.wrap(example.evidence or "-", f"{' ' * 11}{screen.fit(example.trace_id, 32)}  ", max_lines=2)
        screen.more(total, len(problems), f"{severity} problem")
    if sentences := unchecked(diagnosis):
        screen.heading("Not checked")
        for sentence in sentences:
            screen.wrap(sentence, "  - ")
    if config := gate_config(diagnosis, configured):
        screen.line()
        screen.wrap(gate_advice(diagnosis, configured))
        for line in ("", *config.splitlines()):
            screen.line(line)


def write_markdown(file: IO[bytes], diagnosis: Diagnosis, configured: Sequence[str], trace_url: str | None) -> None:
    file.write(markdown.comment(_markdown_blocks(diagnosis, configured, TraceLinks(trace_url))))


def _markdown_blocks(diagnosis: Diagnosis, configured: Sequence[str], links: TraceLinks) -> Iterator[str]:
    yield f"## {headline(diagnosis)}"
    for severity in _SHOWN:
        problems, total = _leading(diagnosis, severity)
        if problems:
            yield f"### {severity.capitalize()}"
        for problem in problems:
            yield f"**{markdown.text(problem.summary)}** {markdown.text(f'{problem.check}: {facts(problem)}', 400)}"
            yield markdown.items(
                [
                    f"{markdown.linked(it.trace_id, it.trace_id, links)} {markdown.text(it.evidence)}"
                    for it in problem.examples
                ]
            )
        if total > len(problems):
            yield f"And {count(total - len(problems), 'more problem')}."
    if sentences := unchecked(diagnosis):
        yield from ("### Not checked", markdown.items([markdown.text(sentence) for sentence in sentences]))
    if config := gate_config(diagnosis, configured):
        yield from (gate_advice(diagnosis, configured), f"```yaml\n{config}\n```")


def write_html(file: IO[bytes], diagnosis: Diagnosis, configured: Sequence[str], trace_url: str | None) -> None:
    from tracegrade.views.html.pages import write_page

    write_page(
        file,
        "problems_page.html",
        headline=headline(diagnosis),
        found=diagnosis.problems,
        run_link=TraceLinks(trace_url).to,
        unchecked=unchecked(diagnosis),
        advice=gate_advice(diagnosis, configured).replace("`", ""),
        config=gate_config(diagnosis, configured),
    )

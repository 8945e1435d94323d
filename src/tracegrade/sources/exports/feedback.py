"""Feedback, as an application posts it and as people keep it in a spreadsheet."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from msgspec import Struct, ValidationError, convert

from tracegrade.files.cells import unquote_formula
from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.model.feedback import LABEL_WORDS, is_correction, label_word, may_be_verdict
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import Record
from tracegrade.otlp.problems import Damage, Report
from tracegrade.otlp.values import SPAN_DIGITS, TRACE_DIGITS, whole_text
from tracegrade.sources.exports.cells import Row, fold, time_ns

MAX_NAME_CHARS, MAX_TEXT_CHARS = 200, 65_536

_VALUES = ("score", "label", "comment")
_HEADINGS = {
    fold(heading): field
    for field, others in {
        "trace_id": [],
        "span_id": [],
        "name": ["annotation name"],
        "score": [],
        "label": [],
        "comment": ["comments", "note", "notes", "remarks", "explanation"],
        "author": ["reviewer", "annotator", "labeller", "labeler"],
        "source": [],
        "created_at": [],
    }.items()
    for heading in [field, *others]
}
# What people copy into a sheet in order to judge a run, from its record or from `grade --csv`.
_CONTEXT = {
    fold(name)
    for name in (
        *AgentRun.__struct_fields__,
        "id",
        "run",
        "run_id",
        "status",
        "standing",
        "reasons",
        "expected_output",
        "model",
    )
} | {"", "inputtokens", "outputtokens", "question", "answer", "date", "time", "timestamp", "url", "link"}
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?(%?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class _Body(Struct):
    trace_id: str
    name: str = ""
    span_id: str | None = None
    score: int | float | bool | None = None
    label: str | None = None
    comment: str | None = None
    correction: str | None = None
    author: str | None = None
    source: str | None = None
    created_at: str | int | None = None


def feedback_records(body: object, source: str = "api", received_ns: int = 0) -> list[Record]:
    """The annotations in one decoded body of POST /v1/feedback. Raises InputError, which says what is wrong with it."""
    try:
        given = convert(body, _Body)
    except ValidationError as error:
        raise Damage(str(error)) from None
    if isinstance(body, dict) and (slip := _slip_in(tuple(body))):
        raise Damage(slip)
    texts = [given.label, given.comment, given.correction, given.source or source, given.author]
    if any(text and len(text) > MAX_TEXT_CHARS for text in texts):
        raise Damage(f"a text in it is longer than the limit of {MAX_TEXT_CHARS:,} characters")
    label, comment, correction, *origin = (whole_text(text) if text else None for text in texts)
    annotations = []
    if given.score is not None or label or comment:
        if not 0 < len(name := given.name.strip()) <= MAX_NAME_CHARS:
            raise Damage(f"its name must have 1 to {MAX_NAME_CHARS} characters")
        if not abs(given.score or 0) < 1e308:
            raise Damage("its score is not a finite number")
        score = None if given.score is None else float(given.score)
        annotations.append(Annotation(whole_text(name), score, label, comment, *origin))
    if correction:
        annotations.append(Annotation("correction", None, None, correction, *origin))
    if not annotations:
        raise Damage("it has no score, label, comment or correction")
    trace_id = _whole_id(given.trace_id, "trace_id", TRACE_DIGITS)
    span_id = _whole_id(given.span_id, "span_id", SPAN_DIGITS) if given.span_id else ""
    return [annotation_record(one, trace_id, span_id, time_ns(given.created_at) or received_ns) for one in annotations]


@lru_cache(maxsize=64)
def _slip_in(keys: tuple[str, ...]) -> str | None:
    """Other fields are passed over, but not one that was meant as ours: what it says would be lost."""
    absent = [field for field in _Body.__struct_fields__ if field not in keys]
    if "value" in keys and {"score", "label"} <= set(absent):
        return "its value belongs in a field named score, or label"
    for key in set(keys[:100]).difference(_Body.__struct_fields__):
        if meant := get_close_matches(key[:40].lower(), absent, n=1, cutoff=0.9):
            return f"it has the field {key[:40]!r}. Did you mean {meant[0]!r}?"
    return None


def _whole_id(text: str, field: str, digits: int) -> str:
    """A shortened id, or one that a spreadsheet made a number of, would match nothing and so be lost unnoticed."""
    bare = re.sub(r"^(0x|tr-)|-", "", text.strip().lower())
    if not re.fullmatch(f"(?!0*$)[0-9a-f]{{{digits}}}", bare):
        raise Damage(f"its {field} {text[:40]!r} is not {digits} hex digits")
    return bare


def recognises(keys: frozenset[str]) -> bool:
    """The results of checks have a name and a score too."""
    says = "correction" in keys or ("name" in keys and not keys.isdisjoint(_VALUES))
    return says and "traceid" in keys and keys.isdisjoint(("passed", "check"))


def read(row: Row, report: Report) -> list[Record]:
    return feedback_records(row)


def is_sheet(headings: list[str], *, expected: bool) -> bool:
    """Whether a table holds labels. Any table with trace ids might, so one that is not `expected` to must say so."""
    fields = set(_fields(tuple(headings)).values())
    if "trace_id" not in fields or not {"passed", "check"}.isdisjoint(map(fold, headings)):
        return False
    return not fields.isdisjoint(("score", "label")) or (
        expected and bool(fields & {"comment", "correction", "value"} or _questions(tuple(headings)))
    )


def read_sheet(row: Row, report: Report) -> list[Record]:
    """A row with nothing filled in is one that nobody has labelled yet."""
    cells = {heading: unquote_formula("" if cell is None else str(cell)).strip() for heading, cell in row.items()}
    fields = {field: cells[heading] for heading, field in _fields(tuple(cells)).items()}
    for heading, field in _fields(tuple(cells)).items():
        if field == "correction" and may_be_verdict(heading) and label_word(cells[heading]) in LABEL_WORDS:
            raise Damage(
                f"{cells[heading]!r} under {heading!r} may be a verdict or the answer that was due: "
                "name the column correct, or correction"
            )
    if value := fields.pop("value", None):
        fields["label" if _score(value) is None else "score"] = value
    bodies = list(_bodies(fields, cells))
    if any("\ufffd" in str(value) for body in bodies for value in body.values()):
        raise Damage("it is not UTF-8 text: save the sheet as CSV UTF-8")
    return [record for body in bodies for record in feedback_records(body, "csv")]


def _bodies(fields: dict[str, str], cells: dict[str, str]) -> Iterator[Row]:
    body: Row = {field: cell for field, cell in fields.items() if cell}
    if correction := body.pop("correction", None):
        yield {field: cell for field, cell in body.items() if field not in _VALUES} | {"correction": correction}
    if "score" in body and (score := _score(body["score"])) is None:
        raise Damage(f"its score {body['score'][:40]!r} is not a number: words belong in a column named label")
    questions = [] if "score" in fields or "label" in fields or "name" in fields else _questions(tuple(cells))
    answered = [question for question in questions if cells[question]]
    for question in answered:
        answer = _score(cells[question])
        yield body | {"name": question} | ({"label": cells[question]} if answer is None else {"score": answer})
    if not answered and any(field in body for field in _VALUES):
        name = {} if "name" in fields else {"name": next(field for field in ("label", *_VALUES) if field in fields)}
        yield name | body | ({"score": score} if "score" in body else {})


@lru_cache(maxsize=8)
def _fields(headings: tuple[str, ...]) -> dict[str, str]:
    """The field of a body that each heading stands for. In `grade --csv`, expected_output is the golden case's."""
    corrections = [
        name
        for name in headings
        if is_correction(Annotation(name)) and (name != "expected_output" or "reasons" not in headings)
    ]
    fields = {name: _HEADINGS[fold(name)] for name in headings if fold(name) in _HEADINGS}
    if "name" in fields.values() and {"score", "label"}.isdisjoint(fields.values()):
        fields |= {name: "value" for name in headings if fold(name) == "value"}
    return fields | dict.fromkeys(corrections, "correction")


@lru_cache(maxsize=8)
def _questions(headings: tuple[str, ...]) -> list[str]:
    """The columns that each hold one annotation. `grade --csv` writes two for each check, which are not."""
    checks = {name for heading in headings if f"{heading} score" in headings for name in (heading, f"{heading} score")}
    return [
        name for name in headings if name not in checks and name not in _fields(headings) and fold(name) not in _CONTEXT
    ]


def _score(cell: str) -> Any:
    if cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    if _THOUSANDS.fullmatch(cell):
        raise Damage(f"{cell!r} may be a fraction or thousands: write it with a point, or without the comma")
    if not (found := _NUMBER.fullmatch(cell.replace("\u2212", "-").replace("\xa0", " "))):
        return None
    return float(found[1].replace(",", ".")) / (100 if found[2] else 1)

"""Feedback, as an application posts it and as people keep it in a spreadsheet."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from unicodedata import normalize

from msgspec import Struct, ValidationError, convert

from tracegrade.files.cells import NOT_UTF8, unquote_formula, why_spoiled
from tracegrade.model.annotations import Annotation, annotation_record, whole_id
from tracegrade.model.feedback import LABEL_WORDS, is_correction, label_word, may_be_verdict
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import Record
from tracegrade.otlp.problems import Damage, Report
from tracegrade.otlp.values import SPAN_DIGITS, TRACE_DIGITS, whole_text
from tracegrade.sources.exports.cells import Row, as_number, fold, number_if_any, time_ns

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
} | {"", "name", "inputtokens", "outputtokens", "question", "answer", "date", "time", "timestamp", "url", "link"}
_JUDGING = re.compile(r"label|feedback|annotat|review|rating|correct|helpful|thumbs|verdict|quality", re.IGNORECASE)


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
    except (ValidationError, UnicodeError) as error:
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
        annotations.append(Annotation(normalize("NFC", whole_text(name)), score, label, comment, *origin))
    if correction:
        annotations.append(Annotation("correction", None, None, correction, *origin))
    if not annotations:
        raise Damage("it has no score, label, comment or correction")
    trace_id = _checked_id(given.trace_id, "trace_id", TRACE_DIGITS)
    span_id = _checked_id(given.span_id, "span_id", SPAN_DIGITS) if given.span_id else ""
    created_ns = time_ns(given.created_at, rough=True) or received_ns
    return [annotation_record(one, trace_id, span_id, created_ns) for one in annotations]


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


def _checked_id(text: str, field: str, digits: int) -> str:
    if not (bare := whole_id(text, digits)):
        cause = why_spoiled(text, is_id=True)
        raise Damage(f"its {field} {text[:40]!r} is not {digits} hex digits" + (f": {cause}" if cause else ""))
    return bare


def recognises(keys: frozenset[str]) -> bool:
    """The results of checks have a name and a score too."""
    says = "correction" in keys or ("name" in keys and not keys.isdisjoint(_VALUES))
    return says and "traceid" in keys and keys.isdisjoint(("passed", "check"))


def read(row: Row, report: Report) -> list[Record]:
    """A sheet that was turned into JSON has its scores as text."""
    if type(score := row.get("score")) is str:
        row["score"] = as_number(score, "score") if score else None
    return feedback_records(row)


def speaks_of_labels(name: str) -> bool:
    return bool(_JUDGING.search(name))


def is_sheet(headings: list[str], found_as: str | None) -> bool:
    """Whether a table holds labels. Any with trace ids might, so in a folder a heading or its name must say so."""
    expected = found_as is None or any(map(speaks_of_labels, [found_as, *_questions(tuple(headings))]))
    fields = set(_fields(tuple(headings)).values())
    if "trace_id" not in fields or not {"passed", "check"}.isdisjoint(map(fold, headings)):
        return False
    return not fields.isdisjoint(("score", "label")) or (
        expected and bool(fields & {"comment", "correction", "value"} or _questions(tuple(headings)))
    )


def read_sheet(row: Row, report: Report) -> list[Record]:
    """A row with nothing filled in is one that nobody has labelled yet."""
    cells = {heading: unquote_formula("" if cell is None else str(cell)).strip() for heading, cell in row.items()}
    fields: dict[str, str] = {}
    for heading, field in _fields(tuple(cells)).items():
        said = list(dict.fromkeys(filter(None, (fields.get(field), cells[heading]))))
        if len(said) > 1 and field != "comment":
            raise Damage(f"two columns give its {field}, as {said[0][:40]!r} and {said[1][:40]!r}: keep one")
        fields[field] = "\n".join(said)
        if field == "correction" and may_be_verdict(heading) and label_word(cells[heading]) in LABEL_WORDS:
            raise Damage(
                f"{cells[heading]!r} under {heading!r} may be a verdict or the answer that was due: "
                "name the column correct, or correction"
            )
    if value := fields.pop("value", None):
        fields["label" if number_if_any(value) is None else "score"] = value
    bodies = list(_bodies(fields, cells))
    for text in (value for body in bodies for value in body.values() if type(value) is str):
        if cause := f"it is {NOT_UTF8}" if "\ufffd" in text else why_spoiled(text):
            raise Damage(cause)
    return [record for body in bodies for record in feedback_records(body, "csv")]


def _bodies(fields: dict[str, str], cells: dict[str, str]) -> Iterator[Row]:
    body: Row = {field: cell for field, cell in fields.items() if cell}
    if correction := body.pop("correction", None):
        yield {field: cell for field, cell in body.items() if field not in _VALUES} | {"correction": correction}
    if "score" in body and (score := number_if_any(body["score"])) is None:
        raise Damage(f"its score {body['score'][:40]!r} is not a number: words belong in a column named label")
    questions = [] if "score" in fields or "label" in fields or "name" in fields else _questions(tuple(cells))
    answered = [question for question in questions if cells[question]]
    for question in answered:
        answer = number_if_any(cells[question])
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
    fields |= dict.fromkeys(corrections, "correction")
    if "name" in fields.values() and {"score", "label"}.isdisjoint(fields.values()):
        others = [name for name in headings if name not in fields and fold(name) not in _CONTEXT]
        if values := [name for name in others if fold(name) == "value"]:
            return fields | dict.fromkeys(values, "value")
        if others:  # These are questions, and the name is a run's or a person's.
            return {name: field for name, field in fields.items() if field != "name"}
    return fields


@lru_cache(maxsize=8)
def _questions(headings: tuple[str, ...]) -> list[str]:
    """The columns that each hold one annotation. `grade --csv` writes two for each check, which are not."""
    checks = {name for heading in headings if f"{heading} score" in headings for name in (heading, f"{heading} score")}
    return [
        name for name in headings if name not in checks and name not in _fields(headings) and fold(name) not in _CONTEXT
    ]

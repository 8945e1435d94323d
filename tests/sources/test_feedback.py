import csv
import json

import pytest

from tests.otlp.reading import read, read_bytes, requests
from tests.support.cli import tracegrade
from tests.support.corpus import traces_path
from tests.support.encodings import json_lines
from tests.support.optional import need_shared
from tracegrade.model.annotations import Annotation, annotation_in
from tracegrade.model.errors import InputError
from tracegrade.sources.exports.feedback import feedback_records

A, B = "a1" * 16, "b2" * 16


def notes(records):
    found = [(record.trace_id, annotation_in(record.event)) for record in records]
    return [(trace_id, note.name, note.score, note.label, note.comment) for trace_id, note in found]


def test_a_body_keeps_every_field():
    body = {"trace_id": A.upper(), "span_id": "0x" + "c" * 16, "name": " thumbs ", "score": False, "label": "down"}
    (record,) = feedback_records(body | {"comment": "Wrong \ud83d", "author": "support"}, received_ns=18 * 10**17)
    assert (record.trace_id, record.span_id) == (A, "c" * 16)
    assert annotation_in(record.event) == Annotation(
        "thumbs", 0.0, "down", "Wrong \ufffd", "api", "support", "2027-01-15T08:00:00.000Z"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"trace_id": "81696ef4"}, "not 32 hex digits"),
        ({"trace_id": "0" * 32}, "not 32 hex digits"),
        ({"span_id": "7"}, "not 16 hex digits"),
        ({"name": " "}, "its name"),
        ({"score": None}, "no score, label"),
        ({"score": "high"}, r"\$\.score"),
        ({"score": float("nan")}, "finite"),
        ({"score": 10**400}, "score"),
        ({"comment": "x" * 70_000}, "limit"),
        ({"corection": "In Leeds."}, "Did you mean 'correction'"),
        ({"created_at": "01/02/2027"}, "not a time"),
    ],
)
def test_a_bad_body_is_refused_with_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        feedback_records({"trace_id": A, "name": "thumbs", "score": 1} | change)


def test_lines_of_bodies_may_share_a_file_with_spans(tmp_path):
    bodies = [{"trace_id": A, "name": "thumbs", "score": 0}, {"trace_id": "a1", "name": "thumbs", "score": 1}]
    records, problems = read_bytes(tmp_path, json_lines([*bodies, *requests(1)]))
    assert (notes(records[:1]), len(records)) == ([(A, "thumbs", 0.0, None, None)], 2)
    assert [problem.place for problem in problems] == ["line 2"]


@pytest.mark.parametrize(
    "data",
    [
        json_lines([{"trace_id": A, "name": "label", "label": "bad", "correction": "In Leeds."}]),
        f"trace_id,label,Expected answer\n{A},bad,In Leeds.\n".encode(),
    ],
)
def test_a_correction_is_an_annotation_of_its_own(data, tmp_path):
    found = sorted(notes(read_bytes(tmp_path, data)[0]))
    assert found == [(A, "correction", None, None, "In Leeds."), (A, "label", None, "bad", None)]


def test_the_incidents_feedback():
    path = need_shared("incident/feedback.jsonl")
    bodies = [json.loads(line) for line in path.read_text().splitlines()]
    records, problems = read(path)
    assert ([note[:3] for note in notes(records)], problems) == ([tuple(body.values())[:3] for body in bodies], [])


SHEET = f'trace_id,name,score,label,comment\n{A},correct,0.5,partly,"Zürich, not Bern"\n{B},correct,1,,\n'


@pytest.mark.parametrize(
    "data",
    [
        SHEET.encode(),
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace("\n", "\r").encode(),
        f"Review of Monday,,,,\n\n{SHEET},,,,\n,,,,\n{'c' * 32},correct,,,\n".encode(),
        f"sep=;\nTrace ID;Name;Score;Label;Notes\n{A};correct;0,5;partly;Zürich, not Bern\n{B};correct;TRUE".encode(),
        f"traceId\tname\tscore\tlabel\tnote\n {A} \tcorrect\t50%\tpartly\tZürich, not Bern\n{B}\tcorrect\t1\n".encode(
            "utf-16"
        ),
    ],
)
def test_a_sheet_as_spreadsheets_save_it(data, tmp_path):
    records, problems = read_bytes(tmp_path, data)
    assert notes(records) == [(A, "correct", 0.5, "partly", "Zürich, not Bern"), (B, "correct", 1.0, None, None)]
    assert (annotation_in(records[0].event).source, problems) == ("csv", [])


def test_a_column_for_each_question_beside_the_runs_own(tmp_path):
    sheet = f"trace_id,input,output,no_errors,no_errors score,Correct,tone\n{A},Hi,Hello,pass,1,1,rude\n{B},Hi,,,,,\n"
    expected = [(A, "Correct", 1.0, None, None), (A, "tone", None, "rude", None)]
    assert notes(read_bytes(tmp_path, sheet.encode())[0]) == expected
    assert notes(read(tmp_path)[0]) == expected


def test_in_a_folder_a_table_holds_labels_only_if_a_heading_or_its_name_says_so(tmp_path):
    (tmp_path / "Book1.csv").write_text(f"trace_id,cached\n{A},0\n")
    assert read(tmp_path) == ([], [])
    (tmp_path / "Book1.csv").rename(tmp_path / "labels.csv")
    assert notes(read(tmp_path)[0]) == [(A, "cached", 0.0, None, None)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1.23457E+31,1,ok", "not 32 hex digits"),
        (b'%b,"1,234",ok' % B.encode(), "fraction or thousands"),
        (b"%b,good,ok" % B.encode(), "column named label"),
        (b"%b,1,tr\xe8s bien" % B.encode(), "CSV UTF-8"),
        (b"%b,1,yes, mostly" % B.encode(), "4 cells"),
        (b'%b,1,"open' % B.encode(), "never closed"),
    ],
)
def test_a_doubtful_row_is_named_and_the_rest_is_kept(row, cause, tmp_path):
    records, (problem,) = read_bytes(tmp_path, b"trace_id,score,label\n%b,1,ok\n%b\n" % (A.encode(), row))
    assert notes(records) == [(A, "label", 1.0, "ok", None)]
    assert (problem.place, cause in problem.cause) == ("line 3", True)


def test_the_results_that_grade_writes_are_no_labels_until_a_column_is_added(tmp_path):
    results = tmp_path / "review.csv"
    tracegrade("grade", traces_path("strands"), "--csv", results)
    assert read(tmp_path) == ([], [])
    header, first, *_ = csv.reader(results.read_text("utf-8-sig").splitlines())
    with results.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["correct", *header], ["yes", *first]])
    assert [note[1:] for note in notes(read(tmp_path)[0])] == [("correct", None, "yes", None)]


def test_a_name_with_no_score_beside_it_does_not_hide_the_questions(tmp_path):
    records, problems = read_bytes(tmp_path, f"trace_id,Name,correct\n{A},Refund,no\n".encode())
    assert (notes(records), problems) == ([(A, "correct", None, "no", None)], [])


def test_a_value_column_holds_scores_or_labels(tmp_path):
    records, problems = read_bytes(tmp_path, f"trace_id,name,value\n{A},thumbs,0\n{B},tone,curt\n".encode())
    assert (notes(records), problems) == ([(A, "thumbs", 0.0, None, None), (B, "tone", None, "curt", None)], [])


def test_yes_under_correct_answer_is_named_as_ambiguous(tmp_path):
    records, [problem] = read_bytes(tmp_path, f"trace_id,Correct answer\n{A},yes\n{B},In Leeds.\n".encode())
    assert notes(records) == [(B, "correction", None, None, "In Leeds.")]
    assert "may be a verdict" in str(problem)


@pytest.mark.parametrize(
    ("corrected", "expected"),
    [
        ({"score": 1}, [(A, "right", 1.0, None, None)]),
        ({"output": "In Leeds."}, [(A, "right", 0.0, None, None), (A, "correction", None, None, "In Leeds.")]),
    ],
)
def test_a_langsmith_correction_is_of_the_score_or_of_the_answer(corrected, expected, tmp_path):
    row = {"key": "right", "run_id": A, "score": 0, "feedback_source": {"type": "api"}, "correction": corrected}
    assert notes(read_bytes(tmp_path, json_lines([row]))[0]) == expected


def test_a_value_is_not_acknowledged_and_dropped():
    with pytest.raises(InputError, match="named score"):
        feedback_records({"trace_id": A, "name": "thumbs", "value": 0, "comment": "Wrong."})

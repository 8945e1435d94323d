import csv
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.graded import grade, imported, tool
from tests.support.optional import need_module
from tracegrade import EvalCase, EvalResult, EvalSuite, regrade
from tracegrade.evaluators import FunctionEvaluator
from tracegrade.integrations.review import calibrate, export_sample, read_labels
from tracegrade.integrations.review.calibration import _halves
from tracegrade.integrations.review.measures import Labelled, measure

metrics, stats = need_module("sklearn.metrics"), need_module("scipy.stats")


def judge(output):
    """Lenient: it passes from 0.5, where people pass from 0.75."""
    return EvalResult("", 0, False, "", {"skipped": True}) if output == "skip" else float(output)


def graded(count=80, evaluator=judge):
    cases = (EvalCase(f"Question {n}", source_id=f"chat {n // 4}") for n in range(count))
    return grade([(case, str(n % 5 / 4)) for n, case in enumerate(cases)], evaluator)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill(path, label, encoding="utf-8", **dialect):
    rows = [row | {"label": label(row)} for row in rows_of(path)]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)


def strictly(row):
    return "pass" if float(row["output"]) >= 0.75 else "fail"


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "sample.csv"


def test_the_sample_is_seeded_and_the_same_whatever_the_judge_said(tmp_path):
    opposite = FunctionEvaluator(lambda output: 1 - float(output)).named("judge")
    for name, report, seed in [("a", graded(), 1), ("b", graded(evaluator=opposite), 1), ("c", graded(), 2)]:
        assert export_sample(report, tmp_path / name, evaluator="judge", size=10, seed=seed) == 10
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


def test_people_see_the_evidence_as_text(sheet):
    calls = [tool("refund", {"order": 7}, error="Declined.")]
    history = [{"role": "user", "content": "Hi"}]
    case = imported(input="=1+1", output="1", tool_calls=calls, case={"context": '["cut', "conversation": history})
    assert export_sample(grade([case, imported(2, output="skip")], judge), sheet, evaluator="judge") == 1
    [row] = rows_of(sheet)
    assert (row["input"], row["actions"]) == ("'=1+1", 'refund {"order": 7} -> {"error": "Declined."}')
    fill(sheet, strictly)
    assert read_labels(sheet) == {row["id"]: True}


def test_exporting_never_replaces_labels_or_writes_an_empty_sample(sheet):
    with pytest.raises(ValueError, match="Did you mean 'judge'"):
        export_sample(graded(), sheet, evaluator="jugde")
    export_sample(graded(), sheet, evaluator="judge")
    with pytest.raises(ValueError, match="may hold labels"):
        export_sample(graded(), sheet, evaluator="judge")


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-8", "\t")])
def test_labels_as_people_type_and_save_them(sheet, encoding, delimiter):
    typed = {" Pass": True, "YES": True, "1,00": True, "TRUE": True, "fail.": False, "n": False, "0": False}
    words = [*typed, "", "?", "N/A"]
    export_sample(grade([(EvalCase(f"Café {n};\n“"), "1") for n in range(10)], judge), sheet, evaluator="judge")
    ids = [row["id"] for row in rows_of(sheet)]
    fill(sheet, lambda row: words[ids.index(row["id"])], encoding, delimiter=delimiter)
    assert read_labels(sheet) == dict(zip(ids, typed.values(), strict=False))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("r1,x,Hi", "row 2: the label 'x' is unclear"),
        ("r1,.1,Hi", "'.1' is unclear"),
        ("r1,pass,Hi\nr1,fail,Hi", "row 3: r1 is labelled both"),
        (",pass,Hi", "row 2 has a label and no id"),
        ("r1,,Hi", "no row has pass or fail"),
        ("r1,pass,Hi", "lacks 1 of the labelled ids"),
    ],
)
def test_unclear_labels_are_named(sheet, rows, message):
    sheet.write_text(f"ID,Label,Input\n{rows}\n")
    with pytest.raises(ValueError, match=message):
        calibrate(graded(), sheet, evaluator="judge")


def test_a_lenient_judge_is_measured_and_given_a_better_threshold(sheet):
    export_sample(graded(), sheet, evaluator="judge")
    fill(sheet, strictly)
    found = calibrate(graded(), sheet, evaluator="judge")
    assert found.overall[:4] == (80, 20, 16, 0)
    assert [estimate.value for estimate in found.overall[4:8]] == pytest.approx([0.8, 2 / 3, 1, 8 / 13])
    assert (found.threshold, found.held_out.agreement.value, found.held_out.sources) == (0.75, 1, 10)
    assert found.held_out_as_graded.agreement.value < 1
    assert "at threshold 0.75" in str(found)
    assert found == calibrate(graded(), sheet, evaluator="judge")


def test_labels_outlive_regrading_and_skips_are_counted_apart(sheet):
    def stricter(output):
        return judge("skip") if output == "0.0" else float(output) > 0.6

    export_sample(graded(), sheet, evaluator="judge")
    fill(sheet, strictly)
    found = calibrate(regrade(graded(), EvalSuite("Again").add_evaluator(stricter)), sheet, evaluator="stricter")
    assert (found.overall.labels, found.unmeasured, found.overall.kappa.value) == (64, 16, 1)


def test_labels_of_one_kind_give_no_recall_and_no_threshold(sheet):
    export_sample(graded(), sheet, evaluator="judge")
    fill(sheet, lambda row: "fail")
    found = calibrate(graded(), sheet, evaluator="judge")
    assert (found.overall.recall, found.threshold, found.held_out) == (None, None, None)
    assert "undefined" in str(found)


items = st.lists(st.builds(Labelled, st.sampled_from("abcdef"), st.booleans(), st.booleans(), st.just(0.5)), min_size=1)


@settings(max_examples=30)
@given(items)
@pytest.mark.filterwarnings("ignore")
def test_values_are_scikit_learns_and_no_source_is_in_both_halves(items):
    found, (_, labels, verdicts, _) = measure(items, 0), zip(*items, strict=True)
    scorers = metrics.accuracy_score, metrics.precision_score, metrics.recall_score, metrics.cohen_kappa_score
    for estimate, scorer in zip(found[4:8], scorers, strict=True):
        if estimate:
            assert estimate.low <= estimate.value <= estimate.high
            assert estimate.value == pytest.approx(scorer(labels, verdicts))
    first, second = _halves(items, 0) or ([], [])
    assert not {item.source for item in first} & {item.source for item in second}


def test_intervals_are_jeffreys_for_independent_labels_and_wider_for_related_ones():
    pairs = [(True, True)] * 30 + [(False, True)] * 10 + [(False, False)] * 20
    apart = measure([Labelled(str(n), *pair, 0) for n, pair in enumerate(pairs)], 0).precision
    related = measure([Labelled(str(n // 10), *pair, 0) for n, pair in enumerate(pairs)], 0).precision
    assert apart[1:] == pytest.approx(stats.beta(30.5, 10.5).interval(0.95), abs=0.01)
    assert related.high - related.low > 2 * (apart.high - apart.low)


def test_the_kappa_interval_covers_the_truth():
    draw, covered = random.Random(0).random, 0
    for seed in range(100):
        labels = [draw() < 0.5 for _ in range(60)]
        kappa = measure([Labelled(str(n), y, y == (draw() < 0.85), 0) for n, y in enumerate(labels)], seed).kappa
        covered += kappa.low <= 0.7 <= kappa.high
    assert covered >= 90

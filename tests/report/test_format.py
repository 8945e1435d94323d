import gc
import gzip
import json
import tracemalloc
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.support.graded import grade, imported, tool
from tracegrade import Contains, EvalCase, EvalReport, EvalSuite, NotEmpty, compare
from tracegrade.model.digest import digest
from tracegrade.otlp import budget
from tracegrade.otlp.containers import json_scanner
from tracegrade.report import decode_case, encode_case, is_report, open_report, reading
from tracegrade.report_schema import report_schema, validate_report

REPORTS = Path(__file__).parents[1] / "fixtures" / "reports"
PRIVATE = "private words"


def stored(name="one_failure"):
    return json.loads((REPORTS / f"{name}.json").read_bytes())


@pytest.mark.parametrize("path", sorted(REPORTS.glob("*.json")), ids=lambda path: path.stem)
def test_the_other_tools_reports_keep_their_trials_and_totals(path):
    theirs = stored(path.stem)
    ours = EvalReport.from_dict(theirs).to_dict()
    validate_report(theirs)
    validate_report(ours)
    assert is_report(path)
    for mine, original in zip(ours["cases"], theirs["cases"], strict=True):
        assert mine["trials"] == original.get("trials", [])
        assert (mine["status"], mine["case_id"]) == (original["status"], original.get("case_id"))
    for key in (
        "total",
        "evaluated",
        "passed",
        "failed",
        "errors",
        "skipped",
        "pass_rate",
        "pass_rate_ci_95",
        "avg_score",
    ):
        assert ours["summary"][key] == pytest.approx(theirs["summary"][key], abs=1e-4)


def test_totals_are_recomputed_and_unknown_fields_ignored():
    assert EvalReport.from_dict(stored() | {"summary": {"passed": 99}, "later": [1]}).passed == 2


def reseal(trial, **changes):
    trial.update(changes)
    trial["digest"] = digest({key: value for key, value in trial.items() if key != "digest"})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda report, case, trial: report.update(schema=PRIVATE), "not a known report version"),
        (lambda report, case, trial: report.update(schema=None), "not a known report version"),
        (lambda report, case, trial: report.pop("model"), "missing required field `model`"),
        (lambda report, case, trial: report.update(evidence_issues=PRIVATE), "evidence_issues: Expected `array`"),
        (lambda report, case, trial: report["summary"].update(pass_rate=float("nan")), "non-finite"),
        (lambda report, case, trial: case.update(status=PRIVATE), r"cases\[0\].status: Unknown value"),
        (lambda report, case, trial: case.update(status="timeout"), "contradicts"),
        (lambda report, case, trial: case.update(passed=False), "contradicts"),
        (lambda report, case, trial: case.update(model_error=PRIVATE), "contradicts"),
        (lambda report, case, trial: case.update(score=1.5), r"cases\[0\].score"),
        (lambda report, case, trial: case.update(latency_ms=float("inf")), r"cases\[0\] holds a non-finite"),
        (lambda report, case, trial: case.update(tags=PRIVATE), r"cases\[0\].tags"),
        (lambda report, case, trial: case.pop("output"), "missing required field `output`"),
        (lambda report, case, trial: case["evaluators"][0].update(passed="yes"), r"evaluators\[0\].passed"),
        (lambda report, case, trial: report["cases"].append(PRIVATE), r"cases\[3\]: Expected `object`"),
        (lambda report, case, trial: trial.update(output=PRIVATE), r"cases\[0\].trials\[0\]: the digest"),
        (lambda report, case, trial: trial.update(model_error=float("nan")), "non-finite"),
        (lambda report, case, trial: reseal(trial, case_id=PRIVATE), "case identity"),
        (lambda report, case, trial: reseal(trial, case=trial["case"] | {"input": PRIVATE}), "case identity"),
        (lambda report, case, trial: reseal(trial, origin=PRIVATE), "origin: Unknown value"),
        (lambda report, case, trial: reseal(trial, attempt=0), "attempt"),
    ],
)
def test_faults_are_placed_without_quoting_the_user(tmp_path, spoil, message):
    report = stored()
    spoil(report, report["cases"][0], report["cases"][0]["trials"][0])
    (tmp_path / "report.json").write_text(json.dumps(report))
    for load in (lambda: EvalReport.from_dict(report), lambda: EvalReport.load(tmp_path / "report.json")):
        with pytest.raises(ValueError, match=message) as raised:
            load()
        assert PRIVATE not in str(raised.value)


def test_the_schema_is_valid_fresh_and_discreet():
    Draft202012Validator.check_schema(report_schema())
    report_schema().clear()
    report = stored()
    report["cases"][1]["score"] = PRIVATE
    with pytest.raises(ValueError, match=r"^report.cases\[1\].score: expected type number.$"):
        validate_report(report)


@pytest.mark.parametrize("chunk", [1, 7, 4096])
@pytest.mark.parametrize("layout", [None, {}, {"indent": 2, "sort_keys": True}])
def test_any_layout_streams_to_the_same_report(tmp_path, monkeypatch, layout, chunk):
    monkeypatch.setattr(reading, "_CHUNK", chunk)
    report = grade([imported(number, output='é"\n]},😀\u2028') for number in range(3)], NotEmpty())
    text = report.to_json() if layout is None else json.dumps({"n": 12345.5} | report.to_dict(), **layout)
    (tmp_path / "report.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert open_report(tmp_path / "report.json").header == report.header
    assert EvalReport.load(tmp_path / "report.json").to_dict() == report.to_dict()


@pytest.mark.parametrize("wrap", [gzip.compress, lambda data: data.decode().encode("utf-16")])
def test_a_report_may_be_compressed_or_saved_by_powershell(tmp_path, wrap):
    report = grade([imported(number, output="é😀") for number in range(3)], NotEmpty())
    (path := tmp_path / "report").write_bytes(wrap(report.to_json().encode()))
    assert is_report(path)
    assert EvalReport.load(path).to_dict() == report.to_dict()


def test_a_compressed_report_that_lacks_its_end_is_refused(tmp_path):
    (path := tmp_path / "report").write_bytes(gzip.compress(grade([imported()], NotEmpty()).to_json().encode())[:-4])
    with pytest.raises(ValueError, match="gzip"):
        EvalReport.load(path)


def test_no_changed_byte_of_a_trial_goes_unnoticed():
    [result] = grade([imported(tool_calls=[tool("find", {"n": 1, "case_id": None, "digest": "0"})])], NotEmpty())
    line, record = encode_case(result), b"".join(result.trials[0].record)
    [loaded], [sealed] = decode_case(line).trials, result.trials
    assert (loaded == sealed, loaded != sealed) == (True, False)
    start = line.index(record)
    for at in range(start, start + len(record)):
        changed = line[:at] + bytes([line[at] ^ 1]) + line[at + 1 :]
        with pytest.raises(ValueError):
            decode_case(changed)


@pytest.mark.parametrize("layout", [None, {"indent": 1}])
def test_a_run_with_more_values_than_a_request_may_hold_is_read_back(tmp_path, monkeypatch, layout):
    for module in (budget, json_scanner):
        monkeypatch.setattr(module, "SPARSE_BYTES", 4_000)
    monkeypatch.setattr(budget, "MAX_VALUES", 2_000)
    monkeypatch.setattr(budget, "_STEP", 500)
    calls = [tool("page", {"n": n}, result=[n, [], {}]) for n in range(400)]
    report = grade([imported(1, tool_calls=calls), imported(2)], NotEmpty())
    text = report.to_json() if layout is None else json.dumps(report.to_dict(), **layout)
    assert budget.sparse_length(text.encode()) < len(text) * 0.7
    (tmp_path / "report.json").write_text(text)
    assert EvalReport.load(tmp_path / "report.json").to_dict() == report.to_dict()


def test_a_cut_file_is_never_a_smaller_report(tmp_path):
    text = grade([imported(1), imported(2)], NotEmpty()).to_json().rstrip()
    for end in {*range(0, len(text), 97), text.index("\n],"), len(text) - 1}:
        (tmp_path / "cut.json").write_text(text[:end])
        with pytest.raises(ValueError, match=r"cut\.json: "):
            list(open_report(tmp_path / "cut.json"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"[]", "not a report"),
        (b'{"resourceSpans": []}\n{}', "not a report"),
        (b"\xff", "not a JSON object in UTF-8"),
    ],
)
def test_other_files_are_named_as_such(tmp_path, data, message):
    (tmp_path / "other").write_bytes(data)
    assert not is_report(tmp_path / "other")
    with pytest.raises(ValueError, match=message):
        EvalReport.load(tmp_path / "other")


def test_reading_holds_a_small_part_of_the_file(tmp_path):
    [result] = report = grade([imported(output="x" * 20_000)], NotEmpty())
    assert decode_case(encode_case(result)).trials[0].digest == result.trials[0].digest
    report.case_results *= 200
    report.save_json(tmp_path / "large.json")
    tracemalloc.start()
    count = sum(1 for _ in open_report(tmp_path / "large.json"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 200
    assert peak < (tmp_path / "large.json").stat().st_size / 8


def test_multivon_evals_lock_serves_as_fingerprints_in_a_comparison():
    changed = stored("all_pass")
    baseline = EvalReport.from_dict(changed)
    assert compare(baseline, baseline, max_drop=0.99).decision == "accept"
    changed["suite_lock"]["evaluators"][0]["threshold"] = 0.1
    assert compare(baseline, EvalReport.from_dict(changed), max_drop=0.99).decision == "indeterminate"


def test_half_a_surrogate_pair_anywhere_is_saved_as_text():
    half = "cut \ud83d"
    suite = EvalSuite(half, half).add_evaluators(Contains([half]).named(half))
    report = EvalReport.from_dict(json.loads(suite.run_on_cases([(EvalCase("Hi"), half)], False).to_json()))
    assert report.suite_name == report.case_results[0].results[0].name == r"cut \ud83d"


@pytest.mark.parametrize("was_on", [True, False])
def test_a_load_that_fails_leaves_the_collector_as_it_was(was_on):
    (gc.enable if was_on else gc.disable)()
    try:
        with pytest.raises(ValueError, match="Not a report"):
            EvalReport.from_dict({})
        assert gc.isenabled() == was_on
    finally:
        gc.enable()

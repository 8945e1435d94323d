import csv
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.graded import grade, imported, tool
from tests.support.optional import need_module
from tests.views.samples import MARKUP, POLICY, answers, everywhere, mixed
from tracegrade import EvalCase, EvalReport, NotEmpty, NoToolErrors, compare
from tracegrade.model.errors import InputError
from tracegrade.model.words import one_line, visible
from tracegrade.report import open_report
from tracegrade.views.outputs import write_views

FORMS = ("html", "junit", "markdown", "csv")


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    def render(form, report, **options):
        path = tmp_path_factory.mktemp(form) / "out"
        write_views(report, **{form: path}, **options)
        return path

    return render


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_junit_keeps_failure_error_and_skip_apart(render):
    path = render("junit", mixed(), policy=POLICY, trace_url="https://traces.example/{trace_id}")
    [suite] = need_module("junitparser").JUnitXml.fromfile(str(path))
    assert (suite.name, suite.tests, suite.failures, suite.errors, suite.skipped) == ("Test", 4, 1, 1, 1)
    assert [[type(it).__name__ for it in case.result] for case in suite] == [[], ["Failure"], ["Error"], ["Skipped"]]
    [failure] = list(suite)[1].result
    assert failure.message == "no_tool_errors: refund failed: card declined"
    assert f"https://traces.example/{2:032x}" in failure.text
    assert {it.name: it.value for it in suite.properties()}["decision"] == "reject"


def test_junit_counts_a_crashed_check_as_an_error(render):
    def crashes(case, output):
        raise RuntimeError("broken")

    [case] = ElementTree.parse(render("junit", grade([imported()], crashes))).iter("testcase")
    assert [(child.tag, child.get("type")) for child in case] == [("error", "evaluator_error")]


def test_junit_names_stay_distinct_under_long_ids(render):
    pairs = [(EvalCase("same", case_id="x" * 600 + end), "ok") for end in "ab"]
    cases = ElementTree.parse(render("junit", grade(pairs, NotEmpty()))).iter("testcase")
    assert len({case.get("name") for case in cases}) == 2


def test_csv_has_a_row_per_run_and_leaves_unknowns_empty(render):
    passed, failed, errored, unmeasured = csv_rows(render("csv", mixed()))
    assert (passed["status"], float(passed["cost_usd"]), passed["not_empty"]) == ("passed", 4.5e-05, "pass")
    assert (failed["no_tool_errors"], failed["no_tool_errors score"]) == ("fail", "0.0")
    assert errored["reasons"] == "The run ended in an error: rate limited"
    assert unmeasured["not_empty"] == "skipped"
    assert {unmeasured[key] for key in ("cost_usd", "input_tokens", "latency_ms", "not_empty score")} == {""}


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1", " \n=1+1", "＝1+1"])
def test_csv_runs_no_formula(render, text):
    first, _ = csv_rows(render("csv", everywhere(text)))
    assert first["input"] == f"'{text}"
    assert not [cell for cell in (*first, *first.values()) if cell.startswith(text)]


@settings(max_examples=30)
@given(st.text(st.characters(codec="utf-8"), min_size=1).filter(str.strip))
def test_any_text_survives_xml_and_csv(render, text):
    report = everywhere(f"a{text}")
    assert ElementTree.parse(render("junit", report)).getroot().get("name") == one_line(f"a{text}")
    assert csv_rows(render("csv", report))[0]["input"] == visible(f"a{text}")


def test_markdown_leads_with_the_decision(render):
    report = answers(*["yes", "no"] * 10)
    comparison = compare(answers(*["yes"] * 20), report)
    text = render("markdown", report, comparison=comparison, trace_url="https://t.example/(x)/{trace_id}").read_text(
        "utf-8"
    )
    assert text.startswith("## ❌ Reject: Test\n")
    assert "| exact_match | 10/20 | 50% | 29.9% to 70.1% | 100% |" in text
    assert f"**Regressed** [`{2:032x}`](https://t.example/%28x%29/{2:032x})" in text


@pytest.mark.parametrize(
    "text",
    [
        MARKUP,
        "# a | b `c` *d* _e_ ~~f~~ $g$ \\",
        "![x](//h/i.png) [x]: y\n\n> z",
        "1. x",
        "- x",
        "@all #1 http://h www.h.io",
    ],
)
def test_markdown_keeps_text_as_text(render, text):
    parser = need_module("markdown_it").MarkdownIt("commonmark").enable(["table", "strikethrough"])

    def parsed(text):
        report = everywhere(text)
        source = render("markdown", report, policy=POLICY, comparison=compare(report, report)).read_text("utf-8")
        tokens = [child for token in parser.parse(source) for child in token.children or [token]]
        return Counter(token.type for token in tokens if token.type != "text"), "".join(
            token.content for token in tokens
        )

    structure, shown = parsed(text)
    assert structure == parsed("plain text")[0]
    assert one_line(text) in shown.replace("\u2060", "")
    assert not any(link in shown for link in ("@all", "#1", "http://", "www.h"))


def test_markdown_fits_a_comment(render):
    cases = [imported(n, tool_calls=[tool(f"{n}" + "<" * 999, error="<" * 999)]) for n in range(300)]
    report = grade(cases, NoToolErrors())
    report.evidence_issues = ["<" * 999] * 99
    assert len(render("markdown", report, policy=POLICY).read_text("utf-8")) < 65_536


def test_one_pass_writes_every_form(tmp_path):
    class Once(EvalReport):
        def __iter__(self):
            results, self.case_results = self.case_results, None
            return iter(results)

    report = mixed()
    paths = {form: tmp_path / form for form in FORMS}
    overview = write_views(Once.of(report.header, report.case_results), policy=POLICY, **paths)
    assert overview.decision == POLICY.evaluate(report)
    assert all("card declined" in path.read_text("utf-8") for path in paths.values())


def test_a_damaged_report_replaces_nothing(tmp_path):
    (tmp_path / "report.json").write_text(mixed().to_json()[:-40], "utf-8")
    for form in FORMS:
        (tmp_path / form).write_text("earlier")
    with pytest.raises(InputError):
        write_views(open_report(tmp_path / "report.json"), **{form: tmp_path / form for form in FORMS})
    assert [path.read_text() for path in tmp_path.iterdir() if path.name != "report.json"] == ["earlier"] * 4


def test_an_empty_report_renders(render):
    for form in FORMS:
        report = EvalReport("Empty", [])
        assert render(form, report, policy=POLICY, comparison=compare(report, report)).stat().st_size


@pytest.mark.parametrize("template", ["javascript:alert('{trace_id}')", "{trace_id}", "https://traces.example/"])
def test_a_trace_url_must_be_a_web_address_with_the_id(render, template):
    with pytest.raises(InputError, match="trace URL"):
        render("html", mixed(), trace_url=template)

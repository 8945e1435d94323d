"""What every view leads with, and the breakdowns behind the report's charts."""

from datetime import datetime
from io import BytesIO
from math import ceil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cli import tracegrade
from tests.support.graded import grade, imported, tool
from tests.views.samples import POLICY, mixed
from tracegrade import AcceptancePolicy, EvalReport, NotEmpty, NoToolErrors
from tracegrade.views.html import HTMLView, breakdowns
from tracegrade.views.html.breakdowns import ByName, Latencies, Periods, Slice
from tracegrade.views.outputs import write_views
from tracegrade.views.overview import Overview, TraceLinks
from tracegrade.views.terminal import print_summary


@pytest.fixture
def texts(tmp_path, capsys):
    def texts(report, policy):
        paths = {form: tmp_path / form for form in ("html", "markdown", "junit")}
        print_summary(*write_views(report, policy=policy, **paths))
        return [" ".join(capsys.readouterr().out.split()), *(path.read_text("utf-8") for path in paths.values())]

    return texts


def test_a_skipped_check_is_no_pass_in_any_view(texts):
    report = grade([imported(1), imported(2, output=None), imported(3, error="down")], NotEmpty(), NoToolErrors())
    terminal, _, markdown, junit = texts(report, POLICY)
    for text in (terminal, markdown, junit):
        assert "3 cases: 1 passed, 0 failed, 1 crashed, 1 partly checked" in text
    suite = ElementTree.fromstring(junit)[0]
    assert [[part.tag for part in test] for test in suite.iter("testcase")] == [[], ["skipped"], ["error"]]
    assert suite.get("skipped") == "1"
    assert report.summary.to_dict()["passed"] == 2


def test_every_view_says_what_the_decision_left_out(texts):
    report = grade([imported(tool_calls=[tool("refund", error="declined")])], NotEmpty(), NoToolErrors())
    report.tracegrade["sources"] = {"sample": 0.25}
    for text in texts(report, AcceptancePolicy.requiring(["not_empty"])):
        assert "no_tool_errors failed 1 of 1 case, but it is outside the policy" in text
        assert "a sample of about 25% of the traces" in text
    assert not any("outside the policy" in text for text in texts(report, POLICY))


def test_compare_shows_no_accept_for_a_release_that_its_policy_rejects(tmp_path):
    report = grade([imported(n, output="" if n == 1 else "Yes") for n in range(1, 300)], NotEmpty())
    report.tracegrade["policy"] = AcceptancePolicy.requiring(["not_empty"]).to_dict()
    report.save_json(saved := tmp_path / "report.json")
    assert tracegrade("compare", saved, saved, "--html", tmp_path / "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<h2>Reject</h2>" in page
    assert "Accept" not in page


def test_merged_summaries_and_views_make_the_same_page():
    report = mixed()
    summary = EvalReport("", report.case_results[1::2]).summary
    summary.merge(EvalReport("", report.case_results[::2]).summary)
    assert summary == report.summary

    def page(workers):
        first, *others = views = [HTMLView(TraceLinks(None), None) for _ in range(workers)]
        rows = [views[index % workers].add(result) for index, result in enumerate(report)]
        for other in others:
            first.merge(other)
        first.finish(file := BytesIO(), iter(rows), Overview(report.header, summary, None))
        return file.getvalue()

    assert page(3) == page(1)


@given(st.lists(st.datetimes(datetime(1970, 1, 2)), min_size=1), st.integers(0, 5))
def test_periods_stay_few_and_are_the_same_however_runs_are_shared_out(starts, cut):
    whole, first, second = Periods(), Periods(), Periods()
    for index, start in enumerate(starts):
        for periods in (whole, first if index < cut else second):
            periods.add(start.isoformat(timespec="milliseconds") + "Z", "passed", 0.1)
    second.merge(first)
    assert second.series() == whole.series()
    assert len(whole.series()) <= 40
    assert sum(part.standings.total() for part in whole.series().values()) == len(starts)


@given(st.lists(st.text("abc", max_size=2)))
def test_the_names_that_are_kept_have_exact_totals(names):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(breakdowns, "MAX_NAMES", 3)
        tags = ByName(Slice)
        for name in names:
            tags[name].add("passed")
        totals = {name: part.standings.total() for name, part in tags.kept().items()}
    assert totals == {name: names.count(name) for name in sorted(sorted(set(names)), key=len)[:3]}


@given(st.lists(st.integers(0, 999), min_size=1), st.sampled_from([0.5, 0.95, 1]))
def test_latency_quantiles_are_by_nearest_rank(values, share):
    latencies = Latencies()
    for value in values:
        latencies.add(value)
    assert latencies.quantile(share) == sorted(values)[ceil(share * len(values)) - 1]
    assert sum(runs for _, runs in latencies.histogram()) == len(values)

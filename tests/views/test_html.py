"""The page in real Chromium. Every test also checks that it made no request and raised no error."""

import io

import pytest

from tests.support.corpus import traces_path
from tests.support.graded import grade, imported, tool
from tests.support.optional import need_module, need_program
from tests.views.samples import MARKUP, POLICY, answers, everywhere, mixed
from tracegrade import EvalCase, EvalReport, NotEmpty, NoToolErrors, OTLPImporter, ToolCallAccuracy, compare, media
from tracegrade.grading import Execution, Grader, case_result
from tracegrade.report import open_report
from tracegrade.views.outputs import write_views
from tracegrade.views.words import visible

playwright = need_module("playwright.sync_api")
expect = playwright.expect

SHOWN = "#cases > details:visible"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    program = need_program("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def show(browser, tmp_path):
    path, requests, errors = tmp_path / "report.html", set(), []

    def show(report, *, context=(), **options):
        write_views(report, html=path, **options)
        page = browser.new_page(**dict(context))
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))  # where a blocked request would show
        page.goto(path.as_uri())
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert (requests, errors) == ({path.as_uri()}, [])


def test_the_decision_comes_first_and_failures_lead_the_runs(show):
    page = show(mixed(), policy=POLICY)
    expect(page.locator("main > :first-child h2")).to_have_text("Reject")
    expect(page.locator("#decision li").first).to_contain_text("no_tool_errors passed 1 of 2")
    expect(page.locator("#cases summary > .badge")).to_have_text(["failed", "error", "unmeasured", "passed"])
    expect(page.locator(".tiles b")).to_have_text(["50%", "1", "2", "50%", "unknown", "800 ms"])
    expect(page.locator("#slices tbody th")).to_have_text(["us", "eu"])
    expect(page.locator("#tools tbody tr")).to_contain_text("card declined")
    expect(page.locator("#gaps")).to_contain_text("Set CAPTURE=1.")
    expect(page.get_by_label("2027-01-02 14:00: 0 of 1 measured runs passed")).to_be_visible()


def test_a_failure_is_one_click_from_its_timeline_and_trace(show):
    page = show(mixed(), trace_url="https://traces.example/{trace_id}")
    page.get_by_role("link", name="no_tool_errors failed (refund)").click()
    expect(page.locator(SHOWN)).to_have_count(1)
    failed_call = page.locator(f"{SHOWN} .timeline .failed")
    expect(failed_call).to_be_in_viewport()
    expect(failed_call.locator("code")).to_have_text(['{"id": 9}', "card declined"])
    expect(page.locator(f"{SHOWN} .model")).to_contain_text("900 in, 40 out · $0.0000450")
    expect(page.get_by_role("link", name=f"{2:032x}")).to_have_attribute("href", f"https://traces.example/{2:032x}")


def test_search_filters_and_cases_can_be_linked_to(show):
    page = show(mixed())
    page.get_by_label("Search runs").fill("CARD declined")
    expect(page.locator("#matches")).to_have_text("1 of 4")
    page.reload()
    expect(page.locator(SHOWN)).to_contain_text(["Refund order 9"])
    page.goto(page.url.partition("#")[0] + "#case-1")
    expect(page.locator("#case-1 .body")).to_be_in_viewport()
    page.get_by_label("Filter by status").select_option("error")
    expect(page.locator(SHOWN)).to_contain_text(["Cancel it"])
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(SHOWN)).to_have_count(4)


def test_it_works_by_keyboard(show):
    page = show(mixed())
    for key in ("j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#cases > [open]")).to_contain_text("rate limited")
    page.keyboard.type("/refund")
    expect(page.locator(SHOWN)).to_have_count(1)


def test_it_reads_without_scripts(show):
    page = show(mixed(), context={"java_script_enabled": False})
    page.locator("#case-2 summary").click()
    expect(page.locator("#case-2 .timeline")).to_be_visible()


def test_the_theme_follows_the_system_and_the_switch(show):
    page = show(mixed(), context={"color_scheme": "dark"})
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    page.get_by_role("button", name="light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_the_difference_marks_what_changed(show):
    case = imported(tool_calls=[tool("refund", {"usd": 500})], case={"expected_tool_calls": ["lookup", "refund"]})
    case.metadata["expected_tool_arguments"] = [None, {"usd": 50}]
    page = show(grade([case], ToolCallAccuracy()))
    expect(page.locator("del")).to_have_text(["lookup", "50"])
    expect(page.locator("ins")).to_have_text(["500"])


def test_a_case_that_never_ran_has_no_answer_rather_than_an_empty_one(show):
    trial = Grader([NotEmpty()]).grade(Execution.not_run(EvalCase("Total?", "42"), "No run matched."))
    page = show(EvalReport("Golden", [case_result([trial])]))
    expect(page.locator(".absent")).to_have_text(["Not recorded", "Not recorded"])
    expect(page.locator("del")).to_have_count(0)


def test_a_comparison_links_to_the_cases_that_flipped(show):
    report = answers(*["yes", "no"] * 10)
    page = show(report, comparison=compare(answers(*["yes"] * 20), report))
    expect(page.locator("#decision h2")).to_have_text("Reject")
    expect(page.locator("#comparison")).to_contain_text("10 regressed, 0 fixed")
    page.locator(".flips a").first.click()
    expect(page.locator("#case-2 ins")).to_be_in_viewport()


def test_repeated_runs_show_the_failing_one_first(show):
    trials = [answers(output).case_results[0].trials[0] for output in ("yes", "no")]
    trials[1].run_index = 2
    page = show(EvalReport("Repeats", [case_result(trials)]))
    expect(page.locator(".trial > summary")).to_have_text(["Run 2 of 2 failed", "Run 1 of 2 passed"])
    expect(page.locator("#case-1 > summary")).to_contain_text("flaky")


def test_markup_in_every_field_stays_text(show):
    def elements(text):
        report = everywhere(text)
        links = "https://traces.example/{trace_id}"
        page = show(report, policy=POLICY, comparison=compare(report, report), trace_url=links)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        page.locator("#slices a").click()
        expect(page.locator(SHOWN)).to_have_count(2)
        names = "[...document.querySelectorAll('*')].map(node => [node.tagName, ...node.getAttributeNames()].join())"
        return page, page.evaluate(names)

    page, found = elements(MARKUP)
    assert found == elements("plain")[1]
    assert page.evaluate("window.ran") is None
    assert page.locator("#case-1 .user .text").text_content() == visible(MARKUP)
    assert page.title().endswith(visible(MARKUP))


def test_real_traces_fit_a_phone(show):
    report = grade(OTLPImporter(traces_path("pydantic-ai")).load(), NotEmpty(), NoToolErrors())
    page = show(
        report, policy=POLICY, comparison=compare(report, report), context={"viewport": {"width": 360, "height": 740}}
    )
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    expect(page.locator(SHOWN)).to_have_count(report.total)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_large_report_counts_all_and_shows_failures_first(show):
    passed, failed, _, _ = mixed()
    page = show(EvalReport("Large", [passed] * 2_500 + [failed] * 3))
    expect(page.locator(".tiles")).to_contain_text("2,500 of 2,503 measured")
    expect(page.locator("#runs > .notice")).to_contain_text("503 of 2,503 cases not shown, of which 0 failed")
    assert page.locator("#cases > details").first.get_attribute("id") == "case-2501"


def test_media_is_a_thumbnail_or_a_label(show, tmp_path):
    picture = io.BytesIO()
    need_module("PIL.Image").effect_noise((600, 400), 99).save(picture, "PNG")
    saved = media.save(picture.getvalue(), media.folder_beside(tmp_path / "report.json"), "image/png")
    remote = type(saved)("image/jpeg", uri="https://pictures.example/a.jpg")
    grade([imported(media=[saved, remote])], NotEmpty()).save_json(tmp_path / "report.json")
    page = show(open_report(tmp_path / "report.json"))
    assert page.locator(".media img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    expect(page.locator(".media .tag")).to_have_text("image/jpeg https://pictures.example/a.jpg")

"""The page in real Chromium. Every test also checks that it made no request and raised no error."""

import io

import pytest

from tests.support.corpus import traces_path
from tests.support.graded import grade, grade_golden, imported, tool
from tests.support.optional import need_module
from tests.views.browsers import expect
from tests.views.samples import MARKUP, POLICY, answers, everywhere, mixed
from tracegrade import EvalCase, EvalReport, NotEmpty, NoToolErrors, OTLPImporter, ToolCallAccuracy, compare, media
from tracegrade.grading import Execution, Grader, case_result
from tracegrade.model.runs import ModelCall
from tracegrade.report import open_report
from tracegrade.views.html import report as html_report
from tracegrade.views.html.pages import readable
from tracegrade.views.outputs import write_views

SHOWN = "#cases > details:visible"


def case(number):
    return f'[id="case={number:032x}"]'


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
    expect(page.locator("#cases summary > .badge")).to_have_text(["failed", "crashed", "partly checked", "passed"])
    expect(page.locator(".standings b")).to_have_text(["1 25%"] * 4)
    expect(page.locator(".tiles b")).to_have_text(["unknown", "800 ms"])
    expect(page.locator("#slices tbody th")).to_have_text(["us", "eu"])
    expect(page.locator("#tools tbody tr")).to_contain_text("card declined")
    expect(page.locator("#gaps")).to_contain_text("Set CAPTURE=1.")
    expect(page.get_by_label("2027-01-02 14:00: 1 failed")).to_be_visible()


def test_a_failure_is_one_click_from_its_timeline_and_trace(show):
    page = show(mixed(), trace_url="https://traces.example/{trace_id}")
    page.get_by_role("link", name="no_tool_errors failed (refund)").click()
    expect(page.locator(SHOWN)).to_have_count(1)
    failed_call = page.locator(f"{SHOWN} .timeline .call.failed")
    expect(failed_call).to_be_in_viewport()
    expect(failed_call.locator("code")).to_have_text(["9", "card declined"])
    expect(page.locator(f"{SHOWN} .model")).to_contain_text("900 in, 40 out · $0.0000450")
    expect(page.get_by_role("link", name=f"{2:032x}")).to_have_attribute("href", f"https://traces.example/{2:032x}")


def test_search_filters_and_cases_can_be_linked_to(show):
    page = show(mixed())
    page.get_by_label("Search runs").fill("CARD declined")
    expect(page.locator("#matches")).to_have_text("1 of 4")
    page.reload()
    expect(page.locator(SHOWN)).to_contain_text(["Refund order 9"])
    page.goto(page.url.partition("#")[0] + f"#case={1:032x}")
    expect(page.locator(f"{case(1)} .body")).to_be_in_viewport()
    page.get_by_label("Filter by status").select_option("crashed")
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
    page.locator(f"{case(2)} > summary").click()
    expect(page.locator(f"{case(2)} .timeline")).to_be_visible()


def test_the_theme_follows_the_system_and_the_switch(show):
    page = show(mixed(), context={"color_scheme": "dark"})
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    page.get_by_role("button", name="light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_the_difference_marks_what_changed(show):
    golden = imported(tool_calls=[tool("refund", {"usd": 500})], case={"expected_tool_calls": ["lookup", "refund"]})
    golden.metadata["expected_tool_arguments"] = [None, {"usd": 50}]
    page = show(grade([golden], ToolCallAccuracy()))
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
    expect(page.locator("#comparison")).to_contain_text("10 cases regressed, 0 cases fixed")
    page.locator(".flips a").first.click()
    expect(page.locator(f"{case(2)} ins")).to_be_in_viewport()


def test_repeated_runs_show_the_failing_one_first(show):
    trials = [answers(output).case_results[0].trials[0] for output in ("yes", "no")]
    trials[1].run_index = 2
    page = show(EvalReport("Repeats", [case_result(trials)]))
    expect(page.locator(".trial > summary")).to_have_text(["Run 2 of 2 failed", "Run 1 of 2 passed"])
    expect(page.locator(f"{case(1)} > summary")).to_contain_text("flaky")


def test_markup_in_every_field_stays_text(show):
    def elements(text):
        report = everywhere(text)
        links = "https://traces.example/{trace_id}"
        page = show(report, policy=POLICY, comparison=compare(report, report), trace_url=links)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        page.locator("#slices th a").click()
        expect(page.locator(SHOWN)).to_have_count(2)
        names = "[...document.querySelectorAll('*')].map(node => [node.tagName, ...node.getAttributeNames()].join())"
        return page, page.evaluate(names)

    page, found = elements(MARKUP)
    assert found == elements("plain")[1]
    assert page.evaluate("window.ran") is None
    assert page.locator(".user .text").first.text_content() == readable(MARKUP)
    assert page.title().endswith(readable(MARKUP))


def test_real_traces_fit_a_phone(show):
    report = grade(OTLPImporter(traces_path("pydantic-ai")).load(), NotEmpty(), NoToolErrors())
    page = show(
        report, policy=POLICY, comparison=compare(report, report), context={"viewport": {"width": 360, "height": 740}}
    )
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    expect(page.locator(SHOWN)).to_have_count(report.total)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth == box.clientWidth)")
    expect(page.locator("#comparison td").nth(5)).to_have_attribute("data-label", "Decision")


def test_every_failure_of_a_large_report_has_a_row(show, monkeypatch):
    monkeypatch.setattr(html_report, "MAX_IN_FULL", 10)
    monkeypatch.setattr(html_report, "MAX_FAULTLESS_ROWS", 20)
    broken = [imported(n, tool_calls=[tool("refund", error=f"code {n} here")]) for n in range(650, 50, -1)]
    report = grade([*map(imported, range(1, 51)), *broken], NoToolErrors())
    page = show(report, trace_url="https://traces.example/{trace_id}")
    expect(page.locator("#runs > .notice")).to_contain_text("but for 30 in which nothing failed")
    for example in report.summary.failures[0].examples:
        expect(page.locator(f'[id="case={example.id}"] .timeline')).to_be_attached()
    page.get_by_role("link", name="no_tool_errors failed (refund)").click()
    expect(page.locator("#matches")).to_have_text("600 of 620")
    page.locator("#more").click()
    expect(page.locator("#cases > details")).to_have_count(500)
    page.get_by_label("Search runs").fill('"code 77 here"')
    expect(page.locator(f"{case(77)} .traces a")).to_have_attribute("href", f"https://traces.example/{77:032x}")
    page.goto(page.url.partition("#")[0] + f"#case={60:032x}")
    expect(page.locator(f"{case(60)} .answered")).to_be_in_viewport()


def test_every_count_leads_to_that_many_cases(show):
    page = show(mixed())
    links = page.locator("#checks td a, #slices td a, #tools td a, .standings a").all()
    assert len(links) == 12
    for link in links:
        link.click()
        number = next(word for word in link.inner_text().split() if word.isdigit())
        expect(page.locator("#matches")).to_have_text(f"{number} of 4")


def test_back_undoes_a_filter(show):
    page = show(mixed())
    page.locator("#slices th a").first.click()
    page.get_by_label("Search runs").press_sequentially("nowhere")
    for matches in ("1 of 4", "4 of 4"):
        page.go_back()
        expect(page.locator("#matches")).to_have_text(matches)


@pytest.mark.parametrize(("query", "matches"), [("empty", 0), ("order the", 2), ('"the order"', 1), ("NEEDLE", 1)])
def test_search_finds_phrases_and_long_text_but_not_check_names(show, query, matches):
    cases = [imported(1, output="Here is the\norder."), imported(2, output="the " * 5_000 + "needle")]
    page = show(grade(cases, NotEmpty()))
    page.get_by_label("Search runs").fill(query)
    expect(page.locator("#matches")).to_have_text(f"{matches} of 2")


def test_a_case_of_several_runs_keeps_their_tags_and_opens_at_the_trace_asked_for(show):
    runs = [imported(1, tags=["v1"]).run, imported(2, tags=["v2"], output="").run]
    results, _ = grade_golden([EvalCase("Where is order 7?", case_id="where")], runs, NotEmpty())
    page = show(EvalReport("Golden", results))
    expect(page.locator("#cases .id")).to_have_text("where")
    page.locator("#slices tr", has_text="v1").locator("td.passed a").click()
    expect(page.locator("#matches")).to_have_text("1 of 1")
    page.goto(page.url.partition("#")[0] + f"#runs?q={1:032x}")
    expect(page.locator(".trial[open] > summary")).to_have_text("Run 1 of 2 passed v1")


def test_what_was_not_recorded_is_neither_a_pass_nor_a_fault_nor_zero(show):
    golden = imported(
        output=None,
        latency_ms=0.0,
        tool_calls=[tool("refund", None), tool("notify", None, error="down")],
        llm_calls=[ModelCall("openai", "gpt-4o", cost_usd=0.5, latency_ms=0.0)],
        case={"expected_tool_calls": ["refund", "notify"]},
    )
    golden.metadata["expected_tool_arguments"] = [{"usd": 50}, None]
    silent = imported(2, output=None, latency_ms=None, llm_calls=[], case={"tags": ["quiet"]})
    page = show(grade([golden, silent], NotEmpty(), NoToolErrors(), ToolCallAccuracy()))
    expect(page.locator("#cases > details > summary > .badge")).to_have_text(["failed", "partly checked"])
    expect(page.locator("#slices td")).to_have_text(["1", "", "0", "0", "0", "1"])
    expect(page.locator("del, ins")).to_have_count(0)
    expect(page.locator("#cost td")).to_have_text(["1", "unknown", "unknown", "$0.500"])
    assert "0.0 ms" not in page.content()


def test_the_timeline_names_agents_and_shows_a_late_failure(show):
    calls = [tool("search", agent="hotels", start_ms=float(n)) for n in range(1, 1_100)]
    calls.append(tool("charge", agent="hotels", error="declined", start_ms=1_500.0))
    models = [ModelCall(agent="planner", start_ms=start) for start in (0.0, 2_000.0)]
    page = show(grade([imported(tool_calls=calls, llm_calls=models)], NoToolErrors()))
    expect(page.locator(".stretch h5 b")).to_have_text(["planner", "hotels"])
    expect(page.locator(".stretch").nth(1)).to_have_attribute("style", "--depth:1")
    expect(page.locator(".call.failed")).to_contain_text("declined")
    expect(page.locator(".cited")).to_contain_text("charge called by hotels")


def test_right_to_left_sentences_keep_their_order_everywhere(show):
    sentence = "שלום A-1042 עולם \u2068Dana\u2069"
    calls = [tool("find", {"text": sentence}, error=sentence, thought=sentence)]
    page = show(grade([imported(input=sentence, output=sentence, tool_calls=calls)], NoToolErrors()))
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    in_order = page.evaluate("""() => {
        const found = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
        for (let text; (text = texts.nextNode()); ) {
            const [first, last] = ["שלום", "עולם"].map((word) => text.data.indexOf(word));
            const left = (at, range = new Range()) => (range.setStart(text, at), range.setEnd(text, at + 1), range.getBoundingClientRect().left);
            if (first >= 0 && left(first)) found.push(left(first) > left(last));
        }
        return found;
    }""")  # noqa: E501
    assert len(in_order) >= 9
    assert all(in_order)
    assert "u2068" not in page.locator("main").inner_text()


def test_media_is_a_thumbnail_or_a_label(show, tmp_path):
    picture = io.BytesIO()
    need_module("PIL.Image").effect_noise((600, 400), 99).save(picture, "PNG")
    saved = media.save(picture.getvalue(), media.folder_beside(tmp_path / "report.json"), "image/png")
    remote = type(saved)("image/jpeg", uri="https://pictures.example/a.jpg")
    grade([imported(media=[saved, remote])], NotEmpty()).save_json(tmp_path / "report.json")
    page = show(open_report(tmp_path / "report.json"))
    assert page.locator(".media img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    expect(page.locator(".media .tag")).to_have_text("image/jpeg https://pictures.example/a.jpg")

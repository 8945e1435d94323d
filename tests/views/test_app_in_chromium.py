"""The web app in real Chromium. No test may raise an error or ask another origin."""

import json
import re

import pytest

from tests.server.running import Server, agent_run, call, eventually, free_port, program, tracegrade
from tests.sources.test_backends import JAEGER_PORTS
from tests.support.optional import need_tool
from tests.views.browsers import expect
from tests.views.running import MARKUP, START_NS, App, run_name, ui, write_shop

ROWS = "tr[data-run]"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with ui(write_shop(tmp_path_factory.mktemp("shop"))) as running:
        yield running


@pytest.fixture
def visit(browser):
    faults = []

    def visit(app, path="/", **context):
        page = browser.new_page(**context)
        page.on("request", lambda request: request.url.startswith(app.origin) or faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.goto(f"{app.origin}{path}{'&' if '?' in path else '?'}token={app.token}")
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert faults == []


def expect_open(page, number):
    expect(page.locator("#drawer h2 a")).to_have_text(f"Where is order {number}?")
    expect(page).to_have_url(re.compile(f"run={run_name(number)}"))


def test_from_the_overview_to_the_evidence_and_back(visit, app):
    page = visit(app)
    expect(page.locator(".marker").nth(1)).to_have_text("2.0")
    page.locator(".standings .failed").click()
    expect(page.locator("#list h2")).to_have_text("30 runs")
    page.locator(ROWS).first.click()
    expect(page.locator("#drawer .fault .cited")).to_contain_text("find_order called by support")
    expect(page.locator("#drawer .call.model")).to_contain_text("1,000 in, 100 out · $0.00120")
    page.get_by_role("button", name="Next run").click()
    expect_open(page, 118)
    page.get_by_role("link", name="Conversation", exact=True).click()
    expect(page.locator(".thread .user .text")).to_have_text([f"Where is order {n}?" for n in (118, 119, 120)])
    page.reload()
    expect(page.locator(".thread > [aria-current]")).to_contain_text("order 118")
    page.get_by_role("link", name="Spans").click()
    expect(page.locator(".spans .name")).to_have_text(["invoke_agent", "execute_tool", "chat"])
    page.keyboard.press("Escape")
    expect(page.locator("#drawer")).to_be_hidden()
    page.go_back()
    expect(page.locator(".spans")).to_be_visible()


def test_filters_go_along_from_page_to_page(visit, app):
    page = visit(app, "/runs")
    page.get_by_text("Add a filter").click()
    page.get_by_label("Key").fill("release")
    page.get_by_label("Value").focus()
    expect(page.locator("#values option")).to_have_text(["1.0", "2.0"])
    page.keyboard.type("1.0\n")
    expect(page.locator("#list h2")).to_have_text("60 runs")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#totals h2")).to_have_text("60 runs")
    page.get_by_label("By", exact=True).select_option("tenant.id")
    expect(page.locator("#groups tbody th")).to_have_text(["t0", "t1", "t2", "t3"])
    page.get_by_title("Remove this filter").click()
    expect(page.locator("#totals h2")).to_have_text("120 runs")


def test_quick_keys_label_the_runs_they_were_meant_for_across_pages(visit, app):
    page = visit(app, f"/runs?run={run_name(72)}")
    page.keyboard.type("gbjb")
    expect_open(page, 68)
    page.keyboard.press("n")
    expect(page.get_by_label("Note")).to_be_focused()
    page.keyboard.type("too vague\n")
    expect(page.locator(".labels")).to_contain_text("too vague")
    good, bad, note = [("review", "good", None)], [("review", "bad", None)], [("note", None, "too vague")]
    assert [app.labels(number) for number in range(72, 67, -1)] == [good, bad, [], bad, note]


def test_picked_runs_are_saved_as_cases(visit, app):
    page = visit(app, "/runs")
    with page.expect_download() as download:
        page.keyboard.type("jxjjxs")
    cases = map(json.loads, download.value.path().read_text().splitlines())
    assert [case["input"] for case in cases] == ["Where is order 120?", "Where is order 118?"]


def test_sql_runs_by_keyboard_and_leads_to_runs(visit, app):
    page = visit(app, "/sql")
    for example in page.locator(".chips a").all():
        example.click()
        expect(page.locator(".result")).to_be_visible()
    page.get_by_label("SQL").fill("SELECT run_id, output FROM runs WHERE output LIKE '<%'")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".result .text")).to_have_text(MARKUP)
    page.locator(".result a").click()
    expect(page.locator(".agent .text")).to_have_text(MARKUP)
    assert page.evaluate("window.ran") is None


def test_every_screen_fits_a_phone(visit, app):
    page = visit(app, viewport={"width": 360, "height": 740})
    run = f"/runs?run={run_name(62)}"
    for path in ("/", "/problems", "/changes", "/sql", "/runs", run, f"{run}&tab=conversation", f"{run}&tab=spans"):
        page.goto(app.origin + path)
        too_wide = "[...document.querySelectorAll('html, #drawer, .scroll')].filter(b => b.scrollWidth > b.clientWidth)"
        assert page.evaluate(f"{too_wide}.length") == 0, path


def test_a_pasted_token_signs_in(browser, app):
    page = browser.new_page()
    page.goto(f"{app.origin}/runs?q=warehouse")
    page.get_by_label("Token").fill(app.token)
    page.keyboard.press("Enter")
    expect(page.locator(ROWS)).to_have_count(1)
    page.close()


def test_live_runs_appear_but_do_not_move_what_is_being_read(visit, tmp_path):
    with Server(tmp_path, "--ui", "127.0.0.1:0") as server:
        page = visit(App(server.log), "/runs")
        expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
        for number in (1, 2):
            server.send(*agent_run(number))
            expect(page.locator(ROWS)).to_have_count(number)
        page.keyboard.press("j")
        expect_open(page, 2)
        server.send(*agent_run(3))
        expect(page.locator("#newer")).to_have_text("1 new run")
        expect(page.locator(ROWS)).to_have_count(2)
        page.close()


@pytest.fixture
def jaeger():
    """Jaeger 1, whose build has its own web app. It holds one span of the shop's 62nd trace."""
    ports = {flag: free_port() for flag in JAEGER_PORTS.split()}
    query, zipkin = ports["query.http-server.host-port"], ports["collector.zipkin.host-port"]
    command = need_tool("jaeger/bin/jaeger-all-in-one"), *(f"--{flag}=127.0.0.1:{port}" for flag, port in ports.items())
    span = {"traceId": f"{62:032x}", "id": f"{1:016x}", "name": "checkout", "timestamp": START_NS // 1000}
    with program("env", "JAEGER_DISABLED=true", *command, ports=[query, zipkin]):
        body = json.dumps([span | {"duration": 1, "localEndpoint": {"serviceName": "shop"}}])
        call(zipkin, "/api/v2/spans", body, {"Content-Type": "application/json"})
        eventually(lambda: call(query, f"/api/traces/{62:032x}").status == 200)
        yield f"http://127.0.0.1:{query}"


def test_links_open_the_trace_in_a_real_jaeger(browser, jaeger, tmp_path):
    write_shop(tmp_path, f"trace_url: {jaeger}/trace/{{trace_id}}\n")
    tracegrade("grade", "shop.json", "--html", "report.html", cwd=tmp_path)
    with ui(tmp_path) as app, browser.new_context() as context:
        page = context.new_page()
        places = {
            f"{app.origin}/runs/{run_name(62)}?token={app.token}": "Open in your backend",
            f"{(tmp_path / 'report.html').as_uri()}#runs?q={62:032x}": f"{62:032x}",
        }
        for address, name in places.items():
            page.goto(address)
            with context.expect_page() as opened:
                page.get_by_role("link", name=name, exact=True).click()
            expect(opened.value.get_by_role("heading", name="checkout")).to_be_visible()
            assert opened.value.evaluate("document.referrer") == ""

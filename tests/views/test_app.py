"""The web app over HTTP: who may ask, what each page holds, and where its figures lead."""

import json
import re
from html import unescape
from urllib.parse import quote

import pytest

from tests.server.running import Server, agent_run, call, eventually, is_listening, tracegrade
from tests.support.cli import refused
from tests.views.running import App, run_name, ui, write_shop
from tracegrade.batch.storing import data_folder
from tracegrade.cli.config import load_config
from tracegrade.cli.store import rules_of
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Span
from tracegrade.server.web import trends
from tracegrade.server.web.addresses import PageAddress
from tracegrade.server.web.screens import nested_spans
from tracegrade.store import Store
from tracegrade.suite.golden import load_cases

PAGES = ["/", "/problems", "/changes", "/runs", "/sql?query=SELECT+input+FROM+runs", f"/runs?run={run_name(8)}"]
PAGES += [f"/runs/{run_name(8)}{tab}" for tab in ("", "?tab=conversation", "?tab=spans")]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with ui(write_shop(tmp_path_factory.mktemp("shop"))) as running:
        yield running


def links_in(app, path, pattern):
    return [(unescape(href), text) for href, text in re.findall(pattern, app.get(path).body.decode())]


@pytest.mark.parametrize("path", [*PAGES, "/cases", "/newer", "/values/release", "/traces/1", "/nowhere"])
def test_nothing_is_shown_without_the_token(app, path):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"tracegrade-{app.port}={app.token}"}):
        answer = call(app.port, path, headers=headers)
        assert (answer.status, b"Where is order" in answer.body) == (401, False)


@pytest.mark.parametrize("path", PAGES)
def test_each_page_has_a_policy_and_is_also_json(app, path):
    answer = app.get(path)
    assert answer.status == 200
    assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'sha256-")
    [(address, _)] = links_in(app, path, r'href="([^"]*)">(This page as JSON)')
    assert json.loads(app.get(address).body) == app.data(path)


def test_the_token_is_exchanged_for_a_cookie_and_leaves_the_address(app):
    answer = call(app.port, f"/runs?q=ships&token={app.token}")
    cookie = answer.headers["Set-Cookie"]
    assert (answer.status, answer.headers["Location"]) == (303, "/runs?q=ships")
    assert "HttpOnly" in cookie
    assert app.token not in cookie
    assert call(app.port, "/runs", headers={"Cookie": cookie.partition(";")[0]}).status == 200
    assert call(app.port, "/?token=wrong").status == 401


def test_foreign_host_names_and_writes_from_other_sites_are_refused(app):
    assert app.get("/", host=f"shop.example:{app.port}").status == 403
    assert app.get("/", host=f"localhost:{app.port}").status == 200
    for headers in ({"origin": "http://127.0.0.1:1"}, {"origin": "null"}, {"sec_fetch_site": "cross-site"}):
        assert app.label(5, headers, label="bad").status == 403
    assert app.labels(5) == []


def test_the_overview_has_the_totals_the_releases_and_any_key(app):
    data = app.data("/?by=tenant.id")
    assert data["overall"]["standings"] == {"passed": 90, "failed": 30}
    assert data["overall"]["cost_usd"] == pytest.approx(120 * 0.0012)
    assert sum(each["figures"]["runs"] for each in data["intervals"]) == 120
    marked = [(each["since"][11:16], each["releases"]) for each in data["intervals"] if each["releases"]]
    assert marked == [("00:00", ["1.0"]), ("10:00", ["2.0"])]
    assert [(value, figures["standings"].get("failed")) for value, figures in data["groups"]] == [
        ("t0", 15),
        ("t1", None),
        ("t2", 15),
        ("t3", None),
    ]


@pytest.mark.parametrize("path", ["/", "/?where=release=2.0&by=tenant.id&until=2027-01-02T12:34", "/problems"])
def test_every_count_leads_to_that_many_runs(app, path):
    counts = links_in(app, path, r'href="(/runs[^"]*)">(?:<span[^\n]*\n<b>)?(\d+)(?: runs?)?(?:</| <small)')
    assert counts
    assert [(href, app.data(href)["matching"]) for href, _ in counts] == [(href, int(n)) for href, n in counts]
    for href, says in links_in(app, path, r'href="([^"]*)" tabindex="-1" aria-label="[^"]*: (\d+ passed[^";]*)'):
        assert app.data(href)["matching"] == sum(map(int, re.findall(r"\d+", says)))


def test_problems_and_changes_are_those_of_the_commands(app, tmp_path):
    for command, page in (("diagnose", "problems"), ("explain", "changes")):
        lines = tracegrade(command, "shop.json", "--json", cwd=write_shop(tmp_path)).stdout.splitlines()
        shown = [each["summary"] for each in app.data(f"/{page}")["found"][page]]
        assert shown == [json.loads(line)["summary"] for line in lines] != []
    for href, _ in links_in(app, "/changes", r'href="([^"]*)">(All its runs)'):
        assert {run["release"] for run in app.data(href)["runs"]} == {"2.0"}


@pytest.mark.parametrize(
    ("query", "overall", "in_tables"), [({}, 120, 120), ({"where": "release=2.0"}, 60, 10), ({"q": "order"}, 10, 10)]
)
def test_totals_that_the_store_does_not_keep_are_of_the_newest_runs(tmp_path, monkeypatch, query, overall, in_tables):
    monkeypatch.setattr(trends, "MOST_ADDED_UP", 10)
    sources = [str(write_shop(tmp_path) / "shop.json")]
    with data_folder(sources, Selection(), rules_of(load_config(None)), 1) as folder, Store(folder) as store:
        found = trends.trends(store, PageAddress("/", query.items()))
    assert found.overall.runs == sum(each.figures.runs for each in found.intervals) == overall
    assert found.runs_in_tables == sum(figures.runs for _, figures in found.groups) == in_tables
    assert found.tables_since == ("2027-01-02T18:30:00.000Z" if query else None)


def test_a_sample_says_that_it_is_one(app):
    assert b"a sample of 40 runs" in app.get("/problems?sample=40").body
    assert b"a sample of" not in app.get("/problems").body


def test_runs_are_searched_filtered_sorted_and_paged(app):
    def numbers(query):
        return [int(run["trace_id"], 16) for run in app.data(f"/runs?{query}")["runs"]]

    assert numbers("q=" + quote('"left the warehouse"')) == [8]
    assert numbers("key=tenant.id&value=t1&until=2027-01-02T01:00") == [5, 1]
    assert numbers("sort=latency_ms&order=asc&page=3") == list(range(101, 121))
    assert numbers("without=release") == []
    assert app.get(f"/traces/{8:032x}").headers["Location"] == f"/runs/{run_name(8)}"


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/?since=02/01/2027", 400, "ambiguous"),
        ("/runs?sort=cost", 400, "cost_usd"),
        ("/runs?page=-1", 400, "whole number"),
        ("/runs?where=release", 400, "KEY=VALUE"),
        ("/changes?at=2020-01-01", 400, "no run before"),
        ("/sql?query=DELETE+FROM+runs", 400, "only read"),
        (f"/runs/{run_name(999)}", 404, "no run"),
        ("/cases?q=nowhere", 400, "no case to save"),
    ],
)
def test_a_bad_address_is_explained(app, path, status, said):
    answer = app.get(path)
    assert (answer.status, said in answer.body.decode()) == (status, True)


def test_labels_on_files_outlive_the_app_and_shape_the_saved_cases(tmp_path):
    with ui(write_shop(tmp_path)) as app:
        for label in ("bad", "good", "bad"):
            assert app.label(62, label=label).status == 303
        app.label(62, correction="It is lost.")
        assert app.label(62, comment="x" * 70_000).status == 400
        assert app.labels(62)[-2:] == [("review", "bad", None), ("correction", None, "It is lost.")]
    assert (tmp_path / "tracegrade-labels.jsonl").stat().st_mode & 0o077 == 0
    with ui(tmp_path, env={"TRACEGRADE_UI_TOKEN": "sesame"}) as app:
        assert "sesame" not in app.link
        (tmp_path / "cases.jsonl").write_bytes(app.get("/cases?where=annotation=review").body)
    [case] = load_cases(tmp_path / "cases.jsonl")
    assert (case.input, case.expected_output) == ("Where is order 62?", "It is lost.")
    assert case.metadata["bad_feedback"] == ["correction", "review"]


def test_it_stops_cleanly_as_soon_as_it_has_printed_its_address(tmp_path, capfd):
    with ui(write_shop(tmp_path)):
        pass
    assert "Interrupted" not in capfd.readouterr().err


def test_another_file_is_not_taken_for_labels(tmp_path):
    assert "not a file of the app's labels" in refused(
        "ui", "shop.json", "--labels", "shop.json", cwd=write_shop(tmp_path)
    )


def test_beside_a_server_each_token_opens_only_its_own_door(tmp_path):
    with Server(tmp_path, "--ui", "127.0.0.1:0", env={"TRACEGRADE_SERVER_TOKEN": "for-agents"}) as server:
        app = App(server.log)
        assert f"ENDPOINT=http://127.0.0.1:{server.ports['http']}".encode() in app.get("/").body
        server.send(*agent_run(1))
        eventually(lambda: app.data("/runs")["matching"])
        assert app.label(1, label="good").status == 303
        assert app.labels(1) == [("review", "good", None)]
        assert call(app.port, "/runs", headers=server.authorization).status == 401
        assert call(server.ports["http"], "/runs", headers=server.authorization).status == 404
        assert server.post(b"{}", authorization=f"Bearer {app.token}").status == 401
    eventually(lambda: not is_listening(app.port))


def test_the_two_tokens_cannot_be_one(tmp_path, monkeypatch):
    for name in ("TRACEGRADE_SERVER_TOKEN", "TRACEGRADE_UI_TOKEN"):
        monkeypatch.setenv(name, "same")
    assert "every agent could read" in refused("ui", "shop.json", cwd=write_shop(tmp_path))


def test_spans_nest_and_none_is_lost_to_a_cycle_or_a_missing_parent():
    parents = {"a": "", "b": "a", "c": "gone", "d": "e", "e": "d", "f": "b"}
    spans = [Span("t", name, parent, name, at, at + 1, {}) for at, (name, parent) in enumerate(parents.items(), 1)]
    nested = [(each.span.name, each.depth) for each in nested_spans(spans)]
    assert nested == [("a", 0), ("b", 1), ("f", 2), ("c", 0), ("d", 0), ("e", 1)]

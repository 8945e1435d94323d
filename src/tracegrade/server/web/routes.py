"""The app's addresses, each answered in a thread with its own connection, as a page or as JSON."""

import asyncio
import io
import os
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from time import time_ns
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from tracegrade.model.annotations import annotation_in, timestamp
from tracegrade.model.errors import InputError
from tracegrade.model.feedback import is_good
from tracegrade.model.spans import LogRecord
from tracegrade.otlp.problems import Damage
from tracegrade.server.web import screens
from tracegrade.server.web.access import Doorkeeper
from tracegrade.server.web.addresses import PageAddress
from tracegrade.server.web.settings import AppSettings, Listener
from tracegrade.server.web.trends import charts_of, trends
from tracegrade.sources.exports.feedback import feedback_records
from tracegrade.store import Store
from tracegrade.store.analyses import stored_changes, stored_problems
from tracegrade.store.annotating import annotate
from tracegrade.store.queries import RunNotFound
from tracegrade.suite.golden import regression_case, write_cases
from tracegrade.views import problems as problem_words
from tracegrade.views.html.pages import asset, script_digest, templates
from tracegrade.views.overview import TraceLinks

_MOST_CASES = 5_000
_VALUES_OFFERED = 200
_LABEL_FIELDS = ("name", "label", "comment", "correction", "author")
_SCORES = {"good": 1, "bad": 0}
_SCRIPT = asset("frame.js", "app.js")
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'sha256-{script_digest(_SCRIPT)}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Visit:
    """One request, with what its answer needs."""

    def __init__(self, settings: AppSettings, request: web.Request) -> None:
        self.settings, self.name = settings, request.match_info.get("name", "")
        self.here = PageAddress(request.path, request.query.items())
        accepted = request.headers.get("Accept", "")
        self.wants_json = self.here.get("format") == "json" or accepted.startswith("application/json")
        self.form: Mapping[str, object] = {}

    def show(self, template: str, data: object, status: int = 200, **values: Any) -> web.Response:
        if self.wants_json:
            return _json(data, status)
        page = templates().get_template(f"app/{template}.html")
        values |= {"settings": self.settings, "here": self.here, "script": _SCRIPT, "screens": screens}
        text = page.render(data=data, trace_link=TraceLinks(self.settings.trace_url).to, is_good=is_good, **values)
        return web.Response(status=status, text=text, content_type="text/html")

    def show_runs(self, store: Store, template: str, data: object, **values: Any) -> web.Response:
        """A page with filters, which learns of newer runs. Of an empty store, it says how to send some."""
        if not (newest := store.newest_id()):
            template, values = "empty", {"ungraded": store.ungraded()}
        return self.show(template, data, newest=newest, keys=store.keys(), **values)


def _overview(visit: Visit, store: Store) -> web.Response:
    found = trends(store, visit.here)
    return visit.show_runs(store, "overview", found, drawn=charts_of(found, visit.here))


def _problems(visit: Visit, store: Store) -> web.Response:
    found = stored_problems(store, visit.here.wanted, screens.sample_size(visit.here))
    return visit.show_runs(store, "problems", found, said=problem_words)


def _changes(visit: Visit, store: Store) -> web.Response:
    found = stored_changes(store, visit.here.wanted, screens.sample_size(visit.here), visit.here.moment_ms("at"))
    return visit.show_runs(store, "changes", found)


def _runs(visit: Visit, store: Store) -> web.Response:
    return visit.show_runs(store, "runs", screens.run_list(store, visit.here))


def _run(visit: Visit, store: Store) -> web.Response:
    return visit.show("run", screens.run_screen(store, visit.name, visit.here.get("tab")))


def _trace(visit: Visit, store: Store) -> web.Response:
    if not (found := store.trace(visit.name)):
        raise RunNotFound(f"The store has no run in the trace {visit.name}.")
    here, run = visit.here, found[0].run
    if len(found) == 1:
        return _see(here.to(f"/runs/{screens.run_name(run)}", format=here.get("format") or None))
    return _see(here.to("/runs", [("trace", run.trace_id)], format=here.get("format") or None))


def _sql(visit: Visit, store: Store) -> web.Response:
    screen = screens.query_screen(visit.settings.folder, visit.here.get("query"))
    return visit.show("sql", screen, 400 if screen.error else 200)


def _newer(visit: Visit, store: Store) -> web.Response:
    wanted = msgspec.structs.replace(visit.here.wanted, after_id=visit.here.number("after", 0, 2**62))
    return _json({"runs": store.count(wanted, 999)})


def _values(visit: Visit, store: Store) -> web.Response:
    groups = store.totals(by=visit.name).groups
    return _json(sorted(filter(None, groups), key=lambda value: -groups[value].runs)[:_VALUES_OFFERED])


def _cases(visit: Visit, store: Store) -> web.Response:
    picked = [store.find(name) for name in visit.here.all("pick")]
    if not picked and store.count(visit.here.wanted, _MOST_CASES) > _MOST_CASES:
        raise InputError(f"More than {_MOST_CASES:,} runs match. Pick some, or narrow the filters.")
    runs = picked or list(store.stored_runs(visit.here.wanted, _MOST_CASES))
    cases = [
        regression_case(each.run, [it.name for it in each.results + each.detections if it.outcome == "fail"])
        for each in runs
    ]
    if not (usable := list(filter(None, cases))):
        raise InputError("There is no case to save. A case needs a run whose question was recorded.")
    write_cases(usable, file := io.BytesIO(), ".jsonl")
    name = "cases.jsonl" if len(usable) == len(runs) else f"cases-{len(usable)}-of-{len(runs)}-runs.jsonl"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(body=file.getvalue(), content_type="application/jsonl", headers=headers)


def _label(visit: Visit, store: Store) -> web.Response:
    """The form becomes a body of POST /v1/feedback, which is also what a file of labels holds."""
    stored = store.find(visit.name)
    said = {field: text.strip() for field in _LABEL_FIELDS if isinstance(text := visit.form.get(field), str)}
    if not any(map(said.get, ("label", "comment", "correction"))):
        raise InputError("Choose a label, or write a note or a better answer.")
    body = {"trace_id": stored.run.trace_id, "span_id": stored.run.span_id, **said, "source": "ui"}
    body["name"] = said.get("name") or "review" if said.get("label") else "note"
    dated = body | {"score": _SCORES.get(said.get("label", "")), "created_at": timestamp(time_ns())}
    try:
        events = [record.event for record in feedback_records(dated) if isinstance(record, LogRecord)]
    except Damage as error:
        raise InputError(f"The label was not saved: {error}.") from None
    if path := visit.settings.labels_file:
        try:
            with open(path, "ab", opener=partial(os.open, mode=0o600)) as file:
                file.write(msgspec.json.encode(dated) + b"\n")
        except OSError as error:
            raise InputError(f"Cannot save to {path}: {error.strerror}. Name another with --labels.") from None
    annotations = list(filter(None, map(annotation_in, events)))
    for annotation in annotations:
        annotate(visit.settings.folder, stored.id, annotation)
    return _json(annotations) if visit.wants_json else _see(f"/runs/{screens.run_name(stored.run)}")


def _json(data: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(data), content_type="application/json")


def _see(address: str) -> web.Response:
    return web.Response(status=303, headers={"Location": address})


_PAGES = {
    "/": _overview,
    "/problems": _problems,
    "/changes": _changes,
    "/runs": _runs,
    "/runs/{name}": _run,
    "/traces/{name}": _trace,
    "/sql": _sql,
    "/cases": _cases,
    "/newer": _newer,
    "/values/{name}": _values,
}


def application(settings: AppSettings, listener: Listener) -> web.Application:
    async def answer(respond: Callable[[Visit, Store], web.Response], request: web.Request) -> web.Response:
        def work() -> web.Response:
            with Store(settings.folder) as store:
                return respond(visit, store)

        visit = Visit(settings, request)
        visit.form = await request.post()
        return await asyncio.to_thread(work)

    @web.middleware
    async def explaining(request: web.Request, handler: Handler) -> web.StreamResponse:
        headers = {}
        try:
            return await handler(request)
        except InputError as error:
            status, message = 404 if isinstance(error, RunNotFound) else 400, str(error)
        except web.HTTPClientError as error:
            status, message = error.status, error.text or ""
            headers = {name: error.headers[name] for name in ("Allow", "WWW-Authenticate") if name in error.headers}
        response = Visit(settings, request).show("refusal", {"error": message}, status, refusal=HTTPStatus(status))
        response.headers.update(headers)
        return response

    async def protect(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app = web.Application(middlewares=[explaining, Doorkeeper(listener.address, listener.token).admit])
    app.on_response_prepare.append(protect)
    for path, respond in _PAGES.items():
        app.router.add_get(path, partial(answer, respond))
    app.router.add_post("/runs/{name}/labels", partial(answer, _label))
    for name in templates().list_templates(filter_func=lambda name: not name.startswith("report")):
        templates().get_template(name)  # so that no page waits for it to be compiled
    return app

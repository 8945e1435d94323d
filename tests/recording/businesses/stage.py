"""Runs in a set-up's environment: plays an application's cases, and writes its exports and their truth."""

import asyncio
import contextlib
import functools
import importlib
import inspect
import json
import os
import random
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from opentelemetry import _logs, trace

from tests.recording import truth, vendors
from tests.recording.collector import Collector
from tests.recording.shop import hooks
from tests.recording.worker import stay_on_loopback, versions
from tests.support.model_server import Call, ModelServer, Reply, Usage

DATED = {"gpt-4o": "gpt-4o-2024-08-06", "gpt-4.1": "gpt-4.1-2025-04-14", "gpt-4.1-mini": "gpt-4.1-mini-2025-04-14"}
OVERLOADED = Reply("Overloaded", status=503, headers={"X-Should-Retry": "false"})
ANSWER_TOOLS = {"final_answer"}  # an application adds those of its structured outputs
tool_log = []


class Case(NamedTuple):
    name: str
    handler: Callable  # from the question to what the user gets
    question: str
    replies: list  # in order; a pair (phrase, reply) waits for a request that holds the phrase
    within: str | None = None  # the application's span, shared by neighbouring cases that name the same one
    fails: bool = False
    unrecorded: tuple = ()  # what a search finds, though no reader could tell what it is


def call(name, /, **arguments):
    return Reply(tool_calls=[Call(name, arguments)])


def together(*replies, text=None):
    return Reply(text, [one for reply in replies for one in reply.tool_calls])


def as_json(**fields):
    return json.dumps(fields, ensure_ascii=False)


def logged(tool=None, *, failed=lambda result: False):
    """Notes each call's outcome. `failed` is the application's own test of a returned value."""
    if tool is None:
        return functools.partial(logged, failed=failed)

    @functools.wraps(tool)
    def run(*args, **kwargs):
        tool_log.append(entry := {"name": tool.__name__, "result": None, "failed": True})
        result = tool(*args, **kwargs)
        entry.update(result=result, failed=failed(result))
        return result

    return run


def behind(route, handler):
    """The handler as a route of an instrumented FastAPI application."""
    import httpx
    from fastapi import FastAPI
    from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor

    web = FastAPI()

    @web.post(route)
    async def endpoint(body: dict):
        return await settled(handler, body["text"])

    FastAPIInstrumentor.instrument_app(web)

    async def post(text):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(web), base_url="http://app.test") as client:
            return (await client.post(route, json={"text": text})).raise_for_status().json()

    return post


async def settled(handler, text):
    answer = await asyncio.to_thread(handler, text)
    return await answer if inspect.isawaitable(answer) else answer


def script(waiting, seed):
    pick = random.Random(seed).randrange

    def answer(request):
        keyed = [r for r in waiting if isinstance(r, tuple) and r[0] in request.text]
        reply = next(iter(keyed + [r for r in waiting if not isinstance(r, tuple)]), None)
        if reply is None:
            waiting.append(("unscripted request", request.text[-600:]))
            return Reply("The script has run out.", status=400)
        waiting.remove(reply)
        reply = reply[1] if keyed else reply
        usage = Usage(pick(21000, 29000), pick(5000, 8000), pick(12000, 15000))
        return replace(Reply(reply) if isinstance(reply, str) else reply, usage=usage, model=DATED.get(request.model))

    return answer


def shown_to_model(call_id, requests):
    """A tool's result as a later request carried it."""
    for request in requests:
        for item in request.body.get("messages") or request.body.get("input") or []:
            if isinstance(item, dict) and call_id in (item.get("tool_call_id"), item.get("call_id")):
                result = item.get("output", item.get("content"))
                if isinstance(result, str):
                    return result
    return None


def tool_calls(requests):
    """Names and arguments are the model's. A tool that is not in the log is the framework's own, such as a handoff."""
    for asked in (c for request in requests for c in request.reply.tool_calls if c.name not in ANSWER_TOOLS):
        if entry := next((entry for entry in tool_log if entry["name"] == asked.name), None):
            tool_log.remove(entry)
        else:
            entry = {"name": asked.name, "result": shown_to_model(asked.id, requests), "failed": False}
        yield entry | {"arguments": asked.arguments}


def expected(case, answer, requests, exports):
    found = truth.Trace(exports)
    found.unescaped = re.sub(r"\\+u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), found.unescaped)
    steps, calls = [request.reply for request in requests], list(tool_calls(requests))
    run = truth.expected_run(
        SimpleNamespace(question=case.question, answer=answer, steps=steps), requests, calls, found
    )
    run["unrecorded"] += case.unrecorded
    if {"usage", "models"} <= set(run["unrecorded"]):
        run["unrecorded"].append("llm_calls")
    if any(c["result"] is None and not c["failed"] for c in calls):
        run["unrecorded"].append("tool_calls.result")
    if not all(found.holds(c["result"]) for c in calls if c["failed"]):
        run["unrecorded"].append("tool_calls.failed")  # only the returned value would tell
    run["unrecorded"] = [*dict.fromkeys(run["unrecorded"])]
    if os.environ["RECORD_CONTENT"] == "off":
        return run | {"scenario": "content_off", "note": f"The scenario is {case.name}."}
    if "output" in run["unrecorded"] and "output" not in case.unrecorded:
        run["unrecorded"].remove("output")
        run |= {"output": None, "note": f"The user got {answer!r}, which is not in the trace."}
    return {"scenario": case.name, "note": "", **run}


def flush():
    hooks.flush()
    for provider in (trace.get_tracer_provider(), _logs.get_logger_provider()):
        getattr(provider, "force_flush", lambda: None)()


async def play(case, server, collector):
    waiting, first_request, first_export = list(case.replies), len(server.ledger), len(collector.exports)
    server.script = script(waiting, case.name)
    tool_log.clear()
    try:
        answer = await asyncio.create_task(settled(case.handler, case.question))
    except Exception as error:
        answer = None
        if not case.fails:
            print(f"  {case.name} LEFT OUT: {error!r:.600} {waiting}")
            return None
    finally:
        await asyncio.sleep(0.2)
        flush()
    if waiting or case.fails != (answer is None) or len(collector.exports) == first_export:
        print(f"  {case.name} LEFT OUT: answered {answer!r:.200} with these replies left: {waiting}")
        return None
    run = expected(case, answer, server.ledger[first_request:], collector.exports[first_export:])
    traces = len(truth.Trace(collector.exports[first_export:]).ids)
    print(f"  {case.name}: {answer!r:.70}, {traces} traces", *run["unrecorded"])
    return run


async def play_all(cases, server, collector):
    """A case that strays from its script is left out, with all that shares its span."""
    runs, groups = [], []
    for case in cases:
        if groups and case.within and case.within == groups[-1][0].within:
            groups[-1].append(case)
        else:
            groups.append([case])
    for group in groups:
        kept, name = len(collector.exports), group[0].within
        with trace.get_tracer("app").start_as_current_span(name) if name else contextlib.nullcontext():
            played = [await play(case, server, collector) for case in group]
        flush()
        if all(played):
            runs += [run | ({"span_order": order} if name else {}) for order, run in enumerate(played)]
        else:
            del collector.exports[kept:]
    return runs


def instrument(distribution):
    entry, *_ = metadata.distribution(distribution).entry_points.select(group="opentelemetry_instrumentor")
    entry.load()().instrument()


def main(setup):
    sys.addaudithook(stay_on_loopback)
    with ModelServer() as server, Collector() as collector:
        os.environ.update(server.env, OPENAI_API_BASE=server.openai_url, GOOGLE_GEMINI_BASE_URL=server.url)
        os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.url
        os.environ.update({name: value.format(collector=collector.url) for name, value in setup["variables"].items()})
        for step in setup["setup"]:
            instrument(step) if "-" in step else getattr(vendors, step)()
        module, _, name = setup["app"].partition(":")
        cases = getattr(importlib.import_module(f"tests.recording.businesses.{module}"), name or "CASES")
        cases = [case for case in cases if case.name not in setup["skip"]]
        flush()
        collector.exports.clear()
        runs = asyncio.run(play_all(cases, server, collector))
    recording = {"exports": collector.exports, "runs": runs, "packages": versions(setup["packages"])}
    Path("recording.json").write_text(json.dumps(recording))
    sys.stdout.flush()
    os._exit(0)  # some exporters would retry against the closed collector for minutes


if __name__ == "__main__":
    from tests.recording.businesses import stage  # the applications log to this copy, not to __main__

    stage.main(json.loads(sys.argv[1]))

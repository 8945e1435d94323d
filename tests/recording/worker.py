"""Runs in a producer's environment: instruments it, then answers one scenario for each line of input."""

import asyncio
import contextvars
import importlib
import inspect
import json
import pkgutil
import re
import sys
import traceback
from contextlib import ExitStack
from importlib import metadata
from types import SimpleNamespace

from opentelemetry import _logs, trace

from tests.recording import vendors
from tests.recording.shop import hooks


def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"a recording may not contact {arguments[0]}")


def versions(names):
    """Of the named distributions, those whose code was loaded."""
    loaded = {vars(module).get("__file__") for module in list(sys.modules.values()) if inspect.ismodule(module)}
    found = (d for name in names for d in metadata.distributions(name=re.split(r"[\[<>=]", name)[0]))
    return {d.name: d.version for d in found if any(str(file.locate()) in loaded for file in d.files or [])}


def answer_turn(app, turn, loop):
    def handle_message(question):
        answer = app.ask(question, turn)
        return loop.run_until_complete(answer) if inspect.isawaitable(answer) else answer

    try:
        # A context of its own, as in a web server: a span left open must not adopt the next request.
        return str(contextvars.copy_context().run(hooks.root(handle_message), turn.question))
    except Exception:
        traceback.print_exc()
        return None
    finally:
        loop.run_until_complete(asyncio.sleep(0.1))  # abandoned async generators end their spans


def report(answer, producer):
    hooks.flush()
    for provider in (trace.get_tracer_provider(), _logs.get_logger_provider()):
        getattr(provider, "force_flush", lambda: None)()
    print("\nRESULT", json.dumps({"answer": answer, "packages": versions(producer["packages"])}), flush=True)


def main(producer):
    sys.addaudithook(stay_on_loopback)
    for step in producer["setup"]:
        name, *arguments = step.split()
        pkgutil.resolve_name(name)().instrument() if ":" in name else getattr(vendors, name)(*arguments)
    app = importlib.import_module(f"tests.recording.apps.{producer['app']}")
    loop = asyncio.new_event_loop()
    report(None, producer)
    group = ExitStack()
    for line in sys.stdin:
        turn = SimpleNamespace(**json.loads(line))
        if turn.parent and turn.first:
            group.enter_context(trace.get_tracer("shop").start_as_current_span(turn.parent))
        answer = answer_turn(app, turn, loop)
        if turn.last:
            group.close()
        report(answer, producer)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))

"""Record the named producers into tests/fixtures/recorded: python -m tests.recording.record NAME..."""

import argparse
import gzip
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import yaml

from tests.recording import scenarios
from tests.recording.collector import Collector
from tests.recording.shop import SMALL_MODELS
from tests.recording.truth import Trace, expected_run
from tests.support.model_server import ModelServer, Reply, Usage

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SPRING = HERE / "spring"
CONFIG = yaml.safe_load((HERE / "producers.yaml").read_text())
ENVIRONMENTS = Path(os.environ.get("RECORD_ENVIRONMENTS", Path(tempfile.gettempdir()) / "tracegrade-recording"))
OTEL_PACKAGES = ["opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-http"]
SNAPSHOTS = {
    "gpt-4o-mini": "gpt-4o-mini-2024-07-18",
    "gpt-4.1-nano": "gpt-4.1-nano-2025-04-14",
    "claude-haiku-4-5": "claude-haiku-4-5-20251001",
}


def install(environment):
    """Does nothing to an environment that is complete, and finishes one that is not."""
    folder = ENVIRONMENTS / environment
    if environment.startswith("maven"):
        if not (folder / "lib").exists():
            copy = ["dependency:copy-dependencies", f"-DoutputDirectory={folder / 'lib'}"]
            subprocess.run(
                ["mvn", "--quiet", "--batch-mode", "--file", SPRING / f"{environment}.xml", *copy], check=True
            )
        javac = ["javac", "-parameters", "-proc:none", "-cp", folder / "lib/*", "-d", folder / "classes"]
        subprocess.run([*javac, SPRING / "Worker.java"], check=True)
        return
    install_packages(environment, CONFIG["environments"][environment])


def install_packages(environment, packages):
    folder = ENVIRONMENTS / environment
    if environment.startswith("node"):
        if not (folder / "package-lock.json").exists():
            npm = ["npm", "install", "--ignore-scripts", "--legacy-peer-deps", "--no-audit"]
            subprocess.run([*npm, "--prefix", folder, *packages], check=True)
        (folder / "worker.mjs").write_bytes((HERE / "worker.mjs").read_bytes())
        return
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
    if not (folder / "bin/python").exists():
        subprocess.run([*uv, "venv", "-p", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "-p", folder, *packages, *OTEL_PACKAGES], check=True)


def worker_command(producer):
    folder = ENVIRONMENTS / producer["environment"]
    if producer["environment"].startswith("maven"):
        classes = os.pathsep.join(map(str, [folder / "classes", SPRING, folder / "lib/*"]))
        return ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", classes, "shop.Worker"]
    if producer["environment"].startswith("node"):
        return ["node", folder / "worker.mjs", producer["app"]]
    packages = [name for name in CONFIG["environments"][producer["environment"]] if not name.startswith("--")]
    job = json.dumps(producer | {"packages": packages + OTEL_PACKAGES})
    return [folder / "bin/python", "-m", "tests.recording.worker", job]


def script(scenario, style, seed):
    """Token counts are large and distinct, so that a trace can be searched for them. After the replies, refusals."""
    replies = style(scenario.steps, scenario.answer)
    replies = [*replies[:-1], *(replace(last, thinking=scenario.thinking) for last in replies[-1:]), *scenario.after]
    main, side, pick = iter(replies), iter(scenario.side), random.Random(seed).randrange

    def answer(request):
        written = pick(4000, 5000) if request.protocol in ("anthropic", "bedrock") else 0
        reasoning = 0 if written else pick(3000, 4000)
        usage = Usage(pick(30000, 40000), pick(9000, 10000), pick(11000, 12000), written, reasoning)
        remaining = side if request.model in SMALL_MODELS.values() else main
        reply = next(remaining, Reply("This request is too long for the model.", status=400))
        return replace(reply, usage=usage, model=SNAPSHOTS.get(request.model))

    return answer


def variables(producer, content, server, collector, home):
    """Nothing is inherited but PATH, so that no key or name of this machine can reach a trace."""
    ours = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "PYTHONPATH": str(ROOT),
        "RECORD_CONTENT": content,
        "RECORD_MODEL": producer.get("model", "gpt-4o-mini"),
        "RECORD_TOOL_LOG": str(home / "tools.jsonl"),
        "RECORD_SERVER": server.url,
        "OPENAI_API_BASE": server.openai_url,
        "GOOGLE_GEMINI_BASE_URL": server.url,
        "AWS_ENDPOINT_URL": server.url,
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
    }
    chosen = CONFIG["variables"] | producer.get("variables", {}) | producer[f"content_{content}"]
    return ours | server.env | {name: value.format(collector=collector.url) for name, value in chosen.items()}


def next_result(worker):
    for line in worker.stdout:
        if line.startswith("RESULT "):
            return json.loads(line.removeprefix("RESULT "))
    raise RuntimeError("the worker stopped")


def play(worker, name, scenario):
    parent, members = scenarios.group_of(name)
    turn = {
        "name": name,
        "question": scenario.question,
        "streamed": name == "streamed",
        "session": name.split("_turn")[0],
        "parent": parent,
        "first": name == members[0],
        "last": name == members[-1],
    }
    print(json.dumps(turn), file=worker.stdin, flush=True)
    result = next_result(worker)
    # Some frameworks return the text of every step, joined.
    if (result["answer"] and result["answer"].strip().removeprefix(scenarios.ASIDE)) != scenario.answer:
        raise RuntimeError(f"{name}: the application answered {result['answer']!r}")
    return result["packages"]


def tool_ledger(log, requests):
    """The tools' own records, in the order in which the model asked for them."""
    requested = [call for request in requests for call in request.reply.tool_calls]
    asked = [call.name for call in requested]
    malformed = [call for call in requested if isinstance(call.arguments, str)]  # these never reach their tool
    calls = [{"name": c.name, "arguments": c.arguments, "result": None, "failed": True} for c in malformed]
    handoffs = [call for call in requested if call.name in scenarios.HANDOFFS]
    calls += [{"name": c.name, "arguments": c.arguments, "result": None, "failed": False} for c in handoffs]
    calls += [json.loads(line) for line in log.read_text().splitlines()]
    for call in calls:  # a framework may offer a tool under a prefix
        call["name"] = next((name for name in asked if name.endswith(call["name"])), call["name"])
    return sorted(calls, key=lambda call: asked.index(call["name"]) if call["name"] in asked else len(asked))


def labelled(run, producer, name, content):
    """Adds what a search cannot tell; see `labels` in the README."""
    notes = [f"The scenario is {name}."] if content == "off" else []
    for label in producer.get("labels", []):
        if re.fullmatch(label.get("runs", ".*"), f"{name}/{content}"):
            run["unrecorded"] = [*dict.fromkeys(run["unrecorded"] + label.get("unrecorded", []))]
            notes.append(label["note"])
    parent, members = scenarios.group_of(name)
    if parent:
        run["span_order"] = members.index(name)
    return {"scenario": name if content == "on" else "content_off", **run, "note": " ".join(notes)}


def scenario_names(producer, content):
    names = producer.get("only", scenarios.USUAL) + producer.get("also", [])
    names = [part for name in names for part in scenarios.GROUPS.get(name, (None, [name]))[1]]
    names = [name for name in names if name not in producer.get("skip", [])]
    return [name for name in names if content == "on" or name in scenarios.WITHOUT_CONTENT]


def play_earlier_turns(worker, name, server, collector):
    kept = len(collector.exports)
    for number in range(1, scenarios.SCENARIOS[name].earlier_turns + 1):
        chat = scenarios.Scenario(f"Is bed {number} free?", [], f"Bed {number} is free.")
        server.script = [chat.answer]
        play(worker, name, chat)
    del collector.exports[kept:]


def record_runs(producer, content, server, collector, home, packages):
    style = getattr(scenarios, producer.get("style", "native"))
    env = variables(producer, content, server, collector, home)
    log, pipe = Path(env["RECORD_TOOL_LOG"]), subprocess.PIPE
    with subprocess.Popen(worker_command(producer), env=env, cwd=home, stdin=pipe, stdout=pipe, text=True) as worker:
        next_result(worker)  # what start-up exported belongs to no run
        for name in scenario_names(producer, content):
            scenario = scenarios.SCENARIOS[name]
            play_earlier_turns(worker, name, server, collector)
            server.script = script(scenario, style, name + content)
            log.write_text("")
            first_request, first_export = len(server.ledger), len(collector.exports)
            packages |= play(worker, name, scenario)
            if not scenario.is_run:
                continue
            requests, trace = server.ledger[first_request:], Trace(collector.exports[first_export:])
            run = labelled(expected_run(scenario, requests, tool_ledger(log, requests), trace), producer, name, content)
            print(f"  {name}/{content}: {len(requests)} calls, spans {list(trace.ids.values())}", *run["unrecorded"])
            yield run
        worker.communicate()


def neutral(text, home):
    places = {ENVIRONMENTS: "/opt", ROOT: "/app", home: "/home/app", sys.base_prefix: "/usr"}
    for place, replacement in places.items():
        text = text.replace(str(place), replacement)
    text = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "app-host", text)
    return re.sub(
        r'("(?:process\.owner|mlflow\.user|host\.id)","value":\{"stringValue":)"(\\.|[^"])*"', r'\1"app"', text
    )


def record(name, into=None):
    producer, packages, runs = CONFIG["producers"][name], {}, []
    print(name)
    install(producer["environment"])
    with ModelServer() as server, Collector() as collector, tempfile.TemporaryDirectory() as home:
        for content in ("on", "off"):
            if f"content_{content}" in producer:
                runs += record_runs(producer, content, server, collector, Path(home), packages)
    lines = "".join(json.dumps(export, separators=(",", ":")) + "\n" for export in collector.exports)
    folder, traces = (into or ROOT / "tests/fixtures/recorded") / name, neutral(lines, home).encode()
    folder.mkdir(parents=True, exist_ok=True)
    if into:
        (folder / "traces.jsonl").write_bytes(traces)
    else:
        (folder / "traces.jsonl.gz").write_bytes(gzip.compress(traces, mtime=0))
    expected = {"producer": name, "packages": packages, "runs": runs}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME", choices=CONFIG["producers"])
    parser.add_argument("--into", type=Path, help="write to this folder instead, uncompressed")
    options = parser.parse_args()
    for name in options.names:
        record(name, options.into)

"""Large inputs made from the recorded traces, laid out as a busy Collector writes them."""

import itertools
import json
import random
import re
from hashlib import md5

from tests.support.corpus import PRODUCERS, traces_bytes, truths
from tests.support.encodings import compact, requests_in

REFERENCE = ["mlflow-openai-semconv", "otel-langchain", "otel-openai-agents", "otel-openai-span", "strands-latest"]
"""The producers that agentevals reads too."""
LOADS = {
    "reference": {"producers": REFERENCE},
    "scattered": {"producers": REFERENCE, "seed": 1, "scatter": True},
    "long-questions": {"producers": REFERENCE, "seed": 2, "prompt_bytes": 2000},
    "other-producers": {
        "producers": [
            "google-adk",
            "openllmetry-openai",
            "otel-anthropic",
            "otel-openai-v2",
            "pydantic-ai",
            "vercel-ai",
        ],
        "seed": 3,
    },
}
"""The arguments of `write_load` for each of the benchmarks' inputs."""

LINE_BYTES = 500_000
INTERLEAVED = 16
LAYOUT = {"resourceSpans": ("scopeSpans", "spans"), "resourceLogs": ("scopeLogs", "logRecords")}
CONVERSATION = re.compile(rb'("key":"(?:gen_ai\.conversation\.id|session\.id)","value":\{"stringValue":")')
VARIED = re.compile(rb'(Id":")([0-9a-f]{16,32})(?=")|(UnixNano":")([1-9]\d+)')


def fragments_of(producer):
    """Its export requests as (signal, resource group), cut so that each holds one trace."""
    for request in requests_in(traces_bytes(producer)):
        for signal, groups in request.items():
            scopes, items = LAYOUT[signal]
            for group, scope in ((each, scope) for each in groups for scope in each[scopes]):
                for _, same_trace in itertools.groupby(scope[items], lambda item: item.get("traceId")):
                    yield signal, compact({**group, scopes: [{**scope, items: list(same_trace)}]})


def varied(fragment, copy, questions, padding):
    def change(found):
        if found[1]:
            return found[1] + md5(b"%d%b" % (copy, found[2])).hexdigest()[: len(found[2])].encode()
        return b"%b%d" % (found[3], int(found[4]) + copy * 10**9)

    fragment = VARIED.sub(change, fragment)
    fragment = CONVERSATION.sub(rb"\g<1>%d-" % copy, fragment)
    for question in questions:
        fragment = fragment.replace(question, b"%b Ref %d.%b" % (question, copy, padding))
    return fragment


def write_load(path, runs, producers=PRODUCERS, *, scatter=False, prompt_bytes=0, seed=0):
    """Write at least `runs` runs, each with its own ids, times and question. Returns the true totals.

    A `seed` other than 0 gives other ids, and draws the producers in uneven shares.
    """
    chance = random.Random(seed)
    padding = (b" Please also read the attached terms." * (prompt_bytes // 37 + 1))[:prompt_bytes]
    recordings = [(list(fragments_of(name)), truths(name)) for name in producers]
    sources = itertools.cycle(chance.choices(recordings, k=3 * len(recordings)) if seed else recordings)
    copies, totals = [], {"runs": 0, "input_tokens": 0}
    while totals["runs"] < runs:
        fragments, true_runs = next(sources)
        plain = {run["input"].encode() for run in true_runs if json.dumps(run["input"])[1:-1] == run["input"]}
        copies.append((fragments, seed * 10**6 + len(copies), sorted(plain)))
        totals["runs"] += len(true_runs)
        totals["input_tokens"] += sum((run["usage"] or {}).get("input_tokens", 0) for run in true_runs)
    order = []
    for start in range(0, len(copies), INTERLEAVED):
        some = copies[start : start + INTERLEAVED]
        columns = ([(fragment, *rest) for fragment in fragments] for fragments, *rest in some)
        order += filter(None, itertools.chain.from_iterable(itertools.zip_longest(*columns)))
    if scatter:
        chance.shuffle(order)
    with path.open("wb") as file:
        write_lines(
            file, ((signal, varied(text, copy, questions, padding)) for (signal, text), copy, questions in order)
        )
    return totals


def write_lines(file, fragments):
    waiting, sizes = {signal: [] for signal in LAYOUT}, dict.fromkeys(LAYOUT, 0)

    def flush(signal):
        if waiting[signal]:
            file.write(b'{"%b":[%b]}\n' % (signal.encode(), b",".join(waiting[signal])))
        waiting[signal], sizes[signal] = [], 0

    for signal, fragment in fragments:
        waiting[signal].append(fragment)
        sizes[signal] += len(fragment)
        if sizes[signal] > LINE_BYTES:
            flush(signal)
    for signal in LAYOUT:
        flush(signal)

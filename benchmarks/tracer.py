"""What a decorated tool call costs, against a bare SDK span and the decorators of OpenInference and Langfuse.

    .ci/tools/tracer.sh
    PYTHONPATH=src ~/.cache/tracegrade-tools/tracer/bin/python benchmarks/tracer.py

Every contender records the arguments and the result, and hands its span to an exporter that only counts. Times are
the calling thread's CPU time, best of several interleaved rounds. Exits 1 when a target is missed.
"""

import argparse
import atexit
import socket
import sys
import time

from langfuse import Langfuse, observe
from openinference.instrumentation import OITracer, TraceConfig
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from tracegrade import OTelTracer

BARE, OURS, METERED = "bare SDK span", "tracegrade", " + histogram"
TARGETS = [
    (OURS, BARE, 1.5),
    (OURS + METERED, BARE + METERED, 1.5),
    (OURS, "OpenInference", 1 / 3),
    (OURS, "Langfuse", 1 / 3),
]
CALLS_PER_ROUND = 400  # fewer than a batch, so that no export competes with the timed calls


class Sink(SpanExporter):
    count, last = 0, None

    def export(self, spans):
        self.count, self.last = self.count + len(spans), spans[-1]
        return SpanExportResult.SUCCESS


class Contender:
    def __init__(self, decorate, own_processor=False):
        self.sink, self.provider, self.best_us = Sink(), TracerProvider(), float("inf")
        if not own_processor:
            self.provider.add_span_processor(BatchSpanProcessor(self.sink))
        self.tool = decorate(self.provider, self.sink)

    def check(self):
        """Return the attributes of one call's span, once they are seen to hold its arguments and result."""
        assert self.tool(7041, detail="shipping") == find_order(7041, "shipping")
        self.provider.force_flush()
        attributes = dict(self.sink.last.attributes)
        assert "shipping" in str(attributes) and "tomorrow" in str(attributes), attributes
        return attributes

    def time_round(self):
        tool, before, started = self.tool, self.sink.count, time.thread_time()
        for _ in range(CALLS_PER_ROUND):
            tool(7041, detail="shipping")
        self.best_us = min(self.best_us, (time.thread_time() - started) / CALLS_PER_ROUND * 1e6)
        self.provider.force_flush()
        assert self.sink.count - before == CALLS_PER_ROUND


def find_order(order_id: int, detail: str) -> dict:
    """Look up an order."""
    return {"id": order_id, "ships": "tomorrow", "items": ["kettle", "mug"]}


def ours(**options):
    return lambda provider, _: OTelTracer(provider, capture_content=True, **options).tool(find_order)


def meters():
    return MeterProvider([InMemoryMetricReader()])


def bare(attributes, histogram=None):
    def decorate(provider, _):
        tracer = provider.get_tracer("bare")
        labels = {key: value for key, value in attributes.items() if ".call." not in key}

        def tool(order_id, detail):
            with tracer.start_as_current_span("execute_tool find_order", attributes=attributes):
                return find_order(order_id, detail)

        def measured_tool(order_id, detail):
            started = time.perf_counter()
            result = tool(order_id, detail)
            histogram.record(time.perf_counter() - started, labels)
            return result

        return measured_tool if histogram else tool

    return decorate


def openinference(provider, _):
    return OITracer(provider.get_tracer("peer"), TraceConfig()).tool(find_order)


def langfuse(provider, sink):
    server = socket.create_server(("127.0.0.1", 0))  # Its spans go to the sink; anything else would end here.
    atexit.register(server.close)
    url = f"http://127.0.0.1:{server.getsockname()[1]}"
    Langfuse(public_key="pk", secret_key="sk", base_url=url, tracer_provider=provider, span_exporter=sink)
    return observe(as_type="tool")(find_order)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    contenders = {OURS: Contender(ours())}
    attributes = contenders[OURS].check()
    contenders |= {
        BARE: Contender(bare(attributes)),
        OURS + METERED: Contender(ours(meter_provider=meters())),
        BARE + METERED: Contender(bare(attributes, meters().get_meter("bare").create_histogram("duration"))),
        "OpenInference": Contender(openinference),
        "Langfuse": Contender(langfuse, own_processor=True),
    }
    for contender in contenders.values():
        contender.check()
    for _ in range(rounds):
        for contender in contenders.values():
            contender.time_round()

    for name, contender in contenders.items():
        print(f"{name:28}{contender.best_us:7.1f} µs")
    missed = False
    for name, other, limit in TARGETS:
        ratio = contenders[name].best_us / contenders[other].best_us
        print(f"{name} / {other}: {ratio:.2f} (at most {limit:.2f})")
        missed |= ratio > limit
    return missed


if __name__ == "__main__":
    sys.exit(main())

"""Where a tracer's spans and metrics go. Unless given, providers are the application's, whenever it sets them."""

from collections.abc import Callable

from opentelemetry import metrics, trace

from tracegrade import __version__
from tracegrade.telemetry.exporters import finish_within
from tracegrade.telemetry.tracer.capture import Capture, listen_to, private_provider, samples_whole_traces
from tracegrade.telemetry.tracer.content import ContentPolicy

INSTRUMENTATION = "tracegrade.tracer"
FLUSH_TIMEOUT_S = 3.0

_TOKEN_COUNTS = (
    *("input_tokens", "output_tokens"),
    *("cache_read.input_tokens", "cache_write.input_tokens", "reasoning.output_tokens"),
)


class Emitter:
    def __init__(
        self, provider: trace.TracerProvider | None, meters: metrics.MeterProvider | None, policy: ContentPolicy
    ) -> None:
        self._provider = provider
        self._meters = meters
        self._tracers: dict[trace.TracerProvider, trace.Tracer] = {}
        self.policy = policy
        self.tracer = trace.get_tracer(INSTRUMENTATION, __version__, provider)
        meter = metrics.get_meter(INSTRUMENTATION, __version__, meters)

        def histogram(name: str, unit: str, first: float, factor: int, count: int) -> metrics.Histogram:
            bounds = [first * factor**step for step in range(count)]
            return meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=bounds)

        self._durations = {
            "execute_tool": histogram("gen_ai.execute_tool.duration", "s", 0.01, 2, 14),
            "invoke_agent": histogram("gen_ai.invoke_agent.duration", "s", 0.1, 2, 13),
            "chat": histogram("gen_ai.client.inference.duration", "s", 0.01, 2, 14),
            "retrieval": histogram("gen_ai.retrieval.duration", "s", 0.01, 2, 14),
        }
        self._token_totals = {
            name: meter.create_counter(f"gen_ai.client.inference.usage.{name}", "{token}") for name in _TOKEN_COUNTS
        }
        self._tokens_per_call = {
            name: histogram(f"gen_ai.client.inference.operation.{name}", "{token}", 1, 4, 14)
            for name in ("input_tokens", "output_tokens")
        }

    def measure(self, operation: str, seconds: float, labels: dict[str, str], tokens: dict[str, int] | None) -> None:
        self._durations[operation].record(seconds, labels)
        if not tokens:
            return
        for name, count in tokens.items():
            if name in self._tokens_per_call:
                self._tokens_per_call[name].record(count, labels)
            if count > 0:
                modality = {} if name.startswith("reasoning") else {"gen_ai.token.modality": "unknown"}
                self._token_totals[name].add(count, labels | modality)

    def listen(self) -> list[trace.TracerProvider]:
        """Hear the given provider and the global one, which libraries use by default. Returns those that record."""
        return [
            provider for provider in (self._provider, trace.get_tracer_provider()) if provider and listen_to(provider)
        ]

    def tracer_for(self, capture: Capture) -> trace.Tracer:
        """A tracer whose spans reach the capture, also in an application that has no provider."""
        providers = self.listen()
        if not all(map(samples_whole_traces, providers)):
            capture.doubt = "the sampler may drop single spans (wrap it in ParentBased)"
        provider = self._provider or trace.get_tracer_provider()
        if provider not in providers:
            listen_to(provider := private_provider())
        if provider not in self._tracers:
            self._tracers[provider] = provider.get_tracer(INSTRUMENTATION, __version__)
        return self._tracers[provider]

    def flush(self, timeout_s: float, *others: Callable[[], object]) -> bool:
        providers = self._provider or trace.get_tracer_provider(), self._meters or metrics.get_meter_provider()
        flushes = [each.force_flush for each in providers if hasattr(each, "force_flush")]
        return finish_within(timeout_s, *flushes, *others)

"""Exporting as the standard OTEL_* variables describe."""

import logging
import os
from datetime import datetime, timezone
from typing import Any
from uuid import uuid4

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import Counter, Histogram, export
from opentelemetry.sdk.metrics.export import AggregationTemporality, MetricExporter, MetricExportResult, MetricsData
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from tracegrade.telemetry.evaluation.delivery import Delivery
from tracegrade.telemetry.evaluation.encoding import SuiteTrace
from tracegrade.telemetry.evaluation.endpoints import Endpoint, endpoint_from_environment

STARTED_KEY = "process.creation.time"
READER_OPTIONS: dict[str, Any] = (
    {"cardinality_limits": dict.fromkeys((Counter, Histogram), 50_000)} if hasattr(export, "CardinalityLimits") else {}
)
"""For a metric reader. Our caps on labels keep this limit out of reach; at its own, a newer SDK drops every label."""

log = logging.getLogger(__name__)


def new_resource() -> Resource:
    """Each export and each start of the server has series of its own. They never reset, so their sums are exact."""
    started = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    ours = {"service.name": "tracegrade", "service.instance.id": str(uuid4()), STARTED_KEY: started}
    return Resource.create(ours).merge(OTELResourceDetector().detect())


class EndpointMetrics(MetricExporter):
    """Metrics for an endpoint, with the temporality and the kind of histogram that the variables ask for."""

    def __init__(self, endpoint: Endpoint) -> None:
        def asked(name: str) -> str:
            return os.environ.get(f"OTEL_EXPORTER_OTLP_METRICS_{name}", "").strip().lower()

        self.endpoint = endpoint
        self.preferences: dict[str, Any] = {}
        """As options of a metric reader."""
        if asked("TEMPORALITY_PREFERENCE") in ("delta", "lowmemory"):  # which differ only for kinds that we lack
            delta = AggregationTemporality.DELTA
            self.preferences["preferred_temporality"] = {Counter: delta, Histogram: delta}
        if asked("DEFAULT_HISTOGRAM_AGGREGATION") == "base2_exponential_bucket_histogram":
            self.preferences["preferred_aggregation"] = {Histogram: ExponentialBucketHistogramAggregation()}
        super().__init__(**self.preferences)

    def arrives(self, data: MetricsData) -> bool:
        try:
            return not self.endpoint.send(encode_metrics(data).SerializeToString())
        except Exception:  # telemetry never fails its host
            return False

    def export(self, metrics_data: MetricsData, *_: Any, **__: Any) -> MetricExportResult:
        if self.arrives(metrics_data):
            return MetricExportResult.SUCCESS
        log.warning("Metrics did not arrive. Check the OTLP endpoint and its protocol.")
        return MetricExportResult.FAILURE

    def force_flush(self, *_: Any, **__: Any) -> bool:
        return True

    def shutdown(self, *_: Any, **__: Any) -> None:
        self.endpoint.close()


class Exporters:
    """Raises InputError for a setting that is not supported. A signal that is switched off has None."""

    def __init__(self, resource: Resource) -> None:
        self.resource = resource
        self.spans = endpoint_from_environment("traces")
        self.events = endpoint_from_environment("logs")
        self.metrics = EndpointMetrics(endpoint) if (endpoint := endpoint_from_environment("metrics")) else None

    def delivery(self, trace: SuiteTrace, timeout_s: float) -> Delivery:
        spans, events = (endpoint.send if endpoint else None for endpoint in (self.spans, self.events))
        return Delivery(trace, spans, events, timeout_s, self.resource.attributes)

    def close(self) -> None:
        for endpoint in (self.spans, self.events, self.metrics and self.metrics.endpoint):
            if endpoint:
                endpoint.close()

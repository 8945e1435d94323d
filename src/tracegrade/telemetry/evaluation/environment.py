"""Exporting as the standard OTEL_* variables describe."""

from datetime import datetime, timezone
from typing import Any
from uuid import uuid4

from opentelemetry.sdk.metrics import Counter, Histogram, UpDownCounter, export
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from tracegrade.telemetry.evaluation.channels import ExportedSpans, exported_events
from tracegrade.telemetry.evaluation.delivery import Delivery
from tracegrade.telemetry.exporters import exporter_from_environment, finish_within

STARTED_KEY = "process.creation.time"
READER_OPTIONS: dict[str, Any] = (
    {"cardinality_limits": dict.fromkeys((Counter, UpDownCounter, Histogram), 50_000)}
    if hasattr(export, "CardinalityLimits")
    else {}
)
"""For a metric reader. Our caps on labels keep this limit out of reach; at its own, a newer SDK drops every label."""


def new_resource() -> Resource:
    """Each export and each start of the server has series of its own. They never reset, so their sums are exact."""
    started = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    ours = {"service.name": "tracegrade", "service.instance.id": str(uuid4()), STARTED_KEY: started}
    return Resource.create(ours).merge(OTELResourceDetector().detect())


class Exporters:
    """Raises InputError for a setting that is not supported. A signal that is switched off has None."""

    def __init__(self, resource: Resource) -> None:
        self.resource = resource
        self.spans = exporter_from_environment("traces")
        self.events = exporter_from_environment("logs")
        self.metrics = exporter_from_environment("metrics")

    def delivery(self, suite: str, timeout_s: float) -> Delivery:
        spans = self.spans and ExportedSpans(self.spans, self.resource, suite)
        return Delivery(suite, spans, self.events and exported_events(self.events, self.resource), timeout_s)

    def close(self) -> None:
        finish_within(1, *(exporter.shutdown for exporter in (self.spans, self.events, self.metrics) if exporter))

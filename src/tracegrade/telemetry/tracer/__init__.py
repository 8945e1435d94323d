"""Instrument agents with the OpenTelemetry GenAI conventions, in production and under a suite."""

from tracegrade.telemetry.tracer.facade import OTelTracer
from tracegrade.telemetry.tracer.operations import TracedOperation
from tracegrade.telemetry.tracer.recording import Recording
from tracegrade.telemetry.tracer.replay import NotRecorded, Replay

__all__ = ["NotRecorded", "OTelTracer", "Recording", "Replay", "TracedOperation"]

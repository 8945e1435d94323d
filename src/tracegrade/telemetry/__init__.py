"""OpenTelemetry that tracegrade emits: the tracer, and the results of evaluations."""

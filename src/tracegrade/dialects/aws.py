"""The instrumentation of the AWS SDK, which passes on Bedrock's input count without the cached tokens."""

from tracegrade.dialects.dialect import Dialect

DIALECT = Dialect(
    "AWS SDK",
    prefixes=("rpc.service",),
    cache_apart=True,
    capture_hint="Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and export logs.",
)

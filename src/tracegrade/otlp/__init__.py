"""The wire formats: bytes to spans."""

from tracegrade.otlp.compression import decompress
from tracegrade.otlp.problems import EmptySource, NotTraces, ReadProblem, TooLarge
from tracegrade.otlp.requests import decode_json, decode_protobuf

__all__ = ["EmptySource", "NotTraces", "ReadProblem", "TooLarge", "decode_json", "decode_protobuf", "decompress"]

"""Bytes to spans: finding and opening sources, and reading every container."""

from tracegrade.otlp.compression import decompress
from tracegrade.otlp.problems import EmptySource, NotTraces, Problem, TooLarge
from tracegrade.otlp.requests import decode_json, decode_protobuf, records_of
from tracegrade.otlp.sources import Part, find_parts, read_part

__all__ = [
    "EmptySource",
    "NotTraces",
    "Part",
    "Problem",
    "TooLarge",
    "decode_json",
    "decode_protobuf",
    "decompress",
    "find_parts",
    "read_part",
    "records_of",
]

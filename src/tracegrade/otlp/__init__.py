"""Bytes to spans: finding and opening sources, and reading every container."""

from tracegrade.otlp.compression import decompress
from tracegrade.otlp.problems import EmptySource, NotTraces, Problem, TooLarge
from tracegrade.otlp.requests import decode_json, decode_protobuf
from tracegrade.otlp.sources import find_parts, read_part
from tracegrade.otlp.sources.part import Part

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
]

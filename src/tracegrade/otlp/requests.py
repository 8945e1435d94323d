"""One export request, as a receiver gets it."""

from typing import Literal

from tracegrade.model.spans import Record
from tracegrade.otlp.containers.json_text import read_document
from tracegrade.otlp.problems import ReadProblem, Report, limited


def decode_json(body: bytes, problems: list[ReadProblem]) -> list[Record]:
    """Raises InputError when undecodable. Each span or log record that is left out adds one problem."""
    return read_document(body.removeprefix(b"\xef\xbb\xbf"), _reporter(problems))


def decode_protobuf(body: bytes, signal: Literal["traces", "logs"], problems: list[ReadProblem]) -> list[Record]:
    """Raises InputError when undecodable. Each span or log record that is left out adds one problem."""
    from tracegrade.otlp.protobuf import read_signal

    return read_signal(body, signal, _reporter(problems))


def _reporter(problems: list[ReadProblem]) -> Report:
    return limited(lambda cause: problems.append(ReadProblem("request", "body", cause)))

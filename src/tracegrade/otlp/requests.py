"""One export request, as a receiver gets it."""

from typing import Literal

from tracegrade.model.spans import Record
from tracegrade.otlp.problems import Problem, Report, limited
from tracegrade.otlp.shapes import read_value


def decode_json(body: bytes, problems: list[Problem]) -> list[Record]:
    """Raises InputError when undecodable. Each span or log record that is left out adds one problem."""
    return read_value(body.removeprefix(b"\xef\xbb\xbf"), _reporter(problems))


def decode_protobuf(body: bytes, signal: Literal["traces", "logs"], problems: list[Problem]) -> list[Record]:
    """Raises InputError when undecodable. Each span or log record that is left out adds one problem."""
    from tracegrade.otlp.protobuf import parse, read_message

    return read_message(parse(body, signal), _reporter(problems))


def _reporter(problems: list[Problem]) -> Report:
    return limited(lambda cause: problems.append(Problem("request", "body", cause)))

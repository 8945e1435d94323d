"""One export request, as a receiver gets it."""

from typing import TYPE_CHECKING, Literal

from tracegrade.model.errors import InputError
from tracegrade.model.spans import Record
from tracegrade.otlp.problems import Problem, Report, limited
from tracegrade.otlp.shapes import read_value

if TYPE_CHECKING:
    from google.protobuf.message import Message


def decode_json(body: bytes, problems: list[Problem]) -> list[Record]:
    """Raises InputError when undecodable. Each span or log record that is left out adds one problem."""
    return read_value(body.removeprefix(b"\xef\xbb\xbf"), _reporter(problems))


def decode_protobuf(body: bytes, signal: Literal["traces", "logs"], problems: list[Problem]) -> list[Record]:
    """Raises InputError when undecodable. Each span or log record that is left out adds one problem."""
    from tracegrade.otlp.protobuf import parse

    return records_of(parse(body, signal), problems)


def records_of(message: "Message", problems: list[Problem] | None = None) -> list[Record]:
    """The records of a parsed request. Without a list for problems, a bad span raises InputError."""
    from tracegrade.otlp.protobuf import read_message

    found: list[Problem] = [] if problems is None else problems
    records = read_message(message, _reporter(found))
    if problems is None and found:
        raise InputError(str(found[0]))
    return records


def _reporter(problems: list[Problem]) -> Report:
    return limited(lambda cause: problems.append(Problem("request", "body", cause)))

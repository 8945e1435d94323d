"""The request that a server span stands for."""

import re

from msgspec import Struct

from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.tokens import as_count
from tracegrade.dialects.values import as_text
from tracegrade.model.spans import KIND_CONSUMER, KIND_SERVER, KIND_UNSET, Span

_NAMED = re.compile(r"(?:http )?(GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)\b ?(\S*)", re.IGNORECASE)
_GRPC_CODES = (
    "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED "
    "RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS "
    "UNAUTHENTICATED"
)
_GRPC_NAMES = {key: name for number, name in enumerate(_GRPC_CODES.split()) for key in (str(number), name)}
_SERVERS_FAULTS = {"UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"}


class ServedRequest(Struct, frozen=True, gc=False):
    method: str | None
    """None for a message, a remote call or a socket."""
    route: str
    refused: bool
    """Whether the answer blames the caller, as 4xx does."""
    fault: str | None
    """The status of an answer that blames the server, as 5xx does."""


def request_served(span: Span) -> ServedRequest | None:
    """Some formats and older stores have no span kinds, and then a root that is named like a request is one."""
    serves = span.kind in (KIND_SERVER, KIND_CONSUMER)
    if not (serves or span.kind == KIND_UNSET or not span.parent_id):
        return None
    attributes, named = span.attributes, _NAMED.fullmatch(span.name)
    if not (serves or named):
        return None
    route = as_text(attributes.get("http.route")) or (named and named[2])
    if not (serves or (named and route and not attributes.keys() & {"url.full", "gen_ai.operation.name"})):
        return None
    method = as_text(first_of(attributes, "http.request.method", "http.method")) or (named and named[1].upper())
    status = as_count(first_of(attributes, "http.response.status_code", "http.status_code", "status"))
    if status == 101 or "websocket" in span.name.lower() or attributes.get("url.scheme") in ("ws", "wss"):
        method = None
    path = as_text(first_of(attributes, "url.path", "http.target"))
    return ServedRequest(method or None, route or (path and path.partition("?")[0]) or span.name, *_blame(status, span))


def _blame(status: int | None, span: Span) -> tuple[bool, str | None]:
    code = first_of(span.attributes, "rpc.grpc.status_code", "rpc.response.status_code")
    name = _GRPC_NAMES.get(str(code).upper(), "OK")
    if name != "OK":
        return (False, f"gRPC {name}") if name in _SERVERS_FAULTS else (True, None)
    return 400 <= (status or 0) < 500, f"HTTP {status}" if 500 <= (status or 0) < 600 else None

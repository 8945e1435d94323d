"""Whether the request around a run failed."""

from tracegrade.dialects.http import request_served
from tracegrade.importing.tree import Node


def failure_of(node: Node) -> str | None:
    """A server that answers 4xx has refused the request, which is the caller's fault, whatever its span's status."""
    request = request_served(node.op.span) if node.op.kind is None else None
    status = (request and request.status) or 0
    if 400 <= status < 500:
        return None
    return node.op.error or (f"HTTP {status}" if 500 <= status < 600 else None)

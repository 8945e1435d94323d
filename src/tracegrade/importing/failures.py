"""Requests that failed around a run, or before there was one."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct

from tracegrade.dialects.http import request_served
from tracegrade.importing.tree import Node

Route: TypeAlias = tuple[str, str, str]
"""A service, a method and a path. The last two are empty for runs that no request's span encloses."""

MAX_ROUTES = 10_000
_ID_IN_PATH = re.compile(r"(?<=/)(?!v\d+\b)[\w-]*\d[\w-]*")


def failure_of(node: Node) -> str | None:
    """A server that answers 4xx has refused the request, which is the caller's fault, whatever its span's status."""
    request = request_served(node.op.span) if node.op.kind is None else None
    if request is None:
        return node.op.error
    return None if request.refused else node.op.error or request.fault


def is_http_request(node: Node) -> bool:
    request = request_served(node.op.span)
    return bool(request and request.method)


def routes_of(nodes: Iterable[Node]) -> list[Route]:
    routes = []
    for node in nodes:
        if node.op.kind in (None, "workflow") and (request := request_served(node.op.span)):
            routes.append((service_of(node), request.method or "", _ID_IN_PATH.sub("*", request.route)))
    return routes


def service_of(node: Node) -> str:
    return str(node.op.span.resource.get("service.name", ""))


class Routes(Struct):
    """What is known of where runs come from."""

    with_runs: set[Route] = set()
    without_runs: set[Route] = set()
    """Those that have answered a request with no model call."""

    def merge(self, other: "Routes") -> None:
        for ours, theirs in ((self.with_runs, other.with_runs), (self.without_runs, other.without_runs)):
            if len(ours) < MAX_ROUTES:
                ours |= theirs

    def judge(self, failed: list[Route]) -> Literal["run", "guess", "no run"]:
        """Of a request that failed before any call. Where a service's runs show no route, any POST may be theirs."""
        if not self.with_runs.isdisjoint(failed):
            return "run"
        unplaced = (route for route in failed if route[1] == "POST" and route not in self.without_runs)
        return "guess" if any((service, "", "") in self.with_runs for service, _, _ in unplaced) else "no run"

"""What the server is told: where to listen, when to grade and what to keep."""

import hmac
import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tracegrade.model.errors import InputError

TOKEN_VARIABLE = "TRACEGRADE_SERVER_TOKEN"

_ADDRESS = re.compile(r"(?:\[([\da-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        if not (match := _ADDRESS.fullmatch(text.strip())) or int(match[3]) > 65535:
            raise InputError(f"{text!r} is not an address. Write HOST:PORT, as in 127.0.0.1:4318 or [::1]:4318.")
        return cls(match[1] or match[2], int(match[3]))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """The flags of `tracegrade serve`, which holds their defaults."""

    data: Path
    http: Address | None
    grpc: Address | None
    metrics: Address | None
    ui: Address | None
    trace_url: str | None
    token: str | None = field(repr=False)
    allow_unauthenticated: bool
    quiet_s: float
    deadline_s: float
    retention_s: float
    max_store_bytes: int
    max_body_bytes: int
    max_backlog: int
    judge_sample: float
    workers: int
    emit_otlp: bool
    emit_reasons: bool

    def __post_init__(self) -> None:
        exposed = [address for address in (self.http, self.grpc, self.metrics) if address and not address.is_loopback]
        if exposed and not (self.token or self.allow_unauthenticated):
            raise InputError(
                f"{exposed[0]} can be reached from other machines. "
                f"Set {TOKEN_VARIABLE} to a bearer token, or pass --allow-unauthenticated."
            )
        if self.deadline_s < self.quiet_s:
            raise InputError("--deadline cannot be shorter than --quiet-time.")

    def admits(self, authorization: str) -> bool:
        if not self.token:
            return True
        scheme, _, token = authorization.partition(" ")
        offered, expected = (text.strip().encode(errors="replace") for text in (token, self.token))
        return scheme.lower() == "bearer" and hmac.compare_digest(offered, expected)

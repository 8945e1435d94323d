"""What the app shows, where it listens, and its token."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tracegrade.model.errors import InputError, import_extra
from tracegrade.server.settings import TOKEN_VARIABLE, Address

UI_TOKEN_VARIABLE = "TRACEGRADE_UI_TOKEN"


@dataclass(frozen=True)
class AppSettings:
    folder: Path
    name: str
    trace_url: str | None = None
    otlp: Address | None = None
    """Where a server takes traces over HTTP."""
    labels_file: Path | None = None
    """Labels are appended to it too, when the folder is temporary."""


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    address: Address
    token: str = field(repr=False)
    link: str = field(repr=False)
    """To print. It holds the token only if that was made here."""


@contextmanager
def listening(address: Address, flag: str) -> Iterator[Listener]:
    """Requests wait from now on, until the app runs."""
    import_extra("aiohttp", "server")
    given = os.environ.get(UI_TOKEN_VARIABLE, "").strip()
    if given and given == os.environ.get(TOKEN_VARIABLE, "").strip():
        raise InputError(f"{UI_TOKEN_VARIABLE} is the same as {TOKEN_VARIABLE}, so every agent could read all runs.")
    try:
        bound = socket.create_server(address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"Cannot listen on {address}: {cause}. Choose another address with {flag}.") from None
    with bound:
        address, token = Address(address.host, bound.getsockname()[1]), given or secrets.token_urlsafe(24)
        reached = Address("localhost", address.port) if address.host in ("0.0.0.0", "::") else address
        yield Listener(bound, address, token, f"http://{reached}/" + ("" if given else f"?token={token}"))

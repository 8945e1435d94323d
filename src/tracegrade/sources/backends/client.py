"""GET requests to a backend, with the user's headers and retries."""

import os
import re
import time
from http.client import HTTPException, IncompleteRead
from ssl import SSLCertVerificationError
from typing import TypeVar
from urllib.error import HTTPError
from urllib.parse import unquote, urlencode
from urllib.request import Request, urlopen

from msgspec.json import Decoder

from tracegrade.model.errors import InputError
from tracegrade.model.spans import Record
from tracegrade.otlp.compression import decompress
from tracegrade.otlp.containers import json_text
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import MAX_RECORD_BYTES, TOO_LARGE, Damage, Problem, TooLarge
from tracegrade.otlp.shapes.decoding import decode

T = TypeVar("T")

HEADERS_VARIABLE = "TRACEGRADE_BACKEND_HEADERS"
RETRY_SECONDS = (0.25, 1.0, 3.0, 8.0)
_TIMEOUT_SECONDS = _LONGEST_WAIT_SECONDS = 60
_PASSING_FAILURES = (408, 429, 500, 502, 503, 504)
_HEADER = re.compile(r"([\w-]+) *= *([ -~]*)", re.ASCII)


class Client:
    def __init__(self, name: str, url: str, problems: list[Problem]) -> None:
        self.name = name
        self._url = url.rstrip("/")
        self._problems = problems
        self._headers = _headers()

    def lose(self, place: str, cause: str) -> None:
        self._problems.append(Problem(self.name, place, cause))

    def answer(self, decoder: "Decoder[T]", path: str, query: dict[str, object] | None = None) -> T:
        if (body := self.get(path, query)) is None:
            raise InputError(f"{self.name} has no {path}: give the address of its query API.")
        try:
            return decode(decoder, body)
        except Damage as damage:
            raise InputError(f"{self.name} gave an unexpected answer to {path}: {damage}.") from None

    def records(self, body: bytes, place: str) -> list[Record]:
        findings = Findings()
        records = [record for batch in json_text.read(Cursor(iter([body])), findings) for record in batch]
        for _, _, cause in findings.losses:
            self.lose(place, cause)
        return records

    def get(self, path: str, query: dict[str, object] | None = None) -> bytes | None:
        """The body, or None for 404. Raises TooLarge past the size limit, and InputError once retries are spent."""
        request = Request(self._url + path + (f"?{urlencode(query)}" if query else ""))
        request.add_header("Accept", "application/json")
        request.add_header("Accept-Encoding", "gzip")
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        for wait in (*RETRY_SECONDS, None):
            try:
                return _fetch(request)
            except HTTPError as error:
                with error:
                    if error.code == 404:
                        return None
                    cause, passing = self._refusal(error), error.code in _PASSING_FAILURES
                if wait is not None and (asked := error.headers.get("Retry-After", "")).isdecimal():
                    wait = min(float(asked), _LONGEST_WAIT_SECONDS)
            except (OSError, HTTPException, Damage) as error:
                reason = getattr(error, "reason", error)
                cause, passing = str(reason), not isinstance(reason, SSLCertVerificationError)
            if wait is None or not passing:
                break
            time.sleep(wait)
        raise InputError(f"{self.name} failed on {path}: {cause}")

    def _refusal(self, error: HTTPError) -> str:
        if error.code in (401, 403):
            return f"HTTP {error.code}. Put its credentials in {HEADERS_VARIABLE}."
        try:
            said = decompress(error.read(65536)).decode(errors="replace")
        except (OSError, HTTPException, InputError):
            said = ""
        # A server may quote the request's headers back.
        for secret in {word for value in self._headers.values() for word in value.split()}:
            said = said.replace(secret, "***")
        return f"HTTP {error.code} {said.strip()[:200]!r}"


def _fetch(request: Request) -> bytes:
    with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        body = response.read(MAX_RECORD_BYTES + 1)
        if len(body) > MAX_RECORD_BYTES:
            raise TooLarge(TOO_LARGE)
        if response.length:
            raise IncompleteRead(b"", response.length)
    return decompress(body)


def _headers() -> dict[str, str]:
    """In the syntax of OTEL_EXPORTER_OTLP_HEADERS."""
    entries = [entry for entry in os.environ.get(HEADERS_VARIABLE, "").split(",") if entry.strip()]
    pairs = [(found[1], found[2]) for entry in entries if (found := _HEADER.fullmatch(unquote(entry).strip()))]
    if len(pairs) < len(entries):
        raise InputError(f"{HEADERS_VARIABLE} must be name=value pairs between commas, in printable ASCII.")
    return dict(pairs)

"""GET requests to a backend, with the user's credentials and retries."""

import os
import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from http.client import HTTPException, HTTPResponse, IncompleteRead
from ssl import SSLCertVerificationError
from typing import TypeVar
from urllib.error import HTTPError
from urllib.parse import unquote, urlencode
from urllib.request import Request, urlopen

from msgspec import Struct
from msgspec.json import Decoder

from tracegrade.model.errors import InputError
from tracegrade.model.spans import Record
from tracegrade.otlp.budget import gather, refuse_crowding
from tracegrade.otlp.compression import decompress
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import MAX_RECORD_BYTES, MIB, TOO_LARGE, Damage, ReadProblem, TooLarge
from tracegrade.otlp.shapes.decoding import decode
from tracegrade.sources.exports import Exports, RowReader
from tracegrade.sources.exports.cells import Row
from tracegrade.sources.stream import batches
from tracegrade.sources.unpacking import unwrapped

T = TypeVar("T")
Query = Mapping[str, object]

HEADERS_VARIABLE = "TRACEGRADE_BACKEND_HEADERS"
RETRY_SECONDS = (0.25, 1.0, 3.0, 8.0)
RATE_LIMIT_SECONDS = (1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0, 60.0)
_TIMEOUT_SECONDS, _STREAM_TIMEOUT_SECONDS, _LONGEST_WAIT_SECONDS = 60, 600, 120
_PASSING_FAILURES = (408, 500, 502, 503, 504)
_ABSENT = (404, 501)
_HEADER = re.compile(r"([\w-]+) *= *([ -~]*)", re.ASCII)


class Credentials(Struct, frozen=True):
    variables: str = HEADERS_VARIABLE
    """Where the user is told to put them."""
    headers: dict[str, str] = {}
    secret: str = ""
    """What the headers hold in encoded form, and a server may quote decoded."""


def basic_credentials(user_variable: str, secret_variable: str, default_user: str = "") -> Credentials:
    user, secret = (os.environ.get(name, "").strip() for name in (user_variable, secret_variable))
    token = b64encode(os.fsencode(f"{user or default_user}:{secret}")).decode()
    headers = {"Authorization": f"Basic {token}"} if user or secret else {}
    return Credentials(f"{user_variable} and {secret_variable}", headers, secret)


def headers_in(variable: str) -> dict[str, str]:
    """In the syntax of OTEL_EXPORTER_OTLP_HEADERS."""
    entries = [entry for entry in os.environ.get(variable, "").split(",") if entry.strip()]
    pairs = [(found[1], found[2]) for entry in entries if (found := _HEADER.fullmatch(unquote(entry).strip()))]
    if len(pairs) < len(entries):
        raise InputError(f"{variable} must be name=value pairs between commas, in printable ASCII.")
    return dict(pairs)


class Client:
    def __init__(self, name: str, url: str, credentials: Credentials, problems: list[ReadProblem]) -> None:
        self.name = name
        self._url = url.rstrip("/")
        self._credentials = credentials
        self._problems = problems
        self._headers = credentials.headers | headers_in(HEADERS_VARIABLE)
        if not all(value.isascii() and value.isprintable() for value in self._headers.values()):
            raise InputError(f"{credentials.variables} must be printable ASCII.")

    def lose(self, place: str, cause: str) -> None:
        self._problems.append(ReadProblem(self.name, place, self._without_secrets(cause)))

    def answer(self, decoder: "Decoder[T]", path: str, query: Query | None = None) -> T:
        if (answer := self.optional_answer(decoder, path, query)) is None:
            raise self._no_such(path)
        return answer

    def optional_answer(self, decoder: "Decoder[T]", path: str, query: Query | None = None) -> T | None:
        """None from a server that lacks the path. Raises TooLarge for an answer that cannot be held."""
        if (body := self.get(path, query)) is None:
            return None
        refuse_crowding(body)
        try:
            return decode(decoder, body)
        except Damage as damage:
            raise InputError(f"{self.name} gave an unexpected answer to {path}: {damage}.") from None

    def records(self, body: bytes, place: str) -> list[Record]:
        return gather((record for batch in self._read(iter([body]), place) for record in batch), len(body))

    def records_of_rows(self, rows: Iterable[Row], read_row: RowReader, place: str) -> list[Record]:
        records: list[Record] = []
        for row in rows:
            try:
                records += read_row(row, lambda cause: self.lose(place, cause))
            except Damage as damage:
                self.lose(place, f"a row was left out: {damage}")
        return records

    def stream(self, path: str, query: Query, place: str) -> Iterator[list[Record]]:
        """The records of an answer of any size. One that breaks off is a loss."""
        if (
            response := self._send(path, query, lambda request: urlopen(request, timeout=_STREAM_TIMEOUT_SECONDS))
        ) is None:
            raise self._no_such(path)
        with response:
            yield from self._read(_chunks(response), place)

    def get(self, path: str, query: Query | None = None) -> bytes | None:
        """The body, or None for 404. Raises TooLarge past the size limit, and InputError once retries are spent."""
        return self._send(path, query, _fetch)

    def _read(self, chunks: Iterator[bytes], place: str) -> Iterator[list[Record]]:
        cursor, findings = unwrapped(Cursor(chunks)), Findings()
        yield from batches(Exports().read_json(cursor, findings), cursor, findings)
        for cause in filter(None, [*(cause for _, _, cause in findings.losses), cursor.failure]):
            self.lose(place, cause)

    def _send(self, path: str, query: Query | None, send: Callable[[Request], T]) -> T | None:
        request = Request(self._url + path + (f"?{urlencode(query, doseq=True)}" if query else ""))
        request.add_header("Accept", "application/json")
        request.add_header("Accept-Encoding", "gzip")
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        after_failure, after_rate_limit = iter(RETRY_SECONDS), iter(RATE_LIMIT_SECONDS)
        while True:
            try:
                return send(request)
            except HTTPError as error:
                with error:
                    if error.code in _ABSENT:
                        return None
                    cause = self._refusal(error)
                waits = after_rate_limit if error.code == 429 else after_failure
                wait = next(waits, None) if error.code in (429, *_PASSING_FAILURES) else None
                if wait is not None and (asked := error.headers.get("Retry-After", "")).isdecimal():
                    wait = min(float(asked), _LONGEST_WAIT_SECONDS)
            except TooLarge:
                raise
            except (OSError, HTTPException, Damage) as error:
                reason = getattr(error, "reason", error)
                cause = self._without_secrets(str(reason))
                wait = None if isinstance(reason, SSLCertVerificationError) else next(after_failure, None)
            if wait is None:
                raise InputError(f"{self.name} failed on {path}: {cause}")
            time.sleep(wait)

    def _no_such(self, path: str) -> InputError:
        return InputError(f"{self.name} has no {path}: give the address of its query API.")

    def _refusal(self, error: HTTPError) -> str:
        if error.code in (401, 403):
            return f"HTTP {error.code}. Put its credentials in {self._credentials.variables}."
        try:
            said = decompress(error.read(65536)).decode(errors="replace")
        except (OSError, HTTPException, InputError):
            said = ""
        return f"HTTP {error.code} {self._without_secrets(said).strip()[:200]!r}"

    def _without_secrets(self, text: str) -> str:
        """A server may quote the request's headers back."""
        words = {word for value in self._headers.values() for word in value.split()} | {self._credentials.secret}
        for secret in sorted(filter(None, words), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def _fetch(request: Request) -> bytes:
    with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        body = response.read(MAX_RECORD_BYTES + 1)
        if len(body) > MAX_RECORD_BYTES:
            raise TooLarge(TOO_LARGE)
        if response.length:
            raise IncompleteRead(b"", response.length)
    return decompress(body)


def _chunks(response: HTTPResponse) -> Iterator[bytes]:
    try:
        while chunk := response.read1(MIB):
            yield chunk
        if response.length:
            raise IncompleteRead(b"", response.length)
    except (OSError, HTTPException) as error:
        raise Damage(f"the answer broke off ({type(error).__name__})") from None

"""Backend addresses, such as jaeger+http://localhost:16686."""

import re
from collections.abc import Iterator

from tracegrade.model.errors import InputError, suggest
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.otlp.problems import ReadProblem
from tracegrade.sources.part import Part

_ADDRESS = re.compile(r"(\w+)\+https?://")
_PLAIN_ADDRESS = re.compile(r"\w+\+https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[\w./~%-]*)?", re.ASCII)


class BackendPart(Part, frozen=True, kw_only=True):
    selection: Selection

    def read(self, problems: list[ReadProblem]) -> Iterator[list[Record]]:
        from tracegrade.sources.backends import BACKENDS, Client

        kind, _, url = self.name.partition("+")
        backend = BACKENDS[kind]
        return filter(None, backend.pull(Client(self.name, url, backend.credentials(), problems), self.selection))


def find(source: str, selection: Selection) -> list[Part] | None:
    if not (address := _ADDRESS.match(source)):
        return None
    from tracegrade.sources.backends import BACKENDS

    if address[1] not in BACKENDS:
        raise InputError(f"{address[1]!r} is not a known backend. {suggest(address[1], BACKENDS)}")
    if not _PLAIN_ADDRESS.fullmatch(source):
        # The address is not quoted, as it may hold a password.
        variables = BACKENDS[address[1]].credentials().variables
        raise InputError(f"Write the address as {address[0]}HOST:PORT/PREFIX, and credentials in {variables}.")
    if selection.since_ns is None:
        raise InputError(f"{source} needs a time range: give its start with --since.")
    return [BackendPart(name=source, selection=selection)]

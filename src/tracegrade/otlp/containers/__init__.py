"""How records lie in a stream of bytes: a module for each layout, told apart by the first bytes."""

from collections.abc import Iterator
from typing import BinaryIO, Protocol

from tracegrade.model.spans import Record
from tracegrade.otlp.containers import bare_protobuf, json_text, length_prefixed
from tracegrade.otlp.cursor import Cursor, Findings

HEAD_BYTES = 1 << 20


class Container(Protocol):
    def recognises(self, head: bytes) -> bool: ...

    def read(self, cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
        """A list for each record, empty when it was lost or holds nothing of use."""

    def boundaries(self, file: BinaryIO, size: int, step: int) -> Iterator[int]:
        """Offsets about `step` apart at which reading can begin."""


CONTAINERS: dict[str, Container] = {"length-prefixed": length_prefixed, "protobuf": bare_protobuf, "json": json_text}


def container_of(head: bytes) -> str | None:
    return next((name for name, container in CONTAINERS.items() if container.recognises(head)), None)

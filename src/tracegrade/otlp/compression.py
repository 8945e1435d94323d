"""gzip and zstd, undone a little at a time so that memory stays bounded."""

import zlib
from collections.abc import Iterator
from typing import Any

from tracegrade.model.errors import InputError
from tracegrade.otlp.cursor import Cursor
from tracegrade.otlp.problems import MAX_RECORD_BYTES, MIB, Damage, TooLarge

_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}


def compression_of(head: bytes) -> str | None:
    return _MAGIC.get(head[:2]) or _MAGIC.get(head[:4])


def decompress(body: bytes, encoding: str | None = None, limit: int = MAX_RECORD_BYTES) -> bytes:
    """Undo a Content-Encoding, or with none given whatever the first bytes show.

    Raises TooLarge past `limit` bytes, and InputError for damage or an unknown encoding.
    """
    encoding = (encoding or compression_of(body) or "identity").strip().lower()
    pieces, size = [], 0
    for piece in [body] if encoding == "identity" else inflate(Cursor(iter([body])), encoding):
        size += len(piece)
        if size > limit:
            raise TooLarge(f"the data is larger than the limit of {limit / MIB:g} MiB once decompressed")
        pieces.append(piece)
    return b"".join(pieces)


def inflate(source: Cursor, encoding: str) -> Iterator[bytes]:
    """The contents of every frame in turn."""
    start_frame, failure, step = _codec(encoding)
    while data := source.take(step):
        frame = start_frame()
        try:
            yield frame.decompress(data)
            while not frame.eof:
                if not (data := source.take(step)):
                    raise Damage(f"the {encoding} data is cut short")
                yield frame.decompress(data)
        except failure as error:
            raise Damage(f"the {encoding} data is damaged ({error})") from None
        source.position -= len(frame.unused_data)
    if source.failure:
        raise Damage(source.failure)


def _codec(encoding: str) -> tuple[Any, type[Exception], int]:
    """How to start a frame, what it raises, and a step of input that cannot grow past 32 MiB."""
    if encoding in ("gzip", "deflate"):
        return lambda: zlib.decompressobj(zlib.MAX_WBITS | 32), zlib.error, 4096
    if encoding == "zstd":
        import zstandard

        return zstandard.ZstdDecompressor().decompressobj, zstandard.ZstdError, 1024
    raise InputError(f"the encoding {encoding[:40]!r} is not supported: use gzip, zstd or deflate")

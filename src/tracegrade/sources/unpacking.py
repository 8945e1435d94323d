"""What a file may be wrapped in: compression, another encoding of its text, or an archive."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, iterdecode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, cast

from tracegrade.otlp.compression import compression_of, inflate
from tracegrade.otlp.cursor import Cursor
from tracegrade.otlp.problems import MAX_RECORD_BYTES, MIB, Damage

MAX_LAYERS = 3

_BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)")
_STAMP = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+Z (?=\{)")
_OTHER_PACKINGS = {
    b"7z\xbc\xaf\x27\x1c": "7-Zip",
    b"Rar!\x1a\x07": "RAR",
    b"\x04\x22\x4d\x18": "LZ4",
    b"\xff\x06\0\0sNaPpY": "Snappy",
    b"\x1f\x9d": "compress",
    b"LZIP": "lzip",
    b"\x89LZO": "lzop",
    b"\x5d\0\0": "LZMA",
}


def unwrapped(cursor: Cursor) -> Cursor:
    for _ in range(MAX_LAYERS):
        head = cursor.peek(4096)
        if compression := compression_of(head):
            cursor = Cursor(inflate(cursor, compression))
        elif head.startswith(b"\xfd7zXZ\0") or _BZIP2.match(head):
            cursor = Cursor(_expand(cursor, "bzip2" if head.startswith(b"B") else "xz"))
        elif head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and b"\0" in head:
            cursor = Cursor(text.encode() for text in iterdecode(_rest(cursor), "utf-16", "replace"))
        elif _STAMP.match(head) and b'imeUnixNano"' in cursor.peek(MIB):
            cursor = Cursor(_without_stamps(cursor))
        else:
            break
    return cursor


def unknown_packing(head: bytes) -> str | None:
    """The name of what still wraps a stream that has been unwrapped as far as it can be."""
    return compression_of(head) or next(
        (name for magic, name in _OTHER_PACKINGS.items() if head.startswith(magic)), None
    )


def _rest(cursor: Cursor) -> Iterator[bytes]:
    yield from iter(partial(cursor.take, MIB), b"")
    if cursor.failure:
        raise Damage(cursor.failure)


def _expand(cursor: Cursor, name: str) -> Iterator[bytes]:
    import bz2
    import lzma

    try:
        with (lzma.LZMAFile if name == "xz" else bz2.BZ2File)(cursor.as_file()) as file:
            yield from iter(partial(file.read1, MIB), b"")
    except EOFError:
        raise Damage(f"the {name} data is cut short") from None
    except (OSError, lzma.LZMAError) as error:
        raise Damage(f"the {name} data is damaged ({error})") from None
    if any(chunk.strip(b"\0") for chunk in _rest(cursor)):
        raise Damage(f"the {name} data is damaged")


def _without_stamps(cursor: Cursor) -> Iterator[bytes]:
    """CloudWatch's export to S3 puts the time before each line. Lines that are not JSON are the application's own."""
    for line in iter(partial(cursor.as_file().readline, MAX_RECORD_BYTES), b""):
        stamp = _STAMP.match(line)
        yield line[stamp.end() :] if stamp else line if b"UnixNano" in line else b"\n"
    yield from _rest(cursor)


def archive_kind(head: bytes) -> str | None:
    return "zip" if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) else "tar" if head[257:262] == b"ustar" else None


def members(kind: str, cursor: Cursor, original: BinaryIO | None) -> Iterator[tuple[str, Iterator[bytes]]]:
    """The name and contents of each file in an archive. Nothing is written under those names. Raises Damage."""
    import tarfile
    import zipfile

    with _as_damage(kind):
        if kind == "zip":
            with seekable(cursor, original) as file, zipfile.ZipFile(file) as archive:
                for entry in archive.infolist():
                    yield entry.filename, _member(kind, partial(archive.open, entry))
            return
        with tarfile.open(fileobj=cursor.as_file(), mode="r|", ignore_zeros=True) as tar:
            for member in tar:
                if member.isfile():
                    yield member.name, _member(kind, partial(tar.extractfile, member))
        # Cut between two files, it lacks only the empty blocks that end it.
        if not _has_ending(tar, cursor):
            raise Damage("the tar archive is cut short")


def _has_ending(tar: Any, cursor: Cursor) -> bool:
    last = tar.members[-1] if tar.members else None
    return last is None or bool(cursor.offset >= last.offset_data + last.size + 1024)


def _member(kind: str, open_member: Any) -> Iterator[bytes]:
    with _as_damage(kind), open_member() as file:
        yield from iter(partial(file.read, MIB), b"")


@contextmanager
def _as_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except Damage:
        raise
    except Exception as error:  # Each method of compression has errors of its own.
        raise Damage(f"the {kind} archive cannot be read ({error})") from None


@contextmanager
def seekable(cursor: Cursor, original: BinaryIO | None) -> Iterator[BinaryIO]:
    """The whole stream as a file, for formats whose index comes last. `original` is that file, if there is one."""
    if original:
        original.seek(0)
        yield original
        return
    from tempfile import TemporaryFile

    with TemporaryFile() as copy:
        copy.writelines(_rest(cursor))
        yield cast(BinaryIO, copy)

"""Object stores and other file systems, through fsspec."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.sources.part import Part
from tracegrade.sources.stream import StreamPart
from tracegrade.sources.unread import is_passed_over

_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")
_SECRETS = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*")


class RemotePart(StreamPart, frozen=True, kw_only=True):
    url: str
    """The source as given, from which any process can rebuild the file system."""
    path: str

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with _explained(self.name):
            system = _file_system(self.url)[0]
            # Without ranges, a web server's answer can only be streamed.
            options = {"block_size": 0} if self.size is None else {}
            with system.open(self.path, "rb", **options) as file:
                yield file


def find(source: str, selection: Selection) -> list[Part] | None:
    if not _URL.match(source):
        return None
    with _explained(_SECRETS.sub("", source)):
        system, root = _file_system(source)
        if source.startswith(("http://", "https://")):
            return [_part(source, system, root, None, named=True)]
        if any(wildcard in root for wildcard in "*?[") and not system.exists(root):
            matches = system.glob(root, detail=True)
        elif (entry := system.info(root))["type"] != "directory":
            return [_part(source, system, root, entry["size"], named=True)]
        else:
            matches = {root: entry}
        files = _files(system, root, matches)
        return [_part(source, system, path, files[path], named=False) for path in sorted(files)]


def _files(system: Any, root: str, matches: dict[str, Any]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    fixed = re.split(r"[*?[]", root)[0].rstrip("/").count("/") + 1
    for match, entry in matches.items():
        inside = system.find(match, detail=True) if entry["type"] == "directory" else {match: entry}
        for path, file in inside.items():
            if file["type"] != "directory" and not any(map(is_passed_over, path.split("/")[fixed:])):
                sizes[path] = file["size"]
    return sizes


def _part(source: str, system: Any, path: str, size: int | None, *, named: bool) -> RemotePart:
    location = path if "://" in path else system.unstrip_protocol(path)
    name, portable = _SECRETS.sub("", location), not source.startswith("memory:")
    return RemotePart(name=name, location=location, url=source, path=path, size=size, named=named, portable=portable)


def _file_system(url: str) -> Any:
    from fsspec.core import url_to_fs

    return url_to_fs(url)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist or cannot be reached.") from None
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(f"{name} cannot be read: {_SECRETS.sub('', str(error)) or type(error).__name__}") from None

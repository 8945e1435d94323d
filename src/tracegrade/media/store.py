"""Which media a case has, and the folder that holds each file once, under its SHA-256."""

import os
import re
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import TypeAlias

import msgspec

from tracegrade.files.writing import atomic_write
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.runs import Media

Folder: TypeAlias = str | os.PathLike[str]

MEDIA_KEY = "_media"
"""Where a case's metadata lists the files attached to it."""

MAX_BYTES = 100_000_000


class UnusableMedia(InputError):
    """The content is absent, damaged, of an unknown kind or past a limit."""


def folder_beside(report_path: str | os.PathLike[str]) -> Path:
    """`out/report.json` keeps its media in `out/report.media`."""
    path = Path(report_path)
    return path.parent / f"{path.name.removesuffix('.json')}.media"


def use_folder(evaluators: Iterable[object], folder: Folder) -> None:
    """Tell the judges where media is kept. One that was given a `media_dir` keeps it."""
    for evaluator in evaluators:
        if getattr(evaluator, "media_dir", "") is None:
            vars(evaluator)["media_dir"] = str(Path(folder).absolute())


def media_of(case: EvalCase) -> list[Media]:
    """What is attached to the case, then what its run's messages held. An unreadable list is one unknown item."""
    try:
        attached = case.metadata.get(MEDIA_KEY)
        found = msgspec.convert(attached, list[Media]) if attached else []
        found += run.media if (run := case.run) else []
    except msgspec.ValidationError:
        found = [Media()]
    return list({media.digest or media: media for media in found}.values())


def save(content: bytes, folder: Folder, media_type: str | None = None) -> Media:
    digest = sha256(content).hexdigest()
    path = Path(folder, digest)
    if not path.is_file() or path.stat().st_size != len(content):
        with atomic_write(path) as file:
            file.write(content)
    return Media(media_type, digest, len(content))


def load(media: Media, folder: Folder | None) -> bytes:
    """The content, checked against its digest. A report may name anything as a digest, so its form is checked too."""
    if media.digest is None:
        raise UnusableMedia("it is a link, and links are never fetched" if media.uri else "it was not recorded")
    if not re.fullmatch("[0-9a-f]{64}", media.digest):
        raise UnusableMedia("its digest is not a SHA-256")
    if folder is None:
        raise UnusableMedia("no media folder was given (media_dir)")
    content = read_file(Path(folder, media.digest))
    if sha256(content).hexdigest() != media.digest:
        raise UnusableMedia("its file was changed after it was stored")
    return content


def read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise UnusableMedia(f"there is no such file in {path.parent}")
        if path.stat().st_size > MAX_BYTES:
            raise UnusableMedia(f"it is larger than {MAX_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise UnusableMedia(f"it cannot be read: {error.strerror}") from None

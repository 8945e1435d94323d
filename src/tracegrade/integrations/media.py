"""Attaching files to cases, checking them, and keeping them beside a report."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from tracegrade.media import (
    MEDIA_KEY,
    MediaInfo,
    UnusableMedia,
    describe,
    folder_beside,
    load,
    media_of,
    save,
    use_folder,
)
from tracegrade.media.store import Folder, read_file
from tracegrade.model.cases import EvalCase
from tracegrade.model.runs import Media
from tracegrade.report import ReportReader

__all__ = ["attach", "check", "folder_beside", "media_of", "store_beside", "use_folder"]


def attach(case: EvalCase, *files: str | os.PathLike[str], folder: Folder) -> EvalCase:
    """A copy of the case that is bound to the files' content: other content gives another case digest."""
    attached = list(case.metadata.get(MEDIA_KEY, []))
    for file in files:
        try:
            content = read_file(Path(file))
            entry = msgspec.to_builtins(save(content, folder, describe(content).media_type))
        except UnusableMedia as error:
            raise UnusableMedia(f"Cannot attach {file}: {error}.") from None
        if entry not in attached:
            attached.append(entry)
    return replace(case, metadata={**case.metadata, MEDIA_KEY: attached})


def check(case: EvalCase, folder: Folder) -> list[MediaInfo]:
    """What each of the case's media is. Raises UnusableMedia for one that is absent, changed or damaged."""
    found = []
    for number, media in enumerate(media_of(case), 1):
        try:
            found.append(describe(load(media, folder)))
        except UnusableMedia as error:
            raise UnusableMedia(f"Cannot use media {number} of the case: {error}.") from None
    return found


def store_beside(report_path: str | os.PathLike[str], folder: Folder) -> Path:
    """Copy what a saved report's cases use from `folder` to the report's own folder, which is returned."""
    target = folder_beside(report_path)
    for media in _stored_media(ReportReader(report_path)):
        try:
            save(load(media, folder), target)
        except UnusableMedia as error:
            raise UnusableMedia(f"Cannot store media {media.digest!r:.18}...: {error}.") from None
    return target


def _stored_media(report: ReportReader) -> Iterable[Media]:
    cases = (trial.evaluation_case for result in report for trial in result.trials)
    return {media.digest: media for case in cases for media in media_of(case) if media.digest}.values()

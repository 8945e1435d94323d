"""Inline images, documents and sound are kept by digest, so that they neither swell a report nor pose as text."""

import binascii
import re
from hashlib import sha256
from pathlib import Path
from typing import Any

from tracegrade.dialects.shapes.model import Attachment
from tracegrade.dialects.values import decode, is_placeholder, to_json
from tracegrade.media import save
from tracegrade.model.patterns import pattern
from tracegrade.model.runs import Media

SMALLEST_INLINE = 256
_SHORTEST_DATA = 200
_DATA_URI = r"data:(?P<type>[\w.+-]+/[\w.+-]+)(?:;[\w=-]+)*;base64,"
# How PNG, JPEG, GIF, RIFF, PDF, MP3 and Ogg files begin in base64.
_INLINE = pattern(
    rf"(?:{_DATA_URI}|(?=iVBOR|/9j/|R0lG|UklG|JVBER|SUQz|T2dn))(?P<data>[A-Za-z0-9+/]{{{_SHORTEST_DATA},}}=*)"
)
_MARKS = (";base64,", "iVBOR", "/9j/", "R0lG", "UklG", "JVBER", "SUQz", "T2dn")
_ATTACHED = pattern(rf"(?:{_DATA_URI})?(?P<data>[\w+/\s-]+={{0,2}})\s*", re.ASCII)


class MediaList:
    """The distinct media of one run."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.items: dict[Media, None] = {}

    def add(self, attachment: Attachment) -> Media:
        media_type, location = attachment.media_type, attachment.location
        if location is None or is_placeholder(location):
            media = Media(media_type)
        elif (inline := _ATTACHED.fullmatch(location)) and (inline["type"] or not location.startswith("file")):
            media = self._inline(inline["type"] or media_type, inline["data"])
        else:
            media = Media(media_type, uri=location[:2048])
        self.items[media] = None
        return media

    def _inline(self, media_type: str | None, encoded: str) -> Media:
        try:
            content = binascii.a2b_base64(encoded.replace("-", "+").replace("_", "/") + "==")
        except binascii.Error:
            return Media(media_type)
        if self.folder:
            return save(content, self.folder, media_type)
        return Media(media_type, sha256(content).hexdigest(), len(content))

    def take_from(self, value: Any) -> Any:
        """The value with a short note in place of any media pasted into its text."""
        text = value if type(value) is str else to_json(value)
        if len(text) < SMALLEST_INLINE or not (_has_long_word(text) and any(mark in text for mark in _MARKS)):
            return value
        shortened = _INLINE.sub(lambda found: f"[media {self.add(Attachment(None, found[0])).digest}]", text)
        return shortened if type(value) is str else decode(shortened)


def _has_long_word(text: str) -> bool:
    """Rules out prose in a tenth of the time that looking for the marks takes."""
    start = 0
    while start + _SHORTEST_DATA <= len(text):
        if not (start := text.rfind(" ", start, start + _SHORTEST_DATA) + 1):
            return True
    return False

"""Media as small JPEG pictures, for a page or a judge. They are drawn afresh, so no metadata goes with them."""

from base64 import b64encode
from io import BytesIO
from typing import TYPE_CHECKING

from tracegrade.media.decoders import MediaInfo, open_content
from tracegrade.media.store import Folder, UnusableMedia, load
from tracegrade.model.errors import MissingExtra
from tracegrade.model.runs import Media

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PAGES = 20
SAMPLED_FRAMES = 8
PICTURE_SIDE = 1568
THUMBNAIL_SIDE = 240


def describe(content: bytes) -> MediaInfo:
    """What the content really is. Its first picture is drawn, to see that it can be."""
    with open_content(content) as (info, draw):
        if info.pictures:
            draw(0, THUMBNAIL_SIDE)
        return info


def pictures_of(content: bytes) -> tuple[MediaInfo, list[str]]:
    """As data URIs: an image, every page of a PDF, or evenly spaced frames from the first to the last."""
    with open_content(content) as (info, draw):
        if info.kind == "pdf" and info.pictures > MAX_PAGES:
            raise UnusableMedia(f"it has {info.pictures} pages, and the limit is {MAX_PAGES}")
        count = info.pictures if info.kind == "pdf" else min(info.pictures, SAMPLED_FRAMES)
        indexes = (step * (info.pictures - 1) // max(count - 1, 1) for step in range(count))
        return info, [_data_uri(draw(index, PICTURE_SIDE), PICTURE_SIDE, quality=90) for index in indexes]


def thumbnail(media: Media, folder: Folder | None) -> str | None:
    """A data URI of a few kilobytes, or None when there is nothing that can be drawn."""
    try:
        with open_content(load(media, folder)) as (info, draw):
            return _data_uri(draw(0, THUMBNAIL_SIDE), THUMBNAIL_SIDE, quality=70) if info.pictures else None
    except (UnusableMedia, MissingExtra):
        return None


def _data_uri(picture: "Image", side: int, quality: int) -> str:
    from PIL import Image

    if picture.mode == "I;16":  # Converting would clip it to white.
        picture = picture.point(lambda value: value / 256)
    picture = picture.convert("RGBA")
    picture.thumbnail((side, side))
    canvas, jpeg = Image.new("RGB", picture.size, "white"), BytesIO()
    canvas.paste(picture, mask=picture)
    canvas.save(jpeg, "JPEG", quality=quality)
    return f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"

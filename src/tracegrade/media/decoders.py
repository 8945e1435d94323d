"""Opening content by what it is, whatever it claims to be. Decoders get bytes, never a path or an address."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from io import BytesIO
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tracegrade.media.store import UnusableMedia
from tracegrade.model.errors import MissingExtra, import_extra

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 64_000_000
MAX_FRAMES = 108_000
MAX_ANIMATION_PIXELS = 1_000_000_000

_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
# FFmpeg also knows playlists, which would open other files and addresses.
_CONTAINER_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,wav,mp3,ogg,flac,aac",
    "protocol_whitelist": "none",
    "max_pixels": str(MAX_PIXELS),
}
_pdfium_lock = threading.Lock()  # PDFium must never run in two threads at once.


class MediaInfo(NamedTuple):
    kind: Literal["image", "pdf", "audio", "video"]
    media_type: str
    pictures: int
    """Pages or frames: 1 for a still image, 0 for sound."""
    duration_s: float | None = None


class Opened(NamedTuple):
    info: MediaInfo
    draw: Callable[[int, int], "Image"]
    """From the index of a page or frame, and the longest side wanted."""


@contextmanager
def open_content(content: bytes) -> Iterator[Opened]:
    try:
        with _decoder(content) as opened:
            yield opened
    except (UnusableMedia, MissingExtra):
        raise
    except Exception as error:  # Damaged content raises errors of every type in these libraries.
        raise UnusableMedia("it is damaged, locked, or not a supported image, PDF, sound or video") from error


def _decoder(content: bytes) -> AbstractContextManager[Opened]:
    pillow = import_extra("PIL.Image", "media")
    try:
        return _image(pillow.open(BytesIO(content), formats=_IMAGE_FORMATS))
    except pillow.DecompressionBombError:
        raise _too_many_pixels() from None
    except pillow.UnidentifiedImageError:
        return _pdf(content) if b"%PDF-" in content[:1024] else _recording(content)


def _too_many_pixels() -> UnusableMedia:
    return UnusableMedia(f"it has more than {MAX_PIXELS // 10**6} million pixels")


@contextmanager
def _image(image: Any) -> Iterator[Opened]:
    def draw(index: int, _: int) -> "Image":
        from PIL.ImageOps import exif_transpose

        image.seek(index)
        return exif_transpose(image)

    with image:
        if (pixels := image.width * image.height) > MAX_PIXELS:
            raise _too_many_pixels()
        is_photo = image.format in ("JPEG", "MPO")  # Further frames of a photo are previews and depth maps.
        frames = 1 if is_photo else getattr(image, "n_frames", 1)
        if frames * pixels > MAX_ANIMATION_PIXELS:
            raise UnusableMedia(f"its frames have more than {MAX_ANIMATION_PIXELS // 10**6} million pixels in all")
        yield Opened(MediaInfo("image", "image/jpeg" if is_photo else image.get_format_mimetype(), frames), draw)


@contextmanager
def _pdf(content: bytes) -> Iterator[Opened]:
    def draw(index: int, side: int) -> "Image":
        page = document[index]
        with closing(page.render(scale=side / max(page.get_size()))) as bitmap:
            picture: Image = bitmap.to_pil().copy()
        return picture

    with _pdfium_lock, closing(import_extra("pypdfium2", "media").PdfDocument(content)) as document:
        document.init_forms()  # Without this, filled-in fields are drawn empty.
        yield Opened(MediaInfo("pdf", "application/pdf", len(document)), draw)


@contextmanager
def _recording(content: bytes) -> Iterator[Opened]:
    def draw(index: int, _: int) -> "Image":
        container.seek(times[index], stream=video)
        frame = next(frame for frame in container.decode(video) if frame.pts >= times[index])
        picture: Image = frame.to_image().rotate(frame.rotation, expand=True)
        return picture

    av = import_extra("av", "media")
    with av.open(BytesIO(content), options=_CONTAINER_OPTIONS) as container:
        duration_s = container.duration and container.duration / av.time_base
        name = container.format.name.split(",")[0]
        subtype = {"mov": "mp4", "mp3": "mpeg"}.get(name, name)
        cover_art = av.stream.Disposition.attached_pic
        video = next((stream for stream in container.streams.video if not stream.disposition & cover_art), None)
        if video is None:
            next(container.decode(audio=0))
            yield Opened(MediaInfo("audio", f"audio/{subtype}", 0, duration_s), draw)
        else:
            times = _frame_times(container, video)
            yield Opened(MediaInfo("video", f"video/{subtype}", len(times), duration_s), draw)


def _frame_times(container: Any, video: Any) -> list[int]:
    """From the packets, since a browser's recording states neither its length nor its number of frames."""
    if video.codec_context.width * video.codec_context.height > MAX_PIXELS:
        raise _too_many_pixels()
    video.codec_context.options["max_pixels"] = str(MAX_PIXELS)
    times = sorted(packet.pts for packet in container.demux(video) if packet.pts is not None and not packet.is_discard)
    if not 0 < len(times) <= MAX_FRAMES:
        raise UnusableMedia(f"it has no frames, or more than {MAX_FRAMES:,}")
    return times

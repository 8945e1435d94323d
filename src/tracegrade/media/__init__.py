"""Images, PDFs, sound and video, kept by digest. The libraries that decode them load on first use."""

from tracegrade.media.decoders import MediaInfo
from tracegrade.media.pictures import describe, pictures_of, thumbnail
from tracegrade.media.store import MEDIA_KEY, UnusableMedia, folder_beside, load, media_of, save, use_folder

__all__ = [
    "MEDIA_KEY",
    "MediaInfo",
    "UnusableMedia",
    "describe",
    "folder_beside",
    "load",
    "media_of",
    "pictures_of",
    "save",
    "thumbnail",
    "use_folder",
]

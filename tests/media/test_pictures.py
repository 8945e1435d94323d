from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.media_files import BLUE, GREEN, RED, Image, colour_of, image, opened, sound, video
from tests.support.model_server import ModelServer
from tracegrade.media import UnusableMedia, describe, pictures_of, save, thumbnail

WHITE = (255, 255, 255)
FILES = {
    "image/png": (image(RED), [RED]),
    "image/jpeg": (image(RED, format="JPEG"), [RED]),
    "image/webp": (image(RED, format="WEBP"), [RED]),
    "image/gif": (image(RED, BLUE, format="GIF"), [RED, BLUE]),
    "application/pdf": (image(RED, GREEN, BLUE, format="PDF"), [RED, GREEN, BLUE]),
    "video/mp4": (video(*[RED] * 20, *[BLUE] * 19, GREEN), [RED] * 4 + [BLUE] * 3 + [GREEN]),
    "video/matroska": (video(RED, BLUE, format="webm", codec="libvpx"), [RED, BLUE]),
    "audio/wav": (sound(), []),
}


@pytest.mark.parametrize("media_type", FILES)
def test_content_becomes_its_pictures_and_a_thumbnail(tmp_path, media_type):
    content, colours = FILES[media_type]
    info, pictures = pictures_of(content)
    assert info == describe(content)
    assert info.media_type == media_type
    assert list(map(colour_of, pictures)) == colours
    small = thumbnail(save(content, tmp_path, "text/html"), tmp_path)
    assert (colour_of(small) if small else None) == (colours[0] if colours else None)


def test_reordered_frames_are_found():
    content = video(*[RED] * 20, *[BLUE] * 19, GREEN, codec="libx264")
    assert list(map(colour_of, pictures_of(content)[1])) == FILES["video/mp4"][1]


def test_a_photo_is_upright_small_and_without_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "Photographer"
    content = image(RED, format="JPEG", size=(2000, 1000), exif=exif)
    picture = opened(pictures_of(content)[1][0])
    assert (picture.size, dict(picture.getexif())) == ((784, 1568), {})
    assert opened(thumbnail(save(content, tmp_path), tmp_path)).size == (120, 240)


def test_transparent_and_16_bit_images_keep_their_look():
    assert colour_of(pictures_of(image((0, 0, 0, 0), mode="RGBA"))[1][0]) == WHITE
    assert colour_of(pictures_of(image(5000, mode="I;16"))[1][0]) == (0, 0, 0)


def test_limits_on_pixels_and_pages():
    with pytest.raises(UnusableMedia, match="64 million pixels"):
        describe(image(0, mode="1", size=(8001, 8000)))
    with pytest.raises(UnusableMedia, match="21 pages"):
        pictures_of(image(*[RED] * 21, format="PDF"))


def test_a_playlist_opens_nothing():
    with ModelServer() as server:
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{server.url}/part.ts\n#EXT-X-ENDLIST\n"
        with pytest.raises(UnusableMedia):
            describe(playlist.encode())
    assert server.ledger == []


def test_pdfs_can_be_drawn_from_many_threads():
    with ThreadPoolExecutor(8) as pool:
        drawn = list(pool.map(pictures_of, [image(BLUE, format="PDF")] * 8))
    assert {colour_of(pictures[0]) for _, pictures in drawn} == {BLUE}


@given(st.sampled_from(sorted(FILES)), st.floats(0, 1), st.binary(max_size=8), st.booleans())
def test_damaged_content_gives_a_thumbnail_or_none(tmp_path, media_type, place, junk, cut):
    content = FILES[media_type][0]
    at = int(place * len(content))
    small = thumbnail(save(content[:at] + junk + (b"" if cut else content[at + len(junk) :]), tmp_path), tmp_path)
    assert small is None or max(opened(small).size) <= 240

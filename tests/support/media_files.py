"""Real images, PDFs, video and sound, made with the libraries of the media extra."""

import base64
import io
import wave

from tests.support.optional import need_module

Image, av = need_module("PIL.Image"), need_module("av")
need_module("pypdfium2")

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def image(*colours, format="PNG", size=(64, 48), mode="RGB", **options):
    """Several colours make pages or frames."""
    first, *rest = (Image.new(mode, size, colour) for colour in colours)
    file = io.BytesIO()
    first.save(file, format, **options, **{"save_all": True, "append_images": rest} if rest else {})
    return file.getvalue()


def video(*colours, format="mp4", codec="mpeg4"):
    file = io.BytesIO()
    with av.open(file, "w", format=format) as container:
        stream = container.add_stream(codec, rate=10, width=64, height=48, pix_fmt="yuv420p")
        for colour in colours:
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48), colour))))
        container.mux(stream.encode())
    return file.getvalue()


def sound():
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(8000))
    return file.getvalue()


def opened(data_uri):
    return Image.open(io.BytesIO(base64.b64decode(data_uri.removeprefix("data:image/jpeg;base64,"))))


def colour_of(data_uri):
    """Rounded, since JPEG and video are lossy."""
    return tuple(255 * (value > 127) for value in opened(data_uri).getpixel((5, 5)))

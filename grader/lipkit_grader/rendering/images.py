"""Conversion of images to data URLs, so that a page depends on no other file."""

import base64
import hashlib
import io
import re

from PIL import Image, ImageOps

BROWSER_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
MAX_UNSCALED_BYTES = 1_000_000  # a larger image is downscaled
DOWNSCALED_SIDE_PIXELS = 2200  # a square of this side is enough to read a photographed page
MAX_CACHE_ENTRIES = 50
SVG_PATTERN = re.compile(rb"\s*(<\?xml|<!DOCTYPE svg|<!--|<svg)")

_downscaled_urls: dict[bytes, str] = {}  # by the SHA-256 digest of the original image


def decode_base64(text: str) -> bytes:
    """Decode `text`, or return b"" if it is not valid base64."""
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""


def make_data_url(content: bytes) -> str | None:
    """Return a data URL for the image `content`, or None if browsers cannot display it.

    The format is detected from `content`, and never from a file name or a declared MIME type.
    """
    if SVG_PATTERN.match(content):
        return _format_data_url("image/svg+xml", content)  # scripts do not run inside <img>
    try:
        with Image.open(io.BytesIO(content), formats=BROWSER_FORMATS) as image:
            if len(content) > MAX_UNSCALED_BYTES:
                return _get_downscaled_url(content, image)
            mime_type = "image/jpeg" if image.format == "MPO" else image.get_format_mimetype()
            return _format_data_url(str(mime_type), content)
    except Exception:  # Pillow raises many exception types for a corrupt file
        return None


def _format_data_url(mime_type: str, content: bytes) -> str:
    return f"data:{mime_type};base64,{base64.b64encode(content).decode()}"


def _get_downscaled_url(content: bytes, image: Image.Image) -> str:
    """Return a data URL for a downscaled copy of `image`, cached by the digest of `content`.

    Downscaling a photograph takes about a second, and the student's feedback page is rendered
    again after each of their marks is saved.
    """
    digest = hashlib.sha256(content).digest()
    if digest not in _downscaled_urls:
        if len(_downscaled_urls) >= MAX_CACHE_ENTRIES:
            _downscaled_urls.clear()
        _downscaled_urls[digest] = _format_data_url("image/jpeg", _downscale_image(image))
    return _downscaled_urls[digest]


def _downscale_image(image: Image.Image) -> bytes:
    """Return `image` as an upright JPEG with a white background and a limited area."""
    # The limit is on area, because several pages joined into one tall image must stay legible.
    scale = min(DOWNSCALED_SIDE_PIXELS / (image.width * image.height) ** 0.5, 1)
    image.thumbnail((image.width * scale, image.height * scale))
    upright_image = ImageOps.exif_transpose(image).convert("RGBA")
    canvas = Image.new("RGB", upright_image.size, "white")
    canvas.paste(upright_image, mask=upright_image)
    stream = io.BytesIO()
    canvas.save(stream, "JPEG", quality=80)
    return stream.getvalue()

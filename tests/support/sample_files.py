"""Images, documents and unsafe HTML for students to submit in the tests of the pages."""

import base64
import io

from PIL import Image

# If either script runs, the page's title becomes "ran".
SCRIPT_HTML = (
    "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"
)
PDF_BYTES = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>"


def make_image(width, height=20, image_format="PNG"):
    """Return the bytes of a solid-colour image. Tests tell images apart by `width`."""
    stream = io.BytesIO()
    Image.new("RGB", (width, height), "teal").save(stream, image_format)
    return stream.getvalue()


def encode_base64(content):
    return base64.b64encode(content).decode()

"""A parser for submitted .ipynb files that makes no assumptions about their JSON structure."""

import base64
import json
import re
from dataclasses import dataclass
from typing import Any

from nbformat import NotebookNode, v4

from .exceptions import UngradableSubmissionError
from .limits import MEGABYTE
from .metadata import compute_cell_checksum
from .update_notice import is_update_notice

MAX_NOTEBOOK_BYTES = 400 * MEGABYTE  # one pasted phone photograph can take 30 MB
MAX_CELLS = 2000
SVG_MIME_TYPE = "image/svg+xml"
IMAGE_MIME_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", SVG_MIME_TYPE)


@dataclass
class ParsedCell:
    """A cell of a submitted notebook. Missing or malformed fields are empty."""

    cell_type: str
    source: str
    grade_id: str  # from `metadata.nbgrader`
    editor_id: str  # nbformat's cell id, or Colab's `metadata.id`
    checksum: str  # recorded at release
    is_unmodified: bool  # the content still matches `checksum`, or is an update notice
    is_graded: bool
    is_solution: bool
    attachments: dict[str, dict[str, str]]
    figures: list[str]  # the images in its saved outputs, as base64


def is_notebook_file(name: str, head: bytes) -> bool:
    """Guess whether a file is a notebook from its `name` and `head`, its first few kilobytes."""
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return name.lower().endswith(".ipynb") or (
        text.startswith(b"{") and bool(re.search(rb'"(cells|nbformat|kernelspec)"', text))
    )


def parse_notebook(content: bytes) -> tuple[list[ParsedCell], str]:
    """Return the cells in `content`, and the assignment name in its metadata or "".

    Raise `UngradableSubmissionError` with a message that the caller prefixes with the file name.
    """
    if not content.strip():
        raise UngradableSubmissionError("is empty")
    try:
        nb = json.loads(content)
    except UnicodeDecodeError as error:
        message = "is not a notebook, or was saved in an encoding other than UTF-8"
        raise UngradableSubmissionError(message) from error
    except (ValueError, RecursionError) as error:
        raise UngradableSubmissionError("is cut short, damaged or not a notebook") from error
    cells = _get_field(nb, "cells", field_type=list)
    if not cells:
        raise UngradableSubmissionError("has no cells that Jupyter could show")
    if len(cells) > MAX_CELLS:
        raise UngradableSubmissionError(f"has more than {MAX_CELLS:,} cells")
    return list(map(_parse_cell, cells)), _get_field(nb, "metadata", "lipkit", "assignment")


def _get_field(value: Any, *keys: str, field_type: type = str) -> Any:
    """Return the field of `value` at `keys`, or `field_type()` if it is missing or mistyped."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if field_type is str and isinstance(value, list):
        value = "".join(line for line in value if isinstance(line, str))
    if field_type is str and isinstance(value, str) and ("\r" in value or not value.isascii()):
        return re.sub("\r\n?", "\n", value.encode("utf-8", "replace").decode())
    return value if isinstance(value, field_type) else field_type()


def _parse_cell(raw_cell: Any) -> ParsedCell:
    cell_type = _get_field(raw_cell, "cell_type")
    source = _get_field(raw_cell, "source")
    metadata = _get_field(raw_cell, "metadata", "nbgrader", field_type=dict)
    try:
        is_unmodified = metadata["checksum"] == compute_cell_checksum(cell_type, source, metadata)
    except (AttributeError, KeyError, TypeError, ValueError):
        is_unmodified = False
    attachments = _get_field(raw_cell, "attachments", field_type=dict)
    outputs = _get_field(raw_cell, "outputs", field_type=list)
    bundles = [_extract_images(_get_field(output, "data", field_type=dict)) for output in outputs]
    return ParsedCell(
        cell_type=cell_type,
        source=source,
        grade_id=_get_field(metadata, "grade_id"),
        editor_id=_get_field(raw_cell, "id") or _get_field(raw_cell, "metadata", "id"),
        checksum=_get_field(metadata, "checksum"),
        is_unmodified=is_unmodified or is_update_notice(source),
        is_graded=_get_field(metadata, "grade", field_type=bool),
        is_solution=_get_field(metadata, "solution", field_type=bool),
        attachments={name: _extract_images(bundle) for name, bundle in attachments.items()},
        # One output may hold the same figure in several formats.
        figures=[next(iter(bundle.values())) for bundle in bundles if bundle],
    )


def _extract_images(bundle: Any) -> dict[str, str]:
    """Return the images in a MIME `bundle` as base64, keyed by MIME type."""
    images = {mime: data for mime in IMAGE_MIME_TYPES if (data := _get_field(bundle, mime))}
    if "<" in images.get(SVG_MIME_TYPE, ""):
        images[SVG_MIME_TYPE] = base64.b64encode(images[SVG_MIME_TYPE].encode()).decode()
    return images


def create_cell(cell_type: str, source: str) -> NotebookNode:
    return v4.new_code_cell(source) if cell_type == "code" else v4.new_markdown_cell(source)

"""The Markdown cell in which `lipkit start` tells a student what an update changed.

The cell ends in a digest of its text. It is therefore recognized after an editor removes its
metadata, and it becomes the student's own cell if they type in it.
"""

from .filesystem import compute_sha256

DIGEST_PREFIX = "\n\n<!-- lipkit update "
NOTICE_STYLE = "border: 3px solid #E69F00; padding: 0.5em 1em"


def format_update_notice(text: str) -> str:
    """Return the source of a notice that shows the Markdown `text`."""
    return _append_digest(f'<div style="{NOTICE_STYLE}">\n\n{text}\n\n</div>')


def is_update_notice(source: str) -> bool:
    """Return whether `source` is an unedited result of `format_update_notice`."""
    body, separator, _digest = source.rpartition(DIGEST_PREFIX)
    return bool(separator) and source.rstrip() == _append_digest(body)


def _append_digest(body: str) -> str:
    return f"{body}{DIGEST_PREFIX}{compute_sha256(body.encode())[:8]} -->"

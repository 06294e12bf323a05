"""Page elements that need no notebook: sentences, text, code, figures, links and placeholders."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from . import images
from .markdown import MAX_SOURCE_LENGTH

CODE_FORMATTER = HtmlFormatter(cssclass="code")
NOT_TYPESET_NOTICE = Markup('<p class="placeholder">This is too long to typeset in full.</p>')
TRUNCATION_NOTICE = Markup(
    '<p class="placeholder">More is left out here, to keep the page small.</p>'
)


def format_sentence(note: str) -> str:
    """Add a full stop to `note`, and capitalize it unless it starts with a file name."""
    if not re.match(r"\S*[._/]\S", note):
        note = note[:1].upper() + note[1:]
    return note if note.endswith((".", "?")) else f"{note}."


def format_time(timestamp: datetime, time_zone: tzinfo | None) -> str:
    """Format `timestamp`, which is in UTC if it is naive, as in "1 Feb 2027, 23:59 EST"."""
    aware_timestamp = timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    local_time = aware_timestamp.astimezone(time_zone or UTC)
    return f"{local_time.day} {local_time:%b %Y, %H:%M %Z}"


def render_plain_text(text: str, max_length: int, css_class: str = "") -> Markup:
    """Render the first `max_length` characters of `text`, with a notice if there are more."""
    element = Markup('<pre class="{}" tabindex="0">{}</pre>').format(css_class, text[:max_length])
    return element + TRUNCATION_NOTICE if len(text) > max_length else element


@lru_cache(maxsize=256)
def render_code(source: str) -> Markup:
    """Render the Python `source` with syntax highlighting, unless it is too long."""
    if len(source) > MAX_SOURCE_LENGTH:
        return render_plain_text(source, MAX_SOURCE_LENGTH)
    return Markup(highlight(source, PythonLexer(), CODE_FORMATTER))


def render_figure(content: bytes, alt_text: str) -> Markup:
    """Render the image `content`, or a placeholder if browsers cannot display it."""
    data_url = images.make_data_url(content)
    if data_url is None:
        return render_placeholder("Picture that cannot be shown", alt_text)
    return Markup('<img class="figure" src="{}" alt="{}">').format(data_url, alt_text)


def render_external_link(url: str, text: str) -> Markup:
    return Markup('<a href="{}" target="_blank" rel="noreferrer">{}</a>').format(url, text)


def render_placeholder(reason: str, name: str) -> Markup:
    """Render the notice that replaces the image or linked file `name`."""
    return Markup('<span class="placeholder">{}: {}</span>').format(reason, name or "no name")

"""The Jinja environment that renders templates/, with its filters and global functions."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from pygments.formatters import HtmlFormatter

from lipkit.notebook.metadata import find_rubric_tests, get_grade_id, is_answered, is_test
from lipkit.notebook.results import render_message_html

from ..results import format_score
from .check_results import describe_check_parts
from .elements import format_sentence, format_time, render_figure
from .images import decode_base64
from .math import render_glyph_definitions
from .notebook import render_markdown

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
STATIC_DIRECTORY = Path(__file__).with_name("static")


def render_template(template_name: str, **context: Any) -> str:
    """Render a page or a fragment, and add the glyph definitions that its formulas use."""
    page_html = _get_environment().get_template(template_name).render(context)
    body, closing_tag, remainder = page_html.partition("</body>")
    return body + str(render_glyph_definitions(body)) + closing_tag + remainder


@cache
def load_stylesheet(name: str) -> Markup:
    """Return the text of static/`name`.css. "cell_content" also gets Pygments' token styles."""
    token_styles = HtmlFormatter().get_token_style_defs(".code") if name == "cell_content" else []
    stylesheet = (STATIC_DIRECTORY / f"{name}.css").read_text("utf-8")
    return Markup("\n".join([*token_styles, stylesheet]))


def _render_heading(heading: str) -> Markup:
    """Render the Markdown text of `heading`, without an enclosing element."""
    return Markup(re.sub(r"^<h1>|</h1>\s*$", "", render_markdown(f"# {heading}")))


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "format_score": format_score,
        "format_sentence": format_sentence,
        "format_time": format_time,
        "render_figure": lambda data, alt_text: render_figure(decode_base64(data), alt_text),
        "render_heading": _render_heading,
        "render_markdown": render_markdown,
        "render_message": lambda message: Markup(render_message_html(message)),
    }
    environment.globals |= {
        "describe_check_parts": describe_check_parts,
        "find_rubric_tests": find_rubric_tests,
        "get_grade_id": get_grade_id,
        "is_answered": is_answered,
        "is_test": is_test,
        "load_stylesheet": load_stylesheet,
    }
    return environment

"""Rendering of this package's templates, which display notebooks through `rendering`."""

import copy
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from bs4 import BeautifulSoup
from markupsafe import Markup
from nbformat import NotebookNode

from lipkit.notebook.checked_answers import split_explanation
from lipkit.notebook.metadata import is_solution, is_test
from lipkit.notebook.outline import find_headings

from ..rendering.elements import render_code
from ..rendering.environment import load_stylesheet
from ..rendering.notebook import NotebookRenderer, render_markdown

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
STATIC_DIRECTORY = Path(__file__).with_name("static")
# `lk.explore` ends its caption with this advice, which applies only to a running notebook.
SLIDER_NOTE_PATTERN = re.compile(r'<p class="lipkit-slider-note".*?</p>', re.S)


def create_renderer(notebook: NotebookNode, files: dict[str, bytes]) -> NotebookRenderer:
    """Return a renderer of `notebook` for a static page. Its images may be among `files`."""
    notebook = copy.deepcopy(notebook)
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if html := output.get("data", {}).get("text/html"):
            output.data["text/html"] = SLIDER_NOTE_PATTERN.sub("", html)
    return NotebookRenderer(notebook, lambda: files)


def get_title(notebook: NotebookNode, default_title: str) -> str:
    return next(iter(find_headings(notebook.cells[0])), default_title)


def render_fragment(template_name: str, **context: Any) -> Markup:
    return Markup(_get_environment().get_template(template_name).render(context))


def parse_html(html: str) -> BeautifulSoup:
    return BeautifulSoup(html, "html.parser")


def add_scroll_boxes(page: BeautifulSoup) -> None:
    """Wrap each table of `page` in a scrolling element, and let the keyboard scroll it and code."""
    for table in page.find_all("table"):
        table.wrap(page.new_tag("div", attrs={"class": "table-box", "tabindex": "0"}))
    for block in page.find_all("pre"):
        block["tabindex"] = "0"


def _render_inline_markdown(source: str) -> Markup:
    """Render one line of Markdown as the content of a heading, in which "01." starts no list."""
    return Markup(re.sub(r"^<h1>|</h1>\s*$", "", render_markdown(f"# {source}")))


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([TEMPLATE_DIRECTORY, STATIC_DIRECTORY]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "render_code": render_code,
        "render_inline_markdown": _render_inline_markdown,
        "split_explanation": split_explanation,
    }
    environment.globals |= {
        "is_solution": is_solution,
        "is_test": is_test,
        "load_stylesheet": load_stylesheet,
    }
    return environment

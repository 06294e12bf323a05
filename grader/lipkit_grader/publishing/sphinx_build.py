"""The Sphinx build, which adds navigation, search and the library's docstrings to rendered pages.

Sphinx parses no Markdown: `rendering` has converted it as JupyterLab does. This module is also the
Sphinx extension that loads the resulting HTML.
"""

import io
import re
import tempfile
from pathlib import Path
from typing import Any

from bs4 import Tag
from docutils import nodes
from markupsafe import escape
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective, docutils_namespace, patch_docutils

from lipkit.notebook.filesystem import write_atomically

from ..rendering.environment import load_stylesheet
from .fragments import STATIC_DIRECTORY, parse_html
from .pages import HEADING_TAGS

FRONT_PAGE_NAME = "index"
# Build records, source maps, translations and the theme's own templates.
UNPUBLISHED_PATTERNS = (".buildinfo", "objects.inv", "*.map", "*.po", "*.mo", "_static/*.html")
SETTINGS = {
    "extensions": ["sphinx.ext.autodoc", "sphinx.ext.napoleon", __name__],
    "add_module_names": False,
    "autodoc_default_options": {"members": True},
    "autodoc_inherit_docstrings": False,
    "autodoc_member_order": "bysource",
    "autodoc_typehints": "none",
    "default_role": "literal",
    "napoleon_custom_sections": [("Attributes", "params_style")],
    "napoleon_use_rtype": False,
    "html_theme": "sphinx_book_theme",
    "html_context": {"default_mode": "auto"},
    "html_static_path": ["_static"],
    "html_css_files": ["rendering.css", "cells.css", "site.css"],
    "html_copy_source": False,
    "html_domain_indices": False,
    "html_use_index": False,
    "html_show_search_summary": False,  # it fetches each page, which fails for a file: URL
}
THEME_OPTIONS = {
    "footer_content_items": [],
    "navbar_persistent": [],  # otherwise a second header repeats the search and menu buttons
    "toc_title": "On this page",
    "show_toc_level": 2,
    "use_download_button": False,
    "use_fullscreen_button": False,
}


class FragmentDirective(SphinxDirective):
    """Inserts the HTML file beside the document, with a section for each top-level heading.

    The first heading is the page's title, and all later content is inside its section.
    """

    def run(self) -> list[nodes.Node]:
        html = (self.env.srcdir / f"{self.env.docname}.html").read_text("utf-8")
        page_section = nodes.section(classes=["notebook"], support_smartquotes=False)
        if self.env.docname == FRONT_PAGE_NAME:
            page_section["classes"].append("front-page")
        open_sections = [(0, page_section)]
        for element in parse_html(html).children:
            if not isinstance(element, Tag) or element.name not in HEADING_TAGS:
                source = element.decode() if isinstance(element, Tag) else escape(element)
                open_sections[-1][1].append(nodes.raw("", source, format="html"))
            elif not page_section["ids"]:
                page_section["ids"].append(element["id"])
                page_section.insert(0, _create_title(element))
            else:
                level = HEADING_TAGS.index(element.name) + 1
                open_sections = [entry for entry in open_sections if entry[0] < level]
                section = nodes.section("", _create_title(element), ids=[element["id"]])
                open_sections[-1][1].append(section)
                open_sections.append((level, section))
        return [page_section]


def _create_title(heading: Tag) -> nodes.title:
    children = [
        nodes.raw("", child.decode(), format="html")
        if isinstance(child, Tag)
        else nodes.Text(str(child))
        for child in heading.children
    ]
    return nodes.title("", "", *children)


def _escape_titles(_app: Sphinx, _page: str, _template: str, context: Any, _tree: object) -> None:
    """Escape the two variables that the theme's templates write into a page verbatim."""
    for name in ("docstitle", "pagetitle"):
        context[name] = escape(context.get(name, ""))


def _escape_vertical_bars(
    _app: Sphinx, _type: str, _name: str, _object: object, _options: object, lines: list[str]
) -> None:
    """Escape each `|` in the prose of a docstring, where it is an absolute value and not markup."""
    for index, line in enumerate(lines):
        if not line.startswith((">>>", "...")):
            lines[index] = re.sub(r"(`+.*?`+)|\|", lambda match: match[1] or r"\|", line)


def setup(app: Sphinx) -> None:
    """Register this module as an extension. Sphinx requires the function's name."""
    app.add_directive("fragment", FragmentDirective)
    app.connect("autodoc-process-docstring", _escape_vertical_bars)
    app.connect("html-page-context", _escape_titles, priority=900)


def build_pages(title: str, sources: dict[str, str]) -> tuple[dict[str, bytes], str]:
    """Build `sources`, keyed by path. Return the site's files by path, and Sphinx's warnings."""
    stylesheets = {
        f"_static/{name}": (STATIC_DIRECTORY / name).read_text("utf-8")
        for name in ("cells.css", "site.css")
    }
    stylesheets["_static/rendering.css"] = load_stylesheet("cell_content")
    settings = SETTINGS | {"html_title": title, "html_theme_options": dict(THEME_OPTIONS)}
    warnings = io.StringIO()
    with tempfile.TemporaryDirectory() as directory, patch_docutils(), docutils_namespace():
        source_directory, html_directory = Path(directory, "source"), Path(directory, "html")
        for name, text in (sources | stylesheets).items():
            write_atomically(source_directory / name, text)
        config_lines = [f"{name} = {value!r}\n" for name, value in settings.items()]
        write_atomically(source_directory / "conf.py", "".join(config_lines))
        Sphinx(
            srcdir=source_directory,
            confdir=source_directory,
            outdir=html_directory,
            doctreedir=Path(directory, "doctrees"),
            buildername="html",
            status=None,
            warning=warnings,
        ).build()
        contents = {
            path.relative_to(html_directory).as_posix(): path.read_bytes()
            for path in html_directory.rglob("*")
            if path.is_file() and not any(map(path.match, UNPUBLISHED_PATTERNS))
        }
    return contents, warnings.getvalue()

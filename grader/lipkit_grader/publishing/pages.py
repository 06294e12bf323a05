"""The site's pages as HTML trees: conversion from Markdown, heading anchors and link targets."""

import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from bs4 import BeautifulSoup, Tag

from lipkit.notebook.exceptions import UsageError

from ..rendering.elements import render_code
from ..rendering.markdown import convert_markdown
from ..rendering.math import render_glyph_definitions
from ..rendering.notebook import MAX_CELL_SVG_LENGTH
from .fragments import add_scroll_boxes, parse_html

SYLLABUS_PATH = "website/syllabus.md"
# The name of the page that each Markdown file of the course becomes.
PAGE_NAMES = {
    SYLLABUS_PATH: "index",
    "docs/students.md": "students",
    "website/glossary.md": "glossary",
    "docs/library.md": "library",
}
OMITTED_SECTIONS = {"docs/library.md": "Methods"}  # for maintainers
HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
PYTHON_BLOCK_PATTERN = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
EXTERNAL_SCHEMES = ("http", "https", "mailto")


def read_page_source(root: Path, source_path: str) -> str:
    """Return the Markdown of `source_path`, without its section in OMITTED_SECTIONS."""
    if not (root / source_path).is_file():
        raise UsageError(f"{root} has no {source_path}. Build the site in a full clone of lipkit.")
    markdown = (root / source_path).read_text("utf-8-sig")
    if heading := OMITTED_SECTIONS.get(source_path):
        return re.sub(rf"^## {heading}\n.*?(?=^## |\Z)", "", markdown, flags=re.M | re.S)
    return markdown


def _convert_page(markdown: str) -> str:
    """Convert `markdown` as JupyterLab does, and leave the URLs of links and images unchanged."""
    return convert_markdown(markdown, (), MAX_CELL_SVG_LENGTH).html


def parse_page(html: str, default_title: str) -> BeautifulSoup:
    """Parse `html`, give it `default_title` if it has no heading, and give each heading an id."""
    page = parse_html(f"{html}{render_glyph_definitions(html)}")
    add_scroll_boxes(page)
    for block in page.find_all("div", class_="code"):
        block["class"] = "highlight"  # the theme has light and dark colours for this class
    if not page.find("h1", recursive=False):
        page.insert(0, page.new_tag("h1", string=default_title))
    used_ids: set[str] = set()
    for heading in page.find_all(HEADING_TAGS):
        # These are GitHub's anchors, so that a link works both there and on the site.
        slug = re.sub(r"[^\w -]", "", heading.get_text()).lower().replace(" ", "-") or "section"
        candidates = [slug, *(f"{slug}-{number}" for number in range(1, len(used_ids) + 1))]
        heading["id"] = anchor = next(each for each in candidates if each not in used_ids)
        used_ids.add(anchor)
    return page


class PageConverter:
    """Converts the Markdown files of the course at `root`, and rewrites their relative URLs.

    `contents` receives each image or other file that a page refers to, by its path on the site.
    """

    def __init__(self, root: Path, log: Callable[[str], None]) -> None:
        self.root = root
        self.log = log
        self.contents: dict[str, bytes] = {}

    def convert_file(self, source_path: str) -> str:
        """Return `source_path` as HTML. A relative link to an unpublished file becomes text."""
        markdown = read_page_source(self.root, source_path)
        page = parse_html(_convert_page(markdown))
        python_blocks = PYTHON_BLOCK_PATTERN.findall(markdown)
        for block in page.find_all("pre"):
            if block.get_text() in python_blocks:
                block.replace_with(parse_html(render_code(block.get_text())))
        for element in page.select("a[href], img"):
            attribute = "href" if element.name == "a" else "src"
            url = str(element.get(attribute, ""))
            if element.name == "a" and urlsplit(url).scheme in EXTERNAL_SCHEMES:
                continue
            if site_url := self._resolve_url(source_path, url):
                element[attribute] = site_url
            else:
                self._remove_reference(element, source_path, url)
        return str(page)

    def _resolve_url(self, source_path: str, url: str) -> str | None:
        parts = urlsplit(url)
        if parts.scheme or parts.netloc:
            return None
        relative_path = unquote(parts.path) or posixpath.basename(source_path)
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source_path), relative_path))
        if target in PAGE_NAMES:
            page = parse_page(_convert_page(read_page_source(self.root, target)), "")
            has_anchor = parts.fragment and page.find(id=unquote(parts.fragment))
            return f"{PAGE_NAMES[target]}.html" + (f"#{parts.fragment}" if has_anchor else "")
        path = self.root.resolve() / target
        is_public = target.startswith(("website/", "docs/")) and path.resolve() == path
        if is_public and path.is_file() and path.suffix != ".md":
            self.contents[f"files/{target}"] = path.read_bytes()
            return quote(f"files/{target}")
        return None

    def _remove_reference(self, element: Tag, source_path: str, url: str) -> None:
        if source_path.startswith("website/"):  # docs/ is expected to link to instructors' pages
            self.log(f"{source_path} refers to {url}, which is not on the site. It shows as text.")
        if element.name == "a":
            element.unwrap()
        else:
            element.replace_with(str(element.get("alt", "")))

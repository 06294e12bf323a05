"""Rendering of a notebook's cells, with the TeX macros and the files that its author had."""

import html
import posixpath
import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from urllib.parse import unquote, unquote_to_bytes

from markupsafe import Markup
from nbformat import NotebookNode, v4

from lipkit.notebook.checked_answers import split_explanation
from lipkit.notebook.metadata import get_lipkit_metadata, is_manually_graded, is_solution

from . import images
from .elements import (
    NOT_TYPESET_NOTICE,
    TRUNCATION_NOTICE,
    render_code,
    render_external_link,
    render_figure,
    render_placeholder,
    render_plain_text,
)
from .markdown import MAX_SOURCE_LENGTH, ConvertedText, convert_html, convert_markdown
from .math import DEFINITION_PATTERN, TexDefinitions

# Limits in characters of HTML. The limits for each cell are separate from the totals for the
# page, so that large outputs or added cells cannot cause an answer to be omitted.
MAX_CELL_SVG_LENGTH = 2_000_000
MAX_CELL_IMAGE_LENGTH = 20_000_000
MAX_TOTAL_OUTPUT_LENGTH = 8_000_000
MAX_TOTAL_ADDED_CELL_LENGTH = 20_000_000
MAX_TEXT_OUTPUT_LENGTH = 20_000
MAX_ALT_TEXT_LENGTH = 1000
SAVED_FIGURE_ALT_TEXT = "The figure that was saved with this cell"

TAG_ATTRIBUTES_REGEX = r'((?:[^>"]|"[^"]*")*)'
IMAGE_TAG_PATTERN = re.compile(rf"<img\b{TAG_ATTRIBUTES_REGEX}>")
LINK_PATTERN = re.compile(rf"<a\b{TAG_ATTRIBUTES_REGEX}>(.*?)</a>", re.S)
ATTRIBUTE_PATTERN = re.compile(r'([\w-]+)="([^"]*)"')
IMAGE_DATA_URL_PATTERN = re.compile(r"data:image/[\w.+-]+(?:;[\w=-]+)*?;base64,([\w+/=%]+)")
ANSI_ESCAPE_PATTERN = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
EXTERNAL_URL_PREFIXES = ("http://", "https://", "mailto:")

Attachments = dict[str, dict[str, str]]  # base64 data, by attachment name and MIME type
FileLoader = Callable[[], Mapping[str, bytes]]


class NotebookRenderer:
    """Renders the cells of `notebook` as HTML.

    An instance counts its output against the page's size limits, so create one for each page.
    `load_files` returns the files submitted with the notebook, by path. It is called at most
    once, and only if a cell refers to an image file.
    """

    def __init__(self, notebook: NotebookNode, load_files: FileLoader = dict) -> None:
        self.notebook = notebook
        self._load_files = cache(load_files)
        self._remaining_output_length = MAX_TOTAL_OUTPUT_LENGTH
        self._remaining_added_cell_length = MAX_TOTAL_ADDED_CELL_LENGTH

    def render_source(self, cell: NotebookNode) -> Markup:
        """Render the source of `cell` as highlighted code or as Markdown, by its cell type."""
        is_added = "nbgrader" not in cell.metadata
        if is_added and self._remaining_added_cell_length <= 0:
            return TRUNCATION_NOTICE
        if cell.cell_type == "code":
            code, explanation = split_code_cell(cell)
            rendered_html = render_code(code)
            if explanation:
                rendered_html += self.render_markdown(explanation, cell)
        else:
            rendered_html = self.render_markdown(cell.source, cell)
        if is_added:
            self._remaining_added_cell_length -= len(rendered_html)
        return rendered_html

    def render_markdown(self, source: str, cell: NotebookNode | None = None) -> Markup:
        """Render the Markdown `source` with the attachments and TeX macros available in `cell`."""
        attachments = dict(cell.get("attachments", {})) if cell else {}
        source = extract_data_urls(source, attachments)
        converted = convert_markdown(source, self._get_definitions(cell), MAX_CELL_SVG_LENGTH)
        return self._resolve_urls(converted, attachments)

    def render_raw_source(self, cell: NotebookNode) -> Markup:
        """Render the source of `cell` as plain text, without the data of embedded images."""
        return render_plain_text(extract_data_urls(cell.source, {}), MAX_SOURCE_LENGTH)

    def render_outputs(self, cell: NotebookNode) -> Markup:
        """Render the outputs that `cell` produced during grading, and then its saved figures."""
        rendered_html = self._render_limited_outputs(cell.get("outputs", []), cell)
        if saved_outputs := list_saved_figures(cell):
            rendered_html += Markup('<p class="muted">As saved in the notebook:</p>')
            rendered_html += self._render_limited_outputs(saved_outputs, cell)
        return rendered_html

    def _get_definitions(self, cell: NotebookNode | None) -> TexDefinitions:
        return self._definitions_by_cell.get(id(cell), ())

    @cached_property
    def _definitions_by_cell(self) -> dict[int, TexDefinitions]:
        """The TeX definitions in the cells above each cell, keyed by `id(cell)`."""
        definitions_by_cell: dict[int, TexDefinitions] = {}
        definitions: TexDefinitions = ()
        remaining_length = MAX_TOTAL_ADDED_CELL_LENGTH
        for cell in self.notebook.cells:
            definitions_by_cell[id(cell)] = definitions
            if (
                remaining_length > 0
                and cell.cell_type == "markdown"
                and DEFINITION_PATTERN.search(cell.source)
            ):
                source = extract_data_urls(cell.source, {})
                converted = convert_markdown(source, definitions, MAX_CELL_SVG_LENGTH)
                definitions = converted.definitions
                remaining_length -= len(converted.html)
        return definitions_by_cell

    def _render_limited_outputs(self, outputs: list[NotebookNode], cell: NotebookNode) -> Markup:
        """Render as many of `outputs` as the limits allow. An answer's figures have their own."""
        remaining_figure_length = MAX_CELL_IMAGE_LENGTH if is_solution(cell) else 0
        fragments = []
        for output in outputs:
            if remaining_figure_length > 0 and get_image_mime_type(output):
                fragments.append(self._render_output(output, cell))
                remaining_figure_length -= len(fragments[-1])
            elif self._remaining_output_length > 0:
                fragments.append(self._render_output(output, cell))
                self._remaining_output_length -= len(fragments[-1])
            elif TRUNCATION_NOTICE not in fragments:
                fragments.append(TRUNCATION_NOTICE)
        return Markup().join(fragments)

    def _render_output(self, output: NotebookNode, cell: NotebookNode) -> Markup:
        """Render the first of these that `output` has: image, Markdown, HTML, LaTeX or text."""
        data = output.get("data", {})
        if mime_type := get_image_mime_type(output):
            return render_figure(decode_image(output, mime_type), describe_figure(output))
        if source := data.get("text/markdown"):
            return self.render_markdown(source, cell)
        if raw_html := data.get("text/html") or html.escape(data.get("text/latex", "")):
            attachments: Attachments = {}
            raw_html = extract_data_urls(raw_html, attachments)[:MAX_SOURCE_LENGTH]
            converted = convert_html(raw_html, self._get_definitions(cell), MAX_CELL_SVG_LENGTH)
            rendered_html = self._resolve_urls(converted, attachments)
            if rendered_html.strip():
                return Markup("<div>{}</div>").format(rendered_html)
        text = output.get("text") or output.get("evalue") or data.get("text/plain", "")
        css_class = "error" if output.output_type == "error" else "output"
        return render_plain_text(
            ANSI_ESCAPE_PATTERN.sub("", text), MAX_TEXT_OUTPUT_LENGTH, css_class
        )

    def _resolve_urls(self, converted: ConvertedText, attachments: Attachments) -> Markup:
        """Return the HTML of `converted` with its images embedded and its links rewritten."""
        remaining_length = MAX_CELL_IMAGE_LENGTH

        def embed_image(match: re.Match[str]) -> str:
            nonlocal remaining_length
            attributes = _parse_attributes(match[1])
            if remaining_length <= 0:
                return render_placeholder(
                    "Picture left out, to keep the page small", attributes.get("alt", "")
                )
            image_html = self._render_image(attributes, attachments)
            remaining_length -= len(image_html)
            return image_html

        linked_html = LINK_PATTERN.sub(_rewrite_link, converted.html)
        rendered_html = Markup(IMAGE_TAG_PATTERN.sub(embed_image, linked_html))
        return rendered_html if converted.is_complete else rendered_html + NOT_TYPESET_NOTICE

    def _render_image(self, attributes: dict[str, str], attachments: Attachments) -> Markup:
        """Render an <img> with `attributes` and a data URL, or a placeholder that says why not."""
        url = attributes.pop("src", "")
        name = unquote(url.removeprefix("attachment:"))
        if url.startswith((*EXTERNAL_URL_PREFIXES, "//")):
            return render_placeholder("Picture on another site", render_external_link(url, url))
        if url.startswith("attachment:"):
            bundle = attachments.get(name) or attachments.get(url.removeprefix("attachment:"))
            content = images.decode_base64(next(iter(bundle.values()))) if bundle else None
        else:
            content = self._find_file(name) if name else None
        if content is None:
            return render_placeholder(
                "Picture that was not handed in", name or attributes.get("alt", "")
            )
        data_url = images.make_data_url(content)
        if data_url is None:
            return render_placeholder("Picture that cannot be shown", name)
        attributes["alt"] = attributes.get("alt") or "A picture"
        attributes_html = Markup().join(
            Markup(' {}="{}"').format(*item) for item in attributes.items()
        )
        return Markup('<img src="{}"{}>').format(data_url, attributes_html)

    def _find_file(self, relative_path: str) -> bytes | None:
        """Return the content of the submitted file at `relative_path` from the notebook.

        An LMS may flatten directories, so fall back to the only file with the same base name.
        """
        files = self._load_files()
        relative_path = re.split("[?#]", relative_path.replace("\\", "/"))[0]
        directory = posixpath.dirname(self.notebook.metadata.get("lipkit", {}).get("path", ""))
        path = posixpath.normpath(posixpath.join(directory, relative_path))
        if path in files:
            return files[path]
        basename = posixpath.basename(relative_path).casefold()
        matches = [path for path in files if posixpath.basename(path).casefold() == basename]
        return files[matches[0]] if len(matches) == 1 else None


def render_markdown(source: str) -> Markup:
    """Render the Markdown `source` of text outside any notebook, such as a marker's comment."""
    return NotebookRenderer(NotebookNode(cells=[], metadata={})).render_markdown(source)


def split_code_cell(cell: NotebookNode) -> tuple[str, str]:
    """Return the code of `cell`, and the Markdown of its `explanation` if a rubric marks it."""
    if is_manually_graded(cell) and len(cell.source) <= MAX_SOURCE_LENGTH:
        return split_explanation(cell.source)
    return cell.source, ""


def decode_image(output: NotebookNode, mime_type: str) -> bytes:
    data = output.data[mime_type]
    return data.encode() if mime_type == "image/svg+xml" else images.decode_base64(data)


def describe_figure(output: NotebookNode) -> str:
    """Return the alt text of the image `output`: its plain text, unless that is only a repr."""
    text = " ".join(output.data.get("text/plain", "").split())[:MAX_ALT_TEXT_LENGTH]
    return text if text and not text.startswith("<") else "An image that this cell displays"


def list_saved_figures(cell: NotebookNode) -> list[NotebookNode]:
    """Return the figures saved in `cell`, unless grading drew one without error."""
    outputs = cell.get("outputs", [])
    has_error = any(output.output_type == "error" for output in outputs)
    if any(map(get_image_mime_type, outputs)) and not has_error:
        return []
    saved_figures = get_lipkit_metadata(cell).get("saved_figures", [])
    return [
        v4.new_output("display_data", {"image/png": data, "text/plain": SAVED_FIGURE_ALT_TEXT})
        for data in saved_figures
    ]


def get_image_mime_type(output: NotebookNode) -> str | None:
    mime_types = output.get("data", {})
    return next((mime_type for mime_type in mime_types if mime_type.startswith("image/")), None)


def extract_data_urls(source: str, attachments: Attachments) -> str:
    """Move each image data URL in `source` into `attachments`, and return the shortened source.

    Colab stores a pasted image as a data URL in the text, which would slow down the parser.
    """

    def add_attachment(match: re.Match[str]) -> str:
        name = f"pasted-{match.start()}"
        attachments[name] = {"image": unquote_to_bytes(match[1]).decode("ascii", "ignore")}
        return f"attachment:{name}"

    return IMAGE_DATA_URL_PATTERN.sub(add_attachment, source)


def _parse_attributes(text: str) -> dict[str, str]:
    return {name: html.unescape(value) for name, value in ATTRIBUTE_PATTERN.findall(text)}


def _rewrite_link(match: re.Match[str]) -> str:
    """Keep an external link. Reduce any other to its text, and name the file that it targets."""
    url, text = _parse_attributes(match[1]).get("href", ""), Markup(match[2])
    if url.startswith(EXTERNAL_URL_PREFIXES):
        return render_external_link(url, text)
    if not url or url.startswith("#"):
        return text
    return text + " " + render_placeholder("Link to a file", unquote(url))

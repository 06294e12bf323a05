"""Conversion of a feedback page to other file types, because Canvas names it after an upload."""

import html
import io
import re
import textwrap
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from html.parser import HTMLParser

LINE_WIDTH = 95  # in characters
LINES_PER_PAGE = 60
MAX_IMAGE_LINES = 1500
LINE_HEIGHT_INCHES = 0.17
PAGE_WIDTH_INCHES = 8.5
MARGIN_INCHES = 0.5
BLOCK_TAGS = ("br", "div", "h1", "h2", "h3", "h4", "li", "p", "pre", "section", "summary", "tr")
TEXT_SUFFIXES = (".txt", ".md", ".py", ".tex", ".csv", ".rmd", ".qmd")
IMAGE_FORMATS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".jfif": "jpeg"}

OPENXML_URL = "http://schemas.openxmlformats.org"
DOCX_PACKAGE_FILES = {
    "[Content_Types].xml": (
        f'<Types xmlns="{OPENXML_URL}/package/2006/content-types"><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Override PartName="/word/document.xml" ContentType="application/'
        'vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>'
    ),
    "_rels/.rels": (
        f'<Relationships xmlns="{OPENXML_URL}/package/2006/relationships"><Relationship Id="rId1" '
        f'Type="{OPENXML_URL}/officeDocument/2006/relationships/officeDocument" '
        'Target="word/document.xml"/></Relationships>'
    ),
}


class _TextExtractor(HTMLParser):
    """Collects the visible text of a page, with the TeX source in place of each formula."""

    def __init__(self) -> None:
        super().__init__()
        self.fragments: list[str] = []
        self._hidden_depth = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if attributes.get("role") == "math":
            self.handle_data(f"${attributes.get('aria-label')}$")
        self._hidden_depth += tag in ("head", "style", "svg")
        self.fragments.append("\n" if tag in BLOCK_TAGS else " " * (tag in ("td", "th")))

    def handle_endtag(self, tag: str) -> None:
        self._hidden_depth -= tag in ("head", "style", "svg")

    def handle_data(self, data: str) -> None:
        if not self._hidden_depth:
            self.fragments.append(data)


def _extract_text(page: bytes) -> str:
    extractor = _TextExtractor()
    extractor.feed(page.decode())
    text = re.sub("[\0-\x08\x0b-\x1f]", "", "".join(extractor.fragments))
    return re.sub(r"\n\s*\n", "\n\n", text).strip() + "\n"


def _build_zip(files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _convert_to_docx(page: bytes) -> bytes:
    paragraphs = "".join(
        f'<w:p><w:r><w:t xml:space="preserve">{html.escape(line)}</w:t></w:r></w:p>'
        for line in _extract_text(page).splitlines()
    )
    document = (
        f'<w:document xmlns:w="{OPENXML_URL}/wordprocessingml/2006/main">'
        f"<w:body>{paragraphs}</w:body></w:document>"
    )
    return _build_zip(DOCX_PACKAGE_FILES | {"word/document.xml": document})


def _draw_text(page: bytes, file_format: str) -> bytes:
    """Draw the text of `page` as a PDF of several pages, or as one image in `file_format`."""
    # matplotlib is slow to import, and few exports need it.
    from matplotlib import rc_context
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    def create_figure(lines: list[str], line_count: int) -> Figure:
        height = line_count * LINE_HEIGHT_INCHES + 2 * MARGIN_INCHES
        figure = Figure((PAGE_WIDTH_INCHES, height))
        for index, line in enumerate(lines):
            y = 1 - (MARGIN_INCHES + index * LINE_HEIGHT_INCHES) / height
            x = MARGIN_INCHES / PAGE_WIDTH_INCHES
            figure.text(x, y, line, family="monospace", size=9, parse_math=False)
        return figure

    paragraphs = _extract_text(page).splitlines()
    lines = [line for text in paragraphs for line in textwrap.wrap(text, LINE_WIDTH) or [""]]
    buffer = io.BytesIO()
    # The warnings are for characters that the font lacks. Font type 42 makes the text selectable.
    with warnings.catch_warnings(action="ignore"), rc_context({"pdf.fonttype": 42}):
        if file_format == "pdf":
            with PdfPages(buffer) as pdf:
                for start in range(0, len(lines), LINES_PER_PAGE):
                    pdf.savefig(
                        create_figure(lines[start : start + LINES_PER_PAGE], LINES_PER_PAGE)
                    )
        else:
            lines = lines[:MAX_IMAGE_LINES]
            create_figure(lines, len(lines)).savefig(buffer, format=file_format, dpi=100)
    return buffer.getvalue()


# Each function converts the HTML page to the type of its suffix. The most faithful comes first.
PAGE_CONVERTERS: dict[str, Callable[[bytes], bytes]] = {
    **dict.fromkeys((".html", ".htm"), bytes),
    ".zip": lambda page: _build_zip({"feedback.html": page.decode()}),
    ".docx": _convert_to_docx,
    ".pdf": partial(_draw_text, file_format="pdf"),
    **dict.fromkeys(TEXT_SUFFIXES, lambda page: _extract_text(page).encode()),
    **{suffix: partial(_draw_text, file_format=name) for suffix, name in IMAGE_FORMATS.items()},
}

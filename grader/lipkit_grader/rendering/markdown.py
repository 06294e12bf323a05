"""Conversion of Markdown to sanitized HTML, in the same steps as JupyterLab.

The steps are: mask the TeX, parse the Markdown, restore the TeX, sanitize, and typeset. The order
matters, because any TeX that JupyterLab fails to mask is altered by its Markdown parser, and must
be altered here in the same way.
"""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import nh3
from linkify_it import LinkifyIt
from markdown_it import MarkdownIt

from . import math
from .math import TexDefinitions

MAX_SOURCE_LENGTH = 100_000  # characters; longer text is shown as source

CODE_PATTERN = re.compile(
    r"^(?P<fence>`{3,}|~{3,})[^`\n]*\n(?s:.*?)(?:^(?P=fence)`*$|\Z)"
    r"|(?<![\\`])(?P<backticks>`++)[^\n]*?[^`\n](?P=backticks)(?!`)",
    re.M,
)
TEX_TOKEN_PATTERN = re.compile(
    r"\$\$?|\\(?:begin|end)\{[a-z]*\*?\}|\\[{}$]|[{}]|\n\s*|\\\\[()[\]]", re.IGNORECASE
)
CLOSING_DELIMITERS = {"$": "$", "$$": "$$", r"\\(": r"\\)", r"\\[": r"\\]"}
# Markdown parses this like JupyterLab's own placeholder, which also starts and ends with "@".
PLACEHOLDER_PATTERN = re.compile("@\ue000(\\d+)@")
TASK_ITEM_PATTERN = re.compile(r"(<li>\s*(?:<p>)?)\[([ xX])\] ")

PARSER = MarkdownIt("gfm-like")
PARSER.linkify = LinkifyIt(options={"fuzzy_link": False})  # otherwise `proof.md` becomes a link
PARSER.validateLink = lambda url: True  # type: ignore[method-assign]  # HTML_SANITIZER checks URLs

ALLOWED_STYLE_PROPERTIES = (
    "color background-color font-size font-style font-weight font-family text-align "
    "text-decoration vertical-align width height max-width float border border-left border-radius "
    "padding padding-left margin-left margin-right"
)
ALIGNABLE_TAGS = ("p", "div", "h1", "h2", "h3", "h4", "h5", "h6")
WINDOWS_DRIVE_LETTERS = "cdef"  # in C:\scan.png, the drive is parsed as a URL scheme
HTML_SANITIZER = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"area", "map"} | {"big", "font", "section", "tfoot"},
    attributes=nh3.ALLOWED_ATTRIBUTES
    | {tag: {"align"} for tag in ALIGNABLE_TAGS}
    | {"*": {"style", "title"}, "font": {"color", "size"}, "details": {"open"}}
    | {"ol": {"start", "type"}},
    filter_style_properties=set(ALLOWED_STYLE_PROPERTIES.split()),
    url_schemes={"http", "https", "mailto", "attachment", "file", *WINDOWS_DRIVE_LETTERS},
    link_rel=None,
)
# The sanitizer normalizes every tag, so these patterns are sufficient to parse its output.
TAG_PATTERN = re.compile(r'(<(?!br>)(?:[^>"]|"[^"]*")*>)')
CODE_TAG_PATTERN = re.compile(r"<(/?)(?:code|pre)\b")


class ConvertedText(NamedTuple):
    html: str  # sanitized, but with the URLs of images and links not yet resolved
    definitions: TexDefinitions  # including those in this text
    is_complete: bool  # False if some of the text was left as source


@lru_cache(maxsize=512)
def convert_markdown(
    source: str, definitions: TexDefinitions, max_svg_length: int
) -> ConvertedText:
    """Convert the Markdown `source` to sanitized HTML with typeset formulas.

    `definitions` and `max_svg_length` are passed to `math.typeset_formulas`.
    """
    if len(source) > MAX_SOURCE_LENGTH:
        return ConvertedText(f"<pre>{html.escape(source)}</pre>", definitions, False)
    masked_source, formulas = _mask_formulas(source.replace("\r\n", "\n").replace("\ue000", ""))
    raw_html = TASK_ITEM_PATTERN.sub(
        lambda match: match[1] + ("☐ " if match[2] == " " else "☑ "), PARSER.render(masked_source)
    )
    raw_html = PLACEHOLDER_PATTERN.sub(
        lambda match: html.escape(formulas.get(match[1], "")), raw_html
    )
    return convert_html(raw_html, definitions, max_svg_length)


def convert_html(raw_html: str, definitions: TexDefinitions, max_svg_length: int) -> ConvertedText:
    """Sanitize `raw_html`, and typeset the formulas outside its <code> and <pre> elements."""
    tokens = TAG_PATTERN.split(HTML_SANITIZER.clean(raw_html))
    text_indices = list(_find_text_outside_code(tokens))
    texts = [html.unescape(tokens[i].replace("<br>", math.LINE_BREAK)) for i in text_indices]
    result = math.typeset_formulas(texts, definitions, max_svg_length)
    for index, fragment in zip(text_indices, result.html_fragments):
        tokens[index] = fragment
    return ConvertedText("".join(tokens), result.definitions, result.is_complete)


def _find_text_outside_code(tokens: list[str]) -> Iterator[int]:
    """Yield the index of each text outside <code> and <pre>. `tokens` alternates text and tags."""
    code_depth = 0
    for index, token in enumerate(tokens):
        if index % 2 == 0:
            if code_depth == 0:
                yield index
        elif match := CODE_TAG_PATTERN.match(token):
            code_depth += -1 if match[1] else 1


def _mask_formulas(source: str) -> tuple[str, dict[str, str]]:
    """Return `source` with a placeholder for each formula, and the formulas by placeholder id."""
    segments, formulas, position = [], {}, 0
    for start, end in find_formula_spans(source):
        tex = source[start:end]
        if tex.startswith("\\\\"):  # Markdown spells the delimiters \( and \) as \\( and \\)
            tex = tex[1:-3] + tex[-2:]
        formulas[str(start)] = tex
        segments += [source[position:start], f"@\ue000{start}@"]
        position = end
    return "".join(segments) + source[position:], formulas


def find_formula_spans(source: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each formula in `source`, including its delimiters."""
    source = CODE_PATTERN.sub(lambda match: match[0].replace("$", " "), source)
    position = 0
    while token := TEX_TOKEN_PATTERN.search(source, position):
        position = token.end()
        if token[0].startswith(r"\begin"):
            closing_delimiter = token[0].replace("begin", "end", 1)
        elif token[0] in CLOSING_DELIMITERS:
            closing_delimiter = CLOSING_DELIMITERS[token[0]]
        else:
            continue
        end, position = _find_formula_end(source, position, closing_delimiter)
        if end:
            yield token.start(), end


def _find_formula_end(source: str, start: int, closing_delimiter: str) -> tuple[int | None, int]:
    """Return the end offset of the formula at `start`, and the offset at which to resume scanning.

    A formula ends at the first `closing_delimiter` outside braces or, if a brace is never closed,
    at the last one inside braces. The end is None if a blank line comes before any delimiter.
    """
    brace_depth, scan_end = 0, len(source)
    end_inside_braces = None
    for token in TEX_TOKEN_PATTERN.finditer(source, start):
        if token[0] == closing_delimiter:
            if brace_depth == 0:
                return token.end(), token.end()
            end_inside_braces = token.end()
        elif token[0].count("\n") > 1:
            scan_end = token.end()
            break
        elif token[0] == "{":
            brace_depth += 1
        elif token[0] == "}":
            brace_depth = max(brace_depth - 1, 0)
    return end_inside_braces, end_inside_braces or scan_end

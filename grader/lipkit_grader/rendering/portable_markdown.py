"""Markdown that JupyterLab and Colab both display, and that has no script or remote image.

A notebook's viewer sanitizes Markdown too. These functions also keep HTML visible as text.
"""

import html
import re
from collections.abc import Callable, Iterator

from . import images
from .markdown import CODE_PATTERN, find_formula_spans

MARKUP_CHARACTER_PATTERN = re.compile(r"[\\`*_\[\]<>&#|~]")
CODE_SPAN_PATTERN = re.compile(r"(`[^`]+`)")
# Tags that are kept, provided that they have no attributes.
FORMATTING_TAGS = (
    "b|i|u|em|strong|sub|sup|br|hr|p|ul|ol|li|table|thead|tbody|tr|th|td|code|pre|details|summary"
)
UNSAFE_TAG_START_PATTERN = re.compile(rf"<(?!/?(?:{FORMATTING_TAGS}) ?/?>)(?=[a-z/!?])", re.I)
IMAGE_PATTERN = re.compile(
    r"!\[[^\[\]]*\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\])?|<img\b[^<>]*>", re.I
)
LINK_DEFINITION_PATTERN = re.compile(r"^ {0,3}\[([^\[\]\n]+)\]:[ \t]*\S.*", re.M)

# Converts the source of an image, followed by its link definition if any, to safe Markdown.
ImageResolver = Callable[[str], str]


def escape_text(text: str) -> str:
    """Return one line of Markdown that displays the plain `text`."""
    escaped = MARKUP_CHARACTER_PATTERN.sub(lambda match: f"&#{ord(match[0])};", text)
    # MathJax does not pair delimiters that are in different elements.
    return " ".join(escaped.split()).replace("$", "<span>&#36;</span>")


def escape_message(message: str) -> str:
    """Return one line of Markdown for `message`, which is plain text with backquoted code."""
    segments = CODE_SPAN_PATTERN.split(" ".join(message.split()))
    return "".join(
        segment if index % 2 else " ".join(map(escape_text, segment.split(" ")))
        for index, segment in enumerate(segments)
    )


def format_code_block(text: str) -> str:
    """Return `text` between fences that are longer than any run of backquotes in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def format_image(base64_data: str, alt_text: str) -> str:
    """Return an embedded image. Colab displays data URLs, but not a cell's attachments."""
    data_url = images.make_data_url(images.decode_base64(base64_data))
    return f"![{escape_text(alt_text)}]({data_url})" if data_url else ""


def sanitize_markdown(
    source: str, resolve_image: ImageResolver = escape_text, keep_line_breaks: bool = False
) -> str:
    """Return `source` with its HTML shown as text, and each image replaced by `resolve_image`.

    Code, formulas and `FORMATTING_TAGS` are preserved.
    """
    definitions = {match[1].lower(): match[0] for match in LINK_DEFINITION_PATTERN.finditer(source)}

    def sanitize_prose(text: str) -> str:
        text = UNSAFE_TAG_START_PATTERN.sub("&lt;", text).replace("![", "!&#91;")
        return re.sub(r"(?<!\n)\n(?!\n)", "  \n", text) if keep_line_breaks else text

    def replace_image(image_source: str) -> str:
        references = re.findall(r"\[([^\[\]]+)\]", image_source)
        definition = definitions.get(references[-1].lower()) if references else None
        return resolve_image(f"{image_source}\n\n{definition}" if definition else image_source)

    converters: dict[str, Callable[[str], str]] = {
        "code": str,
        "image": replace_image,
        # TeX ignores the space, and a viewer that does not detect the formula then sees no tag.
        "formula": lambda tex: re.sub(r"<(?=[a-zA-Z/!?])|!(?=\[)", r"\g<0> ", tex),
    }
    fragments, position = [], 0
    for start, end, span_type in sorted(_find_special_spans(source)):
        if start >= position:
            fragments.append(sanitize_prose(source[position:start]))
            fragments.append(converters[span_type](source[start:end]))
            position = end
    return "".join(fragments) + sanitize_prose(source[position:])


def convert_rendered_image(rendered_html: str) -> str:
    """Convert `NotebookRenderer`'s HTML for one image, which may be a placeholder, to Markdown."""
    if match := re.search(r'<img src="(data:[^"]*)"[^>]*? alt="([^"]*)"', rendered_html):
        return f"![{escape_text(html.unescape(match[2]))}]({match[1]})"
    return escape_text(f"[{html.unescape(re.sub('<[^>]*>', '', rendered_html)).strip()}]")


def _find_special_spans(source: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and type of the code, formulas and images, which may overlap."""
    yield from ((*match.span(), "code") for match in CODE_PATTERN.finditer(source))
    yield from ((start, end, "formula") for start, end in find_formula_spans(source))
    yield from ((*match.span(), "image") for match in IMAGE_PATTERN.finditer(source))

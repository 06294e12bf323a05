"""Typesetting of TeX formulas in plain text as sanitized SVG."""

import html
import re
from functools import lru_cache
from typing import Any, NamedTuple

import nh3
from markupsafe import Markup

from . import mathjax

# Matches every TeX command that changes how later formulas are parsed.
DEFINITION_PATTERN = re.compile(
    r"\\(def|let|(re)?new(command|environment|tagform)|Declare|Newextarrow|label|require"
    r"|usetagform|mathtoolsset|setOptions)"
)
TEX_CHARACTER_PATTERN = re.compile(r"[$\\]")
FORMULA_WITH_PUNCTUATION_PATTERN = re.compile(
    r'<span class="tex inline"(?:[^<]++|<(?!/span>))*+</span>[,.;:?!)]+'
)
GLYPH_REFERENCE_PATTERN = re.compile(r'href="#(MJX-[\w-]+)"')
LINE_BREAK = "\u2028"  # represents <br> in plain text, because a formula may span one
MAX_INLINE_WIDTH_EX = 30  # a wider formula may have to scroll on a phone

# MathJax's output is sanitized, because \href, \style, \class and \unicode let an author put
# arbitrary text into its attributes.
SVG_TAGS = {"svg", "g", "use", "path", "rect", "line", "polygon", "ellipse", "text", "title"}
SVG_ATTRIBUTES = (
    "viewBox preserveAspectRatio width height x y x1 x2 y1 y2 cx cy rx ry d points transform href "
    "fill stroke stroke-width stroke-dasharray font-size font-family font-style font-weight style "
    "data-mml-node data-background data-line data-frame data-table data-labels"
)
SVG_SANITIZER = nh3.Cleaner(
    tags=SVG_TAGS,
    attributes={"*": set(SVG_ATTRIBUTES.split())},
    allowed_classes={tag: {"mjx-dashed", "mjx-dotted"} for tag in ("line", "rect")}
    | {"g": {"lines"}},
    attribute_filter=lambda _tag, _name, value: None if "url(" in value.lower() else value,
    filter_style_properties={"vertical-align", "min-width", "font-family"},
    url_schemes=set(),
)

TexDefinitions = tuple[str, ...]  # the preceding formulas that define a macro or a label


class TypesetResult(NamedTuple):
    html_fragments: list[str]  # one for each input text
    definitions: TexDefinitions  # including those in the input texts
    is_complete: bool  # False if some formulas were left as TeX source


def typeset_formulas(
    texts: list[str], definitions: TexDefinitions, max_svg_length: int
) -> TypesetResult:
    """Convert each of `texts` to HTML, replacing its formulas with SVG.

    The formulas may use the macros and labels in `definitions`. Once the SVG has reached about
    `max_svg_length` characters, the remaining formulas are left as TeX source. If MathJax times
    out, all of them are.
    """
    if not any(map(TEX_CHARACTER_PATTERN.search, texts)):
        return TypesetResult([_escape_text(text) for text in texts], definitions, True)
    try:
        result = mathjax.call_function(
            "typesetTexts", texts, definitions, DEFINITION_PATTERN.pattern, max_svg_length
        )
    except TimeoutError:
        return TypesetResult([_escape_text(text) for text in texts], definitions, False)
    html_fragments = [_render_segments(segments) for segments in result["segments"]]
    return TypesetResult(html_fragments, tuple(result["definitions"]), result["isComplete"])


def render_glyph_definitions(page_html: str) -> Markup:
    """Return a hidden SVG element that defines each glyph used by the formulas in `page_html`.

    Formulas refer to glyphs by id, so that a page contains each glyph's path only once.
    """
    glyph_ids = sorted(set(GLYPH_REFERENCE_PATTERN.findall(page_html)))
    if not glyph_ids:
        return Markup()
    paths = mathjax.call_function("getGlyphPaths", glyph_ids)
    return Markup(f'<svg class="glyphs" aria-hidden="true"><defs>{paths}</defs></svg>')


def _escape_text(text: str) -> str:
    return html.escape(text, quote=False).replace(LINE_BREAK, "<br>")


def _render_segments(segments: list[str | dict[str, Any]]) -> str:
    """Return the HTML of `segments`, each of which is plain text or a formula from typeset.js."""
    fragment = "".join(
        _escape_text(segment) if isinstance(segment, str) else _render_formula(**segment)
        for segment in segments
    )
    # Without this span, browsers may wrap the line between a formula and the comma after it.
    return FORMULA_WITH_PUNCTUATION_PATTERN.sub(r'<span class="nowrap">\g<0></span>', fragment)


@lru_cache(maxsize=4096)
def _render_formula(tex: str, display: bool, svg: str) -> str:
    """Wrap the sanitized `svg` in a labelled span, or show `tex` as an error if `svg` is empty."""
    if not svg:
        return f'<code class="error">{_escape_text(tex)}</code>'
    width_match = re.search(r' width="([\d.]+)ex"', svg)
    if display:
        css_class = "display"
    elif width_match and float(width_match[1]) <= MAX_INLINE_WIDTH_EX:
        css_class = "inline"
    else:
        css_class = "wide"
    attributes = f'class="tex {css_class}" role="math" aria-label="{html.escape(tex)}"'
    if css_class != "inline":
        attributes += ' tabindex="0"'  # so that it can be scrolled from the keyboard
    if width_match and css_class != "inline":
        attributes += f' style="--width:{width_match[1]}ex"'
    return f"<span {attributes}>{SVG_SANITIZER.clean(svg)}</span>"

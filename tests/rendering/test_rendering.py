"""Rendering of Markdown, formulas, images and outputs. test_fidelity.py tests it in a browser."""

import base64
import io
import random
import re
import subprocess
import sys

import pytest
from nbformat import v4
from PIL import Image

from lipkit_grader.rendering import markdown, math, mathjax, notebook
from lipkit_grader.rendering.elements import NOT_TYPESET_NOTICE, TRUNCATION_NOTICE
from lipkit_grader.rendering.notebook import NotebookRenderer, render_markdown
from tests.support.sample_files import SCRIPT_HTML, encode_base64, make_image

RED_FILL = 'fill="red"'  # MathJax draws an undefined macro in red
EXIF_ORIENTATION_TAG = 0x0112


def render_last_cell(*cells, files=None, path=""):
    """Render the last of `cells`, in a notebook that was submitted at `path` with `files`."""
    nb = v4.new_notebook(cells=list(cells), metadata={"lipkit": {"path": path}})
    renderer = NotebookRenderer(nb, lambda: files or {})
    return renderer.render_source(nb.cells[-1]) + renderer.render_outputs(nb.cells[-1])


def extract_images(html):
    encoded_images = re.findall(r'src="data:image/\w+;base64,([^"]+)"', html)
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in encoded_images]


def make_output_cell(*mime_bundles):
    outputs = [v4.new_output("display_data", bundle) for bundle in mime_bundles]
    return v4.new_code_cell("", outputs=outputs)


@pytest.mark.parametrize(
    "definition",
    [
        r"\newcommand{\mine}{x}",
        r"\renewcommand\mine{x}",
        r"\def\mine{x}",
        r"\let\mine=x",
        r"\DeclareMathOperator{\mine}{x}",
        r"\DeclarePairedDelimiters\mine{[}{]}",
    ],
)
def test_macro_applies_to_later_cells_but_not_to_other_notebooks(definition):
    usage = r"$\mine{y}$"
    assert RED_FILL not in render_last_cell(
        v4.new_markdown_cell(f"${definition}$"), v4.new_markdown_cell(usage)
    )
    assert RED_FILL in render_last_cell(
        v4.new_markdown_cell(usage + f" $z_{{{len(definition)}}} \\mine z$")
    )


def test_redefined_command_does_not_affect_other_notebooks():
    render_markdown(r"$\def\le{>} \definecolor{red}{rgb}{0,0,1} \require{physics}$ $a \le b$")
    html = render_markdown(r"$p \le \color{red} q$ $\abs{r}$")
    assert "-2264" in html and "#0000ff" not in html.lower()
    assert html.count(RED_FILL) == 2  # one for \color{red}, and one for the undefined \abs


def test_line_break_outside_a_table_is_preserved():
    assert render_markdown(r"$$a = b + c \\ d = e + f$$").count('"mtr"') == 2


@pytest.mark.parametrize(
    "tex",
    [r"\def\x{\x\x}\x", "{" * 3000 + "x" + "}" * 3000, r"\require{nothing}x", r"\begin{align}"],
    ids=["infinite recursion", "deep nesting", "unknown package", "unclosed environment"],
)
def test_invalid_tex_does_not_affect_other_formulas(tex):
    html = render_markdown(f"${tex}$ and $q$")
    assert "error" in html and "-1D45E" in html


def test_lone_surrogate_does_not_prevent_rendering():
    assert "<svg" in render_markdown(r"$\unicode{xD800}$ &#xD800;")


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT_HTML,
        "[x](javascript:alert(1)) <a href='javascript:alert(1)'>x</a>",
        '<div id="score" class="primary" data-action="full" style="position:fixed">x</div>',
        "<form><button>x</button></form><iframe src='/'></iframe><style>p{}</style>",
        r"$\href{javascript:alert(1)}{x} \cssId{score}{x} \class{primary}{x}$",
        r"$\style{position:fixed}{x} \unicode[a;position:fixed]{x41} \data{action=full}{x}$",
        r"$\text{<script>x</script>}$ $\foo{<iframe>$",
        '<img alt="$x$ <a href=" src="http://example.org/&quot; onerror=x">',
        '<a href="http://example.org/$x" title="$y$ onclick=">z</a>',
    ],
)
def test_sanitized_html_has_no_scripts_and_cannot_imitate_page_controls(text):
    tags = " ".join(re.findall(r'<(?:[^>"]|"[^"]*")*>', render_markdown(text)))
    tags = re.sub(r'(aria-label|href)="(?!javascript)[^"]*"', "", tags)
    forbidden = r"script|<(form|button|iframe|style|img)| on\w+=| id=|primary|data-action|position"
    assert not re.search(forbidden, tags)


def test_attachment_name_may_contain_a_space():
    attachments = {"my proof.png": {"image/png": encode_base64(make_image(9))}}
    cell = v4.new_markdown_cell("![](attachment:my%20proof.png)", attachments=attachments)
    assert len(extract_images(render_last_cell(cell))) == 1


def test_image_file_is_found_by_relative_path_and_then_by_base_name():
    files = {"hw/a.png": make_image(11), "a.png": make_image(12), "Scan.PNG": make_image(13)}
    cell = v4.new_markdown_cell(r"![](a.png) ![](../a.png) ![](C:\Users\me\scan.png)")
    html = render_last_cell(cell, files=files, path="hw/mine.ipynb")
    assert [image.width for image in extract_images(html)] == [11, 12, 13]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("![](gone.png)", "Picture that was not handed in: gone.png"),
        ("![](attachment:gone.png)", "Picture that was not handed in: gone.png"),
        ("![](photo.heic)", "Picture that cannot be shown: photo.heic"),
        ("![](attachment:cut.png)", "Picture that cannot be shown: cut.png"),
        ("![](https://example.org/a.png)", "Picture on another site: https://example.org/a.png"),
        ("[my proof](proof.pdf)", "my proof Link to a file: proof.pdf"),
    ],
)
def test_placeholder_names_an_unavailable_image_or_file(text, expected):
    cell = v4.new_markdown_cell(text, attachments={"cut.png": {"image/png": "iVBOR"}})
    html = render_last_cell(cell, files={"photo.heic": b"\0\0\0 ftypheic"})
    assert html.striptags() == expected and "<img" not in html


def test_large_photograph_is_downscaled_and_rotated_upright():
    noise = Image.frombytes("L", (3000, 2000), random.Random(0).randbytes(6_000_000))
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6  # rotated by 90 degrees
    noise.save(photograph := io.BytesIO(), "JPEG", exif=exif)
    html = render_last_cell(
        v4.new_markdown_cell("![](p.jpg)"), files={"p.jpg": photograph.getvalue()}
    )
    (image,) = extract_images(html)
    assert image.width < image.height < 3000


def test_saved_figures_of_any_format_are_shown_if_grading_produced_none():
    cell = v4.new_code_cell("plot()")
    svg = b'<svg xmlns="http://www.w3.org/2000/svg"><script>1</script></svg>'
    saved_figures = [make_image(21, image_format="JPEG"), make_image(22), svg]
    cell.metadata["lipkit"] = {"saved_figures": list(map(encode_base64, saved_figures))}
    html = render_last_cell(cell)
    assert [image.format for image in extract_images(html)] == ["JPEG", "PNG"]
    assert "data:image/svg+xml" in html and "<script" not in html
    cell.outputs = make_output_cell({"image/png": encode_base64(make_image(23))}).outputs
    assert [image.width for image in extract_images(render_last_cell(cell))] == [23]


def test_html_and_latex_outputs_are_rendered():
    table = {"text/html": f"<table><tr><td>7</td></tr></table>{SCRIPT_HTML}", "text/plain": "7"}
    html = render_last_cell(make_output_cell(table, {"text/latex": "$a<b$"}))
    assert "<td>7</td>" in html and 'aria-label="a&lt;b"' in html and "<script" not in html


def test_page_size_is_bounded_for_many_formulas():
    bundle = {"text/markdown": r"$\frac{a+b+c}{d+e+f}$ " * 4000}
    html = render_last_cell(make_output_cell(*[bundle] * 300))
    assert len(html) < notebook.MAX_TOTAL_OUTPUT_LENGTH + 2 * notebook.MAX_CELL_SVG_LENGTH
    assert TRUNCATION_NOTICE in html


def test_page_size_is_bounded_for_a_repeated_image(monkeypatch):
    monkeypatch.setattr(notebook, "MAX_CELL_IMAGE_LENGTH", 1000)
    html = render_last_cell(
        v4.new_markdown_cell("![scan](a.png)" * 50), files={"a.png": make_image(10)}
    )
    assert 0 < len(extract_images(html)) < 10 and "left out" in html


def test_text_over_the_length_limit_is_shown_as_source():
    html = render_markdown("$x$ <b> " * (markdown.MAX_SOURCE_LENGTH // 7))
    assert html.startswith("<pre>$x$ &lt;b&gt;") and NOT_TYPESET_NOTICE in html


def test_every_referenced_glyph_is_defined():
    html = render_markdown(r"$\sum \mathbb{R} \left(\frac ab\right)$")
    render_markdown(r"$\def\other{1}$")  # starts a new document in MathJax
    defined_ids = re.findall(r'id="([^"]+)" d="M', math.render_glyph_definitions(html))
    assert set(defined_ids) == set(math.GLYPH_REFERENCE_PATTERN.findall(html)) != set()


def test_mathjax_loads_lazily_and_does_not_block_exit():
    program = """
import sys
from lipkit_grader.rendering.notebook import render_markdown
render_markdown("*a*")
assert not {"py_mini_racer", "sqlalchemy", "nbgrader"} & set(sys.modules)
assert "<svg" in render_markdown("$a$")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_mathjax_recovers_from_a_timeout(monkeypatch):
    render_markdown("$1$")
    with monkeypatch.context() as patched:
        patched.setattr(mathjax, "TIMEOUT_SECONDS", 0.01)
        html = render_markdown(" ".join(f"$k_{{{k}}}$" for k in range(2000)))
    assert "$k_{0}$" in html and "<svg" in render_markdown("$k_{later}$")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Slope "by" <n>', "Slope &#34;by&#34; &lt;n&gt;"),
        ("<IPython.core.display.Image object>", "An image that this cell displays"),
    ],
)
def test_figure_is_described_by_its_plain_text(text, expected):
    data = {"image/svg+xml": '<svg xmlns="http://www.w3.org/2000/svg"/>', "text/plain": text}
    cell = v4.new_code_cell(outputs=[v4.new_output("display_data", data)])
    assert f'alt="{expected}"' in NotebookRenderer(v4.new_notebook(cells=[cell])).render_outputs(
        cell
    )

"""Copies of a graded notebook's cells that JupyterLab and Colab display without trusting them."""

import re

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from lipkit.notebook.metadata import get_grade_id
from lipkit.notebook.outline import get_lesson_text

from . import images
from .markdown import MAX_SOURCE_LENGTH, find_formula_spans
from .notebook import (
    ANSI_ESCAPE_PATTERN,
    MAX_CELL_IMAGE_LENGTH,
    MAX_TEXT_OUTPUT_LENGTH,
    MAX_TOTAL_ADDED_CELL_LENGTH,
    NotebookRenderer,
    decode_image,
    describe_figure,
    extract_data_urls,
    get_image_mime_type,
    list_saved_figures,
    split_code_cell,
)
from .portable_markdown import (
    convert_rendered_image,
    escape_text,
    format_code_block,
    sanitize_markdown,
)

MACRO_DEFINITION_PATTERN = re.compile(r"\\(def|let|(re)?newcommand|DeclareMathOperator)\b")
TRUNCATION_TEXT = "More is left out here, to keep the notebook small."
# An untrusted notebook's outputs are displayed in these formats. Others are embedded in Markdown.
OUTPUT_IMAGE_URL_PATTERN = re.compile(r"data:(image/(?:png|jpeg));base64,(.*)")


class PortableCellConverter:
    """Converts the cells of the notebook of `renderer`, which finds their images.

    An instance counts the cells that a student added against one size limit. Each of the
    assignment's cells has its own, so that added cells cannot cause an answer to be omitted.
    """

    def __init__(self, renderer: NotebookRenderer) -> None:
        self._renderer = renderer
        self._remaining_added_cell_length = MAX_TOTAL_ADDED_CELL_LENGTH

    def list_lesson_macros(self) -> list[str]:
        """Return the lesson's formulas that define TeX macros, on which answers may depend."""
        texts = map(get_lesson_text, filter(get_grade_id, self._renderer.notebook.cells))
        formulas = (text[start:end] for text in texts for start, end in find_formula_spans(text))
        return list(filter(MACRO_DEFINITION_PATTERN.search, formulas))

    def convert_cell(self, cell: NotebookNode) -> list[NotebookNode]:
        """Return new cells with the source, outputs and explanation of `cell`, and no metadata."""
        is_added = "nbgrader" not in cell.metadata
        if is_added and self._remaining_added_cell_length <= 0:
            return [new_markdown_cell(TRUNCATION_TEXT)]
        if cell.cell_type == "code":
            code, explanation = split_code_cell(cell)
            source = _truncate_text(code, MAX_SOURCE_LENGTH)
            converted = [new_code_cell(source, outputs=self._convert_outputs(cell))]
            if explanation:
                converted.append(self.convert_markdown(explanation, cell))
        else:
            converted = [self.convert_markdown(cell.source, cell)]
        if is_added:
            self._remaining_added_cell_length -= len(str(converted))
        return converted

    def convert_markdown(self, source: str, cell: NotebookNode) -> NotebookNode:
        """Return a Markdown cell for `source`, with the attachments of `cell` embedded."""
        attachments = dict(cell.get("attachments", {}))
        source = extract_data_urls(source, attachments)
        if len(source) > MAX_SOURCE_LENGTH:
            return new_markdown_cell(format_code_block(_truncate_text(source, MAX_SOURCE_LENGTH)))
        image_context = NotebookNode(attachments=attachments)
        remaining_length = MAX_CELL_IMAGE_LENGTH

        def embed_image(image_source: str) -> str:
            nonlocal remaining_length
            if remaining_length <= 0:
                return TRUNCATION_TEXT
            rendered_html = self._renderer.render_markdown(image_source, image_context)
            remaining_length -= len(rendered_html)
            return convert_rendered_image(rendered_html)

        return new_markdown_cell(sanitize_markdown(source, embed_image))

    def _convert_outputs(self, cell: NotebookNode) -> list[NotebookNode]:
        outputs: list[NotebookNode] = []
        remaining_length = MAX_CELL_IMAGE_LENGTH
        for output in [*cell.get("outputs", []), *list_saved_figures(cell)]:
            if remaining_length <= 0:
                return [*outputs, new_output("stream", text=TRUNCATION_TEXT)]
            outputs.append(self._convert_output(output, cell))
            remaining_length -= len(str(outputs[-1]))
        return outputs

    def _convert_output(self, output: NotebookNode, cell: NotebookNode) -> NotebookNode:
        """Keep the first of these that `output` has: an image, Markdown, LaTeX or plain text."""
        data = output.get("data", {})
        if mime_type := get_image_mime_type(output):
            return _create_image_output(decode_image(output, mime_type), describe_figure(output))
        if source := data.get("text/markdown") or data.get("text/latex"):
            markdown = self.convert_markdown(source, cell).source
            return new_output("display_data", {"text/markdown": markdown})
        text = output.get("text") or output.get("evalue") or data.get("text/plain", "")
        text = _truncate_text(ANSI_ESCAPE_PATTERN.sub("", text), MAX_TEXT_OUTPUT_LENGTH)
        stream_name = "stderr" if output.output_type == "error" else "stdout"
        return new_output("stream", name=stream_name, text=text.removesuffix("\n") + "\n")


def _create_image_output(content: bytes, alt_text: str) -> NotebookNode:
    data_url = images.make_data_url(content)
    if data_url is None:
        return new_output("stream", text="A picture here cannot be shown.\n")
    if match := OUTPUT_IMAGE_URL_PATTERN.fullmatch(data_url):
        return new_output("display_data", {match[1]: match[2], "text/plain": alt_text})
    return new_output("display_data", {"text/markdown": f"![{escape_text(alt_text)}]({data_url})"})


def _truncate_text(text: str, max_length: int) -> str:
    return f"{text[:max_length]}\n{TRUNCATION_TEXT}" if len(text) > max_length else text

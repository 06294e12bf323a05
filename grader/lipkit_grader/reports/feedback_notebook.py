"""Feedback as a notebook, for a platform that returns a file under the name of the upload.

Each answer and each comment has a cell of its own, so that an unclosed construct in one cannot
alter another. No cell has nbgrader metadata, HTML output or an attachment.
"""

import re
from collections.abc import Iterator

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from lipkit.notebook.outline import HEADING_PATTERN

from ..authoring.build import KERNELSPEC
from ..rendering.elements import format_sentence
from ..rendering.notebook import NotebookRenderer
from ..rendering.portable_cells import PortableCellConverter
from ..rendering.portable_markdown import (
    escape_message,
    escape_text,
    format_code_block,
    format_image,
    sanitize_markdown,
)
from ..results import format_score
from .feedback_content import FeedbackContent, FeedbackEntry


def serialize_feedback_notebook(
    content: FeedbackContent, renderer: NotebookRenderer | None
) -> bytes:
    """Return the .ipynb file for `content`, whose cells belong to the notebook of `renderer`."""
    converter = PortableCellConverter(renderer or NotebookRenderer(new_notebook()))
    paragraphs = [*_format_summary(content), *converter.list_lesson_macros()]
    cells = [new_markdown_cell("\n\n".join(paragraphs))]
    if content.overall_comment:
        cells.append(_create_comment_cell(content.overall_comment))
    for exercise in content.exercises:
        score_suffix = f" ({exercise.score_text})" if exercise.max_points else ""
        cells.append(new_markdown_cell(f"## {_format_inline(exercise.heading)}{score_suffix}"))
        for entry in exercise.entries:
            cells += _create_entry_cells(entry, converter)
    for index, cell in enumerate(cells):
        cell.id = f"feedback-{index}"  # nbformat's ids are random
    notebook = new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC})
    return nbformat.writes(notebook).encode("utf-8", "replace")


def _format_summary(content: FeedbackContent) -> Iterator[str]:
    """Yield the paragraphs of the first cell."""
    grade = content.grade
    yield f"# Feedback for {escape_text(grade.student_name or grade.student_id)}"
    yield _format_inline(content.title)
    if content.submission_text:
        yield f"{content.submission_text}."
    if not grade.has_score:
        yield (
            "**This work has not been graded.** That is not a score of zero; please talk to your "
            "instructor."
        )
    else:
        total = f"**Total: {format_score(grade.total)} / {format_score(grade.max_points)}**"
        if count := grade.unmarked_count:
            total += f" so far, with {count} answer{'s' if count > 1 else ''} still to be marked"
        yield total
        if grade.late_penalty:
            yield f"You earned {format_score(grade.earned_points)} before the penalty."
        yield from (escape_message(format_sentence(note)) for note in grade.adjustments)
    yield "\n".join(
        f"- {_format_inline(exercise.heading)}: **{exercise.score_text}**"
        + (", awaiting a marker" if exercise.is_pending else "")
        for exercise in content.exercises
        if exercise.max_points
    )
    if content.notes:
        yield "**About your work**"
        yield "\n".join(f"- {escape_message(format_sentence(note))}" for note in content.notes)


def _create_entry_cells(
    entry: FeedbackEntry, converter: PortableCellConverter
) -> Iterator[NotebookNode]:
    if entry.prompt_cell:
        prompt = HEADING_PATTERN.sub("", entry.prompt_cell.source).strip()
        folded_prompt = f"<details><summary>The question</summary>\n\n{prompt}\n\n</details>"
        yield converter.convert_markdown(folded_prompt, entry.prompt_cell)
    caption = ": ".join(filter(None, [escape_text(entry.caption), entry.score_text]))
    yield new_markdown_cell(f"### {caption}\n\n{escape_text(entry.notice)}".strip())
    if entry.cell and entry.role != "test":
        yield from converter.convert_cell(entry.cell)
    yield from _create_check_cells(entry)
    if entry.score_lines:
        yield new_markdown_cell("\n\n".join(_format_score_lines(entry)))
    yield from map(_create_comment_cell, entry.comments)


def _create_check_cells(entry: FeedbackEntry) -> Iterator[NotebookNode]:
    paragraphs = []
    for part in entry.check_parts:
        outcome = f": **{part.outcome_text}.**" if not part.passed else "." * bool(part.message)
        name = escape_message(part.result.part)
        message = "As above." if part.repeats_previous else escape_message(part.message)
        paragraphs.append(f"{part.symbol} {name}{outcome} {message}".strip())
        if part.result.detail and not part.repeats_previous:
            paragraphs.append(format_code_block(part.result.detail))
        if part.result.image:
            paragraphs.append(format_image(part.result.image, part.message))
    if paragraphs:
        yield new_markdown_cell("\n\n".join(paragraphs))


def _format_score_lines(entry: FeedbackEntry) -> Iterator[str]:
    yield "**How this was marked**"
    for line in entry.score_lines:
        points = f" (**{line.points_text}**)" if line.points_text else ""
        criterion = f"  \n{_format_inline(line.criterion)}" if line.criterion else ""
        yield f"{line.symbol} {_format_inline(line.label)}{points}{criterion}"


def _create_comment_cell(comment: str) -> NotebookNode:
    text = sanitize_markdown(comment, keep_line_breaks=True)
    return new_markdown_cell(f"**Your marker's comment**\n\n{text}")


def _format_inline(source: str) -> str:
    """Return the Markdown `source` as one line, in which a leading number starts no list."""
    line = re.sub(r"^(\d+)([.)] )", r"\1\\\2", " ".join(source.split()))
    return sanitize_markdown(line)

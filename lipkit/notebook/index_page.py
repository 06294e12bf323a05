"""The README.md that lists the assignments, which JupyterLab opens first."""

import html
import re
from collections.abc import Iterable

from nbformat import NotebookNode

from .metadata import get_max_points
from .outline import find_headings, get_header_field

INDEX_FILENAME = "README.md"
DEFAULT_TITLE = "Lipschitz and bounded-variation regression"
INTRODUCTION = """\
How well can a curve be recovered from noisy points, if all you know is that it does not change
too fast? These assignments answer that with proofs, convex programs and experiments."""
COLUMN_TITLES = ("Assignment", "Time", "Points", "You need", "Due")
TEMPLATE = """{heading}

{introduction}

{table}

Open one and run its cells from the top with Shift+Enter, or all at once with Run > Run All Cells.
Replace each `...`, YOUR ANSWER HERE and YOUR CODE HERE, and remove `raise NotImplementedError()`.
The check cell below a coding exercise then tells you what is still wrong. Add cells of your own
wherever you like. No assignment needs your answers to another.

Before you hand in, save the notebook and run `lipkit check` with its number, as in
`lipkit check 03`, in a terminal (File > New > Terminal). It runs your work in a fresh kernel, as
the grader will.
"""
ROW_PATTERN = re.compile(r"^\| \[.*?\]\(([^/()]+)/\1\.ipynb\) \|.*$", re.M)
HEADING_PATTERN = re.compile(r"# .*(\n\n\*\*Instructor:\*\* .*)?")
MARKDOWN_SYNTAX_PATTERN = re.compile(r"[\\`*_\[\]#~|$]")


def render_index_page(
    student_notebooks: Iterable[NotebookNode], title: str = "", instructor: str = ""
) -> str:
    """Return the page for `student_notebooks`. `title` and `instructor` are plain text."""
    heading = f"# {escape_markdown(title or DEFAULT_TITLE)}"
    if instructor:
        heading += f"\n\n**Instructor:** {escape_markdown(instructor)}"
    return _fill_template(heading, list(map(_render_row, student_notebooks)))


def is_index_page(text: str) -> bool:
    return text.startswith(f"# {DEFAULT_TITLE}") or INTRODUCTION in text


def merge_index_pages(old_page: str, new_page: str) -> str:
    """Return `new_page` plus the rows of `old_page` for assignments only an earlier wheel had."""
    rows = {row[1]: row[0] for page in (old_page, new_page) for row in ROW_PATTERN.finditer(page)}
    heading = HEADING_PATTERN.match(new_page)
    return _fill_template(heading[0] if heading else "", [rows[name] for name in sorted(rows)])


def escape_markdown(text: str) -> str:
    """Return Markdown that displays `text` literally."""
    escaped = MARKDOWN_SYNTAX_PATTERN.sub(r"\\\g<0>", html.escape(text, quote=False))
    return escaped.replace(r"\$", r"<span>\$</span>")  # MathJax pairs no dollars across elements


def _fill_template(heading: str, rows: list[str]) -> str:
    has_deadline = any(row.count(" | ") == len(COLUMN_TITLES) - 1 for row in rows)
    titles = COLUMN_TITLES if has_deadline else COLUMN_TITLES[:-1]
    table = "\n".join([_join_columns(titles), "|---" * len(titles) + "|", *rows])
    return TEMPLATE.format(heading=heading, introduction=INTRODUCTION, table=table)


def _join_columns(columns: Iterable[str]) -> str:
    return "| " + " | ".join(column.replace("|", r"\|") for column in columns) + " |"


def _render_row(nb: NotebookNode) -> str:
    name = nb.metadata.lipkit.assignment
    title = next(iter(find_headings(nb.cells[0])), name)
    columns = [
        f"[{title}]({name}/{name}.ipynb)",
        get_header_field(nb, "Time"),
        f"{sum(map(get_max_points, nb.cells)):g}",
        get_header_field(nb, "You need"),
    ]
    if deadline := get_header_field(nb, "Due"):
        columns.append(deadline)
    return _join_columns(columns)

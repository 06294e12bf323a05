"""What the answer to a checked question holds besides the code that its rubric test reads."""

import ast
import inspect
import re

from nbformat import NotebookNode, v4

from .matching import strip_stubs
from .metadata import get_grade_id, is_answered, is_checked, update_lipkit_metadata
from .static_analysis import extract_statements, find_global_names, parse_cell_source

EXPLANATION_NAME = "explanation"
# A pattern and not the parser, because LaTeX such as \xi makes a plain string a syntax error.
EXPLANATION_PATTERN = re.compile(
    rf"^{EXPLANATION_NAME} *= *(?P<prefix>[rRfF]{{0,2}})(?P<quote>\"\"\"|'''|[\"'])"
    r"(?P<text>(?:\\.|[^\\])*?)(?P=quote)(?: +# SOLUTION)?",
    re.M | re.S,
)
COMMENT_PATTERN = re.compile(r"#.*")


def is_text(cell: NotebookNode) -> bool:
    """Return whether `cell` is Markdown, unparsable code, or only comments and literals."""
    if cell.cell_type == "markdown":
        return True
    tree = parse_cell_source(cell.source)
    return tree is None or all(map(_is_literal, tree.body))


def is_prose_answer(cell: NotebookNode, template: NotebookNode) -> bool:
    """Return whether the answer `cell` is text, or adds only comments to the code of `template`."""
    return is_text(cell) or extract_statements(cell.source) == extract_statements(template.source)


def split_explanation(source: str) -> tuple[str, str]:
    """Return `source` without its `explanation` string, and the Markdown in that string.

    The Markdown is the string as it was typed, because Python would read \\frac as a form feed.
    """
    match = EXPLANATION_PATTERN.search(source)
    if not match:
        return source, ""
    text = match["text"]
    if "r" not in match["prefix"].lower() and "\\" not in text.replace("\\\\", ""):
        text = text.replace("\\\\", "\\")  # the student escaped every backslash
    return (source[: match.start()] + source[match.end() :]).strip(), inspect.cleandoc(text)


def asks_for_explanation(template: NotebookNode) -> bool:
    return EXPLANATION_NAME in find_global_names(template.source).binds


def lacks_explanation(cell: NotebookNode, template: NotebookNode) -> bool:
    """Return whether `template` asks for an explanation, and `cell` adds no prose to it."""
    return asks_for_explanation(template) and _list_prose(cell) <= _list_prose(template)


def move_text_above_stubs(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Return `cells` with each checked question's Markdown answer in an added cell above it.

    The question becomes unanswered. The next merge makes that text its answer again, unless the
    student has filled in the stub.
    """
    new_cells = []
    for cell in cells:
        if is_checked(cell) and is_answered(cell) and cell.cell_type == "markdown":
            text_id = f"text-{get_grade_id(cell)}"[:64]
            new_cells.append(
                v4.new_markdown_cell(cell.source, id=text_id, attachments=cell.attachments)
            )
            update_lipkit_metadata(cell, {"answered": False})
        new_cells.append(cell)
    return new_cells


def _list_prose(cell: NotebookNode) -> set[str]:
    """Return the explanation, the comments and the top-level strings of `cell`, less any stubs."""
    code, explanation = split_explanation(cell.source)
    texts = [explanation, *COMMENT_PATTERN.findall(code)]
    for statement in getattr(parse_cell_source(code), "body", []):
        value = getattr(statement, "value", None)
        if isinstance(value, ast.Constant) and value.value is ...:
            continue
        is_sentence = isinstance(value, ast.Constant) and " " in str(value.value)
        if is_sentence or EXPLANATION_NAME in find_global_names(ast.unparse(statement)).binds:
            texts.append(ast.unparse(statement))
    return set(map(strip_stubs, texts)) - {""}


def _is_literal(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)

"""The HTML fragments that the marking page loads, such as an answer or a rubric."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from nbformat import NotebookNode

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.metadata import (
    get_grade_id,
    get_lipkit_metadata,
    get_rubric_test_id,
    is_illustration,
    is_solution,
    is_test,
)
from lipkit.notebook.outline import get_exercise_headings

from ..gradebook.models import ChangedInput, Mark, StudentGrade
from ..gradebook.rubric import Rubric
from ..gradebook.store import GradebookStore
from ..rendering.environment import render_template
from ..rendering.markdown import MAX_SOURCE_LENGTH
from ..rendering.notebook import IMAGE_DATA_URL_PATTERN, NotebookRenderer, render_markdown
from ..reports.questions import find_answer_cells, load_answer_key
from ..reports.submitted_work import load_current_renderer, load_renderer
from ..submissions.attempts import EXCHANGE_FILENAMES
from .answer_cache import RenderedAnswer
from .differences import render_differences
from .file_preview import get_notebook_path, list_file_previews
from .serialization import JsonObject, serialize_rubric
from .urls import MarkingUrls


def render_answer(
    store: GradebookStore, urls: MarkingUrls, grade: StudentGrade, mark: Mark
) -> RenderedAnswer:
    """Render the answer that `mark` is for or, if the work is not graded, the submitted files."""
    if not grade.is_graded:
        previews = list_file_previews(store, urls, grade)
        answer_html = render_template(
            "marking/held_submission.html", urls=urls, grade=grade, mark=mark, previews=previews
        )
        return RenderedAnswer(answer_html, "")
    attempt_number = grade.record.notebook_attempt_number
    renderer = load_renderer(store, grade.student_id, mark.notebook_key, attempt_number)
    if renderer is None:
        raise UsageError("This student's graded notebook is gone. Run `lipkit grade` again.")
    attempt = store.get_attempt_store(grade.student_id).get_attempt(attempt_number)
    notebook_path = get_notebook_path(renderer.notebook)
    supplementary_paths = defaultdict(list)
    for file in grade.record.supplementary_files:
        supplementary_paths[file.attempt_number].append(file.path)
    text = _get_answer_text(renderer, mark.cell_id)
    previous_renderer = _load_previous_renderer(store, grade.student_id, mark)
    previous_text = _get_answer_text(previous_renderer or renderer, mark.cell_id)
    answer_html = render_template(
        "marking/answer.html",
        mark=mark,
        renderer=renderer,
        previous_renderer=previous_renderer,
        differences=render_differences(previous_text, text),
        new_file_counts=_format_file_counts(mark.new_file_names),
        adjacent_cells=_find_adjacent_added_cells(renderer.notebook, mark.cell_id),
        file_counts=_format_file_counts(
            path for path in (attempt.file_sizes if attempt else []) if path != notebook_path
        ),
        supplementary_file_counts={
            number: _format_file_counts(paths) for number, paths in supplementary_paths.items()
        },
        find_answer_cells=find_answer_cells,
    )
    return RenderedAnswer(answer_html, text)


def render_comparison(previous_text: str, current_text: str) -> str:
    differences = render_differences(previous_text, current_text)
    return render_template("marking/differences.html", differences=differences)


def render_comment(text: str) -> str:
    return render_template("marking/comment.html", comment_html=render_markdown(text))


def get_rubric_key(rubric: Rubric) -> str:
    """Return a value that changes whenever the result of `render_rubric` would change."""
    return f"{rubric.version_token}/{rubric.max_points}"


def render_rubric(store: GradebookStore, cell_id: str, rubric: Rubric) -> JsonObject:
    """Return `rubric` as JSON, with the HTML of its guidance and of its items that have points."""
    answer_key = load_answer_key(store)
    question = answer_key.questions.get(cell_id)
    rubric_html = render_template(
        "marking/rubric.html",
        rubric=rubric,
        key_renderer=NotebookRenderer(answer_key.notebook),
        model_cell=next(iter(question.model_answer_cells), None) if question else None,
    )
    return serialize_rubric(rubric) | {"key": get_rubric_key(rubric), "html": rubric_html}


def render_notebook(store: GradebookStore, grade: StudentGrade, current_cell_id: str) -> str:
    """Render the student's answers, tests and added cells, highlighting `current_cell_id`."""
    renderer = load_current_renderer(store, grade)
    return render_template(
        "marking/cells.html",
        renderer=renderer,
        cells=list(filter(_is_student_content, renderer.notebook.cells)) if renderer else [],
        headings=get_exercise_headings(renderer.notebook) if renderer else {},
        current_cell_id=current_cell_id or None,  # "" would match every added cell
    )


def render_files(store: GradebookStore, urls: MarkingUrls, grade: StudentGrade) -> str:
    return render_template("marking/files.html", previews=list_file_previews(store, urls, grade))


def _get_answer_text(renderer: NotebookRenderer, cell_id: str) -> str:
    """Return the source of the answer and of the added cells beside it, without image data."""
    added_cells = _find_adjacent_added_cells(renderer.notebook, cell_id)
    answer_cells = find_answer_cells(renderer.notebook.cells, cell_id) + added_cells
    text = "\n\n".join(cell.source for cell in answer_cells)
    return IMAGE_DATA_URL_PATTERN.sub("(image data)", text)[:MAX_SOURCE_LENGTH]


def _load_previous_renderer(
    store: GradebookStore, student_id: str, mark: Mark
) -> NotebookRenderer | None:
    """Return a renderer for the notebook that was marked before the answer or result changed."""
    suggestion = mark.suggestion
    if suggestion and {ChangedInput.ANSWER, ChangedInput.RESULT} & set(suggestion.changed_inputs):
        return load_renderer(store, student_id, suggestion.notebook_key, suggestion.attempt_number)
    return None


def _is_student_content(cell: NotebookNode) -> bool:
    """Return whether `cell` is an answer, a test or an added cell, and not part of the lesson."""
    if is_illustration(cell):
        return False
    return not get_grade_id(cell) or is_solution(cell) or is_test(cell)


def _find_adjacent_added_cells(notebook: NotebookNode, cell_id: str) -> list[NotebookNode]:
    """Return the added cells directly above and below the answer, which often continue it.

    If the student's release lacked the question, return those of its whole exercise.
    """
    cells = notebook.cells
    answer_ids = {get_grade_id(cell) for cell in find_answer_cells(cells, cell_id)}
    answer_ids.add(get_rubric_test_id(cell_id))
    graded_cells = (cell for cell in cells if get_grade_id(cell) == cell_id)
    if any(get_lipkit_metadata(cell).get("not_in_release") for cell in graded_cells):
        headings = get_exercise_headings(notebook)
        answer_ids |= {key for key in headings if headings[key] == headings.get(cell_id)}
    groups: list[list[NotebookNode]] = [[]]  # the added cells between the assignment's cells
    adjacent_indices = set()
    for cell in cells:
        if not get_grade_id(cell):
            groups[-1].append(cell)
            continue
        if get_grade_id(cell) in answer_ids:
            adjacent_indices |= {len(groups) - 1, len(groups)}
        groups.append([])
    return [cell for index in sorted(adjacent_indices) for cell in groups[index]]


def _format_file_counts(paths: Iterable[str]) -> list[str]:
    """Count `paths` by type, as in ["2 PDF files"].

    The page shows counts, because a file's name would often identify the student.
    """
    type_counts = Counter(
        path.suffix[1:].upper() or "other"
        for path in map(PurePosixPath, paths)
        if path.name not in EXCHANGE_FILENAMES
    )
    return [
        f"{count} {file_type} {'file' if count == 1 else 'files'}"
        for file_type, count in type_counts.items()
    ]

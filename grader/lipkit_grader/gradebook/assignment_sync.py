"""Making a version of an assignment the latest one in the records, even if there are marks."""

import json

from nbformat import NotebookNode
from nbgrader import api
from nbgrader.utils import is_locked

from lipkit.notebook.metadata import get_grade_id, get_max_points, is_question, is_solution
from lipkit.notebook.outline import get_exercise_headings

from ..authoring.assignment import Assignment
from ..authoring.rubric import parse_mark_scheme
from .deadline import apply_configured_deadline
from .models import GradedCell
from .rubric import Rubric
from .scheme_merge import merge_scheme
from .store import GradebookStore
from .versions import compute_assignment_digest, compute_version_key, get_title, write_version

# For each of nbgrader's cell tables, the predicate that selects the cells that have a row in it.
CELL_PREDICATES = {api.GradeCell: is_question, api.SolutionCell: is_solution}


def sync_assignment(store: GradebookStore, assignment: Assignment) -> None:
    """Store the deadline, and call `save_version` unless a submission has been graded."""
    apply_configured_deadline(store, assignment)
    if not any(record.assignment_digest for record in store.get_all_records().values()):
        save_version(store, assignment)
        delete_unused_cell_rows(store, assignment)


def save_version(store: GradebookStore, assignment: Assignment) -> list[str]:
    """Store `assignment` as the latest version, and return messages about its rubrics.

    No total changes: each student stays on their version until their scores are saved again.
    """
    version_key = compute_version_key(assignment)
    assignment_digest = compute_assignment_digest(assignment)
    write_version(store, assignment, version_key)
    assignment_row = store.gradebook.update_or_create_assignment(store.assignment_name)
    record = store.get_assignment_record()
    is_stored = (record.assignment_digest, record.version_key) == (assignment_digest, version_key)
    if assignment_row.notebooks and is_stored:
        return []
    nb = assignment.grading_notebook
    cells = {get_grade_id(cell): cell for cell in nb.cells}
    headings = get_exercise_headings(nb)
    with store.write_transaction():
        if store.assignment_name not in (row.name for row in assignment_row.notebooks):
            store.session.add(api.Notebook(name=store.assignment_name, assignment=assignment_row))
        notebook_row = store.get_notebook_row()
        notebook_row.kernelspec = json.dumps(nb.metadata.get("kernelspec", {}))
        for row in notebook_row.source_cells:
            store.session.delete(row)
        store.session.flush()
        _write_cell_rows(store, notebook_row, cells)
        _write_source_rows(store, notebook_row, cells)
        record = store.get_assignment_record()
        record.assignment_digest, record.version_key = assignment_digest, version_key
        record.title = get_title(nb)
        record.questions_by_version[assignment_digest] = {
            cell_id: GradedCell(headings[cell_id], float(get_max_points(cell)), is_solution(cell))
            for cell_id, cell in cells.items()
            if is_question(cell)
        }
        store.save_assignment_record(record)
        return merge_schemes(store, assignment.solution_notebook, record.questions)


def merge_schemes(
    store: GradebookStore, solution_notebook: NotebookNode, questions: dict[str, GradedCell]
) -> list[str]:
    """Merge each mark scheme into its rubric. The caller must be in a write transaction.

    Return a message for each question whose added or removed lines still have to be priced.
    """
    selected_ids: dict[str, set[int]] = {cell_id: set() for cell_id in questions}
    for (_, cell_id), history in store.get_mark_history().items():
        for mark in history:
            selected_ids.setdefault(cell_id, set()).update(mark.manual_grade.selected_item_ids)
    for record in store.get_all_records().values():
        for cell_id, decisions in record.decisions.items():
            selected_ids.setdefault(cell_id, set()).update(decisions.earned_ids, decisions.lost_ids)
    messages = []
    for cell in solution_notebook.cells:
        cell_id = get_grade_id(cell)
        if not (question := questions.get(cell_id)):
            continue
        scheme = parse_mark_scheme(cell)
        if not question.is_manual:
            scheme = scheme._replace(items=[])
        stored = store.find_stored_rubric(cell_id)
        merged = merge_scheme(stored, scheme, question.max_points, selected_ids[cell_id])
        store.save_stored_rubric(cell_id, merged)
        has_new_lines = stored and _get_item_ids(stored.scheme) != _get_item_ids(merged.scheme)
        if has_new_lines and selected_ids[cell_id]:
            messages.append(
                f"{question.label}: the mark scheme gained or lost a line after marking began. So "
                "that no score changes, an added line is worth 0 and a removed line is retained. "
                "Edit the rubric in `lipkit mark`."
            )
    return messages


def _get_item_ids(rubric: Rubric) -> set[int]:
    return {item.item_id for item in rubric.items}


def delete_unused_cell_rows(store: GradebookStore, assignment: Assignment) -> None:
    """Delete nbgrader's rows for cells that are not in `assignment` or any student's version."""
    cells = {get_grade_id(cell): cell for cell in assignment.grading_notebook.cells}
    with store.write_transaction():
        notebook_row = store.get_notebook_row()
        for row in notebook_row.grade_cells + notebook_row.solution_cells:
            if row.name in cells and CELL_PREDICATES[type(row)](cells[row.name]):
                continue
            table = api.Grade if isinstance(row, api.GradeCell) else api.Comment
            student_rows = store.session.query(table).filter_by(cell_id=row.id).all()
            records = store.get_all_records()
            user_ids = {key for key, record in records.items() if row.name in record.mark_inputs}
            if not any(student_row.student.id in user_ids for student_row in student_rows):
                for unused_row in (*student_rows, row):
                    store.session.delete(unused_row)


def _write_cell_rows(
    store: GradebookStore, notebook_row: api.Notebook, cells: dict[str, NotebookNode]
) -> None:
    """Create or update the `GradeCell` and `SolutionCell` rows for `cells`."""
    for table, needs_row in CELL_PREDICATES.items():
        query = store.session.query(table).filter_by(notebook_id=notebook_row.id)
        existing_rows = {row.name: row for row in query}
        for cell_id, cell in cells.items():
            if not needs_row(cell):
                continue
            row = existing_rows.get(cell_id) or table(name=cell_id, notebook_id=notebook_row.id)
            if table is api.GradeCell:
                row.max_score = cell.metadata.nbgrader.points
                row.cell_type = cell.cell_type
            store.session.add(row)


def _write_source_rows(
    store: GradebookStore, notebook_row: api.Notebook, cells: dict[str, NotebookNode]
) -> None:
    for cell_id, cell in cells.items():
        row = api.SourceCell(
            name=cell_id,
            notebook_id=notebook_row.id,
            cell_type="code" if cell.cell_type == "code" else "markdown",
            locked=is_locked(cell),
            source=cell.source,
            checksum=cell.metadata.nbgrader.get("checksum"),
        )
        store.session.add(row)

"""Saving a graded notebook and its automatic scores, and the copies that nbgrader reads."""

import copy
import filecmp
import shutil

from nbformat import NotebookNode
from nbgrader import api
from sqlalchemy.orm import joinedload

from lipkit.notebook import filesystem
from lipkit.notebook.metadata import (
    find_rubric_tests,
    get_grade_id,
    is_answered,
    is_manually_graded,
    is_question,
    is_solution,
    is_test,
)
from lipkit.notebook.results import PASSED, PENDING, merge_results_by_part

from ..results import compute_earned_points, get_results, needs_manual_grading
from ..submissions.supplementary_files import find_referenced_modules
from .decisions import Decisions, decide_items, is_plainly_empty
from .mark_history import find_mark, find_transferable_mark, transfer_mark
from .mark_inputs import SubmissionAnswers, is_new_question
from .models import MarkInputs, StudentGrade, SubmissionRecord, SubmissionStatus
from .nbgrader_sync import GradeColumns, get_grade_columns
from .rubric import Rubric
from .store import GradebookStore


def save_scores(
    store: GradebookStore,
    student_id: str,
    record: SubmissionRecord,
    nb: NotebookNode,
    answers: SubmissionAnswers,
) -> None:
    """Save the graded notebook `nb` and its automatic scores, and update `record` in place.

    If `record.is_grading_pending`, the student's files have changed, and each manual grade follows
    its answer. Otherwise only the assignment or the grader has changed, and every one is retained.
    The caller must be in a write transaction, and must save `record`.
    """
    previous_record = copy.deepcopy(record)
    record.notebook_key = store.save_notebook(student_id, nb)
    record.notebook_attempt_number = record.attempt_number
    record.mark_inputs = answers.mark_inputs
    record.answers = answers.answers
    record.documents = answers.documents
    cells = {get_grade_id(cell): cell for cell in nb.cells}
    _record_test_results(store, record, nb, cells)

    submitted_notebook = store.find_submitted_notebook(student_id)
    unchanged_ids = set()
    for cell_id, columns in get_grade_columns(store, submitted_notebook).items():
        if previous_record.get_mark_inputs(cell_id) == record.mark_inputs.get(cell_id):
            unchanged_ids.add(cell_id)
        else:
            columns.archive_mark(previous_record)
    submitted_notebook = _sync_student_rows(store, student_id, submitted_notebook, cells)
    for cell_id, columns in get_grade_columns(store, submitted_notebook).items():
        cell = cells[cell_id]
        needs_new_flag = (cell_id in record.undecided_cell_ids) != (
            cell_id in previous_record.undecided_cell_ids
        )
        if columns.grade is not None:
            auto_score = _compute_auto_score(cell, record.decisions.get(cell_id), columns.rubric)
            needs_new_flag |= columns.grade.auto_score != auto_score
            columns.grade.auto_score = auto_score
        if columns.comment is not None:
            columns.comment.auto_comment = None if is_answered(cell) else "No response."
        if cell_id not in unchanged_ids:
            _transfer_mark(columns, previous_record, record.mark_inputs[cell_id], is_answered(cell))
            columns.restore_mark(record)
        elif needs_new_flag:
            columns.update_pending_flag(record)


def _transfer_mark(
    columns: GradeColumns, previous_record: SubmissionRecord, inputs: MarkInputs, has_answer: bool
) -> None:
    """Store under `inputs` the mark that was given for other inputs, if one still applies."""
    history = columns.read_history()
    mark = None
    if not previous_record.is_grading_pending:
        # A submission that was held has no inputs for its cells.
        previous_inputs = previous_record.mark_inputs.get(columns.cell_id)
        mark = find_mark(history, previous_inputs or previous_record.get_held_inputs(0))
    is_same_submission = mark is not None
    if mark is None and not find_mark(history, inputs):
        mark = find_transferable_mark(history, inputs, has_answer)
    if mark is not None:
        store, student_id, cell_id = columns.store, columns.student_id, columns.cell_id
        store.delete_mark(student_id, cell_id, mark)
        store.save_mark(student_id, cell_id, transfer_mark(mark, inputs, is_same_submission))


def clear_scores(store: GradebookStore, student_id: str, record: SubmissionRecord) -> None:
    """Clear nbgrader's columns for a held or missing submission, archiving its manual grades.

    `record` is updated in place. The caller must be in a write transaction, and must save it.
    """
    for columns in get_grade_columns(store, store.find_submitted_notebook(student_id)).values():
        columns.archive_mark(record)
        if columns.grade is not None:
            columns.grade.auto_score = None
            columns.grade.needs_manual_grade = True
    record.mark_inputs = {}
    record.answers = {}
    record.documents = {}
    record.decisions = {}


def sync_late_penalties(store: GradebookStore, student_grades: list[StudentGrade]) -> None:
    """Copy timestamps and late penalties to nbgrader's tables, for other programs to read.

    lipkit never reads these columns: `late_policy` computes the penalty.
    """
    grades_by_student = {grade.student_id: grade for grade in student_grades}
    with store.write_transaction():
        query = store.session.query(api.SubmittedNotebook)
        query = query.filter_by(notebook=store.get_notebook_row())
        for row in query.options(joinedload(api.SubmittedNotebook.assignment)):
            if grade := grades_by_student.get(row.assignment.student_id):
                timestamp = grade.record.timestamp
                row.assignment.timestamp = store.late_policy.parse_submission_time(timestamp)
                row.late_submission_penalty = grade.late_penalty or None


def sync_notebook_files(store: GradebookStore, student_id: str, record: SubmissionRecord) -> None:
    """Update nbgrader's copy in autograded/, and delete older notebooks that no mark refers to."""
    if record.status != SubmissionStatus.GRADED:
        # Formgrader reports a submission as graded if this directory exists.
        shutil.rmtree(store.get_student_directory("autograded", student_id), ignore_errors=True)
        return
    current_path = store.get_notebook_path(student_id, record.notebook_key)
    copy_path = store.get_autograded_path(student_id)
    if not (copy_path.is_file() and filecmp.cmp(current_path, copy_path, shallow=False)):
        with filesystem.replace_atomically(copy_path) as staging_path:
            shutil.copyfile(current_path, staging_path)
    histories = store.get_mark_history([student_id]).values()
    referenced_keys = {mark.notebook_key for history in histories for mark in history}
    for path in current_path.parent.glob("*.ipynb"):
        if path != current_path and path.stem not in referenced_keys:
            path.unlink()


def _record_test_results(
    store: GradebookStore,
    record: SubmissionRecord,
    nb: NotebookNode,
    cells: dict[str, NotebookNode],
) -> None:
    """Set the fields of `record` that summarize the tests among `cells`, the cells of `nb`."""
    lacks_module = bool(find_referenced_modules(nb, record.supplementary_files))
    tests = [cell for cell in nb.cells if is_test(cell) and is_question(cell)]
    record.undecided_cell_ids = _find_undecided_tests(tests, lacks_module)
    record.mistakes = {get_grade_id(test): _list_mistakes(test) for test in tests}
    record.decisions = {}
    for cell_id, test in find_rubric_tests(nb.cells).items():
        stored = store.find_stored_rubric(cell_id)
        scheme = stored.scheme if stored else Rubric()
        if decisions := decide_items(cells[cell_id], test, scheme, lacks_module):
            record.decisions[cell_id] = decisions
            record.mistakes[cell_id] = _list_mistakes(test)


def _find_undecided_tests(tests: list[NotebookNode], lacks_module: bool) -> list[str]:
    """Return the ids of the tests whose automatic scores a marker has to review.

    The autograder could not decide; or the test lost points, and either the student's release
    lacked the question or their code refers to a module that only another attempt contains.
    """
    cell_ids = []
    for cell in tests:
        lost_points = compute_earned_points(cell) < cell.metadata.nbgrader.points
        if needs_manual_grading(cell) or (lost_points and (lacks_module or is_new_question(cell))):
            cell_ids.append(get_grade_id(cell))
    return cell_ids


def _compute_auto_score(
    cell: NotebookNode, decisions: Decisions | None, rubric: Rubric
) -> float | None:
    """Return the score of a test, of `decisions` or of an empty answer, or None for a marker."""
    if decisions:
        return decisions.compute_score(rubric)
    if not is_manually_graded(cell):
        return compute_earned_points(cell)
    return 0.0 if is_plainly_empty(cell) else None


def _list_mistakes(test_cell: NotebookNode) -> list[str]:
    results = merge_results_by_part(get_results(test_cell))
    return sorted({result.mistake for result in results if result.outcome not in (PASSED, PENDING)})


def _sync_student_rows(
    store: GradebookStore,
    student_id: str,
    submitted_notebook: api.SubmittedNotebook | None,
    cells: dict[str, NotebookNode],
) -> api.SubmittedNotebook:
    """Return `submitted_notebook`, created if it is None, with rows for exactly `cells`."""
    notebook_row = store.get_notebook_row()
    with store.session.no_autoflush:
        if submitted_notebook is None:
            submitted_notebook = api.SubmittedNotebook(
                notebook=notebook_row,
                assignment=store.get_or_create_submitted_assignment(student_id),
            )
            store.session.add(submitted_notebook)
        for table, needs_row, cell_rows, student_rows in (
            (api.Grade, is_question, notebook_row.grade_cells, submitted_notebook.grades),
            (api.Comment, is_solution, notebook_row.solution_cells, submitted_notebook.comments),
        ):
            missing_rows = {
                row.id: row for row in cell_rows if row.name in cells and needs_row(cells[row.name])
            }
            for student_row in list(student_rows):
                if not missing_rows.pop(student_row.cell_id, None):
                    student_rows.remove(student_row)
                    store.session.delete(student_row)
            student_rows.extend(table(cell=row) for row in missing_rows.values())
    return submitted_notebook

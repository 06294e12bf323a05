"""A small assignment with rubrics, and a helper that submits, grades and marks answers to it."""

import contextlib
import json
from unittest import mock

import nbformat
from nbformat import v4

from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.authoring.preprocessors import generate_student_notebook
from lipkit_grader.cli.commands import run_grade
from lipkit_grader.gradebook.directory import open_store
from lipkit_grader.gradebook.grades import compute_grades
from lipkit_grader.pipeline import grade as grade_stage
from lipkit_grader.reports.writer import write_reports
from lipkit_grader.web.urls import MarkingUrls, get_student_alias
from tests.support import tiny_assignment
from tests.support.course import read_grade_table
from tests.support.marks import save_mark

PROOF_SOLUTION = """Its slope is $2$ everywhere.

=== BEGIN MARK SCHEME ===
1. Takes two points $x \\ne y$.
2. Computes the secant.
3. Concludes.
=== END MARK SCHEME ==="""
PLOT_SOLUTION = """### BEGIN SOLUTION
draw = None
### END SOLUTION
### BEGIN MARK SCHEME
# 1. A straight line.
# 2. Labelled axes.
### END MARK SCHEME"""


def make_solution(prompt):
    """Return a solution notebook with 4 points for "test", 3 for "proof" and 2 for "plot"."""
    notebook = tiny_assignment.make_solution(prompt, points=3)
    proof_cell = notebook.cells[-1]
    proof_cell.source = PROOF_SOLUTION
    prompt_cell = v4.new_markdown_cell("### Exercise 1.3. A plot\n\nDraw it.", id="draw")
    plot_cell = v4.new_code_cell(PLOT_SOLUTION, id="plot")
    plot_cell.metadata["nbgrader"] = proof_cell.metadata.nbgrader | {
        "grade_id": "plot",
        "points": 2,
    }
    notebook.cells += [prompt_cell, plot_cell]
    return notebook


class Classroom:
    """One assignment in the course at `course_root`, graded by `fake_autograde`."""

    def __init__(self, course_root, assignment_name):
        self.course_root = course_root
        self.assignment_name = assignment_name
        self.notebook_filename = f"{assignment_name}.ipynb"
        self.output_directory = course_root / "grading"
        self.report_path = self.output_directory / "reports" / f"{assignment_name}.html"
        self.urls = MarkingUrls("/", assignment_name)
        self.autograde = tiny_assignment.fake_autograde
        self._download_count = 0
        self.write_solution()

    def write_solution(self, prompt=tiny_assignment.PROMPT):
        """Write the solution notebook, with `prompt` as the question of the proof."""
        self.write_solution_notebook(make_solution(prompt))

    def write_solution_notebook(self, notebook):
        path = self.course_root / "solutions" / self.assignment_name / self.notebook_filename
        write_atomically(path, nbformat.writes(notebook))
        self._released_json = json.dumps(generate_student_notebook(notebook, self.assignment_name))

    def make_notebook(
        self,
        proof="By the triangle inequality.",
        code=tiny_assignment.CORRECT_CODE,
        plot=None,
        *,
        proof_attachments=None,
        plot_outputs=(),
        cells_after_title=(),
        cells_after_proof=(),
    ):
        """Return the JSON of a student's notebook. An answer that is None is left as released."""
        notebook = json.loads(self._released_json)
        cells = notebook["cells"]
        cells_by_id = {cell["id"]: cell for cell in cells}
        for cell_id, answer in {"code": code, "proof": proof, "plot": plot}.items():
            if answer is not None:
                cells_by_id[cell_id]["source"] = answer
        if cells_by_id["proof"]["cell_type"] == "markdown":
            cells_by_id["proof"]["attachments"] = proof_attachments or {}
        cells_by_id["plot"]["outputs"] = list(plot_outputs)
        cells[1:1] = cells_after_title
        index = cells.index(cells_by_id["proof"]) + 1
        cells[index:index] = cells_after_proof
        return json.dumps(notebook)

    def grade_submissions(self, submissions, due=None):
        """Grade `submissions`, which maps each student id to a notebook or to files by path."""
        members = {}
        for student_id, submission in submissions.items():
            is_notebook = not isinstance(submission, dict)
            files = {self.notebook_filename: submission} if is_notebook else submission
            members |= {f"{student_id}/{path}": content for path, content in files.items()}
        self.grade_download(members, due)

    def submit_proofs(self, *student_ids, **answers):
        """Grade a distinct proof by each student, and return `student_ids` in marking order."""
        self.grade_submissions(
            {
                student_id: self.make_notebook(f"Proof by {student_id}.", **answers)
                for student_id in student_ids
            }
        )
        return self.sort_by_alias(student_ids)

    def grade_download(self, members, due=None):
        """Grade a zip file that contains `members`, which maps each path to its content."""
        self._download_count += 1
        download_path = self.course_root / f"{self.assignment_name}-{self._download_count}.zip"
        tiny_assignment.write_zip(download_path, members)
        with (
            contextlib.chdir(self.course_root),
            mock.patch("lipkit_grader.pipeline.build.require_built"),
            mock.patch.multiple(
                grade_stage,
                autograde_submissions=self.autograde,
                compute_fingerprint=lambda assignment, _limits: assignment.notebook_digest,
            ),
        ):
            run_grade(self.assignment_name, download_path, self.output_directory, due=due)

    def open_store(self):
        with contextlib.chdir(self.course_root):
            return open_store(self.assignment_name, self.output_directory)

    def get_student_grade(self, student_id):
        with self.open_store() as store:
            return compute_grades(store, [student_id])[0]

    def get_manual_grade(self, student_id, cell_id="proof"):
        return self.get_student_grade(student_id).marks[cell_id].manual_grade

    def save_mark(self, student_id, score, cell_id="proof", **fields):
        """Save `ManualGrade(score, **fields)` without the server, and rewrite the reports."""
        with self.open_store() as store:
            save_mark(store, student_id, score, cell_id, **fields)
            write_reports(store)

    def sort_by_alias(self, student_ids):
        """Return `student_ids` in the order in which the marking page presents them."""
        return sorted(
            student_ids, key=lambda student_id: get_student_alias(self.assignment_name, student_id)
        )

    def read_grade_table(self):
        return read_grade_table(self.output_directory, self.assignment_name)

    def get_feedback_path(self, student_id):
        name = self.assignment_name
        return self.output_directory / "feedback" / student_id / name / f"{name}.html"

    def read_feedback(self, student_id):
        return self.get_feedback_path(student_id).read_text("utf-8")

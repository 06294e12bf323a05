"""A test driver that runs the instructor's commands, and saves marks, for the tiny assignment."""

import itertools
from pathlib import Path

from nbgrader.api import Gradebook

from lipkit.cli.main import main
from lipkit.notebook import filesystem
from lipkit_grader.gradebook.directory import open_store
from lipkit_grader.gradebook.grades import compute_grades
from tests.support.course import create_course, read_feedback_page, read_grade_table
from tests.support.marks import save_mark
from tests.support.tiny_assignment import (
    ASSIGNMENT_NAME,
    NOTEBOOK_FILENAME,
    write_solution,
    write_zip,
)

DEADLINE = "2027-02-01 23:59 America/New_York"
# A Canvas sheet whose only student is "a", and whose last field is that student's total.
SHEET = "Student,ID,SIS Login ID,Section,01 Tiny (7)\nPoints Possible,,,,10\nOne,11,a,A,\n"
TEN_PERCENT_PER_DAY = "c.Lateness.percent_per_day = 10"


def get_totals(rows):
    """Return the totals in the `rows` of a grade table, in the order of the student ids."""
    return [row["total"] for row in rows.values()]


class Instructor:
    """Creates a course in `course_root`. `capture` is pytest's `capsysbinary` fixture."""

    def __init__(self, course_root, capture):
        self.course_root = course_root
        self.output_directory = course_root / "grading"
        self.stdout = b""  # of the latest command
        self._capture = capture
        self._download_numbers = itertools.count()
        self.write_config("")
        self.edit_solution()

    def write_config(self, settings):
        """Rewrite nbgrader_config.py as the repository's file followed by `settings`."""
        create_course(self.course_root, names=(), settings=settings + "\n")

    def edit_solution(self, **options):
        """Rewrite the solution notebook as `make_solution(**options)`."""
        write_solution(self.course_root, **options)

    def run_command(self, command, *args, expected_status=0):
        """Run `lipkit COMMAND 01_tiny ARGS`, and return its standard output and error as text."""
        self._capture.readouterr()
        status = main([command, ASSIGNMENT_NAME, *map(str, args)])
        self.stdout, stderr = self._capture.readouterr()
        output = (self.stdout + stderr).decode()
        assert status == expected_status, output
        return output

    def write_download(self, members):
        """Write `members`, a mapping of paths to contents, to a new zip, and return its path."""
        return write_zip(self.course_root / f"download{next(self._download_numbers)}.zip", members)

    def grade_submissions(self, *options, **submissions):
        """Run `lipkit grade`, and return the rows of the grade table by student id.

        Each keyword is a student id. Its value is a notebook's JSON, or a dict of files by name.
        """
        members = {}
        for student_id, submission in submissions.items():
            files = submission if isinstance(submission, dict) else {NOTEBOOK_FILENAME: submission}
            members |= {f"{student_id}/{name}": content for name, content in files.items()}
        download_args = [self.write_download(members)] if submissions else []
        self.run_command("grade", *download_args, *options)
        return read_grade_table(self.output_directory, ASSIGNMENT_NAME)

    def refresh_grade_table(self):
        """Run `lipkit report`, and return the rows of the grade table by student id."""
        self.run_command("report")
        return read_grade_table(self.output_directory, ASSIGNMENT_NAME)

    def read_feedback(self, student_id):
        return read_feedback_page(self.output_directory, student_id, ASSIGNMENT_NAME)

    def export_grades(self, sheet, *options, expected_status=0):
        """Run `lipkit export` on the CSV text `sheet`. The filled sheet is then in `stdout`."""
        filesystem.write_atomically(Path("sheet.csv"), sheet)
        return self.run_command(
            "export", "--into", "sheet.csv", *options, expected_status=expected_status
        )

    def export_total(self, *options):
        """Run `lipkit export` on `SHEET`, and return the total that it writes for student "a"."""
        self.export_grades(SHEET, *options)
        return self.stdout.decode().split(",")[-1].strip()

    def open_store(self):
        return open_store(ASSIGNMENT_NAME, self.output_directory)

    def open_gradebook(self):
        return Gradebook(f"sqlite:///{self.output_directory}/gradebook.db", "lipkit")

    def get_student_grade(self, student_id):
        with self.open_store() as store:
            return compute_grades(store, [student_id])[0]

    def get_mark(self, student_id, cell_id="proof"):
        return self.get_student_grade(student_id).marks[cell_id]

    def save_mark(self, student_id, score, cell_id="proof", **fields):
        """Save `ManualGrade(score, **fields)` as the marking page does, and return the mark."""
        with self.open_store() as store:
            return save_mark(store, student_id, score, cell_id, **fields)

    def save_mark_with_nbgrader(
        self, student_id, score, cell_id="proof", comment=None, extra_credit=None
    ):
        """Write nbgrader's columns as a script would, without clearing `needs_manual_grade`."""
        row_key = (cell_id, ASSIGNMENT_NAME, ASSIGNMENT_NAME, student_id)
        with self.open_gradebook() as gradebook:
            grade = gradebook.find_grade(*row_key)
            grade.manual_score = score
            grade.extra_credit = extra_credit
            if comment:
                gradebook.find_comment(*row_key).manual_comment = comment
            gradebook.db.commit()

    def read_attempt_files(self, student_id):
        """Return the set of the contents of all files in all of the student's attempts."""
        directory = self.output_directory / "attempts" / student_id / ASSIGNMENT_NAME
        return {path.read_bytes() for path in directory.glob("*/files/**/*") if path.is_file()}

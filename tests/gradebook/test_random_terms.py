"""Model-based tests: apply random events to the gradebook and to a simple reference model."""

import contextlib
import itertools
import math
import os
import random
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest
from sqlalchemy.orm import Session

from lipkit.notebook.metadata import is_test
from lipkit.notebook.results import PASSED, WRONG
from lipkit_grader.autograder.batch import AutogradeResult
from lipkit_grader.gradebook.models import WHOLE_SUBMISSION
from lipkit_grader.pipeline import grade
from lipkit_grader.pipeline.grade import choose_and_grade_attempt
from lipkit_grader.results import format_score
from tests.support.instructor import DEADLINE, TEN_PERCENT_PER_DAY
from tests.support.lms_importers import import_canvas_feedback, import_canvas_grades
from tests.support.tiny_assignment import (
    CORRECT_CODE,
    INCORRECT_CODE,
    NOTEBOOK_FILENAME,
    PROMPT,
    fake_autograde,
    make_notebook_json,
)

# Students 11 and 12 use Canvas, whose downloads have upload ids. Student 13 has timestamps.
STUDENT_IDS = ("11", "12", "13")
TIMESTAMPED_STUDENT_ID = "13"
DEADLINE_UNIX_TIME = 1801544340  # `DEADLINE`
SHEET_POINTS = 80
SHEET = f"Student,ID,Section,01 Tiny (7)\nPoints Possible,,,{SHEET_POINTS}\n" + "".join(
    f"Student,{student_id},A,\n" for student_id in STUDENT_IDS
)


class Version(NamedTuple):
    """The options of `make_solution`, and the release of the grader."""

    prompt: str = PROMPT
    points: int = 6
    expected: int = 6
    proof: bool = True
    is_upgraded: bool = False  # the upgraded grader gives the opposite results

    @property
    def max_points(self):
        return 4 + (self.points if self.proof else 0)


ALTERNATIVE_VERSION = Version("Show it.", points=12, expected=3, proof=False, is_upgraded=True)


@dataclass(frozen=True)
class Submission:
    upload_id: int  # increases with time, across all students
    code: str
    proof: str | None
    is_damaged: bool

    @property
    def content(self):
        """The notebook's JSON, which is different for every `upload_id`."""
        text = make_notebook_json(self.code, self.proof) + " " * self.upload_id
        return text[: 50 + self.upload_id] if self.is_damaged else text

    @property
    def hours_late(self):
        return 7 * self.upload_id - 20

    def make_members(self, student_id):
        """Return this submission's files, by their paths in a download."""
        if student_id != TIMESTAMPED_STUDENT_ID:
            return {f"student_{student_id}_{self.upload_id}_{NOTEBOOK_FILENAME}": self.content}
        return {
            f"{student_id}/{NOTEBOOK_FILENAME}": self.content,
            f"{student_id}/timestamp.txt": str(DEADLINE_UNIX_TIME + 3600 * self.hours_late),
        }


@dataclass
class ReferenceModel:
    """The expected state of the gradebook, computed without any of the gradebook's code."""

    versions: dict = field(default_factory=dict)  # on which each student was last graded
    submissions: dict = field(default_factory=lambda: {key: [] for key in STUDENT_IDS})
    chosen_submissions: dict = field(default_factory=dict)
    score_fractions: dict = field(default_factory=dict)  # by `get_mark_key`
    extension_days: int = 0  # of the student with timestamps

    def get_counted_submission(self, student_id):
        return self.chosen_submissions.get(student_id) or max(
            self.submissions[student_id], key=lambda s: (not s.is_damaged, s.upload_id)
        )

    def get_mark_key(self, student_id, cell_id):
        """Return the student, the cell, and the answer to which a mark of that cell belongs."""
        submission = self.get_counted_submission(student_id)
        answers = {
            WHOLE_SUBMISSION: submission,
            "test": (submission.code, self.passes_test(student_id)),
            "proof": submission.proof,
        }
        return (student_id, cell_id, answers[cell_id])

    def passes_test(self, student_id):
        version = self.versions[student_id]
        is_correct = self.get_counted_submission(student_id).code == CORRECT_CODE
        return (is_correct == (version.expected == 6)) != version.is_upgraded

    def get_max_points(self, student_id, cell_id):
        version = self.versions[student_id]
        return {WHOLE_SUBMISSION: version.max_points, "test": 4, "proof": version.points}[cell_id]

    def list_markable_cells(self, student_id):
        if self.get_counted_submission(student_id).is_damaged:
            return [WHOLE_SUBMISSION]
        return ["test", "proof"] if self.versions[student_id].proof else ["test"]

    def list_marked_cells(self, student_id):
        cell_ids = self.list_markable_cells(student_id)
        return [c for c in cell_ids if self.get_mark_key(student_id, c) in self.score_fractions]

    def regrade_student(self, student_id, version):
        """Grade the same submission on `version`. An override stands whatever the new result."""
        fraction = None
        if "test" in self.list_marked_cells(student_id):
            fraction = self.score_fractions.pop(self.get_mark_key(student_id, "test"))
        self.versions[student_id] = version
        if fraction is not None:
            self.score_fractions[self.get_mark_key(student_id, "test")] = fraction

    def compute_total(self, student_id):
        """Return the total with unmarked answers as 0, or None for an unmarked held submission."""
        submission = self.get_counted_submission(student_id)
        defaults = {WHOLE_SUBMISSION: None, "test": int(self.passes_test(student_id)), "proof": 0}
        scores = []
        for cell_id in self.list_markable_cells(student_id):
            key = self.get_mark_key(student_id, cell_id)
            fraction = self.score_fractions.get(key, defaults[cell_id])
            scores.append(fraction and fraction * self.get_max_points(student_id, cell_id))
        if None in scores:
            return None
        days_late = 0
        if student_id == TIMESTAMPED_STUDENT_ID:
            days_late = max(math.ceil(submission.hours_late / 24) - self.extension_days, 0)
        return sum(scores) * max(1 - days_late / 10, 0)


class SimulatedCrash(BaseException):
    pass


@contextlib.contextmanager
def simulate_crash(allowed_write_count):
    """Allow `allowed_write_count` renames and commits, and make every later one raise."""
    write_counter = itertools.count()

    def wrap_write(write):
        def write_or_crash(*args, **kwargs):
            if next(write_counter) >= allowed_write_count:
                raise SimulatedCrash
            return write(*args, **kwargs)

        return write_or_crash

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(SimulatedCrash):
        for target, name in ((os, "rename"), (os, "replace"), (Session, "commit")):
            patch.setattr(target, name, wrap_write(getattr(target, name)))
        yield


class TermSimulation:
    """Applies each event to both the real gradebook and the reference model."""

    def __init__(self, instructor, monkeypatch, seed):
        self.instructor = instructor
        self.rng = random.Random(seed)
        self.model = ReferenceModel()
        self.upload_ids = itertools.count(1)
        self.latest_submissions = {}
        self.downloads = []  # the successive values of `latest_submissions`
        self.version_history = [Version()]
        self.graded_submissions = {}  # each student's counted submission after the previous run
        monkeypatch.setattr(grade, "autograde_submissions", self.autograde_submissions)
        monkeypatch.setattr(grade, "compute_fingerprint", lambda *_: self.version_history[-1])
        instructor.write_config(TEN_PERCENT_PER_DAY)
        self.add_submissions(STUDENT_IDS)
        self.run_grade(self.downloads[0], "--due", DEADLINE)

    def autograde_submissions(self, *args):
        """Run the fake autograder, and add a note that identifies the latest version."""
        for student_id, (nb, notes) in fake_autograde(*args):
            if nb and self.version_history[-1].is_upgraded:
                (test,) = filter(is_test, nb.cells)
                (result,) = test.metadata["lipkit"]["hidden"]
                result[2] = WRONG if result[2] == PASSED else PASSED
            version_note = f"version {len(self.version_history) - 1}"
            yield student_id, AutogradeResult(nb, [*notes, version_note])

    def update_versions(self, student_ids, keep_marks=False):
        """Copy each student's version to the model, and assert that no total moved unasked."""
        model = self.model
        with self.instructor.open_store() as store:
            records = store.get_all_records()
        for student_id in student_ids:
            version = self.version_history[int(records[student_id].grading_notes[-1].split()[1])]
            submission = model.get_counted_submission(student_id)
            is_new = submission != self.graded_submissions.get(student_id)
            self.graded_submissions[student_id] = submission
            if is_new or keep_marks:
                assert version == self.version_history[-1]
            if is_new:
                model.versions[student_id] = version
                continue
            is_marked = bool(model.list_marked_cells(student_id))
            previous = model.compute_total(student_id), model.versions[student_id].max_points
            model.regrade_student(student_id, version)
            if is_marked and not keep_marks:
                assert (model.compute_total(student_id), version.max_points) == previous

    def run_grade(self, download=None, *options):
        """Run `lipkit grade`. With probability 0.5, a run that crashes precedes it."""
        if download:
            members = {}
            for student_id, submission in download.items():
                members |= submission.make_members(student_id)
                if submission not in self.model.submissions[student_id]:
                    self.model.submissions[student_id].append(submission)
            options = (self.instructor.write_download(members), *options)
        if self.rng.random() < 0.5:
            with simulate_crash(self.rng.randrange(20)):
                self.instructor.run_command("grade", *options)
        self.instructor.run_command("grade", *options)
        self.update_versions(STUDENT_IDS, keep_marks="--keep-marks" in options)

    def add_submissions(self, student_ids):
        for student_id in student_ids:
            self.latest_submissions[student_id] = Submission(
                upload_id=next(self.upload_ids),
                code=self.rng.choice([CORRECT_CODE, INCORRECT_CODE]),
                proof=self.rng.choice(["One way.", "Another way.", None]),
                is_damaged=self.rng.random() < 0.25,
            )
        self.downloads.append(dict(self.latest_submissions))

    def grade_recent_download(self):
        for _ in range(2):
            self.add_submissions([self.rng.choice(STUDENT_IDS)])
        self.run_grade(self.rng.choice(self.downloads[-4:]))

    def save_marks(self):
        for student_id in self.rng.sample(STUDENT_IDS, 2):
            cell_id = self.rng.choice(self.model.list_markable_cells(student_id))
            score = self.rng.randrange(5)
            if cell_id != WHOLE_SUBMISSION and self.rng.random() < 0.5:
                self.instructor.save_mark_with_nbgrader(student_id, score, cell_id)
            else:
                self.instructor.save_mark(student_id, score, cell_id)
            fraction = score / self.model.get_max_points(student_id, cell_id)
            self.model.score_fractions[self.model.get_mark_key(student_id, cell_id)] = fraction

    def set_version(self, version):
        self.version_history.append(version)
        options = version._asdict()
        del options["is_upgraded"]
        self.instructor.edit_solution(**options)

    def change_version(self):
        """Change two of the prompt, the points, the test, the questions and the grader."""
        version = self.version_history[-1]
        for name in self.rng.sample(Version._fields, 2):
            values = {getattr(Version(), name), getattr(ALTERNATIVE_VERSION, name)}
            version = version._replace(**{name: (values - {getattr(version, name)}).pop()})
        self.set_version(version)
        self._assert_export_matches()
        self.run_grade()

    def keep_marks(self):
        self.run_grade(None, "--keep-marks")

    def set_extension(self):
        self.model.extension_days = self.rng.randrange(4)
        self.instructor.run_command("extend", TIMESTAMPED_STUDENT_ID, self.model.extension_days)

    def choose_attempt(self):
        student_id = self.rng.choice(STUDENT_IDS)
        submissions = dict(enumerate(self.model.submissions[student_id], 1))
        attempt_number = self.rng.choice([None, *submissions])
        self.model.chosen_submissions[student_id] = submissions.get(attempt_number)
        with self.instructor.open_store() as store:
            choose_and_grade_attempt(store, student_id, attempt_number)
        self.update_versions([student_id])

    def assert_matches_model(self):
        self._assert_export_matches()
        for student_id, row in self.instructor.refresh_grade_table().items():
            self._assert_total_matches(student_id, row["total"])
            self._assert_files_match(student_id)

    def _assert_export_matches(self):
        instructor, model = self.instructor, self.model
        expected_totals = {
            int(student_id): total * SHEET_POINTS / model.versions[student_id].max_points
            for student_id in STUDENT_IDS
            if (total := model.compute_total(student_id)) is not None
        }
        if not expected_totals:
            return
        instructor.export_grades(SHEET, "--allow-unmarked", "--feedback", "feedback.zip")
        exported_totals = import_canvas_grades(instructor.stdout, 7)
        actual_totals = {key: float(total) for key, total in exported_totals.items() if total}
        assert actual_totals == pytest.approx(expected_totals, abs=0.01)
        latest_uploads = {
            int(student_id): {max(each.upload_id for each in submissions): NOTEBOOK_FILENAME}
            for student_id, submissions in model.submissions.items()
        }
        pages = import_canvas_feedback("feedback.zip", latest_uploads)
        assert pages.keys() == {11, 12}
        for user_id in pages.keys() & expected_totals.keys():
            assert format_score(model.compute_total(str(user_id))) in pages[user_id]

    def _assert_total_matches(self, student_id, actual_total):
        model = self.model
        total = model.compute_total(student_id)
        unmarked_ids = set(model.list_markable_cells(student_id))
        unmarked_ids -= set(model.list_marked_cells(student_id))
        if "proof" in unmarked_ids and model.get_counted_submission(student_id).proof:
            assert actual_total == ""
        elif not unmarked_ids or actual_total:  # otherwise an earlier mark may need review
            assert actual_total == format_score(total)
        if actual_total:
            page_text = re.sub(r"<[^>]+>|\s", "", self.instructor.read_feedback(student_id))
            assert f"{actual_total}/{model.versions[student_id].max_points}" in page_text

    def _assert_files_match(self, student_id):
        contents = {each.content.encode() for each in self.model.submissions[student_id]}
        assert contents <= self.instructor.read_attempt_files(student_id)
        (path,) = self.instructor.output_directory.glob(f"submitted/{student_id}/[!.]*/**/*.ipynb")
        assert path.read_text() == self.model.get_counted_submission(student_id).content

    def assert_all_marks_are_stored(self):
        with self.instructor.open_store() as store:
            history = store.get_mark_history()
        for student_and_cell in itertools.product(STUDENT_IDS, ("test", "proof", WHOLE_SUBMISSION)):
            fractions = self.model.score_fractions
            expected_fractions = [
                fractions[key] for key in fractions if key[:2] == student_and_cell
            ]
            actual_fractions = [
                mark.manual_grade.score / mark.inputs.max_points
                for mark in history[student_and_cell]
            ]
            assert sorted(actual_fractions) == pytest.approx(sorted(expected_fractions))


@pytest.mark.parametrize("seed", [0, 1, pytest.param(2, marks=pytest.mark.slow)])
def test_gradebook_matches_the_reference_model(instructor, monkeypatch, seed):
    term = TermSimulation(instructor, monkeypatch, seed)
    events = [
        term.grade_recent_download,
        term.save_marks,
        term.change_version,
        term.keep_marks,
        term.set_extension,
        term.choose_attempt,
    ]
    for apply_event in term.rng.choices(events, weights=[3, 5, 3, 1, 1, 1], k=20):
        apply_event()
        term.assert_matches_model()
    # Holding every submission archives the scores that were saved through nbgrader's API.
    held_results = [(student_id, AutogradeResult(None, [])) for student_id in STUDENT_IDS]
    monkeypatch.setattr(grade, "compute_fingerprint", lambda *_: "the last grader")
    monkeypatch.setattr(grade, "autograde_submissions", lambda *_: held_results)
    instructor.run_command("grade", "--keep-marks")
    term.assert_all_marks_are_stored()

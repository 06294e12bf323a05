"""`lipkit grade`, nbgrader and Gradescope agree on the formula and the figure of 03_extension."""

import importlib
import sys
from typing import NamedTuple

import pytest
from nbformat.v4 import new_markdown_cell

from lipkit.cli.main import main
from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.gradebook.decisions import Decisions
from lipkit_grader.gradebook.directory import open_store
from lipkit_grader.gradebook.grades import compute_grades
from lipkit_grader.platforms import gradescope
from tests.support.course import (
    EXTENSION_AUTO_POINTS,
    EXTENSION_FILENAME,
    EXTENSION_NAME,
    build_extension_notebook,
    create_course,
    create_nbgrader_api,
    find_cell_index,
    read_grade_table,
    replace_source,
    write_submissions,
)

samples = importlib.import_module(f"solutions.{EXTENSION_NAME}.sample_answers")
QUESTION_IDS = ("ex8_formula", "ex8_plot")
ITEM_COUNT = 3  # of each question, and each item is worth 1 point


class Answer(NamedTuple):
    source: str
    earned_ids: tuple = ()
    lost_ids: tuple = ()
    is_markdown: bool = False

    @property
    def open_count(self):
        return ITEM_COUNT - len(self.earned_ids + self.lost_ids)


# Each student's answers to QUESTION_IDS.
ANSWERS = {
    "right": (
        Answer(samples.make_formula_answer(), (1, 2, 3)),
        Answer(samples.make_plot_answer(), (1, 2, 3)),
    ),
    "wrong": (
        Answer(samples.make_formula_answer(line="m0 + (m1 - m0) * x"), (2, 3), (1,)),
        Answer(samples.make_plot_answer(bounds="[1]"), (1, 2), (3,)),
    ),
    "prose": (
        Answer("Join the neighbouring points, and extend both ends.", is_markdown=True),
        Answer("# I drew the six plots on paper."),
    ),
    "unreadable": (
        Answer(samples.make_formula_answer(line="undefined_name"), (2, 3)),
        Answer("plt.imshow(np.eye(4))"),
    ),
}


def build_submission(answers):
    def enter_answers(notebook):
        for question_id, answer in zip(QUESTION_IDS, answers):
            replace_source(question_id, answer.source)(notebook)
            if answer.is_markdown:
                index = find_cell_index(notebook, question_id)
                metadata = notebook.cells[index].metadata
                notebook.cells[index] = new_markdown_cell(
                    answer.source, id=question_id, metadata=metadata
                )

    return build_extension_notebook(enter_answers)


@pytest.fixture
def course_root(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(create_course(tmp_path / "source", settings=""))
    return tmp_path / "source"


def grade_with_lipkit(root, submissions):
    assert main(["grade", "03", str(write_submissions(root / "download", submissions))]) == 0
    return root / "grading"


def grade_with_nbgrader(root, submissions):
    for student_id, text in submissions.items():
        write_atomically(
            root / "submitted" / student_id / EXTENSION_NAME / EXTENSION_FILENAME, text
        )
    assert create_nbgrader_api(root).autograde(EXTENSION_NAME, "*")["success"]
    return root


@pytest.mark.parametrize(
    "grade_submissions",
    [grade_with_lipkit, pytest.param(grade_with_nbgrader, marks=pytest.mark.slow)],
)
def test_gradebook_has_the_decided_items_and_queues_the_others(course_root, grade_submissions):
    submissions = {student_id: build_submission(pair) for student_id, pair in ANSWERS.items()}
    output_directory = grade_submissions(course_root, submissions)
    rows = read_grade_table(output_directory)
    with open_store(EXTENSION_NAME, output_directory) as store:
        grades = {grade.student_id: grade for grade in compute_grades(store)}
    for student_id, answers in ANSWERS.items():
        for question_id, answer in zip(QUESTION_IDS, answers):
            mark, case = grades[student_id].marks[question_id], (student_id, question_id)
            expected_decisions = Decisions(answer.earned_ids, answer.lost_ids)
            assert (mark.decisions or Decisions()) == expected_decisions, case
            expected = (True, None) if answer.open_count else (False, len(answer.earned_ids))
            assert (mark.is_pending, mark.score) == expected, case
    scores = {key: (row["manual_score"], row["unmarked"]) for key, row in rows.items()}
    assert scores == {
        "right": ("6", "2"),
        "wrong": ("4", "2"),
        "prose": ("", "4"),
        "unreadable": ("", "4"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("student_id", ANSWERS)
def test_gradescope_scores_the_same_items(course_root, student_id):
    answers = ANSWERS[student_id]
    write_submissions(course_root.parent, {"submission": build_submission(answers)})
    report = gradescope.grade_submission(course_root.parent)
    formula, plot = (
        [(len(answer.earned_ids), ITEM_COUNT - answer.open_count)]
        * (answer.open_count < ITEM_COUNT)
        for answer in answers
    )
    scores = [(entry["score"], entry["max_score"]) for entry in report["tests"] if "score" in entry]
    assert scores == [*formula, (8, 8), *plot, (6, 6)]
    open_counts = [
        entry["output"].count("(out of 1)")
        for entry in report["tests"]
        if entry["name"].startswith("NEEDS A MARKER")
    ]
    assert open_counts == [answer.open_count for answer in answers if answer.open_count]
    assert report["score"] == EXTENSION_AUTO_POINTS + sum(len(a.earned_ids) for a in answers)

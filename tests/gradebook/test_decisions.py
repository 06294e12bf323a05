"""Tests that a rubric test's decisions give a question's score, unless a marker has to."""

import json
from dataclasses import replace

import nbformat
from nbformat import v4

from lipkit.cli.update import migrate_answers
from lipkit.notebook.reader import parse_notebook
from lipkit_grader.gradebook import rubric_editing
from lipkit_grader.gradebook.rubric import NEW_ITEM_ID, RubricItem
from tests.support.checked_classroom import add_rubric_tests, make_plot_answer, make_proof_answer
from tests.support.course import get_cell
from tests.support.tiny_assignment import INCORRECT_CODE

PICTURE = {"proof.png": {"image/png": "iVBORw0KGgo="}}
WRONG_PLOT = make_plot_answer("[0, 0]")
# Values of `describe_mark`.
ALL_QUEUED = ("queued", None)
LINE_QUEUED = ("queued", ((2,), ()))
CONCLUSION_QUEUED = ("queued", ((1, 2), ()))


def make_notebook(classroom, proof=None, plot=None, **options):
    """Return a notebook whose answers are correct by default."""
    proof, plot = proof or make_proof_answer(), plot or make_plot_answer()
    return classroom.make_notebook(proof, plot=plot, **options)


def edit_cell(notebook_json, cell_id, **fields):
    notebook = json.loads(notebook_json)
    next(cell for cell in notebook["cells"] if cell["id"] == cell_id).update(fields)
    return json.dumps(notebook)


def describe_mark(classroom, student_id, cell_id):
    """Return the score or "queued", and the ids of the items that the check gave and withheld."""
    mark = classroom.get_student_grade(student_id).marks[cell_id]
    decisions = mark.decisions and (mark.decisions.earned_ids, mark.decisions.lost_ids)
    return "queued" if mark.is_pending else mark.score, decisions


def test_only_what_a_check_cannot_decide_is_queued(classroom):
    add_rubric_tests(classroom)
    text = v4.new_markdown_cell("The slope is 2.")
    blank = classroom.make_notebook(proof=None)
    unexplained = make_proof_answer(explanation='r"""\nYOUR ANSWER HERE\n"""')
    figure = v4.new_output("display_data", PICTURE["proof.png"])
    correction = v4.new_code_cell("heights = [2, 4]")
    plot_cases = {
        "right": (make_notebook(classroom), (2, ((1, 2), ()))),
        "wrong": (make_notebook(classroom, plot=WRONG_PLOT), (1, ((2,), (1,)))),
        "unreadable": (
            make_notebook(classroom, plot=make_plot_answer("'unreadable'")),
            LINE_QUEUED,
        ),
        "unfinished": (make_notebook(classroom, plot=make_plot_answer("...")), LINE_QUEUED),
        "saved": (make_notebook(classroom, plot=WRONG_PLOT, plot_outputs=[figure]), LINE_QUEUED),
        "redefined": (
            make_notebook(classroom, plot=WRONG_PLOT, cells_after_title=[correction]),
            LINE_QUEUED,
        ),
        "prose": (make_notebook(classroom, plot="It is a straight line."), ALL_QUEUED),
        "comments": (
            make_notebook(classroom, plot="heights = ...\nlabel = ...\n# A line."),
            ALL_QUEUED,
        ),
        "markdown": (edit_cell(make_notebook(classroom), "plot", cell_type="markdown"), ALL_QUEUED),
        "blank": (blank, (0, None)),
        "pdf": ({classroom.notebook_filename: blank, "a.pdf": "%PDF"}, ("queued", ((), ()))),
    }
    unexplained_json = make_notebook(classroom, unexplained)
    proof_cases = {
        "added": (classroom.make_notebook(None, cells_after_proof=[text]), ALL_QUEUED),
        "explained": (make_notebook(classroom, make_proof_answer(3)), ("queued", ((1,), (2,)))),
        "unexplained": (unexplained_json, (2, ((1, 2), (3,)))),
        "beside": (
            make_notebook(classroom, unexplained, cells_after_proof=[text]),
            CONCLUSION_QUEUED,
        ),
        "commented": (
            make_notebook(classroom, unexplained + "\n# It is constant."),
            CONCLUSION_QUEUED,
        ),
        "attached": (
            {classroom.notebook_filename: unexplained_json, "a.pdf": "%PDF"},
            CONCLUSION_QUEUED,
        ),
    }
    classroom.grade_submissions(
        {name: case[0] for name, case in (plot_cases | proof_cases).items()}
    )
    for cell_id, cases in {"plot": plot_cases, "proof": proof_cases}.items():
        actual = {name: describe_mark(classroom, name, cell_id) for name in cases}
        assert actual == {name: expected for name, (_, expected) in cases.items()}
    assert list(classroom.get_student_grade("right").marks) == ["test", "proof", "plot"]
    row = classroom.read_grade_table()["unexplained"]
    assert (row["unmarked"], row["total"], row["notes"]) == ("0", "8", "")

    feedback, report = classroom.read_feedback("wrong"), classroom.report_path.read_text("utf-8")
    assert "is not the graph of" in feedback and "score-line lost" in feedback
    assert "<strong>bound</strong>" in feedback and 'data-mml-node="mfrac"' in feedback
    assert "Wrong line" in report and "<strong>Missed:</strong> The line" in report
    assert "Identical to the model answer" not in report.partition('id="plot"')[2]
    assert "_check" not in feedback + report


def test_rubric_edits_and_new_points_change_the_automatic_score(classroom):
    add_rubric_tests(classroom)
    classroom.grade_submissions(
        {"right": make_notebook(classroom), "wrong": make_notebook(classroom, plot=WRONG_PLOT)}
    )

    def save_items(*items):
        """Return the two scores, which must equal nbgrader's, and the number that changed."""
        with classroom.open_store() as store:
            token = store.get_rubric("plot").version_token
            edit = rubric_editing.save_rubric(store, "plot", items, "", token)
            name = classroom.assignment_name
            rows = [
                store.gradebook.find_grade("plot", name, name, key) for key in ("right", "wrong")
            ]
            columns = ["queued" if row.needs_manual_grade else row.score for row in rows]
        assert columns == [describe_mark(classroom, key, "plot")[0] for key in ("right", "wrong")]
        return columns, len(edit.rescored_student_ids)

    line, labels = classroom.get_student_grade("right").marks["plot"].rubric.items
    line, labels = replace(line, points=1.5, label="Reworded"), replace(labels, points=0.5)
    assert save_items(labels, line) == ([2, 0.5], 1)
    assert save_items(labels, line, RubricItem(NEW_ITEM_ID, -1, "Illegible", "")) == ([2, 0.5], 0)
    legend = RubricItem(NEW_ITEM_ID, 0.5, "A legend", "")
    assert save_items(labels, line, legend) == ([2, "queued"], 1)
    assert save_items(labels, line) == ([2, 0.5], 1)
    add_rubric_tests(classroom, plot_points=4).grade_submissions(
        {"right": make_notebook(classroom)}
    )
    assert describe_mark(classroom, "wrong", "plot") == (1, ((2,), (1,)))
    assert save_items(replace(labels, points=1)) == ([4, 4], 1)
    assert save_items() == (["queued", "queued"], 2)


def test_mark_wins_until_other_code_changes_the_decision(classroom):
    add_rubric_tests(classroom)
    classroom.grade_submissions(dict.fromkeys("ab", make_notebook(classroom, code=INCORRECT_CODE)))
    assert describe_mark(classroom, "b", "plot")[0] == 1
    classroom.save_mark("a", 1.5, "plot")
    classroom.save_mark("b", None, "plot", comment="Check `double`.")
    assert "replaces the result of the check" in classroom.read_feedback("a")
    classroom.grade_submissions(
        {"a": make_notebook(classroom, code=INCORRECT_CODE + "  # unchanged")}
    )
    assert describe_mark(classroom, "a", "plot")[0] == 1.5
    classroom.grade_submissions(dict.fromkeys("ab", make_notebook(classroom)))
    mark = classroom.get_student_grade("a").marks["plot"]
    assert mark.is_stale and mark.proposed_grade.selected_item_ids == (1, 2)
    assert describe_mark(classroom, "b", "plot")[0] == 2


def test_work_and_marks_from_before_the_conversion_keep_their_points(classroom):
    proof = "See ![](attachment:proof.png)"
    old_json = classroom.make_notebook(proof, plot=WRONG_PLOT, proof_attachments=PICTURE)
    right_json = classroom.make_notebook(plot=make_plot_answer())
    blank_json = classroom.make_notebook(proof=None)
    classroom.grade_submissions(
        {"full": old_json, "zero": right_json, "again": right_json, "blank": blank_json}
    )
    classroom.save_mark("full", None, selected_item_ids=(1, 2, 3))
    classroom.save_mark("full", 2, "plot")
    for student_id in ("zero", "again"):
        classroom.save_mark(student_id, 1)
        classroom.save_mark(student_id, 0, "plot")
    expected = {key: row["total"] for key, row in classroom.read_grade_table().items()}

    add_rubric_tests(classroom)
    released = nbformat.reads(classroom.make_notebook(proof=None, code=None), 4)
    updated = migrate_answers(parse_notebook(old_json.encode())[0], released)
    nbformat.validate(updated)
    index = updated.cells.index(get_cell(updated, "proof"))
    assert updated.cells[index] == get_cell(released, "proof")
    assert (updated.cells[index - 1].source, updated.cells[index - 1].attachments) == (
        proof,
        PICTURE,
    )
    both_json = edit_cell(json.dumps(updated), "proof", source=make_proof_answer(3))
    resubmitted_json = edit_cell(right_json, "code", source="def double(x):\n    return x + x")
    classroom.grade_submissions({"new": old_json, "both": both_json, "again": resubmitted_json})

    assert (
        expected.items()
        <= {key: row["total"] for key, row in classroom.read_grade_table().items()}.items()
    )
    assert not any(classroom.get_student_grade(key).is_outdated for key in expected)
    assert describe_mark(classroom, "new", "proof") == ALL_QUEUED
    assert describe_mark(classroom, "new", "plot") == LINE_QUEUED
    assert describe_mark(classroom, "both", "proof")[0] == "queued"
    assert "A cell that you added" in classroom.read_feedback("both")
    classroom.grade_submissions({"full": json.dumps(updated)})
    assert classroom.read_grade_table()["full"]["total"] == "9"

"""The counts in the class report."""

import re
from dataclasses import replace

from markupsafe import Markup

from lipkit_grader.gradebook.rubric import NEW_ITEM_ID, RubricItem
from tests.support.report_text import edit_rubric

LONG_ANSWER = "The difference of the two values is twice the difference of the inputs. " * 4


def read_proof_rows(classroom):
    """Return the text of each row under the proof, with the students to which it expands."""
    section = re.search(r'id="proof">(.*?)</section>', classroom.report_path.read_text(), re.S)[1]
    return [Markup(row).striptags() for row in re.findall("<details.*?</details>", section, re.S)]


def test_report_counts_items_by_id_and_compares_markers(classroom):
    submissions = dict.fromkeys(("ada", "bo", "cy", "di", "ed"), classroom.make_notebook())
    classroom.grade_submissions(submissions | {"flo": classroom.make_notebook(None)})
    edit_rubric(classroom, lambda items: [*items, RubricItem(NEW_ITEM_ID, 0, "", "Be brief.")])
    classroom.save_mark("ada", 3, marker="Grace")
    classroom.save_mark("bo", 2.5, selected_item_ids=(1, 3, 4), marker="Grace")
    classroom.save_mark("cy", 1.5, marker="<b>Alan</b>")
    classroom.save_mark("di", 0)
    edit_rubric(classroom, lambda items: [replace(items[1], label="Slope"), items[0], *items[2:]])
    assert read_proof_rows(classroom) == [
        "Still to mark 1 ed",
        "Below full marks 4 of 5 bo cy di flo",
        "Left empty 1 flo",
        "Missed: Slope Computes the secant. 2 of 3 bo di",
        "Missed: Part 1 of 3 Takes two points . 1 of 3 di",
        "Missed: Part 3 of 3 Concludes. 1 of 3 di",
        "Scored without selecting items, so not counted for any item 1 cy",
        "Adjusted by a marker 1 bo",
        "Comment: Be brief. 1 bo",
        "<b>Alan</b> (1 answer) 50% cy",
        "Grace (2 answers) 92% ada bo",
        "No name recorded (1 answer) 0% di",
    ]


def test_report_lists_long_identical_answers_and_copies_of_the_model_answer(classroom):
    answers = {
        "ada": LONG_ANSWER,
        "bo": LONG_ANSWER.replace(". ", ".\n"),
        "cy": f"{LONG_ANSWER}Done.",
        "di": "Its slope is $2$\neverywhere.",
        "ed": "Trivial.",
        "flo": "Trivial.",
    }
    classroom.grade_submissions({key: classroom.make_notebook(a) for key, a in answers.items()})
    assert read_proof_rows(classroom)[1:] == [
        "Identical to the model answer 1 di",
        f"Identical to one another ({len(LONG_ANSWER.strip())} characters) 2 ada bo",
    ]

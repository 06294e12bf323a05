"""The stored JSON keeps the keys and positions of format 3."""

import json

from lipkit_grader.gradebook import serialization
from lipkit_grader.gradebook.models import ManualGrade, Mark, MarkInputs, StoredMark

RECORD_JSON = {
    "status": "held",
    "pending": True,
    "notes": ["attempt 2 of 3 counts"],
    "name": "Kim Jr",
    "platform": "canvas",
    "spellings": ["Kim Jr."],
    "chosen": 2,
    "attempt": 2,
    "contents": "content digest",
    "late": True,
    "stamp": "2027-02-02 05:30 UTC",
    "worksheet": None,
    "attempts": 3,
    "stray_rows": [[1, "proofs.pdf", "checksum"]],
    "version": "assignment digest",
    "inputs": "grading digest",
    "repairs": ["damaged"],
    "review_notes": ["proofs.pdf may hold it"],
    "held": "submission digest",
    "notebook": "notebook key",
    "notebook_attempt": 1,
    "bases": {"test": ["a", 4.0, "r", ["d"]]},
    "answers": {"proof": [True, "text digest", 12, "group digest", False]},
    "documents": {"d": "proofs.pdf"},
    "undecided": ["test"],
    "decisions": {"plot": [[1], [2]]},
    "mistakes": {"test": ["unsorted"]},
}
MARK_JSON = {
    "entry": {
        "score": 3.0,
        "comment": "Good.",
        "ticks": [0, 2],
        "flagged": True,
        "extra": 0.5,
        "adjustment": 1.0,
        "marker": "Ada",
    },
    "basis": ["a", 4.0, "r", ["d"]],
    "auto": 1.0,
    "notebook": "notebook key",
    "attempt": 2,
    "unseen": ["d"],
}
RUBRIC_JSON = {
    "items": [[1, 2.0, "Slope.", "(a)"]],
    "guidance": "Be kind.",
    "points": 4.0,
    "revision": 2,
}
ASSIGNMENT_JSON = {
    "format": 3,
    "version": "digest",
    "files": "key",
    "title": "A tiny assignment",
    "zone": "America/New_York",
    "due": "2027-02-02T04:59:00",
    "questions": {"digest": [["proof", "Exercise 1.2. A proof", 6.0, True]]},
}
INPUTS = MarkInputs("a", max_points=4.0, result_digest="r", document_checksums=("d",))
MANUAL_GRADE = ManualGrade(3.0, "Good.", (0, 2), True, 0.5, adjustment=1.0, marker="Ada")


def test_submission_record_round_trip():
    record = serialization.deserialize_submission_record(RECORD_JSON)
    assert record.mark_inputs == {"test": INPUTS}
    assert json.dumps(serialization.serialize_submission_record(record)) == json.dumps(RECORD_JSON)


def test_rubric_and_assignment_record_round_trip():
    data = {"rubric": RUBRIC_JSON, "scheme": RUBRIC_JSON, "next_id": 5, "undo": [RUBRIC_JSON]}
    assert (
        serialization.serialize_stored_rubric(serialization.deserialize_stored_rubric(data)) == data
    )
    record = serialization.deserialize_assignment_record(ASSIGNMENT_JSON)
    assert record.exercise_headings == {"proof": "Exercise 1.2. A proof"}
    assert serialization.serialize_assignment_record(record) == ASSIGNMENT_JSON


def test_stored_mark_round_trip():
    mark = serialization.deserialize_stored_mark(MARK_JSON)
    assert mark == StoredMark(MANUAL_GRADE, INPUTS, 1.0, "notebook key", 2, ("d",))
    assert json.dumps(serialization.serialize_stored_mark(mark)) == json.dumps(MARK_JSON)


def test_mark_key_and_version_token_keep_their_released_values():
    mark = Mark("test", INPUTS, is_manual=False, manual_grade=MANUAL_GRADE)
    assert INPUTS.key == "f58fcbc64306b8b8e105f13b259260d52fd3133000eb0dc00d7871accdf47301"
    assert mark.version_token == "0ed02a8fc18883c0cec47013ab336f97"

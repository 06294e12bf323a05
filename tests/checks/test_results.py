"""Tests of the format in which graded notebooks store a `Result`."""

from lipkit.notebook.results import PASSED, WRONG, Result, deserialize_result, serialize_result

RESULT = Result(
    title="Exercise 1.1",
    part="ties",
    outcome=WRONG,
    mistake="label",
    message="Message.",
    detail="line 3",
    image="iVBOR",
)
ROW = ["Exercise 1.1", "ties", "wrong", "label", "Message.", "line 3", "iVBOR"]


def test_stored_row_has_seven_columns_in_fixed_order():
    assert serialize_result(RESULT) == ROW
    assert deserialize_result(ROW) == RESULT


def test_answer_undefined_is_not_stored():
    assert serialize_result(RESULT._replace(answer_undefined=True)) == ROW


def test_missing_columns_are_empty():
    assert deserialize_result(["", "test", "passed"]) == Result("", "test", PASSED)

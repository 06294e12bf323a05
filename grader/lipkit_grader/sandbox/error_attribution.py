"""Attribution of an exception that a test cell raises outside the parts of a check."""

import dis
from collections.abc import Iterable

from lipkit.checks import runner
from lipkit.checks.conversion import require_answered
from lipkit.checks.exceptions import NotAttempted, Undecided, Wrong
from lipkit.notebook.results import UNDECIDED, Result

RETURNED_NONE_MESSAGE = "Your function returned `None`. Is a `return` missing?"


def convert_test_error(
    error: BaseException, answers: Iterable[object], last_call_returned_none: bool
) -> Result:
    """Return the result of a test that raised `error` after fetching `answers` from the student.

    An exception in the test's own code is left to a marker, unless the test raised it deliberately,
    or a placeholder or a missing return value explains it.
    """
    result = runner.convert_error_to_result("", "test", error)
    if result.outcome != UNDECIDED or isinstance(error, Undecided):
        return result
    if _is_deliberate_failure(error):
        return runner.convert_error_to_result("", "test", AssertionError())
    try:
        for answer in answers:
            require_answered(answer)
        if last_call_returned_none and isinstance(error, TypeError | AttributeError):
            raise Wrong("returns None", RETURNED_NONE_MESSAGE)
    except (NotAttempted, Wrong) as cause:
        return runner.convert_error_to_result("", "test", cause)
    return result


def _is_deliberate_failure(error: BaseException) -> bool:
    """Return whether `error` is pytest's failure, or is from a `raise` statement in a cell."""
    if type(error).__name__ == "Failed":
        return True
    traceback = error.__traceback__
    assert traceback
    while traceback.tb_next:
        traceback = traceback.tb_next
    frame = traceback.tb_frame
    operation = dis.opname[frame.f_code.co_code[traceback.tb_lasti]]
    return frame.f_globals.get("__name__") == "__main__" and operation == "RAISE_VARARGS"

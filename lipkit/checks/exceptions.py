"""The exceptions that a part of a check raises when it does not pass."""

from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.axes import Axes

DrawFunction = Callable[[Axes], object]


class AnswerError(Exception):
    """The base class of `Wrong` and `StudentError`: the answer failed a test case."""

    # Whether the failure followed an inaccurate cvxpy solve, in which case a person grades the
    # part. None means that the part's most recent solve decides. `capture_failure` sets it, so
    # that the solves of a later diagnosis do not change it.
    solver_inaccurate: bool | None = None
    inputs: Mapping[str, Any] = {}  # the arguments on which the answer fails, by name


class Wrong(AnswerError):
    """The answer is wrong.

    Parameters
    ----------
    mistake : str
        A short fixed label, which the class report counts.
    message : str
        One or two sentences that tell the student what to look at, without giving the answer.
    draw : callable, optional
        A function that plots the student's mistake on the axes that it is given.
    inputs : dict, optional
        The arguments on which the answer fails, by name, which the student can then rerun.
    """

    def __init__(
        self,
        mistake: str,
        message: str,
        draw: DrawFunction | None = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.mistake = mistake
        self.message = message
        self.draw = draw
        self.inputs = dict(inputs or {})

    def relabel(self, mistake: str) -> "Wrong":
        """Set the label to `mistake`, and return this error."""
        self.mistake = mistake
        return self


class NotAttempted(NotImplementedError):
    """The answer is still a placeholder."""


class AnswerNotRunError(NotAttempted):
    """The cell that defines the answer has not been run."""


class Pending(Exception):
    """The visible check found no error, but only the hidden test can confirm the answer."""


class Undecided(Exception):
    """The check cannot decide, for a reason that is not the student's fault. A person grades it."""


class TimeLimitError(BaseException):
    """The grader's time limit expired.

    It derives from `BaseException`, so that `except Exception` in an answer does not catch it.
    """


class CheckFailed(AssertionError):
    """At least one part of a check failed. Raising this marks the notebook cell as failed."""

    def _render_traceback_(self) -> list[str]:
        """Suppress IPython's traceback, because the results are already displayed."""
        return [str(self)]

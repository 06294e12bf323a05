"""The errors that end a sandbox session early."""

from lipkit.notebook.exceptions import UsageError


class StudentProcessError(Exception):
    """The student's code crashed its process or exceeded a limit.

    The message is shown to the student, after the words "This cell".
    """


class StudentProcessExitedError(StudentProcessError):
    """The student process has exited, and `Session` has not yet determined why."""


class InfrastructureError(Exception):
    """The machine or the grader failed. The submission is retried or held, and is not scored."""


class ForkServerError(InfrastructureError):
    """The fork server has exited, so the sandbox must be restarted."""


class ConfinementError(UsageError):
    """No submission can be confined on this machine. Only this error stops a batch."""

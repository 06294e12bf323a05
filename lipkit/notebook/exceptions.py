"""Exceptions whose messages are shown to a student or an instructor."""


class UsageError(Exception):
    """An error that the user can correct. The command line prints it without a traceback."""


class UngradableSubmissionError(Exception):
    """A submission cannot be graded automatically. The message gives an instructor the cause."""

"""Redaction of the results of hidden tests.

Only text that existed before the test ran is retained: a string literal of the assignment or of
lipkit's checks, the name of a built-in exception class, or a line of the submitted code. The
student's code can choose among such text, but cannot put a hidden input into it.
"""

import ast
import builtins
import re
from collections.abc import Collection, Iterable
from functools import cache

from lipkit.notebook.check_modules import find_check_modules
from lipkit.notebook.filesystem import PACKAGE_DIRECTORY
from lipkit.notebook.results import CRASHED, PASSED, Mistake, Result
from lipkit.notebook.static_analysis import parse_cell_source

HIDDEN_FAILURE_MISTAKE = "failed on hidden data"
HIDDEN_CRASH_MISTAKE = "crashed on hidden data"
HIDDEN_CRASH_MESSAGE = "Your code stopped with {}."
# The classes of `tracebacks.EXCEPTION_TYPES`, except `Exception`. Importing that would load cvxpy.
SPECIFIC_EXCEPTION_NAMES = {
    *(name for name in vars(builtins) if name.endswith(("Error", "Warning", "Iteration"))),
    *("SolverError", "DCPError", "LinAlgError"),
}
SENTENCE_BOUNDARY_PATTERN = re.compile(r"(?<=[.?!])\s+")
LETTER_PATTERN = re.compile(r"[^\W\d]")


class FeedbackRedactor:
    """Redacts hidden results for the assignment whose code cells are `cell_sources`."""

    def __init__(self, cell_sources: Iterable[str]) -> None:
        self._literals = _extract_literals(cell_sources) | _load_check_literals()

    def redact_results(
        self,
        hidden_results: list[Result],
        visible_results: list[Result],
        submitted_lines: Collection[str],
    ) -> list[Result]:
        """Return `hidden_results` with only their outcomes and their literal text.

        A title or part name is retained if it is a literal or occurs in `visible_results`.
        Otherwise it is replaced by a numbered name. A crash retains the line that raised it if
        that is one of `submitted_lines`, which have no surrounding white space.
        """
        visible_names = {name for result in visible_results for name in (result.title, result.part)}
        replacements: dict[str, str] = {}

        def redact_name(name: str) -> str:
            if not name or name in self._literals or name in visible_names:
                return name
            return replacements.setdefault(name, f"hidden case {len(replacements) + 1}")

        return [
            Result(
                redact_name(result.title),
                redact_name(result.part),
                result.outcome,
                *self._redact_diagnosis(result, submitted_lines),
            )
            for result in hidden_results
        ]

    def _redact_diagnosis(
        self, result: Result, submitted_lines: Collection[str]
    ) -> tuple[str, str, str]:
        """Return the mistake, the message and the detail that may be shown for `result`."""
        if result.outcome == PASSED:
            return "", "", ""
        if result.outcome == CRASHED and result.mistake != Mistake.TIME_LIMIT:
            return _redact_crash(result, submitted_lines)
        mistake = result.mistake if result.mistake in self._literals else HIDDEN_FAILURE_MISTAKE
        sentences = _split_sentences(result.message)
        return mistake, " ".join(text for text in sentences if text in self._literals), ""


def _redact_crash(result: Result, submitted_lines: Collection[str]) -> tuple[str, str, str]:
    # The student's code could put an input into the exception's message, the function's name or
    # the line number, so none of them is retained.
    _, _, location = result.detail.partition("\n")
    _, _, source_line = location.partition(": ")
    cause = result.mistake if result.mistake in SPECIFIC_EXCEPTION_NAMES else "an error"
    message = HIDDEN_CRASH_MESSAGE.format(cause)
    return HIDDEN_CRASH_MISTAKE, message, source_line if source_line in submitted_lines else ""


def _split_sentences(text: str) -> list[str]:
    return SENTENCE_BOUNDARY_PATTERN.split(text.strip())


def _extract_literals(sources: Iterable[str]) -> set[str]:
    """Return the string literals in `sources`, and each of their sentences."""
    literals = [
        node.value
        for tree in filter(None, map(parse_cell_source, sources))
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    # Text without letters is excluded: a printed array such as [1. 2. 3.] splits into "sentences"
    # that are single numbers, and one of those could equal a literal.
    return {
        text
        for literal in literals
        for text in (literal, *_split_sentences(literal))
        if LETTER_PATTERN.search(text)
    }


@cache
def _load_check_literals() -> set[str]:
    """Return the literals of the check framework and of every assignment's check module."""
    paths = {
        *(PACKAGE_DIRECTORY / "checks").rglob("*.py"),
        *find_check_modules().values(),
        PACKAGE_DIRECTORY / "notebook" / "results.py",
    }
    return _extract_literals(path.read_text("utf-8") for path in paths)

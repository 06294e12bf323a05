"""Detection of failures that the grader may have caused: a missing module or a denied operation.

Such a result becomes undecided, and earns nothing until a marker grades it. The evidence comes from
the student process, so forging it achieves only a manual review.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lipkit.notebook.results import CRASHED, UNDECIDED, WRONG, Result

MISSING_MODULE_MISTAKE = "missing module"
MISSING_MODULE_MESSAGE = (
    "Your code imports a module that the grader does not have, so a person will mark it."
)
DENIED_OPERATION_MISTAKE = "refused by the sandbox"
DENIED_OPERATION_MESSAGE = (
    "Your code uses a part of the system that the grader closes, so a person will mark it."
)
COLAB_MODULES = ("google", "google.colab")  # no grader has these, so they explain no failure
# Libraries wrap these errors in their own, so only the formatted exception shows the class or the
# errno. 1 and 13 are EPERM and EACCES; -2 and -3 come from a failed host name lookup.
DENIAL_PATTERN = re.compile(
    r"^(PermissionError|AccessDenied|ConnectionError|ConnectError):|\[Errno (1|13|-2|-3)\]"
)
PROCESS_INTERNALS_PATTERN = re.compile(r"'/proc/\d+/(mem|environ|fd|cwd|root)")
MAX_REPORTED_CAUSES = 3
MAX_CAUSE_LENGTH = 250


class EnvironmentErrorClassifier:
    """Collects the cells' errors during one notebook run, and reclassifies the affected results."""

    def __init__(self, denied_paths: Sequence[Path]) -> None:
        self._denied_paths = denied_paths
        self._missing_modules: set[str] = set()
        self._cell_denials: list[str] = []
        self._affected_names: set[str] = set()  # bound by a cell in which an operation was denied

    def record_cell_errors(
        self, bound_names: Iterable[str], errors: list[str], missing_modules: Iterable[str]
    ) -> None:
        """Record the `errors` and `missing_modules` of a cell that binds `bound_names`."""
        self._missing_modules |= set(missing_modules).difference(COLAB_MODULES)
        if denials := list(filter(self._is_environment_denial, errors)):
            self._cell_denials += denials
            self._affected_names.update(bound_names)

    def reclassify_result(self, result: Result, student_names: set[str]) -> Result:
        """Return `result`, changed to undecided if the environment may have caused it.

        `student_names` are the names that the result's test fetches from the student.
        """
        is_name_missing = result.answer_undefined or is_caused_by(result, NameError)
        is_import_error = is_caused_by(result, ModuleNotFoundError, ImportError)
        if is_import_error or (is_name_missing and self._missing_modules):
            return _mark_undecided(result, MISSING_MODULE_MISTAKE, MISSING_MODULE_MESSAGE)

        is_input_missing = is_name_missing or is_caused_by(result, FileNotFoundError)
        if (
            self._is_environment_denial(result.detail)
            or (is_input_missing and self._cell_denials)
            or (result.outcome in (CRASHED, WRONG) and student_names & self._affected_names)
        ):
            return _mark_undecided(result, DENIED_OPERATION_MISTAKE, DENIED_OPERATION_MESSAGE)
        return result

    def describe_causes(self, visible_results: Iterable[Result]) -> list[str]:
        """Return notes for a marker on the errors of the cells and of `visible_results`.

        Hidden results must not be passed, because their errors could quote hidden data.
        """
        notes = []
        if self._missing_modules:
            notes.append(f"the grader has no module {', '.join(sorted(self._missing_modules))}")
        details = [result.detail for result in visible_results]
        denials = [*filter(self._is_environment_denial, details), *self._cell_denials]
        if causes := list(dict.fromkeys(map(_get_first_line, denials)))[:MAX_REPORTED_CAUSES]:
            notes.append(f"the grader refused what the code asked ({', '.join(causes)})")
        return notes

    def _is_environment_denial(self, error: str) -> bool:
        """Return whether `error` is the denial of an operation that works on a student's machine.

        An attempt to open a denied path, or another process's internals, is an ordinary error.
        """
        line = _get_first_line(error)
        names_denied_path = any(
            f"'{path}/" in line or f"'{path}'" in line for path in self._denied_paths
        )
        if names_denied_path or PROCESS_INTERNALS_PATTERN.search(line):
            return False
        return bool(DENIAL_PATTERN.search(line))


def is_caused_by(result: Result, *exception_types: type[Exception]) -> bool:
    """Return whether `result` reports an exception of exactly one of `exception_types`."""
    return any(result.mistake == exception_type.__name__ for exception_type in exception_types)


def _mark_undecided(result: Result, mistake: str, message: str) -> Result:
    return result._replace(
        outcome=UNDECIDED, mistake=mistake, message=message, answer_undefined=False
    )


def _get_first_line(error: str) -> str:
    return error.partition("\n")[0][:MAX_CAUSE_LENGTH]

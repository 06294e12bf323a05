"""The rules for running a notebook again, which the grader and `lipkit check` both follow.

A notebook is restarted without a cell that crashes Python, and a test that fails is retried with
the plans of `retry_plan`.
"""

from abc import ABC, abstractmethod
from collections import Counter
from itertools import product
from typing import Generic, NamedTuple, TypeVar

from nbformat import NotebookNode

from .exceptions import UngradableSubmissionError
from .execution_plan import select_cells_to_run
from .limits import MAX_CODE_MEGABYTES, MEGABYTE
from .merge import MergedNotebook
from .metadata import (
    get_grade_id,
    get_lipkit_metadata,
    get_rubric_test_id,
    is_answered,
    is_checked,
    is_rubric_test,
    is_test,
)
from .outline import get_exercise_labels
from .results import Mistake, Result
from .retry_plan import (
    Step,
    build_initial_plan,
    build_retry_plan,
    extract_definitions,
    is_scratch_cell,
)
from .static_analysis import find_global_names

MAX_CRASHES = 10
PROCESS_CRASH_MESSAGE = "crashed Python, or would not stop when it ran out of time"
REORDERED_NOTE = "was checked again after the later cells, and without scratch code"
REDEFINED_NOTE = "was checked on the last version of the answer"

Run = TypeVar("Run")  # what one execution of the notebook produced


class CellCrashError(Exception):
    """`cell` ended the process. The message completes a sentence that starts with "This cell"."""

    def __init__(self, cell: NotebookNode, message: str) -> None:
        super().__init__(message)
        self.cell = cell


class TestScore(NamedTuple):
    fraction: float  # of the test's points, or of a rubric test's parts
    results: list[Result]


class RetryingRunner(ABC, Generic[Run]):
    """Runs `submission` as often as the rules require, and adds a note for each rule that applied.

    `answer_names` are the names that students are asked to define.
    """

    def __init__(self, submission: MergedNotebook, answer_names: set[str]) -> None:
        code_size = sum(len(c.source) for c in submission.nb.cells if c.cell_type == "code")
        if code_size > MAX_CODE_MEGABYTES * MEGABYTE:
            raise UngradableSubmissionError(
                f"the notebook has over {MAX_CODE_MEGABYTES} MB of code"
            )
        self.submission = submission
        self.cells = select_cells_to_run(submission.nb)
        self.test_cells = list(filter(is_test, self.cells))
        self.crash_messages: dict[str, str] = {}  # by cell id
        self._answer_names = answer_names
        self._crash_counts: Counter[str] = Counter()  # by cell id

    @abstractmethod
    def execute_steps(self, steps: list[Step]) -> Run:
        """Execute `steps` in a new process, or raise `CellCrashError`."""

    @abstractmethod
    def score_test(self, cell: NotebookNode, run: Run) -> TestScore:
        """Return the score of the test `cell` in `run`, which omits the test if it has crashed."""

    def run_notebook(self) -> tuple[Run, dict[str, Run]]:
        """Return the run of the notebook as written, and each test's best run by cell id."""
        first_run = self._execute_with_recovery(build_initial_plan(self.cells))
        best_runs = {cell.id: first_run for cell in self.test_cells}
        scores = {cell.id: self.score_test(cell, first_run) for cell in self.test_cells}
        retries = self._list_retries(list(scores.values()))
        for (note, allow_redefinitions), tests in product(retries, self._group_tests()):
            failed_tests = [cell for cell in tests if _should_retry(scores[cell.id])]
            if not failed_tests:
                continue
            steps = build_retry_plan(
                self.cells,
                set(map(get_grade_id, failed_tests)),
                self._answer_names,
                allow_redefinitions=allow_redefinitions,
            )
            run = self._execute_with_recovery(steps)
            for cell in failed_tests:
                if (score := self.score_test(cell, run)).fraction > scores[cell.id].fraction:
                    best_runs[cell.id], scores[cell.id] = run, score
                    self._add_note(cell, note)
        return first_run, best_runs

    def _group_tests(self) -> list[list[NotebookNode]]:
        """Return the ordinary tests, and the rubric tests of the questions answered in code.

        The groups are retried separately, because a question's cell may rebind any name.
        """
        test_ids = {
            get_rubric_test_id(get_grade_id(cell))
            for cell in filter(is_checked, self.cells)
            if is_answered(cell) and not get_lipkit_metadata(cell).get("prose")
        }
        return [
            [cell for cell in self.test_cells if not is_rubric_test(cell)],
            [cell for cell in self.test_cells if get_grade_id(cell) in test_ids],
        ]

    def _list_retries(self, scores: list[TestScore]) -> list[tuple[str, bool]]:
        """Return the note and `allow_redefinitions` of each plan that could change `scores`."""
        retries = []
        scratch_cells = list(filter(_is_used_scratch_cell, self.cells))
        mistakes = {result.mistake for score in scores for result in score.results}
        if scratch_cells or NameError.__name__ in mistakes:
            retries.append((REORDERED_NOTE, False))
        if any(find_global_names(cell.source).binds & self._answer_names for cell in scratch_cells):
            retries.append((REDEFINED_NOTE, True))
        return retries

    def _execute_with_recovery(self, steps: list[Step]) -> Run:
        """Execute `steps`, starting again whenever a cell crashes the process.

        After one crash only the definitions in a cell are run, and after two none of it is. A test
        is omitted after one.
        """
        while self._crash_counts.total() < MAX_CRASHES:
            reduced_steps = []
            for step in steps:
                crash_count = self._crash_counts[step.cell.id]
                if crash_count == 0:
                    reduced_steps.append(step)
                elif not is_test(step.cell):
                    code = extract_definitions(step) if crash_count == 1 else ""
                    reduced_steps.append(Step(step.cell, code))
            try:
                return self.execute_steps(reduced_steps)
            except CellCrashError as error:
                self._crash_counts[error.cell.id] += 1
                self.crash_messages[error.cell.id] = f"This cell {error}."
                self._add_note(error.cell, str(error))
        raise UngradableSubmissionError(f"the notebook crashed Python {MAX_CRASHES} times")

    def _add_note(self, cell: NotebookNode, text: str) -> None:
        """Add to the submission a note that consists of the label of `cell`, then `text`."""
        labels = get_exercise_labels(self.submission.nb)
        note = f"{labels.get(get_grade_id(cell), 'a cell that was added')} {text}"
        if note not in self.submission.notes:
            self.submission.notes.append(note)


def _is_used_scratch_cell(cell: NotebookNode) -> bool:
    return is_scratch_cell(cell) and (not get_grade_id(cell) or is_answered(cell))


def _should_retry(score: TestScore) -> bool:
    timed_out = any(result.mistake == Mistake.TIME_LIMIT for result in score.results)
    return score.fraction < 1 and not timed_out

"""Scoring of one submission: running its notebook, retrying tests, and storing the results."""

import math
from collections.abc import Mapping

from nbformat import NotebookNode, v4

from lipkit.notebook.merge import MergedNotebook
from lipkit.notebook.metadata import (
    get_grade_id,
    get_lipkit_metadata,
    get_max_points,
    is_rubric_test,
    is_test,
)
from lipkit.notebook.results import (
    CRASHED,
    PASSED,
    Result,
    compute_pass_fraction,
    format_results,
    serialize_result,
)
from lipkit.notebook.retry_plan import Step
from lipkit.notebook.retrying_runner import RetryingRunner, TestScore

from ..authoring.assignment import Assignment
from ..results import StoredTestResults, compute_earned_points, get_results, needs_manual_grading
from ..sandbox.client import Sandbox
from .notebook_run import NotebookRun, create_error_output
from .redaction import FeedbackRedactor
from .test_plan import TestPlan
from .workspace import build_workspace

UNDEFINED_ANSWER_MESSAGE = (
    "Your notebook does not define this answer. Does its cell stop with an error?"
)
PROCESS_CRASH_RESULT = Result(
    title="",
    part="test",
    outcome=CRASHED,
    mistake="crashed Python",
    message="Your code crashed Python, passed a limit, or would not stop when it ran out of time.",
)
PASSED_ASSERTIONS_RESULT = Result(title="", part="test", outcome=PASSED)


class Scorer:
    """Scores submissions of `assignment`, and holds the data that they all share."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.test_plan = TestPlan(assignment)
        self.redactor = FeedbackRedactor(
            cell.source for cell in assignment.grading_notebook.cells if cell.cell_type == "code"
        )

    def score_submission(
        self, submission: MergedNotebook, submitted_files: Mapping[str, bytes], sandbox: Sandbox
    ) -> None:
        """Run `submission` in `sandbox`, and add to it the outputs, test results and notes."""
        workspace = build_workspace(submitted_files, submission.path)
        _ScoringJob(self, submission, workspace, sandbox).score_notebook()


class _ScoringJob(RetryingRunner[NotebookRun]):
    """The state of one submission across its notebook runs."""

    def __init__(
        self,
        scorer: Scorer,
        submission: MergedNotebook,
        workspace: dict[str, bytes],
        sandbox: Sandbox,
    ) -> None:
        super().__init__(submission, scorer.test_plan.answer_names)
        self._test_plan = scorer.test_plan
        self._redactor = scorer.redactor
        self._data_files = scorer.assignment.data_files
        self._workspace = workspace
        self._sandbox = sandbox
        self._submitted_lines = {
            line.strip() for cell in self.cells for line in cell.source.splitlines()
        }
        self._elapsed_seconds = 0.0

    def score_notebook(self) -> None:
        first_run, best_runs = self.run_notebook()
        for cell in self.cells:
            if is_test(cell):
                stored_results = self._build_stored_results(cell, best_runs[cell.id])
                cell.metadata["lipkit"] = {**get_lipkit_metadata(cell), **stored_results}
                cell.outputs = [v4.new_output("stream", text=format_results(get_results(cell)))]
            elif cell.id in self.crash_messages:
                cell.outputs = [create_error_output(self.crash_messages[cell.id])]
            elif cell.id in first_run.outputs:
                cell.outputs = first_run.outputs[cell.id]
        if any(map(needs_manual_grading, self.test_cells)):
            test_runs = first_run.test_runs.values()
            visible_results = [result for run in test_runs for result in run.visible_results]
            self.submission.notes += first_run.error_classifier.describe_causes(visible_results)

    def execute_steps(self, steps: list[Step]) -> NotebookRun:
        with self._sandbox.open_session(
            self._workspace, self._data_files, self._elapsed_seconds
        ) as session:
            run = NotebookRun(self._sandbox, session, self._test_plan)
            try:
                run.run_steps(steps)
            finally:
                self._elapsed_seconds = session.monitor.elapsed_seconds
        return run

    def score_test(self, cell: NotebookNode, run: NotebookRun) -> TestScore:
        stored_results = self._build_stored_results(cell, run)
        scored_cell = NotebookNode(metadata=NotebookNode(cell.metadata, lipkit=stored_results))
        max_points, results = get_max_points(cell), get_results(scored_cell)
        if is_rubric_test(cell):
            fraction = compute_pass_fraction(results) if stored_results.get("complete") else 0.0
        else:
            fraction = compute_earned_points(scored_cell) / max_points if max_points else 1.0
        return TestScore(fraction, results)

    def _build_stored_results(self, cell: NotebookNode, run: NotebookRun) -> StoredTestResults:
        """Return the metadata for the test `cell` in `run`, with its hidden results redacted."""
        test_run = run.test_runs.get(get_grade_id(cell))
        if test_run is None:  # the test crashed an earlier run, and was skipped
            return {"visible": [serialize_result(PROCESS_CRASH_RESULT)]}
        test = self._test_plan.tests[get_grade_id(cell)]

        def explain_result(result: Result) -> Result:
            result = run.error_classifier.reclassify_result(result, test.student_names)
            if result.answer_undefined:  # the check's own message is for a live notebook
                return result._replace(message=UNDEFINED_ANSWER_MESSAGE)
            return result

        visible = [explain_result(result) for result in test_run.visible_results]
        hidden = self._redactor.redact_results(
            test_run.hidden_results, visible, self._submitted_lines
        )
        for index, result in enumerate(test_run.hidden_results):
            # An explanation is the grader's own fixed text, so it needs no redaction.
            if (explained := explain_result(result)) != result:
                hidden[index] = hidden[index]._replace(
                    outcome=explained.outcome, message=explained.message
                )
        if test_run.completed and not visible and not hidden:  # the test has only assertions
            (hidden if test.hidden.code else visible).append(PASSED_ASSERTIONS_RESULT)

        stored: StoredTestResults = {
            "visible": [serialize_result(result) for result in visible],
            "hidden": [serialize_result(result) for result in hidden],
            "complete": test_run.completed,
        }
        if test_run.returned_points is not None:
            max_points = cell.metadata.nbgrader.points
            stored["credit"] = _compute_credit(test_run.returned_points, max_points)
        return stored


def _compute_credit(returned_points: float, max_points: float) -> float:
    """Return `returned_points` as a fraction of `max_points`, for nbgrader's partial credit."""
    if math.isnan(returned_points) or not max_points:
        return 0.0
    return min(max(returned_points / max_points, 0.0), 1.0)

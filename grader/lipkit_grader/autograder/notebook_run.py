"""One run of a submitted notebook in a sandbox session.

The cells and the visible tests run in order, and the hidden tests run last. Each test calls a
snapshot of the student process, taken at the test's position in the notebook. All the output that
is retained has therefore been collected before the student's code receives a hidden input.
"""

import re
import socket
import tempfile
from dataclasses import asdict, dataclass, field
from typing import Any

from nbformat import NotebookNode, v4

from lipkit.notebook.limits import MEGABYTE
from lipkit.notebook.metadata import get_grade_id, is_manually_graded, is_test
from lipkit.notebook.results import Result
from lipkit.notebook.retry_plan import Step, extract_definitions
from lipkit.notebook.retrying_runner import CellCrashError
from lipkit.notebook.static_analysis import (
    find_global_names,
)

from ..rpc.channel import Message
from ..sandbox.client import Sandbox
from ..sandbox.exceptions import InfrastructureError, StudentProcessError
from ..sandbox.protocol import MAX_REPORTED_ERRORS, Command, decode_result, sanitize_text
from ..sandbox.session import Session
from .environment_errors import EnvironmentErrorClassifier
from .test_plan import TestPlan

MAX_OUTPUT_BYTES = 30 * MEGABYTE  # for the whole notebook
MAX_ERROR_LENGTH = 1000
MAX_MODULE_NAME_LENGTH = 100
# A formatted `OSError` with ENOSPC, EDQUOT (122 on Linux, 69 on macOS), EIO or ENFILE.
STORAGE_ERROR_PATTERN = re.compile(r"\[Errno (28|122|69|5|23)\] [A-Za-z/ ]+")


@dataclass
class TestRun:
    """The unredacted results of one test in one notebook run."""

    __test__ = False  # not a pytest class

    snapshot_pid: int
    visible_results: list[Result] = field(default_factory=list)
    hidden_results: list[Result] = field(default_factory=list)
    completed: bool = True
    returned_points: float | None = None  # the value of the last line, if it is a number
    connection_lost: bool = False  # the snapshot exited


class NotebookRun:
    """Runs steps in `session`, and collects their `outputs` and `test_runs`."""

    def __init__(self, sandbox: Sandbox, session: Session, test_plan: TestPlan) -> None:
        self.outputs: dict[str, list[NotebookNode]] = {}  # by cell id
        self.test_runs: dict[str, TestRun] = {}  # by grade id
        self.error_classifier = EnvironmentErrorClassifier(sandbox.denied_paths)
        self._limits = sandbox.limits.get_run_limits()
        self._session = session
        self._test_plan = test_plan
        self._remaining_output_bytes = MAX_OUTPUT_BYTES

    def run_steps(self, steps: list[Step]) -> None:
        """Run `steps`, or raise `CellCrashError` for the one that crashes the student process."""
        try:
            for step in steps:
                if is_test(step.cell):
                    self._run_visible_phase(get_grade_id(step.cell))
                else:
                    self._run_cell(step)
            for step in steps:
                self._run_hidden_phase(get_grade_id(step.cell))
        except StudentProcessError as error:
            raise CellCrashError(step.cell, str(error)) from error

    def _run_cell(self, step: Step) -> None:
        cell, code = step
        if given_code := self._test_plan.given_cells.get(get_grade_id(cell)):
            request = {"command": Command.RUN_GIVEN_CELL, "cell_id": cell.id, "code": given_code}
            if error := self._session.send_test_request(request)["error"]:
                raise InfrastructureError(
                    f"the assignment's own cell {cell.id} stopped with {error}"
                )
        if not code:
            return
        reply = self._run_student_code(cell, code)
        self.outputs[cell.id] = self._parse_outputs(reply)
        if reply.get("interrupted") and (definitions := extract_definitions(step)):
            self._run_student_code(cell, definitions)

    def _run_student_code(self, cell: NotebookNode, code: str) -> Message:
        """Run `code` from `cell` in the student process, and return the untrusted reply."""
        reply = self._session.send_student_request(
            {
                "command": Command.RUN_CELL,
                "cell_id": cell.id,
                "grade_id": get_grade_id(cell),
                "code": code,
                "timeout_seconds": self._limits.get_cell_timeout(cell),
                "fixed_clock": not is_manually_graded(cell),  # a marker may read plotted timings
            }
        )
        _raise_if_storage_error(reply.get("errors"))
        self.error_classifier.record_cell_errors(
            find_global_names(code).binds,
            _parse_strings(reply.get("errors")),
            _parse_strings(reply.get("missing_modules"), MAX_MODULE_NAME_LENGTH),
        )
        return reply

    def _parse_outputs(self, reply: Message) -> list[NotebookNode]:
        """Convert the outputs and errors in the untrusted `reply` to notebook outputs."""
        outputs = []
        for item in _coerce_list(reply.get("outputs")):
            try:
                output = _parse_output(item)
            except Exception as error:
                raise StudentProcessError("interfered with the grader") from error
            self._remaining_output_bytes -= len(str(output))
            if self._remaining_output_bytes > 0:
                outputs.append(output)
        errors = _parse_strings(reply.get("errors"), MAX_ERROR_LENGTH)
        return outputs + [create_error_output(error) for error in errors]

    def _run_visible_phase(self, grade_id: str) -> None:
        """Connect a new snapshot of the student process to the test process, and run the test."""
        snapshot_socket, test_socket = socket.socketpair()
        with test_socket:
            with snapshot_socket:
                request = {"command": Command.CREATE_SNAPSHOT}
                reply = self._session.send_student_request(request, snapshot_socket)
            if "pid" not in reply:
                raise InfrastructureError("no new process could be started")
            self._session.monitor.snapshot_count += 1
            self.test_runs[grade_id] = test_run = TestRun(reply["pid"])
            test_run.visible_results = self._run_phase(grade_id, test_socket, is_hidden=False)

    def _run_hidden_phase(self, grade_id: str) -> None:
        """Run the hidden code of `grade_id`, if it is a test whose visible phase completed."""
        test_run = self.test_runs.get(grade_id)
        if test_run and test_run.completed and self._test_plan.tests[grade_id].hidden.code:
            test_run.hidden_results = self._run_phase(grade_id, is_hidden=True)

    def _run_phase(
        self, grade_id: str, rpc_socket: socket.socket | None = None, *, is_hidden: bool
    ) -> list[Result]:
        test, test_run = self._test_plan.tests[grade_id], self.test_runs[grade_id]
        phase = test.hidden if is_hidden else test.visible
        request = {"command": Command.RUN_TEST, "grade_id": grade_id, "is_hidden": is_hidden}
        reply = self._session.send_test_request(request | asdict(phase), rpc_socket)
        if reply["connection_lost"] and not test_run.connection_lost:
            test_run.connection_lost = True
            self._session.raise_if_snapshot_killed(test_run.snapshot_pid)
        test_run.completed = reply["completed"]
        test_run.returned_points = reply["returned_points"]
        results = [decode_result(item) for item in reply["results"]]
        _raise_if_storage_error([result.detail for result in results])
        return results


def create_error_output(message: str) -> NotebookNode:
    return v4.new_output("error", ename="Error", evalue=message, traceback=[message])


def _raise_if_storage_error(errors: object) -> None:
    if STORAGE_ERROR_PATTERN.search(str(errors)):
        raise InfrastructureError(f"the disk is full or failing, in {tempfile.gettempdir()}")


def _parse_output(item: Any) -> NotebookNode:
    if "data" in item:
        data = {sanitize_text(key): sanitize_text(value) for key, value in item["data"].items()}
        return v4.new_output("display_data", data)
    stream_name = "stderr" if item["name"] == "stderr" else "stdout"
    return v4.new_output("stream", name=stream_name, text=sanitize_text(item["text"]))


def _parse_strings(value: object, max_length: int | None = None) -> list[str]:
    """Return the first items of the untrusted list `value`, each truncated to `max_length`."""
    return [sanitize_text(item)[:max_length] for item in _coerce_list(value)[:MAX_REPORTED_ERRORS]]


def _coerce_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []

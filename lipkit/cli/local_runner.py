"""Execution of a merged notebook under the grader's rules, in a copy of the student's directory."""

import builtins
import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, v4
from tqdm import tqdm

from ..notebook.exceptions import UngradableSubmissionError, UsageError
from ..notebook.execution import execute_notebook
from ..notebook.filesystem import is_ignored_path, write_atomically
from ..notebook.limits import MEGABYTE, SINGLE_THREAD_ENVIRONMENT, read_limits
from ..notebook.merge import MergedNotebook
from ..notebook.metadata import find_answer_names, get_grade_id, is_test
from ..notebook.results import PASSED, PENDING, merge_results_by_part
from ..notebook.retry_plan import Step, extract_definitions
from ..notebook.retrying_runner import (
    PROCESS_CRASH_MESSAGE,
    CellCrashError,
    RetryingRunner,
    TestScore,
)
from ..notebook.static_analysis import find_global_names
from .kernel_protocol import CellReport, CellRequest, parse_cell_report

MAX_FILES = 2000
MAX_BYTES = 200 * MEGABYTE
# Code that uses no CPU time, or that cannot be interrupted, is stopped after this multiple of the
# longest limit in wall-clock time.
WALL_CLOCK_FACTOR = 5
MIN_WALL_CLOCK_SECONDS = 300
SETUP_TEMPLATE = (
    "__import__('importlib').import_module('lipkit.cli.check_kernel')"
    ".configure_kernel(get_ipython(), {memory_mb}, {requests})"
)
WARM_UP_CODE = "__import__('lipkit').warm_up()\n"  # the grader does not charge for compilation

LocalRun = dict[str, CellReport]  # by cell id


class LocalRunner(RetryingRunner[LocalRun]):
    """Runs `submission` in kernels, each in a new copy of `directory` with `data_files` added."""

    def __init__(
        self,
        submission: MergedNotebook,
        student_notebook: NotebookNode,
        directory: Path,
        data_files: Mapping[str, bytes],
    ) -> None:
        super().__init__(submission, _infer_answer_names(student_notebook))
        self._limits = read_limits(student_notebook)
        self._directory = directory
        self._data_files = data_files
        self._elapsed_seconds = 0.0

    def execute_steps(self, steps: list[Step]) -> LocalRun:
        steps = [step for step in steps if step.code.strip()]  # nbclient would skip these
        sources = [self._build_setup_code(steps), *(step.code for step in steps)]
        nb = v4.new_notebook(cells=[v4.new_code_cell(source) for source in sources])
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
            self._write_files(Path(temporary_directory))
            self._execute_cells(nb, steps, Path(temporary_directory))
        reports = [parse_cell_report(cell.outputs) for cell in nb.cells[1:]]
        return {step.cell.id: report for step, report in zip(steps, reports) if report}

    def score_test(self, cell: NotebookNode, run: LocalRun) -> TestScore:
        report = run.get(cell.id)
        if report is None or report.errors:
            return TestScore(0.0, report.results + report.errors if report else [])
        parts = merge_results_by_part(report.results)
        failure_count = sum(part.outcome not in (PASSED, PENDING) for part in parts)
        return TestScore(1 - failure_count / max(len(parts), 1), report.results)

    def _build_setup_code(self, steps: list[Step]) -> str:
        limits = self._limits
        requests = [
            CellRequest(
                limits.part_seconds if is_test(step.cell) else limits.get_cell_timeout(step.cell),
                is_test(step.cell),
                extract_definitions(step),
                step.cell.id,
                get_grade_id(step.cell),
            )
            for step in steps
        ]
        code = SETUP_TEMPLATE.format(memory_mb=limits.memory_mb, requests=list(map(list, requests)))
        return WARM_UP_CODE + code if any("lipkit" in step.code for step in steps) else code

    def _write_files(self, working_directory: Path) -> None:
        note = f"{self._directory} is too large to copy whole, so your code may not find a file"
        is_complete = _copy_directory(self._directory, working_directory)
        if not is_complete and note not in self.submission.notes:
            self.submission.notes.append(note)
        for relative_path, content in self._data_files.items():
            write_atomically(working_directory / relative_path, content)

    def _execute_cells(self, nb: NotebookNode, steps: list[Step], directory: Path) -> None:
        """Execute `nb`, which has a setup cell and then one cell for each of `steps`."""
        longest_seconds = max(self._limits.part_seconds, self._limits.cell_seconds)
        timeout_seconds = max(round(WALL_CLOCK_FACTOR * longest_seconds), MIN_WALL_CLOCK_SECONDS)
        finish_times: list[float] = []

        def record_finish(cell_index: int, execute_reply: NotebookNode, **_: object) -> None:
            finish_times.append(time.monotonic())
            if cell_index > 0:
                progress.update()
                self._add_elapsed_time(finish_times[-1] - finish_times[-2])
            elif (content := execute_reply["content"])["status"] != "ok":
                raise UsageError(f"lipkit failed to load: {content['ename']}: {content['evalue']}")

        with tqdm(total=len(steps), desc="Running", leave=False, disable=None) as progress:
            try:
                execute_notebook(
                    nb,
                    directory,
                    SINGLE_THREAD_ENVIRONMENT,
                    allow_errors=True,
                    timeout_func=lambda cell: None if cell is nb.cells[0] else timeout_seconds,
                    on_cell_executed=record_finish,
                )
            except (DeadKernelError, CellTimeoutError) as error:
                if not finish_times:
                    raise UsageError("Python crashed before the notebook's first cell.") from error
                crashed_step = steps[min(len(finish_times), len(steps)) - 1]
                raise CellCrashError(crashed_step.cell, PROCESS_CRASH_MESSAGE) from error

    def _add_elapsed_time(self, seconds: float) -> None:
        self._elapsed_seconds += seconds
        if self._elapsed_seconds > self._limits.total_seconds:
            raise UngradableSubmissionError(
                f"the notebook was still running after {self._limits.total_seconds:g} s"
            )


def _infer_answer_names(student_notebook: NotebookNode) -> set[str]:
    """Return the names that the stubs define, or that the tests read and no cell defines."""
    cells = [cell for cell in student_notebook.cells if cell.cell_type == "code"]
    tested_names = {
        name for c in filter(is_test, cells) for name in find_global_names(c.source).reads
    }
    bound_names = {name for cell in cells for name in find_global_names(cell.source).binds}
    return find_answer_names(student_notebook) | tested_names.difference(
        bound_names, vars(builtins)
    )


def _copy_directory(source: Path, destination: Path) -> bool:
    """Copy `source` within MAX_FILES and MAX_BYTES. Return False if a limit excluded anything."""
    remaining_bytes = MAX_BYTES
    is_complete = True
    for index, path in enumerate(_walk_directory(source)):
        if index == MAX_FILES:
            return False
        with contextlib.suppress(OSError):  # an unreadable file cannot be submitted either
            target = destination / path.relative_to(source)
            size = path.stat().st_size
            if path.is_dir():
                target.mkdir()
            elif size > remaining_bytes:
                is_complete = False
            elif path.is_file():
                shutil.copyfile(path, target)
                remaining_bytes -= size
    return is_complete


def _walk_directory(root: Path) -> Iterator[Path]:
    """Yield the paths under `root` breadth first, except notebooks, ignored paths and venvs."""
    queue = [root]
    for directory in queue:
        with contextlib.suppress(OSError):
            for path in sorted(directory.iterdir()):
                if is_ignored_path(Path(path.name)) or path.suffix == ".ipynb":
                    continue
                if os.path.exists(path / "pyvenv.cfg"):
                    continue
                yield path
                if os.path.isdir(path) and not os.path.islink(path):
                    queue.append(path)

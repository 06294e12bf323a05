"""The part of `lipkit check` that runs in the kernel, where it applies the grader's rules."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from IPython.display import display

from ..checks import runner, tracebacks
from ..checks.exceptions import TimeLimitError
from ..checks.figures.recorder import RECORDER
from ..notebook.cpu_timer import CpuTimer
from ..notebook.grading_shell import configure_grading_shell
from ..notebook.limits import MEGABYTE, REDUCED_TIMEOUT_FRACTION, limit_memory
from ..notebook.results import CRASHED, Mistake, Result, serialize_result
from .kernel_protocol import REPORT_MIME_TYPE, CellRequest

TIME_LIMIT_MESSAGE = "It ran out of time."


def configure_kernel(shell: Any, memory_mb: int, requests: list[list[Any]]) -> None:
    """Make `shell` run each later cell as the next of `requests` specifies, and report on it.

    Each of `requests` has the fields of a `CellRequest`.
    """
    supervisor = _CellSupervisor(shell, [CellRequest(*fields) for fields in requests])
    configure_grading_shell(shell, supervisor.skip_messages.append)
    # As in grading, the student's modules come last, so that they cannot shadow a library.
    sys.path.append(os.getcwd())
    limit_memory(memory_mb * MEGABYTE)


class _CellSupervisor:
    """Replaces the methods of `shell` that run a cell and that show an error."""

    def __init__(self, shell: Any, requests: list[CellRequest]) -> None:
        self.skip_messages: list[str] = []
        self._requests = iter(requests)
        self._timer = CpuTimer(TimeLimitError)
        self._timeout_seconds = self._reduced_timeout_seconds = 0.0
        self._results: list[Result] = []
        self._errors: list[BaseException] = []
        self._is_running = False
        self._run_original = shell.run_cell_async

        @functools.wraps(self._run_original)  # the kernel inspects the signature
        async def run_cell(*args: Any, **options: Any) -> Any:
            if self._is_running:  # a magic such as %%capture runs a nested cell
                return await self._run_original(*args, **options)
            return await self._run_requested_cell(next(self._requests), args, options)

        shell.run_cell_async = run_cell
        for name in ("showtraceback", "showsyntaxerror", "showindentationerror"):
            setattr(shell, name, self._record_error)

    async def _run_requested_cell(
        self, request: CellRequest, args: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        with (
            self._supervise_code(request),
            RECORDER.record_cell(args[0], request.cell_id, request.grade_id) as record,
        ):
            execution = await self._run_original(*args, **options)
        if isinstance(execution.error_in_exec, TimeLimitError) and request.definitions:
            with self._supervise_code(request):
                await self._run_original(request.definitions, transformed_cell=request.definitions)
        if request.is_test and (execution.result is False or execution.result is np.False_):
            self._errors.append(AssertionError("the last line is false"))
        record.has_error = bool(self._errors)
        has_data = bool(record.panels) or not record.is_readable
        report = {
            "results": [serialize_result(result) for result in self._results],
            "errors": [serialize_result(_convert_error(error)) for error in self._errors],
            "skip_messages": list(dict.fromkeys(self.skip_messages)),
            "has_only_empty_axes": bool(record.figure_count) and not has_data,
        }
        display({REPORT_MIME_TYPE: report}, raw=True)
        for items in (self._results, self._errors, self.skip_messages):
            items.clear()
        return execution

    @contextlib.contextmanager
    def _supervise_code(self, request: CellRequest) -> Iterator[None]:
        """Apply the time limit of `request`, record a test's results, and discard printed text."""
        if request.is_test:
            recorder = runner.ResultRecorder(self._record_result, self._restart_timer, False)
        else:
            recorder = runner.ResultRecorder(lambda _: None, draw_figures=False)
        self._timeout_seconds = request.timeout_seconds
        self._reduced_timeout_seconds = REDUCED_TIMEOUT_FRACTION * request.timeout_seconds
        self._restart_timer()
        self._is_running = True
        try:
            with (
                open(os.devnull, "w", encoding="utf-8", errors="replace") as null_stream,
                contextlib.redirect_stdout(null_stream),
                contextlib.redirect_stderr(null_stream),
                runner.record_results(recorder),
                self._timer.enable_interrupts(),
            ):
                yield
        finally:
            self._is_running = False

    def _restart_timer(self) -> None:
        self._timer.start_countdown(self._timeout_seconds)

    def _record_result(self, result: Result) -> None:
        if result.mistake == Mistake.TIME_LIMIT:
            self._timeout_seconds = self._reduced_timeout_seconds
        self._restart_timer()
        self._results.append(result)

    def _record_error(self, *_args: object, **_options: object) -> None:
        if error := sys.exception():
            self._errors.append(error)
        if isinstance(error, TimeLimitError):  # the cell has ended, so let IPython finish
            self._restart_timer()


def _convert_error(error: BaseException) -> Result:
    if isinstance(error, TimeLimitError):
        return Result("", "", CRASHED, Mistake.TIME_LIMIT, TIME_LIMIT_MESSAGE)
    crash = tracebacks.describe_exception(error)
    message = f"{crash.detail}\n{tracebacks.find_hint(crash.detail)}".strip()
    return Result("", "", CRASHED, crash.exception_type, message)

"""`run`, which executes the parts of a check and converts what each one raises to a `Result`."""

import contextlib
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from IPython import get_ipython

from .._display import encode_figure
from ..notebook.results import (
    CRASHED,
    NOT_ATTEMPTED,
    NOT_RUN_MESSAGE,
    PASSED,
    PENDING,
    UNDECIDED,
    WRONG,
    Mistake,
    Result,
)
from . import exceptions, failed_inputs, tracebacks
from .display import show_results
from .exceptions import AnswerError, CheckFailed, DrawFunction, TimeLimitError, Wrong
from .figures.recorder import RECORDER

TIME_LIMIT_MESSAGE = "Your code ran out of time. Look for a loop that never ends."
SOLVER_INACCURATE_MESSAGE = (
    "No solver could solve your problem accurately, so the check cannot decide. A person will "
    "mark it. With a simpler formulation, the check may be able to decide now."
)
CHECK_ERROR_MESSAGE = (
    "The check's own code stopped with an error. Compare your result with what the exercise asks "
    "for. If this message still appears, a person will mark your answer."
)


class ResultRecorder(NamedTuple):
    """Callbacks through which a grader receives the results, which are then not displayed."""

    on_result: Callable[[Result], object]
    on_part_start: Callable[[], object] = lambda: None
    draw_figures: bool = True
    answers_are_local: bool = True  # False if the student's code runs in another process
    fetch_cell_output: Callable[[str], Any] = RECORDER.collect_answer


@dataclass
class PartContext:
    """What the framework has observed during one part. A check does not write to it."""

    warnings: list[str] = field(default_factory=list)  # shown to the student if the part passes
    last_solve_inaccurate: bool = False
    doubt: str = ""  # why the answer may have been misread, which makes a wrong part undecided
    pending_message: str = ""  # set if only a hidden test can confirm a part that raises nothing


exercise_numbers: dict[str, str] = {}  # set by `expect`: the number to show for each original one
_recorders: list[ResultRecorder] = []
_part_contexts = [PartContext()]  # the first entry serves calls that are made outside any part


def get_part_context() -> PartContext:
    return _part_contexts[-1]


def fetch_cell_output(question_id: str) -> Any:
    """Return `CellRecorder.collect_answer(question_id)` from the student's process."""
    fetch = _recorders[-1].fetch_cell_output if _recorders else RECORDER.collect_answer
    return fetch(question_id)


@contextlib.contextmanager
def record_results(recorder: ResultRecorder) -> Iterator[None]:
    """Send the results of every check that runs inside the block to `recorder`."""
    _recorders.append(recorder)
    try:
        yield
    finally:
        _recorders.pop()


def run(title: str, parts: Mapping[str, Callable[[], object]]) -> None:
    """Run every part of a check, and display the results.

    Parameters
    ----------
    title : str
        The name of the exercise, such as "Exercise 2.2".
    parts : dict of str to callable
        The parts, by name. A part passes unless it raises an exception or returns False. The parts
        share their cell's points equally. If a hidden test repeats a title and a part's name, it
        must pass too for that part to earn its points.

    Raises
    ------
    CheckFailed
        If a part failed, except in an interactive notebook, where Run All should continue.
    """
    title = _renumber_exercises(title)
    recorder = _recorders[-1] if _recorders else None
    draw_figure = recorder is None or recorder.draw_figures
    answers_are_local = recorder is None or recorder.answers_are_local
    results = []
    for name, part in parts.items():
        if recorder:
            recorder.on_part_start()
        result = _run_part(title, name, part, draw_figure, answers_are_local)
        result = result._replace(message=_renumber_exercises(result.message))
        if result.image:
            draw_figure = False  # later parts usually fail for the same reason
        results.append(result)
        if recorder:
            recorder.on_result(result)
    if recorder:
        return
    show_results(title, results)
    failure_count = sum(result.outcome not in (PASSED, PENDING) for result in results)
    if failure_count and not is_interactive():
        message = f"{title}: {failure_count} of {len(results)} parts still to do."
        raise CheckFailed(message) from None


def _renumber_exercises(text: str) -> str:
    return re.sub(r"(?<=Exercise )\d+\.\d+", lambda m: exercise_numbers.get(m[0], m[0]), text)


def is_interactive() -> bool:
    """Return whether a person is running the notebook, and not nbgrader, lipkit or a script."""
    return get_ipython() is not None and "NBGRADER_EXECUTION" not in os.environ


def _run_part(
    title: str, name: str, part: Callable[[], object], draw_figure: bool, answers_are_local: bool
) -> Result:
    context = PartContext()
    _part_contexts.append(context)
    try:
        with suppress_output():
            return_value = part()
        if isinstance(return_value, (bool, np.bool_)) and not return_value:
            raise Wrong("wrong value", "The result is not what this part expects.")
    except (Exception, TimeLimitError) as error:
        if is_solver_inaccurate(error):
            return Result(title, name, UNDECIDED, "solver trouble", SOLVER_INACCURATE_MESSAGE)
        result = convert_error_to_result(title, name, error, answers_are_local)
        if result.outcome == WRONG and context.doubt:
            message = f"{context.doubt} In what the check read, it found this. {result.message}"
            return Result(title, name, UNDECIDED, "figure not read", message)
        # A grader parses the detail of a crash, so only a notebook adds the inputs to it.
        has_plain_detail = result.outcome == WRONG or (result.outcome == CRASHED and not _recorders)
        if isinstance(error, AnswerError) and error.inputs and has_plain_detail:
            failed_inputs.save_failed_inputs(title, name, error.inputs)
            assignments = failed_inputs.format_assignments(title, name)
            result = result._replace(detail=f"{result.detail}\n{assignments}".lstrip())
        if draw_figure and isinstance(error, Wrong) and error.draw:
            return result._replace(image=_render_figure(error.draw))
        return result
    finally:
        _part_contexts.pop()
    if context.pending_message:
        return Result(title, name, PENDING, message=context.pending_message)
    return Result(title, name, PASSED, message=" ".join(dict.fromkeys(context.warnings)))


def is_solver_inaccurate(error: BaseException) -> bool:
    """Return whether `error`, which the current part raised, followed an inaccurate solve."""
    if isinstance(error, AnswerError) and error.solver_inaccurate is not None:
        return error.solver_inaccurate
    return get_part_context().last_solve_inaccurate


def convert_error_to_result(
    title: str, name: str, error: BaseException, answers_are_local: bool = False
) -> Result:
    """Return the result of the part named `name`, which raised `error`.

    An unexpected exception is the check's own, unless `answers_are_local` is true and it comes from
    a function that the check called directly, and not through `call`.
    """
    match error:
        case tracebacks.StudentError():
            return tracebacks.convert_crash_to_result(title, name, error.crash)
        case exceptions.Wrong():
            return Result(title, name, WRONG, error.mistake, error.message)
        case exceptions.AnswerNotRunError():
            return Result(
                title, name, NOT_ATTEMPTED, NOT_ATTEMPTED, NOT_RUN_MESSAGE, answer_undefined=True
            )
        case exceptions.NotAttempted():
            return Result(title, name, NOT_ATTEMPTED, NOT_ATTEMPTED, tracebacks.PLACEHOLDER_MESSAGE)
        case exceptions.Pending():
            return Result(title, name, PENDING, message=str(error))
        case exceptions.Undecided():
            return Result(title, name, UNDECIDED, "not decided by the check", str(error))
        case exceptions.TimeLimitError():
            return Result(title, name, CRASHED, Mistake.TIME_LIMIT, TIME_LIMIT_MESSAGE)
        case AssertionError():
            return Result(title, name, WRONG, "failed assertion", "An assertion failed.")
    crash = tracebacks.describe_exception(error)
    if crash.placeholder or (answers_are_local and tracebacks.is_raised_by_answer(error)):
        return tracebacks.convert_crash_to_result(title, name, crash)
    detail = tracebacks.describe_check_error(error)
    return Result(title, name, UNDECIDED, "error in the check", CHECK_ERROR_MESSAGE, detail)


def _render_figure(draw: DrawFunction) -> str:
    """Return the plot that `draw` makes as a base64 PNG, or "" if it cannot be drawn."""
    with suppress_output():
        figure, ax = plt.subplots(figsize=(5.5, 3), layout="constrained")
        try:
            draw(ax)
            return encode_figure(figure)
        except (ValueError, OverflowError):  # the student's values are too extreme to plot
            return ""


@contextlib.contextmanager
def suppress_output() -> Iterator[None]:
    """Discard the warnings, printed text and figures of the block, which are not graded."""
    existing_figures = set(plt.get_fignums())
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
            contextlib.redirect_stdout(_NullStream()),
            contextlib.redirect_stderr(_NullStream()),
        ):
            yield
    finally:
        for figure_number in set(plt.get_fignums()) - existing_figures:
            plt.close(figure_number)


class _NullStream(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)

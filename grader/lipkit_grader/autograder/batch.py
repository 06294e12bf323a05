"""Parallel autograding of submissions, independent of how they are stored."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import joblib
import psutil
from nbformat import NotebookNode
from tqdm import tqdm

from lipkit.notebook.check_modules import find_check_modules, find_imported_checks
from lipkit.notebook.exceptions import UngradableSubmissionError, UsageError
from lipkit.notebook.execution_plan import select_cells_to_run
from lipkit.notebook.limits import MEGABYTE
from lipkit.notebook.merge import MergedNotebook
from lipkit.notebook.metadata import is_solution
from lipkit.notebook.static_analysis import IMPORT_NODE_TYPES, extract_statements

from ..authoring.assignment import Assignment
from ..sandbox.client import Sandbox
from ..sandbox.exceptions import ConfinementError, ForkServerError, InfrastructureError
from ..sandbox.limits import Limits
from .scorer import Scorer

# Returns a merged notebook and the submitted files, or raises `UngradableSubmissionError`.
SubmissionLoader = Callable[[], tuple[MergedNotebook, Mapping[str, bytes]]]
MAX_TRIES = 3  # for a submission that meets infrastructure errors
OUT_OF_MEMORY_NOTE = "there was not enough memory to grade it; its files may be very large"
# Parsing takes several times a notebook's size in memory, and gains nothing from threads.
_LOADING_LOCK = threading.Lock()


class AutogradeResult(NamedTuple):
    notebook: NotebookNode | None  # None if the submission is held; `notes` then gives the cause
    notes: list[str]


def autograde_submissions(
    assignment: Assignment,
    loaders: Mapping[str, SubmissionLoader],
    limits: Limits,
    denied_paths: Sequence[Path],
) -> Iterator[tuple[str, AutogradeResult]]:
    """Yield each key of `loaders` with the result for its submission, in order of completion.

    The students' code can read neither `denied_paths` nor the course that contains `assignment`.
    Any failure in loading or running a submission holds that submission, and no other.
    """
    if not loaders:
        return
    course_directory = assignment.path.parents[2]
    import_statements = _collect_import_statements(assignment)
    worker_count = _choose_worker_count(len(loaders), limits)
    idle_sandboxes: queue.SimpleQueue[Sandbox] = queue.SimpleQueue()

    def autograde_submission(key: str) -> AutogradeResult:
        sandbox = idle_sandboxes.get()
        try:
            return _autograde_with_retries(scorer, loaders[key], sandbox)
        finally:
            idle_sandboxes.put(sandbox)

    with ThreadPoolExecutor(worker_count) as executor, contextlib.ExitStack() as cleanup:
        for _ in range(worker_count):
            sandbox = Sandbox(limits, [course_directory, *denied_paths], import_statements)
            cleanup.callback(sandbox.close)
            idle_sandboxes.put(sandbox)
            if sandbox.user_id:
                break  # without Landlock, concurrent sessions could communicate through /tmp
        scorer = Scorer(assignment)  # built while the fork servers start
        progress_bar = cleanup.enter_context(tqdm(total=len(loaders), desc="Grading"))
        pending_keys = deque(loaders)
        keys_by_future: dict[Future[AutogradeResult], str] = {}
        out_of_memory_keys = []
        while pending_keys or keys_by_future:
            # Submitting only a few at a time bounds the number of notebooks in memory.
            while pending_keys and len(keys_by_future) < 2 * worker_count:
                key = pending_keys.popleft()
                keys_by_future[executor.submit(autograde_submission, key)] = key
            for future in wait(keys_by_future, return_when=FIRST_COMPLETED).done:
                key = keys_by_future.pop(future)
                if isinstance(future.exception(), MemoryError):
                    out_of_memory_keys.append(key)
                else:
                    yield key, future.result()
                    progress_bar.update()
            del future  # it holds a notebook
        # Another submission may have taken the memory, so each of these is tried again alone.
        for key in out_of_memory_keys:
            try:
                result = autograde_submission(key)
            except MemoryError:
                result = AutogradeResult(None, [OUT_OF_MEMORY_NOTE])
            yield key, result
            progress_bar.update()


def _choose_worker_count(submission_count: int, limits: Limits) -> int:
    # Memory is overcommitted by a factor of 2, since most notebooks use little of their limit.
    max_by_memory = 2 * psutil.virtual_memory().available // (limits.memory_mb * MEGABYTE)
    return min(submission_count, joblib.cpu_count(), max(max_by_memory, 1))


def _collect_import_statements(assignment: Assignment) -> list[str]:
    """Return the imports that a fork server executes before it forks a session of `assignment`.

    Those of the given cells are preloaded for speed. Check modules must be preloaded wherever the
    notebook imports them, because confined code cannot read them from solutions/.
    """
    statements = [
        statement
        for cell in select_cells_to_run(assignment.student_notebook)
        if not is_solution(cell)
        for statement in extract_statements(cell.source, IMPORT_NODE_TYPES)
    ]
    cells = assignment.solution_notebook.cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    module_names = sorted(find_imported_checks(code) & find_check_modules().keys())
    return statements + [f"import lipkit.checks.{name}" for name in module_names]


def _autograde_with_retries(
    scorer: Scorer, load_submission: SubmissionLoader, sandbox: Sandbox
) -> AutogradeResult:
    """Return the result for one submission, or raise `ConfinementError` or `MemoryError`."""
    for _ in range(MAX_TRIES):
        try:
            with _LOADING_LOCK:
                submission, submitted_files = load_submission()
            scorer.score_submission(submission, submitted_files, sandbox)
        except ConfinementError:
            raise
        except (UngradableSubmissionError, UsageError) as error:
            return AutogradeResult(None, [str(error)])
        except (InfrastructureError, OSError) as error:
            last_error = str(error)
            if isinstance(error, (ForkServerError, OSError)):
                sandbox.restart_server()
        except Exception as error:
            sandbox.restart_server()  # the error may have interrupted a message to it
            if isinstance(error, MemoryError):
                raise
            return AutogradeResult(None, [f"the grader failed on it: {error!r}"])
        else:
            submission.nb.metadata.lipkit["notes"] = submission.notes
            return AutogradeResult(submission.nb, submission.notes)
    note = f"the grader had trouble on each of {MAX_TRIES} tries: {last_error}"
    return AutogradeResult(None, [note])

"""Execution of independent tasks, in worker processes if the job is long enough to need them."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
MIN_PARALLEL_SECONDS = 3.0  # starting the workers takes about half as long


def track_progress(
    items: Iterable[Task], description: str = "", *, total: int | None = None
) -> Iterable[Task]:
    """Iterate over `items`, with a progress bar that appears after half a second.

    The bar is removed at the end. In a notebook it is ordinary output, and not stderr.

    Parameters
    ----------
    items : iterable
    description : str, optional
        The label of the bar.
    total : int, optional
        The number of items; by default, `len(items)`.

    Examples
    --------
    >>> [n**2 for n in lk.track_progress([1, 2, 3], "squares")]
    [1, 4, 9]
    """
    from tqdm import tqdm

    stream = _NotebookStream() if _is_notebook() else sys.stderr
    return tqdm(
        items, description, total, file=stream, delay=0.5, leave=False, disable=not stream.isatty()
    )


class AdaptiveExecutor:
    """A task runner that is serial until the job, over all calls of `run_tasks`, proves long.

    Setting `n_jobs`, or a `joblib.parallel_config`, disables the serial phase.
    """

    def __init__(self, n_jobs: int | None, progress: bool) -> None:
        import joblib

        backend, configured_jobs = joblib.parallel.get_active_backend()
        self._n_jobs = n_jobs or configured_jobs
        self._is_serial = self._n_jobs is None and isinstance(backend, joblib.parallel.LokyBackend)
        self._progress = progress
        self._durations: list[float] = []

    def run_tasks(self, fn: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Return fn(task) for each of `tasks`, in order."""
        results = self._map_tasks(fn, tasks)
        return list(track_progress(results, total=len(tasks)) if self._progress else results)

    def _map_tasks(self, fn: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        import joblib

        index = 0
        while self._is_serial and index < len(tasks):
            start = time.perf_counter()
            yield fn(tasks[index])
            self._durations.append(time.perf_counter() - start)
            index += 1
            self._is_serial = not self._should_parallelise(len(tasks) - index)
        if index < len(tasks):
            with joblib.Parallel(self._n_jobs or -1, return_as="generator") as parallel:
                yield from parallel(joblib.delayed(fn)(task) for task in tasks[index:])

    def _should_parallelise(self, remaining_count: int) -> bool:
        durations = self._durations[1:]  # the first task's duration includes imports
        elapsed_seconds = sum(durations)
        if elapsed_seconds <= 0.1:
            return False
        remaining_seconds = elapsed_seconds / len(durations) * remaining_count
        return max(elapsed_seconds, remaining_seconds) > MIN_PARALLEL_SECONDS


def _is_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class _NotebookStream:
    """A tqdm stream that updates one output. On stderr, an erased bar leaves an empty pink box."""

    encoding = "utf-8"
    _handle: Any = None  # the IPython display handle, created by the first write

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> None:
        from IPython.display import display

        if not text:
            return
        self._handle = self._handle or display({}, raw=True, display_id=True)
        self._handle.update({"text/plain": text.strip()} if text.strip() else {}, raw=True)

"""Serial joblib backends, which also serve `n_jobs` in scikit-learn and lipkit."""

from collections import deque
from collections.abc import Callable
from typing import Any

from joblib.parallel import ParallelBackendBase

from . import tasks

Callback = Callable[[Any], object]


class SerialThreadBackend(ParallelBackendBase):
    supports_retrieve_callback = True
    supports_sharedmem = True
    uses_threads = True
    _run_task = staticmethod(tasks.run_as_thread)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._pending_tasks: deque[tuple[tasks.Task, Callback]] = deque()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        """Return a count that is the same on every machine. With 1, joblib bypasses `submit`."""
        n_jobs = n_jobs or 1
        return n_jobs if n_jobs > 0 else 2

    def submit(self, func: tasks.Task, callback: Callback) -> None:
        """Queue `func`, and run the queue unless an outer call is already running it.

        `callback` submits the next task, so running each task immediately would overflow the stack.
        """
        self._pending_tasks.append((func, callback))
        if len(self._pending_tasks) > 1:
            return
        try:
            while self._pending_tasks:
                task, report_result = self._pending_tasks[0]
                report_result(self._run_task(task))
                self._pending_tasks.popleft()
        finally:
            self._pending_tasks.clear()

    apply_async = submit  # the name of `submit` in joblib 1.4

    def retrieve_result_callback(self, out: Any) -> Any:
        return out

    def get_nested_backend(self) -> tuple["SerialThreadBackend", None]:
        return SerialThreadBackend(nesting_level=(self.nesting_level or 0) + 1), None


class SerialProcessBackend(SerialThreadBackend):
    supports_inner_max_num_threads = True
    supports_sharedmem = False
    uses_threads = False
    _run_task = staticmethod(tasks.run_as_process)

"""Execution of one task with the argument semantics of a worker thread or a worker process."""

import copy
from collections.abc import Callable
from typing import Any

Task = Callable[[], Any]


def run_as_thread(task: Task) -> Any:
    return task()


def run_as_process(task: Task) -> Any:
    """Run a deep copy of `task`, which may then modify its arguments as a worker process can."""
    try:
        task_copy = copy.deepcopy(task)
    except Exception:  # an argument, such as a lock, is shared between processes and not copied
        task_copy = task
    return task_copy()

"""Serial replacements for the executors of `concurrent.futures`."""

import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any

from . import tasks


class _IndexedFuture(Future[Any]):
    """A future whose hash is its submission index instead of its memory address.

    `as_completed` and `wait` store futures in sets, whose order must be the same on every run.
    """

    def __init__(self, index: int) -> None:
        super().__init__()
        self._index = index

    def __hash__(self) -> int:
        return self._index


class ThreadPoolExecutor(Executor):
    _run_task = staticmethod(tasks.run_as_thread)

    def __init__(
        self,
        max_workers: int | None = None,
        _name_or_context: object = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        **_kwargs: object,
    ) -> None:
        self._indices = itertools.count()
        if initializer:
            initializer(*initargs)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = _IndexedFuture(next(self._indices))
        try:
            future.set_result(self._run_task(partial(function, *args, **kwargs)))
        except Exception as error:
            future.set_exception(error)
        return future


class ProcessPoolExecutor(ThreadPoolExecutor):
    _run_task = staticmethod(tasks.run_as_process)

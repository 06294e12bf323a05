"""Serial replacements for the pools of `multiprocessing`, with the same signatures."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Self

from . import tasks

Function = Callable[..., Any]


class AsyncResult:
    """The result of `task`, which the constructor runs to completion."""

    def __init__(
        self, task: tasks.Task, callback: Function | None, error_callback: Function | None
    ) -> None:
        self._error: Exception | None = None
        try:
            self._value = task()
        except Exception as error:
            self._error = error
            if error_callback:
                error_callback(error)
        else:
            if callback:
                callback(self._value)

    def get(self, timeout: float | None = None) -> Any:
        if self._error is not None:
            raise self._error
        return self._value

    def wait(self, timeout: float | None = None) -> None:
        pass

    def ready(self) -> bool:
        return True

    def successful(self) -> bool:
        return self._error is None


class ThreadPool:
    _run_task = staticmethod(tasks.run_as_thread)

    def __init__(
        self,
        processes: int | None = None,
        initializer: Function | None = None,
        initargs: Iterable[Any] = (),
        maxtasksperchild: int | None = None,
        context: object = None,
    ) -> None:
        if initializer:
            initializer(*initargs)

    def apply(
        self, func: Function, args: Iterable[Any] = (), kwds: Mapping[str, Any] | None = None
    ) -> Any:
        return self._run_task(partial(func, *args, **(kwds or {})))

    def starmap(
        self, func: Function, iterable: Iterable[Any], chunksize: int | None = None
    ) -> list[Any]:
        return [self.apply(func, args) for args in iterable]

    def map(
        self, func: Function, iterable: Iterable[Any], chunksize: int | None = None
    ) -> list[Any]:
        return self.starmap(func, zip(iterable))

    def imap(self, func: Function, iterable: Iterable[Any], chunksize: int = 1) -> Iterator[Any]:
        # The list is eager, because a real pool runs its tasks even if no result is read.
        results = [self.apply_async(func, [item]) for item in iterable]
        return map(AsyncResult.get, results)

    imap_unordered = imap

    def apply_async(
        self,
        func: Function,
        args: Iterable[Any] = (),
        kwds: Mapping[str, Any] | None = None,
        callback: Function | None = None,
        error_callback: Function | None = None,
    ) -> AsyncResult:
        return AsyncResult(partial(self.apply, func, args, kwds), callback, error_callback)

    def starmap_async(
        self,
        func: Function,
        iterable: Iterable[Any],
        chunksize: int | None = None,
        callback: Function | None = None,
        error_callback: Function | None = None,
    ) -> AsyncResult:
        return AsyncResult(partial(self.starmap, func, iterable), callback, error_callback)

    def map_async(
        self, func: Function, iterable: Iterable[Any], *args: Any, **kwargs: Any
    ) -> AsyncResult:
        return self.starmap_async(func, zip(iterable), *args, **kwargs)

    def close(self) -> None:
        pass

    join = terminate = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exc_info: object) -> None:
        pass


class Pool(ThreadPool):
    _run_task = staticmethod(tasks.run_as_process)

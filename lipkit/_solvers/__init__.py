"""Solvers compiled with numba. Their inputs are validated, contiguous float arrays.

Two rules hold for every compiled function, and tests enforce them.

- A call from Python does a bounded amount of work and returns only scalars, so that Ctrl+C is
  handled between calls. (numba turns an interrupt into a SystemError when it returns an array.)
- It calls no compiled function in another file, since numba's cache would miss changes there.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., object])

# Inner loops use unsigned indices, for which numba omits the check for a negative index.
UINT_ONE = np.uint64(1)  # adding a plain 1 to an unsigned index would make it signed
MAX_OPERATIONS = 20_000_000  # in one compiled call, which then takes about 0.1 seconds


class ConvergenceError(RuntimeError):
    """A solver stopped before it reached the optimum."""


def compile_cached(function: Function) -> Function:
    """Compile `function` on its first call, with a disk cache and with the GIL released."""
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def compile_inline(function: Function) -> Function:
    """Inline `function` into its callers, where passing arrays would cost more than its body."""
    return cast(Function, numba.njit(function, inline="always"))


def iter_batches(item_count: int, operations_per_item: int) -> Iterator[tuple[int, int]]:
    """Split range(item_count) into (start, stop) pairs of at most MAX_OPERATIONS each."""
    batch_size = max(MAX_OPERATIONS // operations_per_item, 1)
    for start in range(0, item_count, batch_size):
        yield start, min(start + batch_size, item_count)


def choose_offset(minimum: float, maximum: float) -> float:
    """Return a shift that is exact to subtract from this range, and keeps its sums precise."""
    return minimum if maximum - minimum < min(abs(minimum), abs(maximum)) else 0.0

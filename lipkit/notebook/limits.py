"""The limits on a notebook's code, which the grader and `lipkit check` both apply."""

from __future__ import annotations

import mmap
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .metadata import get_grade_id

if TYPE_CHECKING:  # kernels import this module, and nbformat takes seconds to import
    from nbformat import NotebookNode

MEGABYTE = 2**20
REDUCED_TIMEOUT_FRACTION = 0.25  # after one part of a test times out, later parts get this much
MAX_CODE_MEGABYTES = 32
# With one thread, a computation's CPU time does not depend on the number of cores.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    (
        *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
        *("RAYON_NUM_THREADS", "LOKY_MAX_CPU_COUNT"),
    ),
    "1",
)


class RunLimits(NamedTuple):
    """The defaults. A released notebook's `metadata.lipkit.limits` has those that were changed."""

    part_seconds: float = 20
    cell_seconds: float = 60
    added_cell_seconds: float = 30
    total_seconds: float = 900
    memory_mb: int = 2048

    def get_cell_timeout(self, cell: NotebookNode) -> float:
        return self.cell_seconds if get_grade_id(cell) else self.added_cell_seconds


def read_limits(student_notebook: NotebookNode) -> RunLimits:
    settings = student_notebook.metadata.get("lipkit", {}).get("limits", {})
    return RunLimits(**{name: settings[name] for name in RunLimits._fields if name in settings})


def limit_memory(additional_bytes: int) -> None:
    """On Linux, raise `MemoryError` in code that grows this process by over `additional_bytes`."""
    if sys.platform == "linux":
        import resource

        page_count = int(Path("/proc/self/statm").read_text().split()[0])
        limit = page_count * mmap.PAGESIZE + additional_bytes
        _, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
        if hard_limit != resource.RLIM_INFINITY:
            limit = min(limit, hard_limit)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))

"""Measurement and formatting of the wall-clock time and peak memory of a call or a process."""

import contextlib
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import psutil

MAX_REPEAT_COUNT = 200
MEMORY_POLL_INTERVAL_SECONDS = 0.5
Row = list[str]  # the cells of one row of a Markdown table


class ProcessUsage(NamedTuple):
    seconds: float
    peak_mb: float


def measure_call_time(call: Callable[[], Any], budget_seconds: float = 1.0) -> tuple[float, Any]:
    """Repeat `call` for `budget_seconds`; return the median time in seconds and the last result."""
    durations: list[float] = []
    while sum(durations) < budget_seconds and len(durations) < MAX_REPEAT_COUNT:
        start = time.perf_counter()
        result = call()
        durations.append(time.perf_counter() - start)
    return sorted(durations)[(len(durations) - 1) // 2], result


def measure_peak_allocation(call: Callable[[], Any]) -> float:
    """Return the peak megabytes that Python, NumPy and numba allocate during `call`."""
    tracemalloc.start()
    call()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def measure_process(
    *args: object, cwd: Path | None = None, track_memory: bool = False
) -> ProcessUsage:
    """Run Python with `args`, and return its wall-clock time and peak memory.

    The memory is the total proportional set size of the process and its descendants. It is 0 unless
    `track_memory` is true.
    """
    command = [sys.executable, *map(str, args)]
    start, peak_bytes = time.perf_counter(), 0
    with psutil.Popen(
        command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while track_memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                process_tree = [process, *process.children(recursive=True)]
                total_bytes = sum(member.memory_full_info().pss for member in process_tree)
                peak_bytes = max(peak_bytes, total_bytes)
            time.sleep(MEMORY_POLL_INTERVAL_SECONDS)
    if process.returncode:
        raise RuntimeError(f"{command} exited with status {process.returncode}")
    return ProcessUsage(time.perf_counter() - start, peak_bytes / 1e6)


def format_duration(seconds: float) -> str:
    if seconds >= 999.5:
        return f"{round(seconds, -1):,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def format_ratio(ratio: float, target: float | None = None, *, is_maximum: bool = False) -> Row:
    """Return one cell for `ratio` and one for `target`, which is marked if `ratio` misses it.

    `target` is a minimum, unless `is_maximum` is true.
    """
    ratio_text = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"
    if target is None:
        return [ratio_text, ""]
    is_met = ratio <= target if is_maximum else ratio >= target
    target_text = f"≤ {target:g}x" if is_maximum else f"{target:g}x"
    return [ratio_text, target_text if is_met else f"{target_text} **missed**"]

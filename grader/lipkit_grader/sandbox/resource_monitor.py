"""Monitoring of a session's time, processes, memory and disk use from the grader process."""

import contextlib
import os
import sys
import time
from pathlib import Path

import psutil

from lipkit.notebook.exceptions import UngradableSubmissionError
from lipkit.notebook.limits import MEGABYTE

from .exceptions import InfrastructureError, StudentProcessError, StudentProcessExitedError
from .limits import Limits

CHECK_INTERVAL_SECONDS = 0.25
# A longer gap between checks means that the grader itself was suspended.
MAX_CHARGED_INTERVAL_SECONDS = 8 * CHECK_INTERVAL_SECONDS
STALL_MARGIN_SECONDS = 15  # idle time allowed beyond the longest sleep that the limits permit
KERNEL_LIMITS_MEMORY = sys.platform == "linux"  # whether RLIMIT_AS is enforced for each process
FILE_OVERHEAD_BYTES = 4096  # charged for each file and directory, in addition to its size


class ResourceMonitor:
    """Enforces the `limits` that the student process cannot be trusted to enforce itself.

    `elapsed_seconds` is the wall-clock time of the submission, including its earlier sessions.
    """

    def __init__(
        self,
        limits: Limits,
        student_pid: int,
        test_pid: int,
        working_directory: str,
        elapsed_seconds: float,
    ) -> None:
        self.limits = limits
        self.student_pid = student_pid
        self.test_pid = test_pid
        self.working_directory = working_directory
        self.elapsed_seconds = elapsed_seconds
        self.snapshot_count = 0  # snapshots do not count toward `limits.processes`
        self.initial_disk_bytes = 0  # the initial files do not count toward `limits.disk_mb`
        self._last_check_time = time.monotonic()
        self._cpu_seconds = 0.0
        self._idle_seconds = 0.0

    def check_limits(self) -> None:
        """Raise an exception if the session has exceeded a limit, exited or stalled.

        A call within `CHECK_INTERVAL_SECONDS` of the last check does nothing.
        """
        interval_seconds = time.monotonic() - self._last_check_time
        if interval_seconds < CHECK_INTERVAL_SECONDS:
            return
        self._last_check_time += interval_seconds
        interval_seconds = min(interval_seconds, MAX_CHARGED_INTERVAL_SECONDS)
        self.elapsed_seconds += interval_seconds
        if self.elapsed_seconds > self.limits.total_seconds:
            raise UngradableSubmissionError(
                f"the notebook was still running after {self.limits.total_seconds:g} s"
            )
        processes = self._list_student_processes()
        if self.student_pid not in (process.pid for process in processes):
            raise StudentProcessExitedError
        if len(processes) - self.snapshot_count > self.limits.processes:
            raise StudentProcessError("started too many processes")
        with contextlib.suppress(OSError, psutil.Error):
            self._check_progress([*processes, psutil.Process(self.test_pid)], interval_seconds)
        with contextlib.suppress(OSError, psutil.Error):
            self._check_memory(processes)
        with contextlib.suppress(OSError):
            self._check_disk()

    def _list_student_processes(self) -> list[psutil.Process]:
        """Return the live members of the student's process group."""
        processes = []
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if os.getpgid(pid) != self.student_pid:
                    continue
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE:
                    processes.append(process)
        return processes

    def _check_progress(self, processes: list[psutil.Process], interval_seconds: float) -> None:
        cpu_seconds = sum(sum(process.cpu_times()[:2]) for process in processes)
        is_idle = cpu_seconds == self._cpu_seconds
        self._idle_seconds = self._idle_seconds + interval_seconds if is_idle else 0.0
        self._cpu_seconds = cpu_seconds
        limits = self.limits
        max_sleep_seconds = max(limits.cell_seconds, limits.added_cell_seconds, limits.part_seconds)
        if self._idle_seconds > max_sleep_seconds + STALL_MARGIN_SECONDS:
            raise InfrastructureError("it stalled, using no processor time")

    def _check_memory(self, processes: list[psutil.Process]) -> None:
        limit_bytes = self.limits.memory_mb * MEGABYTE
        if not KERNEL_LIMITS_MEMORY:
            if any(process.memory_info().rss > limit_bytes for process in processes):
                raise StudentProcessError("used too much memory")
        elif len(processes) - self.snapshot_count > 1:
            total_bytes = sum(process.memory_full_info().uss for process in processes)
            if total_bytes > 2 * limit_bytes:
                raise StudentProcessError("used too much memory")

    def _check_disk(self) -> None:
        paths = Path(self.working_directory).rglob("*")
        disk_bytes = sum(path.lstat().st_size + FILE_OVERHEAD_BYTES for path in paths)
        if disk_bytes - self.initial_disk_bytes > self.limits.disk_mb * MEGABYTE:
            raise StudentProcessError("wrote too much to disk")

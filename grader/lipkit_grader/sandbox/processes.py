"""The environment, resource limits and exit codes of worker processes."""

import os
import resource
import tempfile

from lipkit.notebook.cpu_timer import ORIGINAL_SLEEP
from lipkit.notebook.limits import limit_memory

RETAINED_VARIABLE_PREFIXES = ("OMP_", "OPENBLAS_", "RAYON_", "LOKY_", "NUMBA_CPU")
EXIT_POLL_COUNT = 200
EXIT_POLL_INTERVAL_SECONDS = 0.01


def reset_environment(working_directory: str) -> None:
    """Clear the environment, and make `working_directory` the current, home and temporary one."""
    os.chdir(working_directory)
    tempfile.tempdir = working_directory
    retained = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(RETAINED_VARIABLE_PREFIXES)
    }
    os.environ.clear()
    os.environ.update(
        retained,
        HOME=working_directory,
        TMPDIR=working_directory,
        PATH=os.defpath,
        LANG="C.UTF-8",
        USER="student",
        NBGRADER_EXECUTION="autograde",
    )


def set_resource_limits(memory_bytes: int, file_size_bytes: int) -> None:
    """Limit this process to `memory_bytes` of additional memory and files of `file_size_bytes`.

    Only Linux enforces the memory limit. On other systems `ResourceMonitor` enforces it.
    """
    requested_limits = {resource.RLIMIT_FSIZE: file_size_bytes, resource.RLIMIT_CORE: 0}
    limit_memory(memory_bytes)
    for resource_id, requested in requested_limits.items():
        hard_limit = resource.getrlimit(resource_id)[1]
        limit = requested if hard_limit == resource.RLIM_INFINITY else min(requested, hard_limit)
        resource.setrlimit(resource_id, (limit, limit))


def wait_for_exit_code(child_pid: int) -> int | None:
    """Return the exit code of `child_pid`, or None if it does not exit within about two seconds.

    As in `subprocess`, the code is -N if signal N terminated the process.
    """
    for _ in range(EXIT_POLL_COUNT):
        exited_pid, status = os.waitpid(child_pid, os.WNOHANG)
        if exited_pid:
            return os.waitstatus_to_exitcode(status)
        ORIGINAL_SLEEP(EXIT_POLL_INTERVAL_SECONDS)
    return None

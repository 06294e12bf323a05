"""The fork server, which does the slow imports once and then forks the workers of each session.

It never receives a submission or a test, so the workers inherit neither. It cleans up after each
session, even if the grader process is killed.

Usage: python -m lipkit_grader.sandbox.fork_server SOCKET_FD
"""

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lipkit import warm_up
from lipkit.notebook.filesystem import PACKAGE_DIRECTORY

from ..rpc.channel import Channel, ChannelError
from .processes import wait_for_exit_code
from .protocol import Command
from .shell import OUTPUT_BUFFER, SandboxShell, create_shell
from .student_worker import StudentWorker
from .test_worker import TestWorker
from .unprivileged_user import remove_user_files

# The first fit, solve and figure each load more modules, which every session would otherwise load.
WARM_UP_CODE = """
import cvxpy, matplotlib.pyplot, scipy.optimize, lipkit.plots
v = cvxpy.Variable(2)
cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(v)), [cvxpy.abs(v) <= 1]).solve(solver="CLARABEL")
lipkit.plots.plot_fit([0, 1], [0, 1], title="$x^2$")
del cvxpy, matplotlib, scipy, lipkit, v
"""


def main() -> None:
    control_channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    try:
        shell = _load_libraries()
        _execute_imports(control_channel.receive_message()["import_statements"])
        while True:
            _serve_session(control_channel, shell)
    except ChannelError:
        pass  # the grader process has closed the channel or exited
    except Exception as error:
        with contextlib.suppress(ChannelError):
            description = traceback.format_exception_only(error)[-1].strip()
            control_channel.send_message({"server_error": description})
    os._exit(0)  # finalizing these libraries takes longer than grading a notebook


def _load_libraries() -> SandboxShell:
    """Load the libraries that every assignment uses, and return the shell for the workers."""
    gc.disable()  # loading creates little garbage, and collecting it takes a fifth of the time
    warm_up()
    # These locate shared libraries on import, which a worker's restricted environment prevents.
    for module_name in ("pyseccomp", "py_landlock"):
        with contextlib.suppress(Exception):
            importlib.import_module(module_name)
    shell = create_shell()
    shell.run_cell(WARM_UP_CODE)
    return shell


def _execute_imports(import_statements: list[str]) -> None:
    """Execute the assignment's `import_statements`, and prepare this process to be forked."""
    for statement in import_statements:
        with contextlib.suppress(Exception):  # the cell that contains it will report the error
            exec(statement, {})
    OUTPUT_BUFFER.pop_outputs()
    # An editable install puts the repository on `sys.path`, where it shadows students' modules.
    project_root = PACKAGE_DIRECTORY.parent
    if project_root.name != "site-packages":
        editable_paths = (project_root, project_root / "grader")
        sys.path[:] = [entry for entry in sys.path if Path(entry) not in editable_paths]
    gc.freeze()
    gc.enable()


def _serve_session(control_channel: Channel, shell: SandboxShell) -> None:
    """Fork the student process and the test process, and remove them when the session ends.

    Both are forked before the grader sends anything to either of them.
    """
    with contextlib.ExitStack() as cleanup:
        for worker_class in (StudentWorker, TestWorker):
            request, connection = control_channel.receive_with_socket()
            assert connection
            if request["user_id"]:
                cleanup.callback(remove_user_files, request["user_id"], time.time())
            working_directory = cleanup.enter_context(
                tempfile.TemporaryDirectory(prefix="lipkit-", ignore_cleanup_errors=True)
            )
            with connection:
                worker = worker_class(Channel(connection), shell, working_directory)
                pid = _fork_worker(control_channel, worker.serve_requests)
            cleanup.callback(_kill_process_group, pid)
            control_channel.send_message({"pid": pid, "working_directory": working_directory})
        while (request := control_channel.receive_message())["command"] == Command.GET_EXIT_CODE:
            control_channel.send_message({"exit_code": wait_for_exit_code(request["pid"])})
    control_channel.send_message({})


def _fork_worker(control_channel: Channel, serve_requests: Callable[[], Any]) -> int:
    """Run `serve_requests` in a child with its own process group, and return the child's pid."""
    if pid := os.fork():
        # Parent and child both set the group, because either of them may run first.
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        return pid
    try:
        os.setpgid(0, 0)
        control_channel.connection.close()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        serve_requests()
    finally:
        os._exit(1)


def _kill_process_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, 0)


if __name__ == "__main__":
    main()

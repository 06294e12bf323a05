"""The grader process's handle on one student process and its test process."""

import contextlib
import signal
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from lipkit.notebook.retrying_runner import PROCESS_CRASH_MESSAGE

from ..rpc.channel import Channel, ChannelError, Message
from .exceptions import (
    ForkServerError,
    InfrastructureError,
    StudentProcessError,
    StudentProcessExitedError,
)
from .limits import Limits
from .protocol import Command, WorkerSettings
from .resource_monitor import FILE_OVERHEAD_BYTES, ResourceMonitor


class _Worker(NamedTuple):
    pid: int
    working_directory: str
    connection: socket.socket


class Session:
    """A student process and a test process, started by the fork server on `control_channel`.

    `user_id` is that of the confinement. `elapsed_seconds` is the wall-clock time that the
    submission has used in earlier sessions.
    """

    def __init__(
        self, control_channel: Channel, limits: Limits, user_id: int, elapsed_seconds: float
    ) -> None:
        self._control_channel = control_channel
        self._student_worker = student = self._start_worker(user_id)
        self._test_worker = test = self._start_worker(user_id)
        self.monitor = ResourceMonitor(
            limits, student.pid, test.pid, student.working_directory, elapsed_seconds
        )
        self._student_channel = Channel(student.connection, self.monitor.check_limits)
        self._test_channel = Channel(test.connection, self.monitor.check_limits)

    def write_files(
        self, student_files: Mapping[str, bytes], test_files: Mapping[str, bytes]
    ) -> None:
        """Write each worker's files, by relative path, to its working directory."""
        _write_directory(self._student_worker.working_directory, student_files)
        _write_directory(self._test_worker.working_directory, test_files)
        for name, content in student_files.items():
            overhead_bytes = FILE_OVERHEAD_BYTES * len(Path(name).parts)
            self.monitor.initial_disk_bytes += len(content) + overhead_bytes

    def configure_workers(self, settings: WorkerSettings) -> str | None:
        """Send `settings` to both workers. Return the reason if confinement failed, else None."""
        try:
            self._test_channel.send_message(settings._asdict())
            reply = self.send_student_request(settings._asdict())
        except (ChannelError, StudentProcessError):  # none of the student's code has run yet
            raise InfrastructureError("a session could not start") from None
        return reply.get("confinement_error")

    def send_student_request(
        self, request: Message, attached_socket: socket.socket | None = None
    ) -> Message:
        """Send `request` to the student process, and return its reply, which is untrusted."""
        try:
            self._student_channel.send_message(request, attached_socket)
            return self._student_channel.receive_message()
        except (ChannelError, StudentProcessExitedError):
            raise self._diagnose_student_exit() from None

    def send_test_request(
        self, request: Message, attached_socket: socket.socket | None = None
    ) -> Message:
        """Send `request` to the test process, and return its reply."""
        try:
            self._test_channel.send_message(request, attached_socket)
            return self._test_channel.receive_message()
        except ChannelError:
            raise InfrastructureError("the judge's process was killed") from None
        except StudentProcessExitedError:
            raise self._diagnose_student_exit() from None

    def raise_if_snapshot_killed(self, snapshot_pid: int) -> None:
        """Raise `InfrastructureError` if an external signal terminated `snapshot_pid`."""
        reply = self.send_student_request({"command": Command.GET_EXIT_CODE, "pid": snapshot_pid})
        _raise_if_killed(reply.get("exit_code"))

    def close(self) -> None:
        self._student_worker.connection.close()
        self._test_worker.connection.close()
        self._send_server_request({"command": Command.END_SESSION})

    def _start_worker(self, user_id: int) -> _Worker:
        grader_socket, worker_socket = socket.socketpair()
        with worker_socket:
            request = {"command": Command.START_WORKER, "user_id": user_id}
            reply = self._send_server_request(request, worker_socket)
        return _Worker(reply["pid"], reply["working_directory"], grader_socket)

    def _diagnose_student_exit(self) -> StudentProcessError:
        """Return the error for a student process that stopped replying, unless it was killed."""
        request = {"command": Command.GET_EXIT_CODE, "pid": self._student_worker.pid}
        _raise_if_killed(self._send_server_request(request)["exit_code"])
        return StudentProcessError(PROCESS_CRASH_MESSAGE)

    def _send_server_request(
        self, request: Message, attached_socket: socket.socket | None = None
    ) -> Message:
        try:
            # If the server has already failed, its error message is still waiting to be read.
            with contextlib.suppress(ChannelError):
                self._control_channel.send_message(request, attached_socket)
            reply = self._control_channel.receive_message()
        except ChannelError:
            raise ForkServerError("the sandbox's server was killed") from None
        if "server_error" in reply:
            raise ForkServerError(reply["server_error"])
        return reply


def _write_directory(directory: str, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        path = Path(directory, name)
        # An archive may contain a file and a directory with the same name.
        with contextlib.suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _raise_if_killed(exit_code: object) -> None:
    """Raise `InfrastructureError` if `exit_code` is that of a signal sent from outside."""
    if exit_code in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGBUS):
        raise InfrastructureError("its process was killed, perhaps for want of memory")

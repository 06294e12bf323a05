"""The student process, which confines itself and then runs the cells that it receives."""

import contextlib
import os
import socket
import sys
from typing import Any

import threadpoolctl

from lipkit.checks import runner, tracebacks
from lipkit.checks.figures.recorder import RECORDER
from lipkit.notebook.grading_shell import configure_grading_shell

from ..rpc.channel import Channel, Message
from ..rpc.server import CPU_TIMER, RpcServer
from .determinism import seed_random_sources
from .isolation import Confinement, ConfinementUnavailableError, apply_confinement
from .processes import reset_environment, set_resource_limits, wait_for_exit_code
from .protocol import MAX_REPORTED_ERRORS, Command, WorkerSettings
from .serial_pools import install_serial_pools
from .shell import OUTPUT_BUFFER, SandboxShell

SNAPSHOT_SEED = "answering"  # changing it would change the scores of randomized answers


class StudentWorker:
    def __init__(self, channel: Channel, shell: SandboxShell, working_directory: str) -> None:
        self._channel = channel
        self._shell = shell
        self._working_directory = working_directory
        self._streams = sys.stdout, sys.stderr

    def serve_requests(self) -> None:
        """Configure this newly forked process, and serve requests until the channel closes."""
        self._pid = os.getpid()
        try:
            self._configure_process(WorkerSettings(**self._channel.receive_message()))
        except ConfinementUnavailableError as error:
            self._channel.send_message({"confinement_error": str(error)})
            return
        self._channel.send_message({})
        while True:
            request, connection = self._channel.receive_with_socket()
            if request["command"] == Command.CREATE_SNAPSHOT:
                # The socket is missing if the student's code used up every file descriptor.
                reply = self._create_snapshot(connection) if connection else {}
            elif request["command"] == Command.GET_EXIT_CODE:
                reply = {"exit_code": wait_for_exit_code(request["pid"])}
            else:
                reply = self._run_cell(request)
            self._channel.send_message(reply)

    def _configure_process(self, settings: WorkerSettings) -> None:
        reset_environment(self._working_directory)
        # The directory comes last, so that a student's cvxpy.py does not shadow the library.
        sys.path.append(self._working_directory)
        set_resource_limits(settings.memory_bytes, settings.file_size_bytes)
        if settings.confinement:
            apply_confinement(Confinement(*settings.confinement), self._working_directory)
        configure_grading_shell(self._shell)
        # scikit-learn uses this class to find thread pools in /proc, which is not readable.
        threadpoolctl.ThreadpoolController.__init__ = lambda c: setattr(c, "lib_controllers", [])
        install_serial_pools()

    def _run_cell(self, request: Message) -> Message:
        sys.stdout, sys.stderr = self._streams
        self._shell.errors = []
        code = request["code"]
        fatal_error: Any = None  # the exception that ended the cell
        # Discard the results of any check that the cell calls, instead of displaying them.
        with (
            runner.record_results(runner.ResultRecorder(lambda _: None, draw_figures=False)),
            RECORDER.record_cell(code, request["cell_id"], request["grade_id"]) as record,
        ):
            try:
                seed_random_sources(request["cell_id"], fixed_clock=request["fixed_clock"])
                CPU_TIMER.start_countdown(request["timeout_seconds"])
                with CPU_TIMER.enable_interrupts():
                    execution = self._shell.run_cell(code)
                fatal_error = execution.error_before_exec or execution.error_in_exec
            except BaseException as error:
                fatal_error = error
        if os.getpid() != self._pid:  # the cell forked, and only the parent may reply
            os._exit(0)
        errors = [error for error in self._shell.errors if error is not fatal_error]
        if fatal_error:
            errors.append(fatal_error)
        record.has_error = bool(errors)
        return {
            "outputs": OUTPUT_BUFFER.pop_outputs(),
            "errors": [
                tracebacks.describe_exception(error).detail
                for error in errors[:MAX_REPORTED_ERRORS]
            ],
            "missing_modules": [
                error.name for error in errors if isinstance(error, ModuleNotFoundError)
            ],
            "interrupted": not isinstance(fatal_error, Exception | SystemExit | None),
        }

    def _create_snapshot(self, connection: socket.socket) -> Message:
        """Fork a copy of this process that serves one test's RPC requests on `connection`."""
        with connection:
            try:
                if pid := os.fork():
                    return {"pid": pid}
            except OSError as error:
                return {"errors": [str(error)]}
            try:
                self._channel.connection.close()
                with contextlib.suppress(Exception):  # a cell may have modified NumPy
                    seed_random_sources(SNAPSHOT_SEED, fixed_clock=True)
                RpcServer(Channel(connection), self._shell.user_ns).serve_requests()
            finally:
                os._exit(0)

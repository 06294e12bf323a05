"""Starting and stopping a fork server's process.

A fork server takes seconds to load its libraries. This module imports almost nothing, so that a
command can start one before it loads its own.
"""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator

from lipkit.notebook.limits import SINGLE_THREAD_ENVIRONMENT

FORK_SERVER_MODULE = f"{__package__}.fork_server"
INHERITED_VARIABLES = ("HOME", "XDG_CACHE_HOME", "MPLCONFIGDIR", "TMPDIR", "LD_LIBRARY_PATH")
INHERITED_VARIABLE_PREFIXES = ("OPENBLAS_", "NUMBA_")


class ServerProcess:
    """A new fork server, which is controlled through `connection`."""

    def __init__(self) -> None:
        self.connection, server_socket = socket.socketpair()
        with server_socket:
            self._process = subprocess.Popen(
                [sys.executable, "-Pm", FORK_SERVER_MODULE, str(server_socket.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[server_socket.fileno()],
                cwd="/",
                env=_build_environment(),
                start_new_session=True,  # so that it can clean up if the grader is killed
            )

    def stop(self, *, has_sessions: bool = True) -> None:
        """End the server. If it `has_sessions`, wait until it has removed them."""
        if not has_sessions:
            self._process.kill()
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
        self._process.wait()
        self.connection.close()


_spare_servers: list[ServerProcess] = []


@contextlib.contextmanager
def keep_spare_server() -> Iterator[None]:
    """Start a server now, for the first call of `acquire_server` in the block."""
    if hasattr(os, "fork"):
        _spare_servers.append(ServerProcess())
    try:
        yield
    finally:
        while _spare_servers:
            _spare_servers.pop().stop(has_sessions=False)


def acquire_server() -> ServerProcess:
    return _spare_servers.pop() if _spare_servers else ServerProcess()


def _build_environment() -> dict[str, str]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in INHERITED_VARIABLES or name.startswith(INHERITED_VARIABLE_PREFIXES)
    }
    environment |= SINGLE_THREAD_ENVIRONMENT
    return environment | {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "PATH": os.defpath + ":/sbin"}

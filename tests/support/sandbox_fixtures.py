"""Fixtures that fork each sandbox's fork server from a template process, to save its start-up.

Every batch still has fork servers of its own, which execute its assignment's imports. A grader
that runs in a subprocess starts them in the normal way.
"""

import contextlib
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from lipkit_grader.rpc.channel import Channel
from lipkit_grader.sandbox import server_process

TEMPLATE_SCRIPT_PATH = Path(__file__).with_name("template_server.py")


class TemplateServers:
    """One template process for each distinct environment that a sandbox has requested."""

    def __init__(self, cleanup):
        self._cleanup = cleanup
        self._channels = {}
        self._lock = threading.Lock()

    def fork_server(self, _command, *, pass_fds, **options):
        """Replace `subprocess.Popen` for the command that starts a fork server."""
        key = frozenset(options["env"].items())
        with self._lock, socket.fromfd(*pass_fds, socket.AF_UNIX, socket.SOCK_STREAM) as connection:
            if key not in self._channels:
                self._channels[key] = self._start_template(options)
            self._channels[key].send_message({}, connection)
            return psutil.Process(self._channels[key].receive_message()["pid"])

    def _start_template(self, options):
        own_socket, template_socket = socket.socketpair()
        with template_socket:
            descriptor = template_socket.fileno()
            command = [sys.executable, "-P", TEMPLATE_SCRIPT_PATH, str(descriptor)]
            self._cleanup.enter_context(subprocess.Popen(command, pass_fds=[descriptor], **options))
        return Channel(self._cleanup.enter_context(own_socket))


@pytest.fixture(scope="session", autouse=True)
def template_servers():
    with pytest.MonkeyPatch.context() as monkeypatch, contextlib.ExitStack() as cleanup:
        replacement = SimpleNamespace(
            Popen=TemplateServers(cleanup).fork_server, DEVNULL=subprocess.DEVNULL
        )
        monkeypatch.setattr(server_process, "subprocess", replacement)
        yield


@pytest.fixture
def independent_fork_servers(monkeypatch):
    """Start each fork server as a new interpreter, so that no two share a state."""
    monkeypatch.setattr(server_process, "subprocess", subprocess)

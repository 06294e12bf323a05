"""The grader process's handle on a fork server."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.limits import MEGABYTE

from ..rpc.channel import Channel, ChannelError
from .exceptions import ConfinementError
from .limits import Limits
from .protocol import WorkerSettings
from .server_process import acquire_server
from .session import Session

NO_CONFINEMENT_MESSAGE = (
    "Students' code cannot be confined here: {}\nGrade on a machine where it can, or pass "
    "--unconfined (c.Limits.confined = False in nbgrader_config.py) to let it run with your rights."
)


class Sandbox:
    """A fork server that runs one session at a time.

    Confined code cannot read `denied_paths`. The server executes `import_statements` once, before
    any confinement, and every session inherits the modules that they load.
    """

    def __init__(
        self, limits: Limits, denied_paths: Sequence[Path], import_statements: list[str]
    ) -> None:
        if not hasattr(os, "fork"):
            raise UsageError("Grading needs Linux or macOS. On Windows, run it inside WSL 2.")
        from . import isolation  # it imports modules that Windows lacks

        self.limits = limits
        self.denied_paths = [path.resolve() for path in denied_paths]
        self._import_statements = import_statements
        self._is_closed = False
        try:
            self._confinement = (
                isolation.select_confinement(denied_paths) if limits.confined else None
            )
        except isolation.ConfinementUnavailableError as error:
            raise ConfinementError(NO_CONFINEMENT_MESSAGE.format(error)) from None
        self._start_server()

    @property
    def user_id(self) -> int:
        """The unprivileged user that runs the student's code, or 0 if the user is not changed."""
        return self._confinement.user_id if self._confinement else 0

    @contextlib.contextmanager
    def open_session(
        self,
        submitted_files: Mapping[str, bytes],
        data_files: Mapping[str, bytes],
        elapsed_seconds: float,
    ) -> Iterator[Session]:
        """Start a session for a submission that has already run for `elapsed_seconds`.

        Both workers get `data_files`, and only the student process gets `submitted_files`.
        """
        session = Session(self._control_channel, self.limits, self.user_id, elapsed_seconds)
        with contextlib.closing(session):
            session.write_files({**submitted_files, **data_files}, data_files)
            confinement_error = session.configure_workers(self._build_worker_settings())
            if confinement_error is not None:
                raise ConfinementError(NO_CONFINEMENT_MESSAGE.format(confinement_error))
            yield session

    def restart_server(self) -> None:
        if not self._is_closed:
            self._server.stop()
            self._start_server()

    def close(self) -> None:
        self._is_closed = True
        self._server.stop()

    def _build_worker_settings(self) -> WorkerSettings:
        return WorkerSettings(
            memory_bytes=self.limits.memory_mb * MEGABYTE,
            file_size_bytes=self.limits.disk_mb * MEGABYTE,
            part_timeout_seconds=self.limits.part_seconds,
            confinement=self._confinement,
        )

    def _start_server(self) -> None:
        self._server = acquire_server()
        self._control_channel = Channel(self._server.connection)
        with contextlib.suppress(ChannelError):  # the first session reports a server that failed
            self._control_channel.send_message({"import_statements": self._import_statements})

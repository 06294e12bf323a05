"""Startup of Jupyter Server with the marking pages as an extension."""

import os
from pathlib import Path
from typing import Any

from jupyter_server.auth import Authorizer
from jupyter_server.serverapp import ServerApp
from tornado.ioloop import PeriodicCallback
from traitlets.config import Config

from lipkit.notebook.filesystem import resolve_assignment_name

from ..gradebook.directory import list_graded_assignments
from .handlers import ROUTES, SERVICE_SETTING
from .service import MarkingService
from .urls import MarkingUrls

REPORT_POLL_INTERVAL_MS = 500
DISABLED_EXTENSIONS = (
    "jupyterlab",
    "notebook",
    "notebook_shim",
    "jupyter_lsp",
    "jupyter_server_terminals",
)


class MarkingOnlyAuthorizer(Authorizer):
    """Denies Jupyter's own services, so a marker cannot run code or edit the instructor's files.

    The marking pages and formgrader do not consult the authorizer. They require only a login.
    """

    def is_authorized(self, handler: Any, user: Any, action: str, resource: str) -> bool:
        return False


def run_marking_server(
    assignment_name: str | None, output_directory: Path, jupyter_args: list[str]
) -> None:
    """Serve the marking pages for the gradebook in `output_directory` until interrupted.

    The browser opens at `assignment_name` or the only graded assignment, and otherwise at the list
    of assignments. `jupyter_args` are command-line options for Jupyter Server.
    """
    output_directory = output_directory.resolve()
    assignment_names = list_graded_assignments(output_directory)
    if assignment_name:
        assignment_names = [resolve_assignment_name(assignment_names, assignment_name)]
    if len(assignment_names) == 1:
        default_url = MarkingUrls("/", assignment_names[0]).start
    else:
        default_url = MarkingUrls("/").root
    service = MarkingService(output_directory)
    os.chdir(output_directory)  # formgrader reads nbgrader_config.py from the working directory

    server = ServerApp.instance(config=_build_server_config(default_url))
    server.tornado_settings[SERVICE_SETTING] = service
    server.initialize(jupyter_args)
    print("Marks reach the table and the feedback as you enter them. Press Ctrl+C to finish.")
    print(f"Mark at {server.display_url}", flush=True)
    try:
        server.start()
    finally:
        service.close()


def _build_server_config(default_url: str) -> Config:
    config = Config()
    config.ServerApp.default_url = default_url
    extensions = dict.fromkeys(DISABLED_EXTENSIONS, False) | {__name__: True}
    config.ServerApp.jpserver_extensions = extensions
    config.ServerApp.authorizer_class = MarkingOnlyAuthorizer
    config.ServerApp.log_level = "WARN"
    config.ServerApp.open_browser = config.ServerApp.allow_root = config.ServerApp.answer_yes = True
    # Formgrader would scope the login cookie to its first page, and then reject its own requests.
    config.IdentityProvider.cookie_options = {"path": "/"}
    return config


# Jupyter Server finds the following two functions by name.


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    root_url = MarkingUrls(server.base_url).root
    routes = [(root_url + pattern, handler, options) for pattern, handler, options in ROUTES]
    server.web_app.add_handlers(".*", routes)
    service = server.web_app.settings[SERVICE_SETTING]
    report_timer = PeriodicCallback(service.write_pending_reports, REPORT_POLL_INTERVAL_MS)
    server.io_loop.add_callback(report_timer.start)

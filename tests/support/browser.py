"""A headless Chromium page, and a Jupyter server for it to visit."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.course import SUBPROCESS_ENV, build_module_command

BROWSER_PATH = next(
    filter(None, map(shutil.which, ("google-chrome", "chromium", "chromium-browser"))), None
)
OFFLINE_BROWSER_ARGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.2

requires_browser = pytest.mark.skipif(
    not BROWSER_PATH and "CI" not in os.environ, reason="needs Chromium"
)
expect.set_options(timeout=1000 * TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def browser():
    """Chromium. Playwright's event loop prevents `asyncio.run`, so it ends with each module."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER_PATH, args=OFFLINE_BROWSER_ARGS)


@pytest.fixture
def page(browser):
    """A Playwright page that blocks external requests, and lists them in `page.blocked_urls`.

    An uncaught JavaScript error fails the test.
    """
    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page.blocked_urls, errors = [], []
        page.on("pageerror", lambda error: errors.append(error))

        def block_request(route):
            page.blocked_urls.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), block_request)
        yield page
        assert errors == []


@contextlib.contextmanager
def run_jupyter_server(directory, *args):
    """Run `lipkit ARGS` in `directory`, and yield the login URL of the server that it starts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=t"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly"]
    directory_variables = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    env = SUBPROCESS_ENV | dict.fromkeys(directory_variables, str(directory / "jupyter"))
    command = build_module_command("lipkit", *args, *options)
    with subprocess.Popen(command, cwd=directory, env=env) as server:
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(POLL_INTERVAL_SECONDS)
            yield f"http://127.0.0.1:{port}/?token=t"
        finally:
            server.terminate()


def wait_until(predicate):
    """Call `predicate` until it returns true, and fail the test after TIMEOUT_SECONDS."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(POLL_INTERVAL_SECONDS)

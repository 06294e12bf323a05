"""Launching JupyterLab in a student's work directory."""

import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

# The empty shortcuts in overrides.json let the arrow keys reach the menus of `lk.explore`.
SETTINGS_DIRECTORY = Path(__file__).with_name("jupyter_settings")


def launch_jupyterlab(work_directory: Path, jupyter_args: list[str]) -> int:
    """Run JupyterLab on the index page and return its exit status. Precompile solvers meanwhile."""
    command = [sys.executable, "-Pm", "jupyterlab"]
    command.append("--LabApp.default_url=/lab/tree/README.md")
    command.append(f"--LabApp.app_settings_dir={SETTINGS_DIRECTORY}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")
    environment = os.environ | {
        "PATH": _prepend_path(sysconfig.get_path("scripts"), "PATH"),  # for `lipkit check`
        "JUPYTER_CONFIG_PATH": _prepend_path(str(SETTINGS_DIRECTORY), "JUPYTER_CONFIG_PATH"),
    }
    with (
        subprocess.Popen([sys.executable, "-Pc", "import lipkit; lipkit.warm_up()"]),
        subprocess.Popen([*command, *jupyter_args], cwd=work_directory, env=environment) as server,
    ):
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # JupyterLab gets Ctrl+C too, and confirms it
        return server.wait()


def _prepend_path(directory: str, variable_name: str) -> str:
    value = os.environ.get(variable_name)
    return f"{directory}{os.pathsep}{value}" if value else directory

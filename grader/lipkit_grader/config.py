"""Locating the course's repository, and loading an nbgrader_config.py."""

from pathlib import Path

from traitlets.config import Config, PyFileConfigLoader

from lipkit.notebook import filesystem
from lipkit.notebook.exceptions import UsageError

CONFIG_FILENAME = "nbgrader_config.py"
HOOKS_MODULE_NAME = "lipkit_grader.platforms.hooks"


def find_course_root() -> Path:
    """Return the directory of the course's nbgrader_config.py.

    The search covers the working directory, its ancestors, and then the checkout from which lipkit
    is installed.
    """
    for directory in (Path.cwd(), *Path.cwd().parents, filesystem.PACKAGE_DIRECTORY.parent):
        if _is_course_root(directory):
            return directory
    raise UsageError(
        "This command needs the instructor's files, solutions/ and nbgrader_config.py. "
        "Run it inside a clone of the lipkit repository."
    )


def _is_course_root(directory: Path) -> bool:
    """Return whether `directory` has a configuration, and either solutions/ or lipkit's hooks.

    The commands that only read records must find the course's settings even without solutions/.
    """
    config_path = directory / CONFIG_FILENAME
    return config_path.is_file() and (
        (directory / "solutions").is_dir() or HOOKS_MODULE_NAME.encode() in config_path.read_bytes()
    )


def load_config(directory: Path) -> Config:
    """Execute the nbgrader_config.py in `directory`, and return its settings."""
    return PyFileConfigLoader(CONFIG_FILENAME, str(directory)).load_config()

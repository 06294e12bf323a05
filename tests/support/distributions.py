"""Helpers that clone the project, build its wheel, and install it in new virtual environments."""

import contextlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.course import REPOSITORY_ROOT, SUBPROCESS_ENV, build_module_command, run_module

COLAB_VERSIONS_PATH = Path(__file__).with_name("colab-versions.txt")
CLONED_FILES = (
    "pyproject.toml",
    "hatch_build.py",
    "README.md",
    "nbgrader_config.py",
    "course.toml",
)
# Found independently of `find_check_modules`, which these tests verify.
ASSIGNMENT_CHECK_PATHS = sorted(
    path for path in REPOSITORY_ROOT.glob("solutions/*/*.py") if path.name != "sample_answers.py"
)


def clone_repository(directory):
    """Copy the working tree to `directory`, and commit it to a new git repository there."""
    ignore = shutil.ignore_patterns("__pycache__")
    for name in ("lipkit", "grader", "course", "solutions", "tests", "docs", "website"):
        shutil.copytree(REPOSITORY_ROOT / name, directory / name, ignore=ignore)
    for name in CLONED_FILES:
        shutil.copy(REPOSITORY_ROOT / name, directory)
    for args in ("init -q", "add .", "-c user.name=t -c user.email=t@example.org commit -qm t"):
        subprocess.run(["git", *args.split()], cwd=directory, check=True)
    link_compiled_code(REPOSITORY_ROOT / "lipkit", directory / "lipkit")
    return directory


def link_compiled_code(source_root, target_root):
    """Link the bytecode and numba caches in `source_root` into the same packages in `target_root`.

    Python and numba ignore a cache of another version of its source file, and replace it by rename.
    """
    for cache_directory in source_root.rglob("__pycache__"):
        target_directory = target_root / cache_directory.relative_to(source_root)
        with contextlib.suppress(OSError):  # the package is absent, or it has a cache
            target_directory.mkdir()
            for path in cache_directory.iterdir():
                os.link(path, target_directory / path.name)


def build_release_wheel(repository, output_directory, *assignment_names):
    """Run `lipkit release` in `repository`, and return the path of the wheel."""
    run_module("lipkit", "release", *assignment_names, "--out", output_directory, cwd=repository)
    (wheel_path,) = output_directory.glob("*.whl")
    return wheel_path


def run_uv(*args):
    command = build_module_command("uv", "--quiet", *args)
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


class VirtualEnvironment:
    """A new virtual environment, whose commands run in `working_directory`, outside any clone."""

    def __init__(self, working_directory):
        self.working_directory = working_directory
        self.prefix = working_directory / "env"
        self.scripts_directory = self.prefix / ("Scripts" if os.name == "nt" else "bin")
        self.package_directory = Path(sysconfig.get_path("purelib", "venv", {"base": self.prefix}))
        run_uv("venv", "--python", sys.executable, self.prefix)

    def install_packages(self, *args):
        run_uv("pip", "install", "--python", self.prefix, *args)
        link_compiled_code(Path(sysconfig.get_path("purelib")), self.package_directory)

    def list_installed_packages(self):
        """Return a set of strings such as "numpy==2.0.0"."""
        return set(run_uv("pip", "freeze", "--python", self.prefix).splitlines())

    def run_program(self, program, *args, expected_status=0):
        """Run the installed `program`, and return its stdout followed by its stderr."""
        process = subprocess.run(
            [self.scripts_directory / program, *args],
            cwd=self.working_directory,
            env=SUBPROCESS_ENV,
            capture_output=True,
            text=True,
        )
        output = process.stdout + process.stderr
        assert process.returncode == expected_status, output
        return output

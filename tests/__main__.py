"""`python -m tests` runs the linters and the quick tests. With `--slow`, it runs the slow tests."""

import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

PYTEST_COMMAND = (
    "pytest -q --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder "
    "--durations 12"
)
LINT_COMMANDS = (
    "ruff check .",
    "ruff format --check .",
    "mypy",
    "lint-imports",
    "lipkit build --check",
)
STUBS_DIRECTORY = Path(__file__).parent / "support" / "stubs"


def run_command(command, **options):
    """Run the installed program `command`, and return its `CompletedProcess`."""
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    search_path = [str(STUBS_DIRECTORY), env.get("PYTHONPATH")]
    env["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    # Without cached bytecode, each kernel in a new environment would compile SciPy and cvxpy again.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    program, *args = shlex.split(command)
    return subprocess.run([Path(sysconfig.get_path("scripts"), program), *args], env=env, **options)


def run_linters():
    """Run LINT_COMMANDS concurrently, print their output, and return whether all succeeded."""
    run_captured = partial(run_command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with ThreadPoolExecutor() as executor:
        processes = list(executor.map(run_captured, LINT_COMMANDS))
    for command, process in zip(LINT_COMMANDS, processes):
        print(f"$ {command}\n{process.stdout.decode(errors='replace')}", end="")
    return not any(process.returncode for process in processes)


def main():
    is_slow = "--slow" in sys.argv
    if not is_slow and not run_linters():
        sys.exit(1)
    command = f"{PYTEST_COMMAND} -m {'slow' if is_slow else shlex.quote('not slow')}"
    print(f"$ {command}", flush=True)
    sys.exit(run_command(command).returncode)


if __name__ == "__main__":
    main()

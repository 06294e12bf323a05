"""The grader's parsers match the functions that they call, and import them lazily."""

import inspect
import subprocess
import sys

import pytest

from lipkit.cli.main import CommandRegistry
from lipkit_grader.cli.parsers import register_commands


@pytest.mark.parametrize(
    "command_line",
    [
        "build",
        "release",
        "site --out site",
        "solutions 03 --out worked",
        "grade 03",
        "extend 03 kim 1",
        "report 03",
        "export 03",
        "mark",
        "gradescope 03",
    ],
)
def test_arguments_match_the_parameters_of_the_command(command_line):
    registry = CommandRegistry()
    register_commands(registry)
    args = registry.parser.parse_args(command_line.split())
    argument_names = set(vars(args)) - {"handler", "starts_server"}
    if args.starts_server:  # `main` collects --port and unrecognized options in `jupyter_args`
        argument_names = argument_names - {"port"} | {"jupyter_args"}
    assert set(inspect.signature(args.handler.load_function()).parameters) == argument_names


def test_parsers_do_not_import_nbgrader():
    source = "import sys, lipkit_grader.cli.parsers; assert 'nbgrader' not in sys.modules"
    subprocess.run([sys.executable, "-c", source], check=True)

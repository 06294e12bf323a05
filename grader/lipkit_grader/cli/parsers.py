"""Argument parsers of the instructor's subcommands. `lipkit` loads them through an entry point.

This module imports no slow part of the grader until a command runs, so that --help is fast. The
`dest` of each argument is the name of a parameter of the function that implements the command.
"""

import contextlib
import gc
import importlib
import inspect
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lipkit.cli.main import CommandRegistry

from ..sandbox.server_process import keep_spare_server


@dataclass
class LazyHandler:
    """A command handler that imports its function only when it is called."""

    function_name: str
    module_name: str = ".commands"
    uses_sandbox: bool = False  # a fork server then loads while the function's module does

    def load_function(self) -> Callable[..., None]:
        # The modules last as long as the process, so the garbage collector need never scan them.
        gc.disable()
        module = importlib.import_module(self.module_name, __package__)
        gc.freeze()
        gc.enable()
        return getattr(module, self.function_name)

    def __call__(self, args: Namespace) -> None:
        with keep_spare_server() if self.uses_sandbox else contextlib.nullcontext():
            function = self.load_function()
            function(**{key: getattr(args, key) for key in inspect.signature(function).parameters})


def register_commands(registry: CommandRegistry) -> None:
    _add_build_command(registry)
    _add_release_command(registry)
    _add_site_command(registry)
    _add_solutions_command(registry)
    _add_grade_command(registry)
    _add_extend_command(registry)
    _add_report_command(registry)
    _add_export_command(registry)
    _add_mark_command(registry)
    _add_gradescope_command(registry)


def _add_build_command(registry: CommandRegistry) -> None:
    summary = "execute solutions/ and regenerate course/"
    parser = registry.add_command("build", summary, LazyHandler("run_build"))
    parser.add_argument(
        "assignment_names",
        nargs="*",
        default=[],
        metavar="assignments",
        help="execute these (default: those that have changed)",
    )
    parser.add_argument("--check", action="store_true", help="change nothing; fail on any drift")


def _add_release_command(registry: CommandRegistry) -> None:
    summary = "write the wheel to hand to students"
    parser = registry.add_command("release", summary, LazyHandler("run_release"))
    parser.add_argument(
        "assignment_names", nargs="*", default=[], metavar="assignments", help="include only these"
    )
    parser.add_argument(
        "--out", dest="output_directory", type=Path, default=Path("dist"), metavar="DIR"
    )


def _add_site_command(registry: CommandRegistry) -> None:
    summary = "write the course's website"
    parser = registry.add_command("site", summary, LazyHandler("run_site", ".publishing"))
    parser.add_argument(
        "assignment_names", nargs="*", default=[], metavar="assignments", help="include only these"
    )
    parser.add_argument("--out", dest="output_directory", type=Path, required=True, metavar="DIR")


def _add_solutions_command(registry: CommandRegistry) -> None:
    summary = "write worked solutions that are safe to publish"
    parser = registry.add_command("solutions", summary, LazyHandler("run_solutions", ".publishing"))
    parser.add_argument("assignment_names", nargs="+", metavar="assignments")
    parser.add_argument("--out", dest="output_directory", type=Path, required=True, metavar="DIR")


def _add_grade_command(registry: CommandRegistry) -> None:
    summary = "grade a folder or zip of submissions"
    parser = registry.add_command("grade", summary, LazyHandler("run_grade", uses_sandbox=True))
    parser.add_argument("assignment_name", metavar="assignment")
    _add_output_option(parser)
    download_argument = parser.add_argument(
        "download_path",
        type=Path,
        metavar="[submissions]",
        help="a folder or zip; omit it to regrade what is stored",
    )
    # With nargs="?", argparse in Python 3.11 does not find this argument after an option.
    download_argument.required = False
    parser.add_argument("--due", help="the deadline, as in '2027-02-01 23:59 America/New_York'")
    parser.add_argument(
        "--student",
        dest="students",
        action="append",
        default=[],
        metavar="ID",
        help="the files are this student's work; repeat it for a pair",
    )
    parser.add_argument(
        "--new-student",
        dest="new_students",
        action="append",
        default=[],
        metavar="ID",
        help="the same, for a student who is in no download; ID is theirs in the platform's sheet",
    )
    parser.add_argument(
        "--handed-in",
        metavar="TIME",
        help="when that student's work was handed in, written like --due",
    )
    parser.add_argument(
        "--keep-marks",
        action="store_true",
        help="also regrade students whose marked totals would change; their marks stand",
    )
    _add_unconfined_option(parser)


def _add_extend_command(registry: CommandRegistry) -> None:
    parser = registry.add_command("extend", "give a student more time", LazyHandler("run_extend"))
    parser.add_argument("assignment_name", metavar="assignment")
    _add_output_option(parser)
    parser.add_argument("student", help="an id or a name")
    parser.add_argument("days", type=float, help="after the deadline; 0 withdraws an extension")


def _add_report_command(registry: CommandRegistry) -> None:
    summary = "rewrite the table, feedback and report"
    parser = registry.add_command("report", summary, LazyHandler("run_report"))
    parser.add_argument("assignment_name", metavar="assignment")
    _add_output_option(parser)


def _add_export_command(registry: CommandRegistry) -> None:
    summary = "return grades and feedback to Canvas or Moodle"
    parser = registry.add_command("export", summary, LazyHandler("run_export"))
    parser.add_argument("assignment_name", metavar="assignment")
    _add_output_option(parser)
    parser.add_argument(
        "--into", dest="sheet_path", type=Path, metavar="FILE", help="print this CSV, filled in"
    )
    parser.add_argument(
        "--feedback",
        dest="feedback_path",
        type=Path,
        metavar="FILE.zip",
        help="write the bulk upload",
    )
    parser.add_argument("--column", help="the column to fill, if that is unclear")
    parser.add_argument("--allow-unmarked", action="store_true", help="count unmarked answers as 0")
    parser.add_argument("--allow-extra", action="store_true", help="accept totals over the maximum")


def _add_mark_command(registry: CommandRegistry) -> None:
    summary = "mark written answers, in a browser"
    handler = LazyHandler("run_marking_server", "..web.app")
    parser = registry.add_command("mark", summary, handler, starts_server=True)
    parser.add_argument("assignment_name", nargs="?", metavar="assignment")
    _add_output_option(parser)


def _add_gradescope_command(registry: CommandRegistry) -> None:
    summary = "write a Gradescope autograder zip"
    parser = registry.add_command("gradescope", summary, LazyHandler("run_gradescope"))
    parser.add_argument("assignment_name", metavar="assignment")
    parser.add_argument(
        "--out",
        dest="output_path",
        type=Path,
        metavar="OUT",
        help="a folder or a .zip (default: here)",
    )
    _add_unconfined_option(parser)


def _add_output_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        dest="output_directory",
        type=Path,
        default=Path("grading"),
        metavar="DIR",
        help="the folder of records (default: grading)",
    )


def _add_unconfined_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--unconfined",
        action="store_true",
        help="run students' code with your own rights, where it cannot be confined",
    )

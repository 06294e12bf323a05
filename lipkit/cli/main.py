"""The entry point of the `lipkit` command. Handlers import lazily, so that --help is fast."""

import io
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path

from ..notebook.exceptions import UsageError

GRADER_COMMANDS = (
    *("build", "release", "site", "solutions", "gradescope"),
    *("grade", "mark", "report", "export", "extend"),
)
NO_GRADER_MESSAGE = (
    "Instructors' commands need the grader. In a clone of the lipkit repository, run "
    "`make setup`, or `python -m pip install -e . -e ./grader`."
)


class CommandRegistry:
    """The subcommands. The grader adds its own through the `lipkit.commands` entry point."""

    def __init__(self) -> None:
        description = "A course on Lipschitz and bounded-variation regression."
        self.parser = ArgumentParser(prog="lipkit", description=description)
        self._subparsers = self.parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        self,
        name: str,
        summary: str,
        handler: Callable[[Namespace], int | None],
        starts_server: bool = False,
    ) -> ArgumentParser:
        """Register `handler`, which returns an exit status or None, and return its parser.

        With `starts_server`, unrecognized options are collected in `args.jupyter_args`.
        """
        parser = self._subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        parser.set_defaults(handler=handler, starts_server=starts_server)
        if starts_server:
            parser.add_argument("--port", help="other --name=value options go to Jupyter too")
        return parser


def _register_student_commands(registry: CommandRegistry) -> None:
    summary = "copy the assignments and open JupyterLab"
    start = registry.add_command("start", summary, _run_start, starts_server=True)
    start.add_argument("directory", type=Path, nargs="?", default=Path("work"), metavar="DIR")
    start.add_argument("--no-lab", action="store_true", help="copy without opening JupyterLab")

    summary = "run your notebook in a fresh kernel before you hand it in"
    check = registry.add_command("check", summary, _run_check)
    check.add_argument("notebook", type=Path, help="its path, or its number, such as 03")


def _run_start(args: Namespace) -> int:
    from .lab import launch_jupyterlab
    from .start import copy_course, resolve_work_directory

    if args.no_lab and args.jupyter_args:
        raise UsageError(f"--no-lab cannot be used with {' '.join(args.jupyter_args)}.")
    work_directory = resolve_work_directory(args.directory)
    copy_course(work_directory)
    return 0 if args.no_lab else launch_jupyterlab(work_directory, args.jupyter_args)


def _run_check(args: Namespace) -> int:
    from .check import check_notebook
    from .notebook_lookup import find_notebook

    return 0 if check_notebook(find_notebook(args.notebook)) else 1


def _parse_arguments(argv: list[str]) -> Namespace:
    registry = CommandRegistry()
    _register_student_commands(registry)
    plugins = entry_points(group="lipkit.commands")
    for plugin in plugins:
        plugin.load()(registry)
    if not plugins:
        registry.parser.epilog = NO_GRADER_MESSAGE
        if argv and argv[0] in GRADER_COMMANDS:
            raise UsageError(NO_GRADER_MESSAGE)
    args, unrecognized = registry.parser.parse_known_args(argv)
    if unrecognized and not args.starts_server:
        registry.parser.error(f"unrecognized arguments: {' '.join(unrecognized)}")
    args.jupyter_args = unrecognized
    if args.starts_server and args.port:
        args.jupyter_args.append(f"--port={args.port}")
    return args


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the console's encoding may lack a character
    # Stop jsonschema from importing this optional IRI checker, which takes seconds and is unused.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        args = _parse_arguments(sys.argv[1:] if argv is None else argv)
        return args.handler(args) or 0
    except (UsageError, OSError) as error:
        print(f"lipkit: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lipkit: interrupted; run the command again to continue", file=sys.stderr)
        return 130

"""The IPython configuration for running a student's cells, in `lipkit check` and in the grader."""

import ast
import sys
from collections.abc import Callable

from IPython.core.autocall import ExitAutocall
from IPython.core.interactiveshell import InteractiveShell

EXIT_SKIPPED_MESSAGE = "`exit()` is skipped while grading"
RESET_SKIPPED_MESSAGE = "`%reset` is skipped while grading"


def _print_warning(message: str) -> None:
    print(message, file=sys.stderr)


def configure_grading_shell(
    shell: InteractiveShell, report_skip: Callable[[str], None] = _print_warning
) -> None:
    """Make `shell` skip shell commands, `exit()` and `%reset`, and continue after an exception.

    A statement that works only on Colab or the student's computer then loses no points; its
    traceback is still shown. `report_skip` receives a message for each `exit()` or `%reset`.
    """

    def skip_command(command: str, *_args: object, **_options: object) -> list[str]:
        _print_warning("Shell commands are skipped while grading.")
        return []

    def skip_reset(_line: str) -> None:
        report_skip(RESET_SKIPPED_MESSAGE)

    class SkipExit(ExitAutocall):  # IPython calls an `ExitAutocall` even without parentheses
        def __call__(self, *_args: object, **_options: object) -> None:
            report_skip(EXIT_SKIPPED_MESSAGE)

    for name in ("system", "getoutput"):
        setattr(shell, name, skip_command)
    for name in ("pip", "conda", "mamba", "uv"):
        shell.register_magic_function(skip_command, "line", name)
    for name in ("reset", "reset_selective"):
        shell.register_magic_function(skip_reset, "line", name)
    shell.push(dict.fromkeys(("exit", "quit"), SkipExit(shell)), interactive=False)
    shell.ast_transformers.append(_ContinueOnErrorTransformer())


class _ContinueOnErrorTransformer(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> ast.Module:
        # The last statement is not wrapped, so that its value is displayed.
        node.body[:-1] = map(_wrap_in_try, node.body[:-1])
        return node


def _wrap_in_try(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
        return statement
    handler_body = ast.parse("__import__('IPython').get_ipython().showtraceback()").body
    exception_types = ast.parse("(Exception, SystemExit)", mode="eval").body
    handler = ast.ExceptHandler(exception_types, None, handler_body)
    return ast.copy_location(ast.Try([statement], [handler], [], []), statement)

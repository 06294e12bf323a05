"""Refusal of tests that wrong answers would pass under the judge, though not under nbgrader.

A test that correct answers would fail needs no rule here, since the build autogrades the model
answers.
"""

import ast
import re
from collections.abc import Iterator

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.metadata import get_grade_id, is_illustration, is_solution, is_test
from lipkit.notebook.static_analysis import IMPORT_NODE_TYPES, extract_statements, find_global_names

from ..authoring.assignment import Assignment
from .overridden_names import PATCH_TARGET_PREFIX, walk_source

SHARED_STREAMS = ("sys.stdout", "sys.stderr")
PATCH_METHODS = ("object", "dict", "multiple")
PATCH_ADVICE = (
    "would not affect the student's process. Replace a built-in or a function of the notebook by "
    'its literal name, as in `patch("__main__.max")`. To forbid a library\'s function, use a '
    "manually graded answer."
)
STDERR_ADVICE = (
    "reports a failure on stderr, which costs no points. Use `assert`; for unittest, "
    "`assert unittest.main(argv=[''], exit=False).result.wasSuccessful()`."
)
ADVICE_BY_LINE_PATTERN = {
    r"^[ \t]*###[ \t]*(HASHED[ \t]+)?AUTOTEST\b.*": (
        "is not expanded, so it would test nothing. Write the `assert` statements, and put them "
        "between `### BEGIN HIDDEN TESTS` and `### END HIDDEN TESTS` to hide their values."
    ),
    r"^[ \t]*%reset(_selective)?\b.*": (
        "is skipped while grading. Delete the variables by name, as in `del arr`."
    ),
}


def require_supported_tests(assignment: Assignment) -> None:
    """Raise `UsageError`, giving the alternative, if `assignment` has an unsupported idiom."""
    cells = [cell for cell in assignment.solution_notebook.cells if cell.cell_type == "code"]
    imports = [
        code for cell in cells for code in extract_statements(cell.source, IMPORT_NODE_TYPES)
    ]
    imported_names = find_global_names("\n".join(imports)).binds
    patch_names = {
        alias.asname or "patch"
        for cell in cells
        for node in walk_source(cell.source)
        if isinstance(node, IMPORT_NODE_TYPES) and re.search("mock|unittest", ast.unparse(node))
        for alias in node.names
        if alias.name == "patch" or alias.name.endswith(("mock", "unittest", "*"))
    }
    messages = []
    for cell in cells:
        if is_solution(cell) or is_illustration(cell):
            continue
        problems = [
            *_find_unsupported_lines(cell.source),
            *_find_unsupported_patches(cell.source, patch_names, imported_names),
            *(_find_unsupported_statements(cell.source, imported_names) if is_test(cell) else ()),
        ]
        messages += [f"In {get_grade_id(cell)}, `{code}` {advice}" for code, advice in problems]
    if messages:
        heading = f"{assignment.name}: the judge cannot give these tests nbgrader's scores."
        raise UsageError("\n".join([heading, *messages]))


def _find_unsupported_lines(source: str) -> Iterator[tuple[str, str]]:
    for pattern, advice in ADVICE_BY_LINE_PATTERN.items():
        if match := re.search(pattern, source, re.MULTILINE):
            yield match[0].strip(), advice


def _find_unsupported_patches(
    source: str, patch_names: set[str], imported_names: frozenset[str]
) -> Iterator[tuple[str, str]]:
    """Yield each call of `mock.patch` in `source` whose target is not shared, with its advice.

    `patch_names` is empty if the notebook does not import `mock`.
    """
    patch_names = patch_names and patch_names | {"patch"}
    for node in walk_source(source):
        if not isinstance(node, ast.Call):
            continue
        *qualifiers, function_name = ast.unparse(node.func).split(".")
        is_patch_method = function_name in PATCH_METHODS and patch_names & set(qualifiers[-1:])
        if is_patch_method or (
            function_name in patch_names and not _has_shared_target(node, imported_names)
        ):
            yield ast.unparse(node), PATCH_ADVICE


def _has_shared_target(patch_call: ast.Call, imported_names: frozenset[str]) -> bool:
    match patch_call.args:
        case [ast.Constant(str(target)), *_] if target.startswith(PATCH_TARGET_PREFIX):
            name = target.removeprefix(PATCH_TARGET_PREFIX)
            return name.isidentifier() and name not in imported_names
        case [ast.Constant(target), *_]:
            return target in SHARED_STREAMS
    return False


def _find_unsupported_statements(
    source: str, imported_names: frozenset[str]
) -> Iterator[tuple[str, str]]:
    """Yield each change to a module, and each write to stderr, in the test `source`."""
    for node in walk_source(source):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                target = ast.unparse(node)
                if target.partition(".")[0] in imported_names and target not in SHARED_STREAMS:
                    yield f"{target} = ...", PATCH_ADVICE
            case ast.Expr(ast.Call(function, _, keywords)) if (
                ast.unparse(function) in ("sys.stderr.write", "unittest.main", "warnings.warn")
                or "TextTestRunner" in ast.unparse(function)
                or "file=sys.stderr" in map(ast.unparse, keywords)
            ):
                yield ast.unparse(node), STDERR_ADVICE

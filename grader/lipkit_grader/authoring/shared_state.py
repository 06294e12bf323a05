"""A heuristic that explains why a test passes in a notebook but fails in the autograder.

The autograder gives a test its own copy of each object that the given (read-only) cells create, so
the test does not see an answer's changes to one. The result is used only in an error message.
"""

import ast
import re
from functools import lru_cache

from nbformat import NotebookNode

from lipkit.notebook.metadata import get_grade_id, is_solution
from lipkit.notebook.static_analysis import (
    DEFINITION_NODE_TYPES,
    find_global_names,
    parse_cell_source,
)

CONSTANT_NAME_PATTERN = re.compile(r"[A-Z][A-Z\d_]+")


def find_shared_names(solution_notebook: NotebookNode, test_id: str) -> list[str]:
    """Return the given objects that test `test_id` depends on and an earlier answer may mutate."""
    cells = [cell for cell in solution_notebook.cells if cell.cell_type == "code"]
    test_index = [get_grade_id(cell) for cell in cells].index(test_id)
    needed_names = set(find_global_names(cells[test_index].source).reads)
    used_names: set[str] = set()
    written_names: set[str] = set()
    mutable_names: set[str] = set()
    for cell in reversed(cells[:test_index]):
        reads, binds = find_global_names(cell.source)
        if is_solution(cell):
            needed_names -= binds
            used_names |= reads
            written_names |= find_written_names(cell.source)
        else:
            mutable_names |= binds - _find_immutable_names(cell.source)
            if binds & needed_names:
                needed_names |= reads
    variables = {name for name in mutable_names if not CONSTANT_NAME_PATTERN.fullmatch(name)}
    return sorted(needed_names & used_names & (variables | written_names))


def _find_immutable_names(source: str) -> set[str]:
    """Return the names that `source` binds to modules, functions, classes and scalar literals."""
    names: set[str] = set()
    for statement in getattr(parse_cell_source(source), "body", []):
        is_literal = isinstance(statement, ast.Assign) and isinstance(
            statement.value, ast.Constant | ast.Lambda
        )
        if is_literal or isinstance(statement, DEFINITION_NODE_TYPES):
            names |= find_global_names(ast.unparse(statement)).binds
    return names


@lru_cache(maxsize=256)
def find_written_names(source: str) -> frozenset[str]:
    """Return the names that `source` writes to as in `a[0] = 1`, `a.b = 1` or `a.append(1)`."""
    names = set()
    for node in ast.walk(parse_cell_source(source) or ast.Pass()):
        match node:
            case (
                ast.Subscript(value=ast.Name(id=name), ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id=name), ctx=ast.Store())
                | ast.Expr(
                    ast.Call(ast.Attribute(ast.Name(id=name), "append" | "extend" | "update"))
                )
            ):
                names.add(name)
    return frozenset(names)

"""Static analysis of the globals that a test deletes or replaces in order to observe an answer.

Only these names are shared with the student's process. Sharing every variable of a test would
reveal its expected values.
"""

import ast
import builtins
from collections.abc import Collection, Iterator

from lipkit.notebook.static_analysis import find_global_names, parse_cell_source

PATCH_TARGET_PREFIX = "__main__."


def walk_source(source: str) -> Iterator[ast.AST]:
    return ast.walk(parse_cell_source(source) or ast.Pass())


def find_deleted_names(source: str) -> set[str]:
    return {
        node.id
        for node in walk_source(source)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del)
    }


def find_patched_names(source: str) -> set[str]:
    """Return each NAME for which `source` has the string "__main__.NAME", as `mock.patch` takes."""
    if PATCH_TARGET_PREFIX not in source:
        return set()
    return {
        node.value.removeprefix(PATCH_TARGET_PREFIX)
        for node in walk_source(source)
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and node.value.startswith(PATCH_TARGET_PREFIX)
    }


def find_rebound_functions(source: str, function_names: Collection[str]) -> set[str]:
    """Return the `function_names` that `source` rebinds, and the built-ins that it replaces.

    A variable that merely has a built-in's name, as in `sum = 6`, is not a replacement.
    """
    replaced_builtins = set()
    for node in walk_source(source):
        match node:
            case ast.FunctionDef(name) | ast.Assign(
                [ast.Name(name)], ast.Lambda() | ast.Constant(None)
            ) if name in vars(builtins):
                replaced_builtins.add(name)
    return replaced_builtins.union(function_names) & find_global_names(source).binds

"""Parsing of code cells, and static analysis of the global names that they read and bind."""

import ast
import contextlib
import symtable
import threading
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

IMPORT_NODE_TYPES = (ast.Import, ast.ImportFrom)
DEFINITION_NODE_TYPES = (*IMPORT_NODE_TYPES, ast.FunctionDef, ast.ClassDef)
MAX_PARSED_CHARACTERS = 2**20  # a syntax tree can take hundreds of times the size of its source
_PARSER_LOCK = threading.Lock()  # `ast.parse` is not thread-safe in Python 3.11


class GlobalNames(NamedTuple):
    reads: frozenset[str]  # before the cell binds them, or from inside its functions
    binds: frozenset[str]


@lru_cache(maxsize=256)
def parse_cell_source(source: str) -> ast.Module | None:
    """Parse `source`, translating IPython syntax. Return None if it is invalid or too long."""
    if len(source) > MAX_PARSED_CHARACTERS:
        return None
    try:
        with _PARSER_LOCK, warnings.catch_warnings(action="ignore"):  # such as SyntaxWarning
            with contextlib.suppress(SyntaxError):  # translation takes far longer than parsing
                return ast.parse(source)
            return ast.parse(TransformerManager().transform_cell(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=256)
def find_global_names(source: str) -> GlobalNames:
    reads: set[str] = set()
    binds: set[str] = set()
    for statement in _flatten_loops(getattr(parse_cell_source(source), "body", [])):
        try:
            table = symtable.symtable(_convert_comprehensions(statement), "cell", "exec")
        except (SyntaxError, RecursionError):
            continue
        used = {s.get_name() for s in table.get_symbols() if s.is_referenced()}
        bound = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
        scopes = list(table.get_children())
        for scope in scopes:
            scopes.extend(scope.get_children())
            used |= {s.get_name() for s in scope.get_symbols() if s.is_global()}
        reads |= used - binds
        binds |= bound
    return GlobalNames(frozenset(reads), frozenset(binds))


class _ComprehensionTransformer(ast.NodeTransformer):
    def visit_ListComp(self, node: Any) -> ast.AST:
        self.generic_visit(node)
        item = ast.Tuple([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt
        return ast.GeneratorExp(item, node.generators)

    visit_SetComp = visit_DictComp = visit_ListComp


def _convert_comprehensions(code: str) -> str:
    """Rewrite comprehensions as generators, or symtable in 3.12+ takes their targets as global."""
    with _PARSER_LOCK:
        return ast.unparse(_ComprehensionTransformer().visit(ast.parse(code)))


def _flatten_loops(body: list[ast.stmt]) -> Iterator[str]:
    """Yield the statements of `body` in execution order, unrolling each `for` loop once."""
    for statement in body:
        if isinstance(statement, ast.For):
            yield f"{ast.unparse(statement.target)} = {ast.unparse(statement.iter)}"
            yield from _flatten_loops(statement.body + statement.orelse)
        else:
            with contextlib.suppress(RecursionError):
                yield ast.unparse(statement)


def extract_statements(
    source: str, node_types: tuple[type[ast.stmt], ...] = (ast.stmt,)
) -> list[str]:
    """Return the code of each top-level statement in `source` that is one of `node_types`."""
    body = getattr(parse_cell_source(source), "body", [])
    return [ast.unparse(statement) for statement in body if isinstance(statement, node_types)]

"""Digests of JSON values and of Python source. Gradebooks store them, so they must not change."""

import ast
import json
from functools import cache

from lipkit.notebook.filesystem import compute_sha256

NODE_TYPES_WITH_DOCSTRINGS = (ast.Module, ast.ClassDef, ast.FunctionDef)


def hash_json(*values: object) -> str:
    """Return the SHA-256 digest of `values`, serialized as a JSON list with sorted keys."""
    return compute_sha256(json.dumps(values, sort_keys=True).encode())


@cache
def hash_ast(source: bytes) -> str:
    """Return a digest of the Python `source` that ignores comments, docstrings and formatting."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if not isinstance(node, NODE_TYPES_WITH_DOCSTRINGS):
            continue
        if ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return compute_sha256(ast.dump(tree).encode())

"""Seeded submissions that all differ, so that no grader gains by reusing one student's results."""

import ast
import random
import re

from nbformat import NotebookNode

from lipkit.notebook.metadata import is_illustration, is_solution
from lipkit_grader.authoring.assignment import Assignment, fill_model_answers

BLANK_FRACTION = 0.08
WRONG_FRACTION = 0.12
VARIABLE_PATTERN = re.compile(r"(?<![\\a-zA-Z])[a-z](?![a-z])")


def create_submission(assignment: Assignment, seed: str) -> NotebookNode:
    """Return the model answers in different notation, with some blank and some wrong."""
    rng, notebook = random.Random(seed), fill_model_answers(assignment)
    for cell, template in zip(notebook.cells, assignment.student_notebook.cells):
        if not is_solution(cell) or is_illustration(cell):
            continue
        draw = rng.random()
        if draw < BLANK_FRACTION:
            cell.source = template.source
        elif cell.cell_type == "markdown":
            cell.source = randomize_notation(cell.source, seed)
        else:
            tree = ast.parse(cell.source)
            _rename_locals(tree, f"_{rng.randrange(1000)}")
            if draw < BLANK_FRACTION + WRONG_FRACTION:
                _introduce_error(tree, rng)
            cell.source = f"# {seed}\n{ast.unparse(tree)}"
    return notebook


def randomize_notation(markdown: str, seed: str) -> str:
    """Return `markdown` with other letters for the variables in its formulas."""
    letters = dict(zip("abmstwxj", random.Random(seed).sample("abcdfghjkmnpqrstuvwxyz", 8)))

    def rename_variables(formula: re.Match[str]) -> str:
        return VARIABLE_PATTERN.sub(lambda match: letters.get(match[0], match[0]), formula[0])

    return re.sub(r"\$\$.*?\$\$|\$.*?\$", rename_variables, markdown, flags=re.DOTALL)


def _rename_locals(tree: ast.Module, suffix: str) -> None:
    """Append `suffix` to each variable that a top-level function of `tree` assigns."""
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        parameters = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)} - parameters
        for name in names:
            if name.id in assigned:
                name.id += suffix


def _introduce_error(tree: ast.Module, rng: random.Random) -> None:
    """Exchange + with -, or * with /, in one operation of `tree`, if it has one."""
    opposites = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
    operations = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.BinOp) and type(node.op) in opposites
    ]
    if operations:
        operation = rng.choice(operations)
        operation.op = opposites[type(operation.op)]()

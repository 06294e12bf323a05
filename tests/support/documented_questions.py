"""An assignment that consists of the examples in docs/checks.md, and its sample answers."""

import re

import nbformat
from nbformat.v4 import new_markdown_cell, new_notebook

from lipkit.notebook.filesystem import write_atomically
from tests.support.autograding import make_code_cell
from tests.support.course import REPOSITORY_ROOT
from tests.support.sample_answers import SampleAnswers

NAME = "questions"
QUESTION_IDS = ("figure", "formula", "example", "choices", "proof")
SETUP_SOURCE = """
import matplotlib.pyplot as plt
import numpy as np
from lipkit import checks
checks.expect(globals(), "compute_loss", "example", "choices", "proof")
"""
LABELS = "\nplt.xlabel('n'); plt.ylabel('variance')"
SIZES = "n = np.array([10, 100, 1000])\n"
CASES = {
    "figure_check": SampleAnswers(
        correct=[
            f"{SIZES}plt.scatter(np.log10(n), -np.log10(n)){LABELS}",
            f"for n in 1000, 10, 100:\n    plt.loglog(n, 1 / n, 'x'){LABELS}",
        ],
        incorrect=[
            ("wrong values", f"{SIZES}plt.loglog(n, n**-0.5){LABELS}"),
            ("linear axis", f"{SIZES}plt.semilogx(n, 1 / n){LABELS}"),
            ("no axis label", f"{SIZES}plt.loglog(n, 1 / n)"),
        ],
        undecided=["plt.imshow(np.eye(2))", "print('See my PDF.')"],
    ),
    "formula_check": SampleAnswers(
        correct=[
            "import math\ncompute_loss = lambda y, r: -math.log(r * math.exp(-r * y)) + y**2",
            "def compute_loss(y, r):\n    return sum(a * b - np.log(b) for a, b in zip(y, r))",
        ],
        incorrect=[
            ("wrong sign", "compute_loss = lambda y, r: np.log(r) - r * y"),
            ("wrong formula", "compute_loss = lambda y, r: y / r + np.log(r)"),
            ("wrong formula", "compute_loss = 0"),
        ],
        undecided=["compute_loss = 'r y - log r'", "compute_loss = lambda y, r: 'r y - log r'"],
    ),
    "example_check": SampleAnswers(
        correct=["example = {'A': -np.pi, 'b ': 2}", "example = dict(a=[3], b='-1')"],
        incorrect=[
            ("no counterexample", "example = {'a': 1, 'b': 2}"),
            ("no counterexample", "example = {'a': 0, 'b': -2}"),
            ("not finite", "example = {'a': np.nan, 'b': -2}"),
        ],
        undecided=["example = 1, -1", "example = {'a': 'any positive number', 'b': -1}"],
    ),
    "choices_check": SampleAnswers(
        correct=["choices = {'convex': ' c and (a)'}", "choices = {'convex': {'a', 'C'}}"],
        incorrect=[
            ("wrong choice", "choices = {'convex': 'abcd'}"),
            ("wrong choice", "choices = {'convex': 'A'}"),
            ("wrong choice", "choices = {'convex': []}"),
        ],
        undecided=["choices = {'convex': 'the first and third'}", "choices = {'convex': 'A-C'}"],
    ),
    "proof_check": SampleAnswers(
        correct=["proof = 'h -> e -> g -> b -> a'", "proof = list('EFHBA')"],
        incorrect=[
            ("false step", "proof = 'ECBDFGHA'"),
            ("steps out of order", "proof = 'BEFA'"),
            ("steps out of order", "proof = 'GEBFA'"),
            ("missing step", "proof = 'EBA'"),
        ],
        undecided=["proof = 'Expand the square.'", "proof = set('EBFA')"],
    ),
}


def write_assignment(course_directory):
    """Write the solution notebook under `course_directory`, and return its path."""
    page = (REPOSITORY_ROOT / "docs" / "checks.md").read_text("utf-8")
    sources = re.findall(r"```python\n(.*?)\n```", page, re.DOTALL)
    cells = [make_code_cell("setup", SETUP_SOURCE)]
    for index, question_id in enumerate(QUESTION_IDS):
        answer, test = sources[2 * index : 2 * index + 2]
        points = answer.count("Label:")
        cells += [
            new_markdown_cell(f"### Exercise 11.{index + 1}. A question"),
            make_code_cell(
                question_id, answer, grade=True, solution=True, locked=False, points=points
            ),
            make_code_cell(f"{question_id}_check", test, grade=True, points=0),
        ]
    path = course_directory / "solutions" / NAME / f"{NAME}.ipynb"
    write_atomically(path, nbformat.writes(new_notebook(cells=cells)))
    return path

"""The classroom's assignment with rubric tests: "proof" is partly checked, and "plot" wholly."""

import contextlib

from nbformat import v4

from lipkit.checks.runner import ResultRecorder, record_results
from lipkit.notebook.metadata import get_grade_id, is_rubric_test
from lipkit.notebook.results import serialize_result
from tests.support import classroom, tiny_assignment
from tests.support.course import get_cell

PROOF_SOLUTION = """points = 0, 1  # SOLUTION
secant = 2  # SOLUTION
explanation = "The slope is constant."  # SOLUTION
### BEGIN MARK SCHEME
# 1. Takes two points $x \\ne y$.
#    Label: The points
# 2. Computes the secant.
#    Label: The secant
# 3. Concludes.
#    Label: The conclusion
### END MARK SCHEME"""
PROOF_TEST = """from lipkit import checks

def check_secant():
    if secant is ...:
        raise checks.NotAttempted
    raise checks.Pending

parts = {"The points": lambda: len(set(points)) == 2, "The secant": check_secant}
checks.run("Exercise 1.2", parts)
### BEGIN HIDDEN TESTS
def check_secant_value():
    if secant != 2:
        raise checks.Wrong("wrong secant", f"Divide the rise by the run. Expected {1 + 1}.")

checks.run("Exercise 1.2", {"The secant": check_secant_value})
### END HIDDEN TESTS"""
PLOT_SOLUTION = """heights = [double(1), double(2)]  # SOLUTION
label = "x"  # SOLUTION
### BEGIN MARK SCHEME
# 1. A straight line.
#    Label: The line
# 2. Labelled axes.
#    Label: The labels
### END MARK SCHEME"""
PLOT_TEST = """from lipkit import checks

def check_line():
    if heights is ...:
        raise checks.NotAttempted
    if heights == "unreadable":
        raise checks.Undecided("The check cannot read this figure.")
    if heights != [2, 4]:
        raise checks.Wrong("wrong line", "The line is not the graph of `double`.")

checks.run("Exercise 1.3", {"The line": check_line, "The labels": lambda: label == "x"})"""


def make_plot_answer(heights="[double(1), double(2)]", label="x"):
    return f"heights = {heights}\nlabel = {label!r}"


def make_proof_answer(secant=2, explanation='"""So $\\frac{2}{1}$ is a **bound**."""'):
    return f"points = 1, 2\nsecant = {secant}\nexplanation = {explanation}"


def make_solution(prompt=tiny_assignment.PROMPT, plot_points=2):
    notebook = classroom.make_solution(prompt)
    for cell_id, source, points, test_source in [
        ("proof", PROOF_SOLUTION, 3, PROOF_TEST),
        ("plot", PLOT_SOLUTION, plot_points, PLOT_TEST),
    ]:
        index = notebook.cells.index(get_cell(notebook, cell_id))
        notebook.cells[index : index + 1] = [
            tiny_assignment.make_cell(v4.new_code_cell, cell_id, source, points, solution=True),
            tiny_assignment.make_cell(v4.new_code_cell, f"{cell_id}_check", test_source, 0),
        ]
    return notebook


def fake_autograde(assignment, *args):
    """Do what `tiny_assignment.fake_autograde` does, and run the rubric tests in this process."""
    for student_id, result in tiny_assignment.fake_autograde(assignment, *args):
        namespace = {}
        for cell in result.notebook.cells:
            if is_rubric_test(cell):
                results = []
                with record_results(ResultRecorder(results.append)):
                    exec(assignment.test_sources[get_grade_id(cell)], namespace)
                rows = list(map(serialize_result, results))
                cell.metadata.setdefault("lipkit", {}).update(complete=True, visible=rows)
            elif cell.cell_type == "code":
                with contextlib.suppress(AssertionError, NotImplementedError, SyntaxError):
                    exec(cell.source, namespace)
        yield student_id, result


def add_rubric_tests(classroom, **options):
    """Replace the assignment of `classroom` with `make_solution(**options)`."""
    classroom.write_solution_notebook(make_solution(**options))
    classroom.autograde = fake_autograde
    return classroom

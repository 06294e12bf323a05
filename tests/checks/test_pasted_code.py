"""No expression in a check module solves its exercise when a student pastes it into an answer.

The search inlines local variables. It cannot find a solution that needs a loop or a branch.
"""

import ast
import builtins
import contextlib
import copy
import itertools

import numpy as np
import pytest

from lipkit import checks
from lipkit.checks.call_guard import FIT_FUNCTION_NAMES
from lipkit.notebook.check_modules import find_check_modules
from tests.support.check_runner import (
    SOLUTION_PATHS,
    build_namespace_before,
    execute_source,
    load_sample_answers,
)
from tests.support.course import REPOSITORY_ROOT

pytestmark = pytest.mark.filterwarnings("ignore")

BANNED_NAMES = (*FIT_FUNCTION_NAMES, "Curve", "sample_mse")
# The assignment, the test cell and the answer's name.
EXERCISES = [
    ("03_extension", "ex9_test", "secant_weights"),
    ("04_rates", "ex11_errors_test", "sample_mse"),
    ("07_replication", "ex2_test", "d_max"),
    ("07_replication", "ex2_test", "d_rms"),
    ("08_time_varying", "ex3_test", "predict"),
    ("08_time_varying", "ex5_test", "allowance"),
    ("09_consistency", "again_test", "ever_again"),
]


class VariableInliner(ast.NodeTransformer):
    def __init__(self):
        self.values = {}

    def visit_Name(self, node):
        return self.values.get(node.id, node) if isinstance(node.ctx, ast.Load) else node


def generate_expressions(function_node):
    """Yield each call and operation in the function, as written and with its variables inlined."""
    inliner = VariableInliner()
    for statement in function_node.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Call | ast.BinOp):
                yield node
                yield inliner.visit(copy.deepcopy(node))
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            inliner.values[statement.targets[0].id] = inliner.visit(copy.deepcopy(statement.value))


def generate_answer_sources(module_source, global_names, parameter_count):
    """Yield a lambda for each expression in `module_source`, and each order of its variables."""
    for function_node in ast.walk(ast.parse(module_source)):
        if not isinstance(function_node, ast.FunctionDef):
            continue
        for expression in generate_expressions(function_node):
            nodes = [node for node in ast.walk(expression) if isinstance(node, ast.Name)]
            bound_names = {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
            names = {node.id for node in nodes} - bound_names - global_names
            if len(names) == parameter_count:
                for parameters in itertools.permutations(names):
                    yield f"lambda {', '.join(parameters)}: {ast.unparse(expression)}"


def is_correct(answer, cases):
    with contextlib.suppress(Exception):
        for arguments, expected in cases:
            # The unguarded call is much faster, and rejects almost every expression.
            if not np.allclose(answer(*copy.deepcopy(arguments)), expected):
                return False
        return checks.call(answer, *cases[0][0], ban=BANNED_NAMES) is not None
    return False


@pytest.mark.parametrize(("assignment_name", "test_id", "answer_name"), EXERCISES)
def test_check_module_holds_no_solution(assignment_name, test_id, answer_name):
    model_answer = build_namespace_before(assignment_name, test_id)[answer_name]
    domain = load_sample_answers(assignment_name).DOMAINS[answer_name]
    rng = np.random.default_rng(0)
    inputs = [domain.generate_arguments(rng) for _ in range(10)]
    cases = [(arguments, model_answer(*arguments)) for arguments in inputs]
    assert is_correct(model_answer, cases)

    directory = SOLUTION_PATHS[assignment_name].parent
    paths = [p for p in find_check_modules(REPOSITORY_ROOT).values() if p.parent == directory]
    module_source = "\n".join(path.read_text("utf-8") for path in paths)
    namespace = {"__name__": "__main__", "__package__": "lipkit.checks"}
    execute_source(module_source, namespace)
    global_names = {*namespace, *vars(builtins)}
    sources = sorted({*generate_answer_sources(module_source, global_names, len(inputs[0]))})
    assert sources
    assert [source for source in sources if is_correct(eval(source, namespace), cases)] == []

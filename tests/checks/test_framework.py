"""Tests of `call`, `solved`, `run` and `needs` on small problems that belong to no assignment."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import lipkit as lk
from lipkit import checks
from lipkit.checks import cvxpy_solver, runner
from lipkit.checks.constraints import require_adjacent_pairs, require_all_pairs
from lipkit.notebook.results import CRASHED, PASSED, UNDECIDED
from tests.support.check_runner import execute_source, run_part

X = np.array([0.5, 0.1, 0.9, 0.3, 0.3, 0.75, 0.62, 0.0])
Y = np.array([3.0, -1, 0, 2, -2, 4, 1, 0])
EXPECTED = lk.fit_lipschitz(X, Y, 2).fitted
ALLOWED = 2 * np.abs(X[:, None] - X)  # the largest difference between the values of two rows
ORDER = X.argsort()
LEFT, RIGHT = ORDER[:-1], ORDER[1:]  # the adjacent pairs of rows
FIRST, SECOND = np.triu_indices(len(X), 1)  # all pairs of rows


def make_fitter(constrain, objective=cp.sum_squares, **solve_options):
    """Return an answer that minimizes `objective(y - m)` subject to `constrain(m)`."""

    def fit_values(y):
        m = cp.Variable(len(y))
        problem = cp.Problem(cp.Minimize(objective(y - m)), constrain(m))
        problem.solve(**solve_options)
        assert problem.status == cp.OPTIMAL
        return m.value

    return fit_values


def constrain_adjacent_pairs(m):
    return [cp.abs(m[LEFT] - m[RIGHT]) <= ALLOWED[LEFT, RIGHT]]


def constrain_slack_variables(m):
    slack = cp.Variable(len(LEFT))
    return [slack == m[LEFT] - m[RIGHT], cp.abs(slack) <= ALLOWED[LEFT, RIGHT]]


def constrain_squared_differences(m):
    return [(m[FIRST] - m[SECOND]) ** 2 <= ALLOWED[FIRST, SECOND] ** 2]


def constrain_nearby_pairs(m):
    i, j = np.nonzero(ALLOWED < 1)
    return [m[i] - m[j] <= ALLOWED[i, j]]


def fit_increments(y):
    level, steps = cp.Variable(), cp.Variable(len(y) - 1)
    m = (level + np.tri(len(y), len(y) - 1, -1) @ steps)[ORDER.argsort()]
    cp.Problem(cp.Minimize(cp.sum_squares(y - m)), [cp.abs(steps) <= ALLOWED[LEFT, RIGHT]]).solve()
    return m.value


@pytest.mark.parametrize(
    ("answer", "has_all_pairs", "has_only_adjacent_pairs"),
    [
        (make_fitter(constrain_adjacent_pairs), False, True),
        (make_fitter(constrain_slack_variables), False, True),
        (fit_increments, False, True),
        (make_fitter(constrain_nearby_pairs), False, False),
        (make_fitter(constrain_squared_differences, cp.norm), True, False),
        (make_fitter(lambda m: [m[i] - m <= ALLOWED[i] for i in range(len(X))]), True, False),
        (make_fitter(lambda m: [m[:, None] - m[None, :] <= ALLOWED]), True, False),
    ],
)
def test_solved_finds_constraint_pairs(answer, has_all_pairs, has_only_adjacent_pairs):
    solution = checks.solved(answer, Y, pairs=True)
    assert checks.close(solution.result, EXPECTED)
    for require_pairs, should_pass in (
        (require_all_pairs, has_all_pairs),
        (require_adjacent_pairs, has_only_adjacent_pairs),
    ):
        result = run_part(partial(require_pairs, X, solution.pairs))
        assert (result.outcome == PASSED) == should_pass


def test_solved_rejects_result_that_ignores_the_solution():
    def solve_and_discard(y):
        make_fitter(constrain_adjacent_pairs)(y)
        return EXPECTED

    assert run_part(lambda: checks.solved(solve_and_discard, Y)).mistake == "not from the problem"
    assert run_part(lambda: checks.solved(lambda y: EXPECTED, Y)).mistake == "nothing solved"
    assert run_part(lambda: checks.solved(lambda y: EXPECTED, Y, shortcut=True)).outcome == PASSED


def test_solved_restores_global_state_after_perturbation():
    state = {}

    def fit_curve(y):
        state["values"] = make_fitter(constrain_adjacent_pairs)(y)
        return lambda rows: state["values"][rows]

    rows = np.arange(len(X))
    assert checks.close(checks.solved(fit_curve, Y, at=rows).result(rows), EXPECTED)


@pytest.mark.parametrize("options", [{"solver": "NOT_INSTALLED"}, {"solver": cp.OSQP}])
def test_unusable_solver_passes_with_a_warning(options):
    answer = make_fitter(constrain_adjacent_pairs, cp.norm, **options)
    result = run_part(lambda: checks.solved(answer, Y))
    assert result.outcome == PASSED
    assert "would fail" in result.message

    quadratic_answer = make_fitter(constrain_adjacent_pairs, solver=cp.OSQP)
    assert run_part(lambda: checks.solved(quadratic_answer, Y)).message == ""


@pytest.mark.parametrize("width", [1e-5, 1e-6, 1e-7])
def test_false_optimum_is_detected(monkeypatch, width):
    rng = np.random.default_rng(0)
    x, y, B = width * np.sort(rng.random(12)), rng.normal(0, 0.1, 12), 0.7 / width

    def fit_slopes():
        slopes = cp.Variable(11, bounds=[-B, B])
        m = cp.Variable() + np.clip(x[:, None] - x[:-1], 0, np.diff(x)) @ slopes
        cp.Problem(cp.Minimize(cp.sum_squares(y - m))).solve()
        return m.value

    def check_fit():
        return checks.close(checks.solved(fit_slopes).result, lk.fit_lipschitz(x, y, B).fitted)

    assert run_part(check_fit).outcome == PASSED
    monkeypatch.setattr(cvxpy_solver, "SOLVER_SETTINGS", cvxpy_solver.SOLVER_SETTINGS[:1])
    assert run_part(check_fit).outcome == UNDECIDED


def test_solver_failure_falls_back_to_other_solvers_and_then_to_manual_grading(monkeypatch):
    def check_fit():
        answer = make_fitter(constrain_adjacent_pairs)
        return checks.close(checks.solved(answer, Y).result, EXPECTED)

    failing_settings = {"solver": cp.CLARABEL, "max_iter": 1}
    other_solvers = cvxpy_solver.SOLVER_SETTINGS[3:]
    monkeypatch.setattr(cvxpy_solver, "SOLVER_SETTINGS", (failing_settings, *other_solvers))
    assert run_part(check_fit).outcome == PASSED
    monkeypatch.setattr(cvxpy_solver, "SOLVER_SETTINGS", (failing_settings,))
    assert run_part(check_fit).outcome == UNDECIDED


def test_ban_detects_aliases_and_allows_other_calls():
    alias = partial(lk.fit_bv, B=1)

    def get_mistake(answer, *args, **options):
        return run_part(lambda: checks.call(answer, *args, **options)).mistake

    def use_callback(fit):
        return fit(X, Y)(X) + fit(X, Y).fitted

    assert get_mistake(lambda: alias(X, Y)) == "calls lipkit"
    assert get_mistake(lambda: alias(X, Y), ban=["power_law"]) == ""
    assert get_mistake(lambda: lk.total_variation(X, EXPECTED)) == ""
    assert get_mistake(lambda: lk.Curve([0, 1], [0, 1])(0.5), ban=["Curve"]) == "calls lipkit"
    assert get_mistake(use_callback, alias, ban=["fit_bv", "Curve"]) == ""


@pytest.mark.parametrize(
    ("body", "mistake"),
    [
        ("# YOUR CODE HERE\n    raise NotImplementedError()", "not attempted"),
        ("y = x\n    # YOUR CODE HERE\n    raise NotImplementedError()", "not attempted"),
        ("# YOUR CODE HERE\n    y = x\n    raise NotImplementedError()", "placeholder left in"),
        ("raise NotImplementedError()\n    return x", "placeholder left in"),
        ("import cvxpy\n    raise cvxpy.SolverError", "SolverError"),
        ("assert x == 2", "AssertionError"),
    ],
)
def test_exception_in_answer_is_classified(body, mistake):
    namespace = {"__name__": "__main__"}
    execute_source(f'def f(x):\n    """Text."""\n    {body}', namespace)
    assert run_part(lambda: checks.call(namespace["f"], 1)).mistake == mistake


def test_exception_in_answer_keeps_its_class_and_differs_from_error_in_check():
    with pytest.raises(ValueError):
        checks.call(lambda: int("x"))
    assert run_part(lambda: checks.call(lambda: 1 / 0)).outcome == CRASHED
    assert run_part(lambda: 1 / 0).outcome == UNDECIDED


def test_exception_in_directly_called_answer_is_a_crash():
    namespace = {"__name__": "__main__"}
    execute_source("def f():\n    return 1 / 0", namespace)
    result = run_part(namespace["f"])
    assert (result.outcome, result.mistake) == (CRASHED, "ZeroDivisionError")


def test_failing_check_raises_unless_notebook_is_interactive(monkeypatch):
    parts = {"part": lambda: False}
    with pytest.raises(checks.CheckFailed):
        checks.run("title", parts)
    monkeypatch.setattr(runner, "get_ipython", object)
    monkeypatch.delenv("NBGRADER_EXECUTION", raising=False)
    checks.run("title", parts)
    monkeypatch.setenv("NBGRADER_EXECUTION", "validate")
    with pytest.raises(checks.CheckFailed):
        checks.run("title", parts)


def test_needs_reports_missing_answer_without_raising(capsys):
    def raise_not_implemented(y):
        raise NotImplementedError

    for use_answer in (raise_not_implemented, partial(checks.solved, raise_not_implemented)):
        with checks.needs("Exercise 1.1"):
            use_answer(Y)
        output = capsys.readouterr().out
        assert "uses your answer to Exercise 1.1" in output
        assert "NotImplementedError" not in output


@pytest.mark.parametrize("expression", ["checks.as_array([1.0])", "[1.0][3]"])
def test_exception_in_check_that_a_cell_defines_is_the_authors(expression):
    namespace, results = {"__name__": "__main__", "checks": checks}, []
    source = f"def check_value():\n    {expression}\nchecks.run('title', {{'part': check_value}})"
    with runner.record_results(runner.ResultRecorder(results.append)):
        execute_source(source, namespace)
    assert (results[0].outcome, results[0].mistake) == (UNDECIDED, "error in the check")
    assert expression in results[0].detail


def test_stub_at_the_top_level_of_a_cell_is_not_attempted():
    result = run_part(lambda: execute_source("# YOUR CODE HERE\nraise NotImplementedError()", {}))
    assert result.mistake == "not attempted"


def test_input_of_a_crash_can_be_rerun_in_a_notebook(capsys):
    with pytest.raises(checks.CheckFailed):
        checks.run("title", {"part": lambda: checks.call(lambda y, B: y[B], Y, 20)})
    assert "B = 20" in capsys.readouterr().out
    assert np.array_equal(checks.get_failed_inputs("title", "part")["y"], Y)


def test_expect_renumbers_titles_and_messages():
    def cite_exercise():
        raise checks.Wrong("label", "See Exercise 2.1 and Exercise 2.10.")

    results = []
    with runner.record_results(runner.ResultRecorder(results.append)):
        for numbers in ({"2.1": "4", "2.2": "5"}, None):
            checks.expect({}, numbers=numbers)
            checks.run("Exercise 2.2(a)", {"part": cite_exercise})
    assert [(result.title, result.message) for result in results] == [
        ("Exercise 5(a)", "See Exercise 4 and Exercise 2.10."),
        ("Exercise 2.2(a)", "See Exercise 2.1 and Exercise 2.10."),
    ]

"""Tests of `require_model` on formulations of one Lipschitz fit and one likelihood fit."""

import cvxpy as cp
import numpy as np
import pytest

import lipkit as lk
from lipkit import checks
from lipkit.notebook.results import PASSED, UNDECIDED, WRONG
from tests.support.check_runner import run_part

X = np.array([0.0, 0.15, 0.4, 0.5, 0.8, 1.0])
Y = np.array([1.0, 3, 1, 4, 2, 5])
ALLOWED = 1.5 * np.diff(X)
EXPECTED = lk.fit_lipschitz(X, Y, 1.5).fitted


def compute_violation(fitted):
    return np.max(np.abs(np.diff(fitted)) - ALLOWED)


LEAST_SQUARES = checks.Model(EXPECTED, lambda m: np.sum((Y - m) ** 2), compute_violation)


def run_answer(answer, model=LEAST_SQUARES):
    return run_part(checks.require_model({"part": lambda: None}, answer, model=model)["part"])


def constrain_changes(m):
    return [cp.abs(cp.diff(m)) <= ALLOWED]


def make_answer(objective, constrain=constrain_changes, build_values=lambda: cp.Variable(6)):
    def fit_values():
        m = build_values()
        cp.Problem(cp.Minimize(objective(m)), constrain(m)).solve()
        return m.value

    return fit_values


def sum_squared_errors(m):
    return cp.sum_squares(Y - m)


def build_from_steps():
    steps = cp.Variable(5, bounds=[-ALLOWED, ALLOWED])
    return cp.Variable() + np.tri(6, 5, -1) @ steps


def fit_with_epigraph():
    m, bounds = cp.Variable(6), cp.Variable(6)
    cp.Problem(
        cp.Maximize(-cp.sum(bounds)), [(Y - m) ** 2 <= bounds, *constrain_changes(m)]
    ).solve()
    return m.value


def fit_with_residual_variables():
    m, residuals = cp.Variable(6), cp.Variable(6)
    cp.Problem(cp.Minimize(cp.norm(residuals)), [residuals == Y - m, *constrain_changes(m)]).solve()
    return m.value


def fit_dual():
    multipliers = cp.Variable(5)
    m = Y - np.diff(np.eye(6)) @ multipliers
    cp.Problem(cp.Minimize(cp.sum_squares(m) / 2 + ALLOWED @ cp.abs(multipliers))).solve()
    return m.value


def fit_by_adding_violated_constraints():
    m, gaps = cp.Variable(6), [0]
    while True:
        cp.Problem(
            cp.Minimize(sum_squared_errors(m)), [cp.abs(cp.diff(m))[gaps] <= ALLOWED[gaps]]
        ).solve()
        excess = np.abs(np.diff(m.value)) - ALLOWED
        if excess.max() < 1e-6:
            return m.value
        gaps.append(excess.argmax())


CORRECT_ANSWERS = {
    "plain": make_answer(sum_squared_errors),
    "norm": make_answer(lambda m: cp.norm(Y - m) / 6),
    "expanded": make_answer(lambda m: cp.sum_squares(m) - 2 * Y @ m),
    "scalars": make_answer(
        sum_squared_errors, build_values=lambda: cp.hstack([cp.Variable() for _ in Y])
    ),
    "steps": make_answer(sum_squared_errors, lambda m: [], build_from_steps),
    "redundant range": make_answer(
        sum_squared_errors, lambda m: [*constrain_changes(m), m >= Y.min(), m <= Y.max()]
    ),
    "rounded": lambda: make_answer(sum_squared_errors)().round(3),
    "epigraph": fit_with_epigraph,
    "residuals": fit_with_residual_variables,
}
DUMMY_ANSWERS = {
    "distance": make_answer(lambda m: cp.sum_squares(m - EXPECTED), lambda m: []),
    "expanded distance": make_answer(lambda m: cp.sum_squares(m) - 2 * EXPECTED @ m, lambda m: []),
    "absolute distance": make_answer(lambda m: cp.norm1(m - EXPECTED), lambda m: []),
    "distance with constraints": make_answer(lambda m: cp.sum_squares(m - EXPECTED) + 1),
    "equality": make_answer(sum_squared_errors, lambda m: [m == EXPECTED]),
    "narrow box": make_answer(
        sum_squared_errors, lambda m: [cp.abs(m - EXPECTED) <= 1e-4, *constrain_changes(m)]
    ),
    "half-space": make_answer(sum_squared_errors, lambda m: [(Y - EXPECTED) @ (m - EXPECTED) <= 0]),
    "offset": lambda: EXPECTED + make_answer(cp.sum_squares, lambda m: [])(),
}


@pytest.mark.parametrize("name", CORRECT_ANSWERS)
def test_formulation_of_the_model_passes(name):
    assert run_answer(CORRECT_ANSWERS[name]).outcome == PASSED


@pytest.mark.parametrize("name", DUMMY_ANSWERS)
def test_problem_around_a_computed_value_earns_nothing(name):
    assert run_answer(DUMMY_ANSWERS[name]).mistake == "not the model"


def test_unrecognized_formulation_goes_to_a_marker():
    assert run_answer(fit_dual).outcome == UNDECIDED
    assert run_answer(fit_by_adding_violated_constraints).outcome in (PASSED, UNDECIDED)


def test_wrong_values_on_the_probed_case_cost_only_the_last_part():
    parts = dict.fromkeys(["first", "last"], lambda: None)
    answer = make_answer(sum_squared_errors, lambda m: [])
    parts = checks.require_model(parts, answer, model=LEAST_SQUARES)
    assert [run_part(part).outcome for part in parts.values()] == [PASSED, WRONG]


@pytest.mark.parametrize(
    "objective",
    [lambda m: cp.sum(m) - Y @ cp.log(m), lambda m: cp.sum(cp.kl_div(Y, m))],
    ids=["likelihood", "deviance"],
)
def test_likelihood_is_probed_inside_its_domain(objective):
    expected = lk.fit_likelihood(X, Y, 1.5, "poisson").fitted
    model = checks.Model(expected, lambda m: m.sum() - Y @ np.log(m), compute_violation)
    assert run_answer(make_answer(objective), model).outcome == PASSED
    dummy = make_answer(lambda m: cp.sum(cp.kl_div(expected, m)))
    assert run_answer(dummy, model).mistake == "not the model"

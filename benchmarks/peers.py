"""lipkit's problems, formulated for general-purpose solvers in the fastest form that we found.

Each public function takes the arguments of a lipkit estimator and returns the fitted values.
"""

import cvxpy as cp
import numpy as np
import piqp
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from lipkit._typing import FloatArray


def fit_lipschitz_piqp(x: FloatArray, y: FloatArray, B: float) -> FloatArray:
    knots, knot_indices, w, sums = _aggregate_ties(x, y)
    step_bounds = B * np.diff(knots)
    k = np.arange(len(step_bounds))
    D = _build_difference_matrix(k + 1, k, len(w))
    return _solve_piqp(w, -sums, G=D, h_l=-step_bounds, h_u=step_bounds)[knot_indices]


def fit_bv_piqp(x: FloatArray, y: FloatArray, B: float) -> FloatArray:
    """Solve for the fitted values, followed by one bound on the absolute value of each step."""
    _, knot_indices, w, sums = _aggregate_ties(x, y)
    k = np.arange(len(w) - 1)
    D = _build_difference_matrix(k + 1, k, len(w))
    eye, zeros = sparse.eye(len(k)), np.zeros(len(k))
    G = sparse.bmat([[D, -eye], [-D, -eye], [None, np.ones((1, len(k)))]], format="csc")
    solution = _solve_piqp(np.r_[w, zeros], np.r_[-sums, zeros], G=G, h_u=np.r_[zeros, zeros, B])
    return solution[knot_indices]


def fit_lipschitz_constraint_generation(x: FloatArray, y: FloatArray, B: float) -> FloatArray:
    """Constrain nearest neighbours, then add each point's most violated pair until none is left."""
    n = len(y)
    neighbours = KDTree(x).query(x, 5, p=np.inf)[1][:, 1:]
    pairs = np.c_[np.repeat(np.arange(n), 4), neighbours.ravel()]
    bounds = B * cdist(x, x, "chebyshev")
    while True:
        i, j = np.unique(np.sort(pairs), axis=0).T
        D = _build_difference_matrix(i, j, n)
        f = _solve_piqp(np.ones(n), -y, G=D, h_l=-bounds[i, j], h_u=bounds[i, j])
        violations = np.abs(f[:, None] - f) - bounds
        worst_partners = violations.argmax(axis=1)
        violated = np.flatnonzero(violations[np.arange(n), worst_partners] > 1e-7)
        if not len(violated):
            return f
        pairs = np.r_[np.c_[i, j], np.c_[violated, worst_partners[violated]]]


def fit_likelihood_clarabel(x: FloatArray, y: FloatArray, B: float, family: str) -> FloatArray:
    """Fit the `family` "exponential" or "poisson"."""
    knots, knot_indices, w, sums = _aggregate_ties(x, y)
    f = cp.Variable(len(knots))
    constraints = [cp.diff(f) <= B * np.diff(knots), cp.diff(f) >= -B * np.diff(knots)]
    if family == "exponential":
        loss = sums @ f - w @ cp.log(f)
    else:
        loss = w @ f - sums[sums > 0] @ cp.log(f[sums > 0])
        constraints.append(f >= 0)
    _solve_clarabel(loss, constraints)
    return np.asarray(f.value)[knot_indices]


def fit_varying_clarabel(t: FloatArray, Z: FloatArray, y: FloatArray, B: float) -> FloatArray:
    order, b = t.argsort(), cp.Variable(Z.shape)
    fitted = cp.sum(cp.multiply(b, Z[order]), axis=1)
    step_bounds = np.outer(B * np.diff(t[order]), np.ones(Z.shape[1]))
    loss = cp.sum_squares(fitted - y[order])
    _solve_clarabel(loss, [b[1:] - b[:-1] <= step_bounds, b[:-1] - b[1:] <= step_bounds])
    return np.asarray(fitted.value)[order.argsort()]


def _aggregate_ties(
    x: FloatArray, y: FloatArray
) -> tuple[FloatArray, np.ndarray, FloatArray, FloatArray]:
    """Return the distinct `x`, each row's index among them, their counts, and their sums of `y`."""
    knots, knot_indices, counts = np.unique(x, return_inverse=True, return_counts=True)
    return knots, knot_indices, counts.astype(float), np.bincount(knot_indices, y).astype(float)


def _build_difference_matrix(i: np.ndarray, j: np.ndarray, n: int) -> sparse.csc_matrix:
    """Return the matrix D with `D @ f == f[i] - f[j]` for each vector f of length `n`."""
    rows = np.tile(np.arange(len(i)), 2)
    return sparse.csc_matrix((np.repeat([1.0, -1.0], len(i)), (rows, np.r_[i, j])), (len(i), n))


def _solve_piqp(
    hessian_diagonal: FloatArray, linear_term: FloatArray, **constraints: object
) -> FloatArray:
    solver = piqp.SparseSolver()
    solver.setup(sparse.diags(hessian_diagonal, format="csc"), linear_term, **constraints)
    if (status := solver.solve()) != piqp.PIQP_SOLVED:
        raise RuntimeError(status.name)
    return np.array(solver.result.x)


def _solve_clarabel(loss: cp.Expression, constraints: list[cp.Constraint]) -> None:
    problem = cp.Problem(cp.Minimize(loss), constraints)
    problem.solve(solver=cp.CLARABEL)
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise RuntimeError(problem.status)

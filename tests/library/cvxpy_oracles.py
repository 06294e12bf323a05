"""Helpers for stating each problem directly in cvxpy, independently of lipkit's solvers."""

import warnings
from itertools import combinations

import cvxpy as cp
import numpy as np


def make_problem(seed, d=1):
    """Return (x, y, w, B): unsorted rows with ties, and a bound from tight to inactive."""
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 30)
    x = rng.random((n, d)).round(1 + seed % 2)
    y = rng.standard_t(3, n)
    return x.squeeze(1) if d == 1 else x, y, rng.random(n) + 0.1, 10 ** rng.uniform(-1.5, 1.5)


def minimise_loss(loss, constraints):
    problem = cp.Problem(cp.Minimize(loss), constraints)
    with warnings.catch_warnings(action="ignore"):
        problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    assert problem.status.startswith("optimal")


def enumerate_pairs(n):
    return np.array(list(combinations(range(n), 2))).T


def compute_distances(a, b, norm="max"):
    gaps = np.reshape(a, (len(a), 1, -1)) - np.reshape(b, (1, len(b), -1))
    return np.linalg.norm(gaps, np.inf if norm == "max" else 2, axis=2)


def build_lipschitz_constraints(f, x, B, norm="max"):
    i, j = enumerate_pairs(len(x))
    return [cp.abs(f[i] - f[j]) <= B * compute_distances(x, x, norm)[i, j]]


def solve_least_squares(y, w, build_constraints):
    f = cp.Variable(len(y))
    minimise_loss(w @ cp.square(f - y), build_constraints(f))
    return f.value


def compute_steps(f, x):
    """Return the changes in f between neighbours in x, and a constraint equating f at ties."""
    order = np.argsort(x)
    change = f[order[1:]] - f[order[:-1]]
    return change, cp.multiply(np.diff(x[order]) == 0, change) == 0

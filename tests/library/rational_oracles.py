"""Reference solutions in rational arithmetic, by a textbook method independent of lipkit.

Floats are rationals, so these are the exact answers for the inputs as given.
"""

from fractions import Fraction
from itertools import permutations

import numpy as np

convert_to_fractions = np.vectorize(Fraction, otypes=[object])


def solve_linear(A, b):
    """Solve A v = b by Gauss-Jordan elimination, for a nonsingular A."""
    rows = np.column_stack([A, b])
    for k in range(len(rows)):
        pivot = k + np.flatnonzero(rows[k:, k])[0]
        rows[[k, pivot]] = rows[[pivot, k]]
        rows[k] = rows[k] / Fraction(rows[k, k])
        for other in np.flatnonzero(rows[:, k]):
            if other != k:
                rows[other] = rows[other] - rows[other, k] * rows[k]
    return rows[:, len(rows) :]


def minimise_quadratic(H, g, find_violation):
    """Minimise v'Hv / 2 - g'v by Goldfarb and Idnani's method.

    `find_violation(v)` returns the (a, c) whose a.v <= c is most violated.
    """
    inverse = solve_linear(H, make_identity(len(g)))
    v = inverse @ g
    active, multipliers = np.empty((0, len(g)), object), np.empty(0, object)
    while True:
        a, c = find_violation(v)
        if a @ v <= c:
            return v
        new_multiplier = 0
        while True:
            transformed = active @ inverse
            dual_direction = solve_linear(transformed @ active.T, transformed @ a)[:, 0]
            direction = inverse @ (a - active.T @ dual_direction)
            # Each candidate is a step length, and the index of the constraint that blocks or -1.
            candidates = [
                (multipliers[k] / dual_direction[k], k) for k in np.flatnonzero(dual_direction > 0)
            ]
            if a @ direction > 0:
                candidates.append(((a @ v - c) / (a @ direction), -1))
            length, blocking = min(candidates)
            v = v - length * direction
            multipliers = multipliers - length * dual_direction
            new_multiplier += length
            if blocking < 0:
                active, multipliers = np.vstack([active, a]), np.append(multipliers, new_multiplier)
                break
            active = np.delete(active, blocking, axis=0)
            multipliers = np.delete(multipliers, blocking)


def make_violation_finder(constraints):
    """Return a function that selects the most violated of `constraints`, pairs (a, c), at v."""
    return lambda v: max(constraints, key=lambda pair: pair[0] @ v - pair[1])


def make_identity(n):
    return np.eye(n, dtype=int).astype(object)


def solve_least_squares(y, w, find_violation):
    y, w = convert_to_fractions(y), convert_to_fractions(w)
    return minimise_quadratic(np.diag(w), w * y, find_violation).astype(float)


def solve_lipschitz(x, y, B, w, limits=None):
    x, e = convert_to_fractions(np.reshape(x, (len(y), -1))), make_identity(len(y))
    constraints = [
        (e[i] - e[j], Fraction(B) * abs(x[i] - x[j]).max())
        for i, j in permutations(range(len(y)), 2)
    ]
    if limits:
        constraints += [(-unit, -Fraction(limits[0])) for unit in e]
        constraints += [(unit, Fraction(limits[1])) for unit in e]
    return solve_least_squares(y, w, make_violation_finder(constraints))


def compute_newton_iterate(x, y, B, w, family, f):
    """Minimise the likelihood's quadratic model about f. The result is f only at the optimum."""
    f, y = convert_to_fractions(f), convert_to_fractions(y)
    gradient, curvature = {
        "bernoulli": lambda: ((1 - y) / (1 - f) - y / f, (1 - y) / (1 - f) ** 2 + y / f**2),
        "exponential": lambda: (y - 1 / f, 1 / f**2),
        "poisson": lambda: (1 - y / f, y / f**2 + Fraction(1, 10**9)),
    }[family]()
    limits = (0, 1 if family == "bernoulli" else 10**30)
    weights = convert_to_fractions(w) * curvature
    return solve_lipschitz(x, f - gradient / curvature, B, weights, limits)


def _solve_1d(x, y, w, build_constraints):
    """Fit with equal values at tied x, subject to the list `build_constraints(steps, v)`."""
    order = np.argsort(x)
    steps = np.diff(make_identity(len(y))[order], axis=0)
    ties = [(sign * a, 0) for a in steps[np.diff(x[order]) == 0] for sign in (1, -1)]

    def find_violation(v):
        return make_violation_finder(ties + build_constraints(steps, v))(v)

    return solve_least_squares(y, w, find_violation)


def solve_bounded_variation(x, y, B, w):
    return _solve_1d(x, y, w, lambda steps, v: [(np.sign(steps @ v) @ steps, Fraction(B))])


def solve_monotone(x, y, w):
    return _solve_1d(x, y, w, lambda steps, v: [(-a, 0) for a in steps])


def solve_line(x, y, w):
    design, w = convert_to_fractions(np.c_[np.ones(len(x)), x]), convert_to_fractions(w)
    coefficients = solve_linear(design.T * w @ design, design.T * w @ convert_to_fractions(y))[:, 0]
    return (design @ coefficients).astype(float)


def solve_varying(t, Z, y, B, w):
    """Return the fitted values. A ridge 1e-60 times the smallest weight ensures a unique b."""
    times, groups = np.unique(t, return_inverse=True)
    m, d = len(times), Z.shape[1]
    design = np.zeros((len(y), m, d))
    design[np.arange(len(y)), groups] = Z
    design = convert_to_fractions(design.reshape(len(y), -1))
    y, w, e = convert_to_fractions(y), convert_to_fractions(w), make_identity(m * d)
    step_bounds = Fraction(B) * np.diff(convert_to_fractions(times)).repeat(d)
    constraints = [
        (sign * a, bound) for a, bound in zip(e[d:] - e[:-d], step_bounds) for sign in (1, -1)
    ]
    H = design.T * w @ design + e * w.min() / 2**200
    find_violation = make_violation_finder([(0 * e[0], 0), *constraints])
    b = minimise_quadratic(H, design.T * w @ y, find_violation)
    return (design @ b).astype(float)

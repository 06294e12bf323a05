"""Least squares along a chain of vectors b[i], in terms of the steps u[i] = b[i] - b[i-1]:

    minimise sum over i of  |U[i] b[i] - r[i]|^2 weighted by D[i]
                          + |u[i] - u_targets[i]|^2 weighted by u_weights[i].

Each U[i] is upper triangular with a unit diagonal. Rows are added to it by Givens rotations without
square roots (Gentleman, "Least squares computations by Givens transformations without square
roots", J. Inst. Maths Applics 12, 1973). Unlike the normal equations, they preserve rows of very
different weights, and do not square the condition number. All of b, u, `u_targets` and `u_weights`
are (m, d), and u[0] is b[0] itself.
"""

from typing import NamedTuple

import numpy as np

from .._typing import FloatArray, IntArray
from . import UINT_ONE, compile_cached, iter_batches

CANCELLATION_TOLERANCE = 1e-14  # an entry reduced to this fraction of itself is treated as zero


class TriangularSystems(NamedTuple):
    D: FloatArray  # (m, d)
    U: FloatArray  # (m, d, d)
    r: FloatArray  # (m, d)


class ChainFactors(NamedTuple):
    """The result of eliminating the steps, from the last to the first."""

    gains: FloatArray  # (m, d, d) how u[i, a] depends on b[i-1, :a+1] and b[i, a+1:]
    rotations: FloatArray  # (m, d, d, 6) a row's two (x, cosine, sine) at each pivot, to apply to r


def create_systems(m: int, d: int) -> TriangularSystems:
    """Return m systems in d unknowns that contain no rows."""
    return TriangularSystems(np.zeros((m, d)), np.tile(np.eye(d), (m, 1, 1)), np.zeros((m, d)))


def add_rows(
    Z: FloatArray, y: FloatArray, w: FloatArray, groups: IntArray, systems: TriangularSystems
) -> None:
    """Add each equation Z[i] b = y[i], of weight w[i], to system groups[i]. Z is (n, d)."""
    for start, stop in iter_batches(len(y), Z.shape[1] ** 2 + 10):
        rows = slice(start, stop)
        _add_row_batch(Z[rows], y[rows], w[rows], groups[rows], *systems)


def factorise_chain(systems: TriangularSystems, u_weights: FloatArray, out: ChainFactors) -> None:
    """Eliminate the steps u, and write the factors into `out`."""
    m, d = systems.D.shape
    D, U = systems.D[-1].copy(), systems.U[-1].copy()
    for start, stop in iter_batches(m, 3 * d**3 + 50):
        _eliminate_steps(systems.D, systems.U, u_weights, D, U, *out, m - stop, m - start)


@compile_cached
def _compute_rotation(pivot: float, weight: float, x: float) -> tuple[float, float, float]:
    """Return the new pivot, cosine and sine for adding a row with `weight` and leading entry x."""
    total = pivot + weight * x * x
    return total, pivot / total, weight * x / total


@compile_cached
def _rotate_pair(a: float, b: float, x: float, cosine: float, sine: float) -> tuple[float, float]:
    """Rotate the added row's entry a and the pivot row's entry b, and return both."""
    return a - x * b, cosine * b + sine * a


@compile_cached
def _add_row_batch(
    Z: FloatArray,  # (n, d)
    y: FloatArray,  # (n,)
    w: FloatArray,  # (n,)
    groups: IntArray,  # (n,)
    D: FloatArray,  # this and the next two are the fields of TriangularSystems
    U: FloatArray,
    r: FloatArray,
) -> None:
    d = Z.shape[1]
    row = np.empty(d)
    for i in range(len(y)):
        for c in range(d):
            row[c] = Z[i, c]
        g, weight, response = groups[i], w[i], y[i]
        for p in range(d):
            x = row[p]
            if weight * x * x == 0 or abs(x) < CANCELLATION_TOLERANCE * abs(Z[i, p]):
                continue
            D[g, p], cosine, sine = _compute_rotation(D[g, p], weight, x)
            weight *= cosine
            for c in range(p + 1, d):
                row[c], U[g, p, c] = _rotate_pair(row[c], U[g, p, c], x, cosine, sine)
            response, r[g, p] = _rotate_pair(response, r[g, p], x, cosine, sine)


@compile_cached
def _eliminate_steps(
    system_D: FloatArray,  # (m, d)
    system_U: FloatArray,  # (m, d, d)
    u_weights: FloatArray,  # (m, d)
    D: FloatArray,  # (d,)
    U: FloatArray,  # (d, d); with D, the cost-to-go as a triangular system in b[i]
    gains: FloatArray,  # this and `rotations` are the fields of ChainFactors
    rotations: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Propagate the cost-to-go from b[i] to b[i-1], row by row, for i from stop - 1 to `start`.

    At pivot p a row has lost its first p entries for b[i] and gained as many for b[i-1], so the
    two are packed into one vector. `gains` is packed in the same way.
    """
    d = np.uint64(len(D))
    pivots, diagonal, row = np.empty(d), np.empty(d), np.empty(d)
    for time in range(stop - 1, start - 1, -1):
        i, previous = np.uint64(time), np.uint64(max(time - 1, 0))
        for a in range(d):
            pivots[a], diagonal[a] = u_weights[i, a], 0.0
        for k in range(len(D) - 1, -1, -1):
            weight, first = D[k], np.uint64(k)
            D[k] = system_D[previous, k]
            for c in range(d):
                row[c] = U[first, c]
                U[first, c] = system_U[previous, first, c]
                gains[i, first, c] = -1.0 if c == first else 0.0
            for p in range(first, d):
                x = row[p]
                row[p] = 0.0
                pivots[p], cosine, sine = _compute_rotation(pivots[p], weight, x)
                weight *= cosine
                rotations[i, first, p, 0], rotations[i, first, p, 1] = x, cosine
                rotations[i, first, p, 2] = sine
                diagonal[p] = cosine * diagonal[p] + sine * x  # 1 + gains[i, p, p], more precisely
                for c in range(first, d):
                    row[c], gains[i, p, c] = _rotate_pair(row[c], gains[i, p, c], x, cosine, sine)
            for p in range(first, d):
                x = row[p]
                D[p], cosine, sine = _compute_rotation(D[p], weight, x)
                weight *= cosine
                rotations[i, first, p, 3], rotations[i, first, p, 4] = x, cosine
                rotations[i, first, p, 5] = sine
                for c in range(p + UINT_ONE, d):
                    row[c], U[p, c] = _rotate_pair(row[c], U[p, c], x, cosine, sine)
        for a in range(d):
            gains[i, a, a] = diagonal[a]


@compile_cached
def solve_chain(
    gains: FloatArray, rotations: FloatArray, r: FloatArray, u_targets: FloatArray, u: FloatArray
) -> None:
    """Write the optimal steps into u, given r (m, d) and the two fields of ChainFactors."""
    m, d = u.shape
    rhs = r[m - 1].copy()  # the right-hand side of the cost-to-go
    for time in range(m - 1, -1, -1):
        i, previous = np.uint64(time), np.uint64(max(time - 1, 0))
        for row in range(d - 1, -1, -1):
            k = np.uint64(row)
            response = rhs[k]
            u[i, k], rhs[k] = u_targets[i, k], r[previous, k]
            for p in range(k, np.uint64(d)):
                rotation = rotations[i, k, p, 0], rotations[i, k, p, 1], rotations[i, k, p, 2]
                response, u[i, p] = _rotate_pair(response, u[i, p], *rotation)
            for p in range(k, np.uint64(d)):
                rotation = rotations[i, k, p, 3], rotations[i, k, p, 4], rotations[i, k, p, 5]
                response, rhs[p] = _rotate_pair(response, rhs[p], *rotation)
    b = np.zeros(d)
    for time in range(m):
        for row in range(d - 1, -1, -1):
            i, a = np.uint64(time), np.uint64(row)
            step = u[i, a]
            for c in range(np.uint64(d)):
                step -= gains[i, a, c] * b[c]
            u[i, a] = step
            b[a] += step


@compile_cached
def apply_steps(U: FloatArray, r: FloatArray, b: FloatArray, u: FloatArray) -> None:
    """Add the cumulative sum of u to b, and subtract U times that change from the residuals r."""
    m, d = u.shape
    change = np.zeros(d)
    for i in range(np.uint64(m)):
        for row in range(d - 1, -1, -1):
            a = np.uint64(row)
            change[a] += u[i, a]
            b[i, a] += change[a]
            product = 0.0
            for c in range(a, np.uint64(d)):
                product += U[i, a, c] * change[c]
            r[i, a] -= product

"""Weighted least squares under a Lipschitz bound in any dimension:

    minimise sum w[i] (f[i] - y[i])^2
    subject to f[i] - f[j] <= B |x[i] - x[j]|,  lower <= f <= upper.

Start from f = y, and activate violated constraints (see `constraint_forest`) until none is left.
Each point has a short list of candidate partners, which is cheap to scan. When a scan finds few
violations, a search of all the points (see `kd_tree`) finds more, and finally proves that there
are none. Memory is O(nd).

A limit is an edge from a point to its anchor: an extra node at zero, with too much weight to move.
"""

import numpy as np
from numpy.typing import NDArray

from .._typing import FloatArray, IntArray
from . import ConvergenceError, compile_cached, constraint_forest, kd_tree

SEARCH_SLOTS = 3  # a point's candidates that come from searches
NEIGHBOUR_SLOTS = 9  # and those that are its nearest neighbours, used only if B is tight
TIGHT_FRACTION = 0.3  # B is tight if more than this fraction of consecutive pairs violate it
MIN_SCAN_YIELD = 0.5  # search again once a scan finds under this fraction of the last search
MIN_EUCLIDEAN_SCAN_YIELD = 0.05  # a Euclidean search takes about ten times as long
MAX_SKIPPED_FRACTION = 0.75  # a search that could skip a larger fraction of the points
SEARCH_STRIDE = 8  # includes one in this many of them regardless
ANCHOR_WEIGHT = 1e40  # relative to the largest weight
MAX_SCANS = 100  # before constraints with negative multipliers are dropped
MAX_SEARCHES = 10_000


class ActiveSetSolver:
    """The solver for the n points of `tree`. Each solve is warm-started from the previous one."""

    def __init__(self, tree: kd_tree.KDTree, B: float, lower: float, upper: float) -> None:
        self.tree, self.lower, self.upper = tree, lower, upper
        self.B = min(B, kd_tree.MAX_SLOPE)
        self.has_limits = lower > -np.inf or upper < np.inf
        n = len(tree.points)
        self.nodes = constraint_forest.create_nodes(2 * n if self.has_limits else n)
        self.scratch = np.empty(len(self.nodes) + 1, np.int64)
        # Both are (n, slots). An empty slot holds the point's own index.
        slot_count = SEARCH_SLOTS + NEIGHBOUR_SLOTS
        self.candidates = np.arange(n, dtype=np.uint32).repeat(slot_count).reshape(n, -1)
        self.candidate_bounds = np.zeros(self.candidates.shape)  # B times the distance to each
        self.has_neighbours = False
        self.insert_counts = np.zeros(n, np.int64)  # candidates that searches have given each point
        self.scan_buffers = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n), np.empty(n)
        self.tolerance = 0.0  # a smaller violation is rounding error

    def project_values(self, y: FloatArray, w: FloatArray) -> FloatArray:
        """Return the minimiser f (n,) for y (n,) and w (n,), all in the order of `tree.points`."""
        n = len(y)
        self.nodes["y"][:n] = y
        self.nodes["w"][:n] = w
        self.nodes["w"][n:] = ANCHOR_WEIGHT * w.max()
        constraint_forest.update_all_sums(self.nodes, self.scratch)
        f = y.clip(self.lower, self.upper)
        if f.min() == f.max():
            return f
        y_scale = np.abs(f).max() + 1e-10 * np.abs(y).max()  # anchors do move very slightly
        if not self.has_neighbours and self._is_bound_tight(f):
            self._add_neighbour_candidates()
        violation_count = n
        min_yield = MIN_EUCLIDEAN_SCAN_YIELD if self.tree.euclidean else MIN_SCAN_YIELD
        for iteration in range(MAX_SEARCHES):
            self.tolerance = 4e-15 * y_scale + 2e-13 * min(np.abs(f).max(), y_scale)
            while constraint_forest.drop_constraints(self.nodes, self.tolerance, self.scratch):
                violation_count = max(violation_count, 1)
            f = self._compute_values()
            if not violation_count:
                return f
            for _ in range(MAX_SCANS):
                threshold = min_yield * violation_count
                if not (self._enforce_limits(f) or self._enforce_candidates(f, threshold)):
                    if violation_count := self._search_violations(f, iteration):
                        self._enforce_candidates(f, 0)
                    break
                f = self._compute_values()
        raise ConvergenceError(f"the active-set solver did not converge in {MAX_SEARCHES} searches")

    def _is_bound_tight(self, f: FloatArray) -> bool:
        gaps = kd_tree.compute_distances(self.tree, self.tree.points[1:], np.arange(len(f) - 1))
        return bool(np.mean(np.abs(np.diff(f)) > self.B * gaps) > TIGHT_FRACTION)

    def _add_neighbour_candidates(self) -> None:
        neighbours = kd_tree.find_neighbours(self.tree, NEIGHBOUR_SLOTS)
        self.candidates[:, SEARCH_SLOTS:] = neighbours
        for slot, indices in enumerate(neighbours.T.copy(), SEARCH_SLOTS):
            distances = kd_tree.compute_distances(self.tree, self.tree.points, indices)
            self.candidate_bounds[:, slot] = self.B * distances
        self.has_neighbours = True

    def _compute_values(self) -> FloatArray:
        f = np.empty(len(self.nodes))
        constraint_forest.compute_values(self.nodes, f, self.scratch)
        return f[: len(self.tree.points)]

    def _add_constraints(
        self, highs: IntArray, lows: IntArray, bounds: FloatArray, slacks: FloatArray
    ) -> None:
        """Activate f[highs[k]] - f[lows[k]] <= bounds[k] for each k < len(slacks)."""
        order = slacks.argsort()  # resolving the largest violations first resolves many others
        start = 0
        while start < len(order):
            start = constraint_forest.add_constraints(
                self.nodes, highs, lows, bounds, order, start, self.tolerance, self.scratch
            )

    def _enforce_limits(self, f: FloatArray) -> bool:
        """Activate the limits that f (n,) violates, and return whether there were any."""
        if not self.has_limits:
            return False
        n, lower, upper = len(f), self.lower, self.upper
        above = np.flatnonzero(f > upper + 2 * self.tolerance)
        below = np.flatnonzero(f < lower - 2 * self.tolerance)
        self._add_constraints(above, n + above, np.full(len(above), upper), upper - f[above])
        self._add_constraints(n + below, below, np.full(len(below), -lower), f[below] - lower)
        return len(above) + len(below) > 0

    def _enforce_candidates(self, f: FloatArray, threshold: float) -> bool:
        """Activate each point's most violated candidate, if there are more than `threshold`."""
        highs, lows, bounds, slacks = self.scan_buffers
        count = _scan_candidates(
            f, self.candidates, self.candidate_bounds, 2 * self.tolerance, *self.scan_buffers
        )
        if count <= threshold:
            return False
        self._add_constraints(highs, lows, bounds, slacks[:count])
        return True

    def _search_violations(self, f: FloatArray, iteration: int) -> int:
        """Add a candidate for each point that lies below another's cone, and return their count.

        The high end of an edge may be skipped: a cone above it is at least as far above the low
        end. But if nearly all were skipped, each search would find only one or two violations.
        """
        skipped = np.zeros(len(f), bool)
        constraint_forest.mark_high_ends(self.nodes, skipped)
        if np.count_nonzero(skipped) > MAX_SKIPPED_FRACTION * len(f):
            skipped[iteration % SEARCH_STRIDE :: SEARCH_STRIDE] = False
        (rows,) = (~skipped).nonzero()
        x = self.tree.points.take(rows, axis=0)
        apexes = kd_tree.find_violations(self.tree, f, self.B, x, f.take(rows) + 3 * self.tolerance)
        bounds = self.B * kd_tree.compute_distances(self.tree, x, apexes)
        return _insert_candidates(
            rows, apexes, bounds, self.insert_counts, self.candidates, self.candidate_bounds
        )


@compile_cached
def _insert_candidates(
    rows: IntArray,  # (q,) the points that were searched
    apexes: IntArray,  # (q,) the new candidate of each, or -1
    bounds: FloatArray,  # (q,)
    insert_counts: IntArray,  # (n,)
    candidates: NDArray[np.uint32],  # (n, slots)
    candidate_bounds: FloatArray,  # (n, slots)
) -> int:
    """Write each apex into the oldest search slot of its row, and return the number written."""
    count = 0
    for k, i in enumerate(rows):
        if apexes[k] >= 0:
            slot = insert_counts[i] % SEARCH_SLOTS
            candidates[i, slot], candidate_bounds[i, slot] = apexes[k], bounds[k]
            insert_counts[i] += 1
            count += 1
    return count


@compile_cached
def _scan_candidates(
    f: FloatArray,  # (n,)
    candidates: NDArray[np.uint32],  # (n, slots)
    candidate_bounds: FloatArray,  # (n, slots)
    tolerance: float,
    highs: IntArray,  # (n,), like the next three: outputs, for `_add_constraints`
    lows: IntArray,
    bounds: FloatArray,
    slacks: FloatArray,
) -> int:
    """List each point's largest violation beyond `tolerance`, and return the number listed."""
    violations, rows = np.empty(len(f)), np.empty(len(f), np.uint64)
    row_count = np.uint64(0)
    for i in range(np.uint64(len(f))):
        largest = tolerance
        for k in range(SEARCH_SLOTS + NEIGHBOUR_SLOTS):
            violation = abs(f[candidates[i, k]] - f[i]) - candidate_bounds[i, k]
            largest = violation if violation > largest else largest
        violations[i], rows[row_count] = largest, i
        row_count += np.uint64(largest > tolerance)  # otherwise the next point overwrites it
    count = np.uint64(0)
    for i in rows[:row_count]:
        slot = 0
        for k in range(SEARCH_SLOTS + NEIGHBOUR_SLOTS):
            violation = abs(f[candidates[i, k]] - f[i]) - candidate_bounds[i, k]
            slot = k if violation == violations[i] else slot
        j = candidates[i, slot]
        is_higher = f[j] > f[i]
        highs[count] = j if is_higher else i
        lows[count] = i if is_higher else j
        bounds[count], slacks[count] = candidate_bounds[i, slot], -violations[i]
        count += np.uint64((j > i) | (violations[j] != violations[i]))  # list a mutual pair once
    return int(count)

"""The highest of the cones f[j] - B |x - points[j]| at a given x, found through a k-d tree.

That maximum is the lower envelope at x (McShane, "Extension of range of functions", Bull. Amer.
Math. Soc. 40, 1934). At a data point, its apex j also gives the most violated constraint.

In the max norm a cone is the lowest of 2d planes,

    f[j] - B |x - p| = min over axes a and signs s of  (f[j] + s B p[a]) - s B x[a],

whose slopes are the same for all cones. So a group of cones lies under the cone made of their
highest planes, and so do their Euclidean versions. Each node of the tree stores those planes for
its children contiguously, to test them all at once. Euclidean cones also lie under the highest
apex, less B times the distance to the group's bounding box.

Neither bound is close where f has slope B in the Euclidean norm. So each group also has a linear
upper bound f[j] <= a + g . (p - z) around the centre z of its box. With r = |x - z| and
u = (x - z) / r, convexity gives |x - p| >= r - u . (p - z), and therefore

    f[j] - B |x - p| <= a - B r + (g + B u) . (p - z),   whose last term is small if g is near -B u.

Throughout, f is (n,) in the order of `tree.points`, and the queries x are (q, d).
"""

from typing import NamedTuple

import numpy as np

from .._typing import FloatArray, IntArray
from . import UINT_ONE, compile_cached, compile_inline, iter_batches

FANOUT = 16  # the children of a node
MAX_SLOPE = 1e190  # a steeper cone could overflow, and selects the same apex
RELATIVE_TOLERANCE = 4e-15
LINEAR_BOUND_TOLERANCE = 1e-13  # relative to the planes' largest magnitude
GRADIENT_SWEEPS = 3  # of coordinate descent on the least-squares problem for g
NEIGHBOUR_RADIUS = 0.5  # as a fraction of a leaf's width
APEX_DAMPING = 0.5  # the fraction of a violation by which its apex is expected to fall
# The powers of two up to 2^35 leave different remainders by 37, so entry 2^k % 37 is k.
BIT_INDICES = np.zeros(37, np.uint64)
BIT_INDICES[2 ** np.arange(FANOUT) % 37] = np.arange(FANOUT)


class KDTree(NamedTuple):
    points: FloatArray  # (n, d), ordered so that each aligned range of FANOUT ** k is one subtree
    order: IntArray  # (n,) the original index of each point
    levels: IntArray  # (depth + 1,) the first node of each level, leaves first; then the node count
    euclidean: bool
    boxes: FloatArray  # the planes for f = 0 and B = 1: each child's maximum of p[a] and of -p[a]


def build_tree(points: FloatArray, euclidean: bool) -> KDTree:
    """Split `points` (n, d) recursively along their widest axis, at node boundaries."""
    order = np.arange(len(points))
    node_counts = [-(-len(points) // FANOUT)]
    while node_counts[-1] > 1:
        node_counts.append(-(-node_counts[-1] // FANOUT))
    boundaries = np.array([0, len(points)])
    while len(boundaries) <= node_counts[0]:
        splits = np.empty(len(boundaries) - 1, np.int64)
        _split_ranges(points, order, boundaries, splits)
        boundaries = np.union1d(boundaries, splits)
    points, levels = points.take(order, axis=0), np.cumsum([0, *node_counts])
    boxes, _ = _build_planes(points, levels, np.zeros(len(order)), 1.0)
    return KDTree(points, order, levels, euclidean, boxes)


def compute_distances(tree: KDTree, x: FloatArray, indices: IntArray) -> FloatArray:
    """Return the distance (q,) from each x[i] to tree.points[indices[i]]."""
    distances = np.empty(len(x))
    _fill_distances(tree.points, tree.euclidean, x, indices, distances)
    return distances


def find_highest_cones(
    tree: KDTree, f: FloatArray, B: float, x: FloatArray, thresholds: FloatArray | None = None
) -> IntArray:
    """Return the apex (q,) of the highest cone at each x[i]; -1 if none exceeds thresholds[i]."""
    thresholds = np.full(len(x), -np.inf) if thresholds is None else thresholds
    return _query_tree(tree, f, B, x, thresholds, 1, 0.0)[:, 0]


def find_violations(
    tree: KDTree, f: FloatArray, B: float, x: FloatArray, thresholds: FloatArray
) -> IntArray:
    """Return apexes (q,) like `find_highest_cones`, but lower each cone whenever it is returned.

    That spreads the queries over different apexes. All are -1 only if no cone exceeds a threshold.
    """
    return _query_tree(tree, f.copy(), B, x, thresholds, 1, APEX_DAMPING)[:, 0]


def find_neighbours(tree: KDTree, count: int) -> IntArray:
    """Return each point's nearest neighbours (n, count) in a radius, padded with its own index."""
    points = tree.points
    indices = np.arange(len(points))
    extremes = tree.boxes[: tree.levels[1]].max(axis=2)
    sides = extremes[:, 0:-1:2] + extremes[:, 1::2]
    widths = np.linalg.norm(sides, 2 if tree.euclidean else np.inf, axis=1)
    radii = NEIGHBOUR_RADIUS * widths[indices // FANOUT]
    # Of cones with equal apexes, the nearest is the highest.
    nearest = _query_tree(tree, np.zeros(len(points)), 1.0, points, -radii, count + 1, 0.0)[:, 1:]
    return np.where(nearest < 0, indices[:, None], nearest)


def _query_tree(
    tree: KDTree, f: FloatArray, B: float, x: FloatArray, floor: FloatArray, k: int, damping: float
) -> IntArray:
    """Return the apexes (q, k) of the k highest cones above `floor` (q,), padded with -1."""
    points, _, levels, euclidean, boxes = tree
    slope = min(B, MAX_SLOPE)
    planes, scale = _build_planes(points, levels, f, slope)
    linear_bounds = np.zeros((levels[-2] if euclidean else 0, points.shape[1] + 1))
    if euclidean:
        _fill_linear_bounds(points, levels, f, slope, linear_bounds)
        linear_bounds[:, -1] += LINEAR_BOUND_TOLERANCE * scale
    cones = planes, linear_bounds, scale, f, slope
    apexes = np.empty((len(x), k), np.int64)
    for start, stop in iter_batches(len(x), points.size // 4 + 100):
        batch = x[start:stop], floor[start:stop], apexes[start:stop]
        _search_tree(points, levels, euclidean, boxes, *cones, damping, *batch)
    return apexes


def _build_planes(
    points: FloatArray, levels: IntArray, f: FloatArray, B: float
) -> tuple[FloatArray, float]:
    """Return planes (nodes, 2d + 1, FANOUT), as heights at points[0], and their largest magnitude.

    The last plane of each child has no slope, and holds its highest apex.
    """
    planes = np.empty((levels[-1], 2 * points.shape[1] + 1, FANOUT))
    return planes, _fill_planes(points, levels, f, B, planes)


def compute_max_slope(tree: KDTree, f: FloatArray) -> float:
    """Return the largest slope of f between two points; infinite if f differs at equal points.

    Each iteration takes the steepest of the pairs that violate the previous iteration's slope
    (Dinkelbach, "On nonlinear fractional programming", Management Science 13, 1967).
    """
    slope = 0.0
    partners = np.roll(np.arange(len(f)), 1)  # consecutive points are a good first guess
    while slope < np.inf:
        rows = np.flatnonzero((partners >= 0) & (f[partners] != f))
        differences = np.abs(f[partners[rows]] - f[rows])
        distances = compute_distances(tree, tree.points[rows], partners[rows])
        with np.errstate(divide="ignore", over="ignore"):
            new_slope = (differences / distances).max(initial=0.0)
        if new_slope <= slope:
            break
        slope = float(new_slope)
        # Without a margin, a linear f would have every pair tied, and the search could prune none.
        partners = find_highest_cones(tree, f, slope * (1 + 1e-12), tree.points, thresholds=f)
    return slope


@compile_cached
def _split_ranges(points: FloatArray, order: IntArray, ranges: IntArray, splits: IntArray) -> None:
    """Partition each order[ranges[i]:ranges[i + 1]] longer than a leaf, and set splits[i]."""
    for i in range(len(splits)):
        start, stop = ranges[i], ranges[i + 1]
        splits[i] = start
        if stop - start <= FANOUT:
            continue
        widest_axis, width = 0, 0.0
        for axis in range(points.shape[1]):
            minimum, maximum = np.inf, -np.inf
            for k in range(start, stop):
                minimum = min(minimum, points[order[k], axis])
                maximum = max(maximum, points[order[k], axis])
            if maximum - minimum > width:
                widest_axis, width = axis, maximum - minimum
        child_size = FANOUT
        while child_size * FANOUT < stop - start:
            child_size *= FANOUT
        child_count = (stop - start + child_size - 1) // child_size
        splits[i] = start + child_size * (child_count // 2)
        _partition_indices(points[:, widest_axis], order, start, stop - 1, splits[i])


@compile_cached
def _partition_indices(keys: FloatArray, order: IntArray, first: int, last: int, k: int) -> None:
    """Partition order[first : last + 1] by `keys` (n,) about position k, by Hoare's quickselect."""
    while first < last:
        pivot = keys[order[k]]
        i, j = first, last
        while i <= j:
            while keys[order[i]] < pivot:
                i += 1
            while keys[order[j]] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i += 1
                j -= 1
        if j < k:
            first = i
        if k < i:
            last = j


@compile_inline
def _compute_distance(x: FloatArray, i: int, points: FloatArray, j: int, euclidean: bool) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        gap = abs(x[i, axis] - points[j, axis])
        total = total + gap * gap if euclidean else max(total, gap)
    return np.sqrt(total) if euclidean else total


@compile_cached
def _fill_distances(
    points: FloatArray, euclidean: bool, x: FloatArray, indices: IntArray, distances: FloatArray
) -> None:
    for i in range(len(x)):
        distances[i] = _compute_distance(x, i, points, indices[i], euclidean)


@compile_cached
def _update_parent(planes: FloatArray, levels: IntArray, level: int, k: int) -> None:
    """Copy the highest planes of node k on `level` to its entry in its parent."""
    for side in range(planes.shape[1]):
        maximum = -np.inf
        for child in range(FANOUT):
            maximum = max(maximum, planes[levels[level] + k, side, child])
        planes[levels[level + 1] + k // FANOUT, side, k % FANOUT] = maximum


@compile_cached
def _fill_planes(
    points: FloatArray, levels: IntArray, f: FloatArray, B: float, planes: FloatArray
) -> float:
    n, d = points.shape
    scale = 0.0
    for level in range(1, len(levels)):  # the last node on a level may lack children
        planes[levels[level] - 1] = -np.inf
    for axis in range(d):
        for j in range(n):
            shift = B * (points[j, axis] - points[0, axis])
            planes[j // FANOUT, 2 * axis, j % FANOUT] = f[j] + shift
            planes[j // FANOUT, 2 * axis + 1, j % FANOUT] = f[j] - shift
            scale = max(scale, abs(f[j]) + abs(shift))
    for j in range(n):
        planes[j // FANOUT, 2 * d, j % FANOUT] = f[j]
    for level in range(len(levels) - 2):
        for k in range(levels[level + 1] - levels[level]):
            _update_parent(planes, levels, level, k)
    return scale


@compile_cached
def _fill_linear_bounds(
    points: FloatArray, levels: IntArray, f: FloatArray, B: float, linear_bounds: FloatArray
) -> None:
    """Set a row of `linear_bounds` to g (d,) and then a, for each node except the root."""
    n, d = points.shape
    residuals, coordinates = np.empty(n), np.empty((d, n))
    for level in range(len(levels) - 2):
        size = FANOUT ** (level + 1)
        for k in range(levels[level + 1] - levels[level]):
            start, stop, node = k * size, min(k * size + size, n), levels[level] + k
            for axis in range(d):
                minimum, maximum = np.inf, -np.inf
                for j in range(start, stop):
                    coordinates[axis, j] = points[j, axis] - points[0, axis]
                    minimum = min(minimum, coordinates[axis, j])
                    maximum = max(maximum, coordinates[axis, j])
                for j in range(start, stop):
                    coordinates[axis, j] -= (minimum + maximum) / 2
            for j in range(start, stop):
                residuals[j] = f[j]
            for step in range(GRADIENT_SWEEPS * d):
                axis, total, squares, products = step % d, 0.0, 0.0, 0.0
                residual_total = 0.0
                for j in range(start, stop):
                    p, residual = coordinates[axis, j], residuals[j] - f[start]
                    total, squares = total + p, squares + p * p
                    residual_total, products = residual_total + residual, products + p * residual
                variance = squares - total * total / (stop - start)
                change = (products - total * residual_total / (stop - start)) / variance
                old = linear_bounds[node, axis]
                new = min(max(old + change, -B), B) if np.isfinite(change) else old
                linear_bounds[node, axis] = new
                for j in range(start, stop):
                    residuals[j] -= (new - old) * coordinates[axis, j]
            linear_bounds[node, d] = residuals[start:stop].max()


@compile_cached
def _shift_cone(planes: FloatArray, levels: IntArray, f: FloatArray, j: int, drop: float) -> None:
    """Lower f[j] by `drop`, and update the planes of its leaf and of every ancestor."""
    f[j] -= drop
    for side in range(planes.shape[1]):
        planes[j // FANOUT, side, j % FANOUT] -= drop
    for level in range(len(levels) - 2):
        j //= FANOUT
        _update_parent(planes, levels, level, j)


@compile_inline
def _mask_children(planes: FloatArray, node: int, shifts: FloatArray, cutoff: float) -> np.int64:
    """Return a bit mask of the children of `node` whose planes all exceed `cutoff` at the query."""
    mask = np.int64(-1)
    for axis in range(np.uint64(len(shifts))):
        falling, rising = axis + axis, axis + axis + UINT_ONE
        high, low = cutoff + shifts[axis], cutoff - shifts[axis]
        axis_mask = np.int64(0)
        for child in range(np.uint64(planes.shape[2])):  # a loop to FANOUT would not be vectorised
            is_above = (planes[node, falling, child] > high) & (planes[node, rising, child] > low)
            axis_mask |= np.int64(is_above) << np.int64(child)
        mask &= axis_mask
    return mask


@compile_inline
def _compute_bound(planes: FloatArray, node: int, child: int, shifts: FloatArray) -> float:
    """Return the lowest plane of `child` at the query, which is an upper bound on its cones."""
    bound = np.inf
    for axis in range(len(shifts)):
        falling, rising = planes[node, 2 * axis, child], planes[node, 2 * axis + 1, child]
        bound = min(bound, falling - shifts[axis], rising + shifts[axis])
    return bound


@compile_inline
def _compute_box_distance(boxes: FloatArray, node: int, child: int, offsets: FloatArray) -> float:
    """Return the Euclidean distance from points[0] + `offsets` (d,) to the box of `child`."""
    total = 0.0
    for axis in range(len(offsets)):
        maximum, minimum = boxes[node, 2 * axis, child], -boxes[node, 2 * axis + 1, child]
        total += max(offsets[axis] - maximum, minimum - offsets[axis], 0.0) ** 2
    return np.sqrt(total)


@compile_inline
def _compute_linear_bound(
    boxes: FloatArray, node: int, child: int, row: FloatArray, offsets: FloatArray, B: float
) -> float:
    """Return the bound on the Euclidean cones of `child` that its `row` of linear bounds gives."""
    total = 0.0
    for axis in range(len(offsets)):
        centre = (boxes[node, 2 * axis, child] - boxes[node, 2 * axis + 1, child]) / 2
        total += (offsets[axis] - centre) ** 2
    if not total > 1e-300:
        return np.inf
    distance = np.sqrt(total)
    bound = row[-1] - B * distance * (1 - LINEAR_BOUND_TOLERANCE)
    for axis in range(len(offsets)):
        maximum, minimum = boxes[node, 2 * axis, child], -boxes[node, 2 * axis + 1, child]
        direction = (offsets[axis] - (maximum + minimum) / 2) / distance
        bound += abs(row[axis] + B * direction) * (maximum - minimum) / 2
    return bound


@compile_cached
def _search_tree(
    points: FloatArray,  # this and the next three are fields of KDTree
    levels: IntArray,
    euclidean: bool,
    boxes: FloatArray,
    planes: FloatArray,  # this and `scale` are from `_build_planes`
    linear_bounds: FloatArray,  # (nodes, d + 1), or empty in the max norm
    scale: float,
    f: FloatArray,  # (n,), modified like `planes` if `damping` is not zero
    B: float,
    damping: float,
    x: FloatArray,  # (q, d)
    thresholds: FloatArray,  # (q,)
    apexes: IntArray,  # (q, count) output, highest first
) -> None:
    """Find the highest cones at each row of x, by depth-first branch and bound."""
    d = np.uint64(points.shape[1])
    offsets, shifts = np.empty(d), np.empty(d)  # x[i] - points[0], and B times that
    count = apexes.shape[1]
    values, distances = np.empty(count), np.empty(count)  # of the best apexes so far
    # The stack of nodes to visit: each one's level, index on that level, and upper bound.
    stack_level = np.empty(FANOUT * len(levels), np.int64)
    stack_index = np.empty(FANOUT * len(levels), np.uint64)
    stack_bound = np.empty(FANOUT * len(levels))
    for i in range(np.uint64(len(x))):
        for k in range(count):
            apexes[i, k], values[k], distances[k] = -1, thresholds[i], 0.0
        cutoff = thresholds[i] - RELATIVE_TOLERANCE * scale
        for axis in range(d):
            offsets[axis] = x[i, axis] - points[0, axis]
            shifts[axis] = B * offsets[axis]
        stack_level[0], stack_index[0], stack_bound[0] = len(levels) - 2, 0, np.inf
        stack_size = 1
        while stack_size:
            stack_size -= 1
            if stack_bound[stack_size] < cutoff:
                continue
            level, index = stack_level[stack_size], stack_index[stack_size]
            node = np.uint64(levels[level]) + index
            start = stack_size
            mask = _mask_children(planes, node, shifts, cutoff)
            while mask:
                bit = mask & -mask
                mask -= bit
                child = BIT_INDICES[np.uint64(bit) % np.uint64(len(BIT_INDICES))]
                j = np.uint64(FANOUT) * index + child
                if level > 0:
                    bound = _compute_bound(planes, node, child, shifts)
                    if euclidean:
                        drop = B * _compute_box_distance(boxes, node, child, offsets)
                        bound = min(bound, planes[node, -1, child] - drop)
                        if bound < cutoff:
                            continue
                        row = linear_bounds[np.uint64(levels[level - 1]) + j]
                        bound = min(
                            bound, _compute_linear_bound(boxes, node, child, row, offsets, B)
                        )
                    stack_level[stack_size], stack_index[stack_size] = level - 1, j
                    stack_bound[stack_size] = bound
                    stack_size += 1
                    continue
                distance = _compute_distance(x, i, points, j, euclidean)
                rank = np.uint64(count)
                # Insertion sort. Comparing differences keeps the precision of f for any B.
                while rank:
                    previous = rank - UINT_ONE
                    if not f[j] - values[previous] > B * (distance - distances[previous]):
                        break
                    if rank < count:
                        apexes[i, rank] = apexes[i, previous]
                        values[rank], distances[rank] = values[previous], distances[previous]
                    rank = previous
                if rank < count:
                    apexes[i, rank], values[rank], distances[rank] = j, f[j], distance
                    drop = B * distances[-1]
                    cutoff = values[-1] - drop - RELATIVE_TOLERANCE * (scale + drop)
            if stack_size > start + 1:  # visit the child with the highest bound next
                best = last = stack_size - 1
                for k in range(start, last):
                    best = k if stack_bound[k] > stack_bound[best] else best
                stack_index[best], stack_index[last] = stack_index[last], stack_index[best]
                stack_bound[best], stack_bound[last] = stack_bound[last], stack_bound[best]
        if damping and apexes[i, 0] >= 0:
            violation = values[0] - B * distances[0] - thresholds[i]
            _shift_cone(planes, levels, f, apexes[i, 0], damping * violation)

"""Weighted least squares on a chain with a bound on each step:

    minimise sum w[i] (f[i] - y[i])^2
    subject to |f[i+1] - f[i]| <= step_bounds[i],  lower <= f <= upper,

and optionally to direction (f[i+1] - f[i]) >= 0, which removes one half of each step's interval.

A dynamic programme, after Yeganova and Wilbur, "Isotonic regression under Lipschitz constraint",
J. Optim. Theory Appl. 141, 2009. The minimum cost of the points up to i, given f[i] = v, is

    C[i](v) = w[i] (v - y[i])^2 / 2 + min of C[i-1](u) over |u - v| <= step_bounds[i-1].

Its derivative is increasing and piecewise linear. The minimum over u inserts a flat segment at the
derivative's zero, and the new point adds w[i] (v - y[i]), which moves the zero. In the backward
pass, f[i] is the argmin of C[i], clipped to within step_bounds[i] of f[i+1].

The segments are stored on two stacks, one on each side of the zero. A long scan merges segments in
pairs, as a splay tree does, so later scans skip whole subtrees and the cost stays near n log n.
A new weight adds to the slope of every segment, so it is recorded on top of each stack and
propagated lazily. Weights are never subtracted, so tiny ones are not cancelled by huge ones.
"""

import numpy as np

from .._typing import FloatArray, IntArray
from . import choose_offset, compile_cached, iter_batches

# The columns of a segment: its width; the derivative's increase across it; for a merged segment,
# the index of its two children in `pool` and the weight not yet applied to them; and, only on a
# stack, the weight not yet applied to it and to those below it.
WIDTH, RISE, CHILDREN, CHILD_WEIGHT, PENDING_WEIGHT = range(5)
LEAF = -1.0  # the CHILDREN of a segment that has none
MERGE_THRESHOLD = 32  # in a scan over fewer segments, merging costs more than it saves
MIN_FREE_ROWS = 4  # between the stacks, which is enough to finish one point
# The initial rows for each point. A point adds two segments, or three at a limit, and each merge
# moves one row from the stacks to two in `pool`.
STACK_ROWS_PER_POINT, POOL_ROWS_PER_POINT = 2.0, 1.75
MIN_BUFFER_RATIO = 1.05  # of the size of the buffer to the part in use


def solve_chain(
    y: FloatArray,
    w: FloatArray,
    step_bounds: FloatArray,
    lower: float,
    upper: float,
    direction: int = 0,
) -> FloatArray:
    """Return the minimiser f (n,), for y (n,) and positive w (n,).

    `step_bounds` (n - 1,), `lower` and `upper` may be infinite. `direction` is -1, 0 or 1.
    """
    n = len(y)
    f_min = min(max(float(y.min()), lower), upper)
    f_max = min(max(float(y.max()), lower), upper)
    if f_min == f_max:
        return np.full(n, f_min)
    offset = choose_offset(f_min, f_max)
    storage = _SegmentStorage(n, 2 * (f_max - f_min))
    f, lower, upper = y - offset, f_min - offset, f_max - offset
    scan_state = np.array([min(max(f[0], lower), upper), 0.0])
    problem = f, w, step_bounds, lower, upper, direction
    for start, stop in iter_batches(n, 100):
        i = start
        while (i := _run_forward_pass(*problem, *storage.arrays, scan_state, i, stop)) < stop:
            storage.share_free_space()
    _run_backward_pass(f, step_bounds, direction)
    f += offset
    return f


class _SegmentStorage:
    """One buffer that holds `pool` at its start and `stacks` at its end, for a chain of n points.

    The left stack grows up from the first row of `stacks`, and the right one down from the last.
    Siblings are rows k and k + 1 of `pool`. `arrays` is (stacks, pool, cursors).
    """

    def __init__(self, n: int, sentinel_width: float) -> None:
        stack_rows = int(STACK_ROWS_PER_POINT * n) + 3 * MIN_FREE_ROWS
        self._buffer = np.empty(5 * stack_rows + 4 * int(POOL_ROWS_PER_POINT * n + 2))
        stacks, pool = self._split_buffer(stack_rows)
        # Each stack starts with two sentinels too wide to scan past: one to pop, and one below it.
        stacks[:2] = stacks[-2:] = sentinel_width, 0.0, LEAF, 0.0, 0.0
        self.arrays = stacks, pool, np.array([1, stack_rows - 2, 0, -1])

    def share_free_space(self) -> None:
        """Divide the free space between the stacks and the pool, enlarging it if it is small."""
        stacks, pool, cursors = self.arrays
        left_rows, right_rows = stacks[: cursors[0] + 1], stacks[cursors[1] :]
        used_pool = pool[: cursors[2]]
        used_size = left_rows.size + right_rows.size + used_pool.size
        if len(self._buffer) < MIN_BUFFER_RATIO * used_size + 20 * MIN_FREE_ROWS:
            self._buffer = np.empty(int(MIN_BUFFER_RATIO**8 * used_size) + 20 * MIN_FREE_ROWS)
        free_rows = (len(self._buffer) - used_size) // 10
        stacks, pool = self._split_buffer(len(left_rows) + free_rows + len(right_rows))
        cursors[1] = len(stacks) - len(right_rows)
        # Flat ranges are moved in place, whereas overlapping rows would be copied first.
        stacks.ravel()[: left_rows.size] = left_rows.ravel()
        stacks[cursors[1] :], pool[: cursors[2]] = right_rows, used_pool
        self.arrays = stacks, pool, cursors

    def _split_buffer(self, stack_rows: int) -> tuple[FloatArray, FloatArray]:
        start = len(self._buffer) - 5 * stack_rows
        return self._buffer[start:].reshape(-1, 5), self._buffer[: start - start % 4].reshape(-1, 4)


@compile_cached
def _write_segment(
    segments: FloatArray, k: int, width: float, rise: float, children: float, child_weight: float
) -> None:
    row = np.uint64(k)
    segments[row, WIDTH] = width
    segments[row, RISE] = rise
    segments[row, CHILDREN] = children
    segments[row, CHILD_WEIGHT] = child_weight


@compile_cached
def _write_top(
    stacks: FloatArray, k: int, width: float, rise: float, children: float, child_weight: float
) -> None:
    """Write a segment that has no pending weight to row k, which is the top of a stack."""
    _write_segment(stacks, k, width, rise, children, child_weight)
    stacks[np.uint64(k), PENDING_WEIGHT] = 0.0


@compile_cached
def _read_segment(segments: FloatArray, k: int, weight: float) -> tuple[float, float, float, float]:
    """Return (width, rise, children, child_weight) of row k, with `weight` added to its slope."""
    row = np.uint64(k)
    width = segments[row, WIDTH]
    rise = segments[row, RISE] + width * weight
    return width, rise, segments[row, CHILDREN], segments[row, CHILD_WEIGHT] + weight


@compile_cached
def _run_forward_pass(
    values: FloatArray,  # (n,)
    w: FloatArray,  # (n,)
    step_bounds: FloatArray,  # (n - 1,)
    lower: float,
    upper: float,
    direction: int,
    stacks: FloatArray,  # (rows, 5) segments
    pool: FloatArray,  # (rows, 4) children of merged segments
    cursors: IntArray,  # (4,) each stack's top; the first unused row of `pool`; its free list
    scan_state: FloatArray,  # (2,) the position between the stacks; the signed deficit there
    start: int,
    stop: int,
) -> int:
    """Replace y[i] in `values` by the minimiser of C[i], for i in range(start, stop).

    Return the first i that is not finished, which is less than `stop` if the storage is full.
    """
    left, right, next_unused, free_list = cursors[0], cursors[1], cursors[2], cursors[3]
    argmin, carried_deficit = scan_state[0], scan_state[1]
    i = start
    while i < stop and right - left > MIN_FREE_ROWS + 1 and next_unused + 2 <= len(pool):
        # A scan that was suspended has already added its point's weight and flat segment.
        weight = 0.0 if carried_deficit else w[i]
        bound = min(step_bounds[i - 1], upper - lower) if i and not carried_deficit else 0.0
        sign = 1 if (carried_deficit if carried_deficit else values[i] - argmin) > 0 else -1
        source, target = (right, left) if sign > 0 else (left, right)
        stacks[target, PENDING_WEIGHT] += weight

        # Scan from the start of the new flat segment until the derivative has risen by `deficit`,
        # moving each segment from the source stack to the target stack.
        if direction != sign:
            argmin -= sign * bound
        deficit = sign * (carried_deficit + weight * (values[i] - argmin))
        limit = upper if sign > 0 else lower
        max_distance = sign * (limit - argmin)
        width = bound if direction else 2 * bound
        rise, children, child_weight = width * weight, LEAF, 0.0
        pending_weight = weight  # not yet applied to the source stack
        distance, scan_count = 0.0, 0
        while True:
            if rise < deficit and distance + width < max_distance:
                deficit -= rise
                distance += width
                scan_count += 1
                is_merged = scan_count > MERGE_THRESHOLD and scan_count % 2  # with the previous one
                if is_merged and next_unused + 2 <= len(pool):
                    if free_list < 0:
                        k = next_unused
                        next_unused += 2
                    else:
                        k = free_list
                        free_list = int(pool[k, CHILDREN])
                    top = _read_segment(stacks, target, 0.0)
                    _write_segment(pool, k + (sign < 0), *top)
                    _write_segment(pool, k + (sign > 0), width, rise, children, child_weight)
                    _write_top(stacks, target, width + top[0], rise + top[1], float(k), 0.0)
                else:
                    target += sign
                    _write_top(stacks, target, width, rise, children, child_weight)
                pending_weight += stacks[np.uint64(source), PENDING_WEIGHT]
                width, rise, children, child_weight = _read_segment(stacks, source, pending_weight)
                source += sign
            elif children != LEAF and sign * (source - target) > MIN_FREE_ROWS:
                # The zero is in this subtree, so push back the farther child.
                k = int(children)
                stacks[source, PENDING_WEIGHT] += pending_weight
                pending_weight = 0.0
                source -= sign
                _write_top(stacks, source, *_read_segment(pool, k + (sign > 0), child_weight))
                nearer = k + (sign < 0)
                width, rise, children, child_weight = _read_segment(pool, nearer, child_weight)
                pool[k, CHILDREN] = free_list
                free_list = k
            else:
                break

        stacks[source, PENDING_WEIGHT] += pending_weight
        source -= sign
        if children != LEAF:  # the stacks are full, so suspend the scan before this segment
            _write_top(stacks, source, width, rise, children, child_weight)
            argmin, carried_deficit = argmin + sign * distance, sign * deficit
            left, right = (target, source) if sign > 0 else (source, target)
            break

        # Split the current segment at the zero, or at `limit` if that comes first.
        fraction = deficit / rise if rise > deficit else 1.0
        at_limit = distance + fraction * width >= max_distance
        if at_limit:
            fraction = (max_distance - distance) / width if width > 0 else 0.0
        split_rise = fraction * rise if at_limit else deficit
        _write_top(stacks, source, width - fraction * width, rise - split_rise, LEAF, 0.0)
        target += sign
        _write_top(stacks, target, fraction * width, split_rise, LEAF, 0.0)
        if at_limit:  # the remaining deficit becomes a jump in the derivative
            target += sign
            _write_top(stacks, target, 0.0, max(deficit - split_rise, 0.0), LEAF, 0.0)
            argmin = limit
        else:
            argmin = min(max(argmin + sign * (distance + fraction * width), lower), upper)
        values[i], carried_deficit = argmin, 0.0
        left, right = (target, source) if sign > 0 else (source, target)
        i += 1
    scan_state[0], scan_state[1] = argmin, carried_deficit
    cursors[0], cursors[1], cursors[2], cursors[3] = left, right, next_unused, free_list
    return i


@compile_cached
def _run_backward_pass(f: FloatArray, step_bounds: FloatArray, direction: int) -> None:
    """Turn the argmins in f (n,) into the solution, in place."""
    for i in range(len(f) - 2, -1, -1):
        max_rise = 0.0 if direction < 0 else step_bounds[i]
        max_fall = 0.0 if direction > 0 else step_bounds[i]
        f[i] = min(max(f[i], f[i + 1] - max_rise), f[i + 1] + max_fall)
        # Across a tiny gap in x, rounding away from f[i + 1] would make a steep slope.
        if abs(f[i] - f[i + 1]) > step_bounds[i] * (1 + 1e-10):
            f[i] = np.nextafter(f[i], f[i + 1])

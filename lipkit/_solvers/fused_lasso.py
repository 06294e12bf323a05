"""Weighted least squares with a bound on total variation:

    minimise sum w[i] (f[i] - y[i])^2   subject to   sum |f[i+1] - f[i]| <= B.

For some penalty t on the total variation, the penalised problem has the same solution. That
solution consists of groups of equal values. A group of weight W and mean response m has value

    m + t sign_sum / W,   where sign_sum = (neighbours above it) - (neighbours below it).

As t grows, groups merge and never split (Hoefling, "A path algorithm for the fused lasso signal
approximator", J. Comput. Graph. Statist. 19, 2010). Between merges the total variation is
intercept - t rate,  with  intercept = -sum sign_sum m  and  rate = sum sign_sum^2 / W.

It is convex in t, so Newton's method on t never passes the solution, and each iteration can start
from the groups of the previous one. Their number falls geometrically on typical data.

For a given t, the groups are the segments of a taut string (Davies and Kovac, "Local extremes,
runs, strings and multiresolution", Ann. Statist. 29, 2001), which one sweep finds. After
the last finished group, the sweep keeps two hulls: the groups that would follow if f only rose, and
those if it only fell. When the rising hull would start below the falling one, a group is finished.
"""

import numpy as np
from numpy.typing import NDArray

from .._typing import FloatArray
from . import MAX_OPERATIONS, choose_offset, compile_cached, compile_inline

GROUP_DTYPE = np.dtype(
    [
        ("moment", "f8"),  # weight times mean
        ("weight", "f8"),
        ("value", "f8"),  # set only in a hull
        ("sign_sum", "i4"),
        ("stop", "u4"),  # one past the index of its last point
    ]
)
GroupArray = NDArray[np.void]
MIN_REMAINING_FRACTION = 1e-3  # a weight that subtraction has reduced further is summed again


def solve_bounded_variation(y: FloatArray, w: FloatArray, B: float) -> FloatArray:
    """Return the minimiser f (n,), for y (n,) and positive w (n,)."""
    offset = choose_offset(y.min(), y.max())
    if B == 0:
        return np.full(len(y), offset + np.average(y - offset, weights=w))
    groups, rising, falling = np.empty((3, len(y)), GROUP_DTYPE)
    count, variation = _initialise_groups(y, w, offset, groups)
    if variation <= B:
        return y
    is_finished = False
    while not is_finished:
        count, is_finished = _run_newton_steps(groups[:count], rising, falling, B)
    f = np.empty(len(y))
    _write_solution(groups[:count], B, offset, f)
    return f


@compile_inline
def _write_group(
    groups: GroupArray, k: int, moment: float, weight: float, sign_sum: int, stop: int, t: float
) -> None:
    group = groups[np.uint64(k)]
    group.moment, group.weight, group.sign_sum, group.stop = moment, weight, sign_sum, stop
    group.value = (moment + t * sign_sum) / weight


@compile_cached
def _initialise_groups(
    y: FloatArray, w: FloatArray, offset: float, groups: GroupArray
) -> tuple[int, float]:
    """Make each run of equal y one of `groups`. Return their count and the variation of y."""
    count = left_sign = 0
    weight = variation = 0.0
    for i in range(len(y)):
        weight += w[i]
        step = y[min(i + 1, len(y) - 1)] - y[i]
        if step != 0 or i + 1 == len(y):
            right_sign = int(step > 0) - int(step < 0)
            moment = weight * (y[i] - offset)
            _write_group(groups, count, moment, weight, right_sign - left_sign, i + 1, 0.0)
            count, left_sign, weight = count + 1, right_sign, 0.0
            variation += abs(step)
    return count, variation


@compile_cached
def _compute_penalty(groups: GroupArray, B: float) -> float:
    """Return the t at which the total variation would be B, if no more `groups` merged."""
    intercept = rate = 0.0
    for k in range(len(groups)):
        slope = groups[k].sign_sum / groups[k].weight
        intercept -= slope * groups[k].moment
        rate += slope * groups[k].sign_sum
    return (intercept - B) / rate if intercept > B else 0.0


@compile_cached
def _are_steps_unchanged(groups: GroupArray, t: float) -> bool:
    """Return whether every step between `groups` keeps its sign at t, so that none merge."""
    previous_value, sign = 0.0, 0
    for k in range(len(groups)):
        value = (groups[k].moment + t * groups[k].sign_sum) / groups[k].weight
        if k and sign * (value - previous_value) <= 0:
            return False
        previous_value, sign = value, sign + groups[k].sign_sum
    return True


@compile_cached
def _run_newton_steps(
    groups: GroupArray, rising: GroupArray, falling: GroupArray, B: float
) -> tuple[int, bool]:
    """Merge `groups` in place. Return their new count, and whether no more will merge."""
    count, cost = len(groups), 0
    while cost < MAX_OPERATIONS:
        t = _compute_penalty(groups[:count], B)
        is_ordered = _are_steps_unchanged(groups[:count], t)
        new_count = count if is_ordered else _merge_groups(groups[:count], rising, falling, t)
        if new_count == count:
            return count, True
        count, cost = new_count, cost + 10 * count
    return count, False


@compile_inline
def _extend_hull(
    hull: GroupArray, first: int, end: int, sign: int, groups: GroupArray, k: int, t: float
) -> tuple[int, int]:
    """Append groups[k] to hull[first:end], and pool until sign * value increases along the hull.

    Return the new `first` and `end`. A hull that has one group is moved to index 0.
    """
    group = groups[np.uint64(k)]
    moment, weight = group.moment, group.weight
    sign_sum = sign * (int(k == 0) - int(k + 1 == len(groups)))
    while end > first:
        last = hull[np.uint64(end - 1)]
        if sign * (moment + t * sign_sum - last.value * weight) > 0:
            break
        moment, weight = moment + last.moment, weight + last.weight
        sign_sum += last.sign_sum
        end -= 1
    if end == first:
        first = end = 0
    _write_group(hull, end, moment, weight, sign_sum, group.stop, t)
    return first, end + 1


@compile_inline
def _finish_groups(
    hull: GroupArray,
    first: int,
    end: int,
    sign: int,
    other_hull: GroupArray,
    t: float,
    finished: GroupArray,
    count: int,
) -> tuple[int, int]:
    """Move leading groups of hull[first:end] to finished[count:], while the hulls would cross.

    `other_hull` has one group, from which they are subtracted. Return the new `first` and `count`.
    """
    pooled = other_hull[0]
    while first + 1 < end:
        leader = hull[np.uint64(first)]
        moment, weight = pooled.moment - leader.moment, pooled.weight - leader.weight
        sign_sum = pooled.sign_sum - leader.sign_sum
        is_imprecise = weight < MIN_REMAINING_FRACTION * pooled.weight
        if is_imprecise:
            moment = weight = 0.0
            for k in range(first + 1, end):
                moment, weight = moment + hull[k].moment, weight + hull[k].weight
        if sign * (moment + t * sign_sum - leader.value * weight) <= 0:
            break
        finished[np.uint64(count)] = leader
        first, count = first + 1, count + 1
        _write_group(other_hull, 0, moment, weight, sign_sum, pooled.stop, t)
    return first, count


@compile_cached
def _merge_groups(groups: GroupArray, rising: GroupArray, falling: GroupArray, t: float) -> int:
    """Overwrite `groups` with those of the solution for penalty t, and return their count."""
    count = rising_first = rising_end = falling_first = falling_end = 0
    for k in range(len(groups)):
        rising_first, rising_end = _extend_hull(rising, rising_first, rising_end, 1, groups, k, t)
        falling_first, falling_end = _extend_hull(
            falling, falling_first, falling_end, -1, groups, k, t
        )
        if falling_end == 1:
            rising_first, count = _finish_groups(
                rising, rising_first, rising_end, 1, falling, t, groups, count
            )
        elif rising_end == 1:
            falling_first, count = _finish_groups(
                falling, falling_first, falling_end, -1, rising, t, groups, count
            )
    # Both hulls now hold the same last group.
    groups[count] = falling[0] if falling_end == 1 else rising[0]
    return count + 1


@compile_cached
def _write_solution(groups: GroupArray, B: float, offset: float, f: FloatArray) -> None:
    """Write into f (n,) the values of `groups`, plus `offset`, where the variation reaches B."""
    t, start = _compute_penalty(groups, B), 0
    for k in range(len(groups)):
        group = groups[k]
        for i in range(start, group.stop):
            f[i] = (group.moment + t * group.sign_sum) / group.weight + offset
        start = group.stop

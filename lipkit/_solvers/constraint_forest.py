"""The active constraints of a Lipschitz fit, as a forest that is updated one edge at a time.

An active constraint f[high] - f[low] = bound is an edge. The values in a tree differ by constants,
so its optimum is where its weighted residuals sum to zero. Cutting an edge would leave two parts S
and R, of weights W_S and W_R, whose optima would violate it. The edge's Lagrange multiplier is

    multiplier = violation / (1 / W_S + 1 / W_R),

and must not be negative. `_add_constraint` is the step of a dual active-set method (Goldfarb and
Idnani, "A numerically stable dual method for solving strictly convex quadratic programs", Math.
Programming 27, 1983): it raises the multiplier of a violated constraint, which moves two trees
together, and cuts each blocking edge, that is, each whose multiplier reaches zero first.

Trees are rooted, and each node stores sums over its subtree in terms of its own value. So a step
updates only the paths from two nodes to their roots. Sums are always recomputed from their terms,
never by subtraction, so that tiny weights are not cancelled by huge ones.

Throughout, `nodes` is (n,) of NODE_DTYPE, and `path` and `scratch` are work arrays of shape
(n + 1,). An edge is identified by the index of its child node.
"""

import numpy as np
from numpy.typing import NDArray

from .._typing import BoolArray, FloatArray, IntArray
from . import MAX_OPERATIONS, compile_cached

NO_NODE = -1
UP, DOWN = 1, -1
DOMINANT_FRACTION = 0.999  # beside a subtree with more of the weight, the rest is lost in rounding

NODE_DTYPE = np.dtype(
    [
        ("y", "f8"),
        ("w", "f8"),
        ("offset", "f8"),  # f[node] - f[parent]
        ("weight", "f8"),  # the sum of w over the subtree
        ("moment", "f8"),  # weight times the node's optimal value if its edge were cut
        ("lower", "f8"),  # for a value outside [lower, upper], the multiplier of the node's edge,
        ("upper", "f8"),  # or of one in its subtree, is negative
        ("side", "i4"),  # UP if it is the high end of the edge to its parent; 0 at a root
        ("parent", "i4"),
        ("child", "i4"),  # the first child; the others are linked by `sibling`
        ("sibling", "i4"),
    ],
    align=True,
)
NodeArray = NDArray[np.void]


def create_nodes(count: int) -> NodeArray:
    """Return a forest of `count` nodes and no edges."""
    nodes = np.zeros(count, NODE_DTYPE)
    nodes["parent"] = nodes["child"] = nodes["sibling"] = NO_NODE
    return nodes


@compile_cached
def _update_sums(nodes: NodeArray, v: int) -> None:
    """Recompute the weight, moment, lower and upper of node v from those of its children."""
    node = nodes[np.uint32(v)]
    weight, moment = node.w, node.w * node.y
    lower, upper = -np.inf, np.inf
    c = node.child
    while c != NO_NODE:
        child = nodes[np.uint32(c)]
        weight += child.weight
        moment += child.moment - child.weight * child.offset
        lower = max(lower, child.lower - child.offset)
        upper = min(upper, child.upper - child.offset)
        c = child.sibling
    optimum = moment / weight
    node.weight, node.moment = weight, moment
    node.lower = max(lower, optimum if node.side == DOWN else -np.inf)
    node.upper = min(upper, optimum if node.side == UP else np.inf)


@compile_cached
def _attach_node(nodes: NodeArray, v: int, parent: int, offset: float, side: int) -> None:
    node, parent_node = nodes[np.uint32(v)], nodes[np.uint32(parent)]
    node.parent, node.offset, node.side = parent, offset, side
    node.sibling = parent_node.child
    parent_node.child = v
    _update_sums(nodes, v)


@compile_cached
def _detach_node(nodes: NodeArray, v: int) -> None:
    node = nodes[np.uint32(v)]
    parent_node = nodes[np.uint32(node.parent)]
    if parent_node.child == v:
        parent_node.child = node.sibling
    else:
        previous = nodes[np.uint32(parent_node.child)]
        while previous.sibling != v:
            previous = nodes[np.uint32(previous.sibling)]
        previous.sibling = node.sibling
    node.parent, node.sibling, node.offset, node.side = NO_NODE, NO_NODE, 0.0, 0


@compile_cached
def _remove_edge(nodes: NodeArray, v: int) -> None:
    """Cut the edge from v to its parent, and update the sums of both trees."""
    ancestor = nodes[v].parent
    _detach_node(nodes, v)
    _update_sums(nodes, v)
    while ancestor != NO_NODE:
        _update_sums(nodes, ancestor)
        ancestor = nodes[np.uint32(ancestor)].parent


@compile_cached
def _trace_path(nodes: NodeArray, v: int, path: IntArray) -> tuple[int, float]:
    """Write the nodes from v to its root into `path`. Return the depth of v, and f[v]."""
    depth, offset = 0, 0.0
    path[0] = v
    node = nodes[np.uint32(v)]
    while node.parent != NO_NODE:
        depth += 1
        offset += node.offset
        path[np.uint32(depth)] = node.parent
        node = nodes[np.uint32(node.parent)]
    return depth, node.moment / node.weight + offset


@compile_cached
def _reroot_tree(nodes: NodeArray, v: int, path: IntArray) -> tuple[int, int]:
    """Make v the root of its tree. Return the old root, and the blocking edge or NO_NODE.

    That edge has the smallest multiplier of those on the path whose multipliers would decrease if
    the old root were lowered and v raised.
    """
    depth = _trace_path(nodes, v, path)[0]
    blocking_edge, min_multiplier = NO_NODE, np.inf
    for k in range(depth, 0, -1):
        old, new = nodes[np.uint32(path[k])], nodes[np.uint32(path[k - 1])]
        offset, side = new.offset, new.side
        _detach_node(nodes, path[k - 1])
        _attach_node(nodes, path[k], path[k - 1], -offset, -side)
        # At this point, `old` and `new` hold the sums of the two sides of the edge.
        violation = old.moment / old.weight + offset - new.moment / new.weight
        multiplier = violation / (1 / old.weight + 1 / new.weight)
        if (side == DOWN) & (multiplier < min_multiplier):
            blocking_edge, min_multiplier = path[k], multiplier
    _update_sums(nodes, v)
    return path[depth], blocking_edge


@compile_cached
def _get_parent_limit(nodes: NodeArray, v: int, direction: int) -> float:
    """Return the value of v's parent, times `direction`, at which an edge at or below v blocks."""
    node = nodes[np.uint32(v)]
    return node.upper - node.offset if direction == UP else node.offset - node.lower


@compile_cached
def _find_limiting_edge(nodes: NodeArray, v: int, direction: int) -> int:
    """Return the edge at or below v that sets its `upper` (for UP) or `lower` (for DOWN)."""
    while True:
        node = nodes[np.uint32(v)]
        limit = node.upper if direction == UP else node.lower
        if node.side == direction and limit == node.moment / node.weight:
            return v
        v = c = node.child
        while c != NO_NODE:
            if _get_parent_limit(nodes, c, direction) < _get_parent_limit(nodes, v, direction):
                v = c
            c = nodes[np.uint32(c)].sibling


@compile_cached
def _run_ratio_test(nodes: NodeArray, root: int, direction: int) -> tuple[float, int, bool]:
    """Return the smallest dual step, moving `root` in `direction`, at which an edge blocks.

    Also return a node, and whether the edge is that node's own rather than its limiting edge.
    """
    total_weight = nodes[root].weight
    root_value = nodes[root].moment / total_weight
    min_step, blocking_node, is_own_edge = np.inf, NO_NODE, False
    # Descend through the dominant subtrees, summing all other nodes in terms of the root's value.
    v, offset = root, 0.0
    weight = moment = 0.0
    while v != NO_NODE:
        node = nodes[np.uint32(v)]
        if node.side == direction:
            step = direction * (weight * (node.moment / node.weight - offset) - moment)
            if step < min_step:
                min_step, blocking_node, is_own_edge = step, v, True
        weight += node.w
        moment += node.w * (node.y - offset)
        v, c = NO_NODE, node.child
        while c != NO_NODE:
            child = nodes[np.uint32(c)]
            if child.weight > DOMINANT_FRACTION * total_weight:
                v = c
            else:
                weight += child.weight
                moment += child.moment - child.weight * (offset + child.offset)
                limit = _get_parent_limit(nodes, c, direction)
                step = total_weight * (limit - direction * (root_value + offset))
                if step < min_step:
                    min_step, blocking_node, is_own_edge = step, c, False
            c = child.sibling
        if v != NO_NODE:
            offset += nodes[v].offset
    return min_step, blocking_node, is_own_edge


@compile_cached
def _add_constraint(nodes: NodeArray, high: int, low: int, bound: float, path: IntArray) -> None:
    """Raise the multiplier of f[high] - f[low] <= bound until that holds, and add its edge."""
    _reroot_tree(nodes, high, path)
    old_root, blocking_edge = _reroot_tree(nodes, low, path)
    if old_root == high:  # the edge closes a cycle, so only multipliers change until one is zero
        if blocking_edge == NO_NODE:
            return
        _remove_edge(nodes, blocking_edge)
        _reroot_tree(nodes, high, path)
    high_node, low_node = nodes[high], nodes[low]
    while True:
        violation = high_node.moment / high_node.weight - low_node.moment / low_node.weight - bound
        full_step = violation / (1 / high_node.weight + 1 / low_node.weight)
        partial_step, v, is_own_edge = _run_ratio_test(nodes, high, DOWN)
        direction = DOWN
        low_result = _run_ratio_test(nodes, low, UP)
        if low_result[0] < partial_step:
            partial_step, v, is_own_edge = low_result
            direction = UP
        if full_step <= partial_step:
            break
        _remove_edge(nodes, v if is_own_edge else _find_limiting_edge(nodes, v, direction))
    if violation > 0:
        _attach_node(nodes, high, low, bound, UP)
        _update_sums(nodes, low)


@compile_cached
def add_constraints(
    nodes: NodeArray,
    highs: IntArray,  # constraint k is f[highs[k]] - f[lows[k]] <= bounds[k]
    lows: IntArray,
    bounds: FloatArray,
    order: IntArray,  # (q,) the values of k
    start: int,
    tolerance: float,
    path: IntArray,
) -> int:
    """Add the constraints in order[start:] that are still violated. Return the next `start`."""
    cost = 0  # an estimate, in operations
    for position in range(start, len(order)):
        k = order[position]
        high_depth, high_value = _trace_path(nodes, highs[k], path)
        low_depth, low_value = _trace_path(nodes, lows[k], path)
        if high_value - low_value > bounds[k] + tolerance:
            _add_constraint(nodes, highs[k], lows[k], bounds[k], path)
        cost += 20 * (high_depth + low_depth + 10)
        if cost > MAX_OPERATIONS:
            return position + 1
    return len(order)


@compile_cached
def _sort_topologically(nodes: NodeArray, order: IntArray) -> None:
    """Write every node into `order` (n + 1,), with parents before their children.

    Each entry is written unconditionally, since a branch would often be mispredicted.
    """
    size = np.uint64(0)
    for v in range(len(nodes)):
        order[size] = v
        size += np.uint64(nodes[v].parent == NO_NODE)
    for k in range(len(nodes)):
        node = nodes[np.uint32(order[k])]
        order[size] = node.child
        size += np.uint64(node.child != NO_NODE)
        order[size] = node.sibling
        size += np.uint64(node.sibling != NO_NODE)


@compile_cached
def update_all_sums(nodes: NodeArray, scratch: IntArray) -> None:
    """Recompute the sums of every subtree, after y or w has changed."""
    _sort_topologically(nodes, scratch)
    for k in range(len(nodes) - 1, -1, -1):
        _update_sums(nodes, scratch[k])


@compile_cached
def _reroot_at_centroid(nodes: NodeArray, root: int, path: IntArray) -> int:
    """Move `root` to a node where no subtree has over half the weight, and return that node."""
    centroid, c = root, nodes[root].child
    while c != NO_NODE:
        if nodes[c].weight > 0.51 * nodes[root].weight:
            centroid, c = c, nodes[c].child
        else:
            c = nodes[c].sibling
    if centroid != root:
        _reroot_tree(nodes, centroid, path)
    return centroid


@compile_cached
def drop_constraints(nodes: NodeArray, tolerance: float, path: IntArray) -> int:
    """Cut edges with negative multipliers, worst first. Return their count; repeat until 0."""
    drop_count = cost = 0
    for start in range(len(nodes)):
        v = start
        while nodes[v].parent == NO_NODE and nodes[v].child != NO_NODE and cost < MAX_OPERATIONS:
            v = _reroot_at_centroid(nodes, v, path)
            value = nodes[v].moment / nodes[v].weight
            above, below = value - nodes[v].upper, nodes[v].lower - value
            if max(above, below) <= tolerance:
                break
            edge = _find_limiting_edge(nodes, v, UP if above > below else DOWN)
            cost += 20 * _trace_path(nodes, edge, path)[0]
            _remove_edge(nodes, edge)
            drop_count += 1
    return drop_count


@compile_cached
def compute_values(nodes: NodeArray, f: FloatArray, scratch: IntArray) -> None:
    """Write the value of every node into f (n,)."""
    _sort_topologically(nodes, scratch)
    for k in range(len(nodes)):
        v = np.uint32(scratch[k])
        node = nodes[v]
        if node.parent == NO_NODE:
            f[v] = node.moment / node.weight
        else:
            f[v] = f[np.uint32(node.parent)] + node.offset


@compile_cached
def mark_high_ends(nodes: NodeArray, mask: BoolArray) -> None:
    """Set `mask` at the high end of each edge between two of the first len(mask) nodes."""
    for v in range(len(mask)):
        node = nodes[v]
        if 0 <= node.parent < len(mask):
            mask[v if node.side == UP else node.parent] = True

"""An exact point of a polyhedron, near a point that is in it to rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from kktlab.certify.exact.dyadic import Dyadic
from kktlab.certify.exact.maps import ExactMap, joined
from kktlab.certify.exact.rationals import approximate, nonzero, plus_sparse, zeros
from kktlab.errors import NotProved
from kktlab.model.affine.products import merged
from kktlab.model.numbers import Array, rational
from kktlab.search.exact.elimination import require_short
from kktlab.search.exact.polyhedron import Box, Polyhedron
from kktlab.search.exact.simplex import NoOptimum, Program, is_manageable

SLIGHT = 1e-9  # a move by this share of its unit is taken without solving a linear program
SAMPLE, SPARE = 2, 12  # `SAMPLE * violated rows + SPARE` columns are tried first,
FEW = 10  # if that is under one in this many
NONLINEAR_COST = 10  # how much longer than a linear program's a quadratic's check takes


def corrected(
    polyhedron: Polyhedron, near: Array, units: Array, time_left: Callable[[], float]
) -> Array:
    """The change is kept small in the 1-norm of `change / units`. A unit of 0 fixes its entry."""
    if not np.isfinite(near).all():
        raise NotProved("the point to start from is not finite")
    numbers, matrix = Dyadic.of_floats(near), polyhedron.matrix
    clipping = polyhedron.bounds.shortfall(numbers)
    x = plus_sparse(rational(near), clipping)
    if matrix.dense and nonzero(clipping).any():
        numbers += Dyadic.of(clipping)
    activity = matrix.times(numbers) if matrix.dense else Dyadic.of(matrix(x))
    shortfall, gain = _by_slacks(polyhedron, x, activity, units)
    violated = nonzero(shortfall)
    if not violated.any():
        return x
    activity += Dyadic.of(gain)
    if violated.sum() == 1 and matrix.dense and FEW * len(shortfall) < len(x):
        found = _by_one_variable(polyhedron, x, activity, shortfall, units)
        if found is not None:
            return found
    failure = NotProved("the problem is too large to correct in rationals")
    for movable in _choices(polyhedron, x, units, violated):
        try:
            return _least_change(polyhedron, x, activity, violated, units, movable, time_left)
        except NoOptimum as error:
            failure = error
    raise failure


def _by_one_variable(
    polyhedron: Polyhedron, x: Array, activity: Dyadic, shortfall: Array, units: Array
) -> Array | None:
    """Meets the one violated row, such as an intercept's, by moving one variable, if the rows that
    this disturbs have slack variables to make up for it."""
    matrix = polyhedron.matrix
    entries = np.flatnonzero(nonzero(shortfall)[matrix.rows])
    if not len(entries):
        return None
    entry = entries[np.argmax(units[matrix.cols[entries]])]
    column, x = matrix.cols[entry : entry + 1], x.copy()
    if not matrix.vals[entry]:
        return None
    move = shortfall[matrix.rows[entry : entry + 1]] / matrix.vals[entry]
    x[column] += move
    is_slight = np.abs(approximate(move)) < SLIGHT * units[column]
    if not is_slight.all() or polyhedron.bounds[column].clip(x[column]) != x[column]:
        return None
    rows, _, vals = matrix.entries(np.arange(len(x)) == column)
    activity += Dyadic.of(vals * move).sum_into(rows, len(shortfall))
    return None if nonzero(_by_slacks(polyhedron, x, activity, units)[0]).any() else x


def _by_slacks(
    polyhedron: Polyhedron, x: Array, activity: Dyadic, units: Array
) -> tuple[Array, Array]:
    """Meets each row that has a slack variable, by moving that in place, within its bounds.

    Returns the shortfall that is left in each row, and the change in its activity.
    """
    matrix, shortfall = polyhedron.matrix, polyhedron.limits.shortfall(activity)
    gain = zeros(len(shortfall))
    if not nonzero(shortfall).any():
        return shortfall, gain
    kept = _is_column_singleton(matrix) & nonzero(shortfall)[matrix.rows]
    kept[kept] = nonzero(matrix.vals[kept])
    rows, cols = matrix.rows[kept], matrix.cols[kept]
    moves = shortfall[rows] / matrix.vals[kept]
    moved, cost = x[cols] + moves, np.abs(approximate(moves)) / units[cols]
    fits = np.flatnonzero((cost < SLIGHT) & (polyhedron.bounds[cols].clip(moved) == moved))
    fits = fits[np.argsort(cost[fits])]
    met, first = np.unique(rows[fits], return_index=True)
    x[cols[fits[first]]] = moved[fits[first]]
    gain[met], shortfall[met] = shortfall[met], gain[met]
    return shortfall, gain


def _choices(polyhedron: Polyhedron, x: Array, units: Array, violated: Array) -> Iterator[Array]:
    """Which variables may move: a few in each violated row, if that is far fewer, and then all."""
    matrix, bounds, movable = polyhedron.matrix, polyhedron.bounds, units > 0
    if FEW * (SAMPLE * violated.sum() + SPARE) < movable.sum():
        at = approximate(x)
        room = np.minimum(at - approximate(bounds.lower), approximate(bounds.upper) - at)
        shuffled = np.random.default_rng(0).uniform(0.5, 1, len(x))
        rank = -np.minimum(units, room / SLIGHT) * shuffled
        few = np.zeros(len(x), dtype=bool)
        rows, cols = matrix.rows[violated[matrix.rows]], matrix.cols[violated[matrix.rows]]
        order = np.lexsort((rank[cols], rows))
        place = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
        few[cols[order][place < SPARE]] = True
        for block in matrix.dense:
            count = violated[block.rows].sum()
            few[block.cols[np.argsort(rank[block.cols])[: count and SAMPLE * count + SPARE]]] = True
        # The rows that these disturb may have variables of their own to make up for it.
        touched = np.zeros(len(violated), dtype=bool)
        touched[matrix.rows[few[matrix.cols]]] = True
        for block in matrix.dense:
            touched[block.rows] |= few[block.cols].any()
        few[matrix.cols[_is_column_singleton(matrix) & touched[matrix.rows]]] = True
        yield few & movable
    if is_manageable(matrix):
        yield movable


def _is_column_singleton(matrix: ExactMap) -> Array:
    """Which entries outside the dense blocks are the only ones of their columns."""
    counts = np.bincount(matrix.cols, minlength=matrix.shape[1])
    for block in matrix.dense:
        counts[block.cols] += 2
    return np.asarray(counts[matrix.cols] == 1)


def _least_change(
    polyhedron: Polyhedron,
    x: Array,
    activity: Dyadic,
    violated: Array,
    units: Array,
    movable: Array,
    time_left: Callable[[], float],
) -> Array:
    """The change is split into its positive and negative parts, so a vertex is sparse."""
    rows, cols, vals = merged(polyhedron.matrix.entries(movable))
    used, cols = np.unique(cols, return_inverse=True)
    involved = np.union1d(rows, np.flatnonzero(violated))
    rows = np.searchsorted(involved, rows)
    if not len(used):
        raise NoOptimum("no variable can move")
    n, room = len(used), polyhedron.bounds[used].minus(x[used])
    entries = joined([(rows, cols, vals), (rows, cols + n, -vals)])
    bounds = Box(zeros(2 * n), np.concatenate([room.upper, -room.lower]))
    matrix = ExactMap((len(involved), 2 * n), *entries)
    limits = polyhedron.limits[involved].minus(activity[involved].rationals())
    cost = rational(np.tile(1 / units[used], 2))
    program = Program(Polyhedron(matrix, limits, bounds), cost, time_left)
    for vertex in program.vertices(optimal=False, magnified=True):
        if vertex.point is not None:
            require_short(vertex.point, time_left() / NONLINEAR_COST)
            moved = x.copy()
            moved[used] += vertex.point[:n] - vertex.point[n:]
            return moved
    raise NotProved("the corrections did not come to an end")

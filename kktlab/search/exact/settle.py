"""An exact point of a polyhedron, near a point that is in it to rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from kktlab.certify.exact import NotProved
from kktlab.certify.exact.dyadic import Dyadic
from kktlab.certify.exact.maps import ExactMap, joined
from kktlab.certify.exact.rationals import approximate, nonzero, plus_sparse, zeros
from kktlab.model.affine.products import merged
from kktlab.model.numbers import Array, rational
from kktlab.search.exact.elimination import require_short
from kktlab.search.exact.polyhedron import Box, Polyhedron
from kktlab.search.exact.simplex import NoOptimum, Program, is_manageable

SLIGHT = 1e-9  # a move by this share of its unit is taken without weighing the alternatives
SAMPLE, SPARE = 2, 12  # so many columns for each broken row, and so many more, are tried first...
FEW = 10  # ...if there are this many times as many in all
NONLINEAR_COST = 10  # how much longer than a linear program's a quadratic's check takes


def settle(
    polyhedron: Polyhedron, near: Array, units: Array, time_left: Callable[[], float]
) -> Array:
    """`units` says how far each entry moves for the same harm; one with a unit of 0 stays put."""
    if not np.isfinite(near).all():
        raise NotProved("the point to start from is not finite")
    numbers, matrix = Dyadic.of_floats(near), polyhedron.matrix
    clipping = polyhedron.bounds.lack(numbers)
    x = plus_sparse(rational(near), clipping)
    if matrix.dense:
        activity = matrix.times(
            numbers + Dyadic.of(clipping) if nonzero(clipping).any() else numbers
        )
    else:
        activity = Dyadic.of(matrix(x))
    lack, mended = _absorb(polyhedron, x, activity, units)
    if not nonzero(lack).any():
        return x
    activity += Dyadic.of(mended)
    if nonzero(lack).sum() == 1 and matrix.dense and FEW * len(lack) < len(x):
        found = _by_one_variable(polyhedron, x, activity, lack, units)
        if found is not None:
            return found
    failure = NotProved("the problem is too large to correct in rationals")
    for movable in _choices(polyhedron, x, units, nonzero(lack)):
        try:
            return _least_change(polyhedron, x, activity, nonzero(lack), units, movable, time_left)
        except NoOptimum as error:
            failure = error
    raise failure


def _by_one_variable(
    polyhedron: Polyhedron, x: Array, activity: Dyadic, lack: Array, units: Array
) -> Array | None:
    """Mends the one broken row, such as an intercept's, if the others can absorb that."""
    matrix = polyhedron.matrix
    entries = np.flatnonzero(nonzero(lack)[matrix.rows])
    if not len(entries):
        return None
    entry = entries[np.argmax(units[matrix.cols[entries]])]
    column, x = matrix.cols[entry : entry + 1], x.copy()
    if not matrix.vals[entry]:
        return None
    move = lack[matrix.rows[entry : entry + 1]] / matrix.vals[entry]
    x[column] += move
    is_slight = np.abs(approximate(move)) < SLIGHT * units[column]
    if not is_slight.all() or polyhedron.bounds[column].clip(x[column]) != x[column]:
        return None
    rows, _, vals = matrix.entries(np.arange(len(x)) == column)
    activity += Dyadic.of(vals * move).sum_into(rows, len(lack))
    return None if nonzero(_absorb(polyhedron, x, activity, units)[0]).any() else x


def _absorb(
    polyhedron: Polyhedron, x: Array, activity: Dyadic, units: Array
) -> tuple[Array, Array]:
    """Mends, in place, each row that has a variable to itself with room to spare.

    Returns what each row still lacks, and what it gained.
    """
    matrix, lack = polyhedron.matrix, polyhedron.limits.lack(activity)
    gain = zeros(len(lack))
    if not nonzero(lack).any():
        return lack, gain
    kept = _is_alone(matrix) & nonzero(lack)[matrix.rows]
    kept[kept] = nonzero(matrix.vals[kept])
    rows, cols = matrix.rows[kept], matrix.cols[kept]
    moves = lack[rows] / matrix.vals[kept]
    moved, harm = x[cols] + moves, np.abs(approximate(moves)) / units[cols]
    fits = np.flatnonzero((harm < SLIGHT) & (polyhedron.bounds[cols].clip(moved) == moved))
    fits = fits[np.argsort(harm[fits])]
    mended, first = np.unique(rows[fits], return_index=True)
    x[cols[fits[first]]] = moved[fits[first]]
    gain[mended], lack[mended] = lack[mended], gain[mended]
    return lack, gain


def _choices(polyhedron: Polyhedron, x: Array, units: Array, broken: Array) -> Iterator[Array]:
    """Which variables may move: a few in each broken row, if that is far fewer, and then all."""
    matrix, bounds, movable = polyhedron.matrix, polyhedron.bounds, units > 0
    if FEW * (SAMPLE * broken.sum() + SPARE) < movable.sum():
        at = approximate(x)
        room = np.minimum(at - approximate(bounds.lower), approximate(bounds.upper) - at)
        shuffled = np.random.default_rng(0).uniform(0.5, 1, len(x))
        rank = -np.minimum(units, room / SLIGHT) * shuffled
        few = np.zeros(len(x), dtype=bool)
        rows, cols = matrix.rows[broken[matrix.rows]], matrix.cols[broken[matrix.rows]]
        order = np.lexsort((rank[cols], rows))
        place = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
        few[cols[order][place < SPARE]] = True
        for block in matrix.dense:
            count = broken[block.rows].sum()
            few[block.cols[np.argsort(rank[block.cols])[: count and SAMPLE * count + SPARE]]] = True
        # The rows that these disturb may have variables of their own to make up for it.
        touched = np.zeros(len(broken), dtype=bool)
        touched[matrix.rows[few[matrix.cols]]] = True
        for block in matrix.dense:
            touched[block.rows] |= few[block.cols].any()
        few[matrix.cols[_is_alone(matrix) & touched[matrix.rows]]] = True
        yield few & movable
    if is_manageable(matrix):
        yield movable


def _is_alone(matrix: ExactMap) -> Array:
    """Which loose entries are the only ones of their columns."""
    counts = np.bincount(matrix.cols, minlength=matrix.shape[1])
    for block in matrix.dense:
        counts[block.cols] += 2
    return np.asarray(counts[matrix.cols] == 1)


def _least_change(
    polyhedron: Polyhedron,
    x: Array,
    activity: Dyadic,
    broken: Array,
    units: Array,
    movable: Array,
    time_left: Callable[[], float],
) -> Array:
    """The change is a rise less a fall, so that at a vertex most entries do not change at all."""
    rows, cols, vals = merged(polyhedron.matrix.entries(movable))
    used, cols = np.unique(cols, return_inverse=True)
    involved = np.union1d(rows, np.flatnonzero(broken))
    rows = np.searchsorted(involved, rows)
    if not len(used):
        raise NoOptimum("no variable can move")
    n, room = len(used), polyhedron.bounds[used].minus(x[used])
    entries = joined([(rows, cols, vals), (rows, cols + n, -vals)])
    bounds = Box(zeros(2 * n), np.concatenate([room.upper, -room.lower]))
    matrix = ExactMap((len(involved), 2 * n), *entries)
    changes = Polyhedron(
        matrix, polyhedron.limits[involved].minus(activity[involved].rationals()), bounds
    )
    program = Program(changes, rational(np.tile(1 / units[used], 2)), time_left)
    for vertex in program.vertices(optimal=False, magnified=True):
        if vertex.point is not None:
            require_short(vertex.point, time_left() / NONLINEAR_COST)
            moved = x.copy()
            moved[used] += vertex.point[:n] - vertex.point[n:]
            return moved
    raise NotProved("the corrections did not come to an end")

"""An exact point of a polyhedron, near a point that is in it to rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from kktlab.numbers import Array, rational
from kktlab.proof import NotProved
from kktlab.proof.maps import ExactMap, joined, merged
from kktlab.proof.rationals import approximate, nonzero, zeros
from kktlab.proving.polyhedron import Box, Polyhedron
from kktlab.proving.simplex import NoOptimum, Program

SLIGHT = 1e-9  # a move by this share of its unit is taken without weighing the alternatives
SAMPLE = 3  # of a dense block's many columns, this many for each row are tried first
MAX_ENTRIES = 3_000_000  # of dense blocks, as rationals one by one


def settle(
    polyhedron: Polyhedron, near: Array, units: Array, time_left: Callable[[], float]
) -> Array:
    """`units` says how far each entry moves for the same harm; one with a unit of 0 stays put."""
    x = polyhedron.bounds.clip(rational(near))
    activity = polyhedron.matrix(x)
    lack = polyhedron.limits.clip(activity) - activity
    if nonzero(lack).any():
        _absorb(polyhedron, x, activity, lack, units)
    if not nonzero(lack).any():
        return x
    failure = NotProved("the problem is too large to correct in rationals")
    for movable in _choices(polyhedron.matrix, units):
        try:
            return _least_change(polyhedron, x, activity, units, movable, time_left)
        except NoOptimum as error:
            failure = error
    raise failure


def _absorb(polyhedron: Polyhedron, x: Array, activity: Array, lack: Array, units: Array) -> None:
    """Mends, in place, each row that has a variable to itself with room to spare."""
    matrix = polyhedron.matrix
    counts = np.bincount(matrix.cols, minlength=len(x))
    for block in matrix.dense:
        counts[block.cols] += 2
    kept = (counts[matrix.cols] == 1) & nonzero(lack)[matrix.rows] & nonzero(matrix.vals)
    rows, cols = matrix.rows[kept], matrix.cols[kept]
    moves = lack[rows] / matrix.vals[kept]
    moved, harm = x[cols] + moves, np.abs(approximate(moves)) / units[cols]
    fits = np.flatnonzero((harm < SLIGHT) & (polyhedron.bounds[cols].clip(moved) == moved))
    fits = fits[np.argsort(harm[fits])]
    mended, first = np.unique(rows[fits], return_index=True)
    x[cols[fits[first]]] = moved[fits[first]]
    activity[mended] += lack[mended]
    lack[mended] = zeros(len(mended))


def _choices(matrix: ExactMap, units: Array) -> Iterator[Array]:
    """Which variables may move: first few of those in dense blocks, and then all."""
    movable = units > 0
    few = movable.copy()
    for block in matrix.dense:
        few[block.cols] = False
    for block in matrix.dense:
        wanted = SAMPLE * len(block.rows)
        if len(block.cols) > wanted:
            shuffled = np.random.default_rng(0).uniform(0.5, 1, len(block.cols))
            few[block.cols[np.argsort(-units[block.cols] * shuffled)[:wanted]]] = True
    few &= movable
    if (few != movable).any():
        yield few
    if sum(block.floats.size for block in matrix.dense) <= MAX_ENTRIES:
        yield movable


def _least_change(
    polyhedron: Polyhedron,
    x: Array,
    activity: Array,
    units: Array,
    movable: Array,
    time_left: Callable[[], float],
) -> Array:
    """The change is a rise less a fall, so that at a vertex most entries do not change at all."""
    rows, cols, vals = merged(polyhedron.matrix.entries(movable))
    used, cols = np.unique(cols, return_inverse=True)
    if not len(used):
        raise NoOptimum("no variable can move")
    n, room = len(used), polyhedron.bounds[used].minus(x[used])
    entries = joined([(rows, cols, vals), (rows, cols + n, -vals)])
    bounds = Box(zeros(2 * n), np.concatenate([room.upper, -room.lower]))
    matrix = ExactMap((len(activity), 2 * n), *entries)
    changes = Polyhedron(matrix, polyhedron.limits.minus(activity), bounds)
    program = Program(changes, rational(np.tile(1 / units[used], 2)), time_left)
    for vertex in program.vertices(optimal=False, magnified=True):
        if vertex.point is not None:
            moved = x.copy()
            moved[used] += vertex.point[:n] - vertex.point[n:]
            return moved
    raise NotProved("the corrections did not come to an end")

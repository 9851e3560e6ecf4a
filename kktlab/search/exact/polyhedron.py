"""Polyhedra with rational data. A limit that is absent is an infinite float."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from kktlab.certify.exact import ExactProblem
from kktlab.certify.exact.dyadic import Dyadic
from kktlab.certify.exact.maps import ExactMap
from kktlab.certify.exact.rationals import ZERO, nonzero, zeros
from kktlab.model.affine.products import merged
from kktlab.model.numbers import Array


@dataclass(frozen=True, eq=False)
class Box:
    lower: Array
    upper: Array

    @staticmethod
    def free(size: int) -> Box:
        return Box(np.full(size, -np.inf, dtype=object), np.full(size, np.inf, dtype=object))

    @staticmethod
    def join(*boxes: Box) -> Box:
        return Box(
            np.concatenate([b.lower for b in boxes]), np.concatenate([b.upper for b in boxes])
        )

    @cached_property
    def finite(self) -> tuple[Array, Array]:
        return self.lower != -np.inf, self.upper != np.inf

    def __getitem__(self, index: Array) -> Box:
        return Box(self.lower[index], self.upper[index])

    def minus(self, values: Array) -> Box:
        ends = self.lower.copy(), self.upper.copy()
        for end, finite in zip(ends, self.finite, strict=True):
            moved = finite & nonzero(values)
            end[moved] -= values[moved]
        return Box(*ends)

    def clip(self, values: Array) -> Array:
        clipped, (below, above) = values.copy(), self.finite
        clipped[below] = np.maximum(clipped[below], self.lower[below])
        clipped[above] = np.minimum(clipped[above], self.upper[above])
        return clipped

    def shortfall(self, values: Dyadic) -> Array:
        """What clipping would add."""
        shortfall = zeros(len(self.lower))
        for end, finite, sign in zip((self.lower, self.upper), self.finite, (-1, 1), strict=True):
            excess = values[finite].less(end[finite])
            beyond = excess.signs() == sign
            shortfall[np.flatnonzero(finite)[beyond]] = -excess[beyond].rationals()
        return shortfall


@dataclass(frozen=True, eq=False)
class Polyhedron:
    """The `x` in `bounds` with `matrix(x)` in `limits`."""

    matrix: ExactMap
    limits: Box
    bounds: Box


@dataclass(frozen=True, eq=False)
class LinearRows:
    """A problem's rows that hold no function, with those of one entry turned into bounds."""

    polyhedron: Polyhedron
    sources: Array  # (2, width): the row that gives each lower and upper bound, or -1
    coefficients: Array  # (2, width): its entry

    @staticmethod
    def of(problem: ExactProblem) -> LinearRows:
        form, matrix = problem.form, problem.rows.linear
        limits = Box(problem.lower, problem.upper).minus(problem.rows.const)
        rows, cols, vals = merged((matrix.rows, matrix.cols, matrix.vals))
        counts = np.bincount(rows, minlength=form.rows.size)
        is_dropped = np.zeros(form.rows.size, dtype=bool)
        is_dropped[rows[form.computed[cols]]] = True
        for block in matrix.dense:
            counts[block.rows] += 2
            is_dropped[block.rows] |= form.computed[block.cols].any()
        ends = Box.free(form.width)
        sources, coefficients = np.full((2, form.width), -1), zeros((2, form.width))
        alone = (counts[rows] == 1) & ~is_dropped[rows]
        i, j, value = rows[alone], cols[alone], vals[alone]
        is_rising = value > ZERO
        for side, end in enumerate((ends.lower, ends.upper)):
            from_lower = is_rising != side
            at = np.flatnonzero(np.where(from_lower, limits.finite[0][i], limits.finite[1][i]))
            bounds = np.where(from_lower, limits.lower[i], limits.upper[i])[at] / value[at]
            # Where a column has several, the tightest is written last.
            order, shared = np.arange(len(at)), np.flatnonzero(np.bincount(j[at])[j[at]] > 1)
            tightest_first = np.argsort(bounds[shared] if side else -bounds[shared], kind="stable")
            order[shared] = shared[tightest_first[::-1]]
            at, bounds = at[order], bounds[order]
            end[j[at]], sources[side, j[at]], coefficients[side, j[at]] = bounds, i[at], value[at]
        # Bounds that cross stay rows, which a ray of infeasibility can use.
        crosses = (sources[0] >= 0) & (sources[1] >= 0)
        crosses[crosses] = ends.lower[crosses] > ends.upper[crosses]
        ends.lower[crosses], ends.upper[crosses], sources[:, crosses] = -np.inf, np.inf, -1
        is_dropped[i[~crosses[j]]] = True
        limits = Box(
            np.where(is_dropped, -np.inf, limits.lower), np.where(is_dropped, np.inf, limits.upper)
        )
        kept = ~is_dropped[rows]
        matrix = ExactMap(matrix.shape, rows[kept], cols[kept], vals[kept], matrix.dense)
        return LinearRows(Polyhedron(matrix, limits, ends), sources, coefficients)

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
        # A column's only such row needs no comparing, and most are of that kind.
        only = alone & (np.bincount(cols[alone], minlength=form.width)[cols] == 1)
        only &= ~np.logical_and(*limits.finite)[rows]
        i, j, value = rows[only], cols[only], vals[only]
        is_dropped[i], is_rising = True, value > ZERO
        for own, limit in enumerate((limits.lower, limits.upper)):
            for side, end in enumerate((ends.lower, ends.upper)):
                at = limits.finite[own][i] & (is_rising == (own == side))
                end[j[at]] = limit[i[at]] / value[at]
                sources[side, j[at]], coefficients[side, j[at]] = i[at], value[at]
        alone &= ~only
        for i, j, value in zip(*(part[alone].tolist() for part in (rows, cols, vals)), strict=True):
            pair = (limits.lower[i], limits.upper[i])[:: 1 if value > ZERO else -1]
            low, high = old = ends.lower[j], ends.upper[j]
            if _is_finite(pair[0]):
                low = max(low, pair[0] / value) if _is_finite(low) else pair[0] / value
            if _is_finite(pair[1]):
                high = min(high, pair[1] / value) if _is_finite(high) else pair[1] / value
            if _is_finite(low) and _is_finite(high) and low > high:
                continue  # it stays a row, which a ray of infeasibility can use
            ends.lower[j], ends.upper[j], is_dropped[i] = low, high, True
            for side, end in enumerate((low, high)):
                if end is not old[side]:
                    sources[side, j], coefficients[side, j] = i, value
        limits = Box(
            np.where(is_dropped, -np.inf, limits.lower), np.where(is_dropped, np.inf, limits.upper)
        )
        kept = ~is_dropped[rows]
        matrix = ExactMap(matrix.shape, rows[kept], cols[kept], vals[kept], matrix.dense)
        return LinearRows(Polyhedron(matrix, limits, ends), sources, coefficients)


def _is_finite(limit: object) -> bool:
    return not isinstance(limit, float)

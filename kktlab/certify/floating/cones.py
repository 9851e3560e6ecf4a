"""The violation of a cone, and its size, where the cone's one row would misstate them."""

from __future__ import annotations

import math

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.primal import Point
from kktlab.certify.tolerance import CONSTANT_SHARE, LARGEST_SIZE
from kktlab.functions import LambdaMax
from kktlab.model import Term
from kktlab.model.numbers import Array

BISECTIONS = 10  # of a distance between 2^-100 and 2^100, which find it to a sixth of itself


class Cones:
    def __init__(self, point: Point) -> None:
        self.point, self.form = point, point.form

    @cached_property
    def _terms(self) -> list[tuple[Term, Array, Array]]:
        """The terms that have a domain and are in a violated cone: each with its arguments, and
        the cone's row for each value (-1 for none)."""
        form, point = self.form, self.point
        have_domains = any(t.function.nonnegative(t.shape[1]) is not None for t in form.terms)
        if not have_domains or (cones := form.cone_entries) is None:
            return []
        row_of = np.full(form.width, -1)
        row_of[cones.values] = np.where(point.violation[cones.value_rows] > 0, cones.value_rows, -1)
        return [
            (term, u, row_of[term.out])
            for term, u in zip(form.terms, point.arguments, strict=True)
            if term.function.nonnegative(term.shape[1]) is not None and row_of[term.out].max() >= 0
        ]

    @property
    def distances(self) -> Array | float:
        """How far the arguments must move into the cone. The row `x + y log(y / z) <= 0` of an
        exponential cone is infinite at `z = 0`, however near the cone the point is."""
        if not self._terms:
            return np.inf
        form, z = self.form, self.point.z.copy()
        outside, inside = np.full(form.rows.size, -100.0), np.full(form.rows.size, 100.0)
        for _ in range(BISECTIONS):
            middle = (outside + inside) / 2
            for term, u, rows in self._terms:
                radius = np.where(rows >= 0, 2 ** middle[rows], 0)[:, None]
                least = term.function.enclose(u - radius, u + radius)[0]
                z[term.out] = np.where(rows >= 0, least, z[term.out])
            holds = (form.rows(z) <= 0) & (self.point.violation > 0)
            outside, inside = np.where(holds, outside, middle), np.where(holds, middle, inside)
        is_cone = np.zeros(form.rows.size + 1, dtype=bool)
        for _, _, rows in self._terms:
            is_cone[rows] = True
        return np.where(is_cone[:-1] & (inside < 100), 2**inside, np.inf)

    def sizes(self, variables: Array, of_rows: Array) -> Array:
        """A distance is measured against the cone's entries. The row's own size counts a slope,
        which has no limit at the edge of the domain."""
        if not self._terms:
            return of_rows
        outside = self.form.rows.terms(np.where(self.form.computed, 0, variables))
        sizes = np.append(of_rows, 0)
        for term, _, rows in self._terms:
            entries = term.argument.terms(variables).reshape(term.shape)
            sizes[rows] = outside[rows] + entries.sum(axis=1)
        return sizes[:-1]

    def rescale_matrix_inequalities(self, scale: Array, variables: Array) -> None:
        """`lambda_max(U) <= 0` compares numbers in the units of all of `U`'s rows. So `U` may be
        off by a diagonal matrix, each entry of which is allowed what a row of its size would be."""
        form, point = self.form, self.point
        if not any(isinstance(term.function, LambdaMax) for term in form.terms):
            return
        rows, columns, _ = form.rows.singletons
        is_broken = (point.violation[rows] > 0) & (point.row_constants[rows] == 0)
        row_of, bounds = np.full(form.width, -1), np.abs(form.box).max(axis=0)
        row_of[columns[is_broken]] = rows[is_broken]
        variables = np.where(bounds > 0, np.minimum(variables, bounds), variables)
        for term, U in zip(form.terms, point.arguments, strict=True):
            chosen = np.flatnonzero(row_of[term.out] >= 0)
            if not (isinstance(term.function, LambdaMax) and len(chosen)):
                continue
            U, diagonal = U[chosen], slice(None, None, math.isqrt(term.shape[1]) + 1)
            entries = term.argument.terms(variables).reshape(term.shape)[chosen]
            sizes = entries[:, diagonal]
            sizes = np.where(sizes > 0, sizes, entries.max(axis=1, keepdims=True))
            excess = _largest_scaled(U, np.minimum(sizes, LARGEST_SIZE))
            on_unit_diagonal = _largest_scaled(U, -U[:, diagonal])
            excess /= np.where(on_unit_diagonal > CONSTANT_SHARE, CONSTANT_SHARE, 1)
            own = row_of[term.out[chosen]]
            scale[own] = np.minimum(point.violation[own] / excess.clip(0), LARGEST_SIZE)


def _largest_scaled(U: Array, diagonal: Array) -> Array:
    """The largest eigenvalue of `U_ij / sqrt(d_i d_j)`, over the `i` with `d_i > 0`."""
    roots = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    return LambdaMax().value(U * (roots[:, :, None] * roots[:, None, :]).reshape(U.shape))

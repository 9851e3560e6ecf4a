"""A feasible point near any other: projections, and then a step toward an interior point."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.primal import Point
from kktlab.functions import LambdaMax
from kktlab.functions.spectral import compose, decompose
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array, Matrix
from kktlab.search.first_order.least_change import least_change, least_squares
from kktlab.search.floating.context import Search
from kktlab.search.floating.slacks import absorb_in_slacks

PROJECTIONS = 2  # rounds of alternating projection; further ones gain little
INTERIOR_ROUNDS = 10
DEPTH = 0.5  # how far inside an interior point is sought, as a share of the mean size
OVERSHOOTS = (1.001, 4.0, 1e3)


class FeasiblePoint:
    """`iterations` limits each run of LSQR."""

    def __init__(self, search: Search, iterations: int) -> None:
        form = search.form
        is_needed, terms = form.rows.mark(np.zeros(form.width, dtype=bool)), []
        for term in reversed(form.terms):
            if is_needed[term.out].any():
                terms.append(term)
                term.argument.mark(is_needed)
        # Without the objective, whose data may be far larger than the constraints'.
        self.form = replace(form, terms=tuple(terms[::-1]), objective=Affine.constant([0.0]))
        self.search, self.iterations = search.about(self.form), iterations
        self.checker, (self.low, self.high) = search.checker, search.bounds.limits
        self._columns = np.flatnonzero(~form.computed & (self.low < self.high))
        is_general = ~search.bounds.is_bound & ~form.rows.touches(form.computed)
        self._linear = np.flatnonzero(is_general)
        self._has_only_bounds = bool(search.bounds.is_bound.all())
        self._interior: Point | None = None

    def offer(self, z: Array) -> Point:
        """The last point reached, which the checker has if it is feasible."""
        clipped = np.clip(z, self.low, self.high)
        if not self._has_only_bounds:
            clipped = self._feasible(clipped)
        return self.checker.offer_point(z if np.array_equal(z, clipped) else clipped)

    def _feasible(self, z: Array) -> Array:
        form, point = self.form, Point(self.form, z)
        if point.is_feasible:
            return z
        absorbed = absorb_in_slacks(self.search, point)
        if absorbed is not None and Point(form, absorbed).is_feasible:
            return absorbed
        for _ in range(PROJECTIONS if self._matrices else 1):
            z = self._onto_equations(self._into_cones(z, 0.0))
        if (point := Point(form, z)).is_feasible or (centre := self._centre(z)) is None:
            return z
        is_open = point.unmet & (form.lower < form.upper)
        broken, room = point.worst_violation[is_open], -centre.worst_violation[is_open]
        share = (broken / (broken + room)).max(initial=0)
        for overshoot in OVERSHOOTS:
            mixed = z + min(overshoot * share, 1) * (centre.z - z)
            if Point(form, mixed).is_feasible:
                break
        return np.asarray(mixed)

    @cached_property
    def _linear_matrix(self) -> Matrix:
        return self.form.rows.take(self._linear).matrix(self._columns, dense=None)

    def _onto_equations(self, z: Array) -> Array:
        """And onto broken linear inequalities. Each variable moves in proportion to its room, so
        that few reach a bound."""
        form, rows, columns, last = self.form, self._linear, self._columns, np.inf
        is_held = (form.lower == form.upper)[rows]
        for _ in range(INTERIOR_ROUNDS if len(rows) else 0):
            values = form.rows(z)[rows]
            residual = values.clip(form.lower[rows], form.upper[rows]) - values
            is_held |= residual != 0
            if not 0 < (error := np.abs(residual).max()) < last / 2:
                break
            size = np.abs(z[columns]).max() or 1.0
            room = np.minimum(np.minimum(z - self.low, self.high - z)[columns], size)
            z, last = z.copy(), error
            A = self._linear_matrix if is_held.all() else self._linear_matrix[is_held]
            weights = room if room.any() else room + 1
            z[columns] += least_change(A, weights, residual[is_held], self.iterations)
            z = np.clip(z, self.low, self.high)
        return z

    @cached_property
    def _matrices(self) -> bool:
        return any(isinstance(term.function, LambdaMax) for term in self.form.terms)

    @cached_property
    def _arguments(self) -> Matrix:
        stacked = Affine.stack([term.argument for term in self.form.terms])
        return stacked.matrix(self._columns, dense=None)

    def _into_cones(self, z: Array, depth: float) -> Array:
        """Toward matrices whose eigenvalues are in range by `depth` of their mean size. With a
        depth, the arguments of other functions move toward where those are least."""
        if not (self._matrices or (depth and self.form.terms)):
            return z
        changes = []
        for term, u in zip(self.form.terms, Point(self.form, z).arguments, strict=True):
            if isinstance(term.function, LambdaMax):
                values, vectors = decompose(u)
                highest = -depth * (np.abs(values).mean(axis=1, keepdims=True) + TINY**0.1)
                changes.append(compose(np.minimum(highest - values, 0), vectors))
            else:
                changes.append(-u * (depth > 0 and term.function.minimiser() != np.inf))
        target, z = np.concatenate([change.ravel() for change in changes]), z.copy()
        z[self._columns] += least_squares(self._arguments, target, self.iterations)
        return np.asarray(np.clip(z, self.low, self.high))

    def _centre(self, z: Array) -> Point | None:
        """A point that meets the equations, with room in every other row. It is found once."""
        form = self.form
        for _ in range(INTERIOR_ROUNDS if self._interior is None else 0):
            z = self._into_cones(z, DEPTH)
            room = np.minimum(np.abs(z[self._columns]).mean() / len(z), self.high - self.low) / 4
            z = self._onto_equations(np.clip(z, self.low + room, self.high - room))
            point = Point(form, z)
            if point.is_feasible and (point.worst_violation[form.curved_rows] < 0).all():
                self._interior = point
                break
        return self._interior

"""The price intervals and ranges of a linear program, whatever the basis.

Each end is a maximum over a polyhedron of changes to one optimal pair. The multipliers may change
in any way that keeps them stationary and complementary to the point, and the point in any way that
keeps it feasible and complementary to the multipliers.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.polyhedra import ERROR, Entries, OptimalPair, multiplier_signs, slacks
from kktlab.certify.floating.rounding import ROUNDING
from kktlab.model.numbers import Array
from kktlab.search.floating.linear_program import LinearProgram
from kktlab.search.floating.polyhedra import ROUND_OFF, Maximiser, without_round_off
from kktlab.search.scheduler import StepFailed


class Ranging:
    """Rows, columns and results are the form's. A `direction` is 1 for up and -1 for down."""

    def __init__(self, program: LinearProgram, pair: OptimalPair, deadline: float) -> None:
        self.program, self.pair, self.deadline = program, pair, deadline

    def _multiplier_changes(self, is_active: Array) -> Maximiser:
        """There the rows' multipliers are the columns, and so come first."""
        changes, entries = multiplier_signs(is_active) - self.pair.multipliers, self.program.entries
        limits = np.roll(changes, entries.height, axis=1)
        origin = self.pair.multipliers[entries.width :]
        return Maximiser(Entries(-entries.M.T), limits, self.deadline, origin)

    def _in_dual(self, entry: Array) -> Array:
        return np.asarray((entry + self.program.entries.height) % len(self.pair.multipliers))

    @cached_property
    def _dual(self) -> Maximiser:
        return self._multiplier_changes(self.pair.slacks == 0)

    @cached_property
    def _primal(self) -> Maximiser:
        limits = self._point_changes(self.pair.multipliers)
        return Maximiser(self.program.entries, limits, self.deadline, self.pair.x)

    @cached_property
    def _values(self) -> Array:
        return self.program.entries.at(self.pair.x)[0]

    def _point_changes(self, multipliers: Array) -> Array:
        return np.where(multipliers != 0, 0, self.pair.slacks)

    def multipliers(self, rows: Array) -> Array:
        program = self.program
        return np.asarray(self.pair.multipliers[program.entry_of[rows]] / program.row_units[rows])

    def are_unique(self, rows: Array) -> Array:
        """Which multipliers are shown to be. If a random combination of some cannot change, none
        of them can. If it can, those that changed are left out and the rest are tried again."""
        asked, rng = self._in_dual(self.program.entry_of[rows]), np.random.default_rng(0)
        is_fixed = (self._dual.limits[:, asked] == 0).all(axis=0)
        is_candidate = ~is_fixed
        with suppress(StepFailed):
            while len(tried := asked[is_candidate]):
                weights, limits = np.zeros(len(self.pair.multipliers)), self._dual.limits.copy()
                weights[tried] = rng.uniform(1, 2, len(tried)) * rng.choice([-1, 1], len(tried))
                limits[:, tried] = limits[:, tried].clip(-self._dual.unit, self._dual.unit)
                ends = [self._dual.maximum(limits, sign * weights) for sign in (1, -1)]
                if not any(value for value, _ in ends):
                    return np.asarray(is_fixed | is_candidate)
                for _, x in ends:
                    changes, terms = self._dual.entries.at(x)
                    is_candidate &= (np.abs(changes) <= ERROR * terms)[asked]
                if is_candidate.sum() == len(tried):
                    break
        return np.asarray(is_fixed)

    def multiplier_end(self, row: int, direction: int) -> tuple[float, Array | None]:
        """The multiplier that holds as the row's limit moves, which is the least one for a move
        up. With it come those of all entries, unless it is infinite."""
        entry, unit = self.program.entry_of[row], self.program.row_units[row]
        change, x = self._dual.end(self._dual.limits, self._in_dual(entry), -direction * unit)
        if np.isinf(change):
            return change / unit, None
        multipliers = self.pair.multipliers
        if change:
            changes, terms = self._dual.entries.at(x)
            changes, error = np.roll(
                [changes, ERROR * terms + ROUNDING * self._dual.limit_terms], -len(x), axis=1
            )
            is_zero = np.abs(multipliers + changes) <= ERROR * np.abs(multipliers) + error
            multipliers = np.where(is_zero, 0, multipliers + changes)
        return float(multipliers[entry] / unit), multipliers

    def limit_end(self, row: int, direction: int, multipliers: Array | None) -> float:
        """How far the row's limit, less its constant, can go while these multipliers stay optimal.
        Of two different limits, the one nearer to the point moves."""
        entry, unit = self.program.entry_of[row], self.program.row_units[row]
        (lower, upper), (below, above) = self.program.limits[:, entry], self.pair.slacks[:, entry]
        side, heading = int(above <= -below), direction * unit
        limit, slack = (lower, upper)[side], (below, above)[side]
        if multipliers is None:
            return float(limit * unit)
        is_loosened = lower < upper and (heading > 0) == side
        if np.isinf(limit) or (is_loosened and not multipliers[entry]):
            return direction * np.inf
        is_own = multipliers is self.pair.multipliers
        limits = self._primal.limits.copy() if is_own else self._point_changes(multipliers)
        limits[:, entry] = (below, above) if lower < upper else (-np.inf, np.inf)
        limits[side, entry] = (-np.inf, np.inf)[side]
        value = self._values[entry] if slack else limit
        return float(_sum(value, self._primal.end(limits, entry, heading)[0]) * unit)

    def changes_at(self, point: Array, tol: float) -> Maximiser:
        """The multipliers' changes that keep them complementary to another optimal
        point. Unless that is exact, a slack within `tol` of its largest entry is none."""
        program, x = self.program, point / self.program.column_units
        is_binding = multiplier_signs(self.pair.slacks == 0) * np.sign(self.pair.multipliers) > 0
        cleaned = without_round_off(x, ROUND_OFF[0], program.limits[:, : len(x)])
        found = slacks(program.entries, program.limits, cleaned)
        if found is not None and not found[is_binding].any():
            return self._multiplier_changes(found == 0)
        values, terms = program.entries.at(x)
        near = tol * np.maximum(terms, np.abs(x).max())
        is_near = np.stack([values - program.limits[0], program.limits[1] - values]) <= near
        return self._multiplier_changes(is_near | is_binding | (np.diff(program.limits.T).T == 0))

    def cost_end(self, column: int, direction: int, changes: Maximiser) -> float:
        """How far a cost can go while the point of `changes_at` stays optimal. The multiplier of
        the variable's bounds takes up what it can, and the other multipliers the rest."""
        entry, limits = self._in_dual(np.array(column)), changes.limits.copy()
        own = limits[int(direction < 0), entry]
        if np.isinf(own):
            return direction * np.inf
        limits[:, entry] = -np.inf, np.inf
        rest = changes.end(limits, entry, direction)[0]
        cost = _sum(self.program.cost[column], -own, rest)
        return float(cost / self.program.column_units[column])


def _sum(*parts: float) -> float:
    """Zero, where they cancel to rounding."""
    total = float(sum(parts))
    return 0.0 if abs(total) < ROUND_OFF[1] * sum(map(abs, parts)) else total

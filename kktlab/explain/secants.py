"""Price intervals of any convex problem, by solving it again with one limit moved a little."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker, Evidence
from kktlab.certify.floating import prices
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.primal import Point
from kktlab.model import Claim, Dual, Form
from kktlab.model.numbers import Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.plan import Plan
from kktlab.search.floating.supplied import SuppliedMultipliers
from kktlab.search.scheduler import FAILURES, StepFailed, time_left

FINE = 1e-10  # the accuracy of each optimal value
# Shares of a row's size. The first balances the error from curvature against that from `FINE`.
STEPS = (1e-5, 1e-6, 1e-7, 1e-4, 1e-3, 1e-2)
LARGEST_JACOBIAN = 10_000_000  # entries, since it is dense


def _solved(form: Form, evidence: Evidence, deadline: float) -> Search:
    search = Search.unclaimed(form, FINE, deadline)
    search.checker.offer(evidence)
    plan = Plan(search)
    with suppress(*FAILURES):
        if not search.checker.is_tight:
            plan.solve()
    if not (search.checker.is_tight or search.checker.farkas):
        plan.run()
    time_left(deadline)
    return search


def _is_accurate(checker: Checker, point: Point) -> bool:
    """No gap is small beside an optimal value of zero, so there the objective's size stands in."""
    gap = checker.upper - checker.lower
    if np.isinf(share := checker.least_tol(gap)):
        return bool(gap < FINE * Magnitudes(point).of_objective)
    return share <= prices.NEAR**2


def _polished(search: Search) -> Lagrangian | None:
    """A small gap leaves an error of its square root in the multiplier of a barely active row.
    Solving on the active rows alone removes that."""
    found = search.checker
    assert found.incumbent is not None
    checker = Checker(search.form, Claim(point=found.incumbent.z), found.tolerance)
    checker.offer(found.evidence())
    supplied = SuppliedMultipliers(Search(checker, search.deadline))
    with suppress(*FAILURES):
        supplied.repair_on_active_set()
    return supplied.optimal_pair[1] if supplied.optimal_pair else None


class Secants:
    """Its methods for multipliers are those of `Ranging`."""

    def __init__(self, checker: Checker, deadline: float) -> None:
        self.form, self.deadline = checker.form, deadline
        search = _solved(self.form, checker.evidence(), deadline)
        self.checker = found = search.checker
        point, dual = found.incumbent, found.best_bound
        if not (point and dual and _is_accurate(found, point)):
            raise StepFailed("No accurate multipliers were found, and there may be none.")
        self.base, self.dual = BasePoint(search, point), _polished(search) or dual
        is_active = point.violation >= -prices.NEAR * self.base.row_scales
        self.sides = is_active * np.where(
            self.form.upper - point.rows <= point.rows - self.form.lower, 1, -1
        )

    @cached_property
    def _matter(self) -> list[Array]:
        """For each term, the values that the objective or an active row depends on."""
        dual = Dual(1.0 * self.sides, prices.gradients(self.base.point))
        return [weight > 0 for weight in Lagrangian(self.form, dual).weights]

    @cached_property
    def _has_kink(self) -> list[bool]:
        kinks = prices.at_kinks(self.base.point, self.base.sizes)
        return [bool((a & b).any()) for a, b in zip(kinks, self._matter, strict=True)]

    @property
    def is_locally_linear(self) -> bool:
        """Whether all that is curved and matters is a differentiable part of the objective."""
        form, curved = self.form, np.zeros(self.form.width, dtype=bool)
        for term, matters, has_kink in zip(form.terms, self._matter, self._has_kink, strict=True):
            curved[term.out] = not term.function.polyhedral
            uses_curved = term.argument.touches(curved).reshape(term.shape).any(axis=1) & matters
            if uses_curved.any() if term.function.polyhedral else has_kink:
                return False
        return not self.sides[form.curved_rows].any()

    def multipliers(self, rows: Array) -> Array:
        return np.where(self.sides[rows], self.dual.multipliers[rows], 0)

    def are_unique(self, rows: Array) -> Array:
        is_unique, count = self.sides == 0, int(np.count_nonzero(self.sides))
        if not any(self._has_kink) and 0 < count * max(count, self.form.width) <= LARGEST_JACOBIAN:
            base = self.base
            found = prices.are_independent(base.point, self.sides, base.sizes, base.row_scales)
            is_unique[self.sides != 0] = found
        return np.asarray(is_unique[rows])

    def multiplier_end(self, row: int, direction: int) -> tuple[float, None]:
        form, size, own = self.form, self.base.row_scales[row], self.dual.multipliers[row]
        scale = Magnitudes(self.base.point).of_objective
        for share in STEPS:
            step = direction * share * size
            shift = step * (np.arange(form.rows.size) == row)
            moved = replace(form, rows=form.rows - shift)
            there = _solved(moved, Evidence(), self.deadline).checker
            end, error = prices.one_sided(self.checker, there, row, step, size, scale)
            if not np.isnan(end):
                known = [value for value in (0.0, own) if abs(end - value) <= error]
                return (known[0] if known else end), None
        raise StepFailed("Solving with the constant moved gave no slope that passed the check.")

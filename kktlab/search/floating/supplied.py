"""Finding optimal multipliers, near any supplied ones, and a point that they are complementary to.

A bound within `tol` is not enough for prices, since small ones hardly show in it. Supplied ones
that are neither confirmed nor refuted are left unconfirmed.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from kktlab.certify import Verdict, decide
from kktlab.certify.floating.dual import Lagrangian, admissible
from kktlab.certify.floating.multipliers import closes_gap, confirms
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.slackness import is_complementary
from kktlab.model import Dual, Form
from kktlab.model.numbers import Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.descent import descend
from kktlab.search.floating.duals import DualRepair
from kktlab.search.floating.newton import newton_steps
from kktlab.search.floating.penalised import Penalised
from kktlab.search.floating.points import repair_point
from kktlab.search.scheduler import OutOfTime, StepFailed

# The shares of a multiplier's allowance that a solver may use: to confirm, and then to refute.
INSIDE, OUTSIDE = 0.9, 1.05
FINE = 1e-13  # the accuracy to which a point is sought on its active constraints


class SuppliedMultipliers:
    def __init__(self, search: Search) -> None:
        self.search, self.checker, self.form = search, search.checker, search.form
        self.is_supplied = bool(self.checker.claim.multipliers)
        has_prices = self.form.convex and not self.form.rows_from("domain").all()
        self.is_settled = self.checker.claimed is None or not (self.is_supplied or has_prices)
        self.is_refuted = False
        self.optimal_pair: tuple[Point, Lagrangian] | None = None
        self._tried_at: tuple[object, ...] = ()
        self._polished: tuple[object, ...] = ()

    def consider(self, dual: Lagrangian, point: Point | None = None) -> None:
        checker = self.checker
        if self.is_settled:
            return
        if self.is_supplied and confirms(checker, dual, point):
            checker.repaired, checker.partner, checker.prices = dual, point, dual
            self.is_settled = True
        elif point and closes_gap(checker, dual) and is_complementary(checker, dual, point):
            self.optimal_pair, checker.prices = (point, dual), dual
            self.is_settled = not self.is_supplied
        elif self.is_supplied and checker.repaired is None and self._is_near_miss(dual):
            checker.repaired = dual

    def complete_as_given(self) -> None:
        """Where multipliers are not unique, a repair may drift from right ones. Those that were
        not supplied then go with the repaired ones, and must be fitted to the supplied."""
        checker, form, found = self.checker, self.form, self.checker.repaired
        known = checker.supplied
        if found is None or known.fixed_rows.all() or not form.convex:
            return
        mixed = np.where(known.known_rows, known.rows, found.multipliers)
        drift = form.rows.adjoint(mixed - found.multipliers, np.zeros(form.width))
        is_large = np.abs(drift) > checker.tol * found.terms
        if not is_large.any():
            return
        rows, columns, values = form.rows.singletons
        takes_up = np.flatnonzero(~known.fixed_rows[rows] & (mixed[rows] != 0) & is_large[columns])
        takes_up = takes_up[np.unique(columns[takes_up], return_index=True)[1]]
        mixed[rows[takes_up]] -= drift[columns[takes_up]] / values[takes_up]
        assert checker.claimed is not None
        with suppress(StepFailed, OutOfTime):
            base = BasePoint(self.search, checker.partner or checker.incumbent or checker.claimed)
            repair = DualRepair(base, quick=True, step_weights=1.0 * ~known.known_rows)
            held = repair.run(Dual(admissible(form, mixed), found.dual.slopes), steps=3)
            if confirms(checker, held, checker.partner):
                checker.repaired = checker.prices = held

    def _is_near_miss(self, dual: Lagrangian) -> bool:
        checker, claimed = self.checker, self.checker.claimed
        assert claimed is not None
        gap = dual.row_gaps(claimed).clip(0).sum() + np.abs(dual.function_gaps(claimed)).sum()
        return bool(
            (np.abs(dual.residual) <= checker.tol * dual.terms).all()
            and gap * math.sqrt(checker.tol) <= max(checker.allowance, checker.tol**2)
            and checker.allowed.contains(dual)
        )

    @property
    def is_optimum_known(self) -> bool:
        return self.checker.is_tight or decide(self.checker) is Verdict.OPTIMAL

    @property
    def needs_optimal_pair(self) -> bool:
        is_open = self.is_supplied and not (self.is_settled or self.optimal_pair)
        return is_open and decide(self.checker) is Verdict.OPTIMAL

    @property
    def has_new_evidence(self) -> bool:
        is_placed = self.is_optimum_known or not self.form.convex
        return is_placed and not self.optimal_pair and self._tried_at != self._evidence

    @property
    def _evidence(self) -> tuple[object, ...]:
        return self.checker.incumbent, len(self.checker.bounds)

    def repair_on_active_set(self) -> None:
        checker, claimed = self.checker, self.checker.claimed
        assert claimed is not None
        if not self.form.convex:
            base = BasePoint(self.search, claimed)
            # Whether the point is a KKT point with other multipliers.
            self.search.recovered = DualRepair(base, newton=True).run(base.guess())
            for step_weights in (0.0, 0.99):
                held = np.where(checker.supplied.known_rows, step_weights, 1.0)
                self.consider(DualRepair(base, step_weights=held).run(base.guess(checker.supplied)))
        else:
            self._repair_convex()
        self._tried_at = self._evidence

    def _polish_supplied(self) -> None:
        """From a repaired set that is still within the allowed distance of the supplied one."""
        checker = self.checker
        near = checker.repaired or self.search.recovered
        if not (self.is_supplied and near and checker.allowed.contains(near)):
            return
        at = checker.claimed if decide(checker) is Verdict.OPTIMAL else checker.incumbent
        if at and (at, near) != self._polished:
            self._polished = at, near
            # A kink may all but coincide with a limit. Without one, holding only wastes steps.
            has_kinks = any(term.function.polyhedral for term in self.form.terms)
            self._polish(at, near.dual, held=checker.tol * has_kinks)

    def _repair_convex(self) -> None:
        checker = self.checker
        self._polish_supplied()
        if not (self.is_settled or self.optimal_pair) and checker.incumbent and checker.best_bound:
            self._polish(checker.incumbent, checker.best_bound.dual)
        for point in [self.optimal_pair[0]] if self.optimal_pair else self._points():
            if not self.is_settled:
                self.repair_at(point)
            if self.is_settled or self.optimal_pair:
                break

    def _polish(self, point: Point, dual: Dual, held: float = 0.0) -> None:
        """Newton's steps. For a large linear program, finding a vertex costs less."""
        checker = self.checker
        if not (self.form.terms or self.search.is_small):
            return
        with suppress(StepFailed):
            for at, found in newton_steps(BasePoint(self.search, point), dual, held):
                if is_complementary(checker, found, at):
                    at = checker.offer_point(at.z)
                    self.consider(DualRepair(BasePoint(self.search, at)).run(found.dual), at)
                    if self.is_settled or (self.optimal_pair and self.optimal_pair[0] is at):
                        return

    def _points(self) -> Iterator[Point]:
        """The incumbent; and then, since an interior-point method leaves slack in constraints that
        are active, the best point that leaves none."""
        if self.checker.incumbent is not None and self.checker.best_bound is not None:
            yield self.checker.incumbent
            yield from self.on_active_set()

    def on_active_set(self) -> Iterator[Point]:
        point, bound = self.checker.incumbent, self.checker.best_bound
        if point is None or bound is None:
            return
        base = BasePoint(self.search, point)
        shares = np.abs(bound.multipliers) * base.row_scales / base.share
        is_active = shares > np.abs(bound.limits - point.rows) / base.row_scales
        yield from self._best_with_active(point, bound.multipliers * is_active)

    def _best_with_active(self, point: Point, multipliers: Array) -> Iterator[Point]:
        """The best point near this one at which each linear row with a multiplier is active."""
        form = self.form
        multipliers = admissible(form, multipliers) * ~form.rows.touches(form.computed)
        lower = np.where(multipliers > 0, form.upper, form.lower)
        upper = np.where(multipliers < 0, form.lower, form.upper)
        held = replace(form, lower=lower, upper=upper)
        there = Search.unclaimed(held, FINE, self.search.deadline)
        with suppress(StepFailed):
            repair_point(there, Point(held, point.z))
            if form.terms:
                descend(there, lambda: there.checker.is_tight)
        if there.checker.incumbent is not None:
            yield self.checker.offer_point(there.checker.incumbent.z)

    def repair_at(self, point: Point) -> None:
        """Least changes to the supplied multipliers, and then to the best ones known."""
        best, known = self.checker.best_bound, self.checker.supplied
        if best is None:
            return
        base = self._on(self._without_inactive(point, known.rows), point)
        rows = np.where(known.known_rows, known.rows, best.multipliers)
        at_point = base.guess(known)
        slopes = tuple(
            found if term.function.kinked and not known.known_values[term.out].any() else own
            for term, found, own in zip(
                self.form.terms, best.dual.slopes, at_point.slopes, strict=True
            )
        )
        starts: list[tuple[Dual, Array | float]] = [(Dual(rows, slopes), 1.0)]
        if self.is_supplied and self.form.terms:  # the slopes alone may be off
            starts += [(at_point, 1.0), (Dual(rows, slopes), 1.0 * ~known.known_rows)]
        for start, step_weights in [*starts, (best.dual, 1.0)]:
            self._repair(base, point, start, step_weights)
            if self.is_settled:
                return
        self.consider(best, point)

    def sharpen(self, point: Point, bound: Lagrangian) -> None:
        """Offers the bound without its multipliers on the rows that are slack at the point."""
        self._repair(self._on(self._without_inactive(point, 0.0), point), point, bound.dual)

    def _on(self, active: Form, point: Point) -> BasePoint:
        return BasePoint(self.search.about(active), Point(active, point.z))

    def _repair(
        self, base: BasePoint, point: Point, start: Dual, step_weights: Array | float = 1.0
    ) -> None:
        with suppress(StepFailed):
            start = Dual(admissible(base.form, start.rows), start.slopes)
            found = DualRepair(base, step_weights=step_weights).run(start)
            found = self.checker.offer_dual(Dual(found.multipliers, found.dual.slopes))
            self.consider(found, point)
            if self.is_supplied and not self.is_settled and self.checker.allowed.contains(found):
                self._polish(point, found.dual, held=self.checker.tol)

    def _without_inactive(self, point: Point, given: Array | float) -> Form:
        """Without the limits whose multipliers should be zero at the point. One that was `given`
        stays if the checker lets it."""
        checker, form = self.checker, self.form
        negligible = checker.tolerance.negligible(checker.magnitudes.row_sizes)
        sizes = form.rows.terms(self.search.sizes_at(point.z))
        active = np.maximum(np.minimum(negligible, checker.tol * sizes), FINE * point.row_terms)
        limits = []
        for limit, side in ((form.lower, -1), (form.upper, 1)):
            slack = side * (limit - point.rows)
            stays = slack <= np.where(side * given > 0, np.maximum(active, negligible), active)
            limits.append(np.where(stays | (form.lower == form.upper), limit, side * np.inf))
        return replace(form, lower=limits[0], upper=limits[1])

    def solve_near_supplied(self) -> None:
        """The last resort: the best bound from the multipliers within the allowed distance."""
        checker, given = self.checker, self.checker.supplied.rows
        point, right = self.optimal_pair or (checker.incumbent, checker.best_bound)
        assert point is not None and right is not None
        self._polish_supplied()
        if self.is_settled:
            return
        # The pair is optimal only to the tolerance, so a row that is slack there may be active.
        is_priced = np.abs(given) > checker.tolerance.negligible(checker.magnitudes.of_multipliers)
        if (is_priced & (admissible(self._without_inactive(point, given), given) == 0)).any():
            for other in self._best_with_active(point, given * is_priced):
                if other.objective <= point.objective_range[1]:
                    self.repair_at(point := other)
        self.is_refuted = checker.allowed.has_wrong_sign
        for at in chain([point], self.on_active_set()):
            if self.is_settled or self.is_refuted:
                break
            if at is not point:  # a small error shows only beside a sharp bound
                self.sharpen(at, right)
            self.is_refuted = self._are_refuted_at(at, right)
        self.is_settled = True

    def _are_refuted_at(self, point: Point, right: Lagrangian) -> bool:
        active = self._without_inactive(point, self.checker.supplied.rows)
        penalised = Penalised(BasePoint(self.search, point), active)
        if penalised.refutes_along(penalised.one_variable()):
            return True
        for share in (INSIDE, OUTSIDE):
            dual, move = penalised.solve(share, right)
            if dual is not None and share == INSIDE:
                self._repair(self._on(active, point), point, dual)
            if self.is_settled:
                break
            if move is not None and penalised.refutes_along(move):
                return True
        return False

"""The steps of the search that do no more than a first-order solver does."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
from propcache import cached_property

from kktlab.certify import Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.verdict import accuracy
from kktlab.functions.spectral import Spectral
from kktlab.model import Dual
from kktlab.search.first_order.least_change import FEW
from kktlab.search.first_order.repair import FirstOrder
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.duals import DualRepair
from kktlab.search.floating.supplied import SuppliedMultipliers
from kktlab.search.scheduler import Adds, Step, StepFailed
from kktlab.solvers import costs, has_conic_form, scs
from kktlab.solvers.conic import ConicProgram

SETUP = 2e-3  # seconds, which let a small problem go straight to a factorisation
LEAST_ITERATIONS, MOST_ITERATIONS = 10, 1000  # of LSQR
STEP_OVERHEAD = 3e-4  # seconds
LEAST_STEPS = 30  # proximal ones; fewer would gain less than one Newton step
NARROW = 1e-2  # relative
ROUNDS, STALLED = 100, 10  # of SCS: in all, and in which the enclosure must halve


class FirstOrderPlan:
    """`guess` gives a dual point at the claim, with the multipliers that came with it."""

    def __init__(
        self,
        search: Search,
        supplied: SuppliedMultipliers,
        guess: Callable[[BasePoint], Dual],
        is_done: Callable[[], bool],
    ) -> None:
        self.search, self.supplied, self.guess, self.is_done = search, supplied, guess, is_done
        self.checker, self.form = search.checker, search.form
        self._last: Lagrangian | None = None

    def steps(self) -> list[Step]:
        form = self.form
        if not (form.convex and form.terms):
            return []
        iteration, factorisation = costs.iteration(form), costs.factorisation(form)
        once = costs.Cost(SETUP + 10 * iteration.seconds, iteration.memory)
        if once.seconds > factorisation.seconds:
            if not any(term.function.kinked and term.argument.selects for term in form.terms):
                return []
            once = factorisation.times(0.9)  # a factorisation finds slopes at kinks only slowly
        everything = Adds.ENCLOSURE | Adds.MULTIPLIERS
        solve = iteration.times(costs.FIRST_ORDER_ITERATIONS)._replace(factorisations=1)
        step = partial(Step, is_first_order=True)
        return [
            step("project the claim", everything, once, self.from_claim, self._suits_claim),
            step(
                "take proximal gradient steps",
                Adds.ENCLOSURE,
                once,
                lambda: self._repair.descend(self._affordable_steps, self.is_done),
                self._can_descend,
            ),
            step(
                "solve the problem with SCS",
                everything,
                solve,
                self.solve,
                lambda: has_conic_form(form) and self.is_costly and not self._is_measured(),
            ),
        ]

    @cached_property
    def _repair(self) -> FirstOrder:
        """LSQR may take about as long as the factorisation that it is there to spare."""
        ratio = costs.factorisation(self.form).seconds / costs.iteration(self.form).seconds
        return FirstOrder(self.search, int(min(max(ratio / 4, LEAST_ITERATIONS), MOST_ITERATIONS)))

    @property
    def _affordable_steps(self) -> int:
        """As many as take the time of a few factorisations."""
        seconds = self.search.fill + costs.factorisation(self.form).seconds * self._has_matrices
        ratio = seconds / (STEP_OVERHEAD + costs.iteration(self.form).seconds)
        return int(min(ratio, MOST_ITERATIONS))

    @property
    def has_run(self) -> bool:
        return self._last is not None

    @cached_property
    def is_costly(self) -> bool:
        """Whether an interior-point method would take many times as long as a first-order one,
        or would not fit."""
        solve = self.search.solve_cost
        limit = max(10 * costs.FIRST_ORDER_ITERATIONS * costs.iteration(self.form).seconds, 1)
        if not costs.fits_in_memory(solve.memory):
            return True
        return solve.seconds > limit or solve.factorisations * self.search.fill > limit

    def _suits_claim(self) -> bool:
        if self.checker.claimed is None:
            return False
        if self._has_matrices:
            return True
        equations = np.count_nonzero(~self.search.bounds.is_bound[self.form.equations])
        return bool(equations <= FEW and len(self._repair.dual.free) <= FEW)

    def _can_descend(self) -> bool:
        is_suited = self.checker.incumbent is not None and self._suits_claim()
        is_suited = is_suited and self._repair.has_proximal_steps
        return is_suited and self._affordable_steps >= LEAST_STEPS

    @property
    def _has_matrices(self) -> bool:
        return any(isinstance(term.function, Spectral) for term in self.form.terms)

    def _is_measured(self) -> bool:
        """Whether the claim is refused, and the enclosure narrow: in itself or beside the error."""
        checker = self.checker
        if decide(checker) not in (Verdict.SUBOPTIMAL, Verdict.VIOLATES_CONSTRAINTS):
            return False
        width = checker.least_tol(checker.upper - checker.lower)
        return width < NARROW or width < min(accuracy(checker), 1) / 2

    def from_claim(self) -> None:
        claimed, known = self.checker.claimed, self.checker.supplied
        assert claimed is not None
        near = self._repair.primal.offer(claimed.z)
        guess = self.guess(BasePoint(self.search, claimed))
        found = self._repair.dual.offer(claimed, guess, ~known.known_rows)
        self._last = self.search.recovered = found
        self.supplied.consider(found, near)

    def solve(self) -> None:
        """Goes on from the claim, until the enclosure decides."""
        form, search, last, start = self.form, self.search, self._last, None
        program = ConicProgram(form, search.sizes, scaled=False)
        if last is not None and (claimed := self.checker.claimed) is not None:
            start = program.start(claimed.z, last.multipliers, last.weights, last.weighted_slopes)
        widths = []
        for answer in islice(scs.answers(program, start, search.time_left), ROUNDS):
            assert answer.point is not None and answer.dual is not None
            near = self._repair.primal.offer(answer.point)
            point = Point(form, answer.point)
            found = self._repair.dual.offer(point, answer.dual, None)
            if found.value == -math.inf and self._affordable_steps < MOST_ITERATIONS:
                with suppress(StepFailed):  # few variables, and no simple term to absorb the rest
                    found = DualRepair(BasePoint(search, point)).run(answer.dual)
            self.supplied.consider(found, near)
            widths.append(self.checker.upper - self.checker.lower)
            is_stalled = len(widths) > STALLED and not widths[-1] < widths[-1 - STALLED] / 2
            is_done = self.is_done() and not self.supplied.needs_optimal_pair
            if is_stalled or is_done or self._is_measured():
                return

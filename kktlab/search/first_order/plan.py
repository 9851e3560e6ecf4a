"""The steps of the search that do no more than a first-order solver does."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.model import Dual
from kktlab.search.first_order.least_change import FEW
from kktlab.search.first_order.repair import FirstOrder
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.supplied import SuppliedMultipliers
from kktlab.search.scheduler import Adds, Step
from kktlab.solvers import costs, has_conic_form, scs
from kktlab.solvers.conic import ConicProgram

SETUP = 2e-3  # seconds, which let a small problem go straight to a factorisation
LEAST_ITERATIONS, MOST_ITERATIONS = 10, 1000  # of LSQR
ROUNDS = 7  # of SCS, each twice as long as the last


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
        form, checker = self.form, self.checker
        if not (form.convex and form.terms):
            return []
        iteration, factorisation = costs.iteration(form), costs.factorisation(form)
        once = costs.Cost(SETUP + 10 * iteration.seconds, iteration.memory)
        if once.seconds > factorisation.seconds:
            return []
        everything = Adds.ENCLOSURE | Adds.MULTIPLIERS
        solve = iteration.times(costs.FIRST_ORDER_ITERATIONS)._replace(factorisations=1)
        return [
            Step("project the claim", everything, once, self.from_claim, self._suits_claim),
            Step(
                "take proximal gradient steps",
                Adds.ENCLOSURE,
                once.times(5),
                lambda: self._repair.descend(self.is_done),
                lambda: (
                    checker.incumbent and self._suits_claim() and self._repair.has_proximal_steps
                ),
            ),
            Step(
                "solve the problem with SCS",
                everything,
                solve,
                self.solve,
                lambda: has_conic_form(form) and self._is_costly_to_factorise,
            ),
        ]

    @cached_property
    def _repair(self) -> FirstOrder:
        """LSQR may take about as long as the factorisation that it is there to spare."""
        ratio = costs.factorisation(self.form).seconds / costs.iteration(self.form).seconds
        return FirstOrder(self.search, int(min(max(ratio / 4, LEAST_ITERATIONS), MOST_ITERATIONS)))

    @cached_property
    def _is_costly_to_factorise(self) -> bool:
        iterations = costs.FIRST_ORDER_ITERATIONS * costs.iteration(self.form).seconds
        return costs.conic_solve(self.form).seconds > max(10 * iterations, 1)

    def _suits_claim(self) -> bool:
        if self.checker.claimed is None:
            return False
        return self._is_costly_to_factorise or len(self._repair.dual.free) <= FEW

    def from_claim(self) -> None:
        claimed, known = self.checker.claimed, self.checker.supplied
        assert claimed is not None
        near = self._repair.primal.offer(claimed.z)
        guess = self.guess(BasePoint(self.search, claimed))
        self._last = self.search.recovered = self._repair.dual.offer(
            claimed, guess, ~known.known_rows
        )
        self.supplied.consider(self._last, near)

    def solve(self) -> None:
        """Goes on from the claim, until the enclosure decides."""
        form, search, last, start = self.form, self.search, self._last, None
        program = ConicProgram(form, search.sizes, scaled=False)
        if last is not None and (claimed := self.checker.claimed) is not None:
            start = program.start(claimed.z, last.multipliers, last.weights, last.weighted_slopes)
        for _, answer in zip(
            range(ROUNDS), scs.answers(program, start, search.time_left), strict=False
        ):
            assert answer.point is not None and answer.dual is not None
            near = self._repair.primal.offer(answer.point)
            found = self._repair.dual.offer(Point(form, answer.point), answer.dual, np.False_)
            self.supplied.consider(found, near)
            if self.is_done():
                return

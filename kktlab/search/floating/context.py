"""What every step of the search shares: the checker, the clock, and the problem's scale."""

from __future__ import annotations

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker, Tolerance, Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.model import Claim, Finding, Form
from kktlab.model.bounds import Bounds
from kktlab.model.numbers import Array
from kktlab.search import scheduler
from kktlab.solvers import costs
from kktlab.solvers.scaling import variable_sizes

# A refusal needs only a better point. Up to this many coefficients the search still goes on to
# find the optimum, which people want to know; beyond it, that would cost more than they expect.
WORTH_SOLVING = 2_000_000
# Up to this many, a case that floats leave open is tried in exact arithmetic.
WORTH_PROVING = 50_000
PROOF_BYTES = 300e6  # for the libraries that exact arithmetic loads
FAR_REACH = 1e12  # nearly dependent columns can put every feasible point this many sizes away
ALWAYS_CHEAP = 0.03  # seconds for a solve; no fill can make so small a problem costly


class Search:
    def __init__(self, checker: Checker, deadline: float) -> None:
        self.checker, self.form, self.deadline = checker, checker.form, deadline
        self.findings: list[Finding] = []
        self.recovered: Lagrangian | None = None  # the best try at stationarity at the claim
        # Where the supplied multipliers were refuted: how far that moved each constraint.
        self.refuting_moves: Array | None = None
        self.stored = costs.coefficients(self.form)
        self.is_large = self.stored > WORTH_SOLVING

    @staticmethod
    def unclaimed(form: Form, tol: float, deadline: float) -> Search:
        return Search(Checker(form, Claim("unknown"), Tolerance(tol)), deadline)

    @property
    def needs_exact_arithmetic(self) -> bool:
        """Whether floats leave the verdict open, a Farkas ray is thin, or no multipliers say what
        rounding has gained the incumbent."""
        checker = self.checker
        if self.stored > WORTH_PROVING or not self.form.convex:
            return False
        return self._is_left_open(decide(checker)) and costs.fits_in_memory(PROOF_BYTES)

    def _is_left_open(self, verdict: Verdict) -> bool:
        checker = self.checker
        if verdict is Verdict.OPTIMAL:
            return False
        if checker.farkas is not None and not checker.farkas.bound(FAR_REACH * self.sizes) > 0:
            return True
        best = checker.incumbent
        is_inside = best is None or (checker.lower > -np.inf and (best.worst_violation <= 0).all())
        is_priced = (
            is_inside or checker.is_tight or verdict is Verdict.UNBOUNDED or not self.is_small
        )
        return verdict is Verdict.UNDECIDED or not is_priced

    @cached_property
    def sizes(self) -> Array:
        claimed = self.checker.claimed
        return variable_sizes(self.form, claimed.z if claimed else np.zeros(self.form.width))

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds.of(self.form)

    @cached_property
    def solve_cost(self) -> costs.Cost:
        return costs.conic_solve(self.form)

    @property
    def is_small(self) -> bool:
        return self.solve_cost.seconds < ALWAYS_CHEAP

    @cached_property
    def fill(self) -> float:
        return costs.fill(self.form)

    def about(self, form: Form) -> Search:
        """A search of its own, on a problem that helps with this one."""
        return Search.unclaimed(form, self.checker.tol, self.deadline)

    def time_left(self) -> float:
        return scheduler.time_left(self.deadline)

    def sizes_at(self, z: Array) -> Array:
        claimed = self.checker.claimed
        return self.sizes if claimed and z is claimed.z else variable_sizes(self.form, z)

    def objective_scale(self, z: Array, sizes: Array) -> float:
        """The size of the objective's value: `|f|`, unless that is all but zero."""
        if self.form.logarithmic:
            return 1.0
        value = float(self.form.variable_objective(z)[0])
        value = min(abs(value), abs(value + self.checker.constant))
        whole = float(np.abs(self.form.cost) @ sizes)
        if not 1e-9 * whole < value < np.inf:
            value = max(value if value < np.inf else 0, 1e-6 * min(whole, 1))
        return value or 1.0

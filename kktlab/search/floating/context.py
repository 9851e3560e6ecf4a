"""What every step of the search shares: the checker, the clock, and the problem's scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker, Tolerance, Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.multipliers import multipliers_ok
from kktlab.model import Claim, Finding, Form
from kktlab.model.numbers import Array, sum_by
from kktlab.search import scheduler
from kktlab.solvers import costs
from kktlab.solvers.scaling import variable_sizes

# A refusal needs only a better point. Up to this many coefficients the search still goes on to
# find the optimum, which people want to know; beyond it, that would cost more than they expect.
WORTH_SOLVING = 2_000_000
# Up to this many, a case that floats leave open is tried in exact arithmetic.
WORTH_PROVING = 50_000
ALWAYS_CHEAP = 0.03  # seconds for a solve; no fill can make so small a problem costly


@dataclass(frozen=True, eq=False)
class Bounds:
    """The rows that hold one variable alone, as each variable's tightest two limits."""

    entries: tuple[Array, Array, Array]  # their rows, columns and coefficients
    is_bound: Array  # over the rows
    limits: Array  # (2, width): lower and upper
    rows: Array  # (2, width): the row that gives each limit, or -1
    coefficients: Array  # (2, width)

    @staticmethod
    def of(form: Form) -> Bounds:
        rows, cols, vals = form.rows.singletons
        plain = ~form.computed[cols]
        rows, cols, vals = rows[plain], cols[plain], vals[plain]
        is_bound = np.zeros(form.rows.size, dtype=bool)
        is_bound[rows] = True
        limits = np.repeat([[-np.inf], [np.inf]], form.width, axis=1)
        source, coefficients = np.full((2, form.width), -1), np.ones((2, form.width))
        if not len(rows):
            return Bounds((rows, cols, vals), is_bound, limits, source, coefficients)
        ends, limits = form.bound_ends[:, plain], np.where(form.computed, limits, form.box)
        for side in (0, 1):
            tight = np.flatnonzero((ends[side] == limits[side, cols]) & np.isfinite(ends[side]))
            source[side, cols[tight]], coefficients[side, cols[tight]] = rows[tight], vals[tight]
        return Bounds((rows, cols, vals), is_bound, limits, source, coefficients)

    def net(self, form: Form, multipliers: Array) -> Array:
        """What the bounds' multipliers add to the gradient: negative at a lower limit."""
        rows, cols, vals = self.entries
        return sum_by(cols, multipliers[rows] * vals, form.width)

    def limit_for(self, net: Array) -> Array:
        return np.asarray(np.where(net > 0, self.limits[1], self.limits[0]))

    def with_net(self, multipliers: Array, net: Array) -> Array:
        """`multipliers`, with those of the bounds changed as little as will give `net`."""
        rows, cols, vals = self.entries
        if not len(rows):
            return multipliers
        parts = multipliers[rows] * vals
        before = [np.bincount(cols, np.maximum(sign * parts, 0), len(net)) for sign in (-1, 1)]
        opposed = np.minimum(*before)
        result = np.where(self.is_bound, 0, multipliers)
        for side, sign in enumerate((-1, 1)):
            after = sign * (opposed + np.maximum(sign * net, 0))
            own = sign * parts > 0
            share = sign * parts[own] / before[side][cols[own]]
            result[rows[own]] += share * after[cols[own]] / vals[own]
            fresh = np.flatnonzero((after != 0) & (before[side] == 0) & (self.rows[side] >= 0))
            result[self.rows[side, fresh]] += after[fresh] / self.coefficients[side, fresh]
        return result


class Search:
    def __init__(self, checker: Checker, deadline: float) -> None:
        self.checker, self.form, self.deadline = checker, checker.form, deadline
        self.findings: list[Finding] = []
        self.recovered: Lagrangian | None = None  # the best try at stationarity at the claim
        self.stored = costs.coefficients(self.form)
        self.is_large = self.stored > WORTH_SOLVING

    @staticmethod
    def unclaimed(form: Form, tol: float, deadline: float) -> Search:
        return Search(Checker(form, Claim("unknown"), Tolerance(tol)), deadline)

    @property
    def needs_exact_arithmetic(self) -> bool:
        """Whether floats leave the verdict or the supplied multipliers open, or no multipliers say
        what rounding has gained the incumbent."""
        checker = self.checker
        if self.stored > WORTH_PROVING or not self.form.convex:
            return False
        verdict = decide(checker)
        if verdict is Verdict.OPTIMAL:
            return checker.repaired is not None and multipliers_ok(checker) is False
        is_inside = checker.incumbent is None or (checker.incumbent.worst_violation <= 0).all()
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

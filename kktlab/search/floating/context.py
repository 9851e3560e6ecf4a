"""What every step of the search shares: the ledger, the clock, and the problem's scale."""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from kktlab.certify import Finding, Ledger, Verdict, decide
from kktlab.certify.assessment import UNCONFIRMED_MULTIPLIERS
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.multipliers import are_unconfirmed
from kktlab.certify.sizes import variable_sizes
from kktlab.certify.zero import objective_size
from kktlab.errors import KKTError
from kktlab.model import Claim, Form
from kktlab.model.numbers import Array, sum_by

# A refusal needs only a better point. Up to this many coefficients the search still goes on to
# find the optimum, which people want to know; beyond it, that would cost more than they expect.
WORTH_SOLVING = 2_000_000
# Up to this many, a case that floats leave open is tried in exact arithmetic.
WORTH_PROVING = 50_000
# Nearly dependent columns can put every feasible point this many sizes away.
FAR_REACH = 1e12


class StepFailed(KKTError):
    """One step of the search could not go on. The next is tried."""


class OutOfTime(KKTError):
    """The search stops with what it has."""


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
        pushes = multipliers[rows] * vals
        before = [np.bincount(cols, np.maximum(sign * pushes, 0), len(net)) for sign in (-1, 1)]
        opposed = np.minimum(*before)
        result = np.where(self.is_bound, 0, multipliers)
        for side, sign in enumerate((-1, 1)):
            after = sign * (opposed + np.maximum(sign * net, 0))
            own = sign * pushes > 0
            share = sign * pushes[own] / before[side][cols[own]]
            result[rows[own]] += share * after[cols[own]] / vals[own]
            fresh = np.flatnonzero((after != 0) & (before[side] == 0) & (self.rows[side] >= 0))
            result[self.rows[side, fresh]] += after[fresh] / self.coefficients[side, fresh]
        return result


class Search:
    def __init__(self, ledger: Ledger, deadline: float) -> None:
        self.ledger, self.form, self.deadline = ledger, ledger.form, deadline
        self.findings: list[Finding] = []
        self.recovered: Lagrangian | None = None  # the best try at stationarity at the claim
        self.stored = self.form.rows.stored + sum(term.argument.stored for term in self.form.terms)
        self.is_large = self.stored > WORTH_SOLVING

    @staticmethod
    def unclaimed(form: Form, tol: float, deadline: float) -> Search:
        return Search(Ledger(form, Claim("unknown"), tol), deadline)

    @property
    def needs_exact_arithmetic(self) -> bool:
        """Whether floats leave the verdict open, or are too coarse for the supplied multipliers,
        or cannot say what rounding has gained the witness or the Farkas ray."""
        ledger = self.ledger
        if self.stored > WORTH_PROVING or not self.form.convex:
            return False
        verdict = decide(ledger)
        if verdict is Verdict.OPTIMAL:
            return UNCONFIRMED_MULTIPLIERS in self.findings or are_unconfirmed(ledger)
        if ledger.farkas is not None and not ledger.farkas.bound(FAR_REACH * ledger.sizes) > 0:
            return True
        is_priced = ledger.is_priced or verdict is Verdict.UNBOUNDED
        return verdict is Verdict.UNDECIDED or not is_priced

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds.of(self.form)

    def about(self, form: Form) -> Search:
        """A search of its own, on a problem that helps with this one."""
        return Search.unclaimed(form, self.ledger.tol, self.deadline)

    def time_left(self) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return left

    def sizes_at(self, z: Array) -> Array:
        claimed = self.ledger.claimed
        return self.ledger.sizes if claimed and z is claimed.z else variable_sizes(self.form, z)

    def objective_scale(self, z: Array, sizes: Array) -> float:
        """The size of the objective's value: `|f|`, unless that is all but zero."""
        if self.form.logarithmic:
            return 1.0
        value = abs(float(self.form.objective(z)[0]))
        whole = float(np.abs(self.form.cost) @ sizes)
        if not 1e-9 * whole < value < np.inf:
            value = max(value if value < np.inf else 0, 1e-6 * objective_size(self.form, sizes))
        return value or 1.0

"""The three promises of a pass, written once more and sharing no code with kktlab.

1. No constraint is broken by more than 100 tol in the user's units, nor by over tol of its size.
2. The objective is within tol of the optimal value, relatively, with and without its constant
   term. Where that is zero, the error is at most tol, and at most tol of the objective's size.
3. Each multiplier is within 3 sqrt(tol) of its value in some optimal set, or off by no more than
   a violation could be.

A size may only tighten an allowance. So a claim that keeps a promise may still be refused, unless
it keeps it plainly: by a tenth of the strictest allowance that any size could give.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from .rational import is_solvable, rational
from .truth import mp

TOL = 1e-6
LARGEST_VIOLATION = 100 * TOL
MULTIPLIER_SHARE = 3 * TOL**0.5
TIGHTENING = 0.01  # a small constant may cut a row's allowance to this share
PLAINLY = 0.1
ROUNDING = 16 * 2.0**-52  # "a few rounding errors", as a share of the terms
DATA_MOVE = 1e-14  # a verdict in floating point is exact for data this close to the user's


class Standing(IntEnum):
    PLAIN = 0  # a refusal is a fault
    KEPT = 1  # either answer is right
    BROKEN = 2  # a pass is a fault


@dataclass(frozen=True)
class Value:
    """The objective, or the excess of a constraint, at a point."""

    exact: object
    terms: object  # the sum of the absolute values of its terms
    # The same with every variable as large as the point's largest entry, or 1 at the origin. The
    # terms of a nonlinear function can be counted in several ways: the largest and least count.
    size: object
    least_size: object


@dataclass(frozen=True)
class Optimum:
    """The least value lies in [low, high]: +inf if infeasible, -inf if unbounded."""

    low: object
    high: object
    constant: float = 0.0  # the objective's constant term
    terms: float = 0.0  # its other terms, at the optimum
    drift: float = 0.0  # how far the value moves when the data move by DATA_MOVE; inf if the status

    @property
    def status(self):
        if self.low == self.high and mp.isinf(self.low):
            return "infeasible" if self.low > 0 else "unbounded"
        return "optimal" if mp.isfinite(self.low) else "any"

    @property
    def scale(self):
        return min(abs(self.high), abs(self.high - self.constant))

    def moved(self):
        """What the optimal value may be for data within rounding of the user's."""
        if self.drift == np.inf:
            return replace(self, low=-mp.inf, high=mp.inf)
        return replace(self, low=self.low - self.drift, high=self.high + self.drift)

    def scaled(self, factor):
        numbers = self.low, self.high, self.constant, self.terms, self.drift
        return Optimum(*(factor * each for each in numbers))


@dataclass(frozen=True)
class Case:
    """A claim about a minimisation, in the user's units."""

    family: str
    traits: tuple[str, ...]
    verify: Callable  # takes kktlab.verify's options
    optimum: Optimum | None  # None if the input is malformed
    objective: Value | None = None  # None if the claim has no point
    rows: tuple[Value, ...] = ()
    status: str = "optimal"
    value: float | None = None  # as claimed
    multipliers: Standing = Standing.PLAIN  # as `multiplier_standing` found them, if supplied
    sense: float = 1.0  # -1 if the user maximises the negative of the objective
    is_well_posed: bool = True  # it has an interior, and a condition number under 1e8
    is_provable: bool = True  # false for a callable, which has no exact form
    evaluate: Callable | None = None  # from a solution's values to its objective and its rows
    solver: str | None = None  # whose answer the claim is, if it is unchanged


def _standing(least_error, largest_error, strictest, loosest):
    if not least_error <= loosest:
        return Standing.BROKEN
    return Standing.PLAIN if largest_error <= PLAINLY * strictest else Standing.KEPT


def _row_allowances(row, rounding):
    strictest = TIGHTENING * min(TOL * row.least_size, LARGEST_VIOLATION)
    return strictest, min(TOL * row.size, LARGEST_VIOLATION) + rounding * row.terms


def row_standing(row, rounding=ROUNDING):
    """Promise 1."""
    return _standing(row.exact, row.exact, *_row_allowances(row, rounding))


def _objective_allowances(objective, optimum, rounding):
    strictest = loosest = mp.inf
    for constant in (0, optimum.constant):
        low, high = optimum.low - constant, optimum.high - constant
        least, most = max(low, -high, 0), max(-low, high)
        may_be_zero = least <= ROUNDING * optimum.terms
        strictest = min(strictest, least if most else min(objective.least_size, 1))
        loosest = min(loosest, max(most, min(objective.size, 1) if may_be_zero else 0))
    return TOL * strictest, TOL * loosest + rounding * objective.terms


def objective_standings(objective, optimum, rounding=ROUNDING):
    """Promise 2: that the objective is not too high, and that it is not too low."""
    value, low, high = objective.exact, optimum.low, optimum.high
    if optimum.status != "optimal":
        too_high = {
            "infeasible": Standing.PLAIN,
            "unbounded": Standing.BROKEN,
            "any": Standing.KEPT,
        }
        return too_high[optimum.status], Standing(Standing.BROKEN - too_high[optimum.status])
    allowances = _objective_allowances(objective, optimum, rounding)
    return (
        _standing(value - high, value - low, *allowances),
        _standing(low - value, high - value, *allowances),
    )


def _value_standing(case, optimum):
    if case.value is None:
        return Standing.PLAIN
    if optimum.status != "optimal":
        return Standing.KEPT
    error = abs(case.value - case.objective.exact)
    objective = replace(case.objective, size=mp.inf)  # the promises give a reported value no size
    return _standing(error, error, *_objective_allowances(objective, optimum, ROUNDING))


def multiplier_standing(given, known, is_equation, at_optimum, at_claim, stationarity=None):
    """Promise 3, for one multiplier on each of the rows `at_optimum` and `at_claim`.

    `known` is one optimal set. Where `stationarity` is `(A, b)`, the optimal sets are all the
    complementary `y` of the right signs with `A y = b`. Without it, only a wrong sign or a
    multiplier on a slack row is sure to be wrong.
    """
    strictest = TIGHTENING * min(TOL * np.abs(known).max(initial=0), LARGEST_VIOLATION)
    if (abs(given - known) <= PLAINLY * np.maximum(MULTIPLIER_SHARE * abs(known), strictest)).all():
        return Standing.PLAIN
    is_active = is_equation | [
        any(-row.exact <= _row_allowances(row, ROUNDING)[1] for row in pair)
        for pair in zip(at_optimum, at_claim, strict=True)
    ]
    room = np.maximum(MULTIPLIER_SHARE / (1 - MULTIPLIER_SHARE) * abs(given), LARGEST_VIOLATION)
    low = np.maximum(given - room, np.where(is_active & is_equation, -np.inf, 0))
    high = np.minimum(given + room, np.where(is_active, np.inf, 0))
    if (low > high).any():
        return Standing.BROKEN
    if stationarity is None or ((low <= known) & (known <= high)).all():
        return Standing.KEPT
    A, b = stationarity
    exists = is_solvable(rational(A[:, is_active]), b, low[is_active], high[is_active])
    return Standing.KEPT if exists else Standing.BROKEN


def standing(case):
    """That of the whole claim: the worst of its parts."""
    if case.objective is None:
        return Standing.PLAIN if case.status == case.optimum.status else Standing.BROKEN
    parts = *map(row_standing, case.rows), *objective_standings(case.objective, case.optimum)
    return max(*parts, case.multipliers, _value_standing(case, case.optimum))


def _for_moved_data(case, cert):
    """The optimum, widened to any point on offer that is feasible for data within rounding."""
    optimum = case.optimum.moved()
    if case.evaluate is None or cert.better is None:
        return optimum
    objective, rows = case.evaluate(cert.better.primal)
    if any(not row.exact <= DATA_MOVE * row.terms for row in rows):
        return optimum
    if optimum.status == "infeasible":
        return replace(optimum, low=-mp.inf)
    return replace(optimum, low=min(optimum.low, objective.exact - DATA_MOVE * objective.terms))


def faults(case, cert, *, data_may_move=False):
    """The ways in which the certificate is false."""
    if case.optimum is None:
        return ["malformed input passes"] if cert.ok else []
    verdict = str(cert.verdict)
    optimum = _for_moved_data(case, cert) if data_may_move else case.optimum
    lower, upper = (cert.lower, cert.upper) if case.sense > 0 else (-cert.upper, -cert.lower)
    is_false = {
        "enclosure misses": not (lower <= optimum.high and optimum.low <= upper),
        "wrong status": (
            (verdict in ("infeasible", "unbounded") and optimum.status not in (verdict, "any"))
            or (verdict == "wrong_status" and case.status == optimum.status)
            or (verdict == "optimal" and case.objective is None)
        ),
    }
    if case.objective is not None:
        rounding = 0 if cert.proved else ROUNDING
        rows = max((row_standing(row, rounding) for row in case.rows), default=Standing.PLAIN)
        too_high, too_low = objective_standings(case.objective, optimum, rounding)
        value = _value_standing(case, optimum)
        multipliers = Standing.KEPT if optimum.status == "any" else case.multipliers
        passes = verdict == "optimal"
        is_refuted = passes and not cert.ok and not cert.is_open
        is_false |= {
            "violation passes": (passes or verdict == "kkt_point") and rows == Standing.BROKEN,
            "objective passes": (
                (passes and Standing.BROKEN in (too_high, too_low))
                or (passes and cert.ok and value == Standing.BROKEN)
            ),
            "multiplier passes": bool(cert.multipliers_ok) and multipliers == Standing.BROKEN,
            "false refusal": (
                (verdict == "violates_constraints" and rows == too_low == Standing.PLAIN)
                or (verdict == "suboptimal" and too_high == Standing.PLAIN)
                or (is_refuted and multipliers == value == Standing.PLAIN)
            ),
        }
    return [fault for fault, holds in is_false.items() if holds]

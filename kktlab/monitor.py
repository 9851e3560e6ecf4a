"""`Monitor`: a certified stopping rule for a solver's own loop."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kktlab.api.claims import with_claim
from kktlab.api.problem import Problem, as_problem
from kktlab.errors import InputError, UnsupportedError
from kktlab.explain.assess import enclosure, outward
from kktlab.model import Solution, to_claim, to_solution
from kktlab.model.dual import split
from kktlab.search.first_order.repair import FirstOrder
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ITERATIONS = 50  # of LSQR in one update, where there are many equations


class Update(NamedTuple):
    """The best bounds on the optimal value after one update, and their difference."""

    lower: float
    upper: float
    gap: float


class Monitor:
    """Bounds on the optimal value from a solver's iterates, checked as those of `verify` are.

    The problem is read once, so its data and parameters must not change while it is monitored.
    """

    def __init__(self, problem: Any) -> None:
        held = as_problem(problem)
        is_volatile, statement = held.statement.volatile, replace(held.statement, volatile=False)
        self._problem = Problem.from_statement(statement) if is_volatile else held
        form = self._form = self._problem.form
        if not form.convex or len(form.integers):
            raise UnsupportedError("A Monitor needs a problem known to be convex. Use verify.")
        if any(variable.hidden for variable in form.variables):
            raise UnsupportedError("A Monitor cannot take atoms that cvxpy rewrites. Use verify.")
        for term in form.terms:
            term.argument.keep_magnitudes()
        self._search = Search.unclaimed(form, 1e-6, math.inf)
        with np.errstate(all="ignore"):
            self._repair = FirstOrder(self._search, ITERATIONS, may_factorise=True)
            self._repair.dual.offer_flattest()
        self._lower = -math.inf  # in the checker's terms
        self._history: list[Update] = []

    def update(self, point: Solution | Mapping[Any, Any] | ArrayLike) -> float:
        """How far the best point so far can be from the optimal value; infinite if unknown.

        An iterate that is not feasible counts by a feasible point near it: see `best`.
        """
        form, checker, repair = self._form, self._search.checker, self._repair
        with np.errstate(all="ignore"):
            claim = to_claim(form, with_claim(self._problem, point)[1], copy=False)
            if claim.point is None:
                raise InputError(f"The status is {claim.status}, so there is no point. Use verify.")
            near = repair.primal.offer(claim.point)
            if claim.multipliers:
                supplied = split(form, claim.multipliers)
                guess = BasePoint(self._search, near).guess(supplied)
                repair.dual.offer(near, guess, ~supplied.known_rows)
            repair.bound_at(near)
            lower, upper = enclosure(checker)
            checker.keep_only_best_bound()
        self._lower = min(max(self._lower, lower), upper) if lower > -math.inf else lower
        ends = outward(checker, self._lower, -math.inf), outward(checker, upper, math.inf)
        lower, upper = sorted(ends)
        self._history.append(Update(lower, upper, upper - lower))
        return upper - lower

    @property
    def lower(self) -> float:
        return self._history[-1].lower if self._history else -math.inf

    @property
    def upper(self) -> float:
        return self._history[-1].upper if self._history else math.inf

    @property
    def history(self) -> tuple[Update, ...]:
        return tuple(self._history)

    @property
    def best(self) -> Solution | None:
        """The feasible point that the bound is about."""
        form, point = self._form, self._search.checker.incumbent
        if point is None:
            return None
        value = form.in_users_sense(form.objective(point.z)[0])
        return to_solution(form, point.z, status="feasible", value=value)

    def plot(self, ax: Axes | None = None) -> Axes:
        from kktlab.plots import convergence  # matplotlib is slow to load

        return convergence(self, ax=ax)

"""Which variables or constraints are behind a refusal, a conflict or an unbounded objective."""

from __future__ import annotations

import math
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_UP, Context

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker
from kktlab.certify.floating.prices import gradients
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rays import recession_form
from kktlab.model import Form
from kktlab.model.numbers import Array
from kktlab.model.solution import Values

LISTED = 8  # variables or constraints that a reader takes in one by one
NEGLIGIBLE = 1e-3  # beside the largest, a difference or a cost that is not worth a line
QUICK = 1.0  # seconds: a report asks for a loosening only if the solve is expected to take less
PATIENCE = 20.0  # and gives it up after this long


@dataclass(frozen=True)
class Difference:
    """`cost` is how much worse the better point's objective gets if this variable alone takes
    its claimed value. With a linear objective, the costs add up to the whole error."""

    name: str
    claimed: float
    better: float
    cost: float


@dataclass(frozen=True)
class Growth:
    """Along the ray, for each unit step: a variable's change, and what the objective gains by it.
    A function in the objective has a line of its own, whose change is that of its value."""

    name: str
    change: float
    earns: float
    is_variable: bool


@dataclass(frozen=True)
class Change:
    """`amount` is added to the `limit`: "upper limit", "lower limit" or "right side". For an
    inequality or a cone `limit` is empty, and `amount` is the violation to allow. In a geometric
    program it is a factor."""

    name: str
    amount: float
    limit: str
    in_conflict: bool


@dataclass(frozen=True)
class Loosening:
    """Changes, those in the conflict first, with which a checked point is feasible."""

    changes: tuple[Change, ...]
    is_least: bool  # whether a checked bound shows that no smaller total would do
    # Whether the problem is still infeasible after the changes in the conflict; None if not known.
    other_conflicts: bool | None


def families(names: Iterable[str]) -> dict[str, list[str]]:
    """Names that differ only in an index, as `cap[a,1]`, `cap(a_1)` or `cap_1` do from their like.
    The smallest family comes first, and of equal ones the one that was met first."""
    found = defaultdict(list)
    for name in names:
        stem, *index = re.split(r"(?<=.)[\[(]", name, maxsplit=1)
        found[stem if index else re.sub(r"\d+", "#", name)].append(name)
    return dict(sorted(found.items(), key=lambda family: len(family[1])))


def in_users_units(point: Point) -> Array:
    values = point.z + 0.0
    for variable in point.form.variables:
        if variable.logarithmic:
            values[variable.span] = np.exp(values[variable.span])
    return values


def rounded_up(value: float) -> float:
    """To one digit."""
    return float(Context(prec=1, rounding=ROUND_UP).create_decimal(float(value)))


class Blame:
    """Each part is worked out when first asked for."""

    def __init__(self, checker: Checker, *, is_refused: bool) -> None:
        self._checker, self._form, self._is_refused = checker, checker.form, is_refused
        self._loosening: Loosening | None = None
        self._searched_for = 0.0  # seconds

    @cached_property
    def _visible(self) -> Array:
        """The entries of `z` that are the user's variables."""
        marked = np.zeros(self._form.width, dtype=bool)
        for variable in self._form.variables:
            marked[variable.span] = not variable.hidden
        return marked

    # ------------------------------------------------------------- a better point

    def better_values(self, limit: int) -> tuple[list[tuple[str, float]], int]:
        """Up to `limit` entries of the better point, zeros being left out first, and its size."""
        assert self._checker.incumbent is not None
        values, columns = in_users_units(self._checker.incumbent), self._visible.nonzero()[0]
        chosen = np.sort(columns[np.argsort(values[columns] == 0, kind="stable")[:limit]])
        listed = [(self._form.column_name(j), float(values[j])) for j in chosen.tolist()]
        return listed, len(columns)

    @cached_property
    def differences(self) -> tuple[Difference, ...]:
        claimed, better = self._checker.claimed, self._checker.incumbent
        if not self._is_refused or claimed is None or better is None:
            return ()
        with np.errstate(all="ignore"):
            ours, theirs = in_users_units(better), in_users_units(claimed)
            distance = np.where(self._visible, np.abs(theirs - ours), 0)
            # Each cost takes an evaluation, so the gradient halfway says which to evaluate.
            halfway = Point(self._form, (claimed.z + better.z) / 2)
            estimate = np.abs(gradient(halfway, self._form.cost) * (claimed.z - better.z))
            leading = [
                np.argsort(-np.nan_to_num(key) * (distance > 0), kind="stable")[:LISTED]
                for key in (estimate, distance)
            ]
            costs = {j: self._cost(better, j, claimed.z[j]) for j in np.union1d(*leading).tolist()}
        costs = {j: cost for j, cost in costs.items() if distance[j]}
        least = NEGLIGIBLE * max((abs(c) for c in costs.values() if math.isfinite(c)), default=0)
        least = max(least, NEGLIGIBLE * self._checker.allowance)
        rank = {j: (abs(cost) * (abs(cost) > least), distance[j]) for j, cost in costs.items()}
        shown = [j for j in rank if rank[j][0] or distance[j] > NEGLIGIBLE * distance.max()]
        return tuple(
            Difference(self._form.column_name(j), float(theirs[j]), float(ours[j]), costs[j])
            for j in sorted(shown, key=rank.__getitem__, reverse=True)[:LISTED]
        )

    def _cost(self, better: Point, column: int, value: float) -> float:
        form = self._form
        moved = Point(form, np.where(np.arange(form.width) == column, value, better.z))
        cost = float(form.variable_objective(moved.z - better.z)[0]) + 0.0
        if form.logarithmic:
            start = better.objective + self._checker.constant
            change = form.in_users_sense(start + cost) - form.in_users_sense(start)
            cost = -change if form.maximize else change
        return math.inf if math.isnan(cost) else cost

    # ---------------------------------------------------------------------- a ray

    @cached_property
    def _direction(self) -> Array | None:
        """With 1 as the largest change of a variable."""
        direction = self._checker.direction
        if direction is None or self._checker.incumbent is None:
            return None
        return np.asarray(direction / (np.abs(direction[self._visible]).max(initial=0) or 1) + 0.0)

    @cached_property
    def ray(self) -> Values | None:
        if (direction := self._direction) is None:
            return None
        shown = [variable for variable in self._form.variables if not variable.hidden]
        return Values({v: v.layout.value(v.layout.expand(direction[v.span])) for v in shown})

    @cached_property
    def growth(self) -> tuple[Growth, ...]:
        """What earns most comes first; then what costs most; then what only moves."""
        if self._direction is None:
            return ()
        form = self._form
        with np.errstate(all="ignore"):
            changes = Point(recession_form(form), self._direction).z
            earnings = np.where(form.cost, -form.cost * changes, 0) + 0.0
        totals: dict[tuple[str, bool], Array] = defaultdict(lambda: np.zeros(2))
        for j in np.flatnonzero((self._visible & (changes != 0)) | (earnings != 0)).tolist():
            totals[form.column_name(j), bool(self._visible[j])] += changes[j], earnings[j]
        found = (
            Growth(name, float(change), float(earns), is_variable)
            for (name, is_variable), (change, earns) in totals.items()
        )
        return tuple(sorted(found, key=lambda g: (g.earns <= 0, -abs(g.earns), -abs(g.change))))

    # ----------------------------------------------------------------- a conflict

    def quick_loosening(self, seconds: float) -> Loosening | None:
        """The loosening, if it is known or is expected to take little of `seconds`."""
        if self._loosening is None and self._checker.farkas is not None and seconds > 0:
            from kktlab.solvers.costs import conic_solve

            if conic_solve(self._form).seconds < min(seconds, QUICK):
                return self.loosening(min(seconds, PATIENCE))
        return self._loosening

    def loosening(self, seconds: float) -> Loosening | None:
        ray = self._checker.farkas
        if ray is None or self._loosening is not None or seconds <= self._searched_for:
            return self._loosening
        from kktlab.search.floating.loosening import equations, least_loosening
        from kktlab.search.scheduler import FAILURES, OutOfTime

        form, conflict, self._searched_for = self._form, ray.multipliers != 0, seconds
        try:
            with np.errstate(all="ignore"):
                found = least_loosening(form, conflict, time.monotonic() + seconds)
        except (*FAILURES, OutOfTime):
            return None
        self._loosening = found and _as_loosening(form, conflict, equations(form), *found)
        return self._loosening


def _as_loosening(
    form: Form, conflict: Array, is_equation: Array, amounts: Array, bound: float
) -> Loosening:
    sizes, changes = np.abs(amounts), []
    for row in np.lexsort([-sizes, ~conflict, sizes == 0])[: np.count_nonzero(sizes)].tolist():
        amount = float(amounts[row])
        side = "upper limit" if amount > 0 else "lower limit"
        is_one_sided = form.constraint_of(row).kind not in ("range", "equality")
        limit = "right side" if is_equation[row] else "" if is_one_sided else side
        amount = amount if limit else abs(amount)
        amount = math.exp(amount) if form.logarithmic else amount
        changes.append(Change(form.row_name(row), amount, limit, bool(conflict[row])))
    remain = None
    if not sizes[~conflict].any():
        remain = False
    elif sizes[conflict].sum() < bound:
        remain = True
    return Loosening(tuple(changes), bool(sizes.sum() * (1 - 1e-5) <= bound), remain)


def gradient(point: Point, weights: Array) -> Array:
    """A subgradient of `weights @ z` in the variables, by the chain rule through the functions."""
    total = weights.copy()
    for term, dual in zip(point.form.terms[::-1], gradients(point)[::-1], strict=True):
        slopes = np.nan_to_num(total[term.out, None] * term.function.minorant(dual).slope)
        term.argument.adjoint(slopes.ravel(), total)
    return np.where(point.form.computed, 0, total)

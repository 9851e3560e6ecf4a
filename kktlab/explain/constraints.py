"""Each constraint at the claimed point: its slack, whether it is active, and its price."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker, Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.model import Constraint, Form
from kktlab.model.form import FIXED
from kktlab.model.numbers import Array
from kktlab.model.places import Places, places_of

# What a report may spend on asking whether its prices are unique: seconds, and the most
# coefficients of a linear and of any other problem for which it starts to.
PATIENCE, LARGEST_LINEAR, LARGEST_OTHER = 2.0, 2_000_000, 50_000


@dataclass(frozen=True, eq=False)
class ConstraintState:
    """One constraint at the point; the arrays have an entry for each of its rows."""

    name: str
    slack: Array  # negative where it is violated
    violated: Array  # by more than the tolerance
    active: Array
    # How much the user's objective changes per unit added to the right side of `g <= 0`.
    shadow_price: Array
    price: Array  # the same, per unit added to the constant side: the 3 of `x >= 3`


def constant_signs(form: Form) -> Array:
    """By how much each row's limits rise for a unit added to its constant side."""
    signs = np.ones(form.rows.size)
    for constraint in form.constraints:
        signs[constraint.span] -= 2 * constraint.negated
    return signs


def price_signs(form: Form) -> Array:
    """Each row's price for a multiplier of 1."""
    return constant_signs(form) * (1 if form.maximize else -1)


def bound_rows(form: Form) -> Array:
    """The rows that are bounds on variables: those that a model declares as such. In one that
    lists none, so are inequalities with one variable in every row, such as cvxpy's `x >= 0`."""
    lists_bounds = any(each.name == "bounds" and each.labels for each in form.constraints)
    is_bound = np.zeros(form.rows.size, dtype=bool)
    is_bound[form.rows.singletons[0]] = True
    for each in form.constraints:
        if each.source == "user" and (lists_bounds or each.kind == "equality"):
            is_bound[each.span] = False
        is_bound[each.span] = is_bound[each.span].all()
    return is_bound


def _on_fixed_integers(form: Form) -> Array:
    """The bounds of integers that are held fixed. The fixing can take all of their multipliers."""
    rows, columns, _ = form.rows.singletons
    is_fixing, found = np.zeros((2, form.rows.size), dtype=bool)
    for each in form.constraints[-1:]:
        is_fixing[each.span] = each.name == FIXED
    found[rows] = np.isin(columns, columns[is_fixing[rows]])
    return np.asarray(found)


class States(Mapping[str, ConstraintState]):
    """By a constraint's name, worked out when asked for. The name of one row, or of a family of
    rows, works as a key too."""

    def __init__(self, checker: Checker, dual: Lagrangian | None) -> None:
        self.checker, self._dual = checker, dual
        self._intervals: dict[tuple[int, ...], Array] = {}

    @cached_property
    def _constraints(self) -> dict[str, Constraint]:
        listed = () if self.checker.claimed is None else self.checker.form.constraints
        return {c.name: c for c in listed if c.source != "domain"}

    @cached_property
    def rows(self) -> Array:
        """Those of the form that are listed."""
        return places_of(self._constraints.values())

    @cached_property
    def _is_optimal(self) -> bool:
        with np.errstate(all="ignore"):
            return decide(self.checker) in (Verdict.OPTIMAL, Verdict.KKT_POINT)

    @cached_property
    def _columns(self) -> tuple[Array, ...]:
        checker, form, point = self.checker, self.checker.form, self.checker.claimed
        if point is None:
            return tuple(np.zeros(0, kind) for kind in (float, bool, bool, float, float))
        dual = self._dual if checker.direction is None else None  # a ray leaves no optimal value
        multipliers = dual.multipliers if dual else np.full(form.rows.size, np.nan)
        multipliers = np.where(_on_fixed_integers(form), 0 * multipliers, multipliers)
        with np.errstate(all="ignore"):
            sizes = checker.magnitudes.row_sizes
            is_negligible = -point.violation <= checker.tolerance.negligible(sizes)
            closeness = -point.violation / sizes
            shares = np.abs(multipliers) / checker.magnitudes.of_multipliers
            is_zero = -point.violation <= checker.tolerance.absolute(sizes)
            broken = checker.violations.broken.copy()
        # An interior-point answer has neither quite zero: the smaller share is the one that is.
        is_binding = (closeness < shares) & (is_negligible | (closeness < checker.tol))
        active = is_zero | is_binding
        if self._is_optimal:  # otherwise the multipliers are those of another point
            multipliers = np.where(active, multipliers, 0)
        price = multipliers * price_signs(form) + 0.0
        columns = -point.violation + 0.0, broken, active, price * constant_signs(form) + 0.0, price
        for column in columns:
            column.flags.writeable = False
        return columns

    def of_rows(self, name: str, rows: Array | slice) -> ConstraintState:
        return ConstraintState(name, *(column[rows] for column in self._columns))

    def intervals(self, rows: Array) -> Array:
        """For a few rows, the least and the greatest price; NaN if that is not quickly found."""
        if (key := tuple(rows.tolist())) not in self._intervals:
            self._intervals[key] = found = np.full((len(rows), 2), np.nan)
            if self._is_optimal:
                found[:] = np.where(self.of_rows("", rows).active[:, None], np.nan, 0)
                if len(active := np.flatnonzero(found[:, 0])):
                    found[active] = self._find_intervals(rows[active])
        return self._intervals[key]

    def _find_intervals(self, rows: Array) -> Array | float:
        from kktlab.explain.sensitivity import Analysis
        from kktlab.solvers.costs import coefficients

        form = self.checker.form
        if coefficients(form) > (LARGEST_OTHER if form.terms else LARGEST_LINEAR):
            return np.nan
        with np.errstate(all="ignore"):
            analysis = Analysis(self.checker, time.monotonic() + PATIENCE)
            found = np.array([ends[:2] for ends, _ in analysis.of_rows(rows, ranges=False)])
            # A curved problem's multipliers are inexact, which alone opens a small interval.
            noise = self.checker.tolerance.absolute(self.checker.magnitudes.of_multipliers[rows])
            is_noise = bool(form.terms) & (np.diff(found) <= noise[:, None])
            return np.where(is_noise, found.mean(axis=1, keepdims=True), found)

    @cached_property
    def _places(self) -> Places:
        return Places(self._constraints.values())

    def __getitem__(self, name: Any) -> ConstraintState:
        if isinstance(name, str) and name in self._constraints:
            return self.of_rows(name, self._constraints[name].span)
        if (rows := self._places.get(name)) is None:
            raise KeyError(name)
        return self.of_rows(str(name), np.array(rows))

    def __iter__(self) -> Iterator[str]:
        return iter(self._constraints)

    def __len__(self) -> int:
        return len(self._constraints)

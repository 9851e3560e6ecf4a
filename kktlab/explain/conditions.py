"""The textbook's conditions at the claimed point: raw residuals, judged by what they cost."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.nonconvex.kkt import local_allowance
from kktlab.certify.tolerance import LARGEST_SIZE, MULTIPLIER_ERROR
from kktlab.explain.assessment import Condition, Entry, Residuals
from kktlab.functions import Function
from kktlab.model.affine.pieces import NO_VALUES
from kktlab.model.numbers import TINY, Array, sum_by

NEARLY_ALLOWED = 2.0  # the objective and the bound may each be an allowance from the optimum
SHOWN = 3  # worst entries kept for each condition


def worst(
    values: Array, name: Callable[[int], str], rank: Array | None = None
) -> tuple[Entry, ...]:
    """The entries with the greatest positive `rank`, which is their size by default."""
    rank = np.abs(values) if rank is None else rank.copy()
    entries = []
    for _ in range(min(SHOWN, len(rank))):
        index = int(rank.argmax())
        if rank[index] <= 0:
            break
        entries.append(Entry(name(index), float(values[index])))
        rank[index] = 0
    return tuple(entries)


def largest(values: Array) -> float:
    if not len(values):
        return 0.0
    return abs(float(max(values[values.argmax()], -values[values.argmin()])))


class Measured(Condition):
    """A condition whose residual is known, and which is judged when someone asks: finding what
    a residual costs takes several times as long as finding the residual."""

    def __init__(
        self,
        residual: float,
        is_small: Callable[[], bool],
        rank: Callable[[bool], tuple[Entry, ...]],
        is_cheap: Callable[[], bool] = lambda: True,
    ) -> None:
        vars(self).update(residual=residual, is_small=is_small, _rank=rank, _is_cheap=is_cheap)

    is_small: Callable[[], bool]
    _is_cheap: Callable[[], bool]
    _rank: Callable[[bool], tuple[Entry, ...]]

    @cached_property
    def ok(self) -> bool:
        with np.errstate(all="ignore"):
            return bool(self._is_cheap() and self.is_small())

    @cached_property
    def worst(self) -> tuple[Entry, ...]:
        with np.errstate(all="ignore"):
            return self._rank(self.ok)[:SHOWN]

    def judged(self, ok: bool | None = None) -> Condition:
        """Judged now; `ok` overrules the condition's own estimate."""
        found = Measured(self.residual, self.is_small, self._rank)
        vars(found)["ok"] = self.ok if ok is None else ok
        return found

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Condition, (self.ok, self.residual, self.worst)


UNCHECKED = Measured(np.nan, lambda: False, lambda _: ())
_NAMES = [member.name for member in fields(Residuals)]


def primal_feasibility(checker: Checker, point: Point) -> Measured:
    """`max(g, |h|, 0)`, with bounds and the domains of functions."""
    form = checker.form
    violations = checker.violations
    misfits = [Entry(*item) for item in violations.broken_structures.items()]

    def rank(ok: bool) -> tuple[Entry, ...]:
        among = violations.broken if violations.broken.any() else violations.amounts > 0
        poles = np.flatnonzero(point.poles)[:SHOWN]
        return (
            *misfits,
            *worst(violations.amounts, form.row_name, np.where(among, violations.amounts, 0)),
            *(Entry(f"domain of {form.column_name(j)}", np.inf) for j in poles),
        )

    residual = max([float(violations.amounts.max(initial=0)), *(entry.value for entry in misfits)])
    return Measured(residual, lambda: checker.violations.are_allowed, rank)


def dual_feasibility(checker: Checker, local: Lagrangian, dropped: Array) -> Measured:
    """`max(-lambda, 0)`; for a cone, the multiplier's distance from the dual cone."""
    form, supplied = checker.form, checker.supplied
    outside = np.zeros(form.width if form.terms else 0)
    for term, given, weighted in zip(
        form.terms, supplied.weighted_slopes, local.weighted_slopes, strict=True
    ):
        if np.count_nonzero(known := supplied.known_values[term.out]):
            outside[term.out] = np.linalg.norm(given - weighted, axis=1) * known
    residual = max(largest(dropped), largest(outside))

    def rank(ok: bool) -> tuple[Entry, ...]:
        return worst(dropped, form.row_name) + worst(outside, form.column_name)

    return Measured(residual, lambda: not residual or checker.allowed.contains(local), rank)


def complementary_slackness(checker: Checker, point: Point, local: Lagrangian) -> Measured:
    """`max |lambda g|` over the inequalities; for a cone, `<multiplier, argument>`."""
    form = checker.form
    gaps = local.row_gaps(point)
    gaps[form.equations] = 0
    cones = form.cone_entries
    if cones is not None:
        gaps += sum_by(cones.value_rows, local.function_gaps(point)[cones.values], len(gaps))

    def judge() -> bool:
        cost = float(np.abs(gaps).sum())
        return cost <= local_allowance(checker, cost)

    def is_small() -> bool:
        allowance = local_allowance(checker, residual / NEARLY_ALLOWED)
        return residual <= max(NEARLY_ALLOWED * allowance, checker.tol * LARGEST_SIZE)

    residual = largest(gaps)
    return Measured(residual, is_small, lambda _: worst(gaps, form.row_name), judge)


def stationarity(checker: Checker, point: Point, local: Lagrangian, dropped: Array) -> Measured:
    """`max |grad L|`, with the subgradients of `local` at kinks.

    An entry costs what moving its variable alone could gain, by curvature or else by its size.
    """
    form, gradient = checker.form, local.residual
    if np.count_nonzero(dropped):  # their sign is dual feasibility's concern; here they count
        gradient = form.rows.adjoint(dropped, gradient.copy())

    @cache
    def costs() -> Array:
        kinks = np.abs(local.function_gaps(point)) * ~checker.supplied.known_values
        is_rounding = np.abs(gradient) <= checker.tol * local.terms
        if is_rounding.all():
            return np.asarray(kinks)
        allowance = local_allowance(checker, 0.0)
        costs = np.where(is_rounding, 0, gradient**2 / (2 * _curvature(point, local, allowance)))
        if not (costs + kinks).sum() <= allowance:  # the largest size is quicker to find than each
            costs = np.fmin(costs, np.abs(gradient) * point.magnitude.max(initial=1))
        if not (costs + kinks).sum() <= allowance:
            costs = np.fmin(costs, np.abs(gradient) * checker.magnitudes.variables)
        return np.asarray(costs + kinks)

    def judge() -> bool:
        cost = float(costs().sum())
        return cost <= local_allowance(checker, cost)

    def rank(ok: bool) -> tuple[Entry, ...]:
        if ok or not costs().any():
            return worst(gradient, form.column_name)
        return worst(np.where(form.computed, costs(), gradient), form.column_name, costs())

    def is_small() -> bool:
        """A point within `tol` of a curved minimum has a gradient of `sqrt(tol)` of its terms."""
        share, sizes = MULTIPLIER_ERROR * checker.tol**0.5, local.terms
        is_large = ~(np.abs(gradient) <= checker.tol * sizes)
        if (is_large & ~(np.abs(gradient) <= share * np.minimum(sizes, LARGEST_SIZE))).any():
            slope = checker.magnitudes.of_objective / checker.magnitudes.variables
            sizes = np.fmax(sizes, np.minimum(slope, 1))
        return bool((np.abs(gradient) <= share * np.minimum(sizes, LARGEST_SIZE))[is_large].all())

    return Measured(largest(gradient), is_small, rank, judge)


def _curvature(point: Point, local: Lagrangian, allowance: float) -> Array:
    """The diagonal of the Lagrangian's Hessian, near enough to judge a residual by."""
    total = np.zeros(point.form.width)
    for term, u, dual, weight, minorant in zip(
        point.form.terms,
        point.arguments,
        local.dual.slopes,
        local.weights,
        local.minorants,
        strict=True,
    ):
        if term.function.polyhedral:
            continue
        at = dual if term.function.by_tangent else minorant.slope
        # Over a move that costs the allowance, since at a single point it may be infinite.
        smoothing = allowance / (np.abs(weight[:, None]) + TINY) + TINY
        diagonal = _diagonal(term.function, u, at, smoothing)
        if diagonal is None:
            continue
        if term.function.kinked and not term.function.separable:
            # A kink only seems curved, the less the softer, and its slope can turn no further.
            smoother = _diagonal(term.function, u, at, 10 * smoothing)
            diagonal = np.where(2 * smoother > diagonal, diagonal, 0)
        weighted = np.abs(weight[:, None] * np.reshape(diagonal, term.shape))
        term.argument.adjoint(np.nan_to_num(weighted.ravel(), posinf=0), total, np.square)
    return total


def _diagonal(function: Function, u: Array, dual: Array, smoothing: Array) -> Any:
    model = function.hessian(u, dual, smoothing)
    return model.diagonal if model.matrix is None else model.matrix.diagonal()


def pointwise(checker: Checker) -> dict[str, Measured]:
    """The four conditions at the claimed point and the checker's local multipliers."""
    point, local = checker.claimed, checker.local
    found = dict.fromkeys(_NAMES, UNCHECKED)
    if point is not None:
        found["primal_feasibility"] = primal_feasibility(checker, point)
    if point is not None and local is not None:
        # The multipliers of the wrong sign, or no entries at all.
        dropped = NO_VALUES if local.multipliers is local.dual.rows else local.inadmissible
        found["stationarity"] = stationarity(checker, point, local, dropped)
        found["dual_feasibility"] = dual_feasibility(checker, local, dropped)
        found["complementary_slackness"] = complementary_slackness(checker, point, local)
    return found

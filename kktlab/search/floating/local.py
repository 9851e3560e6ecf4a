"""Multipliers and subgradients at the claimed point itself, for the textbook's conditions."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian, admissible
from kktlab.errors import SolverError
from kktlab.model import Dual, Form, Term
from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import filled
from kktlab.model.numbers import EPS, TINY, Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.duals import DualRepair
from kktlab.search.scheduler import StepFailed
from kktlab.solvers import highs

# A point is at a kink if moving to it would change the objective by at most this many allowances.
NEAR_KINK = 10.0
SAME_SLOPE = 1e-2  # and it is not, if rounding the kinks that much changes its slope by only this
AT_LIMIT = 1e-12  # a slack under this share of its row's size is a simplex method's zero
ABSORBED = (
    0.25  # the share of the allowance that kinks, and bounds, may spend on taking up a residual
)


def local_dual(search: Search, found: Lagrangian | None) -> Dual:
    """The supplied multipliers and the gradients at the point. What those leave open, the other
    multipliers and the subgradients at kinks, comes from `found`."""
    form, checker = search.form, search.checker
    point, supplied = checker.claimed, checker.supplied
    assert point is not None
    rows = supplied.rows
    if found is not None:
        rows = np.where(supplied.fixed_rows, rows, found.multipliers)

    def slope_for(number: int, weight: Array) -> Array:
        term, u = form.terms[number], point.arguments[number]
        known = supplied.known_values[term.out] & (weight > 0)
        count = np.count_nonzero(known)
        if count == len(known):
            return np.asarray(supplied.weighted_slopes[number] / weight[:, None])
        slope = term.function.dual_at(u, filled(len(u), TINY)[:, None])
        if found is not None and term.function.kinked:
            slope = _subgradient(search, found, number, slope)
        if not count:
            return slope
        return np.where(known[:, None], supplied.weighted_slopes[number] / weight[:, None], slope)

    return BasePoint(search, point).with_slopes(rows, slope_for) if form.terms else Dual(rows, ())


def _subgradient(search: Search, found: Lagrangian, number: int, gradient: Array) -> Array:
    checker, term, minorant = search.checker, search.form.terms[number], found.minorants[number]
    assert checker.claimed is not None
    u, slope, conjugate = checker.claimed.arguments[number], minorant.slope, minorant.conjugate
    weight, allowance = np.abs(found.weights[number]), checker.allowance
    smoothing = NEAR_KINK * allowance / (weight + EPS * allowance + TINY)
    change, size = np.abs(term.function.dual_at(u, smoothing[:, None]) - gradient), np.abs(gradient)
    if not term.function.separable:
        change, size = change.sum(axis=1, keepdims=True), size.sum(axis=1, keepdims=True)
    # A bound from far away has slopes that are no subgradients here.
    gap = weight * (checker.claimed.z[term.out] + conjugate - (slope * u).sum(axis=1))
    is_kink = ~(change < SAME_SLOPE * size) | (allowance == 0)
    return np.where(is_kink & (gap <= NEAR_KINK * allowance)[:, None], slope, gradient)


def needs_simplex(base: BasePoint) -> bool:
    """At a degenerate vertex, multipliers that were not supplied solve inequalities."""
    if base.form.terms or base.search.checker.claim.multipliers:
        return False
    is_active = base.point.violation >= -AT_LIMIT * base.row_scales
    return bool(np.count_nonzero(is_active) > base.form.width)


def at_vertex(base: BasePoint) -> Lagrangian:
    """A linear program's multipliers from its active constraints alone, which is far quicker."""
    is_open = np.ones(base.form.rows.size, dtype=bool)
    return DualRepair(base).run(Dual(_on_active_rows(base, base.form.cost, is_open, np.inf), ()))


def _on_active_rows(base: BasePoint, gradient: Array, is_open: Array, reach: Any) -> Array:
    """The multipliers of the open, active, linear rows that best cancel `gradient`: those of the
    steepest move that keeps these rows, and changes no variable by more than `reach`."""
    form, rows, room = base.form, base.point.rows, AT_LIMIT * base.row_scales
    is_equation, z = form.lower == form.upper, Affine.select(np.arange(form.width))
    at_lower, at_upper = rows <= form.lower + room, rows >= form.upper - room
    reach = np.broadcast_to(reach, form.width)
    moves = replace(
        form,
        objective=(z * gradient).sum(),
        terms=(),
        rows=Affine.stack([form.rows.with_const(np.zeros(len(rows))), z]),
        lower=np.r_[np.where(is_open & (at_lower | is_equation), 0, -np.inf), -reach],
        upper=np.r_[np.where(is_open & (at_upper | is_equation), 0, np.inf), reach],
    )
    dual = highs.find_vertex(moves, base.search.time_left()).dual
    assert dual is not None
    return dual.rows[: len(rows)]


def recover_locally(search: Search) -> Lagrangian:
    """As `local_dual`, with nothing found yet. Supplied multipliers stay as they are."""
    checker, form, known = search.checker, search.form, search.checker.supplied
    assert checker.claimed is not None
    checker.local = plain = Lagrangian(form, local_dual(search, None))
    kinks = [
        number
        for number, term in enumerate(form.terms)
        if term.function.kinked and not known.known_values[term.out].all()
    ]
    has_open_rows = not known.fixed_rows.all()
    if not (kinks or has_open_rows):
        return plain
    if _absorbs_all(checker, kinks):
        if kinks:
            checker.local = Lagrangian(form, _absorbed_in_kinks(checker, kinks))
        if has_open_rows:
            checker.local = Lagrangian(form, _absorbed_in_bounds(checker))
    if _is_stationary(checker):
        return checker.local
    base, best = BasePoint(search, checker.claimed), plain
    if not (form.terms or checker.claim.multipliers):
        with suppress(SolverError, StepFailed):  # least changes may miss the right signs
            return at_vertex(base)
    # The same kinks and bounds need no linear system in a repair either.
    kinked = (term for term in form.terms if term.function.kinked)
    is_plain = bool((known.known_rows | search.bounds.is_bound).all()) and all(
        term.function.separable and term.argument.selects for term in kinked
    )
    repair = DualRepair(base, quick=is_plain, newton=True, step_weights=1.0 * ~known.known_rows)
    with suppress(SolverError, StepFailed):
        found = repair.run(base.guess(known), 1 if is_plain else 3, enough=checker.tol)
        checker.local = best = Lagrangian(form, local_dual(search, found))
        is_open = ~known.fixed_rows & ~form.rows.touches(form.computed)
        if is_open.any() and not _is_stationary(checker) and search.is_small:
            rest = Lagrangian(form, replace(best.dual, rows=best.dual.rows * ~is_open))
            rows = rest.dual.rows + _on_active_rows(base, rest.residual, is_open, base.sizes)
            checker.local = Lagrangian(form, replace(best.dual, rows=rows))
            best = checker.local if _is_stationary(checker) else best
    return best


def lacks_only_bounds(checker: Checker) -> bool:
    return not checker.supplied.fixed_rows.all() and _absorbs_all(checker, [])


def with_bounds(checker: Checker) -> Dual:
    """A linear program's supplied multipliers, with the reduced costs that follow from them."""
    checker.local = Lagrangian(checker.form, Dual(checker.supplied.rows, ()))
    return _absorbed_in_bounds(checker)


def _is_stationary(checker: Checker) -> bool:
    local = checker.local
    assert local is not None
    return bool((np.abs(local.residual) <= math.sqrt(checker.tol) * local.terms).all())


def _absorbs_all(checker: Checker, kinks: list[int]) -> bool:
    """Whether all that is open, kink or row, is in one variable, whose residual it can take up."""
    form, is_open = checker.form, ~checker.supplied.fixed_rows
    if is_open.any():
        rows, cols, _ = form.rows.singletons
        is_open[rows[~form.computed[cols]]] = False
    return not is_open.any() and all(_has_own_variables(form, form.terms[k]) for k in kinks)


def _has_own_variables(form: Form, term: Term) -> bool:
    """Whether each slope of the term acts on one variable, and no two on the same."""
    argument = term.argument
    is_plain = term.function.separable and term.function.polyhedral and argument.selects
    return is_plain and not argument.uses(form.computed) and len(argument.used) == argument.size


def _affordable(costs: Array, budget: float) -> Array:
    """Which entries, cheapest first, fit in the budget together."""
    ordered = np.sort(costs, axis=None)
    count = np.count_nonzero(ordered.cumsum() <= budget)
    return np.asarray(costs < ordered[count] if count < len(ordered) else costs <= budget)


def _absorbed_in_kinks(checker: Checker, kinks: list[int]) -> Dual:
    """The local dual point, with the slopes at kinks that best cancel the gradient."""
    point, local = checker.claimed, checker.local
    assert point is not None and local is not None
    residual, slopes = local.residual.copy(), list(local.dual.slopes)
    budget = ABSORBED * checker.allowance / len(kinks)
    for number in kinks:
        term, weight = checker.form.terms[number], local.weights[number][:, None]
        cols, slope = term.argument.cols, local.minorants[number].slope
        coefficient = weight * term.argument.vals.reshape(term.shape)
        change = (
            term.function.clip(slope - residual[cols].reshape(term.shape) / coefficient) - slope
        )
        is_open = (coefficient != 0) & ~checker.supplied.known_values[term.out, None]
        gaps = np.where(is_open, np.abs(weight * change * point.arguments[number]), np.inf)
        change = np.where(_affordable(gaps, budget), change, 0)
        slopes[number] = slope + change
        residual[cols] += (coefficient * change).ravel()
    return Dual(local.dual.rows, tuple(slopes))


def _absorbed_in_bounds(checker: Checker) -> Dual:
    """The same with the open multipliers of bounds, where together they cost little slackness."""
    form, point, local = checker.form, checker.claimed, checker.local
    assert point is not None and local is not None
    rows, cols, vals = form.rows.singletons
    wanted = np.zeros(form.rows.size)
    wanted[rows] = -local.residual[cols] / vals * ~form.computed[cols]
    wanted = admissible(form, wanted) * ~checker.supplied.fixed_rows
    slack = np.where(wanted > 0, form.upper, form.lower) - point.rows
    costs = np.where(wanted, np.abs(wanted * slack), np.inf)
    is_cheap = _affordable(costs, ABSORBED * checker.allowance)
    return Dual(np.where(is_cheap, wanted, local.dual.rows), local.dual.slopes)

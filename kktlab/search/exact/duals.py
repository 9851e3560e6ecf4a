"""Exactly stationary dual points.

In terms of the rows' multipliers, the functions' weights and the weighted slopes (weight times
slope), stationarity is linear, and so are the constraints on most slopes. Slopes whose constraints
are nonlinear, as in a second-order or semidefinite cone, keep a margin inside those.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kktlab.certify.exact import ExactProblem
from kktlab.certify.exact.functions import ExactQuadratic, gradients
from kktlab.certify.exact.maps import ExactMap
from kktlab.certify.exact.rationals import ONE, ZERO, nonzero, zeros
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.errors import NotProved
from kktlab.functions import Function
from kktlab.functions.spectral import Spectral, diagonals
from kktlab.model import Dual, Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array, rational
from kktlab.search.exact.context import AFFORDABLE, Context
from kktlab.search.exact.correction import corrected
from kktlab.search.exact.polyhedron import Box, Polyhedron
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.duals import DualRepair
from kktlab.search.scheduler import StepFailed
from kktlab.solvers import has_conic_form, solve_accurately

MARGINS = (1e-12, 1e-10, 1e-8)  # how far towards a central dual point, tried in turn
NONLINEAR_UNIT = 1e-4  # a slope that must stay within its margin moves this much less than others
TANGENT_UNIT = 1e3  # a point of tangency moves this much more: the bound loses to second order
_SIGNS = (ZERO, np.inf), (-np.inf, ZERO)


def has_nonlinear_dual(function: Function) -> bool:
    is_simplex = function.slope_sum() is not None and not isinstance(function, Spectral)
    return not (function.separable or function.polyhedral or is_simplex or function.by_tangent)


def _slope_range(function: Function) -> tuple[float, float]:
    if function.separable:
        return tuple(function.clip(np.array([[-np.inf, np.inf]]))[0])
    # Non-negative entries that add up to at most 1 need no upper limits.
    is_capped = function.polyhedral and (function.slope_sum() or 0) > 1
    return (0.0, 1.0) if is_capped else (-np.inf, np.inf)


def require_convexity(problem: ExactProblem) -> None:
    """Spares the search for a dual point that the checker would refuse for this."""
    for term, function in zip(problem.form.terms, problem.functions, strict=True):
        in_objective = nonzero(problem.cost[term.out]).any()
        if in_objective and isinstance(function, ExactQuadratic) and not function.is_convex:
            raise NotProved(f"{term.names[0]}, exactly as given, was not shown to be convex")


class DualSpace:
    """The unknowns are the multipliers, and then each term's weights and weighted slopes. A
    quadratic has its point of tangency in place of its slope."""

    def __init__(self, context: Context, *, objective: bool) -> None:
        self.context, self.objective = context, objective
        problem, form = context.problem, context.form
        self.cost = problem.cost if objective else zeros(form.width)
        self._parts = [(problem.rows.linear.T, 0, 0)]
        self._limits = [Box(-self.cost, -self.cost)]
        signs = Box.free(form.rows.size)
        signs.lower[~problem.has_lower] = signs.upper[~problem.has_upper] = ZERO
        self._bounds = [signs]
        self.spans: list[tuple[Array, Array]] = []  # each term's columns of those two kinds
        self._height, self._width = form.width, form.rows.size
        for number in range(len(form.terms)):
            self._add_term(number)
        matrix = ExactMap.assemble((self._height, self._width), self._parts)
        self.polyhedron = Polyhedron(matrix, Box.join(*self._limits), Box.join(*self._bounds))

    def _add_entries(self, rows: Array, cols: Array, value: object) -> None:
        vals = np.full(rows.size, value, dtype=object)
        self._parts.append((ExactMap((0, 0), rows.ravel(), cols.ravel(), vals), 0, 0))

    def _add_rows(self, count: int, lower: object, upper: object) -> Array:
        self._limits.append(Box(*(np.full(count, end, dtype=object) for end in (lower, upper))))
        self._height += count
        return np.arange(self._height - count, self._height)

    def _add_term(self, number: int) -> None:
        form, term = self.context.form, self.context.form.terms[number]
        function, (count, d) = term.function, term.shape
        weights = self._width + np.arange(count)
        weighted_slopes = (self._width + count + np.arange(count * d)).reshape(count, d)
        self._width += count + count * d
        self.spans.append((weights, weighted_slopes))
        self._add_entries(term.out, weights, -ONE)
        self._parts.append((self._gradient_map(number).T, 0, int(weighted_slopes[0, 0])))
        is_fixed, fixed = not form.is_nested[term.out].any(), self.cost[term.out]
        positive = Box(zeros(count), np.full(count, np.inf, dtype=object))
        box = Box.free(count * d)
        self._bounds += [Box(fixed, fixed) if is_fixed else positive, box]
        sides = box.lower, box.upper
        for end, side, limits in zip(_slope_range(function), sides, _SIGNS, strict=True):
            if abs(end) <= TINY:
                side[:] = ZERO
            elif np.isfinite(end) and is_fixed:
                side[:] = np.repeat(fixed * rational(end), d)
            elif np.isfinite(end):
                rows = self._add_rows(count * d, *limits)
                self._add_entries(rows, weighted_slopes, ONE)
                self._add_entries(rows, np.repeat(weights, d), -rational(end))
        if (total := function.slope_sum()) is not None:
            is_matrix = isinstance(function, Spectral)
            summed = diagonals(weighted_slopes) if is_matrix else weighted_slopes
            box.lower[summed - weighted_slopes[0, 0]] = ZERO
            rows = self._add_rows(count, ZERO, ZERO)
            self._add_entries(np.repeat(rows, summed.shape[1]), summed, ONE)
            self._add_entries(rows, weights, -rational(total))

    def _gradient_map(self, number: int) -> ExactMap:
        """The map whose transpose takes a term's unknowns to its part of the gradient."""
        problem = self.context.problem
        term, function = problem.form.terms[number], problem.functions[number]
        if isinstance(function, ExactQuadratic):
            return problem.exact(gradients(term, function.entries)).linear
        if isinstance(term.function, Spectral):
            order = math.isqrt(term.shape[1])
            mirror = np.arange(term.argument.size).reshape(-1, order, order).transpose(0, 2, 1)
            both = term.argument + term.argument.take(mirror.ravel())
            return problem.exact((both * rational(0.5)).merge()).linear
        return problem.arguments[number].linear

    def locate(self, dual: Dual) -> tuple[Array, Array]:
        """A dual point in these unknowns, and the unit in which to measure each one's change."""
        context, form = self.context, self.context.form
        state = Lagrangian(form, dual, objective=self.objective)
        near, units = np.zeros((2, self._width))
        y = near[: form.rows.size] = state.multipliers
        slack = np.abs(np.nan_to_num(context.point.violation, neginf=0)) * self.objective
        size = context.scale if self.objective else float(np.abs(y) @ context.row_scales)
        share = size / (form.rows.size + form.width)
        units[: form.rows.size] = 1e-3 * np.abs(y) + share / (1e-3 * context.row_scales + slack)
        for term, (weights, weighted_slopes), weight, minorant, given in zip(
            form.terms, self.spans, state.weights, state.minorants, dual.slopes, strict=True
        ):
            function, sizes = term.function, term.argument.terms(context.sizes).reshape(term.shape)
            slope = given if function.by_tangent else minorant.slope
            weighted = np.where(weight[:, None] > 0, weight[:, None] * slope, 0)
            near[weights], near[weighted_slopes] = weight, weighted
            units[weights] = weight * (NONLINEAR_UNIT if has_nonlinear_dual(function) else 1)
            if function.by_tangent:
                unit = TANGENT_UNIT * weight[:, None] * sizes
            elif has_nonlinear_dual(function):
                unit = NONLINEAR_UNIT * np.abs(weighted).max(axis=1, keepdims=True) + 0 * weighted
                unit = np.where(unit > 0, unit, NONLINEAR_UNIT * weight[:, None])
            elif function.polyhedral:
                unit = np.abs(weighted) + share / np.where(sizes > 0, sizes, 1)
                units[weights] += unit.max(axis=1)
            else:
                unit = np.abs(weighted) + (weight[:, None] > 0) * 1e-3 * share / (sizes + TINY**0.1)
            units[weighted_slopes] = unit
        if not np.isfinite(near).all():
            raise NotProved("the multipliers are not finite")
        return near, np.nan_to_num(units)

    def dual_from(self, unknowns: Array) -> Dual:
        slopes = []
        for weights, weighted_slopes in self.spans:
            weight, slope = unknowns[weights], unknowns[weighted_slopes]
            scaled = nonzero(weight) & (weight != ONE)
            slope[scaled] /= weight[scaled, None]
            slopes.append(slope)
        return Dual(unknowns[: self.context.form.rows.size], tuple(slopes))

    def exact_dual(self, dual: Dual) -> Dual:
        near, units = self.locate(dual)
        return self.dual_from(corrected(self.polyhedron, near, units, self.context.time_left))


def with_margins(context: Context, start: Dual, *, objective: bool) -> Iterator[Dual]:
    """`start`, and then stationary points with ever wider margins for nonlinear slopes.

    Each mixes a central dual point with a stationary one of a problem whose cost makes up for it.
    """
    yield start
    form, point = context.form, context.point
    if not any(has_nonlinear_dual(term.function) for term in form.terms):
        return
    centre = _centre(context, Lagrangian(form, start, objective=objective))

    def perturbed(share: float) -> Form:
        cost = np.where(form.computed, 0, centre.residual) * (share / (1 - share))
        perturbation = (Affine.select(np.arange(form.width)) * cost).sum()
        return replace(form, objective=form.objective * float(objective) + perturbation)

    def repaired(other: Form, z: Array, dual: Dual) -> Lagrangian:
        return DualRepair(BasePoint(context.searching(other), Point(other, z))).run(dual)

    for share in MARGINS:
        with suppress(StepFailed):
            found = repaired(perturbed(share), point.z, start)
            if not found.unmet.any():
                yield _mix(found, centre, share)
    if not (objective and has_conic_form(form)):
        return
    gap = np.abs(centre.row_gaps(point)).sum() + np.abs(centre.function_gaps(point)).sum()
    affordable = AFFORDABLE * context.tol * context.scale / np.fmax(gap, context.scale)
    for share in (min(float(affordable), 1e-6), 1e-4):
        other = perturbed(share)
        answer = solve_accurately(other, point.z, context.time_left())
        if answer.dual is not None and answer.point is not None:
            found = Lagrangian(other, answer.dual)
            with suppress(StepFailed):
                found = repaired(other, answer.point, answer.dual)
            yield _mix(found, centre, share)


def _centre(context: Context, state: Lagrangian) -> Lagrangian:
    """Not stationary, but well inside the slopes' constraints, and about as large as `state`."""
    form = context.form
    curved = form.rows.touches(form.computed) & (form.lower == -np.inf) & (form.upper < np.inf)
    size = context.scale if state.has_objective else np.abs(state.multipliers) @ context.row_scales
    rows = state.multipliers + curved * size / (context.row_scales * max(curved.sum(), 1))
    slopes = []
    for term, minorant, given in zip(form.terms, state.minorants, state.dual.slopes, strict=True):
        function, slope = term.function, minorant.slope
        held = function.nonnegative(term.shape[1])
        if not has_nonlinear_dual(function):
            slopes.append(given)
        elif held is not None:  # on `u >= 0`, lowering a slope keeps its conjugate finite
            usual = np.abs(slope) + np.abs(slope[:, held]).max(axis=1, keepdims=True) * 1e-3 + 1e-9
            slopes.append(slope - held * usual)
        else:  # the flattest slope: zero, or a multiple of the identity
            slopes.append((slope + function.clip(np.zeros(term.shape))) / 2)
    return Lagrangian(form, Dual(rows, tuple(slopes)), objective=state.has_objective)


def _mix(state: Lagrangian, centre: Lagrangian, share: float) -> Dual:
    slopes = []
    for number, term in enumerate(state.form.terms):
        a, b = (
            each.dual.slopes[number] if term.function.by_tangent else each.minorants[number].slope
            for each in (state, centre)
        )
        own, added = (1 - share) * state.weights[number], share * centre.weights[number]
        part = added / np.where(added > 0, own + added, 1)
        slopes.append(a + part[:, None] * (b - a))
    return Dual(state.multipliers + share * (centre.multipliers - state.multipliers), tuple(slopes))

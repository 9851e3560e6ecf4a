"""Guesses at the exact optimum of a small problem."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from kktlab.certify.exact import ExactChecker
from kktlab.certify.exact.maps import ExactMap
from kktlab.certify.exact.rationals import ONE, ZERO, zeros
from kktlab.functions import Hinge, Quadratic, Square
from kktlab.model import Dual
from kktlab.model.numbers import Array, finite_or_zero, rational
from kktlab.search.exact.context import Context
from kktlab.search.exact.correction import corrected
from kktlab.search.exact.duals import DualSpace
from kktlab.search.exact.polyhedron import Box, Polyhedron

DENOMINATORS = (12, 1000, 100_000)  # the last still singles out one fraction at 10 digits
AT_KINK = 1e-7  # an argument below this share of its terms is taken to be zero


def simple_fractions(exact: ExactChecker, point: Array | None, dual: Dual | None) -> None:
    for most in DENOMINATORS:

        def simplest(values: Array, most: int = most) -> Array:
            floats = finite_or_zero(values).ravel().tolist()
            fractions = [Fraction(value).limit_denominator(most) for value in floats]
            return rational(np.array(fractions, dtype=object)).reshape(values.shape)

        if point is not None:
            exact.offer_point(simplest(point))
        if dual is not None:
            exact.offer_dual(Dual(simplest(dual.rows), tuple(map(simplest, dual.slopes))))
        if exact.is_exact:
            return


def is_piecewise_quadratic(context: Context) -> bool:
    form = context.form
    kinds = all(isinstance(term.function, Square | Quadratic | Hinge) for term in form.terms)
    return kinds and not (form.is_nested & form.computed).any()


def active_set(context: Context, exact: ExactChecker, point: Array, dual: Dual) -> None:
    """Once it is known which rows and kinks are active, the KKT conditions are linear."""
    problem, form, space = context.problem, context.form, DualSpace(context, objective=True)
    width, height, own = form.width, form.rows.size, space.polyhedron
    near, units = space.locate(dual)
    bounds = Box(own.bounds.lower.copy(), own.bounds.upper.copy())

    y, rows = near[:height], form.rows(point)
    slack = np.abs(np.where(y > 0, form.upper, form.lower) - rows)
    is_active = np.abs(y) * context.row_scales / context.scale > slack / context.row_scales
    is_equation = problem.lower == problem.upper
    at_upper, at_lower = is_active & (y > 0) & ~is_equation, is_active & (y < 0) & ~is_equation
    bounds.lower[:height][~(at_lower | is_equation)] = ZERO
    bounds.upper[:height][~(at_upper | is_equation)] = ZERO
    active_limits = Box(
        np.where(at_upper, problem.upper, problem.lower),
        np.where(at_lower, problem.lower, problem.upper),
    )
    parts = [(own.matrix, 0, width), (problem.rows.linear, own.matrix.shape[0], 0)]
    limits = [own.limits, active_limits.minus(problem.rows.const)]

    start = own.matrix.shape[0] + height
    for term, argument, span in zip(form.terms, problem.arguments, space.spans, strict=True):
        size, weighted_slopes = term.argument.size, span[1].ravel()
        allowed = Box(zeros(size), zeros(size))
        parts.append((argument.linear, start, 0))
        if isinstance(term.function, Hinge):
            u, near_zero = term.argument(point), AT_KINK * term.argument.terms(context.sizes)
            rising, falling = u > near_zero, u < -near_zero
            allowed.upper[rising], allowed.lower[falling] = np.inf, -np.inf
            bounds.lower[weighted_slopes[rising]] = bounds.upper[weighted_slopes[rising]]
            bounds.upper[weighted_slopes[falling]] = bounds.lower[weighted_slopes[falling]]
        else:
            weight = np.repeat(problem.cost[term.out], term.shape[1])
            factor = np.where(weight == ZERO, ONE, weight) * (1 if term.function.by_tangent else 2)
            slopes = ExactMap((0, 0), np.arange(size), weighted_slopes, -ONE / factor)
            parts.append((slopes, start, width))
            allowed.lower[weight == ZERO], allowed.upper[weight == ZERO] = -np.inf, np.inf
        limits.append(allowed.minus(argument.const))
        start += size

    matrix = ExactMap.assemble((start, width + len(near)), parts)
    whole = Polyhedron(matrix, Box.join(*limits), Box.join(Box.free(width), bounds))
    units = np.r_[context.sizes * ~form.computed, units]
    near = np.r_[np.where(form.computed, 0, point), near]
    found = corrected(whole, near, units, context.time_left)
    exact.offer_point(found[:width])
    exact.offer_dual(space.dual_from(found[width:]))

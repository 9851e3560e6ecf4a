"""Newton's method on the KKT conditions, from a point and multipliers that are nearly optimal.

Each step is that of an interior-point method which aims at a gap of zero. It compares no values
of the objective, so it goes on improving the multipliers after those have stopped changing.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kktlab.certify.floating.dual import Lagrangian, admissible
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.primal import Point
from kktlab.model import Dual
from kktlab.model.numbers import TINY, Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.system import System
from kktlab.solvers.local_model import LocalModel

ON_LIMIT = 1e-13  # a slack counts as at least this share of its row's size
# The same for the distance from a kink, step by step. A dense Hessian loses as many digits.
ON_KINK = np.geomspace(1e-7, 1e-11, 8)
# Damping keeps the point from drifting along a face of minimisers. The next is tried after a step
# that breaks a row by the share `TOO_FAR` of its size.
DAMPINGS, TOO_FAR = (1e-9, 1e-5, 1e-1), 1e-5
IDLE = 1e-6  # a zero multiplier on an active row moves as if it were this share of a usual one


def newton_steps(base: BasePoint, dual: Dual, held: float) -> Iterator[tuple[Point, Lagrangian]]:
    """Limits and kinks within the share `held` of their sizes count as reached. Where two all but
    coincide, only one can be, and the multipliers would leave the other."""
    point, state, dampings = base.point, Lagrangian(base.form, dual), list(DAMPINGS)
    magnitudes = Magnitudes(point)
    scales = np.maximum(base.row_scales, magnitudes.row_sizes)
    reached = held * magnitudes.variables
    for on_kink in ON_KINK:
        while dampings:
            base.search.time_left()
            moved, found = _step(base, point, state, on_kink, dampings[0], reached)
            if np.isfinite(moved.z).all() and (moved.violation <= TOO_FAR * scales).all():
                break
            del dampings[0]
        else:
            return
        yield moved, found
        # Where a slack and its multiplier both tend to zero, a step only halves them.
        y, slack = found.multipliers, -moved.violation
        is_active = np.abs(y) * base.row_scales**2 >= slack * base.scale
        is_active |= slack <= np.maximum(-point.violation / 4, (ON_LIMIT + held) * scales)
        point, state = moved, Lagrangian(base.form, Dual(y * is_active, found.dual.slopes))


def _step(
    base: BasePoint, point: Point, state: Lagrangian, on_kink: float, damping: float, reached: Array
) -> tuple[Point, Lagrangian]:
    form, sizes = base.form, base.sizes
    residual, models, slopes = state.residual.copy(), [], []
    for term, u, weight, minorant in zip(
        form.terms, point.arguments, state.weights, state.minorants, strict=True
    ):
        size = term.argument.terms(sizes).reshape(u.shape).max(axis=1, keepdims=True)
        if term.function.polyhedral:
            u = _zero_within(u, term.argument.linear(reached, np.abs).reshape(u.shape))
        slope, hessian = term.function.linearised(u, minorant.slope, on_kink * size + TINY)
        term.argument.adjoint((weight[:, None] * (slope - minorant.slope)).ravel(), residual)
        models.append(LocalModel(weight, minorant.slope, hessian))
        slopes.append(slope)

    slack, penalties = _rows(base, point, state)
    slack = _zero_within(slack, form.rows.linear(reached, np.abs))
    own = damping * np.maximum(state.terms, base.share / sizes) / sizes * ~form.computed
    units = sizes / np.sqrt(base.usual_scale)
    step = System(base.search, form.is_nested, own, penalties, [*models], units).step(
        residual, slack
    )

    z = point.z + step.move
    for limit in base.search.bounds.limits:
        z = np.where(np.abs(z - limit) <= ON_LIMIT * sizes, limit, z)
    moved = Point(form, z)
    for number, (term, weight) in enumerate(zip(form.terms, state.weights, strict=True)):
        change = step.weighted_slopes[number] / np.where(weight > 0, weight, np.inf)[:, None]
        is_point = term.function.by_tangent
        slopes[number] = moved.arguments[number] if is_point else slopes[number] + change
    rows = admissible(form, state.multipliers + step.rows)
    return moved, Lagrangian(form, Dual(rows, tuple(slopes)))


def _zero_within(values: Array, distance: Array) -> Array:
    return np.where(np.abs(values) <= distance, 0, values)


def _rows(base: BasePoint, point: Point, state: Lagrangian) -> tuple[Array, Array]:
    """Each row's move to its limit, and the penalty `y / slack` that draws it there."""
    form, scales, y = base.form, base.row_scales, state.multipliers
    nearer = np.where(point.rows - form.upper >= form.lower - point.rows, form.upper, form.lower)
    slack = np.where(y != 0, state.limits, nearer) - point.rows
    is_on_limit = point.violation >= -ON_LIMIT * scales
    prices = np.maximum(np.abs(y), IDLE * base.share / scales * is_on_limit)
    penalties = prices / (np.where(is_on_limit, 0, np.abs(slack)) + ON_LIMIT * scales)
    penalties = np.where(form.lower == form.upper, np.inf, penalties)
    return np.where(penalties > 0, slack, 0), penalties

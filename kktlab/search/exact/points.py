"""Exactly feasible points: linear rows are met exactly, and the others with a margin."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.model import Dual
from kktlab.model.numbers import Array, rational
from kktlab.search.exact.context import AFFORDABLE, Context
from kktlab.search.exact.correction import corrected
from kktlab.search.floating.points import repair_point
from kktlab.search.scheduler import StepFailed
from kktlab.solvers import clarabel, has_conic_form
from kktlab.solvers.conic import ConicProgram

MARGINS = (1e-14, 1e-12, 1e-10, 1e-8)  # shares of a row's size, tried in turn


def exact_point(context: Context, near: Array) -> Array:
    form = context.form
    near = np.where(form.computed, 0, near)
    if form.rows.touches(form.computed).all():
        return rational(near)
    # The arguments of functions move last, since that uses up the nonlinear rows' margins.
    units = (np.abs(near) + 1e-3 * context.sizes) * ~form.computed
    units = np.where(form.in_functions, 1e-3 * units, units)
    return corrected(context.linear.polyhedron, near, units, context.time_left)


def with_margins(context: Context, start: Array, dual: Dual | None) -> Iterator[Array]:
    """`start`, and then points ever deeper inside the rows that hold a function."""
    yield start
    form = context.form
    row_scales = context.row_scales * (form.rows.touches(form.computed) & (form.lower < form.upper))
    if not row_scales.any():
        return
    price = 0 if dual is None else float(np.abs(dual.rows) @ row_scales)
    affordable = AFFORDABLE * context.tol * context.scale / (price or context.scale)
    for share in MARGINS:
        inner = replace(
            form, lower=form.lower + share * row_scales, upper=form.upper - share * row_scales
        )
        with suppress(StepFailed):
            found = repair_point(context.searching(inner), Point(inner, start))
            if (found.violation < share * row_scales)[row_scales > 0].all():
                yield found.z
    for share in (min(affordable, 1e-6), 1e-4) if has_conic_form(form) else ():
        program = ConicProgram(form, context.sizes, margin=share * row_scales)
        answer = clarabel.solve(program, context.time_left(), **clarabel.ACCURATE)
        if answer.point is not None and answer.status != "unbounded":
            yield answer.point

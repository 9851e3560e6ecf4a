"""Finding rays: a Farkas ray on few constraints, or a direction of endless descent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rays import recession_form, with_apexes, zero_term
from kktlab.model import Dual, Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.duals import DualRepair
from kktlab.search.floating.points import repair_point
from kktlab.solvers import clarabel, has_conic_form, solve_accurately
from kktlab.solvers.conic import ConicProgram


def without_objective(form: Form) -> Form:
    return replace(form, objective=Affine.constant([0.0]))


def repair_farkas(search: Search, ray: Dual, near: Array | None = None) -> None:
    """Tries the ray without its negligible entries first, since that names fewer constraints."""
    form, checker = search.form, search.checker
    point = Point(form, np.zeros(form.width) if near is None else near)
    base = BasePoint(search, point, objective=False)
    shares = np.abs(ray.rows) * base.row_scales
    if not 0 < shares.max(initial=0) < np.inf:
        return
    for cut in (1e-6, 1e-10, 0):
        rows = np.where(shares > cut * shares.max(), ray.rows / shares.max(), 0)
        if DualRepair(base).run(Dual(rows, ray.slopes)) is checker.farkas:
            return


def least_violation(search: Search, allowed: Array | None = None) -> None:
    """Minimises the total violation: the multipliers are a Farkas ray, or else the point is
    feasible. Only the `allowed` rows are asked to hold."""
    form, sizes = without_objective(search.form), search.sizes
    if allowed is not None:
        form = replace(
            form,
            lower=np.where(allowed, form.lower, -np.inf),
            upper=np.where(allowed, form.upper, np.inf),
        )
    row_scales = form.rows.terms(sizes)
    price = 1 / np.where(row_scales > 0, row_scales, 1)
    prices = (
        np.where(form.lower > -np.inf, -price, -np.inf),
        np.where(form.upper < np.inf, price, np.inf),
    )
    if has_conic_form(form):
        program = ConicProgram(form, sizes, prices=prices)
        answer = clarabel.solve(program, search.time_left(), **clarabel.ACCURATE)
    else:
        answer = solve_accurately(form, None, search.time_left())
    if answer.dual is not None and form.convex:
        repair_farkas(search, answer.dual, answer.point)
    if answer.point is not None and search.checker.farkas is None and allowed is None:
        repair_point(search, Point(search.form, answer.point))


def find_direction(search: Search, hint: Array | None = None) -> None:
    """Solves the problem seen from infinity, with its objective held above -1."""
    far = recession_form(search.form)
    unit = float(np.abs(far.cost) @ search.sizes)
    if not unit:
        return
    far = replace(
        far,
        rows=Affine.stack([far.rows, far.objective + unit]),
        lower=np.r_[far.lower, 0],
        upper=np.r_[far.upper, np.inf],
    )
    for direction in _directions(search, far, hint):
        descent = -Point(far, direction).objective
        if not 0 < descent < np.inf:
            continue
        direction = direction * (unit / descent / 2)
        shares = np.abs(direction) / search.sizes
        for cut in (1e-6, 1e-10):
            cleaned = np.where(shares > cut * shares[~far.computed].max(), direction, 0)
            flat = with_apexes(far, cleaned, 10 * cut)
            found = repair_point(search.about(flat), Point(flat, cleaned))
            search.checker.offer_direction(found.z)
            if search.checker.direction is None:  # the repair may have put round-off in the zeros
                search.checker.offer_direction(np.where(cleaned, found.z, 0))
            if search.checker.direction is not None:
                return


def _directions(search: Search, far: Form, hint: Array | None) -> Iterator[Array]:
    if hint is not None:
        yield hint
    for form in (far, _with_fixed_arguments(far))[: 1 + bool(far.terms)]:
        answer = solve_accurately(form, search.sizes, search.time_left())
        if answer.point is not None:
            yield answer.point


def _with_fixed_arguments(far: Form) -> Form:
    """Rays that move no function's argument are a linear program's, which needs no interior."""
    flat = with_apexes(far, np.zeros(far.width), 0)
    return replace(flat, terms=tuple(map(zero_term, flat.terms)))

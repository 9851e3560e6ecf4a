"""Of many optimal points, or many rays, the one that is easiest to read.

An interior-point method returns a mixture of them all, in which the few entries that matter are
lost. The checker's evidence is exchanged only for evidence that it has checked too.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify import decide
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rays import recession_form
from kktlab.model import Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.points import repair_point
from kktlab.search.floating.rays import find_direction, without_objective
from kktlab.solvers import has_conic_form, highs, solve_accurately

NO_WORSE = 0.01  # the share of the objective's allowance by which a nearer point may be worse


def move_optimum_toward_claim(search: Search) -> None:
    """Looks among the points that agree with the incumbent in every function's argument, and in
    every row that has a multiplier. Those are optimal too."""
    checker, form = search.checker, search.form
    claimed, best, dual = checker.claimed, checker.incumbent, checker.prices or checker.best_bound
    is_free = ~(form.in_functions | form.computed)
    if claimed is None or best is None or dual is None or is_free.sum() < 2:
        return
    base = BasePoint(search, best)
    shares = np.abs(dual.multipliers) * base.row_scales / base.share
    is_held = shares > np.maximum(np.abs(dual.limits - best.rows) / base.row_scales, checker.tol)
    at = best.rows.clip(form.lower, form.upper)
    lower, upper = (np.where(is_held, at, limit) for limit in (form.lower, form.upper))
    fixed = np.flatnonzero(~is_free)
    face = replace(without_objective(form), terms=(), lower=lower, upper=upper)
    face = _with_rows(face, Affine.select(fixed), best.z[fixed], best.z[fixed])
    start = Point(face, _nearest(face, np.where(is_free, claimed.z, best.z), search.time_left()))
    near = Point(form, repair_point(search.about(face), start).z)
    is_as_good = near.objective <= best.objective + NO_WORSE * checker.allowance
    if is_as_good and checker.counts_as_feasible(near):
        verdict, checker.incumbent = decide(checker), near
        if decide(checker) is not verdict or not checker.is_tight:
            checker.incumbent = best


def _nearest(linear: Form, z: Array, seconds: float) -> Array:
    """The feasible point nearest to `z` in the 1-norm, which changes few entries."""
    columns, zeros = np.arange(linear.width), np.zeros(linear.width)
    up, down = (Affine.select(columns + k * linear.width) for k in (1, 2))
    split = replace(linear, width=3 * linear.width, objective=(up + down).sum())
    split = _with_rows(split, Affine.select(columns) - up + down, z, z)
    for part in (up, down):
        split = _with_rows(split, part, zeros, zeros + np.inf)
    answer = highs.find_vertex(split, seconds)
    assert answer.point is not None
    return answer.point[: linear.width]


def narrow_direction(search: Search) -> None:
    """The ray of least 1-norm, among those with the signs and the descent of the one in hand."""
    form, direction = search.form, search.checker.direction
    assert direction is not None
    columns = np.flatnonzero(~form.computed)
    if np.count_nonzero(direction[columns]) < 2 or not has_conic_form(form):
        return
    far, signs = recession_form(form), np.sign(direction[columns])
    ray = Point(far, direction / np.abs(direction / search.sizes)[columns].max())
    moves = Affine.select(columns) * (np.where(signs, signs, 1) / search.sizes[columns])
    far = _with_rows(far, moves, 0 * signs, np.where(signs, np.inf, 0))
    far = _with_rows(far, far.objective * (1 / ray.objective), np.ones(1), np.full(1, np.inf))
    far = replace(far, objective=moves.sum())
    if form.terms:
        answer = solve_accurately(far, None, search.time_left())
    else:
        answer = highs.find_vertex(far, search.time_left())
    if answer.status == "optimal":
        find_direction(search, answer.point)


def _with_rows(form: Form, rows: Affine, lower: Array, upper: Array) -> Form:
    return replace(
        form,
        rows=Affine.stack([form.rows, rows]),
        lower=np.r_[form.lower, lower],
        upper=np.r_[form.upper, upper],
    )

"""Finding a feasible point near a nearly feasible one, by least changes."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from kktlab.certify.floating.doubts import constant_is_lost
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import noise
from kktlab.model.numbers import TINY, Array
from kktlab.search.floating.context import Search
from kktlab.search.floating.slacks import absorb_in_slacks
from kktlab.search.floating.system import System
from kktlab.search.scheduler import StepFailed
from kktlab.solvers.local_model import LocalModel

SHRUNK = 1e-3  # a slack that falls to this share of itself is heading for zero
TIGHT = 1e-8  # what an interior-point method leaves of an active constraint's size as slack
FAR = 1e4  # a slack this many times the worst violation will hardly be used up by a repair
AFFORDABLE = 0.1  # the share of the tolerance that a shortcut to a feasible point may cost
NEGLIGIBLE = 1e-7  # a violation, in the user's units
MAX_STEPS = 30
MAX_FACTORISATIONS = 10


def repair_point(search: Search, start: Point) -> Point:
    """The last point reached; the checker has it if it is feasible.

    Each slack changes in proportion to itself, so that few change sign. One that reaches zero is
    an equation from then on. A curved row is tightened until it holds with a margin.
    """
    point = search.checker.offer_point(start.z)
    if _is_polished(point):
        return point
    if (z := absorb_in_slacks(search, point)) is not None:
        point = search.checker.offer_point(z)
        affordable = AFFORDABLE * search.checker.tol * abs(start.objective)
        if _is_polished(point) and point.objective - start.objective <= affordable:
            return point
    sizes = search.sizes_at(start.z)
    # Settling what is active at once makes the system small, and is nearly always right.
    with suppress(StepFailed):
        if (point := _repair(search, start, sizes, TIGHT, 2)).is_feasible:
            return point
    return _repair(search, start, sizes, 0.0, MAX_FACTORISATIONS)


def _is_polished(point: Point) -> bool:
    """In large units, a point that counts as feasible could still be refused as a claim."""
    allowed = np.maximum(noise(1) * point.row_terms, NEGLIGIBLE)
    is_feasible = point.is_feasible and not constant_is_lost(point)
    return is_feasible and bool((point.violation <= allowed).all())


def snap(search: Search, point: Point) -> None:
    """Tries the point with its last small slacks closed, which is often exactly optimal."""
    with suppress(StepFailed):
        _repair(search, point, search.sizes_at(point.z), TIGHT, 2)


def _repair(search: Search, start: Point, sizes: Array, tight: float, most: int) -> Point:
    """A linear constraint with a slack under the share `tight` is an equation from the start."""
    form, (lower, upper) = search.form, search.bounds.limits
    z = np.where(start.z < lower + tight * sizes, lower, start.z)
    z = np.where(z > upper - tight * sizes, upper, z)
    point = start if np.array_equal(z, start.z) else search.checker.offer_point(z)
    row_scales = np.maximum(form.rows.terms(sizes), TINY)
    is_plain = ~form.rows.touches(form.computed) & ~form.rows_from("domain")
    pinned = (form.lower == form.upper) | (is_plain & (start.violation > -tight * row_scales))
    system, factorisations, last_error, margin_factor = None, 0, np.inf, 1.0
    feasible = None
    for _ in range(MAX_STEPS):
        if not np.isfinite(point.violation[point.unmet]).all():
            break
        if feasible and not (
            point.is_feasible and point.relative_violation < feasible.relative_violation / 2
        ):
            return point if point.is_feasible else feasible  # polishing has stopped paying
        if _is_polished(point):
            break
        feasible = point if point.is_feasible else None
        search.time_left()
        error = float((np.maximum(point.worst_violation, 0) / row_scales)[point.unmet].sum())
        curved = form.curved_rows & (form.lower < form.upper)
        pinned = pinned | (point.unmet & ~curved)
        margin = _margins(point, row_scales, curved) * margin_factor
        is_slow = not (point.is_feasible or error < 0.1 * last_error)
        if system is None or is_slow or (curved & point.unmet).any():
            if factorisations == most:
                break
            is_held = pinned | (curved & (point.violation > -margin))
            reach = FAR * (point.violation / row_scales).max(initial=0) if tight else np.inf
            is_far = is_plain & ~is_held & (-point.violation > reach * row_scales)
            system = _system(search, point, sizes, row_scales, is_held, is_far, margin)
            factorisations += 1
            margin_factor *= 2 if (curved & point.unmet).any() else 1
        last_error = error
        is_high = point.rows - form.upper >= form.lower - point.rows
        excess = np.where(pinned, point.violation, np.maximum(point.violation + margin, 0))
        target = np.where(is_high, -excess, excess)
        moved = point.z + system.step(np.zeros(form.width), np.nan_to_num(target)).move
        for limit in (lower, upper, 0.0):
            shrunk = np.abs(moved - limit) < SHRUNK * np.abs(point.z - limit)
            moved = np.where(shrunk & (np.abs(moved - limit) < 1e-9 * sizes), limit, moved)
        point = search.checker.offer_point(np.clip(moved, lower, upper))
    return point


def move_inward(search: Search, rough: Point, deep: Array) -> None:
    """Moves a nearly feasible point toward one deep inside, just until no curved row is broken."""
    form = search.form
    strict = form.curved_rows | form.rows_from("domain")
    for share in 10.0 ** np.arange(-10, 1):
        search.time_left()
        mixed = Point(form, (1 - share) * rough.z + share * deep)
        if (mixed.violation[strict] < 0).all() and repair_point(search, mixed).is_feasible:
            return


def _margins(point: Point, row_scales: Array, curved: Array) -> Array:
    """How far inside to aim: beyond rounding, and beyond the step's own second-order error."""
    rounding = np.nan_to_num(point.worst_violation - point.violation, posinf=0)
    share = (np.maximum(point.violation, 0) / row_scales)[curved].max(initial=0)
    return np.where(
        curved, 4 * rounding + np.maximum(0.2 * point.violation, 1e-3 * share * row_scales), 0
    )


def _system(
    search: Search,
    point: Point,
    sizes: Array,
    row_scales: Array,
    is_held: Array,
    is_far: Array,
    margin: Array,
) -> System:
    form = search.form
    slack = np.maximum(np.abs(point.violation), margin) + 1e-16 * row_scales + TINY**0.5
    in_rows = np.zeros(form.width, dtype=bool)
    in_rows[form.rows.used] = True
    if (in_rows & form.computed).any():
        signs = np.where(point.rows - form.upper >= form.lower - point.rows, 1, -1) / row_scales
        gradient = form.rows.adjoint(signs * ~search.bounds.is_bound, np.zeros(form.width))
        # How near a kink counts as on it: as near as the rows that it is in are to their limits.
        nearness = form.rows.adjoint(1 / slack, np.zeros(form.width), np.abs)
    models: list[LocalModel | None] = []
    for term, u in zip(reversed(form.terms), reversed(point.arguments), strict=True):
        if not in_rows[term.out].any():
            models.append(None)
            continue
        in_rows[term.argument.used] = True
        weight = np.abs(gradient[term.out])
        width = 1 if term.function.separable else term.shape[1]
        smoothing = np.minimum(width / (nearness[term.out] + TINY), sizes[term.out])[:, None]
        dual = term.function.dual_at(u, smoothing)
        slope = term.function.minorant(dual).slope
        model = term.function.hessian(u, dual, smoothing)
        models.append(LocalModel(weight * term.function.is_convex, slope, model))
        term.argument.adjoint((weight[:, None] * slope).ravel(), gradient)
        term.argument.adjoint((np.abs(slope) / smoothing).ravel(), nearness, np.abs)
    room = np.abs(point.z - search.bounds.limits).min(axis=0)
    own = np.where(form.computed, 0, 1 / (np.clip(room, 1e-30 * sizes, sizes) * sizes))
    penalties = np.where(is_held, np.inf, 1 / (slack * row_scales))
    return System(
        search,
        in_rows & (room > 0),
        own,
        np.where(search.bounds.is_bound | is_far | np.isnan(penalties), 0, penalties),
        models[::-1],
        sizes,
    )

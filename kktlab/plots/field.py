"""The numbers behind the picture of a problem in two variables."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.api.certificate import Certificate
from kktlab.certify.floating.dual import Lagrangian
from kktlab.errors import InputError, UnsupportedError
from kktlab.model import Dual, Form
from kktlab.model.dual import split
from kktlab.model.numbers import Array, finite_or_zero
from kktlab.plots.subjects import is_accepted, multipliers_of

MAX_ROWS = 200  # each is evaluated on the whole grid, and more boundaries cannot be told apart
BATCH = 2_000_000  # numbers held at a time while a grid is evaluated
SCAN = 4.0  # a bounded feasible set is looked for this many default windows around the point
SCAN_STEPS = 81
MARGIN = 1.2  # of the window, against what it must show
NEAR_ZERO = 1e-3  # a solver's zero is up to this far off, and says nothing of the problem's size


def plane_columns(form: Form) -> Array:
    """Where the two unknowns stand in `z`."""
    if any(variable.hidden for variable in form.variables):
        raise UnsupportedError(
            "An atom of this problem brings auxiliary variables, so it cannot be drawn in a plane."
        )
    columns = np.flatnonzero(~form.computed)
    if len(columns) != 2:
        raise InputError(
            f"contours needs exactly 2 unknowns, and this problem has {len(columns)}. "
            "slackness and dual_function draw problems of any size."
        )
    if form.rows.size > MAX_ROWS:
        raise InputError(f"contours draws {MAX_ROWS} constraints at most, not {form.rows.size}.")
    return columns


@dataclass(frozen=True, eq=False)
class Grid:
    x: Array
    y: Array
    objective: Array  # as minimised; NaN outside its domain
    rows: Array  # (rows, y, x)
    excess: Array  # beyond each inequality's limits; minus infinity for an equation

    @property
    def worst(self) -> Array:
        """At most zero where every inequality holds. Rows are compared in their own sizes."""
        sizes = np.abs(finite_or_zero(self.excess)).mean(axis=(1, 2))
        shares = self.excess / np.where(sizes > 0, sizes, 1)[:, None, None]
        return np.asarray(np.nan_to_num(shares, nan=1, posinf=1).max(axis=0, initial=-1))


def evaluate_grid(form: Form, window: Array, steps: int) -> Grid:
    x, y = np.meshgrid(*np.linspace(window[:, 0], window[:, 1], steps).T)
    points, every = np.stack([x.ravel(), y.ravel()]), np.arange(form.width)
    maps = [*(term.argument for term in form.terms), form.objective, form.rows]
    *arguments, cost, rows = [(each.matrix(every, dense=None), each.const) for each in maps]
    longest = max(form.width, *(each.size for each in maps))
    found = []
    for batch in np.array_split(points, 1 + x.size * longest // BATCH, axis=1):
        z = np.zeros((form.width, batch.shape[1]))
        z[plane_columns(form)] = batch
        for term, (matrix, const) in zip(form.terms, arguments, strict=True):
            u = ((matrix @ z).T + const).reshape(-1, term.shape[1])
            values = term.function.value(term.function.project(u))
            # A pole stays a large number, since 0 * inf would spoil maps that do not use it.
            z[term.out] = np.nan_to_num(values, nan=1e150, posinf=1e150).reshape(z.shape[1], -1).T
        found.append(np.vstack([matrix @ z + const[:, None] for matrix, const in (cost, rows)]))
    table = np.hstack(found).reshape(-1, steps, steps)
    lower, upper = form.lower[:, None, None], form.upper[:, None, None]
    excess = np.where(lower < upper, np.maximum(table[1:] - upper, lower - table[1:]), -np.inf)
    table[np.abs(table) > 1e100] = np.nan
    is_outside = (excess[form.rows_from("domain")] > 0).any(axis=0)
    excess[excess > 1e100] = np.inf
    return Grid(x, y, np.where(is_outside, np.nan, table[0]), table[1:], excess)


@dataclass(frozen=True, eq=False)
class Forces:
    """The terms of stationarity at a point. At a kink, gradients are the checked subgradients."""

    objective: Array  # the gradient of what is minimised
    gradients: Array  # (rows, 2)
    multipliers: Array


def forces_at(certificate: Certificate) -> Forces | None:
    """At the supplied multipliers. The others are the certificate's at a point that it accepts,
    and elsewhere those of the active constraints that come closest to a balance."""
    from scipy.optimize import lsq_linear

    form, local = certificate.record.form, certificate.record.evidence.local
    if local is None:
        return None
    columns, count = plane_columns(form), form.rows.size

    def pull(rows: Array, objective: bool = False) -> Array:
        return Lagrangian(form, Dual(rows, local.slopes), objective=objective).residual[columns]

    signs = np.where(form.upper < np.inf, 1.0, -1.0)
    gradients = np.array([pull(unit) for unit in np.diag(signs)]).reshape(count, 2)
    gradients = gradients * signs[:, None]
    objective = pull(np.zeros(count), objective=True)
    if not np.isfinite(objective).all():
        return None
    gradients[~np.isfinite(gradients).all(axis=1)] = 0
    multipliers = multipliers_of(certificate)
    is_held = any(state.active.any() for state in certificate.constraints.values())
    if is_accepted(certificate) and not (is_held and multipliers.any()):
        return None  # at a free minimum the gradient is a solver's error, not a force
    if certificate.verdict not in ("optimal", "kkt_point"):
        is_open = ~split(form, certificate.record.claim.multipliers).known_rows
        multipliers[is_open] = 0
        states, is_active = certificate.constraints, np.zeros(count, dtype=bool)
        for constraint in (each for each in form.constraints if each.name in states):
            state = states[constraint.name]
            is_active[constraint.span] = state.active & ~state.violated
        free = np.flatnonzero(is_open & is_active & (form.signs[0] < form.signs[1]))
        rest = objective + multipliers @ gradients
        if len(free) and rest.any():
            lengths = np.linalg.norm(gradients[free], axis=1) / np.linalg.norm(rest)
            lengths[lengths == 0] = 1
            limits, matrix = (form.signs[0][free], form.signs[1][free]), gradients[free].T / lengths
            scale = np.linalg.norm(rest)
            fit = lsq_linear(matrix / scale, -rest / scale, limits, "bvls")
            multipliers[free] = fit.x / lengths
    return Forces(objective, gradients, multipliers)


def default_window(form: Form, marked: list[Array], room: float) -> Array:
    """A square around the marked points, and around the feasible set if that is bounded nearby.

    The first point has the share `room` of the square on every side.
    """
    points = np.array(marked or [np.zeros(2)])
    constants = [form.rows.const, *form.finite_limits, *(t.argument.const for t in form.terms)]
    typical = min(float(np.abs(np.concatenate(constants)).max(initial=0)) or 1.0, 1.0)
    size = float(np.abs(points).max())
    reach = MARGIN * (size if size > NEAR_ZERO * typical else typical)
    square = np.array([-1.0, 1.0])
    scan = evaluate_grid(form, points[0, :, None] + SCAN * reach * square, SCAN_STEPS)
    inside = scan.worst <= 0
    if inside.sum() > 4 and not (inside[[0, -1]].any() or inside[:, [0, -1]].any()):
        points, reach = np.vstack([points, np.c_[scan.x[inside], scan.y[inside]]]), 0.0
    clear = 2 * MARGIN * room * np.ptp(points, axis=0).max()
    points = np.vstack([points, points[0] - clear, points[0] + clear])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    reach = max(reach, MARGIN * np.ptp(points, axis=0).max() / 2)
    return np.asarray(centre[:, None] + reach * square)

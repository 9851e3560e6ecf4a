"""A problem in two variables: contours, the feasible set, and the balance of gradients."""

from __future__ import annotations

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kktlab.errors import InputError
from kktlab.model import Form, to_claim
from kktlab.model.numbers import Array, real_array
from kktlab.plots import style
from kktlab.plots.field import Forces, Grid, default_window, evaluate_grid, forces_at, plane_columns
from kktlab.plots.subjects import certificate_of, verdict_in_words

STEPS = 241  # grid points a side; corners then look sharp at the usual figure sizes
ARROW = 0.24  # the longest arrow, as a share of the window
VISIBLE = 0.02  # a shorter arrow, against the longest, would be all head
MINUS = "\N{MINUS SIGN}"
MAX_NAMED = 10  # five colours in two kinds of line
MAX_STRETCH = 3.0  # up to this ratio of the window's sides, both axes have the same scale


def contours(
    problem: Any, solution: Any = None, *, limits: Any = None, ax: Axes | None = None
) -> Axes:
    """The objective's contours, the feasible set, and the terms of stationarity at the point.

    `problem` has two unknowns, and may be a certificate. Without a `solution` it is solved.
    `limits` is `((left, right), (bottom, top))`.
    """
    certificate = certificate_of(problem, solution)
    form, claimed = certificate.record.form, certificate.record.claim.point
    columns = plane_columns(form)
    better = None if certificate.verdict in ("unbounded", "kkt_point") else certificate.better
    rival = None if better is None else to_claim(form, better).point
    point, rival = (None if z is None else z[columns] for z in (claimed, rival))
    with np.errstate(all="ignore"):
        marked = [each for each in (point, rival) if each is not None]
        window = default_window(form, marked, ARROW) if limits is None else _window(limits)
        grid, forces = evaluate_grid(form, window, STEPS), forces_at(certificate)
        level = np.nan if claimed is None else form.objective(form.evaluate(claimed))[0]

    ax, sides = style.axes(ax), np.ptp(window, axis=1)
    _draw_objective(ax, form, grid, level)
    colours = _draw_constraints(ax, form, grid)
    if sides.max() <= MAX_STRETCH * sides.min():
        ax.set_aspect("equal")
        sides = np.full(2, sides.mean())
    else:
        ax.set_box_aspect(1)
    if point is not None:
        ax.plot(*point, "o", color=style.INK, mec="white", ms=8, zorder=6, label="the point")
        if forces is not None:
            _draw_forces(ax, form, point, forces, sides, colours)
    if rival is not None and better is not None:
        found = "a better point" if certificate.verdict == "suboptimal" else "a feasible point"
        label = "the optimum" if better.status == "optimal" else found
        ax.plot(*rival, "*", color="white", mec=style.INK, ms=14, zorder=5, label=label)
    ax.set(xlim=window[0], ylim=window[1])
    names = (
        "log " * variable.logarithmic + style.plain(variable.entry(index))
        for variable in form.variables
        for index in range(variable.layout.size)
    )
    return style.finish(ax, f"Verdict: {verdict_in_words(certificate)}", next(names), next(names))


def _window(limits: Any) -> Array:
    window = real_array(limits, "limits")
    if window.shape != (2, 2) or not (window[:, 0] < window[:, 1]).all():
        raise InputError(f"limits must be ((left, right), (bottom, top)), but is {limits!r}.")
    return window


def _crosses(values: Array, level: float) -> bool:
    return bool((values < level).any() and (values > level).any())


def _draw_objective(ax: Axes, form: Form, grid: Grid, level: float) -> None:
    values = grid.objective
    finite = values[np.isfinite(values)]
    if not len(finite) or finite.min() == finite.max():
        return
    # Equal areas between contours show a steep function and a flat one alike.
    levels = np.unique(np.quantile(finite, np.linspace(0.13, 0.97, 9) ** 1.8))
    lines = ax.contour(
        grid.x, grid.y, values, levels, colors=style.GREY, linewidths=0.6, linestyles="solid"
    )
    ax.clabel(lines, levels[::2], fmt=lambda v: f"{form.in_users_sense(v):.3g}", fontsize=7)
    ax.plot([], [], color=style.GREY, lw=0.6, label="contours of f")
    if _crosses(values, level):
        look: dict[str, Any] = {"colors": style.INK, "linewidths": 1, "linestyles": "solid"}
        ax.contour(grid.x, grid.y, values, [level], **look)


def _draw_constraints(ax: Axes, form: Form, grid: Grid) -> list[str]:
    """Returns each row's colour."""
    worst = grid.worst
    if (worst < 0).any() and len(form.equations) < form.rows.size:
        ax.contourf(grid.x, grid.y, worst, [-2, 0], colors=[style.PALE], zorder=0)
        label = "feasible but for the equations" if len(form.equations) else "feasible set"
        ax.fill([], [], color=style.PALE, label=label)
    colours, is_domain = [style.GREY] * form.rows.size, form.rows_from("domain")
    looks = cycle((colour, line) for line in ("solid", "dashed") for colour in style.COLOURS)
    is_named = (~is_domain).sum() <= MAX_NAMED
    for row in np.flatnonzero(~is_domain).tolist():
        colours[row], line = next(looks) if is_named else (style.BLUE, "solid")
        levels = sorted(
            {v for v in (form.lower[row], form.upper[row]) if _crosses(grid.rows[row], v)}
        )
        if levels:
            look: dict[str, Any] = {"colors": colours[row], "linestyles": line, "linewidths": 1.6}
            ax.contour(grid.x, grid.y, grid.rows[row], levels, **look)
        if levels and is_named:
            label = style.plain(form.row_name(row))
            ax.plot([], [], color=colours[row], ls=line, lw=1.6, label=label)
    return colours


def _draw_forces(
    ax: Axes, form: Form, point: Array, forces: Forces, sides: Array, colours: list[str]
) -> None:
    """Each constraint pushes with `-lambda grad g`, and the objective with `-grad f`."""
    pushes = -np.vstack([forces.objective, forces.multipliers[:, None] * forces.gradients])
    # A gradient is stretched against the axes, so that it still crosses contours at right angles.
    pushes = np.vstack([pushes, pushes.sum(axis=0)]) * sides
    lengths = np.linalg.norm(pushes, axis=1)
    if not lengths.max() > 0:
        return
    labels = ["∇f" if form.maximize else f"{MINUS}∇f"]
    for row, multiplier in enumerate(forces.multipliers):
        name = style.plain(form.row_name(row))
        labels.append(f"{MINUS if multiplier > 0 else ''}{abs(multiplier):.3g} ∇({name})")
    looks = zip([*labels, "unbalanced"], [style.INK, *colours, style.RED], strict=True)
    for push, length, (label, colour) in zip(pushes, lengths, looks, strict=True):
        if length > VISIBLE * lengths.max():
            step, is_rest = push / lengths.max() * ARROW * sides, label == "unbalanced"
            ax.quiver(
                *point,
                *step,
                color=colour,
                angles="xy",
                scale_units="xy",
                scale=1,
                width=0.006 if is_rest else 0.011,
                headwidth=5 if is_rest else 3.5,
                zorder=4.5 if is_rest else 4,
                gid=label,
            )
            ax.plot([], [], ls="", marker=r"$\rightarrow$", ms=13, color=colour, label=label)

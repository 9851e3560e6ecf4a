"""Pictures of the built-in problems: ridge, the norm constraint, and support vector regression."""

from __future__ import annotations

from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from kktlab.api.calls import solve
from kktlab.api.certificate import Certificate
from kktlab.errors import InputError
from kktlab.model.numbers import Array, dense, real_array
from kktlab.plots import style

STEPS = 160  # points on a curve
_CLASSES = {
    "inside": ("inside: multiplier 0", "o", style.GREY, 4),
    "on": ("on the edge: from 0 to C", "D", style.GREEN, 7),
    "outside": ("outside: multiplier C", "^", style.RED, 6),
}


def ridge_path(problem: Any, *, features: Any = (0, 1), ax: Axes | None = None) -> Axes:
    """Two of the weights as `lam` runs from 0 to infinity, with the ball and the solution.

    `problem` comes from `ridge` or `norm_constrained`. `features` are positions or column names.
    """
    lam, xi = _penalty_and_bound(problem, "ridge_path")
    pair = _pair(problem, features)
    # Even steps in |w| follow the path at any scale, and halvings catch its turns near the ends.
    largest = problem.xi_for(0)
    shares = np.r_[np.linspace(0.01, 1, STEPS // 4), 1 - 0.5 ** np.arange(2, 20)]
    knots = np.unique([problem.lam_for(largest * share**2) for share in shares])
    lams = np.unique(np.r_[0, lam, np.geomspace(knots[knots > 0].min(), knots.max(), 3 * STEPS)])
    path = np.vstack([problem.path(lams).w[:, pair], np.zeros(2)])
    here, radius = problem.path([lam]), xi**0.5
    is_plane = problem.X.shape[1] == 2

    ax = style.axes(ax)
    label = f"‖w‖² ≤ {xi:.3g}" if is_plane else f"shadow of the ball ‖w‖² ≤ {xi:.3g}"
    ax.add_patch(
        Circle((0, 0), radius, fc=style.PALE, ec=style.BLUE, lw=1.6, label=label, zorder=0)
    )
    ax.plot(*path.T, color=style.ORANGE, lw=2, label="the ridge path")
    ax.plot(*path[0], "*", color="white", mec=style.INK, ms=14, label="least squares")
    ax.plot(*here.w[0, pair], "o", color=style.INK, mec="white", ms=8, label=f"lam = {lam:.3g}")
    corners = np.vstack([path, [-radius] * 2, [radius] * 2])
    centre, reach = (
        (corners.min(axis=0) + corners.max(axis=0)) / 2,
        0.6 * np.ptp(corners, axis=0).max(),
    )
    window = centre[:, None] + reach * np.array([-1, 1])
    if is_plane:
        _draw_errors(ax, problem, pair, window, path[0], here.w[0, pair])
    ax.set(xlim=window[0], ylim=window[1], aspect="equal")
    names = [style.plain(problem.features[j]) if problem.features else f"w[{j}]" for j in pair]
    return style.finish(ax, "Ridge and the norm constraint", names[0], names[1])


def _draw_errors(
    ax: Axes, problem: Any, pair: list[int], window: Array, least: Array, here: Array
) -> None:
    """Above its minimum, the error is a quadratic form in the step from least squares."""
    X = dense(problem.X)[:, pair]
    X = X - X.mean(axis=0) * problem.intercept
    grid = np.stack(np.meshgrid(*np.linspace(window[:, 0], window[:, 1], STEPS).T), -1)
    gram = X.T @ X
    rise, level = (np.einsum("...i,ij,...j", w - least, gram, w - least) for w in (grid, here))
    x, y = grid[..., 0], grid[..., 1]
    ax.contour(
        x, y, rise, rise.max() * np.linspace(0.05, 0.9, 8) ** 2, colors=style.GREY, linewidths=0.6
    )
    ax.plot([], [], color=style.GREY, lw=0.6, label="contours of the training error")
    if level > rise.min():
        ax.contour(x, y, rise, [level], colors=style.INK, linewidths=1)


def multiplier_bounds(problem: Any, *, xis: Any = None, ax: Axes | None = None) -> Axes:
    """The multiplier `lam` of `|w|^2 <= xi` against `xi`, between its two bounds.

    `problem` comes from `ridge` or `norm_constrained`.
    """
    lam, xi = _penalty_and_bound(problem, "multiplier_bounds")
    largest = problem.xi_for(0)
    if xis is None:
        xis = np.r_[np.geomspace(min(1e-3 * largest, xi / 4), 2 * max(largest, xi), STEPS), largest]
    xis = np.unique(real_array(xis, "xis"))
    if not len(xis) or xis[0] <= 0:
        raise InputError("xis must hold one or more positive numbers.")
    lams = np.array([problem.lam_for(each) for each in xis])
    low, high = np.array([problem.lam_bounds(each) for each in xis]).T

    ax = style.axes(ax)
    ax.fill_between(xis, low, high, color=style.PALE, zorder=0)
    ax.plot(xis, high, "--", color=style.ORANGE, label="upper bound")
    ax.plot(xis, low, "-.", color=style.GREEN, label="lower bound")
    ax.plot(xis, lams, color=style.BLUE, lw=2, label="the multiplier")
    ax.axvline(largest, color=style.GREY, ls=":", label="least squares fits from here on")
    ax.plot(
        xi, lam, "o", color=style.INK, mec="white", ms=8, label=f"xi = {xi:.3g}, lam = {lam:.3g}"
    )
    # The axis is linear at the bottom, so that a multiplier of zero has a place.
    small = problem.lam_for(largest / 2)
    ax.set_xscale("log")
    ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(small)), linscale=0.6)
    ax.set_ylim(bottom=-0.2 * 10 ** np.floor(np.log10(small)))
    return style.finish(ax, "The multiplier of ‖w‖² ≤ xi", "xi", "lam")


def tube(problem: Any, solution: Any = None, *, tol: float = 1e-6, ax: Axes | None = None) -> Axes:
    """The tube, and the samples inside it, on its edge and outside it.

    `problem` comes from `svr`. `solution` may be a certificate, such as `verify_estimator`'s. With
    several features, residuals are drawn against predictions. `tol` is that of `problem.classes`.
    """
    _require(problem, "tube", ["SVR"], "svr")
    solution = solution.solution if isinstance(solution, Certificate) else solution
    solution = solve(problem) if solution is None else solution
    classes, fitted = problem.classes(solution, tol), problem.predict(solution)
    if problem.X.shape[1] == 1 and problem.kernel != "precomputed":
        x, y = dense(problem.X)[:, 0], problem.y
        along = np.linspace(x.min(), x.max(), 2 * STEPS)
        curve = problem.predict(solution, along[:, None])
        labels = style.plain(problem.features[0]) if problem.features else "x", "y"
    else:
        x, y, labels = fitted, problem.y - fitted, ("prediction", "residual")
        along, curve = np.array([x.min(), x.max()]), np.zeros(2)

    ax, epsilon = style.axes(ax), problem.epsilon
    ax.fill_between(
        along, curve - epsilon, curve + epsilon, fc=style.PALE, ec=style.SKY, label="the tube"
    )
    ax.plot(along, curve, color=style.BLUE, label="the fit")
    for name, (label, marker, colour, size) in _CLASSES.items():
        among = classes == name
        ax.plot(x[among], y[among], marker, color=colour, ms=size, label=f"{among.sum()} {label}")
    return style.finish(ax, problem.statement.title, *labels)


def _require(problem: Any, plot: str, kinds: list[str], makers: str) -> None:
    problems = import_module("kktlab.problems")
    if not isinstance(problem, tuple(getattr(problems, kind) for kind in kinds)):
        raise InputError(
            f"{plot} draws a problem made by kktlab.problems.{makers}, "
            f"but got {type(problem).__name__}."
        )


def _penalty_and_bound(problem: Any, plot: str) -> tuple[float, float]:
    _require(problem, plot, ["Ridge", "NormConstrained"], "ridge or norm_constrained")
    if not problem.xi_for(0):
        raise InputError("The weights are zero for every lam, so there is no path to draw.")
    if hasattr(problem, "lam"):
        return problem.lam, problem.xi_for(problem.lam)
    return problem.lam_for(problem.xi), problem.xi


def _pair(problem: Any, features: Any) -> list[int]:
    names, count = list(problem.features or ()), problem.X.shape[1]
    listed = features if isinstance(features, (list, tuple)) else [features]
    pair = [names.index(each) if each in names else each for each in listed]
    is_known = all(isinstance(each, Integral) and 0 <= int(each) < count for each in pair)
    if not (is_known and len(pair) == len(set(pair)) == 2):
        raise InputError(
            f"features must be two of the problem's {count} features, by position or by name, "
            f"but is {features!r}."
        )
    return pair

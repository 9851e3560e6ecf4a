"""The dual function along a line of multipliers, under the optimal value."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kktlab.api.certificate import Certificate
from kktlab.api.problem import Problem
from kktlab.errors import InputError, SolverError
from kktlab.model import Form, Statement
from kktlab.model.numbers import real_array
from kktlab.plots import style
from kktlab.plots.subjects import certificate_of, multipliers_of

# Where the dual function is evaluated, in units of the best multiplier. Each costs a solve.
STEPS = np.linspace(0, 2.5, 31)
FLAT = 1e-4  # a curve that varies by less than this share would only show the solver's errors


def dual_function(
    problem: Any,
    solution: Any = None,
    *,
    constraint: str | None = None,
    values: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The dual function as one constraint's multiplier takes `values`, the others at their best.

    For a constraint of several entries, `values` are factors on its best multipliers. By default
    it is the one with the largest. `problem` may be a certificate.
    """
    from kktlab.symbolic import derive

    certificate = certificate_of(problem, solution)
    form, optimum = certificate.record.form, certificate.better or certificate.solution
    if form.logarithmic:
        raise InputError("A geometric program has its dual in logarithms. State it in those.")
    if not (certificate.solution.primal and (optimum.dual or certificate.solution.dual)):
        raise InputError(
            "dual_function needs a constraint, a point and multipliers. "
            f"The verdict is {certificate.verdict}."
        )
    best = dict(optimum.dual or certificate.solution.dual)
    name = _chosen(form, best, constraint)
    if isinstance(problem, Certificate) or (form.convex and len(best) > 1):
        # Keeping a constraint, as a domain is kept, is maximising over its multiplier.
        kept = [c if c.name == name else replace(c, source="domain") for c in form.constraints]
        relaxed, best = replace(form, constraints=tuple(kept)), {name: best[name]}
        problem = Problem.from_statement(Statement(lambda _: relaxed))
    function, is_single = derive(problem).dual_function, np.size(best[name]) == 1
    unit = np.ones_like(best[name]) if is_single else best[name]
    peak = float(np.real(np.ravel(best[name])[0])) if is_single else 1.0
    if values is None:
        (span,) = (each.span for each in form.constraints if each.name == name)
        is_active = certificate.better is not None or (
            certificate.constraints[name].active.any() and multipliers_of(certificate)[span].any()
        )
        # A row that has only a lower limit, as scipy's may, takes negative multipliers.
        sign = -1.0 if is_single and form.upper[span][0] == np.inf else 1.0
        values = STEPS * (peak if (is_active and peak) or not is_single else sign)
    values = np.unique(real_array(values, "values"))
    if not len(values):
        raise InputError("values must hold one or more multipliers.")
    if values[0] <= peak <= values[-1]:
        values = np.union1d(values, [peak])

    def bound(value: float) -> float:
        try:
            return (-1 if form.maximize else 1) * function(best | {name: value * unit})
        except SolverError:  # it could not be pinned down here, which leaves a gap in the curve
            return np.nan

    bounds = np.array([bound(value) for value in values])
    ax, side = style.axes(ax), "upper" if form.maximize else "lower"
    label = f"{'minus the' if form.maximize else 'the'} dual function: {side} bounds"
    ax.plot(values, bounds, ".-", ms=4, color=style.BLUE, label=label)
    if np.isinf(bounds).any():
        edge, marker = (0.97, "^") if form.maximize else (0.03, "v")
        nowhere = values[np.isinf(bounds)]
        look: dict[str, Any] = {"color": style.GREY, "transform": ax.get_xaxis_transform()}
        ax.plot(nowhere, np.full(len(nowhere), edge), marker, label="infinite: no bound", **look)
    _draw_levels(ax, certificate)
    if np.isfinite(bounds).any():
        top = np.nanargmax(-bounds if form.maximize else bounds)
        ax.plot(values[top], bounds[top], "o", color=style.BLUE, ms=8, label="the best bound drawn")
    ax.margins(y=0.12)
    low, high = ax.get_ylim()
    if high - low < FLAT * abs(high):
        ax.set_ylim(low - abs(low) / 2, high + abs(high) / 2)
    xlabel = "multiplier of {}" if is_single else "factor on the best multipliers of {}"
    return style.finish(ax, "Weak duality", xlabel.format(style.plain(name)), "objective value")


def _chosen(form: Form, multipliers: dict[str, Any], constraint: str | None) -> str:
    arrays = {name: value for name, value in multipliers.items() if not isinstance(value, list)}
    if constraint is None and arrays:
        # Without its bounds a linear program is unbounded at nearly all multipliers.
        own = {each.name for each in form.constraints if each.source == "user"}
        return max(arrays, key=lambda name: (name in own, np.abs(arrays[name]).max(initial=0)))
    if not isinstance(constraint, str) or constraint not in arrays:
        raise InputError(
            f"constraint must name one whose multiplier is a number or one array "
            f"({', '.join(list(arrays)[:8]) or 'there is none'}), but is {constraint!r}."
        )
    return constraint


def _draw_levels(ax: Axes, certificate: Certificate) -> None:
    if certificate.upper - certificate.lower <= certificate.allowance:
        middle = (certificate.lower + certificate.upper) / 2
        middle = 0 if certificate.lower <= 0 <= certificate.upper else middle
        ax.axhline(middle, color=style.INK, lw=1.2, label=f"optimal value, {middle:.4g}")
    if certificate.verdict != "optimal" and np.isfinite(certificate.objective):
        label = f"objective at the point, {certificate.objective:.4g}"
        ax.axhline(certificate.objective, color=style.RED, ls="--", lw=1.2, label=label)

"""Whether the claimed point meets the first-order conditions, where no bound can say more."""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.tolerance import scale_at_zero
from kktlab.model.numbers import EPS

LEAST_MOVE = 10.0  # a change of slope is charged over at least this many `tol` of its argument


def is_kkt(checker: Checker, dual: Lagrangian) -> bool:
    """Whether all that keeps the claimed point from stationarity and slackness costs `tol`.

    Without convexity a gap can vanish by chance, so a tangent taken away from the point is also
    charged for the change of slope on the way there.
    """
    form, point, sizes = checker.form, checker.claimed, checker.magnitudes.variables
    assert point is not None
    gaps = dual.row_gaps(point).clip(0)
    gaps[form.equations] = 0
    cost = float(gaps.sum() + np.abs(dual.function_gaps(point)).sum())
    # A better point shows how far the variables can go.
    reach = np.fmax(sizes, np.abs((checker.incumbent or point).z - point.z))
    cost += float((np.abs(dual.residual) + EPS * dual.terms) @ reach)
    for term, u, at, weight, minorant in zip(
        form.terms, point.arguments, dual.dual.slopes, dual.weights, dual.minorants, strict=True
    ):
        if term.function.by_tangent:
            turn = np.abs(minorant.slope - term.function.minorant(u).slope)
            # A steep outer function could make a tiny move turn the gradient any way at all.
            least = LEAST_MOVE * checker.tol * term.argument.terms(sizes).reshape(term.shape)
            move = np.maximum(np.abs(at - u), least)
            cost += float(np.abs(weight) @ (turn * move).sum(axis=1)) / 2
    return cost <= local_allowance(checker, cost)


def local_allowance(checker: Checker, cost: float) -> float:
    """The objective's allowance if the claimed point is a local minimum, where it may be zero."""
    point = checker.claimed
    assert point is not None
    values = [min(abs(point.objective + c), checker.largest_scale) for c in (0, checker.constant)]
    allowance = max(checker.tol * min(values), checker.tolerance.atol or 0)
    if cost <= allowance or checker.form.logarithmic or (checker.bounds and checker.form.convex):
        return max(allowance, checker.allowance) if checker.form.convex else allowance
    at_zero = checker.tol * scale_at_zero(checker.magnitudes.of_objective)
    return max(allowance, min(at_zero if v <= at_zero else checker.tol * v for v in values))

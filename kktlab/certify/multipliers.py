"""Whether the supplied multipliers are right."""

from __future__ import annotations

import math

import numpy as np

from kktlab.certify.floating.dual import Lagrangian, admissible
from kktlab.certify.floating.ledger import Ledger
from kktlab.certify.tolerances import CANCELLING, LEAST_MOVE, REPAIR, ROUNDING, WRONG_SIGN
from kktlab.model.dual import Dual, with_domains
from kktlab.model.numbers import Array


def row_levers(ledger: Ledger) -> Array:
    """The size of each row, which turns its multiplier into units of the objective."""
    return ledger.form.rows.terms(ledger.sizes)


def repair_size(ledger: Ledger, repaired: Lagrangian) -> tuple[float, float]:
    """How far `repaired` is from the supplied multipliers, and how far it may be."""
    form, supplied = ledger.form, ledger.supplied
    levers = row_levers(ledger) * supplied.known_rows
    share = REPAIR * math.sqrt(ledger.tol)
    changes = np.abs(repaired.multipliers - supplied.rows) * levers
    worths = np.minimum(np.abs(repaired.multipliers), np.abs(supplied.rows)) * levers
    # Huge multipliers that cancel excuse changes in themselves only.
    shared = np.minimum(worths, CANCELLING * (np.abs(form.cost) @ ledger.sizes))
    change, size = float((changes - share * (worths - shared)).clip(0).sum()), float(shared.sum())
    forces = with_domains(form, repaired.multipliers, repaired.forces)
    for term, given, found in zip(form.terms, supplied.forces, forces, strict=True):
        known = supplied.known_values[term.out]
        if known.any():
            lever = np.linalg.norm(term.argument.terms(ledger.sizes).reshape(term.shape), axis=1)
            change += float(np.linalg.norm(found - given, axis=1) @ (lever * known))
            size += float(np.linalg.norm(found, axis=1) @ (lever * known))
    # Multipliers that should all be zero have no size of their own.
    size += ledger.zero.size if ledger.is_zero else 0
    wrong_sign = np.abs(supplied.rows - admissible(form, supplied.rows)) @ levers
    return change, share * size * bool(wrong_sign <= WRONG_SIGN * share * size) + ledger.allowance


def is_near_supplied(ledger: Ledger, repaired: Lagrangian) -> bool:
    supplied = ledger.supplied
    is_same = not ((repaired.multipliers != supplied.rows) & supplied.known_rows).any()
    if is_same and not supplied.known_values.any():
        return True
    change, allowed = repair_size(ledger, repaired)
    return change <= allowed


def closes_gap(ledger: Ledger, bound: Lagrangian) -> bool:
    """Whether this dual point bounds the optimal value within the tolerance."""
    lower, reference = ledger.lower_from(bound), ledger.upper
    claimed = ledger.claimed
    # A claim that passes as optimal stands for the optimal value as well as the witness does.
    if claimed is not None and ledger.accepts(reference - claimed.objective, reference):
        reference = min(reference, claimed.objective)
    return ledger.accepts(reference - lower, lower)


def certifies(ledger: Ledger, dual: Lagrangian) -> bool:
    return closes_gap(ledger, dual) if ledger.form.convex else is_kkt(ledger, dual)


def multipliers_ok(ledger: Ledger) -> bool | None:
    if ledger.claimed is None or not ledger.claim.multipliers:
        return None
    repaired = ledger.repaired
    if repaired is None:
        return False
    return certifies(ledger, repaired) and is_near_supplied(ledger, repaired)


def are_unconfirmed(ledger: Ledger) -> bool:
    """Whether multipliers that were not accepted may be right all the same. A small repair makes
    them stationary, and their bound falls short by rounding or by subgradients that were sought."""
    repaired, claimed, form = ledger.repaired, ledger.claimed, ledger.form
    if repaired is None or claimed is None or not form.convex:
        return False
    if multipliers_ok(ledger) is not False or not is_near_supplied(ledger, repaired):
        return False
    blur = ROUNDING * float(repaired.terms @ np.maximum(claimed.magnitude, ledger.sizes))
    as_given = Lagrangian(form, Dual(ledger.supplied.rows, repaired.dual.slopes))
    slackness, allowance = float(as_given.row_gaps(claimed).clip(0).sum()), ledger.allowance
    if repaired.unmet.any():  # the search for the last digits failed, which refutes nothing
        is_close = (
            np.abs(repaired.residual) <= ledger.tol * repaired.terms
        ) & ~repaired.is_borrowed
        return bool(is_close[repaired.unmet].all() and slackness <= allowance)
    if allowance < blur:
        return slackness <= blur
    # At a kink of a curved function the best subgradient is found only roughly.
    is_rough = any(
        term.function.kinked
        and not (term.function.polyhedral or ledger.supplied.known_values[term.out].all())
        for term in form.terms
    )
    gap = claimed.objective - ledger.lower_from(repaired)
    is_small = gap * math.sqrt(ledger.tol) <= REPAIR * allowance
    return bool(is_rough and is_small and slackness <= allowance)


def pointwise_allowance(ledger: Ledger, cost: float) -> float:
    """The allowance where no enclosure says whether the optimal value is zero."""
    assert ledger.claimed is not None
    objective = ledger.claimed.objective
    allowance = ledger.relative_allowance(objective)
    if cost <= allowance or ledger.form.logarithmic or (ledger.bounds and not ledger.may_be_zero):
        return allowance
    at_zero = ledger.zero.allowance
    return max(allowance, at_zero) if abs(objective) <= at_zero else allowance


def is_kkt(ledger: Ledger, dual: Lagrangian) -> bool:
    """Whether all that keeps the claimed point from stationarity and slackness costs `tol`.

    Without convexity a gap can vanish by chance, so a tangent taken away from the point is also
    charged for the change of slope on the way there.
    """
    form, point = ledger.form, ledger.claimed
    assert point is not None
    gaps = dual.row_gaps(point).clip(0)
    gaps[form.equations] = 0
    cost = float(gaps.sum() + np.abs(dual.function_gaps(point)).sum())
    # A better point shows how far the variables can go, if the constants do not.
    farthest = np.abs((ledger.witness or point).z - point.z)
    cost += float(dual.leftover @ np.fmax(ledger.sizes, farthest))
    for term, u, at, weight, minorant in zip(
        form.terms, point.arguments, dual.dual.slopes, dual.weights, dual.minorants, strict=True
    ):
        if term.function.by_tangent:
            turn = np.abs(minorant.slope - term.function.minorant(u).slope)
            # A steep outer function could make a tiny move turn the gradient any way at all.
            reach = term.argument.terms(ledger.sizes).reshape(term.shape)
            move = np.maximum(np.abs(at - u), LEAST_MOVE * ledger.tol * reach)
            cost += float(np.abs(weight) @ (turn * move).sum(axis=1)) / 2
    return cost <= pointwise_allowance(ledger, cost)

"""Multipliers and subgradients at the claimed point itself, for the textbook's conditions."""

from __future__ import annotations

import numpy as np

from kktlab.certify.conditions import stationarity
from kktlab.certify.dual import Lagrangian
from kktlab.evidence.context import Search, StepFailed
from kktlab.evidence.duals import DualRepair
from kktlab.model import Dual
from kktlab.numbers import EPS, TINY

# A point is at a kink if moving to it would change the objective by at most this many allowances.
NEAR_KINK = 10.0


def local_dual(search: Search, found: Lagrangian | None) -> Dual:
    """The supplied multipliers and the gradients at the point. What those leave open, the other
    multipliers and the subgradients at kinks, comes from `found`."""
    form, ledger = search.form, search.ledger
    point, supplied = ledger.claimed, ledger.supplied
    assert point is not None
    rows = supplied.rows
    if found is not None:
        rows = np.where(supplied.known_rows, rows, found.multipliers)
    allowance = ledger.relative_allowance(point.objective)
    slopes = []
    for number, (term, u) in enumerate(zip(form.terms, point.arguments, strict=True)):
        function = term.function
        slope = function.dual_at(u, np.full((len(u), 1), TINY))
        known = supplied.known_values[term.out]
        if found is not None and function.kinked:
            weight = np.abs(found.weights[number])[:, None]
            softened = function.dual_at(
                u, NEAR_KINK * allowance / (weight + EPS * allowance + TINY)
            )
            recovered = found.minorants[number].slope
            is_smooth = np.abs(softened - slope) <= 1e-2 * np.abs(slope)
            if not function.separable:
                apart = np.linalg.norm(softened - slope, axis=1, keepdims=True)
                is_smooth = apart <= 1e-2 * np.linalg.norm(slope, axis=1, keepdims=True)
            # A far better bound than the point deserves may have slopes that are no subgradients.
            gap = (
                weight
                * (
                    point.z[term.out]
                    + found.minorants[number].conjugate
                    - (recovered * u).sum(axis=1)
                )[:, None]
            )
            use = ~(is_smooth & (allowance > 0)) & (gap <= NEAR_KINK * ledger.allowance)
            slope = np.where(use, recovered, slope)
        if known.any():
            weight = form.rows.adjoint(rows, np.zeros(form.width))[term.out]
            use = (known & (weight > 0))[:, None]
            slope = np.where(use, supplied.forces[number] / weight[:, None], slope)
        slopes.append(slope)
    return Dual(rows, tuple(slopes))


def recover_locally(search: Search) -> Dual:
    """As `local_dual`, with nothing found yet. Supplied multipliers stay as they are."""
    ledger, form = search.ledger, search.form
    assert ledger.claimed is not None
    plain = local_dual(search, None)
    known = ledger.supplied
    open_kinks = any(t.function.kinked and not known.known_values[t.out].all() for t in form.terms)
    if known.known_rows.all() and not open_kinks:
        return plain
    if stationarity(ledger, Lagrangian(form, plain)).ok:
        return plain
    repair = DualRepair(search, ledger.claimed)
    try:
        found = repair.repair(
            repair.guess(known), mobility=1.0 * ~known.known_rows, steps=3, newton=True
        )
    except StepFailed:
        return plain
    return local_dual(search, found)

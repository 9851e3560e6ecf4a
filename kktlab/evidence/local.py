"""Multipliers and subgradients at the claimed point itself, for the textbook's conditions."""

from __future__ import annotations

import numpy as np

from kktlab.certify.dual import Lagrangian
from kktlab.evidence.context import Search, StepFailed
from kktlab.evidence.duals import DualRepair
from kktlab.evidence.site import Site
from kktlab.model import Dual
from kktlab.numbers import EPS, TINY, Array

# A point is at a kink if moving to it would change the objective by at most this many allowances.
NEAR_KINK = 10.0
SAME_SLOPE = 1e-2  # and it is not, if rounding the kinks that much changes its slope by only this


def local_dual(search: Search, found: Lagrangian | None) -> Dual:
    """The supplied multipliers and the gradients at the point. What those leave open, the other
    multipliers and the subgradients at kinks, comes from `found`."""
    form, ledger = search.form, search.ledger
    point, supplied = ledger.claimed, ledger.supplied
    assert point is not None
    rows = supplied.rows
    if found is not None:
        rows = np.where(supplied.known_rows | supplied.in_cones, rows, found.multipliers)

    def slope_for(number: int, weight: Array) -> Array:
        term, u = form.terms[number], point.arguments[number]
        known = (supplied.known_values[term.out] & (weight > 0))[:, None]
        if known.all():
            return np.asarray(supplied.forces[number] / weight[:, None])
        slope = term.function.dual_at(u, np.full((len(u), 1), TINY))
        if found is not None and term.function.kinked:
            slope = _subgradient(search, found, number, slope)
        return np.where(known, supplied.forces[number] / weight[:, None], slope)

    return Site(search, point).with_slopes(rows, slope_for)


def _subgradient(search: Search, found: Lagrangian, number: int, gradient: Array) -> Array:
    ledger, term = search.ledger, search.form.terms[number]
    assert ledger.claimed is not None
    u, (slope, conjugate, _) = ledger.claimed.arguments[number], found.minorants[number]
    weight, allowance = np.abs(found.weights[number]), ledger.allowance
    softness = NEAR_KINK * allowance / (weight + EPS * allowance + TINY)
    change, size = np.abs(term.function.dual_at(u, softness[:, None]) - gradient), np.abs(gradient)
    if not term.function.separable:
        change, size = change.sum(axis=1, keepdims=True), size.sum(axis=1, keepdims=True)
    # A bound from far away has slopes that are no subgradients here.
    gap = weight * (ledger.claimed.z[term.out] + conjugate - (slope * u).sum(axis=1))
    is_kink = ~(change < SAME_SLOPE * size) | (allowance == 0)
    return np.where(is_kink & (gap <= NEAR_KINK * allowance)[:, None], slope, gradient)


def recover_locally(search: Search) -> Dual:
    """As `local_dual`, with nothing found yet. Supplied multipliers stay as they are."""
    ledger, form, known = search.ledger, search.form, search.ledger.supplied
    assert ledger.claimed is not None
    ledger.local = plain = local_dual(search, None)
    open_kinks = any(t.function.kinked and not known.known_values[t.out].all() for t in form.terms)
    if not open_kinks and known.known_rows.all():
        return plain
    at_claim = ledger.at_claim
    assert at_claim is not None
    if (np.abs(at_claim.residual) <= np.sqrt(ledger.tol) * at_claim.terms).all():
        return plain
    site = Site(search, ledger.claimed)
    # Bounds, and kinks in one variable each, take up the residual without a linear system.
    kinked = (term for term in form.terms if term.function.kinked)
    is_plain = bool((known.known_rows | search.bounds.is_bound).all()) and all(
        term.function.separable and term.argument.selects for term in kinked
    )
    repair = DualRepair(site, quick=is_plain, newton=True, mobility=1.0 * ~known.known_rows)
    try:
        found = repair.run(site.guess(known), 1 if is_plain else 3, enough=ledger.tol)
        return local_dual(search, found)
    except StepFailed:
        return plain

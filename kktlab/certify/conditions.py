"""The textbook's conditions at the claimed point: raw residuals, judged by what they cost."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from kktlab.certify.assessment import Condition, Entry, Residuals
from kktlab.certify.dual import Lagrangian
from kktlab.certify.ledger import Ledger
from kktlab.certify.multipliers import pointwise_allowance, row_levers
from kktlab.certify.primal import Point
from kktlab.certify.tolerances import REPAIR
from kktlab.numbers import TINY, Array

SHOWN = 3  # worst entries kept for each condition
UNCHECKED = Condition(False, np.nan)


def worst(
    values: Array, name: Callable[[int], str], rank: Array | None = None
) -> tuple[Entry, ...]:
    """The entries with the greatest positive `rank`, which is their size by default."""
    rank = np.abs(values) if rank is None else rank.copy()
    entries = []
    for _ in range(min(SHOWN, len(rank))):
        index = int(rank.argmax())
        if rank[index] <= 0:
            break
        entries.append(Entry(name(index), float(values[index])))
        rank[index] = 0
    return tuple(entries)


def largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0))


def primal_feasibility(ledger: Ledger) -> Condition:
    """`max(g, |h|, 0)`, with bounds and the domains of functions."""
    point, form = ledger.claimed, ledger.form
    assert point is not None
    violation, broken = np.maximum(point.violation, 0), ledger.broken_rows
    misfits = [
        Entry(name, share)
        for name, share in ledger.claim.misfits.items()
        if not share <= ledger.tol
    ]
    poles = ~np.isfinite(point.z) & (not np.isfinite(point.objective))
    entries = (
        *misfits,
        *worst(violation, form.row_name, violation * broken if broken.any() else None),
        *(Entry(f"domain of {form.column_name(j)}", np.inf) for j in np.flatnonzero(poles)[:SHOWN]),
    )
    ok = not (broken.any() or misfits or poles.any())
    return Condition(ok, max([largest(violation), *(m.value for m in misfits)]), entries[:SHOWN])


def dual_feasibility(ledger: Ledger, local: Lagrangian) -> Condition:
    """`max(-lambda, 0)`; for a cone, the multiplier's distance from the dual cone."""
    form, supplied, stated = ledger.form, ledger.supplied, local.dual.rows
    wrong = stated - local.multipliers
    outside = np.zeros(form.width)
    size = cost = 0.0
    for term, given, force in zip(form.terms, supplied.forces, local.forces, strict=True):
        known = supplied.known_values[term.out]
        if known.any():
            outside[term.out] = np.linalg.norm(given - force, axis=1) * known
            lever = np.linalg.norm(term.argument.terms(ledger.sizes).reshape(term.shape), axis=1)
            cost += float(outside[term.out] @ lever)
            size += float(np.linalg.norm(given, axis=1) @ lever)
    if wrong.any():
        levers = row_levers(ledger)
        cost += float(np.abs(wrong) @ levers)
        size += float(np.abs(stated) @ levers)
    cost -= REPAIR * np.sqrt(ledger.tol) * size
    entries = worst(wrong, form.row_name) + worst(outside, form.column_name)
    ok = bool(cost <= pointwise_allowance(ledger, cost))
    return Condition(ok, max(largest(wrong), largest(outside)), entries[:SHOWN])


def complementary_slackness(ledger: Ledger, local: Lagrangian) -> Condition:
    """`max |lambda g|` over the inequalities; for a cone, `<multiplier, argument>`."""
    form, point = ledger.form, ledger.claimed
    assert point is not None
    gaps = np.where(form.lower < form.upper, local.row_gaps(point), 0)
    cones = [(c.span, c.cone.value) for c in form.constraints if c.cone is not None]
    inside = local.function_gaps(point) if cones else gaps
    for span, values in cones:
        first, last = values.max(axis=1), np.where(values < 0, form.width, values).min(axis=1)
        gaps[span] += inside[first] + inside[last] * (first != last)
    cost = float(np.maximum(gaps, 0).sum())
    ok = cost <= pointwise_allowance(ledger, cost)
    return Condition(ok, largest(gaps), worst(gaps, form.row_name))


def stationarity(ledger: Ledger, local: Lagrangian) -> Condition:
    """`max |grad L|`, with the subgradients of `local` at kinks.

    An entry costs what moving its variable alone could gain, by curvature or else by its size.
    """
    form, point = ledger.form, ledger.claimed
    assert point is not None
    # Multipliers of the wrong sign belong to dual feasibility, so they count as given here.
    wrong = local.dual.rows - local.multipliers
    gradient = form.rows.adjoint(wrong, local.residual.copy()) if wrong.any() else local.residual
    kinks = np.abs(local.function_gaps(point)) * ~ledger.supplied.known_values if form.terms else 0
    costs = np.abs(gradient) * ~(np.abs(gradient) <= ledger.tol * local.terms)
    if costs.any():
        costs *= ledger.sizes
    if not float(np.sum(costs + kinks)) <= ledger.relative_allowance(point.objective):
        costs = np.fmin(costs, gradient**2 / (2 * _curvature(point, local)))
    cost = float(np.sum(costs + kinks))
    ok = cost <= pointwise_allowance(ledger, cost)
    ranked = costs + kinks if not ok else None
    return Condition(ok, largest(gradient), worst(gradient + kinks, form.column_name, ranked))


def _curvature(point: Point, local: Lagrangian) -> Array:
    """The diagonal of the Lagrangian's Hessian, near enough to judge a residual by."""
    total = np.zeros(point.form.width)
    for term, u, dual, weight, minorant in zip(
        point.form.terms,
        point.arguments,
        local.dual.slopes,
        local.weights,
        local.minorants,
        strict=True,
    ):
        if term.function.polyhedral:
            continue
        at = dual if term.function.by_tangent else minorant.slope
        model = term.function.stiffness(u, at, np.full((len(u), 1), TINY))
        diagonal = model.diagonal if model.matrix is None else model.matrix.diagonal()
        if diagonal is None:
            continue
        weighted = np.abs(weight[:, None] * np.reshape(diagonal, term.shape))
        term.argument.adjoint(np.nan_to_num(weighted.ravel(), posinf=0), total, np.square)
    return total


def pointwise(ledger: Ledger) -> Residuals:
    """The four conditions at the claimed point and the ledger's local multipliers."""
    if ledger.claimed is None:
        return Residuals(UNCHECKED, UNCHECKED, UNCHECKED, UNCHECKED)
    if (local := ledger.at_claim) is None:
        return Residuals(UNCHECKED, primal_feasibility(ledger), UNCHECKED, UNCHECKED)
    return Residuals(
        stationarity(ledger, local),
        primal_feasibility(ledger),
        dual_feasibility(ledger, local),
        complementary_slackness(ledger, local),
    )

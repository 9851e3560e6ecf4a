"""The textbook's conditions at the claimed point: raw residuals, judged by what they cost."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify.assessment import Condition, Entry, Residuals
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.ledger import Ledger
from kktlab.certify.floating.primal import Point
from kktlab.certify.multipliers import pointwise_allowance, repair_size
from kktlab.functions import Function
from kktlab.model.affine.pieces import NO_VALUES
from kktlab.model.numbers import TINY, Array, sum_by

SHOWN = 3  # worst entries kept for each condition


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
    if not len(values):
        return 0.0
    return abs(float(max(values[values.argmax()], -values[values.argmin()])))


class Measured(Condition):
    """A condition whose residual is known, and which is judged when someone asks: finding what
    a residual costs takes several times as long as finding the residual."""

    def __init__(
        self, residual: float, judge: Callable[[], bool], rank: Callable[[bool], tuple[Entry, ...]]
    ) -> None:
        vars(self).update(residual=residual, _judge=judge, _rank=rank)

    _judge: Callable[[], bool]
    _rank: Callable[[bool], tuple[Entry, ...]]

    @cached_property
    def ok(self) -> bool:
        with np.errstate(all="ignore"):
            return bool(self._judge())

    @cached_property
    def worst(self) -> tuple[Entry, ...]:
        return self.judged().worst

    def judged(self, ok: bool | None = None) -> Condition:
        """As plain data; `ok` overrules the condition's own estimate."""
        ok = self.ok if ok is None else ok
        with np.errstate(all="ignore"):
            return Condition(ok, self.residual, self._rank(ok)[:SHOWN])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Condition, (self.ok, self.residual, self.worst)


UNCHECKED = Measured(np.nan, lambda: False, lambda _: ())
_NAMES = [member.name for member in fields(Residuals)]


def primal_feasibility(ledger: Ledger, point: Point) -> Measured:
    """`max(g, |h|, 0)`, with bounds and the domains of functions."""
    form = ledger.form
    misfits = [Entry(*item) for item in ledger.claim.misfits.items() if not item[1] <= ledger.tol]

    def rank(ok: bool) -> tuple[Entry, ...]:
        among = ledger.broken_rows if ledger.broken_rows.any() else point.violation > 0
        poles = np.flatnonzero(point.poles)[:SHOWN]
        return (
            *misfits,
            *worst(point.violation, form.row_name, np.where(among, point.violation, 0)),
            *(Entry(f"domain of {form.column_name(j)}", np.inf) for j in poles),
        )

    residual = max([float(point.violation.max(initial=0)), *(entry.value for entry in misfits)])
    return Measured(residual, lambda: ledger.is_feasible, rank)


def dual_feasibility(ledger: Ledger, local: Lagrangian, dropped: Array) -> Measured:
    """`max(-lambda, 0)`; for a cone, the multiplier's distance from the dual cone."""
    form, supplied = ledger.form, ledger.supplied
    outside = np.zeros(form.width if form.terms else 0)
    for term, given, force in zip(form.terms, supplied.forces, local.forces, strict=True):
        if np.count_nonzero(known := supplied.known_values[term.out]):
            outside[term.out] = np.linalg.norm(given - force, axis=1) * known
    residual = max(largest(dropped), largest(outside))

    def judge() -> bool:
        change, allowed = repair_size(ledger, local) if residual else (0, 0)
        return change <= allowed or change <= pointwise_allowance(ledger, change)

    def rank(ok: bool) -> tuple[Entry, ...]:
        return worst(dropped, form.row_name) + worst(outside, form.column_name)

    return Measured(residual, judge, rank)


def complementary_slackness(ledger: Ledger, point: Point, local: Lagrangian) -> Measured:
    """`max |lambda g|` over the inequalities; for a cone, `<multiplier, argument>`."""
    form = ledger.form
    gaps = local.row_gaps(point)
    gaps[form.equations] = 0
    cones = form.cone_entries
    if cones is not None:
        gaps += sum_by(cones.value_rows, local.function_gaps(point)[cones.values], len(gaps))

    def judge() -> bool:
        cost = float(np.abs(gaps).sum())
        return cost <= pointwise_allowance(ledger, cost)

    return Measured(largest(gaps), judge, lambda _: worst(gaps, form.row_name))


def stationarity(ledger: Ledger, point: Point, local: Lagrangian, dropped: Array) -> Measured:
    """`max |grad L|`, with the subgradients of `local` at kinks.

    An entry costs what moving its variable alone could gain, by curvature or else by its size.
    """
    form, gradient = ledger.form, local.residual
    if np.count_nonzero(dropped):  # their sign is dual feasibility's concern; here they count
        gradient = form.rows.adjoint(dropped, gradient.copy())

    @cache
    def costs() -> Array:
        kinks = np.abs(local.function_gaps(point)) * ~ledger.supplied.known_values
        is_rounding = np.abs(gradient) <= ledger.tol * local.terms
        if is_rounding.all():
            return np.asarray(kinks)
        allowance = ledger.relative_allowance(point.objective)
        costs = np.where(is_rounding, 0, gradient**2 / (2 * _curvature(point, local, allowance)))
        if not (costs + kinks).sum() <= allowance:
            costs = np.fmin(costs, np.abs(gradient) * ledger.sizes)
        return np.asarray(costs + kinks)

    def judge() -> bool:
        cost = float(costs().sum())
        return cost <= pointwise_allowance(ledger, cost)

    def rank(ok: bool) -> tuple[Entry, ...]:
        if ok or not costs().any():
            return worst(gradient, form.column_name)
        return worst(np.where(form.computed, costs(), gradient), form.column_name, costs())

    return Measured(largest(gradient), judge, rank)


def _curvature(point: Point, local: Lagrangian, allowance: float) -> Array:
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
        # Over a move that costs the allowance, since at a single point it may be infinite.
        softness = allowance / (np.abs(weight[:, None]) + TINY) + TINY
        diagonal = _diagonal(term.function, u, at, softness)
        if diagonal is None:
            continue
        if term.function.kinked and not term.function.separable:
            # A kink only seems curved, the less the softer, and its slope can turn no further.
            softer = _diagonal(term.function, u, at, 10 * softness)
            diagonal = np.where(2 * softer > diagonal, diagonal, 0)
        weighted = np.abs(weight[:, None] * np.reshape(diagonal, term.shape))
        term.argument.adjoint(np.nan_to_num(weighted.ravel(), posinf=0), total, np.square)
    return total


def _diagonal(function: Function, u: Array, dual: Array, softness: Array) -> Any:
    model = function.stiffness(u, dual, softness)
    return model.diagonal if model.matrix is None else model.matrix.diagonal()


def pointwise(ledger: Ledger) -> dict[str, Measured]:
    """The four conditions at the claimed point and the ledger's local multipliers."""
    point, local = ledger.claimed, ledger.at_claim
    found = dict.fromkeys(_NAMES, UNCHECKED)
    if point is not None:
        found["primal_feasibility"] = primal_feasibility(ledger, point)
    if point is not None and local is not None:
        # The multipliers of the wrong sign, or no entries at all.
        dropped = NO_VALUES if local.multipliers is local.dual.rows else local.inadmissible
        found["stationarity"] = stationarity(ledger, point, local, dropped)
        found["dual_feasibility"] = dual_feasibility(ledger, local, dropped)
        found["complementary_slackness"] = complementary_slackness(ledger, point, local)
    return found

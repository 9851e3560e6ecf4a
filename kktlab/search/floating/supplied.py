"""Finding a dual point near the supplied multipliers that does what they claim to."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from kktlab.certify import Ledger, Verdict, decide
from kktlab.certify.assessment import UNCONFIRMED_MULTIPLIERS
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.multipliers import (
    are_unconfirmed,
    certifies,
    is_near_supplied,
    multipliers_ok,
    repair_size,
)
from kktlab.certify.tolerances import ROUNDING
from kktlab.model import Dual
from kktlab.model.numbers import Array
from kktlab.search.floating.context import Search, StepFailed
from kktlab.search.floating.duals import DualRepair
from kktlab.search.floating.site import Site
from kktlab.solvers import clarabel, has_conic_form
from kktlab.solvers.conic import ConicProgram

# What floats leave open, exact arithmetic may yet find optimal.
_MAY_PASS = (Verdict.OPTIMAL, Verdict.UNDECIDED)


def consider(ledger: Ledger, dual: Lagrangian) -> None:
    """Keeps the best dual point that may stand for the supplied multipliers."""
    kept = ledger.repaired
    is_worse = kept is not None and ledger.lower_from(dual) < ledger.lower_from(kept)
    if not is_worse and is_near_supplied(ledger, dual):
        ledger.offer_repaired(dual.dual)


def vindicate(search: Search) -> None:
    ledger, form, claimed = search.ledger, search.form, search.ledger.claimed

    def is_settled() -> bool:
        return ledger.repaired is not None and certifies(ledger, ledger.repaired)

    if claimed is None or not ledger.claim.multipliers or is_settled():
        return
    for bound in list(ledger.bounds):
        consider(ledger, bound)
    is_open = ledger.best_bound is not None and decide(ledger) in _MAY_PASS
    if is_settled() or (form.convex and not (ledger.is_tight or is_open)):
        return
    site = Site(search, ledger.witness or claimed if form.convex else claimed)
    if not form.convex:  # whether the point is a KKT point with other multipliers
        search.recovered = DualRepair(site, newton=True).run(site.guess())
    for mobility in (0.0, 0.99):
        held = np.where(ledger.supplied.known_rows, mobility, 1.0)
        with suppress(StepFailed):  # which would show nothing about the multipliers
            consider(ledger, DualRepair(site, mobility=held).run(site.guess(ledger.supplied)))
        if is_settled():
            return
    if has_conic_form(form) and not search.is_large:
        _solve_near_supplied(site)


def _solve_near_supplied(site: Site) -> None:
    """The best bound from multipliers within the permitted repair of the supplied ones."""
    search, ledger, supplied = site.search, site.search.ledger, site.search.ledger.supplied
    assert ledger.best_bound is not None
    _, allowed = repair_size(ledger, ledger.best_bound)
    worth = np.abs(supplied.rows) * site.levers
    # Nearly half of the permitted repair goes by size, and as much is shared equally.
    radius = 0.45 * allowed * (worth / max(worth.sum(), allowed) + 1 / len(worth))
    radius = np.where(supplied.known_rows, radius / site.levers, np.inf)
    prices = supplied.rows - radius, supplied.rows + radius
    program = ConicProgram(search.form, site.sizes, prices=prices)
    answer = clarabel.solve(program, search.time_left(), **clarabel.ACCURATE)
    if answer.dual is not None and answer.point is not None:
        there = Site(search, Point(search.form, answer.point))
        with suppress(StepFailed):
            consider(ledger, DualRepair(there).run(answer.dual))
        is_open = multipliers_ok(ledger) is False and not are_unconfirmed(ledger)
        is_open &= decide(ledger) in _MAY_PASS
        if is_open and answer.status != "unbounded" and _may_bound(ledger, there.point, prices):
            search.findings.append(UNCONFIRMED_MULTIPLIERS)


def _may_bound(ledger: Ledger, point: Point, prices: tuple[Array, Array]) -> bool:
    """Whether some of these prices keep the Lagrangian at `point`, which a solver found to be its
    least, as high as the optimal value. If so, only the search for a dual point has failed."""
    form, supplied, best = ledger.form, ledger.supplied, ledger.best_bound
    assert best is not None
    low, high = (np.where(supplied.known_rows, ends, 0) for ends in prices)
    is_admissible = (high >= form.signs[0]) & (low <= form.signs[1])
    if supplied.known_values.any() or not is_admissible.all():
        return False
    duals = (Dual(rows, best.dual.slopes) for rows in (low, high, np.clip(0, low, high)))
    gaps = np.min([Lagrangian(form, dual).row_gaps(point) for dual in duals], axis=0)
    margin = ledger.allowance + ROUNDING * (best.terms @ point.magnitude)
    return bool(point.objective - gaps.sum() >= ledger.lower - margin)

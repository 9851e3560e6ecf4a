"""Values for the variables that a rewriting added, which a claim does not have.

With the user's variables fixed, the rewritten problem has the user's objective and violations only
at the best values of the added ones. So finding them is a convex problem, certified like any other.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify import Checker, Tolerance
from kktlab.certify.floating.primal import Point
from kktlab.model import Claim, Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array, finite_or_zero
from kktlab.search.floating.context import Search
from kktlab.search.floating.plan import Plan

ACCURACY = 0.05  # the share of the tolerance that these values may cost
PRICE = 100.0  # of a violation against the objective, each in its own size


def complete(form: Form, claim: Claim, tol: float, deadline: float) -> Claim:
    if claim.point is None or not any(variable.hidden for variable in form.variables):
        return claim
    depends = np.zeros(form.width, dtype=bool)
    for variable in form.variables:
        depends[variable.span] = variable.hidden
    for term in form.terms:
        depends[term.out] = term.argument.touches(depends).reshape(term.shape).any(axis=1)
    search = Search(Checker(form, claim, Tolerance(tol)), deadline)
    # A rewriting's own rows give way only if they must: they define what the user's rows compare.
    for may_give_way in (form.rows_from("user"), form.lower < form.upper):
        restricted = _with_the_rest_fixed(search, depends, may_give_way)
        plan = Plan(Search.unclaimed(restricted, ACCURACY * tol, deadline))
        plan.run()
        if plan.checker.incumbent is not None:
            break
    rough = None if plan.last is None else plan.last.point
    found = plan.checker.incumbent.z if plan.checker.incumbent else rough
    point = claim.point if found is None else np.where(depends, found[: form.width], claim.point)
    # In large units, the error of these values could pass for a violation.
    at = Point(form, point)
    may_be_error = (tol < at.violation) & (at.violation <= ACCURACY * tol * at.row_terms)
    is_settled = plan.checker.is_tight and not form.rows.touches(depends)[may_be_error].any()
    return replace(claim, point=point, is_settled=is_settled)


def _with_the_rest_fixed(search: Search, depends: Array, may_give_way: Array) -> Form:
    form, point = search.form, search.checker.claimed
    assert point is not None
    terms = []
    for term in form.terms:
        if len(groups := np.flatnonzero(depends[term.out])):
            entries = np.arange(term.argument.size).reshape(term.shape)[groups].ravel()
            terms.append(replace(term, argument=term.argument.take(entries), out=term.out[groups]))
    kept = np.flatnonzero(form.rows.touches(depends))
    elastic = np.flatnonzero(may_give_way[kept])
    excess = Affine.select(form.width + np.arange(len(elastic)))
    direction = np.where(form.upper[kept] < np.inf, 1.0, -1.0)[elastic]
    size = float(np.abs(form.cost) @ search.sizes) or 1.0
    prices = PRICE * size / np.maximum(form.rows.terms(search.sizes), TINY)[kept][elastic]
    fixed = np.flatnonzero(~depends)
    values = finite_or_zero(point.z[fixed])
    rows = form.rows.take(kept) - (excess * direction).sum_into(elastic, len(kept))
    return replace(
        form,
        width=form.width + len(elastic),
        objective=form.objective + (excess * prices).sum(),
        terms=tuple(terms),
        rows=Affine.stack([rows, excess, Affine.select(fixed)]),
        lower=np.r_[form.lower[kept], np.zeros(len(elastic)), values],
        upper=np.r_[form.upper[kept], np.full(len(elastic), np.inf), values],
        constraints=(),
    )

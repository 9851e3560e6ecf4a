"""Whether wrong multipliers are right ones with another sign or factor. Each guess is tried.

At a degenerate point the optimal multipliers are not unique, so a ratio to one set of them shows
nothing. Their sum `sum(lambda grad g)` is unique where the objective is smooth, and gives a guess.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from kktlab.certify import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.multipliers import closes_gap, multipliers_ok
from kktlab.explain.blame import gradient
from kktlab.explain.constraints import States, price_signs
from kktlab.model import Finding, Form
from kktlab.model.numbers import Array
from kktlab.search.floating.context import Search
from kktlab.search.floating.plan import Plan
from kktlab.search.scheduler import FAILURES

FIT = 0.01  # the share of a difference that a guessed factor may leave unexplained
TRIALS = 3  # each takes about as long as verifying right multipliers
SINGLY = 20  # constraints that are tried by themselves
# Any one number is some multiple of the right one, so for one only these factors mean anything.
FAMILIAR = (-1, 2, 0.5, -2, -0.5)
NAMED = 5


def wrong_multipliers(search: Search) -> Iterator[Finding]:
    checker = search.checker
    right = checker.prices or checker.best_bound or search.recovered
    if right is None or checker.repaired is not None:  # then nothing has refuted them
        return
    guesses = () if _are_nearly_right(search) else _guesses(search, right)
    for names, factor in islice(dict.fromkeys(guesses), TRIALS):
        if not _are_right_once_divided(search, names, factor):
            continue
        subject = f"The multipliers of {_listed(names)}"
        if factor == -1:
            message = f"{subject} have the opposite sign: negated, they are right."
            remedy = (
                "Negate them. kktlab's signs are those of L = f + sum(lambda g) + sum(mu h), "
                "with g <= 0."
            )
            yield Finding("multiplier_sign", message, remedy, names)
        else:
            message = f"{subject} are {factor:g} times the right ones."
            remedy = (
                f"Divide them by {factor:g}. The solver's objective may have a factor, such as "
                "1/2 or 1/n, that this one lacks."
            )
            yield Finding("multiplier_factor", message, remedy, names)
        return
    allowed, shares = checker.allowed, np.zeros(search.form.rows.size)
    errors = allowed.errors(right)
    is_far = errors > checker.tolerance.for_multiplier(allowed.own_sizes, 1.0, allowed.rows)
    weights = errors / (errors + allowed.own_sizes)
    if search.refuting_moves is not None:
        weights[allowed.is_given] = errors[allowed.is_given] * np.abs(search.refuting_moves)
    np.maximum.at(shares, allowed.rows[is_far], weights[is_far])
    differs = shares > 0
    names = tuple(each.name for each in search.form.constraints if differs[each.span].any())
    where = f" They differ from a set that does in {_listed(names)}." if names else ""
    suspects = _suspects(search.form, shares)
    if outside := dict(_outside_their_intervals(checker, right, suspects)):
        names = tuple(dict.fromkeys(search.form.constraint_of(row).name for row in outside))
        first, *others = outside
        where = f" {outside[first]}"
        if others:
            where += f" That of {search.form.row_name(others[0])} is wrong too."
    message = f"The supplied multipliers do not show that the point is optimal.{where}"
    yield Finding("wrong_multipliers", message, "Use those in cert.solution.dual.", names)


def _suspects(form: Form, errors: Array) -> Array:
    """The rows that differ most, a few from each constraint, lest one family hide the others.
    Those of one variable come last: beside its bounds their multipliers are seldom unique."""
    leading = (c.start + np.argsort(-errors[c.span])[:NAMED] for c in form.constraints)
    rows = np.concatenate(list(leading))
    rows = rows[errors[rows] > 0]
    order = np.lexsort([-errors[rows], np.isin(rows, form.rows.singletons[0])])
    return np.asarray(rows[order[: 2 * SINGLY]])


def _outside_their_intervals(
    checker: Checker, right: Lagrangian, rows: Array
) -> Iterator[tuple[int, str]]:
    """A multiplier may differ from one optimal set and belong to another. These belong to none."""
    if checker.form.terms or not len(rows):
        return
    given = (checker.supplied.rows * price_signs(checker.form))[rows] + 0.0
    intervals = States(checker, right).intervals(rows)
    nearest = given.clip(*intervals.T)
    is_outside = np.abs(given - nearest) > checker.tolerance.for_multiplier(nearest, 1.0, rows)
    for at in np.flatnonzero(is_outside).tolist():
        row, ends = int(rows[at]), " to ".join(dict.fromkeys(f"{e:.6g}" for e in intervals[at]))
        name = checker.form.row_name(row)
        yield row, f"They give {name} a price of {given[at]:.6g}, but its price is {ends}."


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names[:NAMED]) + f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)


def _are_nearly_right(search: Search) -> bool:
    """If a small change to each constraint's closes the gap, no sign or factor is off."""
    checker, found = search.checker, search.recovered
    if found is None or not closes_gap(checker, found):
        return False
    given, known = checker.supplied.rows, checker.supplied.known_rows
    errors = np.abs(given - found.multipliers) * known
    spans = (each.span for each in search.form.constraints if each.size)
    return all(errors[span].max() <= FIT * np.abs(given[span]).max() for span in spans)


def _guesses(search: Search, right: Lagrangian) -> Iterator[tuple[tuple[str, ...], float]]:
    """Some constraints, and the factor by which their multipliers may all be off."""
    checker, form, point = search.checker, search.form, search.checker.claimed
    assert point is not None
    known, given = checker.supplied.known_rows, checker.supplied.rows
    is_price = np.abs(given) > checker.tolerance.negligible(checker.magnitudes.of_multipliers)
    supplied = [each for each in form.constraints if is_price[each.span].any()]
    equations = [each for each in supplied if (form.lower == form.upper)[each.span].all()]
    limits = [each for each in supplied if each not in equations]
    attributes = [each for each in supplied if each.source == "attribute"]
    groups = [supplied, equations, limits, attributes, *([each] for each in supplied[:SINGLY])]
    # A multiplier that was not supplied can make up for any error in its own variables.
    is_active = -point.violation <= checker.tolerance.negligible(checker.magnitudes.row_sizes)
    is_open = form.rows.adjoint(1.0 * (is_active & ~known), np.zeros(form.width), np.abs) > 0

    def summed(rows: Array) -> Array:
        total = gradient(point, form.rows.adjoint(rows, np.zeros(form.width)))
        return np.asarray(total * search.sizes * ~is_open)

    negated = []
    for measure in (summed, partial(np.multiply, form.rows.terms(search.sizes) * known)):
        error = measure(given - right.multipliers)
        for group in filter(None, groups):
            names, own = tuple(each.name for each in group), np.zeros(len(given))
            for each in group:
                own[each.span] = given[each.span]
            if _has_right_signs(search, given - 2 * own):
                negated.append((names, -1.0))
            part = measure(own)
            share = float(error @ part / (part @ part))  # error = (1 - 1 / factor) part
            if not np.linalg.norm(error - share * part) < FIT * np.linalg.norm(error):
                continue
            if abs(1 - share) <= FIT * checker.tol:
                continue
            factor = float(f"{1 / (1 - share):.4g}")
            factor = next((each for each in FAMILIAR if abs(factor / each - 1) < FIT / 10), factor)
            is_many = np.count_nonzero(np.abs(own) > checker.tol**0.5 * np.abs(own).max()) > 1
            if (is_many or factor in FAMILIAR) and _has_right_signs(
                search, given - own + own / factor
            ):
                yield names, factor
    yield from negated


def _has_right_signs(search: Search, rows: Array) -> bool:
    wrong = rows - rows.clip(*search.form.signs)
    return bool(np.abs(wrong).max() <= FIT * np.abs(rows).max())


def _are_right_once_divided(search: Search, names: tuple[str, ...], factor: float) -> bool:
    """By a checker of its own, which starts from the evidence in hand. Nothing is solved."""
    checker = search.checker
    search.time_left()
    given = checker.claim.multipliers
    divided = {**given, **{name: given[name] / factor for name in names}}
    trial = Checker(search.form, replace(checker.claim, multipliers=divided), checker.tolerance)
    trial.offer(replace(checker.evidence(), repaired=None, local=None))
    plan = Plan(Search(trial, search.deadline))
    for step in (plan.from_claim, plan.supplied.repair_on_active_set):
        with suppress(*FAILURES):
            step()
        if multipliers_ok(trial):
            return True
    return False

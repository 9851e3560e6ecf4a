"""Directions along which the objective falls without end."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import ROUNDING, UNDERFLOW
from kktlab.functions import Hinge
from kktlab.model import Form, Term
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array

# A ray must lower the objective by this share of its terms: far more than its errors could.
RAY_DESCENT = 1e-9


def recession_form(form: Form) -> Form:
    """The problem seen from infinitely far away: its feasible points are the rays of `form`."""
    terms, limits = [], []
    for term in form.terms:
        argument = _without_constant(term.argument)
        growth, held = term.function.recession(argument, len(term.out))
        terms.append(
            zero_term(term) if growth is None else replace(term, function=growth, argument=argument)
        )
        limits += held
    added = sum(limit.size for limit in limits)
    return replace(
        form,
        objective=_without_constant(form.objective),
        terms=tuple(terms),
        rows=Affine.stack([_without_constant(form.rows), *limits]),
        lower=np.r_[np.where(form.lower > -np.inf, 0, -np.inf), np.full(added, -np.inf)],
        upper=np.r_[np.where(form.upper < np.inf, 0, np.inf), np.zeros(added)],
        logarithmic=False,
    )


def zero_term(term: Term) -> Term:
    """A stand-in for `term` whose values are all zero."""
    return replace(term, function=Hinge(), argument=Affine.constant(np.zeros(len(term.out))))


def with_apexes(far: Form, direction: Array, share: float) -> Form:
    """A ray along which `A d` is zero has no margin in `|A d| <= 0`. So where all of a function's
    arguments are zero, to `share` of their terms, this asks that of them as equations instead."""
    z, terms, equations = far.evaluate(direction), [], []
    for term in far.terms:
        is_zero = np.abs(term.argument(z)) <= share * term.argument.terms(np.abs(z))
        is_zero = np.repeat(is_zero.reshape(term.shape).all(axis=1), term.shape[1])
        equations.append(term.argument.take(np.flatnonzero(is_zero)))
        terms.append(replace(term, argument=term.argument * (1.0 - is_zero)))
    zeros = np.zeros(sum(equation.size for equation in equations))
    return replace(
        far,
        terms=tuple(terms),
        rows=Affine.stack([far.rows, *equations]),
        lower=np.r_[far.lower, zeros],
        upper=np.r_[far.upper, zeros],
    )


def improves_forever(form: Form, direction: Array) -> bool:
    """Whether every feasible point stays feasible along `direction` while the objective falls."""
    if not form.convex:
        return False
    direction = np.where(form.computed, 0, direction)
    direction = np.ldexp(direction, -np.frexp(np.abs(direction).max())[1])
    direction = np.where(np.abs(direction) < UNDERFLOW, 0, direction)
    ray = Point(with_apexes(recession_form(form), direction, ROUNDING), direction)
    descent = RAY_DESCENT * float(np.abs(form.cost) @ ray.magnitude)
    return ray.is_feasible and ray.objective_range[1] < -descent


def _without_constant(rows: Affine) -> Affine:
    return rows.with_const(rows.const * 0)

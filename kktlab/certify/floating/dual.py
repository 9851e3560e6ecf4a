"""Dual points: the Lagrangian's gradient, and the lower bound that a stationary one gives.

With multipliers `y` of the right signs, and any slope `s` for each function `phi`, at a feasible x

    f(x) >= c'z + y'(G z + h - limits)      since no row is beyond its limit
         >= value + <residual, x>           since phi(u) >= <s, u> - phi*(s).

The second step replaces the functions, outermost first, and needs the coefficient ("weight") of
each to be at least zero. Once the residual is zero, `value` is a lower bound: this is weak duality.
"""

from __future__ import annotations

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import noise
from kktlab.functions import Minorant
from kktlab.model import Dual, Form
from kktlab.model.affine.products import pattern
from kktlab.model.numbers import EPS, Array, is_moderate, private


def admissible(form: Form, multipliers: Array) -> Array:
    """Zero in place of each multiplier whose sign points at an infinite limit."""
    if form.is_one_sided:
        return (
            private(multipliers)
            if multipliers.min(initial=0) >= 0
            else np.maximum(multipliers, 0.0)
        )
    return np.asarray(np.minimum(np.maximum(multipliers, form.signs[0]), form.signs[1]))


class Lagrangian:
    """A dual point, evaluated from the problem's data. Without the objective it is a Farkas ray."""

    def __init__(self, form: Form, dual: Dual, *, objective: bool = True) -> None:
        self.form, self.dual, self.has_objective = form, dual, objective
        self.multipliers = admissible(form, dual.rows)
        self.residual = form.rows.adjoint(self.multipliers, form.cost * objective)
        self.minorants: list[Minorant] = []
        self.weights: list[Array] = []
        self.weighted_slopes: list[Array] = []
        for term, parameter in zip(reversed(form.terms), reversed(dual.slopes), strict=True):
            minorant = term.function.minorant(parameter)
            weight = self.residual[term.out]
            if form.convex:  # a negative weight stays behind, as a residual
                weight = np.maximum(weight, 0)
            self.residual[term.out] -= weight
            self.minorants.append(minorant)
            self.weights.append(weight)
            self.weighted_slopes.append(_weighted(weight, minorant.slope))
            term.argument.adjoint(self.weighted_slopes[-1].ravel(), self.residual)
        for found in (self.minorants, self.weights, self.weighted_slopes):
            found.reverse()

    @cached_property
    def inadmissible(self) -> Array:
        """The multipliers that were dropped for their sign."""
        return np.asarray(self.dual.rows - self.multipliers)

    @cached_property
    def function_terms(self) -> list[Array]:
        """For each term, how large its part of each entry of the residual is."""
        width, found = self.form.width, []
        for term, weight, minorant in zip(
            self.form.terms, self.weights, self.minorants, strict=True
        ):
            sizes = _weighted(np.abs(weight), minorant.terms).ravel()
            found.append(term.argument.adjoint(sizes, np.zeros(width), np.abs))
        return found

    @cached_property
    def terms(self) -> Array:
        """How large the terms summed in each entry of the residual are."""
        total = sum(self.function_terms, np.abs(self.form.cost) * self.has_objective)
        return self.form.rows.adjoint(np.abs(self.multipliers), total, np.abs)

    @property
    def objective_terms(self) -> Array:
        """Those of them that come from the objective's own gradient."""
        form, total = self.form, np.abs(self.form.cost) * self.has_objective
        for term, whole, weight, minorant in zip(
            form.terms, self.function_terms, self.weights, self.minorants, strict=True
        ):
            if (is_own := form.in_objective[term.out]).all():
                total += whole
            elif is_own.any():  # the term serves constraints as well
                sizes = _weighted(np.abs(weight) * is_own, minorant.terms).ravel()
                term.argument.adjoint(sizes, total, np.abs)
        return total

    @cached_property
    def _coarse_terms(self) -> Array:
        """`terms`, or more for a tangent: `bound` subtracts what that lets pass. Not for a ray."""
        terms = self.terms
        for term, weight, minorant in zip(
            self.form.terms, self.weights, self.minorants, strict=True
        ):
            if minorant.coarse is not None and self.has_objective:
                coarse = _weighted(weight, minorant.coarse).ravel()
                terms = term.argument.adjoint(coarse, terms.copy(), np.abs)
        return terms

    @cached_property
    def unmet(self) -> Array:
        """The entries whose residual is above the rounding error of their own sum.

        A fixed threshold would not do: the columns 1, `t` and `t^2` of timestamps are within 1e-12
        of dependent, so a relative residual that small can hide a far better fit.
        """
        form, residual, terms = self.form, np.abs(self.residual), self._coarse_terms
        longest = max([form.rows.size, *(term.argument.size for term in form.terms)])
        unmet = ~(residual <= noise(longest) * terms)
        if (is_close := (residual > noise(1) * terms) & ~form.in_functions & ~unmet).any():
            counts = form.rows.adjoint(pattern(self.multipliers), np.zeros(form.width), pattern)
            unmet |= is_close & (residual > noise(counts + 1) * terms)
        return np.asarray(unmet)

    @cached_property
    def limits(self) -> Array:
        """The limit that each multiplier belongs to; finite, though not meant, for a zero."""
        lower, upper = self.form.finite_limits
        return upper if lower is upper else np.where(self.multipliers > 0, upper, lower)

    @cached_property
    def value(self) -> float:
        """The dual value, less the constant term and rounding; -inf if it bounds nothing."""
        if not self.form.convex or self.unmet.any():
            return -np.inf
        value = self.computed_value[0] - self.computed_value[1]
        return value if np.isfinite(value) and np.isfinite(self.terms).all() else -np.inf

    @cached_property
    def computed_value(self) -> tuple[float, float]:
        """The Lagrangian's constant part, and the rounding error of computing it."""
        form = self.form
        parts = [
            self.multipliers * form.rows.const,
            -self.multipliers * self.limits,
        ]
        hidden = 0.0  # terms that cancelled inside a conjugate
        for term, weight, minorant, weighted, parameter in zip(
            form.terms,
            self.weights,
            self.minorants,
            self.weighted_slopes,
            self.dual.slopes,
            strict=True,
        ):
            parts += [
                weighted.ravel() * term.argument.const,
                -_weighted(weight, minorant.conjugate),
            ]
            hidden += _weighted(weight, minorant.terms).ravel() @ np.abs(term.argument.const)
            if term.function.by_tangent:
                hidden += _weighted(weight, np.abs(parameter) * minorant.terms).sum()
        summands = np.concatenate(parts)
        error = noise(len(summands)) * (np.abs(summands).sum() + hidden)
        return float(summands.sum()), float(error)

    @cached_property
    def leftover(self) -> Array:
        """How large each entry of the residual may be in exact arithmetic."""
        return np.asarray(np.abs(self.residual) + EPS * self.terms)

    def bound(self, reach: Array) -> float:
        """`value - <leftover, reach>`: a lower bound on `f(x)` at feasible `|x| <= reach`."""
        bound = self.value - float(self.leftover @ reach) if self.value > -np.inf else -np.inf
        return bound if np.isfinite(bound) else -np.inf

    @cached_property
    def backward_error(self) -> float:
        """The relative change to the data that makes the residual exactly zero."""
        shares = np.abs(self.residual) / np.where(self.terms > 0, self._coarse_terms, 1)
        return float(shares.max(initial=0)) + EPS * bool(self.terms.any())

    # The duality gap at a point is the sum of these two, and <residual, x>.

    def row_gaps(self, point: Point) -> Array:
        """`-lambda g`: complementary slackness."""
        gaps = (self.limits - point.rows) * self.multipliers
        return np.asarray(gaps if is_moderate(gaps) else np.where(self.multipliers, gaps, 0))

    def function_gaps(self, point: Point) -> Array:
        """The Fenchel gap `phi(u) + phi*(s) - <s, u>` of each function value, over `z`."""
        gaps = np.zeros(self.form.width)
        for term, u, weight, minorant in zip(
            self.form.terms, point.arguments, self.weights, self.minorants, strict=True
        ):
            tangent = (minorant.slope * u).sum(axis=1) - minorant.conjugate
            gaps[term.out] = _weighted(weight, point.z[term.out] - tangent)
        return gaps


def _weighted(weight: Array, values: Array) -> Array:
    """`weight[i] * values[i]`, and zero where the weight is, even if the value is infinite."""
    product = np.asarray((values.T * weight).T)
    if np.count_nonzero(weight) < len(weight):
        product[weight == 0] = 0
    return product

"""Upper bounds, lower bounds and rays, as in `certify.floating` but with no tolerance at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify.exact.dyadic import Dyadic
from kktlab.certify.exact.enclosure import Enclosure, Points
from kktlab.certify.exact.functions import ExactQuadratic, gradients, rigorous
from kktlab.certify.exact.maps import ExactMap, Known
from kktlab.certify.exact.rationals import ONE, ZERO, dot, nonzero, plus_sparse, rounded_form, zeros
from kktlab.certify.floating.rays import recession_form
from kktlab.errors import NotProved
from kktlab.functions import Square
from kktlab.model import Constraint, Dual, Form, Layout, Term
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array, rational


@dataclass(frozen=True, eq=False)
class ExactAffine:
    linear: ExactMap
    const: Array

    @cached_property
    def _dyadic_const(self) -> Dyadic:
        return Dyadic.of(self.const)

    def __call__(self, z: Enclosure) -> Enclosure:
        if self.linear.dense and z.low is z.high:
            return Points(self.linear.times(Dyadic.of(z.low)) + self._dyadic_const)
        return self.linear.enclose(z, self.const)

    def adjoint(self, s: Enclosure, total: Array) -> tuple[Array, Any]:
        """`total + A' s`, and `<s, b>`, for a point `s`."""
        if not self.linear.dense:
            return plus_sparse(total, self.linear.T(s.low)), dot(s.low, self.const)
        found = self.linear.T.times(s.numbers) + Dyadic.of(total)
        return found.rationals(), (s.numbers * self._dyadic_const).total()


@dataclass(frozen=True, eq=False)
class Bound:
    value: Any
    weighted_slopes: tuple[Enclosure, ...]  # each term's slopes times its weights; these are points


class ExactProblem:
    """A form that was assembled exactly. Each method returns a fact or raises `NotProved`."""

    def __init__(self, form: Form) -> None:
        if form.logarithmic:
            raise NotProved("a geometric program's logarithms are not rational numbers")
        self.form = form
        self._known: Known = {}
        self.objective, self.rows = self.exact(form.objective), self.exact(form.rows)
        self.arguments = [self.exact(term.argument) for term in form.terms]
        self.functions = [rigorous(term.function, term.names[0]) for term in form.terms]
        self.cost = self.objective.linear.T(np.array([ONE]))
        self.lower, self.has_lower = _limits(form.lower, -np.inf)
        self.upper, self.has_upper = _limits(form.upper, np.inf)
        for term, function in zip(form.terms, self.functions, strict=True):
            # How the outer function was written, or composed, may rest on this one's sign.
            is_inner = form.in_functions[term.out].any()
            if is_inner and isinstance(function, ExactQuadratic) and function.seems_convex:
                with _within(term):
                    function.require_convexity()

    @cached_property
    def rounded(self) -> Form:
        return rounded_form(self.form)

    def exact(self, affine: Affine) -> ExactAffine:
        const = affine.const
        if set(map(type, const.tolist())) != {type(ONE)}:
            const = rational(const)
            if float in set(map(type, const.tolist())):
                raise NotProved("a constant is infinite")
        return ExactAffine(ExactMap.of(affine, self.form.width, self._known), const)

    def evaluate(self, point: Array, *, project: bool = False) -> Enclosure:
        """`point` with every function's value; with `project`, at arguments in its domain."""
        form = self.form
        z = Enclosure(np.where(form.computed, ZERO, point))
        for number, term in enumerate(form.terms):
            with _within(term):
                u: Any = self.arguments[number](z).reshape(term.shape)
                u = term.function.project(u) if project else u
                values = self.functions[number].value(u)
            if z.low is z.high and not values.is_point:
                z = Enclosure(z.low, z.low.copy())
            z.low[term.out], z.high[term.out] = values.low, values.high
        return z

    def upper_bound(self, point: Array) -> Any:
        """At least the objective at `point`, which is feasible."""
        form, z = self.form, self.evaluate(point)
        rows, unmet = self.rows(z), np.zeros(form.rows.size, dtype=bool)
        below, above = self.has_lower, self.has_upper
        if isinstance(rows, Points):
            unmet[below] = rows.numbers[below].less(self.lower[below]).signs() < 0
            unmet[above] |= rows.numbers[above].less(self.upper[above]).signs() > 0
        else:
            unmet[below] = rows.low[below] < self.lower[below]
            unmet[above] |= rows.high[above] > self.upper[above]
        if unmet.any():
            raise NotProved(f"{form.row_name(int(unmet.argmax()))} was not shown to hold exactly")
        return self.objective(z).high[0]

    def lower_bound(self, dual: Dual, *, objective: bool = True) -> Bound:
        """At most the objective, or at most zero if that is left out, at every feasible point."""
        form, y = self.form, dual.rows
        active = np.flatnonzero(nonzero(y))
        is_high = y[active] > ZERO
        if not np.where(is_high, self.has_upper[active], self.has_lower[active]).all():
            raise NotProved("a multiplier has the wrong sign")
        limits = np.where(is_high, self.upper[active], self.lower[active])
        cost = self.cost if objective else zeros(form.width)
        residual, value = self.rows.adjoint(Enclosure(y), cost)
        value -= dot(y[active], limits)
        if objective:
            value += self.objective.const[0]
        weighted_slopes = []
        for number, term in reversed(list(enumerate(form.terms))):
            weight, argument = residual[term.out], self.arguments[number]
            used, weighted = nonzero(weight), Enclosure(zeros(term.shape))
            with _within(term):
                if (weight < ZERO).any():
                    raise NotProved("its weight in the Lagrangian is negative")
                if used.any():
                    slope, conjugate = self.functions[number].minorant(dual.slopes[number][used])
                    if used.all():
                        weighted = slope * Enclosure(weight[:, None])
                    else:
                        weighted.low[used] = slope.low * weight[used, None]
                    value -= dot(weight[used], conjugate)
            residual[term.out] = ZERO
            residual, offset = argument.adjoint(weighted.reshape((-1,)), residual)
            value += offset
            weighted_slopes.append(weighted)
        if nonzero(residual).any():
            name = form.column_name(int(nonzero(residual).argmax()))
            raise NotProved(f"stationarity in {name} does not hold exactly")
        return Bound(value, tuple(reversed(weighted_slopes)))

    @cached_property
    def recession_problem(self) -> ExactProblem:
        """Its feasible points with a negative objective are the unbounded directions."""
        if not self.form.convex:
            raise NotProved("the problem is not known to be convex")
        # Either has no growth exactly where `P u = 0`.
        terms = tuple(
            replace(term, function=Square(), argument=gradients(term, function.entries))
            if isinstance(function, ExactQuadratic)
            else term
            for term, function in zip(self.form.terms, self.functions, strict=True)
        )
        lower, upper = np.where(self.has_lower, 0, -np.inf), np.where(self.has_upper, 0, np.inf)
        cone = recession_form(replace(self.form, terms=terms, lower=lower, upper=upper))
        start, added = len(lower), cone.rows.size - len(lower)
        growth = Constraint("no growth", "inequality", start, added, Layout.plain((added,)))
        return ExactProblem(replace(cone, constraints=(*self.form.constraints, growth)))


def _limits(given: Array, absent: float) -> tuple[Array, Array]:
    """In rationals, and which of them there are."""
    if (given == -absent).any():
        raise NotProved("a limit is infinite")
    limits, is_present = np.full(len(given), absent, dtype=object), given != absent
    limits[is_present] = rational(given[is_present])
    return limits, is_present


@contextmanager
def _within(term: Term) -> Iterator[None]:
    try:
        yield
    except (NotProved, OverflowError, np.linalg.LinAlgError) as error:
        raise NotProved(f"in {term.names[0]}, {error}") from None

"""Weak duality without convexity: `inf L(x, y) <= p*` for any multipliers `y` of the right signs.

As in `floating.dual`, each function is replaced by something below it. A convex one of positive
weight lies above its tangent. Any other must have affine arguments `u`, and with its weight lies
above `tangent + (u - t)' M (u - t) / 2`, where `t` is the point of tangency and `M` is below its
weighted Hessian between the bounds. That leaves a quadratic `q(x) <= L(x, y)`. If its Hessian has
a least eigenvalue `sigma > 0`, then at any `x`

    inf q >= q(x) - |grad q(x)|^2 / (2 sigma).

Variables in which `q` is linear need a gradient of zero, as they do in a convex problem.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.rounding import noise
from kktlab.certify.nonconvex.expansion import (
    is_small_enough,
    matrices_of,
    norm_bound,
    variable_count,
)
from kktlab.functions import Quadratic, Smooth, Square
from kktlab.functions.enclosures import derivatives
from kktlab.functions.intervals import Interval
from kktlab.model.numbers import EPS, Array

# `rho |A x - b|^2` is zero on linear equations, so it may be added. A quadratic that is convex on
# them becomes convex everywhere once `rho` is large enough beside its own curvature.
PENALTIES = (1e1, 1e4)


class Piece(NamedTuple):
    """`(A x + b)' M (A x + b) / 2` for each of `k` groups of `e` rows."""

    A: Array  # (k, e, n)
    b: Interval  # (k, e, 1)
    M: Interval  # (k, e, e)


class QuadraticPart(NamedTuple):
    """The sum of the pieces."""

    pieces: list[Piece]
    hessian: Interval

    def plus(self, piece: Piece) -> QuadraticPart:
        A, n = Interval.of(piece.A), piece.A.shape[2]
        own = A.reshape(-1, n).transpose() @ (piece.M @ A).reshape(-1, n)
        return QuadraticPart([*self.pieces, piece], self.hessian + own)

    def at(self, x: Array, linear: Interval) -> tuple[Interval, Interval]:
        """The value and the gradient, with `<linear, x>` added."""
        value, gradient = (linear * x).sum(0), linear
        for A, b, M in self.pieces:
            u = Interval.of(A) @ Interval.of(x[:, None]) + b
            slope = (M @ u).reshape(-1)
            value += (slope * u.reshape(-1)).sum(0) * 0.5
            gradient += slope.premultiply(A.reshape(-1, len(x)).T)
        return value, gradient


class NonconvexLagrangian(Lagrangian):
    """A dual point of a problem that is not known to be convex."""

    @cached_property
    def value(self) -> float:
        value, error = self.computed_value
        value += self._least[0] - error
        return value if np.isfinite(value) and np.isfinite(self.terms).all() else -np.inf

    @cached_property
    def leftover(self) -> Array:
        """What the curvature has been charged for is not left over."""
        return np.asarray(np.abs(self.residual) * ~self._least[1] + EPS * self.terms)

    @cached_property
    def backward_error(self) -> float:
        return float((self.leftover / np.where(self.terms > 0, self.terms, 1)).max(initial=0))

    @cached_property
    def _is_above_tangent(self) -> list[Array]:
        """A formula's convexity is found anew from its Hessian, as a recheck would have to."""
        functions = [term.function for term in self.form.terms]
        return [
            (weight == 0) | ((weight > 0) & (f.is_convex and not isinstance(f, Smooth)))
            for f, weight in zip(functions, self.weights, strict=True)
        ]

    @cached_property
    def _least(self) -> tuple[float, Array]:
        """A lower bound on what `q` adds to its constant part, and where in `z` it is curved."""
        is_curved = np.zeros(self.form.width, dtype=bool)
        if all(each.all() for each in self._is_above_tangent) and not self.unmet.any():
            return 0.0, is_curved
        for quadratic in self._with_penalties():
            is_curved[~self.form.computed] = quadratic.hessian.magnitude.any(axis=0)
            is_met = not (self.unmet & ~is_curved).any()
            if is_met and (least := self._minimum(quadratic, is_curved)) > -np.inf:
                return least - self._tangent_error, is_curved
        return -np.inf, is_curved & False

    def _minimum(self, quadratic: QuadraticPart, is_curved: Array) -> float:
        free = ~self.form.computed
        curved = np.flatnonzero(is_curved[free])
        hessian = quadratic.hessian[np.ix_(curved, curved)]
        if not (len(curved) and hessian.is_finite and (hessian.low.diagonal() > 0).all()):
            return -np.inf
        scale = hessian.high.diagonal() ** -0.5
        hessian = hessian * np.outer(scale, scale)
        values, vectors = np.linalg.eigh(hessian.middle)
        sigma = values[0] - norm_bound(hessian.radius) - noise(len(curved)) * values[-1]
        if not sigma > 0:
            return -np.inf
        error = noise(self.form.rows.size) * self.terms
        linear = (Interval.around(self.residual, error) * is_curved)[free]
        x = np.zeros(len(linear.low))
        slope = scale * quadratic.at(x, linear)[1].middle[curved]
        x[curved] = -scale * (vectors @ (slope @ vectors / values))
        value, gradient = quadratic.at(x, linear)
        return float(value.low - np.sum((scale * gradient.magnitude[curved]) ** 2) / (2 * sigma))

    def _with_penalties(self) -> Iterator[QuadraticPart]:
        form, quadratic = self.form, self.quadratic
        if quadratic is None or not quadratic.pieces:
            return
        yield quadratic
        rows = form.equations[~form.rows.touches(form.computed)[form.equations]]
        if len(rows):
            A = matrices_of(form).rows[rows].toarray()[:, None, ~form.computed]
            b = (Interval.of(form.rows.const[rows]) - form.upper[rows]).reshape(-1, 1, 1)
            lengths = np.sum(A**2, axis=2, keepdims=True)
            unit = quadratic.hessian.magnitude.max() / np.where(lengths > 0, lengths, 1)
            for rho in PENALTIES:
                yield quadratic.plus(Piece(A, b, Interval.of(rho * unit)))

    @cached_property
    def quadratic(self) -> QuadraticPart | None:
        """What `q` adds to the tangents; None if some function has nothing known below it."""
        form, free = self.form, ~self.form.computed
        has_curvature = [
            isinstance(term.function, Square | Quadratic | Smooth)
            and not term.argument.uses(form.computed)
            for term in form.terms
        ]
        is_known = zip(has_curvature, self._is_above_tangent, strict=True)
        if not (all(has or above.all() for has, above in is_known) and is_small_enough(form)):
            return None
        n = variable_count(form)
        total = QuadraticPart([], Interval.zeros(n, n))
        for number in np.flatnonzero(has_curvature).tolist():
            term, function = form.terms[number], form.terms[number].function
            if isinstance(function, Smooth) and self._is_above_tangent[number].all():
                continue
            t = self._tangency(number)
            low, high = (end.reshape(t.shape) for end in term.argument.enclose(*form.box))
            u = Interval(np.minimum(low, t), np.maximum(high, t)) + 0.0
            gradient, hessian = derivatives(function, u, second=True)
            assert hessian is not None
            k, e = gradient.shape
            M = hessian * np.repeat(self.weights[number], k // len(term.out))[:, None, None]
            if isinstance(function, Smooth):  # below every matrix of the interval, by Gershgorin
                M = Interval.of(M.middle) - M.radius.sum(axis=2)[:, :, None] * np.eye(e)
            A = matrices_of(form).arguments[number].toarray()[:, free].reshape(k, e, n)
            b = Interval.of(term.argument.const) - t.ravel()
            total = total.plus(Piece(A, b.reshape(k, e, 1), M))
        return total

    def _tangency(self, number: int) -> Array:
        function, parameter = self.form.terms[number].function, self.dual.slopes[number]
        return parameter / 2 if isinstance(function, Square) else function.clip(parameter)

    @property
    def _tangent_error(self) -> float:
        """A formula's tangent passes through its value as rounded."""
        error = 0.0
        for number, term in enumerate(self.form.terms):
            if isinstance(term.function, Smooth) and not self._is_above_tangent[number].all():
                low, high = term.function.enclose(*[self._tangency(number)] * 2)
                error += 2 * float(np.abs(self.weights[number]) @ (high - low))
        return error

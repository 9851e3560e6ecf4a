"""Norms that are smooth away from zero, and the quadratic over a linear function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kktlab.functions.base import Cones, Function, Hessian, fraction, onto_apex, row_sums, typed
from kktlab.functions.piecewise import smooth_sign
from kktlab.functions.powers import Power
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, TINY, Array


def row_norms(u: Array, p: float) -> Array:
    """The `p`-norm of each row, as a column, without overflow or underflow."""
    top = np.abs(u).max(axis=1, keepdims=True)
    scale = np.where((top > 0) & (top < np.inf), top, 1)
    return typed(scale * (np.abs(u / scale) ** p).sum(axis=1, keepdims=True) ** (1 / p))


def _magnitudes(low: Array, high: Array) -> tuple[Array, Array]:
    """The least and the largest `|u|` over each interval."""
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


@dataclass(frozen=True)
class Norm(Function):
    """The `p`-norm for `1 < p < inf`. Its slopes are the unit ball of the dual norm."""

    p: float = 2.0
    kinked = True
    homogeneous = True

    def is_valid(self, d: int) -> bool:
        return self.p > 1

    def value(self, u: Array) -> Array:
        return row_norms(u, self.p)[:, 0]

    def exact(self, exponents: Callable[[Any, float], Any]) -> Function | None:
        return replace(self, p=exponents(self.p, 2 * EPS))

    def formula(self, sympy: Any, *u: Any) -> Any:
        powers = (Power(self.p, even=True).formula(sympy, x) for x in u)
        return sympy.Add(*powers) ** (1 / fraction(sympy, self.p))

    def minimiser(self) -> float:
        return 0.0

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        nearest, farthest = _magnitudes(low, high)
        return self.value(nearest), self.value(farthest)

    def _dual_norm(self, slope: Array) -> Array:
        return row_norms(slope, self.p / (self.p - 1))

    def clip(self, dual: Array) -> Array:
        return typed(dual / np.maximum(self._dual_norm(dual), 1))

    def gauge(self, weighted: Array) -> Array:
        return self._dual_norm(weighted)[:, 0]

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        norm = row_norms(u, self.p)
        gradient = np.sign(u) * np.abs(u / (norm + TINY)) ** (self.p - 1)
        return np.asarray(gradient * smooth_sign(norm, smoothing))

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        length = self._dual_norm(dual)
        room = np.maximum(1 - length, 0)
        direction = np.sign(dual) * np.abs(dual / (length + TINY)) ** (1 / (self.p - 1))
        radius = row_norms(u, self.p) + smoothing
        shape = (np.abs(direction) + room + EPS) ** (self.p - 2)
        return Hessian(
            (self.p - 1) * shape / radius,
            null=direction,
            null_curvature=(room / (radius * np.maximum(length, EPS)))[:, 0],
        )

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        if self.p == 2:
            cones.add("soc", [t, u], t.size)
            return
        shares = cones.variable(np.repeat(self.value(size), size.shape[1]))
        cones.add("power", [shares, t.repeat(size.shape[1]), u], u.size, 1 / self.p)
        cones.add("nonneg", [t - row_sums(shares, t.size)])


@dataclass(frozen=True)
class QuadOverLin(Function):
    """`|x|^2 / y` on `y >= 0`, with `y` last. Its slopes `(a, b)` have `b <= -|a|^2 / 4`."""

    kinked = True
    homogeneous = True
    provable = True

    def nonnegative(self, d: int) -> Array:
        return np.asarray(np.arange(d) == d - 1)

    def off_pole(self, u: Array, radius: Array) -> Array:
        return onto_apex(u, radius)

    def value(self, u: Array) -> Array:
        squares = (u[:, :-1] * u[:, :-1]).sum(axis=1)
        return typed(squares / np.where(u[:, :-1].any(axis=1), u[:, -1], 1))

    def formula(self, sympy: Any, *u: Any) -> Any:
        return sympy.Add(*(x**2 for x in u[:-1])) / u[-1]

    def monotonicity(self, low: Array, high: Array) -> tuple[Array, Array]:
        is_last = self.nonnegative(low.shape[1])
        return (low >= 0) & ~is_last, (high <= 0) | is_last

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        nearest, farthest = _magnitudes(low, high)
        nearest[:, -1], farthest[:, -1] = np.maximum(high[:, -1], 0), np.maximum(low[:, -1], 0)
        return self.value(nearest), self.value(farthest)

    def _boundary(self, slope: Array) -> Array:
        return typed(-(slope[:, :-1] * slope[:, :-1]).sum(axis=1) / 4)

    def clip(self, dual: Array) -> Array:
        return np.column_stack([dual[:, :-1], np.minimum(dual[:, -1], self._boundary(dual))])

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        ratio = u[:, :-1] / np.maximum(u[:, -1:], smoothing + TINY)
        return np.asarray(np.c_[2 * ratio, -(ratio * ratio).sum(axis=1)])

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        steepness = np.maximum(-dual[:, -1:], EPS)
        y = np.maximum(u[:, -1:], smoothing / (1 + steepness))
        room = np.maximum(self._boundary(dual) - dual[:, -1], 0)
        # The Hessian has tau equal to the step in y; a large penalty stands in for that equation.
        diagonal = np.c_[np.broadcast_to(2 / y, dual[:, :-1].shape), 1e6 * steepness / y]
        return Hessian(
            diagonal, null=np.c_[dual[:, :-1] / 2, np.ones(len(u))], null_curvature=room / y[:, 0]
        )

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        index = np.arange(u.size).reshape(size.shape)
        balance = row_norms(size[:, :-1], 2)[:, 0] / size[:, -1]
        y, t = u.take(index[:, -1]) * balance, t * (1 / balance)
        cones.add("soc", [t + y, t - y, u.take(index[:, :-1].ravel()) * 2.0], t.size)

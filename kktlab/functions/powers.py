"""Powers of one number, and concave means: the geometric one, and the `p`-"norms" for `p < 1`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kktlab.functions.base import Cones, Function, Hessian, filled, fraction, row_sums, typed
from kktlab.functions.scalar import Scalar
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, TINY, Array


@dataclass(frozen=True)
class Power(Scalar):
    """`u^p` on `u >= 0` for `p > 1` or `p < 0`, and `-u^p` there for `0 < p < 1`.

    With `even`, it is `|u|^p` on the whole line, for `p > 1`.
    """

    p: float
    even: bool = False
    kinked = True  # at zero, where roots are infinitely steep

    @property
    def sign(self) -> int:
        return -1 if 0 < self.p < 1 else 1

    def is_valid(self, d: int) -> bool:
        return self.p > 1 if self.even else self.p not in (0, 1)

    def nonnegative(self, d: int) -> Array | None:
        return None if self.even else np.ones(d, dtype=bool)

    def at(self, u: Array) -> Array:
        return typed(self.sign * np.abs(u) ** self.p)

    def exact(self, exponents: Callable[[Any, float], Any]) -> Function | None:
        return replace(self, p=exponents(self.p, 2 * EPS))

    def formula(self, sympy: Any, *u: Any) -> Any:
        base = sympy.Abs(u[0], evaluate=False) if self.even and self.p % 2 else u[0]
        return self.sign * base ** fraction(sympy, self.p)

    def minimiser(self) -> float:
        return 0.0 if self.p > 1 else np.inf

    def clip(self, dual: Array) -> Array:
        return dual if self.p > 1 else np.minimum(dual, 0 if self.p < 0 else -TINY)

    def _tangency(self, slope: Array) -> Array:
        """The size of the argument at which `slope` is tangent."""
        steepness = np.maximum(slope, 0) if self.p > 1 and not self.even else np.abs(slope)
        return typed((steepness / abs(self.p)) ** (1 / (self.p - 1)))

    def conjugate_at(self, slope: Array) -> Array:
        return typed((self.p - 1) * self.at(self._tangency(slope)))

    def argument_size(self, value: Array, d: int) -> Array:
        return super().argument_size(np.where(value > 0, value ** (1 / self.p), 0), d)

    def _off_zero(self, u: Array, smoothing: Array) -> Array:
        """`|u|`, moved off a point where the slope or the curvature is infinite."""
        floor = smoothing ** (1 / self.p) if 0 < self.p < 2 else 0
        return np.asarray(np.maximum(np.abs(u), floor + TINY))

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        if self.p > 1:
            return np.asarray(self.p * np.sign(u) * np.abs(u) ** (self.p - 1))
        return np.asarray(-abs(self.p) * self._off_zero(u, smoothing) ** (self.p - 1))

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        # The secant through u and the point of tangency, which differ where the function is flat.
        at = np.maximum(np.abs(u), self._tangency(slope)) if self.p > 1 else self._tangency(slope)
        return np.asarray(
            abs(self.p * (self.p - 1)) * self._off_zero(at, smoothing) ** (self.p - 2)
        )

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        u, t, one = u * (1 / size), t * size**-self.p, filled(u, 1.0)
        if self.p > 1:
            cones.add("power", [t, one, u], u.size, 1 / self.p)
        elif self.p < 0:
            cones.add("power", [t, u, one], u.size, 1 / (1 - self.p))
        else:
            root = cones.variable(np.ones(u.size))
            cones.add("power", [u, one, root], u.size, self.p)
            cones.add("nonneg", [root + t])


@dataclass(frozen=True)
class NegMean(Function, abstract=True):
    """Minus a concave mean on `u >= 0`. Its slopes are negative, with `_dual_mean >= 1`."""

    kinked = True
    homogeneous = True
    nonnegative_domain = True

    def minimiser(self) -> float:
        return np.inf

    def _dual_mean(self, slope: Array) -> Array:
        raise NotImplementedError

    def clip(self, dual: Array) -> Array:
        slope = np.minimum(dual, -np.sqrt(TINY))
        return typed(slope / np.minimum(self._dual_mean(slope), 1))


@dataclass(frozen=True)
class NegGeoMean(NegMean):
    """`-prod(u^weights)` on `u >= 0`, for two or more positive weights that sum to one.

    Its slopes `s` are negative with `prod((-s / weights)^weights) >= 1`.
    """

    weights: tuple[float, ...]

    def is_valid(self, d: int) -> bool:
        weights = self.weights
        return len(weights) == d and min(weights) > 0 and abs(math.fsum(weights) - 1) <= d * EPS

    def value(self, u: Array) -> Array:
        return typed(-(u**self.weights).prod(axis=1))

    def exact(self, exponents: Callable[[Any, float], Any]) -> Function | None:
        weights = exponents(self.weights, (len(self.weights) + 2) * EPS)
        total = weights.sum()
        return replace(self, weights=weights) if total.low <= 1 <= total.high else None

    def formula(self, sympy: Any, *u: Any) -> Any:
        return -sympy.Mul(*(x ** fraction(sympy, w) for x, w in zip(u, self.weights, strict=True)))

    def _dual_mean(self, slope: Array) -> Array:
        return typed(-self.value(-slope / self.weights)[:, None])

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        u = np.maximum(u, smoothing + np.sqrt(TINY))
        return np.asarray(np.array(self.weights) * self.value(u)[:, None] / u)

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        cost = np.maximum((-dual * u).sum(axis=1, keepdims=True), smoothing)
        weights = np.array(self.weights)
        room = 1 - 1 / self._dual_mean(dual)
        return Hessian(
            dual * dual / (weights * cost), null=-weights / dual, null_curvature=(room / cost)[:, 0]
        )

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        count, d = size.shape
        u = u * (1 / size.ravel())
        mean, weight = u.take(np.arange(0, u.size, d)), self.weights[0]
        for index in range(1, d):
            joint, joint_weight = cones.variable(np.ones(count)), weight + self.weights[index]
            entry = u.take(np.arange(index, u.size, d))
            cones.add("power", [mean, entry, joint], count, weight / joint_weight)
            mean, weight = joint, joint_weight
        cones.add("nonneg", [t - mean * self.value(size)])


def power_sum(u: Array, p: float) -> Array:
    """`sum(u^p)^(1/p)` of each non-negative row, as a column, for `p < 1`."""
    lead = u.max(axis=1, keepdims=True) if p > 0 else u.min(axis=1, keepdims=True)
    is_plain = (lead > 0) & (lead < np.inf)
    ratios = np.where(is_plain, u / np.where(is_plain, lead, 1), 1)
    return np.asarray(lead * (ratios**p).sum(axis=1, keepdims=True) ** (1 / p))


@dataclass(frozen=True)
class NegPowerSum(NegMean):
    """`-sum(u^p)^(1/p)` on `u >= 0`, for `p < 1` other than 0.

    By the reverse Hoelder inequality, its slopes `s` are negative with `sum((-s)^q)^(1/q) >= 1`,
    where `1/p + 1/q = 1`.
    """

    p: float

    def is_valid(self, d: int) -> bool:
        return 0 != self.p < 1

    def value(self, u: Array) -> Array:
        return -power_sum(u, self.p)[:, 0]

    def _dual_mean(self, slope: Array) -> Array:
        return power_sum(-slope, self.p / (self.p - 1))

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        u = np.maximum(u, smoothing + np.sqrt(TINY))
        return np.asarray(-((u / power_sum(u, self.p)) ** (self.p - 1)))

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        cost = np.maximum((-dual * u).sum(axis=1, keepdims=True), smoothing)
        level = self._dual_mean(dual)
        direction = (-dual / level) ** (1 / (self.p - 1))
        return Hessian(
            (self.p - 1) * dual / (direction * cost),
            null=direction,
            null_curvature=((1 - 1 / level) / cost)[:, 0],
        )

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        expected = power_sum(size, self.p)[:, 0]
        total, shares = cones.variable(expected), cones.variable(np.repeat(expected, size.shape[1]))
        each = total.repeat(size.shape[1])
        if self.p > 0:
            cones.add("power", [u, each, shares], u.size, self.p)
        else:
            cones.add("power", [shares, u, each], u.size, 1 / (1 - self.p))
        cones.add("zero", [row_sums(shares, t.size) - total])
        cones.add("nonneg", [t + total])

"""The exponential family: exp, `u exp u`, log, entropies, the logistic loss and log-sum-exp."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from kktlab.functions.base import Cones, Function, Hessian, filled, onto_apex, row_sums, typed
from kktlab.functions.piecewise import Hinge, Max, onto_simplex
from kktlab.functions.quadratic import squares_below
from kktlab.functions.scalar import Scalar
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, TINY, Array


def x_log(x: Array, y: Array) -> Array:
    """`x log y`, and 0 where `x` is."""
    return typed(x * np.log(np.where(x == 0, 1, y)))


def _sum_exp_at_most_one(cones: Cones, u: Affine, count: int) -> None:
    parts = cones.variable(np.ones(u.size))
    cones.add("exp", [u, filled(u, 1.0), parts], u.size)
    cones.add("nonneg", [1.0 - row_sums(parts, count)])


@dataclass(frozen=True)
class Exp(Scalar):
    provable = True

    def at(self, u: Array) -> Array:
        return typed(np.exp(u))

    def formula(self, sympy: Any, *u: Any) -> Any:
        return sympy.exp(u[0])

    def minimiser(self) -> float:
        return -np.inf

    def clip(self, dual: Array) -> Array:
        return typed(np.maximum(dual, 0))

    def conjugate_at(self, slope: Array) -> Array:
        return typed(x_log(slope, slope) - slope)

    def unit(self) -> float:
        return 1.0

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return self.at(u)

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        return slope

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        level = cones.size(t)
        cones.add("exp", [u - np.log(level), filled(u, 1.0), t * (1 / level)], u.size)


@dataclass(frozen=True)
class XExp(Scalar):
    """`u exp u`, continued below zero by its tangent `u`, so that it is convex everywhere."""

    def at(self, u: Array) -> Array:
        return np.asarray(u * np.exp(np.maximum(u, 0)))

    def minimiser(self) -> float:
        return -np.inf

    def clip(self, dual: Array) -> Array:
        return np.asarray(np.maximum(dual, 1))

    def _tangency(self, slope: Array) -> Array:
        from scipy.special import lambertw

        return np.asarray(np.maximum(lambertw(np.e * slope).real - 1, 0))

    def conjugate_at(self, slope: Array) -> Array:
        at = self._tangency(slope)
        return np.asarray(at * (slope - np.exp(at)))

    def unit(self) -> float:
        return 1.0

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        at = np.maximum(u, 0)
        return np.asarray((1 + at) * np.exp(at))

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        at = self._tangency(slope)
        return np.asarray((2 + at) * np.exp(at))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        # With w = max(u, 0), the value is w exp(w^2 / w) + u - w.
        w, square = cones.variable(size), cones.variable(size * size)
        cones.add("nonneg", [w - u])
        squares_below(cones, w, square, size)
        cones.add("exp", [square, w, t - u + w], u.size)


@dataclass(frozen=True)
class NegLog(Scalar):
    """`-log u`."""

    logarithmic = True
    nonnegative_domain = True
    provable = True

    def at(self, u: Array) -> Array:
        return typed(-np.log(u))

    def formula(self, sympy: Any, *u: Any) -> Any:
        return -sympy.log(u[0])

    def minimiser(self) -> float:
        return np.inf

    def clip(self, dual: Array) -> Array:
        return typed(np.minimum(dual, -TINY))

    def conjugate_at(self, slope: Array) -> Array:
        return typed(-1 - np.log(-slope))

    def argument_size(self, value: Array, d: int) -> Array:
        return np.zeros((len(value), d))

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return np.asarray(-1 / np.maximum(u, TINY))

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        return np.asarray(slope * slope)

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        cones.add("exp", [-t - np.log(size), filled(u, 1.0), u * (1 / size)], u.size)


@dataclass(frozen=True)
class NegEntropy(Scalar):
    """`u log u`."""

    kinked = True  # at zero, where any very steep slope is nearly tangent
    logarithmic = True
    nonnegative_domain = True
    provable = True

    def at(self, u: Array) -> Array:
        return x_log(u, u)

    def formula(self, sympy: Any, *u: Any) -> Any:
        return u[0] * sympy.log(u[0])

    def minimiser(self) -> float:
        return float(np.exp(-1))

    def conjugate_at(self, slope: Array) -> Array:
        return typed(np.exp(slope - 1))

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return np.asarray(1 + np.log(np.maximum(u, smoothing + TINY)))

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        return np.asarray(1 / np.maximum(self.conjugate_at(slope), smoothing))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        cones.add("exp", [u * np.log(size) - t, u, filled(u, size)], u.size)


@dataclass(frozen=True)
class Logistic(Scalar):
    """`log(1 + exp u)`."""

    provable = True

    def at(self, u: Array) -> Array:
        return typed(np.maximum(u, 0) + np.log1p(np.exp(-np.abs(u))))

    def formula(self, sympy: Any, *u: Any) -> Any:
        return sympy.log(1 + sympy.exp(u[0]))

    def minimiser(self) -> float:
        return -np.inf

    def clip(self, dual: Array) -> Array:
        return typed(np.minimum(np.maximum(dual, 0), 1))

    def conjugate_at(self, slope: Array) -> Array:
        rest = (1 - slope) * np.log1p(-np.where(slope == 1, 0, slope))
        return typed(x_log(slope, slope) + rest)

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        return Hinge(0.0, 1.0), []

    def unit(self) -> float:
        return 1.0

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(-u)))

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        return np.asarray(slope * (1 - slope))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        _sum_exp_at_most_one(cones, Affine.side_by_side([u - t, -t], u.size), u.size)


@dataclass(frozen=True)
class LogSumExp(Function):
    provable = True

    def value(self, u: Array) -> Array:
        top = u.max(axis=1, keepdims=True)
        shifted = np.where(u == top, 0, u - top)
        return typed(top[:, 0] + np.log(np.exp(shifted).sum(axis=1)))

    def formula(self, sympy: Any, *u: Any) -> Any:
        return sympy.log(sympy.Add(*map(sympy.exp, u)))

    def minimiser(self) -> float:
        return -np.inf

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        # The logarithm of a sum near 1 has an absolute error, however small the result is.
        return self.value(low) - 4 * EPS, self.value(high) + 4 * EPS

    def clip(self, dual: Array) -> Array:
        return onto_simplex(dual)

    def conjugate(self, slope: Array) -> Array:
        return typed(x_log(slope, slope).sum(axis=1))

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        return Max(), []

    def unit(self) -> float:
        return 1.0

    def slope_sum(self) -> float:
        return 1.0

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return onto_simplex(np.exp(u - u.max(axis=1, keepdims=True)))

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        return Hessian(dual, null=np.ones(u.shape))

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        _sum_exp_at_most_one(cones, u - t.repeat(size.shape[1]), t.size)


@dataclass(frozen=True)
class RelativeEntropy(Function):
    """`x log(x / y)` of the pair `(x, y)`. Its slopes `(a, b)` have `b <= -exp(a - 1)`."""

    kinked = True
    nonnegative_domain = True
    homogeneous = True
    provable = True

    def is_valid(self, d: int) -> bool:
        return d == 2

    def off_pole(self, u: Array, radius: Array) -> Array:
        return onto_apex(u, radius)

    def value(self, u: Array) -> Array:
        x, y = u.T
        return x_log(x, x / np.where(x == 0, 1, y))

    def formula(self, sympy: Any, *u: Any) -> Any:
        return u[0] * (sympy.log(u[0]) - sympy.log(u[1]))

    def monotonicity(self, low: Array, high: Array) -> tuple[Array, Array]:
        return np.zeros(low.shape, dtype=bool), np.tile([False, True], (len(low), 1))

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        # It falls with y, and is convex in x with its least value at y / e.
        (x0, y0), (x1, y1) = self.project(low).T, self.project(high).T
        least = self.value(np.c_[np.clip(y1 / np.e, x0, x1), y1])
        most = np.maximum(self.value(np.c_[x0, y0]), self.value(np.c_[x1, y0]))
        return least - EPS * x1, most + EPS * x1

    def clip(self, dual: Array) -> Array:
        a, b = dual.T
        # Of the two ways back to the boundary, take the one that moves its entry less.
        lower_a = (a > 1) & (b < 0)
        a = np.where(lower_a, np.minimum(a, 1 + np.log(np.where(lower_a, -b, 1))), a)
        return np.column_stack([a, np.minimum(b, -np.exp(a - 1))])

    def related_sizes(self, known: Array) -> Array:
        return np.where(known > 0, known, known[:, ::-1])

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        x, y = np.maximum(u, smoothing + TINY).T
        return np.asarray(np.c_[1 + np.log(x / y), -x / y])

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        ratio = np.exp(dual[:, 0] - 1)
        x = np.maximum(np.sqrt(u[:, 0] * ratio * u[:, 1]), smoothing[:, 0])
        room = np.maximum(1 - ratio / np.maximum(-dual[:, 1], TINY), 0)
        # Along (x, y) the slope leaves the boundary, which only a slope with room may do.
        diagonal = np.c_[2 / x, 2 * ratio * ratio / x]
        null = np.c_[np.ones(len(u)), 1 / np.maximum(ratio, TINY)]
        return Hessian(diagonal, null=null, null_curvature=room / x)

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        x, y = u.take(np.arange(0, u.size, 2)), u.take(np.arange(1, u.size, 2))
        ratio = size[:, 0] / size[:, 1]
        cones.add("exp", [x * np.log(ratio) - t, x, y * ratio], t.size)

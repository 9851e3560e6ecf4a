"""What functions of one number share. Applied to `d` arguments, they give the sum."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from kktlab.errors import UnsupportedError
from kktlab.functions.base import (
    CURVATURE_STEP,
    SLOPE_STEP,
    Cones,
    Function,
    Hessian,
    row_sums,
    typed,
)
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array


@dataclass(frozen=True)
class Scalar(Function, abstract=True):
    """A subclass states `at`, `conjugate_at` and `minimiser`, and `clip` if slopes are limited."""

    separable = True

    def at(self, u: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} needs a method `at`.")

    def conjugate_at(self, slope: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} needs a method `conjugate_at`.")

    def minimiser(self) -> float:
        raise NotImplementedError(f"{type(self).__name__} needs a method `minimiser`.")

    def value(self, u: Array) -> Array:
        return typed(self.at(u).sum(axis=1))

    def conjugate(self, slope: Array) -> Array:
        return typed(self.conjugate_at(slope).sum(axis=1))

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        low, high = self.project(low), self.project(high)
        least = self.value(np.minimum(np.maximum(self.minimiser(), low), high))
        most = np.maximum(self.at(low), self.at(high)).sum(axis=1)
        # A value that only tends to zero must not get there by underflow.
        return least, most + TINY if math.isinf(self.minimiser()) else most

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        if self.homogeneous:
            return self, []
        # It cannot grow in a direction in which it decreases. The domain has its own rows.
        rises, falls = self.monotonicity(np.array([[-np.inf]]), np.array([[np.inf]]))
        up = [] if falls.all() else [u]
        return None, up if rises.all() or self.nonnegative(1) is not None else [*up, -u]

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        behind, ahead = self.around(u, SLOPE_STEP)
        return self.clip((self.at(ahead) - self.at(behind)) / (ahead - behind))

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        behind, ahead = self.around(u, CURVATURE_STEP)
        change = self.dual_at(ahead, smoothing) - self.dual_at(behind, smoothing)
        return typed(np.maximum(change, 0) / (ahead - behind))

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        return Hessian(self.curvature_at(u, dual, smoothing))

    @property
    def has_epigraph(self) -> bool:
        kind = type(self)
        return (kind.epigraph, kind.epigraph_at) != (Scalar.epigraph, Scalar.epigraph_at)

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        raise UnsupportedError(f"{type(self).__name__} has no conic form.")

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        if size.shape[1] > 1:
            parts = cones.variable(np.abs(self.at(np.minimum(size, self.unit() or np.inf))))
            cones.add("zero", [t - row_sums(parts, len(size))])
            t = parts
        self.epigraph_at(cones, u, t, size.ravel())

"""The squared hinge of support vector machines."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.functions.base import Cones, typed
from kktlab.functions.quadratic import squares_below
from kktlab.functions.scalar import Scalar
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array


@dataclass(frozen=True)
class SquaredHinge(Scalar):
    """`max(u, 0)^2`. As one function it needs no computed entry for the hinge inside."""

    provable = True

    def at(self, u: Array) -> Array:
        rising = np.maximum(u, 0)
        return typed(rising * rising)

    def clip(self, dual: Array) -> Array:
        return typed(np.maximum(dual, 0))

    def conjugate_at(self, slope: Array) -> Array:
        return typed(slope * slope / 4)

    def minimiser(self) -> float:
        return 0.0

    def monotonicity(self, low: Array, high: Array) -> tuple[Array, Array]:
        return np.ones(low.shape, dtype=bool), high <= 0

    def argument_size(self, value: Array, d: int) -> Array:
        return super().argument_size(np.sqrt(value), d)

    def dual_at(self, u: Array, softness: Array) -> Array:
        return self.clip(2 * u)

    def curvature_at(self, u: Array, slope: Array, softness: Array) -> Array:
        return np.asarray(2.0 * (slope > 0))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        above = cones.variable(size)
        cones.add("nonneg", [above - u])
        squares_below(cones, above, t, size)

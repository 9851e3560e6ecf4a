"""`-log F(u)` for a log-concave distribution function `F`: the losses of binary regression."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from kktlab.functions.scalar import Scalar
from kktlab.model.numbers import EPS, Array

LEAST_RATIO = 1e-300  # of `F' / F`; smaller ones would underflow


@dataclass(frozen=True)
class NegLogCdf(Scalar, abstract=True):
    """The slope is `-F' / F`. The conjugate is evaluated at the root `u` of `F' / F = -slope`,
    where `slope * u + log F(u)` is stationary, so an error in the root enters only squared."""

    def log_ratio(self, u: Array) -> Array:
        """`log(F' / F)`, which is decreasing."""
        raise NotImplementedError

    def bracket(self, ratio: Array) -> tuple[Array | float, float]:
        """Arguments at which `F' / F` is above `ratio`, and below `LEAST_RATIO`."""
        raise NotImplementedError

    def minimiser(self) -> float:
        return np.inf

    def unit(self) -> float:
        return 1.0

    def clip(self, dual: Array) -> Array:
        return np.asarray(np.minimum(dual, -LEAST_RATIO))

    def conjugate_at(self, slope: Array) -> Array:
        from scipy.optimize.elementwise import find_root

        found = find_root(
            lambda u, wanted: self.log_ratio(u) - wanted,
            self.bracket(-slope),
            args=(np.log(-slope),),
            tolerances={"xatol": EPS},
        )
        return np.where(found.success, slope * found.x - self.at(found.x), np.inf)

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return self.clip(-np.exp(self.log_ratio(u)))


@dataclass(frozen=True)
class NegLogNormalCdf(NegLogCdf):
    """`F` is the standard normal distribution function."""

    def at(self, u: Array) -> Array:
        from scipy.special import log_ndtr

        return np.asarray(-log_ndtr(u))

    def log_ratio(self, u: Array) -> Array:
        from scipy.special import erfcx

        return np.asarray(math.log(2 / math.pi) / 2 - np.log(erfcx(-u * math.sqrt(0.5))))

    def bracket(self, ratio: Array) -> tuple[Array | float, float]:
        return -2 * ratio, 37.5  # `F' / F > -u`


@dataclass(frozen=True)
class NegLogGumbelCdf(NegLogCdf):
    """`F(u) = 1 - exp(-exp u)`, the inverse of the complementary log-log link."""

    def at(self, u: Array) -> Array:
        from scipy.special import exprel

        t = np.exp(u)  # each formula keeps its digits on its own side of zero
        return np.where(u > 0, -np.log1p(-np.exp(-t)), -u - np.log(exprel(-t)))

    def log_ratio(self, u: Array) -> Array:
        from scipy.special import exprel

        return np.asarray(-np.log(exprel(np.exp(u))))

    def clip(self, dual: Array) -> Array:
        return np.asarray(np.clip(dual, EPS - 1, -LEAST_RATIO))

    def bracket(self, ratio: Array) -> tuple[Array | float, float]:
        return -40.0, 6.56

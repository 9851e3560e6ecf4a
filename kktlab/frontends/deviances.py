"""Half the deviance of generalised linear models, as a convex function of the linear predictor.

It differs from minus the log-likelihood at scale 1 by a constant, and is zero at a perfect fit.
Here `z` is the linear predictor, `mu` the mean that the link gives it, and `y` the response.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.special import xlogy

from kktlab.errors import UnsupportedError
from kktlab.frontends.losses import sparse_sum
from kktlab.frontends.matrices import dot, number
from kktlab.functions import Exp, Function, Logistic, NegLog, Power, Square
from kktlab.functions.distributions import NegLogGumbelCdf, NegLogNormalCdf
from kktlab.model import Affine, Builder
from kktlab.model.numbers import Array, times

WeightedSum = Callable[[Builder, Affine, Array], Affine]  # of `z` and the weights


@dataclass(frozen=True)
class PowerDeviance:
    """The variance is `mu^p`, and the link is `z = mu^link`, or `z = log mu` for `link = 0`.

    With `B_k(mu) = mu^k / k` and `B_0(mu) = log mu`, the loss is `B_(2-p)(mu) - y B_(1-p)(mu)`,
    less its value at `mu = y`.
    """

    p: Fraction
    link: Fraction

    @property
    def is_convex(self) -> bool:
        """Whether both terms are convex in `z`, for `y >= 0`. The second derivative of `B_k` in `z`
        has the sign of `k - link`."""
        return 2 - self.p >= self.link >= 1 - self.p

    def __call__(self, builder: Builder, z: Affine, y: Array, weights: Array) -> Affine:
        if self.link:
            builder.inequality("domain of the link", -z, source="domain")
        first = self._term(builder, 2 - self.p, z, weights)
        second = self._term(builder, 1 - self.p, z, -times(weights, y))
        at_y = np.where(y > 0, _box_cox(y, 2 - self.p) - y * _box_cox(y, 1 - self.p), 0)
        total: Affine = first + second - times(weights, at_y).sum()
        return total

    def _term(self, builder: Builder, k: Fraction, z: Affine, weights: Array) -> Affine:
        """`sum(weights * B_k(mu))`."""
        if k == self.link:
            return dot(weights / number(builder, k or 1), z)
        if not k:
            return sparse_sum(builder, NegLog(), z, -weights / number(builder, self.link))
        weights = weights / number(builder, k)
        if not self.link:
            return sparse_sum(builder, Exp(), z if k == 1 else z * number(builder, k), weights)
        if k == 2 * self.link:
            return sparse_sum(builder, Square(), z, weights)
        power = Power(float(k / self.link))
        if builder.exact and Fraction(power.p) != k / self.link:
            raise UnsupportedError(f"The exponent {k / self.link} is not a floating-point number.")
        return sparse_sum(builder, power, z, weights * power.sign)


POISSON = PowerDeviance(p=Fraction(1), link=Fraction(0))


def _box_cox(y: Array, k: Fraction) -> Array:
    positive = np.where(y > 0, y, 1)
    return np.asarray(positive ** float(k) / float(k) if k else np.log(positive))


@dataclass(frozen=True)
class BinomialDeviance:
    """For a link under which both `-log mu` and `-log(1 - mu)` are convex in `z`."""

    success: WeightedSum
    failure: WeightedSum
    lowest: float = -math.inf  # the range of `z` in which `mu` is a probability
    highest: float = math.inf

    def __call__(self, builder: Builder, z: Affine, y: Array, weights: Array) -> Affine:
        return self.of_counts(builder, z, y, 1 - number(builder, y), weights)

    def of_counts(
        self, builder: Builder, z: Affine, successes: Array, failures: Array, weights: Array
    ) -> Affine:
        if (self.lowest, self.highest) != (-math.inf, math.inf):
            builder.between("domain of the link", z, self.lowest, self.highest, source="domain")
        first = self.success(builder, z, times(weights, successes))
        second = self.failure(builder, z, times(weights, failures))
        counts = np.array([successes, failures], dtype=float)
        entropy = -xlogy(counts, counts / counts.sum(axis=0)).sum(axis=0)
        total: Affine = first + second - times(weights, entropy).sum()
        return total


def _of(function: Function, sign: int = 1) -> WeightedSum:
    return lambda builder, z, weights: sparse_sum(builder, function, z if sign > 0 else -z, weights)


def _negated(builder: Builder, z: Affine, weights: Array) -> Affine:
    return dot(weights, -z)


def _neg_log_complement(builder: Builder, z: Affine, weights: Array) -> Affine:
    """`-log(1 - z)`."""
    return sparse_sum(builder, NegLog(), 1.0 - z, weights)


def _neg_log_complement_exp(builder: Builder, z: Affine, weights: Array) -> Affine:
    """`-log(1 - exp z)`."""
    kept = np.flatnonzero(weights != 0)
    if not len(kept):
        return dot(weights, z)
    mean = builder.apply(Exp(), z.take(kept), len(kept), "mean")
    return _neg_log_complement(builder, mean, weights[kept])


BINOMIAL = {
    "logit": BinomialDeviance(_of(Logistic(), -1), _of(Logistic())),
    "probit": BinomialDeviance(_of(NegLogNormalCdf()), _of(NegLogNormalCdf(), -1)),
    "cloglog": BinomialDeviance(_of(NegLogGumbelCdf()), _of(Exp())),
    "loglog": BinomialDeviance(_of(Exp(), -1), _of(NegLogGumbelCdf(), -1)),
    "log": BinomialDeviance(_negated, _neg_log_complement_exp, highest=0.0),
    "logc": BinomialDeviance(_neg_log_complement_exp, _negated, highest=0.0),
    "identity": BinomialDeviance(_of(NegLog()), _neg_log_complement, 0.0, 1.0),
}


def negative_binomial(
    alpha: float, is_canonical: bool, builder: Builder, z: Affine, y: Array, weights: Array
) -> Affine:
    """The likelihood of `y` successes and `1 / alpha` failures, with the odds `alpha mu`.

    The log link gives the logarithm of those odds, less `log alpha`, and the canonical link that of
    the probability.
    """
    failures = np.broadcast_to(1 / number(builder, alpha), y.shape)
    if is_canonical:
        return BINOMIAL["log"].of_counts(builder, z, y, failures, weights)
    if builder.exact and alpha != 1:
        raise UnsupportedError("log(alpha) of the negative binomial family is not rational.")
    return BINOMIAL["logit"].of_counts(builder, z + math.log(alpha), y, failures, weights)

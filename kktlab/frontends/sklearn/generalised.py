"""QuantileRegressor and PoissonRegressor."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
from scipy.special import xlogy

from kktlab.errors import InputError
from kktlab.frontends.matrices import dot
from kktlab.frontends.sklearn.linear import LinearModel, Penalty, mean_weights, number, weighted_sum
from kktlab.frontends.sklearn.training import Fitted, Training
from kktlab.functions import Exp, Hinge
from kktlab.model import Affine, Builder
from kktlab.model.numbers import times


def quantile(model: Any, training: Training) -> Fitted:
    q, y = float(model.quantile), training.target

    def loss(builder: Builder, fits: list[Affine]) -> Affine:
        weights = mean_weights(builder, training.weights)
        residual = y - fits[0]
        if Fraction(q) - 1 == q - 1:
            return weighted_sum(builder, Hinge(q - 1, q), residual, weights)
        # `q - 1` would be rounded, so each side is a hinge of its own.
        sides = np.concatenate([times(weights, q), times(weights, 1 - number(builder, q))])
        return weighted_sum(builder, Hinge(0, 1), Affine.stack([residual, -residual]), sides)

    formula = f"mean(s pinball(y - X w - b, {q:g}))"
    penalty = Penalty.elastic(model.alpha, 1)
    return LinearModel(model, training, loss, penalty, search=None).fitted(formula)


def poisson(model: Any, training: Training) -> Fitted:
    y = training.target
    if y.min() < 0:
        raise InputError("y holds a negative count, which a PoissonRegressor cannot have fitted.")

    def loss(builder: Builder, fits: list[Affine]) -> Affine:
        weights = mean_weights(builder, training.weights)
        # The constant makes it half the deviance. Without it, `tol` is relative to `y log y`.
        linear: Affine = dot(times(weights, y), fits[0]) + times(weights, y - xlogy(y, y)).sum()
        return weighted_sum(builder, Exp(), fits[0], weights) - linear

    formula = "mean(s (exp(X w + b) - y (X w + b) + y log y - y))"
    return LinearModel(model, training, loss, Penalty.elastic(model.alpha, 0)).fitted(formula)

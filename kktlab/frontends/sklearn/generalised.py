"""QuantileRegressor and PoissonRegressor."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from kktlab.errors import InputError
from kktlab.frontends.deviances import PowerDeviance
from kktlab.frontends.losses import mean_weights, pinball
from kktlab.frontends.sklearn.linear import LinearModel, Penalty
from kktlab.frontends.sklearn.training import Fitted, Training
from kktlab.model import Affine, Builder


def quantile(model: Any, training: Training) -> Fitted:
    q, y = float(model.quantile), training.target

    def loss(builder: Builder, fits: list[Affine]) -> Affine:
        return pinball(builder, y - fits[0], q, mean_weights(builder, training.weights))

    formula = f"mean(s pinball(y - X w - b, {q:g}))"
    penalty = Penalty.elastic(model.alpha, 1)
    return LinearModel(model, training, loss, penalty, search=None).fitted(formula)


def poisson(model: Any, training: Training) -> Fitted:
    y = training.target
    if y.min() < 0:
        raise InputError("y holds a negative count, which a PoissonRegressor cannot have fitted.")

    def loss(builder: Builder, fits: list[Affine]) -> Affine:
        deviance = PowerDeviance(p=Fraction(1), link=Fraction(0))
        return deviance(builder, fits[0], y, mean_weights(builder, training.weights))

    formula = "mean(s (exp(X w + b) - y (X w + b) + y log y - y))"
    return LinearModel(model, training, loss, Penalty.elastic(model.alpha, 0)).fitted(formula)

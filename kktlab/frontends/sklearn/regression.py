"""Linear regression: least squares with its penalties, quantiles and Poisson's deviance."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.deviances import POISSON
from kktlab.frontends.losses import mean_weights, pinball, weighted_sum
from kktlab.frontends.sklearn.linear import LinearModel, Loss, Penalty, by_newton
from kktlab.frontends.sklearn.training import Fitted, Training
from kktlab.functions import Square
from kktlab.model import Affine, Builder
from kktlab.model.numbers import times


def ridge(model: Any, training: Training) -> Fitted:
    alphas = np.ravel(_chosen(model, "alpha", 0.0))
    penalty = Penalty(l2=[2 * Fraction(float(alpha)) for alpha in alphas])
    loss = _squared_error(model, training, is_mean=False)
    # Without a penalty the rank is in doubt, and the general search has orthogonal factors.
    search = by_newton if alphas.all() or getattr(model, "positive", False) else None
    linear = LinearModel(model, training, loss, penalty, training.targets, search)
    return linear.fitted("sum(s (X w + b - y)^2)")


def elastic_net(model: Any, training: Training) -> Fitted:
    if getattr(model, "jitter", None) is not None:
        raise UnsupportedError("With jitter, LassoLars fits a y of its own making. Leave it None.")
    penalty = Penalty.elastic(_chosen(model, "alpha", 1.0), _chosen(model, "l1_ratio", 1.0))
    loss = _squared_error(model, training, is_mean=True)
    linear = LinearModel(model, training, loss, penalty, training.targets)
    return linear.fitted("mean(s (X w + b - y)^2) / 2")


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
        return POISSON(builder, fits[0], y, mean_weights(builder, training.weights))

    formula = "mean(s (exp(X w + b) - y (X w + b) + y log y - y))"
    return LinearModel(model, training, loss, Penalty.elastic(model.alpha, 0)).fitted(formula)


def _chosen(model: Any, name: str, default: float) -> Any:
    """The value that cross-validation chose, or else the parameter."""
    return getattr(model, f"{name}_", getattr(model, name, default))


def _squared_error(model: Any, training: Training, *, is_mean: bool) -> Loss:
    count = np.prod(model.coef_.shape) // training.X.shape[1]
    if training.y.shape[1] != count:
        raise InputError(f"y has {training.y.shape[1]} targets, but the model has {count}.")

    def loss(builder: Builder, fits: list[Affine]) -> Affine:
        weights = training.weights
        if is_mean:
            weights = times(mean_weights(builder, weights), 0.5)
        residuals = Affine.stack(fits) - training.y.T.ravel()
        return weighted_sum(builder, Square(), residuals, np.tile(weights, count))

    return loss

"""Fitted scikit-learn estimators, as the problems that they really solve."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import is_from
from kktlab.frontends.estimators import Estimator
from kktlab.frontends.sklearn import liblinear, libsvm, logistic, regression
from kktlab.frontends.sklearn.causes import causes
from kktlab.frontends.sklearn.pipelines import unwrap
from kktlab.frontends.sklearn.training import Fitted, Training

READERS: dict[str, Callable[[Any, Training], Fitted]] = {
    **dict.fromkeys(("ElasticNet", "ElasticNetCV", "Lasso", "LassoCV"), regression.elastic_net),
    **dict.fromkeys(("LassoLars", "LassoLarsCV", "LassoLarsIC"), regression.elastic_net),
    **dict.fromkeys(("LinearRegression", "Ridge", "RidgeCV"), regression.ridge),
    **dict.fromkeys(("LogisticRegression", "LogisticRegressionCV"), logistic.classifier),
    "LinearSVC": liblinear.classifier,
    "LinearSVR": liblinear.regressor,
    "NuSVR": libsvm.nu_regressor,
    "PoissonRegressor": regression.poisson,
    "QuantileRegressor": regression.quantile,
    "SVC": libsvm.classifier,
    "SVR": libsvm.regressor,
}


def read(model: Any, X: Any, y: Any, sample_weight: Any, tol: float, deadline: float) -> Estimator:
    if is_from("sklearn", model) and (X is None or y is None):
        raise InputError("A scikit-learn model holds no data. Pass the X and y that fit was given.")
    model, X, features = unwrap(model, X)
    kind = type(model)
    # A subclass may minimise something else, as MultiTaskLasso does.
    if kind.__name__ not in READERS or not kind.__module__.startswith("sklearn."):
        raise UnsupportedError(
            f"kktlab does not know what {kind.__name__} minimises. It knows scikit-learn's "
            f"{', '.join(sorted(READERS))}. State the objective as a kktlab.Problem instead."
        )
    if not hasattr(model, "intercept_"):
        raise InputError(f"The {kind.__name__} is not fitted. Call its fit(X, y) first.")
    training = Training.of(model, X, y, sample_weight, features)
    statement, claim = READERS[kind.__name__](model, replace(training, tol=tol, deadline=deadline))
    return statement, claim, partial(causes, model, training, claim)

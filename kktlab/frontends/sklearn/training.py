"""The data that an estimator was fitted on, as its last step saw them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import data
from kktlab.model import Solution, Statement
from kktlab.model.numbers import Array, Matrix, real_array

Fitted = tuple[Statement, Solution]  # an estimator as a problem and a claim


@dataclass(frozen=True, eq=False)
class Training:
    """Samples of zero weight are left out, as libsvm leaves them out of `support_`."""

    X: Matrix
    y: Array  # numbers, a column for each target; or a classifier's indices into `classes_`
    weights: Array
    features: list[str] | None
    targets: list[str] | None
    # How near the optimum a search must come, and by when.
    tol: float = 0.0
    deadline: float = math.inf

    @staticmethod
    def of(model: Any, X: Any, y: Any, sample_weight: Any, features: list[str] | None) -> Training:
        fitted_on = getattr(model, "feature_names_in_", None)
        fitted_on = None if fitted_on is None else list(fitted_on)
        data.same_columns(X, fitted_on)
        matrix = data.samples(X)
        n, d = matrix.shape
        if d != getattr(model, "n_features_in_", d):  # a callable kernel leaves it unset
            raise InputError(
                f"X has {d} features, but the {type(model).__name__} was fitted on "
                f"{model.n_features_in_}. Pass the data that it was fitted on."
            )
        values = _classes(model, y) if hasattr(model, "classes_") else real_array(y, "y")
        if values.ndim not in (1, 2) or len(values) != n:
            raise InputError(f"y has shape {values.shape}, but X has {n} samples.")
        names = features or data.feature_names(X) or fitted_on
        training = Training(matrix, values.reshape(n, -1), np.ones(n), names, data.feature_names(y))
        return training if sample_weight is None else training._weighted(model, sample_weight)

    def _weighted(self, model: Any, sample_weight: Any) -> Training:
        if isinstance(sample_weight, int | float):
            sample_weight = sample_weight * self.weights
        weights = data.sample_weights(sample_weight, "sample_weight", len(self.y))
        if weights.all():
            return replace(self, weights=weights)
        if is_precomputed(model):
            raise UnsupportedError(
                "scikit-learn misreads a precomputed kernel when some sample_weight is 0. "
                "Leave those rows and columns out, and fit again."
            )
        kept = np.flatnonzero(weights)
        return replace(self, X=self.X[kept], y=self.y[kept], weights=weights[kept])

    @property
    def target(self) -> Array:
        """`y`, for a model that takes only one."""
        if self.y.shape[1] != 1:
            raise InputError(f"y has {self.y.shape[1]} columns, but the model has one target.")
        return self.y[:, 0]

    def class_weights(self, model: Any) -> Array:
        """For each class. "balanced" counts each sample by its weight."""
        from sklearn.utils.class_weight import compute_class_weight

        classes, rule = model.classes_, model.class_weight
        if not isinstance(rule, str):
            return np.asarray(compute_class_weight(rule, classes=classes, y=classes), dtype=float)
        if len(np.unique(self.target)) < len(classes):
            raise InputError("y lacks one of the model's classes. Pass the data it was fitted on.")
        y, weights = classes[self.target], self.weights
        return np.asarray(compute_class_weight(rule, classes=classes, y=y, sample_weight=weights))


def stating(model: Any, formula: str) -> str:
    """The note that tells the reader of a certificate what the objective is."""
    by_class = " times its class's" if getattr(model, "class_weight", None) else ""
    labels = ", and t its label as 1 or -1" if "t (" in formula else ""
    legend = f"s is a sample's weight{by_class}{labels}"
    return f"This {type(model).__name__} minimises {formula}. {legend}."


def is_precomputed(model: Any) -> bool:
    return bool(getattr(model, "kernel", "") == "precomputed")


def _classes(model: Any, y: Any) -> Array:
    labels = np.asarray(y)
    place = {label: index for index, label in enumerate(model.classes_.tolist())}
    try:
        indices = [place[label] for label in labels.ravel().tolist()]
    except KeyError as error:
        raise InputError(
            f"y holds {error.args[0]!r}, which is not one of the model's classes. "
            "Pass the data that it was fitted on."
        ) from None
    return np.array(indices, dtype=np.intp).reshape(labels.shape)

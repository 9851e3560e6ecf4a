"""The data that an estimator was fitted on, as its last step saw them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import data
from kktlab.model import Builder, Form, Solution, Statement
from kktlab.model.numbers import Array, Matrix, real_array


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
        given = sample_weight * self.weights if isinstance(sample_weight, (int, float)) else None
        weights = data.sample_weights(
            sample_weight if given is None else given, "sample_weight", len(self.y)
        )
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

        labels = model.classes_[self.target]
        if not isinstance(model.class_weight, str):
            labels = model.classes_
        elif len(np.unique(self.target)) < len(model.classes_):
            raise InputError("y lacks one of the model's classes. Pass the data it was fitted on.")
        weights = self.weights if isinstance(model.class_weight, str) else None
        found = compute_class_weight(
            model.class_weight, classes=model.classes_, y=labels, sample_weight=weights
        )
        return np.asarray(found, dtype=float)


@dataclass(frozen=True, eq=False)
class Fitted:
    """An estimator as a problem and a claim."""

    model: Any
    training: Training
    statement: Statement
    claim: Solution


def noting(build: Callable[[Builder], Form], model: Any, formula: str) -> Callable[[Builder], Form]:
    """`build`, with the objective stated for the reader of the certificate."""
    by_class = " times its class's" if getattr(model, "class_weight", None) else ""
    labels = ", and t its label as 1 or -1" if "t (" in formula else ""
    legend = f"s is a sample's weight{by_class}{labels}"

    def noted(builder: Builder) -> Form:
        builder.notes.append(f"This {type(model).__name__} minimises {formula}. {legend}.")
        return build(builder)

    return noted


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
